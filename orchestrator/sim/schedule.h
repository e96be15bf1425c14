/* schedule.h: the calls and faults that are on their way, in the order of their times. */
#pragma once

#include "sim/readout.h"

enum pending_call_stage {
    STAGE_ARRIVES, /* A call reaches the fleet. */
    STAGE_LANDS,   /* An order or a restart that was accepted earlier takes effect. */
    STAGE_REPLIES,
    STAGE_FAULT_BEGINS,
    STAGE_FAULT_ENDS,
};

struct pending_call {
    enum pending_call_stage stage;
    uint32_t controller; /* Only the one that asked gets the reply. */
    struct ticket ticket;
    bool is_lost;
    int64_t reply_ms;
    const char *problem;
    union {
        struct host_readout readout;
        struct {
            enum server_want want;
            uint32_t amount; /* A weight or a share. */
            uint32_t serial;
            enum outcome outcome;
            bool founds;
        } change;
        struct {
            enum verdict verdict;
            double pressure;
        };
        double error_percent;
        const struct fault *fault;
    };
};

/* A zeroed schedule is empty and ready. */
struct schedule {
    struct pending_call *pending_calls;
    uint32_t *free_slots;
    uint32_t free_count;
    struct heap times;
};

void schedule_add(struct schedule *schedule, int64_t time_ms,
                  const struct pending_call *pending_call);
/* TIME_NEVER when it is empty. */
int64_t schedule_next_ms(const struct schedule *schedule);
void schedule_take(struct schedule *schedule, struct pending_call *pending_call);
void schedule_free(struct schedule *schedule);
