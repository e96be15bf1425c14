/* startup.h: tells a host that is still starting, as by replaying its log, from one that is broken.
 */
#pragma once

#include "engine/state.h"

/* After the look has been judged. */
void startup_note_look(struct engine *engine, struct host_run *host, const struct host_look *look);
/* Whether its progress has moved of late, or has not been watched for long enough to tell. */
bool startup_may_go_on(const struct engine *engine, const struct host_run *host);
