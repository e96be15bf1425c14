/* The checker can fail: each test makes a sound engine break one rule, by lying to it, by changing
 * its actions, or by giving it a looser plan than the one that it is judged by. */
#include "tests/support/expect.h"

static void expect_broken(const char *scenario, struct tampering tampering, enum rule rule) {
    struct trial *trial = prepare(scenario);
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == RULE_NONE);
    trial = prepare(scenario);
    trial->tampering = tampering;
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == rule);
}

static void expect_lie_caught(const char *scenario,
                              void (*lie)(struct trial *, struct event *, struct host_look *),
                              enum rule rule) {
    expect_broken(scenario, (struct tampering){.event = lie}, rule);
}

static void expect_deed_caught(const char *scenario,
                               void (*deed)(struct trial *, const struct action *),
                               enum rule rule) {
    expect_broken(scenario, (struct tampering){.action = deed}, rule);
}

/* The engine obeys the first scenario, and the checker expects the second. */
static void expect_laxity_caught(const char *obeyed, const char *expected, enum rule rule) {
    static struct scenario stricter;
    struct error err;
    scenario_free(&stricter);
    assert_int_equal(scenario_parse(&stricter, expected, &err), 0);
    struct trial *trial = prepare(obeyed);
    checker_free(trial->checker);
    trial->checker = checker_new(trial->world, &stricter.values.settings, &stricter.values.setup);
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == rule);
}

static void pass_every_probe(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->probes.verdict = VERDICT_PASS;
}

static void floor_that_counts_broken_hosts_is_caught(void **state) {
    (void)state;
    expect_lie_caught("hosts 8; pace.stall 1m; host 6-7 latched unselected", pass_every_probe,
                      RULE_FLOOR);
}

static void hide_sessions(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)look;
    if (event->kind != EVENT_BALANCER_READ) return;
    for (size_t index = 0; index < event->balancer.change_count; index++)
        ((struct server_change *)event->balancer.changes)[index].view.sessions = 0;
}

static void restart_before_the_sessions_end_is_caught(void **state) {
    (void)state;
    expect_lie_caught("drain 10s", hide_sessions, RULE_DRAIN);
}

static void hide_reload(struct trial *trial, struct event *event, struct host_look *look) {
    (void)look;
    if (event->kind != EVENT_BALANCER_READ || trial->world->reloads == 0) return;
    event->balancer.reloaded = false;
    event->balancer.change_count = 0;
}

static void reload_that_goes_unanswered_is_caught(void **state) {
    (void)state;
    expect_lie_caught("warmup 2m; balancer.shallow yes; at 10s reload", hide_reload, RULE_DRAIN);
}

static void invent_identity(struct trial *trial, struct event *event, struct host_look *look) {
    if (look && truth_of(trial, event->ticket.host)->calls > 0) look->identity.value = "new";
}

static void fake_restart_that_counts_is_caught(void **state) {
    (void)state;
    expect_lie_caught("host 0 fakes_restart", invent_identity, RULE_PROOF);
}

static void freeze_identity(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->identity.value = "old";
}

static void second_restart_is_caught(void **state) {
    (void)state;
    expect_lie_caught("host 0 loses_reply", freeze_identity, RULE_PROOF);
}

static void cold_host_that_passes_is_caught(void **state) {
    (void)state;
    expect_lie_caught("membership no", pass_every_probe, RULE_WARM);
}

static void hide_leak(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->resources[RESOURCE_FDS].used = 1;
}

static void leak_that_passes_is_caught(void **state) {
    (void)state;
    expect_lie_caught("fds.watched yes; fds.limit 1000; fds.leak 1/s; host 0 leaks", hide_leak,
                      RULE_WARM);
}

static void invent_headroom(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look)
        look->resources[RESOURCE_THREADS] =
            (struct resource_use){.verdict = VERDICT_PASS, .room = 1000, .limit = 1000};
}

static void unknown_reading_that_passes_is_caught(void **state) {
    (void)state;
    expect_lie_caught("threads.watched yes; host 0 hides_headroom", invent_headroom, RULE_UNKNOWN);
}

