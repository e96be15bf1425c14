/* host_script.h: the exact commands that a run would make for one host. */
#pragma once

#include <jansson.h>

#include "run/controller.h"

/* A new array of {"step", "command"}, in order. memo is how the balancer has the host, or NULL. */
json_t *host_script(const struct controller *controller, host_id host, const char *memo);
