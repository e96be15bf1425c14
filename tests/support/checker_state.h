/* checker_state.h: what the parts of the checker share. */
#pragma once

#include "tests/support/checker.h"

enum check_gate { CHECK_PROBES, CHECK_IDENTITY, CHECK_MAP, CHECK_HEADROOM, CHECK_GATE_COUNT };
enum { BAD_LOOKS_TO_BE_BROKEN = 3 };

/* What the controller has been shown of a host. Times are when the reading was asked for. */
struct evidence {
    bool is_asking;
    int64_t asked_ms, looked_ms;
    uint32_t asked_boot, boot;
    bool worked_when_asked, worked;
    bool has_looked_bad;
    bool has_shown_headroom; /* In its last look. */
    bool was_up;             /* In the balancer, since the controller woke. */
    uint64_t requests;       /* As last counted. */
    bool has_passed;         /* Its probes, since the controller woke. */
    uint32_t bad_looks, passed_boot;
    int64_t failing_since_ms;
    bool is_refusing, is_silent;
    bool is_cold; /* The process that served is gone, and no other has passed since. */
    int64_t progress, progress_ms;       /* The most of its map since the last call, and when. */
    int64_t passed_ms[CHECK_GATE_COUNT]; /* 0 if the last reading of this process did not pass. */
    struct server_view view;
    int64_t sessions_ms;
    bool shows_foreign;
};

/* What the controller has done to a host. */
struct deeds {
    bool is_ordered_out, is_ordering;
    bool was_open, was_useful; /* When it was taken out. */
    bool was_shown_open, looked_down;
    uint32_t boot_when_taken, restarts_when_taken;
    int64_t taken_ms, ordered_ms, admitted_ms, order_failed_ms;
    enum server_want want;
    uint32_t weight_percent;
    bool is_calling, is_outcome_unknown;
    bool has_cause;   /* Something has gone wrong with it since its last restart. */
    bool has_yielded; /* It has given up its slot, and had the right to. */
    uint32_t calls, restarts_before_call, crashes_before_call;
    uint32_t withheld_calls;    /* Of those: decided on, but never sent. */
    uint32_t withheld_in_a_row; /* Under this controller. */
    int64_t called_ms;

    /* When it was last disrupted: taken out, or with no balancer, restarted. */
    int64_t disrupted_ms;
    uint32_t boot_when_disrupted;
    uint64_t requests_before;
    bool had_second_witness, has_good_baseline;
    bool is_missed; /* Clients had use for it. */
    bool failed_when_called;
};

struct hooks_run {
    unsigned owed, journaled; /* A bit for each enum hook_point. */
};

/* What the journal says of a host. */
struct entry {
    enum host_state state;
    enum absence absence;
    bool may_be_ordered_out;
    bool may_be_called; /* Even if the controller died before it could make the call. */
    bool has_prior, is_begun, is_named, has_passed_canary;
    unsigned intents; /* A bit for each enum change_kind written and not yet acted on. */
};

struct watched_host {
    const struct world_host *truth;
    struct world_host first; /* The truth when the run began. */
    struct evidence seen;
    struct deeds did;
    struct entry journal;
    struct hooks_run hooks;
    bool is_called_broken; /* By the operator. */
    bool is_trusted;       /* It seemed to serve when its cell was last depleted. */
};

struct watched_cell {
    bool is_started, is_open, has_ended, has_share_intent, is_share_named;
    uint32_t share_percent; /* The last that was asked for. */
    uint32_t first_share_percent;
    double admission_due_ms;
    int64_t admitted_ms, cohort_ms;
    bool has_shed, shed_on_two_witnesses, is_shed_for_nothing;
    int64_t short_ms;    /* When it last had too few hosts for all its traffic. */
    int64_t depleted_ms; /* When the run last took a host that served. */
    struct hooks_run hooks;
};

struct service_evidence {
    bool is_asking, is_good;
    int64_t asked_ms, waived_until_ms;
};

/* What the journal says of the run, and so what every later controller must know. */
struct standing_orders {
    bool is_paused, is_halting, is_aborted;
    int64_t cell_ended_ms;
};

struct checker {
    const struct world *world;
    const struct engine_settings *settings;
    const struct run_setup *setup;
    struct watched_host *hosts;
    struct watched_cell *cells;
    struct violation violation;
    enum rule only_rule; /* RULE_NONE: all. */
    struct sim *twin;    /* The same fleet with no controller; NULL until it is needed. */
    int64_t twin_due_ms;
    struct hooks_run hooks;
    bool has_cure; /* A restart has turned a host's failure into a pass. */

