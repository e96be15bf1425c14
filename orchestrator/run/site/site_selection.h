/* site_selection.h: the fleets and hosts that a request for a new run chooses in a site. */
#pragma once

#include "run/site/site_session.h"

/* Loads the plans and the inventories, and selects each chosen fleet's hosts. Takes no lock. */
int site_selection_load(struct site_session *session, enum run_mode mode, const char *command,
                        struct error *err);
/* What --expect-run binds, given the chosen fleets' own digests, one after the other. */
const char *site_run_digest(struct site_session *session, const char *digests);
