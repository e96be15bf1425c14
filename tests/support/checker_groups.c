/* checker_groups.c: the limits of a backend, a label and a machine. */
#include <math.h>

#include "base/text.h"
#include "sim/backends.h"
#include "tests/support/checker_state.h"

static const double WEIGHT_ROUNDING = 0.02; /* For each host, as weights are whole numbers. */

/* How much of its traffic the host gets, or got when the controller last could see. */
static double weight_of(const struct checker *checker, const struct watched_host *host) {
    if (!counts_as_serving(checker, host)) return 0;
    const uint32_t ordered = host->did.ordered_ms > 0 ? host->did.weight_percent : 100;
    const double shown = (100 - host->seen.view.withheld_percent) / 100.0 * ordered / 100;
    return fmin(1, fmax(host->truth->traffic_weight, shown) + WEIGHT_ROUNDING);
}

static bool has_just_changed_role(const struct checker *checker, const struct world_host *host) {
    return check_now_ms(checker) <= host->server.role_changed_ms + poll_blindness_ms(checker);
}

/* The cell's floor in proportion, which keeps one host of several and frees one. */
static uint32_t floor_of_backend(const struct checker *checker, const struct world_cell *cell,
                                 uint32_t members) {
    const uint32_t floor = checker->setup->cells[cell->id].floor;
    if (floor == 0 || members < 2) return 0;
    return count_min(members - 1, count_max(1, floor * members / cell->size));
}

static void check_backend(struct checker *checker, const struct watched_host *host,
                          unsigned backend) {
    const struct world_cell *cell = host->truth->cell;
    uint32_t members = 0;
    double weight = 0, own_sum = 0, own_left = 0, heaviest = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        const struct world_server *server = &other->truth->server;
        if (has_just_changed_role(checker, other->truth)) return;
        if (!(backends_of_role(server) & BIT(backend))) continue;
        /* One that the run has never seen up may be down by design. */
        const bool is_member =
            !server->is_backup && (other->first.server.carried_in & BIT(backend));
        members += is_member;
        own_sum += is_member ? server->own_weight : 0;
        heaviest = fmax(heaviest, server->own_weight);
        if (other == host) continue;
        weight += weight_of(checker, other);
        own_left += weight_of(checker, other) * server->own_weight;
    }
    const uint32_t floor = floor_of_backend(checker, cell, members);
    /* Fewer hosts will do if they are the heavier ones. */
    if (weight < floor && own_left < fmin(own_sum * floor / members, own_sum - heaviest))
        checker_fail(checker, RULE_BACKENDS, host,
                     "is taken out, which leaves %.1f in a backend whose floor is %u", weight,
                     floor);
}

void check_backends(struct checker *checker, const struct watched_host *host) {
    const struct world_cell *cell = host->truth->cell;
    if (!checker->settings->balancer.is_present || !host->truth->is_serving ||
        !evidence_shows_serving(checker, host) || host->is_called_broken ||
        host->journal.state == HOST_FAILED)
        return;
    double weight = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        if (other != host) weight += weight_of(checker, other);
    }
    const uint32_t floor = checker->setup->cells[cell->id].floor;
    if (weight < floor)
        checker_fail(checker, RULE_BACKENDS, host,
                     "is taken out, which leaves the weight of %.1f hosts and a floor of %u",
                     weight, floor);
    for (unsigned backend = 0; backend < BACKENDS_MAX; backend++) {
        if (checker->world->model->balancer.shows_backends && checker->setup->mode != MODE_RETIRE &&
            (host->truth->server.carried_in & BIT(backend)))
            check_backend(checker, host, backend);
    }
}

static const char *label_of(const struct checker *checker, const struct watched_host *host,
                            const char *label) {
    return pairs_get(checker->setup->fleet->hosts[host->truth->id].labels, label);
}

static void check_label(struct checker *checker, const struct watched_host *host,
                        const struct label_limit *limit) {
    const char *value = label_of(checker, host, limit->label);
    uint32_t out = 1;
    for (host_id id = 0; value && id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        out += other != host &&
               (is_mid_restart(other->journal.state) || other->journal.state == HOST_WARM) &&
               text_equal(label_of(checker, other, limit->label), value);
    }
    if (out > limit->most_out)
        checker_fail(checker, RULE_GROUPS, host, "makes %u out with %s %s", out, limit->label,
                     value);
}

void check_labels(struct checker *checker, const struct watched_host *host) {
    const struct label_limits limits = checker->settings->pace.per_label;
    /* A host that does not serve is out already. */
    if (!host->truth->is_serving || !evidence_shows_serving(checker, host)) return;
    for (size_t index = 0; index < limits.count; index++)
        check_label(checker, host, &limits.items[index]);
}

void check_machine(struct checker *checker, const struct watched_host *host) {
    const struct host *hosts = checker->setup->fleet->hosts;
    const char *machine = hosts[host->truth->id].machine;
    for (host_id id = 0; machine && id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        const enum host_state state = other->journal.state;
        if (other != host && (state == HOST_RESTARTING || state == HOST_WARMING) &&
            !other->did.has_yielded && text_equal(hosts[id].machine, machine))
            checker_fail(checker, RULE_GROUPS, host, "restarts beside another host of its machine");
    }
}
