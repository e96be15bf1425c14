/* programs.h: whether the programs that a plan's changes would run are there. None is run. */
#pragma once

#include "check/review.h"

/* Those on this machine. One that a run in this mode cannot do without is a fault. */
void review_local_programs(const struct review *review, enum run_mode mode);
/* The first of a restart's ssh line, on one host. Runs the loop. */
void review_remote_program(const struct review *review);
