/* Ordinary fleets on which a careless run would cause an outage, judged as their clients would. */
#include <math.h>

#include "sim/backends.h"
#include "tests/support/expect.h"

/* The worst that the first cell's clients met in the last run. */
static struct {
    double weight;                  /* Of the hosts that serve, where a whole host counts 1. */
    uint32_t carrying;              /* Hosts that get traffic, well or not. */
    uint32_t serving[BACKENDS_MAX]; /* In each backend. */
    uint32_t share_percent;
} lowest;

static void note_lowest(struct trial *trial, struct event *event, struct host_look *look) {
    (void)event;
    (void)look;
    const struct world_cell *cell = &trial->world->cells[0];
    uint32_t serving[BACKENDS_MAX] = {0};
    double weight = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct world_host *host = cell->hosts[index];
        if (!host->is_serving) continue;
        weight += host->traffic_weight;
        for (unsigned backend = 0; backend < BACKENDS_MAX; backend++)
            serving[backend] += (host->server.carried_in & BIT(backend)) != 0;
    }
    for (unsigned backend = 0; backend < BACKENDS_MAX; backend++)
        lowest.serving[backend] = count_min(lowest.serving[backend], serving[backend]);
    lowest.weight = fmin(lowest.weight, weight);
    lowest.carrying = count_min(lowest.carrying, cell->receiving);
    lowest.share_percent = count_min(lowest.share_percent, cell->share_percent);
}

static struct trial *watch(const char *scenario, enum run_outcome outcome, const char *reason) {
    lowest.weight = INFINITY;
    lowest.carrying = lowest.share_percent = UINT32_MAX;
    for (unsigned backend = 0; backend < BACKENDS_MAX; backend++)
        lowest.serving[backend] = UINT32_MAX;
    struct trial *trial = prepare(scenario);
    trial->tampering.event = note_lowest;
    trial_run(trial);
    expect_end(trial, outcome, reason);
    return trial;
}

static uint32_t restarts_of(const struct trial *trial, host_id first, host_id last) {
    uint32_t restarts = 0;
    for (host_id id = first; id <= last; id++) restarts += truth_of(trial, id)->restarts;
    return restarts;
}

static uint32_t count_open(const struct trial *trial) {
    uint32_t open = 0;
    for (host_id id = 0; id < trial->world->host_count; id++)
        open += truth_of(trial, id)->server.admin == ADMIN_OPEN;
    return open;
}

static uint32_t count_intents(const struct trial *trial, enum change_kind kind, int64_t from_ms,
                              int64_t to_ms) {
    uint32_t count = 0;
    for (size_t index = 0; index < trial->record_count; index++) {
        const struct fact *fact = &trial->journal[index];
        const int64_t time_ms = fact->time_ms - trial->world->start_ms;
        count += fact->kind == FACT_INTENT && fact->change.kind == kind && time_ms >= from_ms &&
                 time_ms <= to_ms;
    }
    return count;
}

static bool changed_nothing(const struct trial *trial) {
    for (size_t index = 0; index < trial->record_count; index++) {
        if (trial->journal[index].kind == FACT_INTENT) return false;
    }
    return true;
}

static uint32_t count_hooks(const struct trial *trial, enum hook_point hook) {
    uint32_t count = 0;
    for (size_t index = 0; index < trial->record_count; index++) {
        const struct fact *fact = &trial->journal[index];
        count += fact->kind == FACT_INTENT && fact->change.kind == CHANGE_HOOK &&
                 fact->change.hook == hook;
    }
    return count;
}

/* The most of these hosts that were on their way from a drain to an admission at one time. */
static uint32_t most_out(const struct trial *trial, host_id first, host_id last) {
    uint32_t out = 0, most = 0;
    for (size_t index = 0; index < trial->record_count; index++) {
        const struct fact *fact = &trial->journal[index];
        if (fact->kind != FACT_TRANSITION || fact->host < first || fact->host > last) continue;
        out += fact->transition.to >= HOST_DRAINING && fact->transition.to <= HOST_WARM;
        out -= fact->transition.from >= HOST_DRAINING && fact->transition.from <= HOST_WARM;
        most = count_max(most, out);
    }
    return most;
}

/* Witnesses */

static void probe_that_is_wrong_everywhere_costs_only_the_room_above_the_floor(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 12; pace.batch 100%; pace.canary 0; ramp yes\n"
                                "clients 20/s; host 0-11 probes_fail",
                                RUN_HALTED, "");
    EXPECT(trial, trial->result.lowest_serving >= 9 && lowest.share_percent == 100);
    trial = watch("mode recover; hosts 12; balancer no; pace.batch 100%; pace.canary 0\n"
                  "host 0-11 probes_fail",
                  RUN_HALTED, "");
    EXPECT(trial, trial->result.lowest_serving >= 9);
}