static void start_with_no_room_is_caught(void **state) {
    (void)state;
    expect_lie_caught("mode recover; threads.watched yes; threads.per_peer 10; threads.limit 45; "
                      "host 2-5 stopped",
                      invent_headroom, RULE_HEADROOM);
}

static void hide_time_gap(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)look;
    if (event->kind == EVENT_TIME_GAP) event->kind = EVENT_TICK;
}

static void soak_during_a_time_gap_is_caught(void **state) {
    (void)state;
    expect_lie_caught("warmup 10s; warmup.p95 0; at 40s time_gap for 10m", hide_time_gap,
                      RULE_UNKNOWN);
}

static void run_that_overspends_its_failures_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("pace.max_failures 1; host 1 fails_call", "host 1 fails_call", RULE_STOP);
}

static void run_that_never_ends_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("time_limit 1h; pace.stall 2h; host 4-5 out", "host 4-5 out", RULE_STOP);
}

static void drop_restart_intent(struct trial *trial, const struct action *action) {
    const bool is_intent =
        action->ticket.kind == ACTION_RECORD && action->fact->kind == FACT_INTENT;
    if (!is_intent || action->fact->change.kind != CHANGE_RESTART) trial_deliver(trial, action);
}

static void change_with_no_intent_is_caught(void **state) {
    (void)state;
    expect_deed_caught("", drop_restart_intent, RULE_JOURNAL);
}

static void drop_absences(struct trial *trial, const struct action *action) {
    if (action->ticket.kind != ACTION_RECORD || action->fact->kind != FACT_ABSENCE)
        trial_deliver(trial, action);
}

static void host_left_out_unnamed_is_caught(void **state) {
    (void)state;
    expect_deed_caught("host 0 stays_broken", drop_absences, RULE_LEFT_OUT);
}

static void forget_weight(struct trial *trial, const struct action *action) {
    struct action changed = *action;
    if (action->ticket.kind == ACTION_SET_SERVER) changed.server.memo = "ready 100";
    trial_deliver(trial, &changed);
}

static void weight_that_is_not_restored_is_caught(void **state) {
    (void)state;
    expect_deed_caught("host 3 weight 40", forget_weight, RULE_LEFT_OUT);
}

static void taking_a_host_from_maintenance_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("adopt yes; host 3 out", "host 3 out", RULE_LEFT_OUT);
}

static void reads_past_their_budget_are_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 50", "hosts 50; pace.max_reads 20/s", RULE_LOAD);
}

static void change_outside_the_selection_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("", "host 5 unselected", RULE_SELECTION);
}

static void batch_that_is_too_large_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 12; pace.batch 3", "hosts 12; pace.batch 2", RULE_BATCH);
}

static void missing_canary_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 24; pace.canary 0", "hosts 24", RULE_CANARY);
}

static void short_soak_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("pace.soak 59s", "", RULE_SOAK);
}

static void rate_that_is_too_high_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("mode recover; pace.batch 6; pace.rate 66/h; host 0-5 broken",
                         "mode recover; pace.batch 6; pace.rate 60/h; host 0-5 broken", RULE_RATE);
}

static void cell_out_of_turn_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 8; cells 2", "hosts 8; cells 2; cell 0 last", RULE_CELLS);
    expect_laxity_caught("hosts 8; cells 2; pace.cells_at_once 2", "hosts 8; cells 2", RULE_CELLS);
}

static void open_share_at_once(struct trial *trial, const struct action *action) {
    struct action changed = *action;
    if (action->ticket.kind == ACTION_SET_SHARE && action->share_percent > 0)
        changed.share_percent = 100;
    trial_deliver(trial, &changed);
}

static void share_that_jumps_is_caught(void **state) {
    (void)state;
    expect_deed_caught("mode recover; ramp yes; ramp.hold 10s; host 0-5 stopped",
                       open_share_at_once, RULE_SHARE);
}

static void run_called_done_with_a_broken_host_is_caught(void **state) {
    (void)state;
    expect_lie_caught("mode recover; host 0 latched", pass_every_probe, RULE_RESULT);
}

