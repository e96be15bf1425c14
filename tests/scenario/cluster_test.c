/* Clusters that hold data or votes, judged by the model's own groups, leaders and writes. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/expect.h"
#include "tests/support/seeded.h"

enum { CALM_CLUSTERS = 150, STORMY_CLUSTERS = 300 };

/* The defaults that a plan with a cluster has, and then four kinds of service. */
#define CLUSTER                                                                                \
    "cluster yes; balancer no; membership no; pace.min_serving 0; pace.batch 100%; pace.soak " \
    "5s; warmup 3s; warmup.p95 5s\n"
#define LED CLUSTER "cluster.leader yes; cluster.handover 30s\n"
#define RAFT LED "hosts 5; host 1 leader\n"
#define SHARDS                                                                                    \
    LED "hosts 6; cluster.need 1; cluster.in_sync yes; catch_up 20s; writes.in_memory yes; "      \
        "writes.unsent 50ms\nhost 0-1 group a; host 2-3 group b; host 4-5 group c; host 0 leader" \
        "; host 3 leader; host 4 leader\n"
#define GALERA CLUSTER "hosts 3; cluster.position yes\n"
#define KAFKA CLUSTER "hosts 24; cluster.in_sync yes; catch_up 30s; partitions 48 3\n"
#define ALL_STOPPED \
    "mode recover; host 0-2 stopped; host 0 writes 9; host 1 writes 10; host 2 writes 2\n"
#define REPLAYS \
    RAFT "mode recover; warmup.timeout 1m; host 2 broken slower 100; at 0s crash 2 for 1ms\n"

static bool went_last(const struct trial *trial, host_id host, host_id first, host_id last) {
    for (host_id id = first; id <= last; id++) {
        if (truth_of(trial, id)->booted_ms > truth_of(trial, host)->booted_ms) return false;
    }
    return true;
}

static void expect_whole_roll(const struct trial *trial) {
    EXPECT(trial, each_restarted_once(trial));
    EXPECT(trial, trial->world->cluster.lost_writes == 0);
}

static void expect_raft_roll(const struct trial *trial) {
    expect_whole_roll(trial);
    EXPECT(trial, went_last(trial, 1, 0, 4));
    EXPECT(trial, trial->world->cluster.leader_changes == 1);
    EXPECT(trial, trial->result.lowest_serving == 4);
}

static void leader_goes_last_and_hands_over_once(void **state) {
    (void)state;
    expect_raft_roll(play(RAFT, RUN_DONE, ""));
    expect_raft_roll(play("cells 3; pace.cells_at_once 3\n" RAFT, RUN_DONE, ""));
    expect_raft_roll(play(RAFT "balancer yes; disk 2s", RUN_DONE, ""));
}

static void roles_are_read_afresh(void **state) {
    (void)state;
    struct trial *trial = play(RAFT "at 8s elect 3", RUN_DONE, "");
    EXPECT(trial, went_last(trial, 3, 0, 4) && count_lines(trial, "handover:") == 1);
    trial = play(RAFT "at 30s elect 0", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "handover") == 0);
}

