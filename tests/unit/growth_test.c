#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "capacity/growth.h"

static const struct amount tenth = {10, true};

static struct host_use use_of(host_id host, double used, uint32_t peers, uint64_t pool) {
    return (struct host_use){
        .host = host,
        .peers = peers,
        .full_size = 10,
        .use = {
            .verdict = VERDICT_PASS, .used = used, .room = 100 - used, .limit = 100, .pool = pool}};
}

static void the_cost_of_a_peer_comes_from_the_best_basis(void **state) {
    (void)state;
    struct host_use line[] = {use_of(0, 14, 2, 0), use_of(1, 20, 5, 0), use_of(2, 30, 10, 0)};
    struct host_use noise[] = {use_of(0, 30, 2, 0), use_of(1, 12, 5, 0), use_of(2, 40, 10, 0)};
    struct peer_cost cost = growth_peer_cost(line, 3, (struct number){true, 0}, 5);
    assert_true(cost.basis == COST_STATED && cost.each == 0);
    cost = growth_peer_cost(line, 3, (struct number){0}, 5);
    assert_true(cost.basis == COST_FITTED && fabs(cost.each - 2) < 1e-9);
    cost = growth_peer_cost(noise, 3, (struct number){0}, 5);
    assert_true(cost.basis == COST_FROM_JOURNAL && cost.each == 5);
    cost = growth_peer_cost(noise, 3, (struct number){0}, NAN);
    assert_true(cost.basis == COST_ASSUMED && cost.each == 4);
}

static void hosts_under_one_limit_each_pay_for_a_peer(void **state) {
    (void)state;
    struct host_use host_uses[] = {use_of(0, 50, 10, 7), use_of(1, 50, 10, 0), use_of(2, 50, 10, 7),
                                   use_of(3, 50, 10, 0)};
    growth_count_pools(host_uses, COUNT_OF(host_uses));
    for (size_t i = 0; i < COUNT_OF(host_uses); i++) {
        struct projection projection = growth_project(&host_uses[i], 1, 5, tenth);
        assert_true(projection.used == 55);
        assert_true(projection.room == (host_uses[i].use.pool ? 40 : 45));
        assert_true(projection.largest_size == (host_uses[i].use.pool ? 30 : 50));
    }
}

static void a_host_past_min_free_needs_a_smaller_fleet(void **state) {
    (void)state;
    struct host_use host_use = use_of(0, 95, 10, 0);
    assert_true(growth_project(&host_use, 2, 0, tenth).largest_size == 7);
    assert_true(growth_project(&host_use, 2, 0, tenth).breaking_size == 13);
    assert_true(growth_project(&host_use, 0, 0, tenth).largest_size == 0);
}

static void growth_fits_only_if_every_host_was_read_and_the_tightest_has_room(void **state) {
    (void)state;
    const struct projection roomy = {.size = 10, .largest_size = 20},
                            cramped = {.size = 10, .largest_size = 9};
    const struct projection *tightest[RESOURCE_COUNT] = {0};
    assert_false(growth_judge(tightest, 0).fits);
    tightest[RESOURCE_THREADS] = &roomy;
    assert_true(growth_judge(tightest, 0).fits);
    assert_false(growth_judge(tightest, 1).fits);
    tightest[RESOURCE_FDS] = &cramped;
    assert_false(growth_judge(tightest, 0).fits);
    assert_int_equal(growth_judge(tightest, 0).binding, RESOURCE_FDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cost_of_a_peer_comes_from_the_best_basis),
        cmocka_unit_test(hosts_under_one_limit_each_pay_for_a_peer),
        cmocka_unit_test(a_host_past_min_free_needs_a_smaller_fleet),
        cmocka_unit_test(growth_fits_only_if_every_host_was_read_and_the_tightest_has_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
