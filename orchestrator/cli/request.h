/* request.h: turns flags into a request. */
#pragma once

#include "cli/command.h"

/* Fills options->request from the rest of the options. */
int request_from_flags(struct options *options, struct error *err);
/* What has been said so far through a request's warn. */
struct text_list request_warnings(void);