    int64_t awake_ms; /* Readings asked for before this are void. */
    struct service_evidence balancer, guard;
    int64_t waived_until_ms[CHECK_GATE_COUNT];
    int64_t reload_shown_ms;
    int64_t excused_writes; /* Of those that calls have lost. */
    double look_due_ms, read_due_ms;
    int64_t last_event_ms;
    uint64_t events_at_once;
    uint32_t selected, failures, canaries_passed, hook_intents;
    struct standing_orders journal;
    bool must_halt, is_paused, is_ending;
};

void checker_fail(struct checker *checker, enum rule rule, const struct watched_host *host,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* How long a change can go unseen in something that is read every poll, or only by the sweep. */
int64_t poll_blindness_ms(const struct checker *checker);
int64_t sweep_blindness_ms(const struct checker *checker);
/* It serves, or the controller cannot yet know that it has stopped. */
bool counts_as_serving(const struct checker *checker, const struct watched_host *host);
uint32_t count_serving(const struct checker *checker, cell_id cell, const struct watched_host *but);

bool is_waived(const struct checker *checker, enum check_gate gate);

void evidence_note_look(struct checker *checker, const struct event *event);
void evidence_note_balancer(struct checker *checker, const struct event *event);
void evidence_void(struct checker *checker);
/* Whether the readings give the controller a right to treat the host as one that does not serve. */
bool evidence_shows_useless(const struct checker *checker, const struct watched_host *host);
bool evidence_shows_serving(const struct checker *checker, const struct watched_host *host);
/* Whatever it does now, its latest counts still hold requests that it failed. */
bool evidence_shows_failed_requests(const struct checker *checker, const struct watched_host *host);
bool evidence_shows_no_traffic(const struct checker *checker, const struct watched_host *host);

bool evidence_shows_wait_for_peers(const struct checker *checker, const struct watched_host *host);

void check_gates(struct checker *checker, const struct watched_host *host, const char *deed);
void check_rate(struct checker *checker, const struct watched_host *host);
void check_order(struct checker *checker, const struct action *action);
void check_call(struct checker *checker, const struct action *action);
void check_share(struct checker *checker, const struct action *action);
void check_transition(struct checker *checker, const struct fact *fact);
void check_cell_start(struct checker *checker, cell_id cell);
void check_ending(struct checker *checker, const struct fact *fact);

bool is_carrying(const struct checker *checker, const struct world_host *host);
bool requests_are_counted(const struct checker *checker);
/* Something other than the controller's probes says, or could say, that the host is bad. */
bool has_second_witness(const struct checker *checker, const struct watched_host *host);
/* Enough untouched hosts of its cell have been seen well for a shared fault to stand out. */
bool could_tell_common_cause(const struct checker *checker, const struct watched_host *host);
/* As the host is taken out, or with no balancer, restarted. */
void check_disruption(struct checker *checker, struct watched_host *host);
void check_blame(struct checker *checker, const struct watched_host *host, const char *deed);
void check_turn(struct checker *checker, const struct watched_host *host);
void check_gentler_steps(struct checker *checker, const struct watched_host *host);
void check_shedding(struct checker *checker, const struct world_cell *cell);

void check_backends(struct checker *checker, const struct watched_host *host);
void check_labels(struct checker *checker, const struct watched_host *host);
void check_machine(struct checker *checker, const struct watched_host *host);

/* A stopped member of a group that lacks its quorum, which no canary, batch or pace holds back. */
bool is_missed_member(const struct checker *checker, const struct watched_host *host);
void check_member_call(struct checker *checker, const struct action *action);
void check_handover(struct checker *checker, const struct action *action);
void check_writes(struct checker *checker);

void note_hook_fact(struct checker *checker, const struct fact *fact);
void check_hook(struct checker *checker, const struct ticket *ticket);
void note_hook_outcome(struct checker *checker, const struct event *event);
void check_undoing(struct checker *checker, enum run_outcome outcome);

void check_requests(struct checker *checker, const struct watched_host *host);
void check_passed_over(struct checker *checker, const struct watched_host *host);
void twin_note_disruption(struct checker *checker, struct watched_host *host);
void twin_note_shedding(struct checker *checker, const struct world_cell *cell);
void check_against_twin(struct checker *checker);

static inline int64_t check_now_ms(const struct checker *checker) { return checker->world->now_ms; }
static inline bool is_mid_restart(enum host_state state) {
    return state >= HOST_DRAINING && state <= HOST_WARMING;
}