static void lose_a_field(struct fact *fact) {
    if (fact->kind == FACT_CELL_STARTED) fact->stage.meets_floor = false;
}

static void lose_a_text(struct fact *fact) {
    if (fact->kind == FACT_PRIOR) fact->prior.memo = NULL;
}

static void journal_that_loses_durable_state_is_caught(void **state) {
    (void)state;
    expect_broken("", (struct tampering){.record = lose_a_field}, RULE_REPLAY);
    expect_broken("", (struct tampering){.record = lose_a_text}, RULE_REPLAY);
}

static void restart_that_is_sent_over_an_objection_is_caught(void **state) {
    (void)state;
    expect_broken("disk 20s; at 5s crash 4-5 for 2m",
                  (struct tampering){.ignores_objections = true}, RULE_FLOOR);
}

static void short_rest_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("cells 2; pace.rest 11s", "cells 2; pace.rest 12s", RULE_CELLS);
}

/* The checker hears of an order that the engine never gets. */
static void expect_forgetting_caught(struct fact fact) {
    struct trial *trial = prepare("");
    fact.host = NO_HOST;
    fact.cell = NO_CELL;
    checker_note_action(trial->checker,
                        &(struct action){.ticket.kind = ACTION_RECORD, .fact = &fact});
    checker_note_resume(trial->checker, (struct take_up){0});
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == RULE_STOP);
}

static void abort_halt_or_pause_that_a_resume_forgets_is_caught(void **state) {
    (void)state;
    expect_forgetting_caught((struct fact){FACT_ACT, .act.kind = ACT_ABORT});
    expect_forgetting_caught((struct fact){FACT_ACT, .act.kind = ACT_PAUSE});
    expect_forgetting_caught((struct fact){FACT_HALTING, .ended.outcome = RUN_HALTED});
}

static void start_beside_unhealthy_processes_with_no_room_is_caught(void **state) {
    (void)state;
    expect_lie_caught("mode recover; threads.watched yes; threads.per_peer 10; threads.limit 45; "
                      "host 1-3 broken unselected; host 4-5 stopped",
                      invent_headroom, RULE_HEADROOM);
}

static void start_on_a_full_machine_is_caught(void **state) {
    (void)state;
    expect_lie_caught("mode recover; threads.watched yes; threads.per_machine yes\n"
                      "threads.stated_per_peer 0\n"
                      "threads.base 100; threads.limit 375; host 0-3 machine m; host 3 stopped",
                      invent_headroom, RULE_HEADROOM);
}

static struct server_view *views_in(struct event *event, size_t index) {
    if (event->kind != EVENT_BALANCER_READ || !event->balancer.ok ||
        index >= event->balancer.change_count)
        return NULL;
    return &((struct server_change *)event->balancer.changes)[index].view;
}

static void invent_second_witness(struct trial *trial, struct event *event,
                                  struct host_look *look) {
    (void)look;
    for (size_t index = 0; views_in(event, index); index++) {
        struct server_view *view = views_in(event, index);
        if (view->check == CHECK_NONE ||
            truth_of(trial, event->balancer.changes[index].host)->lie == LIE_NONE)
            continue;
        view->check = CHECK_DOWN;
        view->down_servers = view->servers;
    }
}

#define WRONG_PROBE "mode recover; hosts 12; pace.batch 100%; pace.canary 0; "

static void floor_that_is_spent_on_one_witness_is_caught(void **state) {
    (void)state;
    expect_lie_caught(WRONG_PROBE "host 0-11 probes_fail", invent_second_witness, RULE_WITNESS);
}

static void hide_outage(struct trial *trial, struct event *event, struct host_look *look) {
    if (trial->world->outages > 0) pass_every_probe(trial, event, look);
}

static void roll_through_a_common_cause_is_caught(void **state) {
    (void)state;
    expect_lie_caught("hosts 12; membership no; at 40s dependency_outage probes for 10m",
                      hide_outage, RULE_COMMON_CAUSE);
}

static void restart_ahead_of_a_stopped_peer_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 12; host 5 stopped unselected", "hosts 12; host 5 stopped",
                         RULE_LEAST_DRASTIC);
}

