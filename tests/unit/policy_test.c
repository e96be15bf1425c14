#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "run/policy.h"

static const struct run_ending CRASHED = {.is_unfinished = true};
static const struct run_ending HALTED = {true, RUN_HALTED, true};
static const struct run_ending DONE = {true, RUN_DONE, false};

static void only_an_unfinished_run_that_is_still_here_stands_in_the_way(void **state) {
    (void)state;
    assert_int_equal(policy_first_step(HALTED, false, UNFINISHED_FAILS), FIRST_REFUSE);
    assert_int_equal(policy_first_step(CRASHED, false, UNFINISHED_RESUMES), FIRST_RESUME);
    assert_int_equal(policy_first_step(CRASHED, false, UNFINISHED_ABORTS), FIRST_ABORT);
    assert_int_equal(policy_first_step(DONE, false, UNFINISHED_ABORTS), FIRST_BEGIN);
    assert_int_equal(policy_first_step(CRASHED, true, UNFINISHED_RESUMES), FIRST_BEGIN);
}

static void a_new_run_follows_only_a_first_step_that_went_as_meant(void **state) {
    (void)state;
    for (enum run_outcome outcome = RUN_DONE; outcome <= RUN_INTERRUPTED; outcome++) {
        assert_int_equal(policy_may_follow(FIRST_RESUME, outcome, false), outcome == RUN_DONE);
        assert_int_equal(policy_may_follow(FIRST_ABORT, outcome, false), outcome == RUN_ABORTED);
    }
    assert_false(policy_may_follow(FIRST_RESUME, RUN_DONE, true));
    assert_false(policy_may_follow(FIRST_ABORT, RUN_ABORTED, true));
}

static void an_empty_digest_matches_nothing(void **state) {
    (void)state;
    const struct run_request unbound = {0};
    const struct run_request bound = {.expected_plan_digest = "p", .expected_run_digest = "r"};
    const struct run_request empty = {.expected_plan_digest = "", .expected_run_digest = ""};
    struct error err;
    assert_int_equal(policy_check_plan(&unbound, "p", &err), 0);
    assert_int_equal(policy_check_run(&unbound, "r", &err), 0);
    assert_int_equal(policy_check_plan(&bound, "p", &err), 0);
    assert_int_equal(policy_check_run(&bound, "r", &err), 0);
    assert_int_equal(policy_check_run(&bound, "p", &err), -1);
    assert_int_equal(policy_check_plan(&empty, "p", &err), -1);
    assert_int_equal(policy_check_run(&empty, "r", &err), -1);
}

static void a_run_that_only_starts_hosts_is_another_command(void **state) {
    (void)state;
    const struct run_setup whole = {.mode = MODE_RECOVER};
    const struct run_setup narrow = {.mode = MODE_RECOVER, .only_stopped = true};
    const struct run_request any = {0}, stopped = {.only_stopped = true};
    struct error err;
    assert_true(policy_is_same_command(&whole, MODE_RECOVER, &any));
    assert_false(policy_is_same_command(&whole, MODE_RESTART, &any));
    assert_false(policy_is_same_command(&narrow, MODE_RECOVER, &any));
    assert_int_equal(policy_check_unattended(&narrow, &any, &err), 0);
    assert_int_equal(policy_check_unattended(&narrow, &stopped, &err), 0);
    assert_int_equal(policy_check_unattended(&whole, &stopped, &err), -1);
    assert_int_equal(err.kind, ERROR_UNFINISHED);
}

static void going_without_the_lease_takes_a_reason(void **state) {
    (void)state;
    struct run_request request = {.goes_without_lease = true};
    struct error err;
    assert_int_equal(policy_check_lease(&request, &err), -1);
    request.reason = "";
    assert_int_equal(policy_check_lease(&request, &err), -1);
    request.reason = "etcd is down";
    assert_int_equal(policy_check_lease(&request, &err), 0);
}

static void a_server_is_demanded_only_for_a_host_that_a_new_run_may_move(void **state) {
    (void)state;
    const struct run_host hosts[] = {
        {.is_selected = true}, {0}, {.is_selected = true, .custody = CUSTODY_RETIRED}};
    struct run_setup setup = {.mode = MODE_RESTART, .hosts = hosts};
    assert_true(policy_needs_server(&setup, 0, false));
    assert_false(policy_needs_server(&setup, 0, true));
    assert_false(policy_needs_server(&setup, 1, false));
    assert_false(policy_needs_server(&setup, 2, false));
    setup.mode = MODE_UNRETIRE;
    assert_true(policy_needs_server(&setup, 2, false));
}

static void a_cell_at_its_floor_can_still_be_recovered_or_resumed(void **state) {
    (void)state;
    assert_true(policy_needs_room_above_floor(MODE_RESTART, false));
    assert_false(policy_needs_room_above_floor(MODE_RESTART, true));
    assert_false(policy_needs_room_above_floor(MODE_RECOVER, false));
}