static void members_that_are_down_go_first(void **state) {
    (void)state;
    struct trial *trial = play(RAFT "host 4 stopped", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h4 -> done") <= first_ms(trial, "h0 -> draining"));
    trial = play(RAFT "cluster.in_sync yes; host 3 behind", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h3 -> done") <= first_ms(trial, "h0 -> draining"));
}

static void expect_shard_roll(const struct trial *trial) {
    expect_whole_roll(trial);
    EXPECT(trial,
           went_last(trial, 0, 0, 1) && went_last(trial, 3, 2, 3) && went_last(trial, 4, 4, 5));
}

static void shards_in_memory_roll_side_by_side_and_keep_their_data(void **state) {
    (void)state;
    const struct trial *trial = play(SHARDS, RUN_DONE, "");
    expect_shard_roll(trial);
    EXPECT(trial, most_at_once(trial, HOST_RESTARTING, HOST_WARMING) == 3);
}

static void brokers_that_share_no_partition_restart_together(void **state) {
    (void)state;
    const struct trial *trial = play(KAFKA, RUN_DONE, "");
    expect_whole_roll(trial);
    EXPECT(trial, most_at_once(trial, HOST_RESTARTING, HOST_WARMING) >= 4);
}

static void lagging_replica_holds_back_only_its_own_groups(void **state) {
    (void)state;
    const struct trial *trial = play(KAFKA "host 5 unselected; at 0s lag 5 for 10m", RUN_DONE, "");
    EXPECT(trial, first_ms(trial, "h15 -> done") < 10 * MS_PER_MINUTE);
    EXPECT(trial, first_ms(trial, "h6 -> draining") > 10 * MS_PER_MINUTE);
    EXPECT(trial, count_lines(trial, "h5 is not in sync: it is behind") > 0);
}

static void at_once_lets_more_go_but_never_past_the_need(void **state) {
    (void)state;
    const struct trial *trial = play(RAFT "cluster.at_once 4", RUN_DONE, "");
    EXPECT(trial, trial->result.lowest_serving == 3);
}

static void expect_starts_alone(const struct trial *trial) {
    EXPECT(trial, trial->result.serving == 5 && trial->result.restarts == 3);
    EXPECT(trial, truth_of(trial, 3)->restarts + truth_of(trial, 4)->restarts == 0);
}

static void lost_quorum_is_recovered_by_starting_the_stopped_together(void **state) {
    (void)state;
    const struct trial *trial =
        play(RAFT "mode recover; pace.batch 1; host 0-2 stopped", RUN_DONE, "");
    expect_starts_alone(trial);
    EXPECT(trial, first_ms(trial, "h0 restart") == first_ms(trial, "h2 restart"));
    expect_starts_alone(play(RAFT "mode recover; catch_up 20s; host 0-2 stopped", RUN_DONE, ""));
    trial =
        play("cells 5\n" RAFT "pace.cells_at_once 5; mode recover; host 0-2 stopped", RUN_DONE, "");
    expect_starts_alone(trial);
}

static void recovery_waits_for_survivors_to_rejoin_and_names_those_that_do_not(void **state) {
    (void)state;
#define STRAGGLES RAFT "mode recover; cluster.in_sync yes; host 0 stopped; at 0s lag 4 for "
    const struct trial *trial = play(STRAGGLES "30s", RUN_DONE, "");
    EXPECT(trial, trial->result.serving == 5 && count_lines(trial, "not in sync when") == 0);
    trial = play(STRAGGLES "1h", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "not in sync when the run ended: h4") == 1);
}

static void a_run_is_done_only_once_the_cluster_is_well(void **state) {
    (void)state;
#define JUDGED RAFT "cluster.health yes; mode recover\n"
#define UNWELL "host 0-4 lacks_consent\n"
    const char *unwell = "the members are up, but the cluster is not well";
    const struct trial *trial = play(JUDGED "host 0-2 stopped", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, unwell) == 0);
    trial = play(JUDGED UNWELL "host 0-2 stopped", RUN_HALTED, unwell);
    EXPECT(trial, trial->result.restarts == 3);
    trial = play(JUDGED UNWELL, RUN_DONE, "no selected host needed a restart");
    EXPECT(trial, count_lines(trial, unwell) > 0);
    (void)play(JUDGED UNWELL "host 0 stopped; host 2 stopped unselected", RUN_DONE, "");
}

static void a_lost_leader_starts_only_once_another_leads(void **state) {
    (void)state;
#define PROMOTES \
    SHARDS "cluster.promote 30s; election 1h; mode recover; host 2 stopped; at 9s crash 0\n"
    const struct trial *trial = play(PROMOTES, RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "h1 has the furthest data") == 1);
    EXPECT(trial, truth_of(trial, 1)->member.elected_ms < truth_of(trial, 0)->booted_ms);
    trial = play(PROMOTES "host 1 hides_position", RUN_FAILED, "");
    EXPECT(trial, count_lines(trial, "h1 may hold the only copy") > 0);
    EXPECT(trial, truth_of(trial, 0)->phase == PROCESS_DOWN);
}

static void quorum_that_spans_cells_is_recovered_whatever_their_order(void **state) {
    (void)state;
    expect_starts_alone(play("cells 5\n" RAFT "mode recover; host 0-2 stopped", RUN_DONE, ""));
}

static void members_that_hang_without_a_quorum_need_the_operators_word(void **state) {
    (void)state;
    const struct trial *trial =
        play(RAFT "mode recover; host 0-2 broken", RUN_HALTED, "0 of 5 are in sync, 3 must stay");
    EXPECT(trial, trial->result.restarts == 0);
    expect_starts_alone(play(RAFT "mode recover; host 0-2 broken; at 0s broken 0-2", RUN_DONE, ""));
}

static void member_that_replays_its_log_is_not_interrupted(void **state) {
    (void)state;
    const struct trial *trial = play(REPLAYS "warmup.progress yes", RUN_DONE, "");
    EXPECT(trial, trial->result.restarts == 0 && trial->result.serving == 5);
    trial = play(RAFT "warmup.progress yes; warmup.timeout 1m; host 2 slower 100", RUN_DONE, "");
    expect_raft_roll(trial);
    trial = play(RAFT "mode recover; warmup.progress yes; host 2 broken", RUN_DONE, "");
    EXPECT(trial, truth_of(trial, 2)->restarts == 1);
}

