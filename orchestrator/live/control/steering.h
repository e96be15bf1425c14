/* steering.h: checks what an operator asks of a run, and hands it to the engine. */
#pragma once

#include "live/control/control_server.h"
#include "live/control/tuning.h"
#include "live/driver/driver.h"
#include "report/progress.h"

/* All borrowed. */
struct steering {
    const struct plan *plan;
    const struct journal_header *header;
    struct tuning *tuning;
    struct driver *driver;
    const struct progress *progress;
};

/* Refuses an act that names what the run lacks. Needs no driver and no tuning. */
int steering_check(const struct steering *steering, const struct control_request *request,
                   struct error *err);
/* Adds to message what will now happen. On -1 the run is as it was. */
int steering_obey(struct steering *steering, const struct control_request *request, const char *who,
                  struct text *message, struct error *err);
/* Adds what comes of the act. */
void steering_describe(const struct act *act, struct text *message);
struct control_target steering_target(struct steering *steering);
