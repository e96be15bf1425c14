/* kept.h: the durable state, which is all that a resumed run knows.
 * It is a fold over the run's facts. Only apply.c writes it, live and in replay alike. */
#pragma once

#include "model/fact.h"

/* A bit for each enum hook_point. */
struct kept_hooks {
    uint16_t begun;  /* And, for one that opens something, not closed since. */
    uint16_t ended;  /* It is not to run again. */
    uint16_t failed; /* Of those, the ones that the next controller runs again. */
};

/* How a host stood before the run first changed it. */
struct kept_prior {
    bool is_noted;
    bool was_broken;
    uint16_t open_servers, down_servers;
    uint32_t requests, failed_requests;
    char *memo; /* What to restore. */
};

enum order_stage { ORDER_NONE, ORDER_MEANT, ORDER_OBEYED };

/* The last order to the balancer. */
struct kept_order {
    enum order_stage stage;
    enum server_want want;
    uint32_t weight_percent;
    bool is_ramping;   /* Its weight may be less than its own. */
    bool has_held;     /* Some order was for maintenance. */
    bool is_hold_owed; /* It is noted as held, and no order has followed. */
};

enum call_stage {
    CALL_NONE,
    CALL_MADE,   /* It may have touched the process, or still could. */
    CALL_PROVEN, /* Another process has been seen. */
};

/* The last call to restart or stop a host. */
struct kept_call {
    enum call_stage stage, stage_before;
    enum outcome outcome;
    uint32_t attempts; /* Calls that were sent, and ended with no answer. */
    bool was_stopped;
    int64_t made_ms;
    char *old_identity;
    char *problem;
};

struct kept_host {
    enum host_state state;
    enum absence absence;
    enum worth taken_as; /* When the run last took it out. */
    enum worth left_as;  /* While it is held with the process that it had when it was taken. */
    struct kept_prior prior;
    struct kept_order order;
    struct kept_call call;
    struct kept_hooks hooks;
    struct falls falls;
    bool was_started;
    bool goes_again;
    bool has_passed_canary;
    bool is_called_broken; /* By the operator, and not restarted since. */
    bool fails_clients;
    bool was_cut_short; /* It was dropped between its restart and its gates. */
    int64_t started_ms, state_ms;
    int64_t paced_ms; /* When it last took a turn of the pacer's, or 0. */
    char *process;    /* The identity that has to pass the gates. */
    char *identity;   /* The last that was journaled. */
};

enum cell_turn { TURN_AHEAD, TURN_OPEN, TURN_OVER, TURN_REOPENED };

struct kept_cell {
    enum cell_turn turn;
    struct kept_hooks hooks;
    bool began_above_floor;
    bool owes_share; /* The run has moved its share, and not seen that through. */
    uint32_t share_percent;
    uint32_t failed, failed_before; /* The latter an operator has seen, and resumed past. */
    uint32_t cohort;
    double window;        /* In the first cell when the window is shared. NaN until it moves, */
    double rate, ceiling; /* as are these. */
};

enum run_stop { STOP_NONE, STOP_HALT, STOP_ABORT };

/* The failures that count towards a halt. */
struct kept_failures {
    uint32_t spent, hopeless_in_a_row;
    host_id last; /* The canary that failed, or else the latest; NO_HOST with none. */
    bool was_canary;
    char *reason;
};

struct kept_waivers {
    int64_t membership_until_ms, headroom_until_ms;
    int64_t probe_until_ms[PROBES_MAX];
    int64_t *guard_until_ms;
};

enum { CURES_MAX = 8 };

/* A failure that a restart has turned into a pass. */
struct kept_cure {
    uint32_t failure; /* 0: none. */
    int64_t at_ms;
};

struct kept_suspension {
    enum suspension_state state;
    char *value;
    int64_t waived_until_ms;
};

struct kept_run {
    struct kept_host *hosts;
    struct kept_cell *cells;
    struct kept_suspension *suspensions; /* As in the settings. */
    struct kept_hooks hooks;
    struct kept_failures failures;
    struct kept_waivers waivers;
    struct kept_cure cures[CURES_MAX];
    enum run_stop stop;
    char *stop_reason, *stop_advice;
    char *pause; /* Why the run is paused, or NULL. */
    int64_t rest_until_ms;
    uint32_t canaries_passed;
    bool has_canary_passed;
    bool has_touched_a_host;
    bool has_soaked_a_restart;
    bool
        found_all_well; /* In its first survey, and no operator has resumed it past a halt since. */
    bool was_surveyed;
};