static void expect_bootstrap_by_h1(const struct trial *trial) {
    expect_whole_roll(trial);
    EXPECT(trial, truth_of(trial, 1)->booted_ms < truth_of(trial, 0)->booted_ms &&
                      truth_of(trial, 1)->booted_ms < truth_of(trial, 2)->booted_ms);
}

static void bootstrap_goes_to_the_furthest_member(void **state) {
    (void)state;
    expect_bootstrap_by_h1(play(GALERA ALL_STOPPED, RUN_DONE, ""));
    expect_bootstrap_by_h1(play("cells 3\n" GALERA ALL_STOPPED, RUN_DONE, ""));
    const struct trial *trial = play(GALERA "mode recover; host 0-1 stopped", RUN_DONE, "");
    EXPECT(trial, count_lines(trial, "goes furthest") == 0);
}

static void what_is_amiss_is_named_and_nothing_is_stopped(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {RAFT "cluster.need 5", "needs 5 in sync of 5 members"},
        {CLUSTER "hosts 2", "needs 2 in sync of 2 members"},
        {LED "hosts 3; host 2 stopped unselected",
         "2 of 3 are in sync, 2 must stay, and h2 is stopped"},
        {RAFT "host 3 hides_role", "the role of h3 cannot be read"},
        {RAFT "host 3 claims_lead", "two leaders, h1 and h3"},
        {RAFT "host 1 denies_lead", "no member says that it leads"},
        {RAFT "host 0 unselected; host 2-4 unselected; host 1 ignores_handover",
         "the handover from h1 did not take"},
        {RAFT "cluster.may_stop yes; host 0-4 lacks_consent", "the cluster says no"},
        {RAFT "host 3-4 stopped unselected; at 0s waive work for 1h", "every probe is waived"},
        {KAFKA "host 7 hides_groups", "the groups of h7 are unknown"},
        {GALERA ALL_STOPPED "host 2 hides_position", "the position of h2 is unknown"},
        {GALERA ALL_STOPPED "host 2 dead unselected", "the position of h2 is unknown"},
        {GALERA ALL_STOPPED "host 1 unselected", "h1 has the furthest data"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const struct trial *trial = play(cases[index][0], RUN_HALTED, cases[index][1]);
        EXPECT(trial, trial->result.restarts == 0);
    }
}

static void member_that_never_catches_up_halts_the_roll(void **state) {
    (void)state;
    const struct trial *trial = play(SHARDS "host 1 stays_behind", RUN_HALTED, "it is behind");
    EXPECT(trial, trial->result.restarts == 1 && trial->world->cluster.lost_writes == 0);
}

static void retirement_hands_over_and_stops_short_of_the_need(void **state) {
    (void)state;
    const struct trial *trial = play(RAFT "mode retire; host 2-4 unselected", RUN_DONE, "");
    EXPECT(trial, trial->result.serving == 3 && count_lines(trial, "handover:") == 1);
    trial = play(RAFT "mode retire; host 3-4 unselected", RUN_HALTED, "(2 retired)");
    EXPECT(trial, trial->result.serving == 3);
}

static void progress_spares_a_slow_start_in_any_fleet(void **state) {
    (void)state;
    const struct trial *trial =
        play("mode recover; membership no; warmup.progress yes; warmup.timeout 1m\n"
             "host 2 broken slower 20; host 3 broken; at 0s crash 2 for 1ms",
             RUN_DONE, "");
    EXPECT(trial, truth_of(trial, 2)->restarts == 0 && truth_of(trial, 3)->restarts == 1);
}

static void kill_everywhere(const char *scenario, void (*judge)(const struct trial *)) {
    const size_t count = play(scenario, RUN_DONE, "")->record_count;
    for (uint32_t boundary = 2; boundary < 2 * count; boundary++) {
        struct trial *trial = prepare(scenario);
        trial->scenario.values.kill_at = boundary / 2;
        trial->scenario.values.kills_late = boundary % 2;
        trial_run(trial);
        expect_end(trial, RUN_DONE, "");
        judge(trial);
    }
}

static void controller_can_be_killed_at_any_point(void **state) {
    (void)state;
    kill_everywhere(RAFT, expect_raft_roll);
    kill_everywhere(SHARDS, expect_shard_roll);
    kill_everywhere(RAFT "mode recover; host 0-2 stopped", expect_starts_alone);
    kill_everywhere(GALERA ALL_STOPPED, expect_bootstrap_by_h1);
}