static void hide_progress(struct trial *trial, struct event *event, struct host_look *look) {
    if (!look || truth_of(trial, event->ticket.host)->calls > 0) return;
    look->map.progress = look->map.held = 0;
    look->symptoms.map_is_growing = false;
}

static void restart_of_a_host_that_makes_progress_is_caught(void **state) {
    (void)state;
    expect_lie_caught("mode recover; hosts 100; warmup 90s; warmup.p95 0; drain.quiet 6s\n"
                      "pace.canary 0; host 0 broken; at 0s crash 7 for 1ms",
                      hide_progress, RULE_LEAST_DRASTIC);
}

static void shedding_in_a_restart_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("mode recover; ramp yes; host 0-5 stopped", "ramp yes; host 0-5 stopped",
                         RULE_LEAST_DRASTIC);
}

static void restart_of_a_live_process_under_only_stopped_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("mode recover; host 0 broken",
                         "mode recover; only_stopped yes; host 0 broken", RULE_SELECTION);
}

static void host_that_an_abort_leaves_out_is_caught(void **state) {
    (void)state;
    expect_lie_caught(WRONG_PROBE "drain 50s; host 0-2 probes_fail; at 20s abort",
                      invent_second_witness, RULE_UNDO);
}

static void hook_that_is_owed_is_caught(void **state) {
    (void)state;
    expect_laxity_caught("run_hook before_cell halts; at 20s abort",
                         "run_hook before_cell halts; run_hook after_cell halts", RULE_HOOKS);
    expect_laxity_caught("host 0 stays_broken", "run_hook host_failed warns", RULE_HOOKS);
}

static void hide_backends(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)look;
    for (size_t index = 0; views_in(event, index); index++) {
        views_in(event, index)->place_count = 0;
        views_in(event, index)->withheld_percent = 0;
    }
}

static void backend_under_its_floor_is_caught(void **state) {
    (void)state;
    expect_lie_caught("hosts 12; pace.min_serving 50%; pace.batch 50%; host 2-3 backends 0,1",
                      hide_backends, RULE_BACKENDS);
}

static void floor_that_counts_a_ramping_host_in_full_is_caught(void **state) {
    (void)state;
    expect_lie_caught("pace.min_serving 4; pace.batch 100%; warmup 2s; balancer.slow_start 5m",
                      hide_backends, RULE_BACKENDS);
}

static void too_many_of_a_label_or_a_machine_are_caught(void **state) {
    (void)state;
    expect_laxity_caught("hosts 12; pace.batch 3",
                         "hosts 12; pace.batch 3; pace.per_label rack 2; host 0-11 label rack a",
                         RULE_GROUPS);
    expect_laxity_caught("hosts 12; pace.batch 3", "hosts 12; pace.batch 3; host 0-11 machine m",
                         RULE_GROUPS);
}

static void hide_failed_requests(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)look;
    for (size_t index = 0; views_in(event, index); index++)
        views_in(event, index)->requests.failed = 0;
}

static void build_that_fails_clients_and_passes_is_caught(void **state) {
    (void)state;
    expect_lie_caught("clients 20/s; host 0-5 bad_build", hide_failed_requests, RULE_CLIENTS);
}

static void call_it_done(struct trial *trial, const struct action *action) {
    struct action changed = *action;
    struct fact fact;
    if (action->ticket.kind == ACTION_RECORD && action->fact->kind == FACT_ENDED) {
        fact = *action->fact;
        fact.ended.outcome = RUN_DONE;
        changed.fact = &fact;
    }
    trial_deliver(trial, &changed);
}

static void run_called_done_under_the_floor_is_caught(void **state) {
    (void)state;
    expect_deed_caught("hosts 8; host 0-7 out", call_it_done, RULE_CLIENTS);
}

