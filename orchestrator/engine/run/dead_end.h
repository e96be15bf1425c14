/* dead_end.h: finds a host that a restart could never take out, however well every host were. It
 * asks the groups of an engine that is never stepped. Pure. */
#pragma once

#include "base/error.h"
#include "model/event.h"
#include "model/run.h"

/* views is by host_id. Returns -1 with the host, what it would wait for and the remedy in *err. */
int dead_end_refuse(const struct engine_settings *settings, const struct run_setup *setup,
                    const struct server_view *views, struct error *err);
