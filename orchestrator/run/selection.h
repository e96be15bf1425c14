/* selection.h: the hosts that a request chooses. */
#pragma once

#include "run/session.h"

/* Sets the session's selected and selected_count; an empty selection is an error. */
int selection_apply(struct session *session, struct error *err);
