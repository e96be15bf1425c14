/* in_site.h: what passes between a run and the site that its fleet is part of. */
#pragma once

#include "engine/state.h"

void in_site_receive(struct engine *engine, const struct site_word *word);
struct service in_site_service(const struct engine *engine);
