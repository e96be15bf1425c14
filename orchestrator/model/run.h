/* run.h: what a run is asked to do. Fixed when it starts, and journaled so that resume sees the
 * same. */
#pragma once

#include "model/fleet.h"
#include "model/observation.h"
#include "model/suspension.h"

enum run_mode { MODE_RESTART, MODE_RECOVER, MODE_RETIRE, MODE_UNRETIRE };

/* Why an earlier run of relight has a host out of the balancer. */
enum custody { CUSTODY_NONE, CUSTODY_HELD, CUSTODY_RETIRED };

struct run_host {
    bool is_selected;
    enum custody custody;
    const char *memo; /* In custody: how the balancer had it before. May be NULL. */
    uint32_t rank;    /* Lower goes first, among the broken and among the rest; ties go by id. */
};

struct run_cell {
    uint32_t floor;
    uint32_t rank;
    bool is_last; /* Starts only when all others have finished. */
    bool pauses_after;
    bool holds_share;            /* An earlier run left its traffic share under 100%. */
    uint16_t held_share_percent; /* With holds_share: the share that it left. */
};

/* What earlier runs of this plan learnt. Only hints: the fleet may have changed. 0 where unknown.
 */
struct run_hints {
    double safe_rate;    /* Admissions a second in a cell that went on without harm. */
    bool is_near_limit;  /* The fleet pushed back at that rate. */
    double ceiling_rate; /* The last ceiling that a re-ejection set. */
    uint32_t cohort;
    int64_t host_ms; /* From a host's drain until it is warm. */
    double per_peer[RESOURCE_COUNT];
};

struct run_setup {
    enum run_mode mode;
    const struct fleet *fleet;
    const struct run_host *hosts; /* By host_id. */
    const struct run_cell *cells; /* By cell_id. */
    bool adopts;
    bool only_stopped; /* No live process is touched. */
    bool pauses_after_canary;
    int64_t rest_between_cells_ms;
    int64_t finish_by_ms; /* 0: none. */
    struct run_hints hints;
    uint64_t seed;
    /* What earlier controllers have not restored. It is custody's, and not in the header. */
    struct suspension_list left_off;
};

static inline uint32_t total_floor(const struct run_setup *setup) {
    uint32_t floor = 0;
    for (cell_id cell = 0; cell < setup->fleet->cell_count; cell++)
        floor += setup->cells[cell].floor;
    return floor;
}
