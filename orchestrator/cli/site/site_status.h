/* site_status.h: `status`, `runs` and `report` on a site, whose archive is open. */
#pragma once

#include "cli/archive.h"
#include "report/page.h"
#include "report/site_presenter.h"

int site_status_show(struct archive *archive, const char *run_id, struct error *err);
/* One row of `runs`. */
void site_status_show_row(struct archive *archive, const char *run_id);
int site_status_report(struct archive *archive, const char *run_id, enum markup markup,
                       struct error *err);
/* The closing message of a run that this process has led, from its fleets' journals. */
void site_status_finish(struct site_presenter *presenter, const struct site_log *log,
                        const struct run_address *address);
/* Warns of each thing that the latest run has left suspended, and says whether there is one. */
bool site_status_has_automation_off(const struct options *options);
