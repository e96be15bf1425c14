/* site_presenter.h: shows a site's run as its records, and those of its fleets, arrive. */
#pragma once

#include "report/presenter.h"
#include "report/site_standing.h"

struct site_presenter;

/* Borrows the log, and shows its entries from first_entry on. */
struct site_presenter *site_presenter_new(const struct presenter_options *options,
                                          const struct site_log *log, size_t first_entry);
/* The presenter for one fleet's records, which is the site presenter's until it is dropped. */
struct presenter *site_presenter_add_fleet(struct site_presenter *presenter, const char *name,
                                           bool starts_in_past);
/* Harmless for a fleet that has none. */
void site_presenter_drop_fleet(struct site_presenter *presenter, const char *name);
/* The log has just been read for the first time: its entries so far are not to be shown. */
void site_presenter_skip_past(struct site_presenter *presenter);
/* Shows the entries that the log has gained. */
void site_presenter_catch_up(struct site_presenter *presenter);
/* Call a few times a second. */
void site_presenter_tick(struct site_presenter *presenter, int64_t now_ms);
/* A warning, in place of printing over the view. Returns false if there is no view. */
bool site_presenter_say(struct site_presenter *presenter, int64_t now_ms, const char *message);
/* How the run stands, by the fleets that it has presenters for. */
struct site_picture site_presenter_picture(const struct site_presenter *presenter);
/* Writes the closing message or the summary line. */
void site_presenter_finish(struct site_presenter *presenter, const struct site_picture *picture,
                           int64_t now_ms);
/* Accepts NULL. */
void site_presenter_free(struct site_presenter *presenter);
