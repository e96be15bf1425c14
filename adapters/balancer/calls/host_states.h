/* host_states.h: reads what any balancer says of its hosts, in its own words. Pure. */
#pragma once

#include "model/observation.h"
#include "observe/span.h"

/* Valid only during the visit. sessions is empty when the reply has none. */
struct stated_host {
    struct span name;
    struct span state;
    struct span sessions;
};

typedef void stated_host_fn(void *context, const struct stated_host *host);

/* Visits each host of a JSON object (name to state), a JSON array (of objects, or of
 * [name, state, sessions]), or lines of "NAME STATE [SESSIONS]". False for broken JSON. */
bool host_states_each(struct span text, stated_host_fn *visit, void *context);
/* As one host of host_states_each, for a reply that names none. */
bool host_states_one(struct span text, stated_host_fn *visit, void *context);

/* The view of one server in that state. synonyms maps the balancer's words to known ones. False for
 * a word that is not known. */
bool host_state_view(const struct stated_host *host, struct pairs synonyms,
                     struct server_view *view);
