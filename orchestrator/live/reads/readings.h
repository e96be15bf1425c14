/* readings.h: takes the readings that the engine asks for, and answers each with its event. */
#pragma once

#include "live/reads/balancers.h"
#include "live/reads/observer.h"

/* All borrowed, until the last reading has been answered. */
struct reading_taker {
    struct observer *observer;
    struct balancers *balancers;
    /* Once for each action, from the loop. The event lacks only its time. */
    void (*done)(void *context, struct event *event);
    void *context;
};

void readings_take(const struct reading_taker *taker, const struct action *action);