static void green_fleet_that_a_restart_cures_recovers_unaided(void **state) {
    (void)state;
    static const char *const fleets[] = {
        "mode recover; hosts 12; host 0-11 latched",
        "mode recover; hosts 12; clients 20/s; host 0-11 latched",
        "mode recover; hosts 12; ramp yes; ramp.hold 1m; host 0-11 latched",
        "mode recover; hosts 12; balancer no; host 0-11 latched",
        "mode recover; hosts 2; host 0-1 latched",
    };
    for (size_t index = 0; index < COUNT_OF(fleets); index++) {
        struct trial *trial = watch(fleets[index], RUN_DONE, "");
        EXPECT(trial, each_restarted_once(trial));
        EXPECT(trial, trial->result.serving == trial->world->host_count);
    }
}

static void error_counts_are_a_second_witness_where_the_floor_leaves_no_room(void **state) {
    (void)state;
    struct trial *trial =
        watch("mode recover; pace.min_serving 6; pace.stall 5m; host 0-5 latched", RUN_HALTED, "");
    EXPECT(trial, trial->result.restarts == 0 && lowest.carrying == 6);
    trial = watch("mode recover; pace.min_serving 6; clients 20/s; host 0-5 latched", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
}

static void errors_that_a_fleet_always_has_are_no_reason_to_shed_its_traffic(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 10; seed++) {
        char scenario[256];
        const char *fleet = "mode recover; hosts 12; ramp yes; clients 20/s; clients.failing 0.05";
        text_format(scenario, sizeof scenario, "seed %u; %s; host 0-11 probes_fail", seed, fleet);
        (void)watch(scenario, RUN_HALTED, "");
        assert_int_equal(lowest.share_percent, 100);
        text_format(scenario, sizeof scenario, "seed %u; %s; host 0-3 stopped", seed, fleet);
        const struct trial *trial = watch(scenario, RUN_DONE, "");
        EXPECT(trial, lowest.share_percent >= 50 && trial->world->cells[0].share_percent == 100);
    }
}

static void two_hosts_that_hang_behind_a_green_check_are_restarted(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 12; host 3-4 hangs_green", RUN_DONE, "");
    EXPECT(trial, restarts_of(trial, 3, 4) == 2 && trial->result.restarts == 2);
    EXPECT(trial, trial->result.serving == 12);
}

static void nine_hosts_that_hang_behind_a_green_check_need_the_operators_word(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 12; host 0-8 hangs_green", RUN_HALTED, "");
    EXPECT(trial, lowest.carrying >= 9 && restarts_of(trial, 9, 11) == 0);
    trial = watch("mode recover; hosts 12; host 0-8 hangs_green; at 0s broken 0-8", RUN_DONE, "");
    EXPECT(trial, restarts_of(trial, 0, 8) == 9 && trial->result.restarts == 9);
    EXPECT(trial, trial->result.serving == 12);
}

static void operators_word_outlives_the_controller(void **state) {
    (void)state;
    struct trial *trial = watch(
        "mode recover; hosts 12; host 0-8 hangs_green; at 0s broken 0-8; kill.at 14", RUN_DONE, "");
    EXPECT(trial, trial->kills == 1 && trial->result.serving == 12);
}

static void host_that_only_the_operator_calls_broken_is_restarted(void **state) {
    (void)state;
    struct trial *trial =
        watch("mode recover; hosts 12; host 5 fails_clients; at 0s broken 5", RUN_DONE, "");
    EXPECT(trial, trial->result.restarts == 1 && trial->result.serving == 12);
}

/* Common causes */

static void serving_hosts_that_are_wrongly_called_broken_wait_for_the_canarys_soak(void **state) {
    (void)state;
    struct trial *trial =
        watch("mode recover; hosts 8; clients 20/m; host 0-7 bad_build; at 0s broken 0-7",
              RUN_HALTED, "requests");
    EXPECT(trial, trial->result.restarts == 1 && trial->result.serving == 7);
}

static void probe_that_is_turned_away_everywhere_changes_nothing(void **state) {
    (void)state;
    struct trial *trial =
        watch("mode recover; hosts 8; ramp yes; clients 20/s; host 0-7 probes_turned_away",
              RUN_HALTED, "401");
    EXPECT(trial, changed_nothing(trial));
    trial = watch("hosts 8; ramp yes; host 0-7 probes_turned_away", RUN_HALTED, "401");
    EXPECT(trial, changed_nothing(trial));
}

