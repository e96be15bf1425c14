/* steer.h: sends an operator's act to the live run, and shows what came of it. */
#pragma once

#include "cli/command.h"
#include "live/control/control_message.h"
#include "run/fleet_lock.h"

/* Adds who and why from the flags. With no live run it fails, and sets *is_absent. */
int steer_send(struct fleet_lock *fleet_lock, const struct options *options,
               struct control_request request, bool *is_absent, struct error *err);
/* A whole command: one act for each subject, or one without when there is none. */
int steer(const struct options *options, struct control_request request, struct text_list subjects,
          struct error *err);
