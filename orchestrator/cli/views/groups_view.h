/* groups_view.h: a cluster's groups, for the commands that look at the fleet. */
#pragma once

#include <jansson.h>

#include "model/cluster.h"

/* Adds `groups` to an event's fields, unless the view is zeroed. */
void groups_view_add_field(json_t *fields, const struct cluster_view *view,
                           const struct cluster_settings *cluster);