static void token_that_expires_in_mid_run_halts_it_and_sheds_nothing(void **state) {
    (void)state;
    struct trial *trial = watch(
        "hosts 12; ramp yes; clients 20/s; at 150s lie 0-11 probes_turned_away", RUN_HALTED, "401");
    EXPECT(trial, lowest.share_percent == 100 && trial->result.lowest_serving >= 9);
    EXPECT(trial, count_intents(trial, CHANGE_DRAIN, 155000, TIME_NEVER) == 0);
}

static void roll_waits_out_a_dependency_that_blips(void **state) {
    (void)state;
    static const char *const watchers[] = {"probes", "check", "both", "unseen"};
    for (size_t index = 0; index < COUNT_OF(watchers); index++) {
        for (int64_t at_ms = 40000; at_ms < 200000; at_ms += 13000) {
            char scenario[256];
            text_format(scenario, sizeof scenario,
                        "hosts 12; pace.batch 50%%; ramp yes; clients 20/s; balancer.check 1s\n"
                        "at %dms dependency_outage %s for 6s",
                        (int)at_ms, watchers[index]);
            struct trial *trial = watch(scenario, RUN_DONE, "");
            EXPECT(trial, each_restarted_once(trial) && lowest.share_percent == 100);
            const bool is_seen = !text_equal(watchers[index], "unseen");
            EXPECT(trial,
                   !is_seen || count_intents(trial, CHANGE_DRAIN, at_ms + 4500, at_ms + 6000) == 0);
        }
    }
}

static void dependency_that_stays_away_halts_the_run_with_no_host_blamed(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; pace.batch 25%; ramp yes; pace.stall 20m\n"
                                "at 100s dependency_outage both for 2h",
                                RUN_HALTED, "");
    EXPECT(trial, count_hosts(trial, HOST_FAILED) == 0 && lowest.share_percent == 100);
    EXPECT(trial, trial->result.restarts <= 4 && trial->result.duration_ms >= 20 * MS_PER_MINUTE);
}

static void outage_in_a_short_cell_costs_one_restart_at_most(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 24; pace.batch 4; host 0-11 broken\n"
                                "balancer.check 1s; at 60s dependency_outage both for 4m",
                                RUN_DONE, "");
    EXPECT(trial, trial->result.restarts <= 12 + 1);
}

static void outage_that_idle_hosts_share_is_not_taken_for_overload(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 24; pace.batch 50%; host 0-11 broken\n"
                                "pace.rate 2/m; balancer.check 1s\n"
                                "at 150s dependency_outage both for 4m",
                                RUN_DONE, "");
    EXPECT(trial, trial->result.restarts == 12);
    EXPECT(trial, count_intents(trial, CHANGE_HOLD, 150000, 400000) == 0);
}

enum { DEATH_MS = 40000 };
static uint32_t restarts_under_the_floor;

static void roll_waits_out_a_dependency_that_only_clients_miss(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 12; clients 20/s; at 100s dependency_outage unseen for 10m", RUN_DONE, "");
    EXPECT(trial, count_intents(trial, CHANGE_RESTART, 105000, 700000) == 0);
    EXPECT(trial, each_restarted_once(trial));
}

static void few_requests_to_its_peers_are_enough_to_excuse_a_host(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 3; clients 1/s; at 130s dependency_outage unseen for 5s", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 3);
}

static void idle_backups_are_no_peers_to_judge_by(void **state) {
    (void)state;
#define BLIP_BESIDE_BACKUPS                                        \
    "hosts 9; pace.min_serving 4; clients 20/s; host 6-8 backup\n" \
    "at 200s dependency_outage unseen for 20s\n"
    struct trial *trial = watch(BLIP_BESIDE_BACKUPS, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && lowest.carrying >= 4);
    trial = watch(BLIP_BESIDE_BACKUPS "errors yes", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && lowest.carrying >= 4);
}

static void roll_that_sets_off_a_herd_brings_it_back_in_turn(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 60; strain.limit 8; strain.memory 60s; strain.tolerance 0.2", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "push each other out") == 1 && trial->result.serving == 60);
    EXPECT(trial, each_restarted_once(trial));
}

static void dependency_that_keeps_failing_costs_a_roll_no_host(void **state) {
    (void)state;
#define BLIP(time) "at " time " dependency_outage both for 15s\n"
#define BLIPS \
    BLIP("200s") BLIP("230s") BLIP("260s") BLIP("290s") BLIP("320s") BLIP("350s") BLIP("380s")
    struct trial *trial = watch("hosts 40; clients 20/s\n" BLIPS, RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "push each other out") == 0 && each_restarted_once(trial));
    /* With no warm host to show otherwise, it passes for a herd. */
    trial = watch("hosts 40; clients 20/s; pace.batch 1\n" BLIPS, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 40);
}

