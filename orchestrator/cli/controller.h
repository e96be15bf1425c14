/* controller.h: one controller's turn at a run, new or resumed, from its journal to its exit
 * status. */
#pragma once

#include "cli/last_run.h"
#include "live/control/steering.h"
#include "live/past_run.h"

/* What a command has made ready. A zeroed one is empty, and it must not move once opened. */
struct controller {
    struct fleet_lock *fleet_lock;
    const struct plan *plan;
    struct text_list overrides;    /* That the plan was loaded with. */
    struct adapter_context around; /* Its caller is its own, apart from the lease's. */
    struct balancers *balancers;
    struct custody_book *custody;

    struct journal_header header;
    const struct journal_forecast *forecast; /* May be NULL. */
    const struct past_run *past;             /* NULL for a new run. */
    const char *notice;                      /* For the journal. May be NULL. */
    bool retries_failed;
    bool skips_excluded; /* --exclude is no selection here, but a skip. */
    bool aborts;
    bool only_closes;      /* With aborts: end the run without the engine, changing nothing. */
    bool keeps_fleet_lock; /* Another run may follow under the same locks. */
    struct arena arena;
};

/* Borrows all four. Close the controller whether or not what follows succeeds. */
void controller_open(struct controller *controller, struct fleet_lock *fleet_lock,
                     const struct plan *plan, struct text_list overrides,
                     const struct fleet *fleet);
/* Opens and reads the balancers. */
int controller_preflight(struct controller *controller, struct error *err);
/* Refuses a --waive, or on resume an --exclude, that names what the run lacks. */
int controller_check_flags(const struct controller *controller, struct error *err);
/* Who is taking charge, of what plan. */
struct journal_controller controller_record(struct controller *controller, int64_t time_ms);
/* Returns the run's exit status; or -1 with nothing changed and no new run left behind. */
int controller_work(struct controller *controller, struct error *err);
void controller_close(struct controller *controller);

/* Adds the acts that flags stand for, and returns how many. */
size_t controller_opening_acts(const struct controller *controller, struct arena *arena,
                               struct control_request **acts);
