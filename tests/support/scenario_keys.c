/* scenario_keys.c: the values that a scenario can set. */
#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "model/names.h"
#include "tests/support/scenario.h"

/* A CHOICE is an enum of two, written as a FLAG is. */
enum value_type { FLAG, CHOICE, COUNT, NUMBER, STATED, DURATION, AMOUNT, RATE, SEED, MODE };

#define SETTING(field) offsetof(struct scenario_values, settings.field)
#define MODEL(field) offsetof(struct scenario_values, model.field)
#define VALUE(field) offsetof(struct scenario_values, field)
#define RESOURCE(name, index)                                                                     \
    {name ".watched", FLAG, SETTING(watches[index])},                                             \
        {name ".base", NUMBER, MODEL(resources[index].base)},                                     \
        {name ".per_peer", NUMBER, MODEL(resources[index].per_peer)},                             \
        {name ".per_machine", FLAG, MODEL(resources[index].is_per_machine)},                      \
        {name ".stated_per_peer", STATED, SETTING(per_peer[index])},                              \
        {name ".limit", NUMBER, MODEL(resources[index].limit)},                                   \
        {name ".first_connections", NUMBER, MODEL(resources[index].first_connections)},           \
        {name ".first_connections_time", DURATION, MODEL(resources[index].first_connections_ms)}, \
    {                                                                                             \
        name ".leak", RATE, MODEL(resources[index].leak_per_second)                               \
    }