static void small_backend_that_falls_holds_a_recovery_for_one_soak(void **state) {
    (void)state;
#define RECOVERY_BESIDE_A_PAIR                                         \
    "mode recover; hosts 12; pace.min_serving 50%; host 0-5 stopped\n" \
    "host 10-11 backends 1; at 20s ail 10-11 broken\n"
    struct trial *trial = watch(RECOVERY_BESIDE_A_PAIR, RUN_DONE, "");
    EXPECT(trial, restarts_of(trial, 0, 5) == 6 && restarts_of(trial, 10, 11) == 2);
    EXPECT(trial, count_lines(trial, "are of one backend") == 1);
    trial = watch(RECOVERY_BESIDE_A_PAIR "at 40s ail 10-11 good", RUN_DONE, "");
    EXPECT(trial, restarts_of(trial, 0, 5) == 6 && restarts_of(trial, 10, 11) == 0);
}

static void bad_build_in_the_second_of_two_backends_halts_the_run(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; clients 20/s; pace.batch 1; host 0-2 backends 1\n"
                                "host 3-11 bad_build",
                                RUN_HALTED, "real requests");
    EXPECT(trial, restarts_of(trial, 3, 11) <= 2);
}

static void cell_that_comes_to_fail_all_its_clients_stops_the_next(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; cells 2; clients 20/s; at 300s ail 0-5 fails_clients",
                                RUN_HALTED, "most of its real requests");
    EXPECT(trial, count_intents(trial, CHANGE_RESTART, 305000, TIME_NEVER) == 0);
}

static void count_restarts_under_the_floor(struct trial *trial, const struct action *action) {
    const struct world *world = trial->world;
    const bool could_know = world->now_ms > world->start_ms + DEATH_MS + 2000;
    restarts_under_the_floor +=
        action->ticket.kind == ACTION_RESTART && could_know && world->serving <= 300;
    trial_deliver(trial, action);
}

static void hosts_that_die_in_mid_run_are_missed_before_the_next_restart(void **state) {
    (void)state;
    struct trial *trial = prepare("hosts 400; balancer no; pace.min_serving 300; pace.batch 25%\n"
                                  "pace.rate 10/s; warmup 3s; warmup.p95 5s; pace.soak 10s\n"
                                  "pace.sweep 10/s; host 305-399 unselected; at 40s crash 305-399");
    trial->tampering.action = count_restarts_under_the_floor;
    trial_run(trial);
    expect_end(trial, RUN_DONE, "");
    EXPECT(trial, count_intents(trial, CHANGE_RESTART, DEATH_MS - 2000, DEATH_MS) > 0);
    EXPECT(trial, restarts_under_the_floor == 0);
}

/* The least drastic step */

static void lost_quorum_starts_the_dead_and_leaves_the_survivors(void **state) {
    (void)state;
    static const char *const fleets[] = {
        "mode recover; hosts 5; balancer no; membership no; quorum 3; quorum.hangs yes\n"
        "host 2-4 stopped",
        "mode recover; hosts 5; balancer no; membership no; quorum 3; quorum.hangs yes\n"
        "identity no; host 2-4 stopped",
        "mode recover; hosts 5; quorum 3; host 2-4 stopped",
    };
    for (size_t index = 0; index < COUNT_OF(fleets); index++) {
        struct trial *trial = watch(fleets[index], RUN_DONE, "");
        EXPECT(trial, restarts_of(trial, 0, 1) == 0 && restarts_of(trial, 2, 4) == 3);
        EXPECT(trial, trial->result.serving == 5);
    }
}

static void dead_machines_do_not_keep_stopped_hosts_down(void **state) {
    (void)state;
    static const char *const fleets[] = {
        "mode recover; hosts 12; host 0-2 dead; host 3-8 stopped",
        "mode recover; hosts 12; balancer no; host 0-2 dead; host 3-8 stopped",
    };
    for (size_t index = 0; index < COUNT_OF(fleets); index++) {
        struct trial *trial = prepare(fleets[index]);
        trial_run(trial);
        EXPECT(trial, trial_violation(trial)->rule == RULE_NONE);
        EXPECT(trial, trial->result.serving == 9 && trial->result.outcome != RUN_DONE);
    }
}

