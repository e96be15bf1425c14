/* selection.h: the hosts that a request chooses. */
#pragma once

#include "run/session.h"

/* Sets the session's selected, selected_count, broken and assumed_down. An empty selection is an
 * error. */
int selection_apply(struct session *session, struct error *err);
/* After selection_apply has failed: whether it was only for that. */
bool selection_is_empty(const struct session *session);
/* Marks the hosts of these sets, as --broken gives them. Each must be selected. */
int selection_mark_broken(struct text_list sets, const struct fleet *fleet, const bool *selected,
                          bool *marks, struct error *err);