static const struct {
    const char *key;
    enum value_type type;
    size_t offset;
} keys[] = {
    {"mode", MODE, VALUE(setup.mode)},
    {"hosts", COUNT, VALUE(host_count)},
    {"cells", COUNT, VALUE(cell_count)},
    {"seed", SEED, MODEL(seed)},
    {"adopt", FLAG, VALUE(setup.adopts)},
    {"only_stopped", FLAG, VALUE(setup.only_stopped)},
    {"finish_in", DURATION, VALUE(finish_in_ms)},
    {"must_finish", FLAG, VALUE(must_finish)},
    {"time_limit", DURATION, VALUE(limit_ms)},
    {"kill.at", COUNT, VALUE(kill_at)},
    {"kill.every", COUNT, VALUE(kill_every)},
    {"kill.late", FLAG, VALUE(kills_late)},
    {"kill.unattended", FLAG, VALUE(resumes_unattended)},
    {"kill.clock_step", DURATION, VALUE(clock_step_ms)},
    {"disk", DURATION, VALUE(disk_ms)},
    {"kill.downtime", DURATION, VALUE(downtime_ms)},

    {"identity", FLAG, SETTING(has_identity)},
    {"restart.timeout", DURATION, SETTING(restart_timeout_ms)},
    {"membership", FLAG, SETTING(has_membership)},
    {"membership.settle", DURATION, SETTING(settle_ms)},
    {"membership.per_cell", FLAG, SETTING(has_store_per_cell)},
    {"membership.spares_excluded", FLAG, MODEL(spares_excluded)},
    {"membership.may_lack", COUNT, MODEL(may_lack)},
    {"errors", FLAG, SETTING(has_request_counts)},
    {"headroom.min_free", AMOUNT, SETTING(min_free)},
    {"headroom.horizon", DURATION, SETTING(horizon_ms)},
    {"drain.quiet", DURATION, SETTING(drain.quiet_ms)},
    {"drain.timeout", DURATION, SETTING(drain.timeout_ms)},
    {"drain.fails_on_timeout", CHOICE, SETTING(drain.on_timeout)},
    {"warmup.timeout", DURATION, SETTING(warmup.timeout_ms)},
    {"warmup.max", DURATION, SETTING(warmup.max_ms)},
    {"pace.min_serving", AMOUNT, SETTING(pace.min_serving)},
    {"pace.batch", AMOUNT, SETTING(pace.batch)},
    {"pace.batch.routine", FLAG, SETTING(pace.is_batch_routine)},
    {"pace.canary", AMOUNT, SETTING(pace.canary)},
    {"pace.cohort", AMOUNT, SETTING(pace.cohort)},
    {"pace.cells_at_once", COUNT, SETTING(pace.cells_at_once)},
    {"pace.rate", RATE, SETTING(pace.rate.fixed)},
    {"pace.rate.start", RATE, SETTING(pace.rate.start)},
    {"pace.rate.max", RATE, SETTING(pace.rate.max)},
    {"pace.soak", DURATION, SETTING(pace.soak_ms)},
    {"pace.max_failures", AMOUNT, SETTING(pace.max_failures)},
    {"pace.max_errors", NUMBER, SETTING(pace.max_error_percent)},
    {"pace.stall", DURATION, SETTING(pace.stall_ms)},
    {"pace.poll", DURATION, SETTING(pace.poll_ms)},
    {"pace.slow_start", DURATION, SETTING(pace.slow_start_ms)},
    {"pace.max_reads", RATE, SETTING(pace.max_looks_per_second)},
    {"pace.sweep", RATE, SETTING(pace.sweep_looks_per_second)},
    {"pace.sweep.hurried", RATE, SETTING(pace.hurried_sweep_looks_per_second)},
    {"pace.pause_after_canary", FLAG, VALUE(setup.pauses_after_canary)},
    {"pace.rest", DURATION, VALUE(setup.rest_between_cells_ms)},
    {"ramp", FLAG, VALUE(has_ramp)},
    {"ramp.hold", DURATION, VALUE(traffic.hold_ms)},
    {"ramp.watch", DURATION, VALUE(traffic.watch_ms)},
    {"ramp.error_reading", FLAG, SETTING(has_error_reading)},
    {"guard", FLAG, VALUE(has_guard)},
    {"guard.halts", CHOICE, VALUE(guard.on_failure)},
    {"guard.limit", NUMBER, VALUE(guard.limit)},
    {"guard.spares", COUNT, VALUE(guard.spares)},
    {"pressure.at_rest", NUMBER, MODEL(pressure_at_rest)},
    {"guard.deadline", DURATION, VALUE(guard.deadline_ms)},

    {"cluster", FLAG, SETTING(cluster.is_present)},
    {"cluster.need", AMOUNT, SETTING(cluster.need)},
    {"cluster.at_once", COUNT, SETTING(cluster.at_once)},
    {"cluster.in_sync", FLAG, SETTING(cluster.has_sync_test)},
    {"cluster.leader", FLAG, SETTING(cluster.has_leader)},
    {"cluster.promote", DURATION, SETTING(cluster.promote_ms)},
    {"cluster.handover", DURATION, SETTING(cluster.handover_ms)},
    {"cluster.health", FLAG, SETTING(cluster.has_health_test)},
    {"cluster.may_stop", FLAG, SETTING(cluster.asks_consent)},
    {"cluster.position", FLAG, SETTING(cluster.has_position)},
    {"warmup.progress", FLAG, SETTING(has_progress)},
    {"election", DURATION, MODEL(cluster.election.median_ms)},
    {"catch_up", DURATION, MODEL(cluster.catch_up.median_ms)},
    {"catch_up.p95", DURATION, MODEL(cluster.catch_up.p95_ms)},
    {"writes.in_memory", FLAG, MODEL(cluster.is_in_memory)},
    {"writes.unsent", DURATION, MODEL(cluster.unsent_ms)},

    {"balancer", FLAG, SETTING(balancer.is_present)},
    {"balancer.forgets_checks", FLAG, SETTING(balancer.forgets_checks)},
    {"balancer.has_hold", FLAG, SETTING(balancer.has_hold)},
    {"balancer.check", DURATION, MODEL(balancer.check_interval_ms)},
    {"balancer.rise", COUNT, MODEL(balancer.rise)},
    {"balancer.fall", COUNT, MODEL(balancer.fall)},
    {"balancer.shallow", FLAG, MODEL(balancer.is_shallow)},
    {"balancer.lag", DURATION, MODEL(balancer.lag_ms)},
    {"balancer.slow_start", DURATION, MODEL(balancer.slow_start_ms)},
    {"balancer.shows_backends", FLAG, MODEL(balancer.shows_backends)},
    {"balancer.hides_requests", FLAG, MODEL(balancer.hides_requests)},
    {"clients", RATE, MODEL(clients.requests_per_second)},
    {"clients.failing", NUMBER, MODEL(clients.failing)},
    {"clients.spoilt", NUMBER, MODEL(clients.spoilt)},
    {"call", DURATION, MODEL(call.median_ms)},
    {"call.p95", DURATION, MODEL(call.p95_ms)},
    {"hook", DURATION, VALUE(hook.median_ms)},
    {"hook.p95", DURATION, VALUE(hook.p95_ms)},
    {"hook.rolls_back", FLAG, MODEL(rolls_back)},
    {"late_call", DURATION, MODEL(late_call_ms)},
    {"drain", DURATION, MODEL(drain.median_ms)},
    {"drain.p95", DURATION, MODEL(drain.p95_ms)},
    {"restart", DURATION, MODEL(restart.median_ms)},
    {"restart.p95", DURATION, MODEL(restart.p95_ms)},
    {"warmup", DURATION, MODEL(warmup.median_ms)},
    {"warmup.p95", DURATION, MODEL(warmup.p95_ms)},
    {"crash_loop", DURATION, MODEL(crash_loop_ms)},
    {"probe.ms", NUMBER, MODEL(probe_ms)},
    {"probe.noise", NUMBER, MODEL(probe_noise)},
    {"probe.passes_cold", FLAG, MODEL(probes_pass_cold)},
    {"quorum", COUNT, MODEL(quorum)},
    {"quorum.hangs", FLAG, MODEL(hangs_without_quorum)},
    {"lists_stopped", FLAG, MODEL(lists_stopped)},
    {"pause", DURATION, MODEL(pause_ms)},
    {"store.capacity", COUNT, MODEL(store.capacity)},
    {"store.exponent", NUMBER, MODEL(store.exponent)},
    {"strain.limit", NUMBER, MODEL(strain.limit)},
    {"strain.memory", DURATION, MODEL(strain.memory_ms)},
    {"strain.full_limit", NUMBER, MODEL(strain.full_limit)},
    {"strain.lag", DURATION, MODEL(strain.lag_ms)},
    {"strain.at_start", FLAG, MODEL(strain.is_at_start)},
    {"strain.queues", FLAG, MODEL(strain.queues)},
    {"strain.quiet", NUMBER, MODEL(strain.quiet_fraction)},
    {"strain.decays", FLAG, MODEL(strain.decays)},
    {"strain.shared", FLAG, MODEL(strain.is_shared)},
    {"strain.latches", FLAG, MODEL(strain.latches)},
    {"strain.tolerance", NUMBER, MODEL(strain.tolerance)},
    {"strain.warning", NUMBER, MODEL(strain.warning)},
    {"strain.warning_power", NUMBER, MODEL(strain.warning_power)},
    {"traffic.demand", NUMBER, MODEL(traffic.demand)},
    {"traffic.requests", RATE, MODEL(traffic.requests_per_second)},
    {"traffic.crush", NUMBER, MODEL(traffic.crush_load)},
    {"traffic.crash", NUMBER, MODEL(traffic.crash_load)},
    {"traffic.recovery", DURATION, MODEL(traffic.recovery_ms)},
    {"traffic.surge", NUMBER, MODEL(traffic.surge)},
    {"traffic.surge_time", DURATION, MODEL(traffic.surge_ms)},
    RESOURCE("threads", RESOURCE_THREADS),
    RESOURCE("fds", RESOURCE_FDS),
    {"network.lost", NUMBER, MODEL(network.lost)},
    {"network.late", NUMBER, MODEL(network.late)},
    {"network.timeout", DURATION, MODEL(network.timeout_ms)},
    {"network.calm_after", DURATION, MODEL(network.calm_after_ms)},
};