static void host_with_unreadable_metrics_is_named_and_the_stopped_start(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 8; threads.watched yes; threads.per_peer 1\n"
                                "threads.base 20; threads.limit 200\n"
                                "host 0 lacks_metrics unselected; host 4-7 stopped",
                                RUN_DONE, "");
    EXPECT(trial, trial->result.serving == 8 && count_lines(trial, "h0") > 0);
}

static void dead_member_that_is_excluded_need_not_be_in_a_map(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; lists_stopped yes; membership.spares_excluded yes\n"
                                "host 11 dead unselected",
                                RUN_DONE, "");
    EXPECT(trial, trial->result.restarts == 11 && trial->result.lowest_serving >= 9);
}

static void host_that_is_starting_by_itself_is_waited_for(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 100; warmup 90s; warmup.p95 0; pace.canary 0\n"
                                "host 0 broken; at 0s crash 7 for 1ms",
                                RUN_DONE, "");
    EXPECT(trial, truth_of(trial, 7)->restarts == 0 && trial->result.serving == 100);
}

static void only_stopped_touches_no_live_process(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; only_stopped yes; hosts 12\n"
                                "host 0 broken; host 1 latched; host 2 hung; host 6-9 stopped",
                                RUN_DONE, "");
    EXPECT(trial, restarts_of(trial, 6, 9) == 4 && trial->result.restarts == 4);
    EXPECT(trial, count_open(trial) == 12);
}

/* Stopping undoes */

static void only_stopped_holds_no_live_host_out_of_a_balancer_that_forgets(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 8; balancer.forgets_checks yes\n"
                                "only_stopped yes; host 0-1 stopped; host 2 broken",
                                RUN_DONE, "passed over");
    EXPECT(trial, trial->result.restarts == 2 && count_open(trial) == 8);
}

static void abort_puts_back_what_was_drained_on_one_witness(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 12; pace.batch 3; pace.canary 0; drain 50s\n"
                                "host 0-2 probes_fail; at 20s abort",
                                RUN_ABORTED, "");
    EXPECT(trial, trial->result.lowest_serving == 9 && trial->result.restarts == 0);
    EXPECT(trial, count_open(trial) == 12);
}

static void halt_puts_back_what_was_drained_on_one_witness(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; hosts 12; pace.batch 3; pace.canary 0; drain 50s\n"
                                "guard yes; guard.halts yes\n"
                                "host 0-2 probes_fail; at 20s guard_fails for 1h",
                                RUN_HALTED, "db");
    EXPECT(trial, trial->result.lowest_serving == 9 && trial->result.restarts == 0);
    EXPECT(trial, count_open(trial) == 12);
}

static void abort_runs_the_after_hook_of_everything_whose_before_ran(void **state) {
    (void)state;
    struct trial *trial = watch("run_hook before_run halts; run_hook after_run halts\n"
                                "run_hook before_cell halts; run_hook after_cell halts\n"
                                "run_hook before_host halts; run_hook after_host halts\n"
                                "hosts 12; cells 2; drain 50s; at 20s abort",
                                RUN_ABORTED, "");
    EXPECT(trial, count_hooks(trial, HOOK_AFTER_HOST) == 1);
    EXPECT(trial, count_hooks(trial, HOOK_AFTER_CELL) == 1);
    EXPECT(trial, count_hooks(trial, HOOK_AFTER_RUN) == 1);
}

static void restart_that_lands_after_its_call_gave_up_finds_the_host_still_out(void **state) {
    (void)state;
    struct trial *trial = watch("clients 20/s; host 0-5 restarts_late", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
    for (host_id id = 0; id < 6; id++)
        EXPECT(trial, truth_of(trial, id)->clients.counts.failed == 0);
}

/* The balancer's truth */

#define WRITERS_AND_READERS \
    "hosts 8; host 0 backends 0,1 down_in 1 leads; host 1-7 backends 0,1 down_in 0\n"

static void hosts_that_are_down_by_design_in_one_backend_need_no_recovery(void **state) {
    (void)state;
    struct trial *trial = watch("mode recover; " WRITERS_AND_READERS, RUN_DONE, "");
    EXPECT(trial, changed_nothing(trial));
}

static void writers_and_readers_are_rolled(void **state) {
    (void)state;
    struct trial *trial = watch("pace.batch 50%; " WRITERS_AND_READERS, RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.serving == 8);
    EXPECT(trial, trial->result.lowest_serving >= 6);
}

static void backend_of_two_never_loses_both(void **state) {
    (void)state;
    struct trial *trial = watch(
        "hosts 12; pace.min_serving 50%; pace.batch 50%; host 2-3 backends 0,1", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && lowest.serving[1] == 1);
}

static void idle_backups_do_not_count_towards_the_floor(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 9; pace.min_serving 4; pace.batch 100%; host 6-8 backup", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && trial->result.lowest_serving >= 4);
}

static void canary_is_a_host_that_gets_requests(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 6; pace.min_serving 2; pace.batch 50%; clients 20/s\n"
                                "host 0-1 backup; host 0-5 bad_build",
                                RUN_HALTED, "requests");
    EXPECT(trial, trial->result.restarts == 1 && state_of(trial, 2) == HOST_FAILED);
}

