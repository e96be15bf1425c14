/* dead_end.h: finds a host that a restart or a retirement could never take out, however well every
 * host were. It asks the groups of an engine that is never stepped. Pure. */
#pragma once

#include "base/error.h"
#include "model/event.h"
#include "model/run.h"

/* views and fails_probes, which may be NULL, are by host_id. Returns -1 with the host, what it
 * would wait for and the remedy in *err. */
int dead_end_refuse(const struct engine_settings *settings, const struct run_setup *setup,
                    const struct server_view *views, const bool *fails_probes, struct error *err);