static void a_deadline_outlives_a_crash_until_it_has_passed(void **state) {
    (void)state;
    assert_int_equal(policy_finish_by_ms(0, 2000, CRASHED, 1000), 2000);
    assert_int_equal(policy_finish_by_ms(0, 2000, CRASHED, 2000), 0);
    assert_int_equal(policy_finish_by_ms(0, 2000, HALTED, 1000), 0);
    assert_int_equal(policy_finish_by_ms(9000, 2000, CRASHED, 1000), 9000);
}

static void a_journal_that_another_machine_has_taken_is_not_taken_again(void **state) {
    (void)state;
    const struct holder self = {.machine = "jump1", .site = "a"};
    const struct holder neighbour = {.machine = "jump2", .site = "a"};
    const struct holder stranger = {.machine = "jump3", .site = "b"};
    const struct holder unknown = {.machine = "jump4"}, also_unknown = {.machine = "jump5"};
    assert_int_equal(policy_claim(NULL, &self, false), CLAIM_TAKE);
    assert_int_equal(policy_claim(&self, &self, true), CLAIM_KEEP_OURS);
    assert_int_equal(policy_claim(&neighbour, &self, false), CLAIM_TAKE);
    assert_int_equal(policy_claim(&stranger, &self, true), CLAIM_REFUSE);
    assert_int_equal(policy_claim(&unknown, &also_unknown, false), CLAIM_REFUSE);
}

static void a_takeover_waits_out_the_longest_call_whatever_the_other_clock_says(void **state) {
    (void)state;
    struct silent_controller before = {CRASHED, MS_PER_DAY, 10 * MS_PER_SECOND, MS_PER_MINUTE};
    assert_int_equal(policy_takeover_wait_ms(before, MS_PER_DAY), MS_PER_MINUTE);
    assert_int_equal(policy_takeover_wait_ms(before, 0), MS_PER_MINUTE);
    assert_int_equal(policy_takeover_wait_ms(before, MS_PER_DAY + 5 * MS_PER_MINUTE),
                     MS_PER_MINUTE);
    assert_int_equal(policy_takeover_wait_ms(before, 2 * MS_PER_DAY), 0);
    before.ending = HALTED;
    assert_int_equal(policy_takeover_wait_ms(before, MS_PER_DAY), 0);
}

static void a_missing_host_counts_while_the_balancer_would_use_it(void **state) {
    (void)state;
    const struct server_view absent = {0}, out = {.servers = 1};
    const struct server_view up = {.servers = 1, .open_servers = 1, .check = CHECK_UP};
    const struct server_view down = {.servers = 1, .open_servers = 1, .check = CHECK_DOWN};
    assert_true(policy_keeps_missing_host(DEPARTS_AT_DEATH, CUSTODY_NONE, &up));
    assert_false(policy_keeps_missing_host(DEPARTS_BY_HAND, CUSTODY_NONE, &up));
    assert_true(policy_keeps_missing_host(DEPARTS_BY_HAND, CUSTODY_NONE, &down));
    assert_false(policy_keeps_missing_host(DEPARTS_AT_DEATH, CUSTODY_NONE, &out));
    assert_true(policy_keeps_missing_host(DEPARTS_AT_DEATH, CUSTODY_HELD, &out));
    assert_false(policy_keeps_missing_host(DEPARTS_AT_DEATH, CUSTODY_HELD, &absent));
}

static void only_a_recovery_takes_a_missing_host_unasked(void **state) {
    (void)state;
    const char *const sets[] = {"fe07"};
    const struct selection all = {0}, named = {.hosts = {sets, 1}};
    assert_true(policy_selects_missing_host(DEPARTS_AT_DEATH, true, &all));
    assert_false(policy_selects_missing_host(DEPARTS_AT_DEATH, false, &all));
    assert_false(policy_selects_missing_host(DEPARTS_BY_HAND, true, &all));
    assert_true(policy_selects_missing_host(DEPARTS_BY_HAND, false, &named));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_unfinished_run_that_is_still_here_stands_in_the_way),
        cmocka_unit_test(a_new_run_follows_only_a_first_step_that_went_as_meant),
        cmocka_unit_test(an_empty_digest_matches_nothing),
        cmocka_unit_test(a_run_that_only_starts_hosts_is_another_command),
        cmocka_unit_test(going_without_the_lease_takes_a_reason),
        cmocka_unit_test(a_server_is_demanded_only_for_a_host_that_a_new_run_may_move),
        cmocka_unit_test(a_cell_at_its_floor_can_still_be_recovered_or_resumed),
        cmocka_unit_test(a_deadline_outlives_a_crash_until_it_has_passed),
        cmocka_unit_test(a_journal_that_another_machine_has_taken_is_not_taken_again),
        cmocka_unit_test(a_takeover_waits_out_the_longest_call_whatever_the_other_clock_says),
        cmocka_unit_test(a_missing_host_counts_while_the_balancer_would_use_it),
        cmocka_unit_test(only_a_recovery_takes_a_missing_host_unasked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