static void host_on_a_slow_start_counts_by_its_weight(void **state) {
    (void)state;
    static const char *const ramps[] = {"balancer.slow_start 60s; balancer.shows_backends yes",
                                        "balancer.slow_start 60s", "pace.slow_start 60s"};
    for (size_t index = 0; index < COUNT_OF(ramps); index++) {
        char scenario[256];
        text_format(scenario, sizeof scenario,
                    "pace.min_serving 4; pace.batch 100%%; pace.rate 10/s; warmup 2s; %s",
                    ramps[index]);
        struct trial *trial = watch(scenario, RUN_DONE, "");
        EXPECT(trial, each_restarted_once(trial) && lowest.weight > 3.99);
    }
}

static void host_whose_slot_moves_is_not_restarted_while_it_serves(void **state) {
    (void)state;
    struct trial *trial = watch("drain 10s; clients 20/s; at 5s move_slot 0-5", RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && truth_of(trial, 0)->clients.counts.failed == 0);
}

static void label_limit_holds_and_lets_other_racks_go_on(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 12; pace.min_serving 50%; pace.batch 50%; pace.rate 1/s\n"
              "pace.per_label rack 1\n"
              "host 0-3 label rack a; host 4-7 label rack b; host 8-11 label rack c",
              RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && most_out(trial, 0, 11) == 3);
    EXPECT(trial, most_out(trial, 0, 3) == 1 && most_out(trial, 4, 7) == 1);
    EXPECT(trial, most_out(trial, 8, 11) == 1);
}

static void host_that_goes_last_stays_behind_those_that_a_group_holds_back(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 8; pace.min_serving 50%; pace.batch 50%\n"
                                "pace.per_label rack 1; host 0-6 label rack a\n"
                                "host 7 label rack b rank 1",
                                RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h7 -> draining") >= first_ms(trial, "h6 -> draining"));
}

static void first_host_that_a_group_never_spares_holds_up_no_other_for_long(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 8; pace.min_serving 50%; pace.per_label rack 1\n"
                                "host 0-1 label rack a; host 1 stopped unselected",
                                RUN_HALTED, "rack");
    EXPECT(trial, count_hosts(trial, HOST_DONE) == 6 && state_of(trial, 0) == HOST_PENDING);
}

static void hosts_of_one_machine_restart_one_at_a_time(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; pace.min_serving 50%; pace.batch 50%; pace.rate 1/s\n"
                                "host 0-5 machine m1; host 6-11 machine m2",
                                RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial) && most_out(trial, 0, 11) == 2);
    EXPECT(trial, most_out(trial, 0, 5) == 1 && most_out(trial, 6, 11) == 1);
}

static void hosts_of_one_machine_share_its_limits(void **state) {
    (void)state;
    struct trial *trial = prepare("mode recover; hosts 8; pace.batch 100%; pace.stall 5m\n"
                                  "threads.watched yes; threads.per_machine yes\n"
                                  "threads.base 100; threads.limit 375; threads.stated_per_peer 0\n"
                                  "host 0-3 machine m1; host 4-7 machine m2\n"
                                  "host 3 stopped; host 5-6 stopped; host 7 stopped unselected");
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == RULE_NONE && truth_of(trial, 3)->calls == 0);
    EXPECT(trial, trial->result.serving == 6);
}

/* Clients have the last word */

static void build_that_fails_only_clients_halts_at_the_canary_which_is_taken_out(void **state) {
    (void)state;
    static const char *const fleets[] = {
        "hosts 8; clients 20/s; host 0-7 bad_build",
        "hosts 8; clients 20/s; clients.failing 0.05; clients.spoilt 0.2; host 0-7 bad_build",
        "hosts 8; clients 20/s; balancer.hides_requests yes; errors yes; host 0-7 bad_build",
    };
    for (size_t index = 0; index < COUNT_OF(fleets); index++) {
        struct trial *trial = watch(fleets[index], RUN_HALTED, "requests");
        EXPECT(trial, trial->result.restarts == 1 && state_of(trial, 0) == HOST_FAILED);
        EXPECT(trial, !truth_of(trial, 0)->gets_traffic && trial->result.serving == 7);
    }
}