static int parse_value(enum value_type type, const char *text, void *field, struct error *err) {
    uint32_t seed = 0;
    switch (type) {
    case COUNT: return count_parse(text, field, err);
    case NUMBER: return number_parse(text, field, err);
    case STATED:
        ((struct number *)field)->given = true;
        return number_parse(text, &((struct number *)field)->value, err);
    case DURATION: return duration_parse(text, field, err);
    case AMOUNT: return amount_parse(text, field, err);
    case RATE: return rate_parse(text, field, err);
    case SEED:
        if (count_parse(text, &seed, err) != 0) return -1;
        *(uint64_t *)field = seed;
        return 0;
    case MODE:
        if (name_index(run_mode_names, text) < 0) break;
        *(enum run_mode *)field = (enum run_mode)name_index(run_mode_names, text);
        return 0;
    case FLAG:
    case CHOICE:
        if (!text_equal(text, "yes") && !text_equal(text, "no")) break;
        if (type == FLAG) *(bool *)field = text_equal(text, "yes");
        if (type == CHOICE) *(unsigned *)field = text_equal(text, "yes");
        return 0;
    }
    return error_set(err, ERROR_INPUT, "", "'%s' cannot stand here", text);
}

int scenario_set(struct scenario_values *values, const char *key, const char *text,
                 struct error *err) {
    if (text_equal(key, "pace.min_serving")) values->settings.pace.min_serving_given = true;
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        if (keys[index].key[0] == key[0] && strcmp(keys[index].key, key) == 0)
            return parse_value(keys[index].type, text, (char *)values + keys[index].offset, err);
    }
    return error_set(err, ERROR_INPUT, "", "unknown key '%s'", key);
}
