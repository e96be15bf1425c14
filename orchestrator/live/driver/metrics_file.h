/* metrics_file.h: keeps the plan's metrics file up to date, off the loop's thread. */
#pragma once

#include "model/notifier.h"
#include "plan/metrics_plan.h"
#include "report/progress.h"

struct metrics_file;

/* Borrows all three. A write that fails is a warning, once until one succeeds. */
struct metrics_file *metrics_file_open(const struct metrics_plan *plan,
                                       const struct notifier_run *run,
                                       const struct progress *progress);
/* Writes when the interval has passed, and once more when the run has ended. */
void metrics_file_tick(struct metrics_file *file, int64_t now_ms);
bool metrics_file_is_busy(const struct metrics_file *file);
/* Only when it is not busy. */
void metrics_file_close(struct metrics_file *file);