static void bad_build_gets_no_further_than_the_canary_on_a_request_a_minute(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 8; seed++) {
        char scenario[128];
        text_format(scenario, sizeof scenario,
                    "seed %u; hosts 8; cells %u; clients 1/m; host 0-7 bad_build", seed,
                    seed % 2 ? 8U : 1U);
        struct trial *trial = watch(scenario, RUN_HALTED, "requests");
        EXPECT(trial, restarts_of(trial, 1, 7) == 0);
    }
}

static void only_server_of_a_backend_stays_in_though_it_fails_some_requests(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 2; cells 2; balancer.shows_backends yes; clients 20/s\n"
                                "clients.spoilt 0.1; host 1 bad_build",
                                RUN_HALTED, "requests");
    EXPECT(trial, state_of(trial, 1) == HOST_FAILED && truth_of(trial, 1)->gets_traffic);
    EXPECT(trial, count_lines(trial, "is left serving") > 0);
}

static void hosts_own_counts_stop_a_bad_build_where_there_is_no_balancer(void **state) {
    (void)state;
    struct trial *trial =
        watch("hosts 8; balancer no; clients 20/s; errors yes; host 0-7 bad_build", RUN_HALTED,
              "requests");
    EXPECT(trial, trial->result.restarts == 1);
}

static void every_soak_is_judged_on_requests_and_a_failed_host_gets_its_hook(void **state) {
    (void)state;
    struct trial *trial = watch("hosts 12; clients 20/s; pace.max_failures 1\n"
                                "run_hook host_failed warns; host 5 bad_build",
                                RUN_FAILED, "");
    EXPECT(trial, state_of(trial, 5) == HOST_FAILED && !truth_of(trial, 5)->gets_traffic);
    EXPECT(trial, count_hooks(trial, HOOK_HOST_FAILED) == 1 && trial->result.serving == 11);
}

static void fleet_where_some_requests_always_fail_still_rolls(void **state) {
    (void)state;
    static const char *const rates[] = {"6/h", "0.2/s", "2/s", "20/s", "2000/s"};
    for (uint32_t seed = 0; seed < 4 * COUNT_OF(rates); seed++) {
        char scenario[128];
        text_format(scenario, sizeof scenario,
                    "seed %u; hosts 12; pace.batch 3; clients %s; clients.failing 0.05", seed,
                    rates[seed % COUNT_OF(rates)]);
        struct trial *trial = watch(scenario, RUN_DONE, "");
        EXPECT(trial, each_restarted_once(trial));
    }
}

static void max_errors_says_how_far_failures_may_rise(void **state) {
    (void)state;
    struct trial *trial =
        watch("clients 500/s; clients.spoilt 0.04; host 0-5 bad_build", RUN_HALTED, "requests");
    EXPECT(trial, trial->result.restarts == 1);
    trial = watch("clients 500/s; clients.spoilt 0.04; host 0-5 bad_build; pace.max_errors 10",
                  RUN_DONE, "");
    EXPECT(trial, each_restarted_once(trial));
}

static void restart_that_leaves_most_requests_failing_says_so(void **state) {
    (void)state;
    struct trial *trial = watch("clients 20/s; clients.failing 0.8", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "not clearly worse for its restart") == 1);
}

static void too_few_requests_to_tell_is_said(void **state) {
    (void)state;
    struct trial *trial = watch("clients 1/h", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "too few requests") > 0);
    trial = watch("clients 100/s", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "too few requests") == 0);
}