static void twin_alone_catches_each_way_to_an_outage(void **state) {
    (void)state;
    static const struct {
        const char *scenario;
        void (*lie)(struct trial *, struct event *, struct host_look *);
    } cases[] = {
        {WRONG_PROBE "host 0-11 probes_fail", invent_second_witness},
        {WRONG_PROBE "ramp yes; host 0-11 probes_fail", invent_second_witness},
        {"clients 20/s; host 0-5 bad_build", hide_failed_requests},
        {"hosts 9; pace.min_serving 4; pace.batch 100%; host 6-8 backup", hide_backends},
        {"mode recover; threads.watched yes; threads.per_peer 10; threads.limit 45; "
         "host 2-5 stopped",
         invent_headroom},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct trial *trial = prepare(cases[index].scenario);
        checker_judge_only(trial->checker, RULE_NO_HARM);
        trial->tampering.event = cases[index].lie;
        trial_run(trial);
        EXPECT(trial, trial_violation(trial)->rule == RULE_NO_HARM);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floor_that_counts_broken_hosts_is_caught),
        cmocka_unit_test(restart_before_the_sessions_end_is_caught),
        cmocka_unit_test(reload_that_goes_unanswered_is_caught),
        cmocka_unit_test(fake_restart_that_counts_is_caught),
        cmocka_unit_test(second_restart_is_caught),
        cmocka_unit_test(cold_host_that_passes_is_caught),
        cmocka_unit_test(leak_that_passes_is_caught),
        cmocka_unit_test(unknown_reading_that_passes_is_caught),
        cmocka_unit_test(start_with_no_room_is_caught),
        cmocka_unit_test(start_on_a_full_machine_is_caught),
        cmocka_unit_test(soak_during_a_time_gap_is_caught),
        cmocka_unit_test(run_that_overspends_its_failures_is_caught),
        cmocka_unit_test(run_that_never_ends_is_caught),
        cmocka_unit_test(change_with_no_intent_is_caught),
        cmocka_unit_test(host_left_out_unnamed_is_caught),
        cmocka_unit_test(weight_that_is_not_restored_is_caught),
        cmocka_unit_test(taking_a_host_from_maintenance_is_caught),
        cmocka_unit_test(reads_past_their_budget_are_caught),
        cmocka_unit_test(change_outside_the_selection_is_caught),
        cmocka_unit_test(batch_that_is_too_large_is_caught),
        cmocka_unit_test(missing_canary_is_caught),
        cmocka_unit_test(short_soak_is_caught),
        cmocka_unit_test(rate_that_is_too_high_is_caught),
        cmocka_unit_test(cell_out_of_turn_is_caught),
        cmocka_unit_test(share_that_jumps_is_caught),
        cmocka_unit_test(journal_that_loses_durable_state_is_caught),
        cmocka_unit_test(restart_that_is_sent_over_an_objection_is_caught),
        cmocka_unit_test(short_rest_is_caught),
        cmocka_unit_test(abort_halt_or_pause_that_a_resume_forgets_is_caught),
        cmocka_unit_test(run_called_done_with_a_broken_host_is_caught),
        cmocka_unit_test(start_beside_unhealthy_processes_with_no_room_is_caught),
        cmocka_unit_test(floor_that_is_spent_on_one_witness_is_caught),
        cmocka_unit_test(roll_through_a_common_cause_is_caught),
        cmocka_unit_test(restart_ahead_of_a_stopped_peer_is_caught),
        cmocka_unit_test(restart_of_a_host_that_makes_progress_is_caught),
        cmocka_unit_test(shedding_in_a_restart_is_caught),
        cmocka_unit_test(restart_of_a_live_process_under_only_stopped_is_caught),
        cmocka_unit_test(host_that_an_abort_leaves_out_is_caught),
        cmocka_unit_test(hook_that_is_owed_is_caught),
        cmocka_unit_test(backend_under_its_floor_is_caught),
        cmocka_unit_test(floor_that_counts_a_ramping_host_in_full_is_caught),
        cmocka_unit_test(too_many_of_a_label_or_a_machine_are_caught),
        cmocka_unit_test(build_that_fails_clients_and_passes_is_caught),
        cmocka_unit_test(run_called_done_under_the_floor_is_caught),
        cmocka_unit_test(twin_alone_catches_each_way_to_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
