/* site_run.h: one controller's turn at a site's run, new or resumed. It holds every lock, and gives
 * each fleet a controller of its own, on the one loop, when the site lets that fleet move. */
#pragma once

#include "journal/site_log.h"
#include "live/control/control_server.h"
#include "report/site_presenter.h"
#include "run/site/need_watch.h"
#include "run/site/site_session.h"

enum turn_stage {
    STAGE_IDLE,
    STAGE_LIVE,
    STAGE_OVER,    /* Its controller has ended, and has yet to be stopped. */
    STAGE_STOPPED, /* And then to be closed. */
};

/* One fleet in the run. */
struct fleet_turn {
    struct site_run *run;
    struct member_fleet *member;
    struct site_fleet *standing;
    enum turn_stage stage;
    bool is_unfinished; /* It has a run of its own, within the site's, to resume or abort. */
    bool is_midway;     /* That may have hosts in flight, so it is taken up even if it must wait. */
    bool is_put_off;    /* --fleet has left it for a later resume. */
    bool has_had_abort;
    struct ruling recorded_wait;
    struct presenter *presenter;
    struct site_word told; /* Its text is the turn's own. */
    struct need_watch *watch;
    char *watch_problem;
    int64_t watch_due_ms;
    int64_t known_until_ms; /* Its run's last reading stands until then, for want of another. */
};

/* Whoever can be asked. The loop must run while they are, to keep the leases. */
struct site_approver {
    bool is_present;
    int (*confirm_run)(struct site_session *session, enum run_mode mode, struct error *err);
    bool (*agrees_to_change)(const struct site_session *session);
    struct approver of_fleets; /* Nobody is present for it. */
};

/* Set the first four and zero the rest. It must not move afterwards. */
struct site_run {
    enum job_kind kind;
    enum run_mode mode; /* Of a new run; for any other, once it is prepared. */
    struct site_approver approver;
    struct text_list (*warnings_about)(const char *fleet); /* Those given so far. */

    struct site_session session;
    struct last_run last;
    struct text_list overrides;
    struct fleet_turn *turns; /* As the session's members. */
    struct site_log log;
    struct text path;
    size_t first_own_entry;
    bool keeps_pause; /* It is resumed only because it stands in the way of a new run. */

    struct run_clock clock;
    struct recorder *recorder;
    struct site_presenter *presenter;
    int control_descriptor;
    struct control_server *control;
    uv_timer_t *ticker;
    bool is_ending;
    bool has_news;            /* The top level is to look for something to do. */
    const char *interruption; /* The signal's name, or NULL. */
    char *problem;            /* Why this controller may start nothing more, or NULL. */
};

/* site_prepare.c: all that can refuse the run. Each runs the loop. */

/* Loads the site, and for a new run checks all that needs no lock. Close it either way. */
int site_run_open(struct site_run *run, const struct run_request *request, const char *command,
                  struct error *err);
/* Takes every lock, or none. A new run is tried against the fleets, and agreed to. */
int site_run_prepare(struct site_run *run, struct error *err);
/* What the run's journal calls the command, to tell one that is typed again. */
const char *site_run_command_digest(struct site_run *run);
/* Reads the journal of the site's last run, if that is unfinished. It needs no lock. */
bool site_run_find_unfinished(const struct site_run *run, struct site_log *log);
void site_run_close(struct site_run *run);

/* site_journal.c */

/* Opens the control socket and the journal. On -1 no new run is left. */
int site_run_begin(struct site_run *run, struct error *err);
/* Fills in the time. */
void site_run_record(struct site_run *run, struct site_entry entry);
/* Runs the loop until all that was recorded is on disk. Returns false if it never will be. */
bool site_run_save(struct site_run *run);
/* For a run with no controller, whose site's lock the caller has not taken. */
int site_note_add(struct fleet_lock *lock, const char *note, struct last_run *last,
                  struct error *err);

/* site_work.c */

/* Runs the loop until every fleet has ended or been given up, and lets go of the locks. */
enum run_outcome site_run_work(struct site_run *run, struct site_presenter *presenter);

/* site_steering.c */

/* As controller_interrupt, for every fleet. */
void site_run_interrupt(struct site_run *run, const char *signal_name);
/* As steering_obey. context is the run. */
int site_run_obey(void *context, const struct control_request *request, const char *who,
                  struct text *message, struct error *err);
/* Gives a controller that has just started what operators asked of its fleet before. */
void site_run_pass_on_acts(struct fleet_turn *turn);
