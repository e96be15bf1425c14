/* request.h: turns flags into a request. */
#pragma once

#include "cli/command.h"

/* Fills options->request from the rest of the options. */
int request_from_flags(struct options *options, struct error *err);
/* What has been said so far through a request's warn. */
struct text_list request_warnings(void);
/* Those about one fleet of a site, without its name. Valid until the next call. */
struct text_list request_warnings_about(const char *fleet);
/* From now on, whatever take accepts is not written to stderr. NULL ends that. */
typedef bool diversion_fn(void *context, const char *warning);
void request_divert_warnings(diversion_fn *take, void *context);