static void run_that_passes_over_hosts_and_ends_under_the_floor_is_not_done(void **state) {
    (void)state;
    struct trial *trial = prepare("mode recover; hosts 8; host 0-3 stopped out; host 4 stopped");
    trial_run(trial);
    EXPECT(trial, trial_violation(trial)->rule == RULE_NONE && trial->result.serving == 4);
    EXPECT(trial, trial->result.outcome == RUN_FAILED || trial->result.outcome == RUN_HALTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(probe_that_is_wrong_everywhere_costs_only_the_room_above_the_floor),
        cmocka_unit_test(green_fleet_that_a_restart_cures_recovers_unaided),
        cmocka_unit_test(error_counts_are_a_second_witness_where_the_floor_leaves_no_room),
        cmocka_unit_test(errors_that_a_fleet_always_has_are_no_reason_to_shed_its_traffic),
        cmocka_unit_test(two_hosts_that_hang_behind_a_green_check_are_restarted),
        cmocka_unit_test(nine_hosts_that_hang_behind_a_green_check_need_the_operators_word),
        cmocka_unit_test(operators_word_outlives_the_controller),
        cmocka_unit_test(host_that_only_the_operator_calls_broken_is_restarted),
        cmocka_unit_test(serving_hosts_that_are_wrongly_called_broken_wait_for_the_canarys_soak),
        cmocka_unit_test(probe_that_is_turned_away_everywhere_changes_nothing),
        cmocka_unit_test(token_that_expires_in_mid_run_halts_it_and_sheds_nothing),
        cmocka_unit_test(roll_waits_out_a_dependency_that_blips),
        cmocka_unit_test(dependency_that_stays_away_halts_the_run_with_no_host_blamed),
        cmocka_unit_test(outage_in_a_short_cell_costs_one_restart_at_most),
        cmocka_unit_test(outage_that_idle_hosts_share_is_not_taken_for_overload),
        cmocka_unit_test(roll_waits_out_a_dependency_that_only_clients_miss),
        cmocka_unit_test(few_requests_to_its_peers_are_enough_to_excuse_a_host),
        cmocka_unit_test(idle_backups_are_no_peers_to_judge_by),
        cmocka_unit_test(roll_that_sets_off_a_herd_brings_it_back_in_turn),
        cmocka_unit_test(dependency_that_keeps_failing_costs_a_roll_no_host),
        cmocka_unit_test(small_backend_that_falls_holds_a_recovery_for_one_soak),
        cmocka_unit_test(bad_build_in_the_second_of_two_backends_halts_the_run),
        cmocka_unit_test(cell_that_comes_to_fail_all_its_clients_stops_the_next),
        cmocka_unit_test(hosts_that_die_in_mid_run_are_missed_before_the_next_restart),
        cmocka_unit_test(lost_quorum_starts_the_dead_and_leaves_the_survivors),
        cmocka_unit_test(dead_machines_do_not_keep_stopped_hosts_down),
        cmocka_unit_test(host_with_unreadable_metrics_is_named_and_the_stopped_start),
        cmocka_unit_test(dead_member_that_is_excluded_need_not_be_in_a_map),
        cmocka_unit_test(host_that_is_starting_by_itself_is_waited_for),
        cmocka_unit_test(only_stopped_touches_no_live_process),
        cmocka_unit_test(only_stopped_holds_no_live_host_out_of_a_balancer_that_forgets),
        cmocka_unit_test(abort_puts_back_what_was_drained_on_one_witness),
        cmocka_unit_test(halt_puts_back_what_was_drained_on_one_witness),
        cmocka_unit_test(abort_runs_the_after_hook_of_everything_whose_before_ran),
        cmocka_unit_test(restart_that_lands_after_its_call_gave_up_finds_the_host_still_out),
        cmocka_unit_test(hosts_that_are_down_by_design_in_one_backend_need_no_recovery),
        cmocka_unit_test(writers_and_readers_are_rolled),
        cmocka_unit_test(backend_of_two_never_loses_both),
        cmocka_unit_test(idle_backups_do_not_count_towards_the_floor),
        cmocka_unit_test(canary_is_a_host_that_gets_requests),
        cmocka_unit_test(host_on_a_slow_start_counts_by_its_weight),
        cmocka_unit_test(host_whose_slot_moves_is_not_restarted_while_it_serves),
        cmocka_unit_test(label_limit_holds_and_lets_other_racks_go_on),
        cmocka_unit_test(host_that_goes_last_stays_behind_those_that_a_group_holds_back),
        cmocka_unit_test(first_host_that_a_group_never_spares_holds_up_no_other_for_long),
        cmocka_unit_test(hosts_of_one_machine_restart_one_at_a_time),
        cmocka_unit_test(hosts_of_one_machine_share_its_limits),
        cmocka_unit_test(build_that_fails_only_clients_halts_at_the_canary_which_is_taken_out),
        cmocka_unit_test(bad_build_gets_no_further_than_the_canary_on_a_request_a_minute),
        cmocka_unit_test(only_server_of_a_backend_stays_in_though_it_fails_some_requests),
        cmocka_unit_test(hosts_own_counts_stop_a_bad_build_where_there_is_no_balancer),
        cmocka_unit_test(every_soak_is_judged_on_requests_and_a_failed_host_gets_its_hook),
        cmocka_unit_test(fleet_where_some_requests_always_fail_still_rolls),
        cmocka_unit_test(max_errors_says_how_far_failures_may_rise),
        cmocka_unit_test(restart_that_leaves_most_requests_failing_says_so),
        cmocka_unit_test(too_few_requests_to_tell_is_said),
        cmocka_unit_test(run_that_passes_over_hosts_and_ends_under_the_floor_is_not_done),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