/* SEEDS=N runs N times as many. */
static uint32_t count_seeds_done(uint32_t count, bool has_faults) {
    const char *factor = getenv("SEEDS");
    const uint32_t last = count * (factor && *factor ? (uint32_t)strtoul(factor, NULL, 10) : 1);
    uint32_t done = 0;
    for (uint32_t seed = 1; seed <= last; seed++) {
        struct text scenario = {0};
        seeded_cluster(seed, has_faults, &scenario);
        struct trial *trial = prepare(text_string(&scenario));
        trial_run(trial);
        const struct violation verdict = trial_verdict(trial);
        if (verdict.rule != RULE_NONE) (void)fputs(text_string(&scenario), stderr);
        text_free(&scenario);
        if (verdict.rule != RULE_NONE) fail_with_trace(trial, verdict.text);
        done += trial->result.outcome == RUN_DONE;
    }
    return done;
}

static void made_up_clusters_keep_every_rule(void **state) {
    (void)state;
    assert_true(count_seeds_done(CALM_CLUSTERS, false) >= CALM_CLUSTERS);
    assert_true(count_seeds_done(STORMY_CLUSTERS, true) > STORMY_CLUSTERS / 2);
}

static void claim_to_be_in_sync(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->member.in_sync.verdict = VERDICT_PASS;
}

static void swap_roles(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    if (look) look->member.leads.verdict = event->ticket.host == 4 ? VERDICT_PASS : VERDICT_FAIL;
}

static void negate_positions(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->member.position = -look->member.position;
}

static void freeze_progress(struct trial *trial, struct event *event, struct host_look *look) {
    (void)trial;
    (void)event;
    if (look) look->progress.mark = 0;
}

static void checker_catches_an_engine_that_is_lied_to(void **state) {
    (void)state;
    static const struct {
        const char *scenario;
        void (*lie)(struct trial *, struct event *, struct host_look *);
        enum rule rule;
    } cases[] = {
        {KAFKA, claim_to_be_in_sync, RULE_QUORUM},
        {RAFT, swap_roles, RULE_QUORUM},
        {REPLAYS "warmup.progress yes", freeze_progress, RULE_QUORUM},
        {SHARDS "cluster.leader no; cluster.handover 0s", claim_to_be_in_sync, RULE_WRITES},
        {GALERA ALL_STOPPED, negate_positions, RULE_WRITES},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct trial *trial = prepare(cases[index].scenario);
        trial->tampering.event = cases[index].lie;
        checker_judge_only(trial->checker, cases[index].rule);
        trial_run(trial);
        EXPECT(trial, trial_violation(trial)->rule == cases[index].rule);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leader_goes_last_and_hands_over_once),
        cmocka_unit_test(roles_are_read_afresh),
        cmocka_unit_test(members_that_are_down_go_first),
        cmocka_unit_test(shards_in_memory_roll_side_by_side_and_keep_their_data),
        cmocka_unit_test(brokers_that_share_no_partition_restart_together),
        cmocka_unit_test(lagging_replica_holds_back_only_its_own_groups),
        cmocka_unit_test(at_once_lets_more_go_but_never_past_the_need),
        cmocka_unit_test(lost_quorum_is_recovered_by_starting_the_stopped_together),
        cmocka_unit_test(recovery_waits_for_survivors_to_rejoin_and_names_those_that_do_not),
        cmocka_unit_test(a_run_is_done_only_once_the_cluster_is_well),
        cmocka_unit_test(a_lost_leader_starts_only_once_another_leads),
        cmocka_unit_test(quorum_that_spans_cells_is_recovered_whatever_their_order),
        cmocka_unit_test(members_that_hang_without_a_quorum_need_the_operators_word),
        cmocka_unit_test(member_that_replays_its_log_is_not_interrupted),
        cmocka_unit_test(bootstrap_goes_to_the_furthest_member),
        cmocka_unit_test(what_is_amiss_is_named_and_nothing_is_stopped),
        cmocka_unit_test(member_that_never_catches_up_halts_the_roll),
        cmocka_unit_test(retirement_hands_over_and_stops_short_of_the_need),
        cmocka_unit_test(progress_spares_a_slow_start_in_any_fleet),
        cmocka_unit_test(controller_can_be_killed_at_any_point),
        cmocka_unit_test(made_up_clusters_keep_every_rule),
        cmocka_unit_test(checker_catches_an_engine_that_is_lied_to),
    };
    return cmocka_run_group_tests(tests, NULL, forget_trial);
}
