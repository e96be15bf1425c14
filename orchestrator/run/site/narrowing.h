/* narrowing.h: shares out, among a site's fleets, the flags that name hosts, cells, labels or
 * gates.
 */
#pragma once

#include "run/site/site_session.h"

/* Narrows each chosen fleet's request. A name that no chosen fleet has is refused. */
int narrowing_apply(struct site_session *session, struct error *err);
/* Adds those hosts of the set that the fleet has, as a set; nothing if it has none. */
void narrowing_add_own_hosts(const struct fleet *fleet, const char *set, struct text *out);
/* Refuses a set that names a host which no chosen fleet is known to have. */
int narrowing_check_hosts(const struct site_session *session, const char *set, struct error *err);
