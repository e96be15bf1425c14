/* suspension.h: other automation that a run turns off, such as an autoscaler. */
#pragma once

#include "model/keys.h"

enum { SUSPENSIONS_MAX = 32 };

enum suspension_span {
    SUSPEND_AROUND_RUN,
    SUSPEND_AROUND_HOST, /* From a host's drain until it is warm. */
};

struct suspension_rule {
    const char *name;
    unsigned modes; /* A bit for each enum run_mode in which it is turned off. */
    enum suspension_span span;
    bool has_reading;
};

enum suspension_state {
    SUSPENSION_NONE,  /* Nothing is owed: it is as relight found it. */
    SUSPENSION_MEANT, /* It may be off. */
    SUSPENSION_OFF,
    SUSPENSION_STUCK, /* It should be on again, and is not. */
};

struct suspension {
    const char *name;
    enum suspension_state state;
    const char *value; /* What it was before, or NULL. */
};

struct suspension_list LIST_OF(struct suspension);
