/* overlaps.h: what the fleets of a site have in common beside their needs. */
#pragma once

#include "run/site/site_session.h"

/* Among the fleets whose inventories have been read. Two runs would each restart it. */
int overlaps_refuse_shared_process(const struct site_session *session, struct error *err);
/* Gives each of the site's fleets its rivals, its partners and their limits. */
void overlaps_find_sharers(struct site_session *session, enum run_mode mode);
