/* controller.h: one controller's turn at a run, new or resumed. It starts and calls back: while it
 * works, the loop is the caller's to run. */
#pragma once

#include "live/control/steering.h"
#include "live/past_run.h"
#include "report/presenter.h"
#include "run/fleet_lock.h"
#include "run/forecasting.h"

enum turn {
    TURN_NEW_RUN,
    TURN_RESUME,            /* Someone has asked for this run to go on. */
    TURN_UNATTENDED_RESUME, /* It goes on because it stands in the way of a new one. */
    TURN_ABORT,
    TURN_CLOSE, /* An abort without the engine, which changes nothing. */
};

/* A zeroed one is empty, and it must not move once opened. */
struct controller {
    enum turn turn;
    const struct run_request *request;
    struct fleet_lock *fleet_lock;
    const struct plan *plan;
    struct text_list overrides;    /* That the plan was loaded with. */
    struct adapter_context around; /* Its caller is its own, apart from the lease's. */
    struct balancers *balancers;
    struct custody_book *custody;
    struct text_list broken;  /* The hosts of its own that the operator calls broken, by name. */
    struct text_list skipped; /* Sets of hosts that a resumed run is to pass over. */
    struct journal_header header;
    struct journal_controller record; /* Of this turn, from controller_begin on. */
    const char *notice;               /* For the journal. May be NULL. */
    bool keeps_fleet_lock;            /* Another run may follow under the same locks. */

    struct forecasting forecasting;          /* Of a new run. */
    const char *run_digest;                  /* Likewise. */
    const struct journal_forecast *forecast; /* May be NULL. */
    struct past_run past;                    /* Of any other, as are the next two. */
    struct plan *past_plan;                  /* With the run's own --set. */
    struct fleet past_fleet;                 /* The journal's; it owns nothing. */

    struct work *work;
    bool was_interrupted;
    struct run_end end;
    struct arena arena;
};

/* Borrows all four. Close the controller whether or not what follows succeeds. */
void controller_open(struct controller *controller, struct fleet_lock *fleet_lock,
                     const struct plan *plan, struct text_list overrides,
                     const struct fleet *fleet);
/* Tells them what the run needs of them, and does not read them yet. */
int controller_open_balancers(struct controller *controller, struct error *err);
/* The acts that the request stands for. Returns how many. */
size_t controller_opening_acts(struct controller *controller, struct control_request **acts);
/* Refuses one of them that names what the run lacks. */
int controller_check_acts(struct controller *controller, struct error *err);
/* Once there is a header: the names of those that it has selected of the fleet's marked hosts. */
struct text_list controller_own_hosts(struct controller *controller, const struct fleet *fleet,
                                      const bool *marks);
/* What --expect-run binds, once there is a header. */
const char *controller_run_digest(struct controller *controller);
/* Whether a --set must stay out of the journal. */
bool override_holds_secret(const struct plan *plan, const char *override);
/* Who is taking charge, of what plan. */
struct journal_controller controller_record(struct controller *controller, int64_t time_ms);
bool controller_aborts(const struct controller *controller);
void controller_close(struct controller *controller);

/* The work, in order. First the control socket and the journal; on -1 no new run is left. */
int controller_begin(struct controller *controller, struct error *err);
/* Journals the warnings given so far, and tells the presenter all that there is to tell. On 0,
 * ended runs once, with end set. */
int controller_start(struct controller *controller, struct presenter *presenter,
                     struct text_list warnings, void (*ended)(void *context), void *context,
                     struct error *err);
/* The first lets the hosts in flight finish; the second waits for nothing. */
void controller_interrupt(struct controller *controller, const char *signal_name);
/* These three are for a site, between controller_start and ended. The last is as steering_obey. */
void controller_tell(struct controller *controller, const struct site_word *word);
struct service controller_service(const struct controller *controller);
int controller_obey(struct controller *controller, const struct control_request *request,
                    const char *who, struct text *message, struct error *err);
/* These two come after ended, and run the loop. One lets go of the fleet and concludes the
 * presenter; the other waits a few seconds at most for the notifiers. */
void controller_stop(struct controller *controller);
void controller_send_last_news(struct controller *controller);

int64_t controller_now_ms(const struct controller *controller);
/* For controller_close. */
void controller_free_work(struct controller *controller);
