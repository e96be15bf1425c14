/* seeded_ordinary.c: the shapes that real fleets have, and faults that mislead a witness. */
#include <math.h>

#include "tests/support/scenario.h"
#include "tests/support/seeded_draft.h"

static void draw_clients(struct draft *draft) {
    put_rate(draft, "clients", between(draft, 2, 20000));
    if (chance(draft, 0.5)) put_number(draft, "clients.failing", between(draft, 0.001, 0.1), "");
    (void)put_flag(draft, "balancer.hides_requests", 0.2);
    (void)put_flag(draft, "errors", 0.3);
}

/* Each is drawn within the first cell, whose hosts come first. */
static void draw_backends(struct draft *draft) {
    const uint32_t size = (uint32_t)cell_size(draft);
    text_add(draft->out, "balancer.shows_backends yes\n");
    if (size < 4) return;
    const uint32_t first = below(draft, size - 1),
                   last = first + 1 + below(draft, size - first - 1);
    switch (below(draft, 4)) {
    case 0: text_add_format(draft->out, "host %u-%u backends 0,1\n", first, last); break;
    case 1:
        /* Only its checks tell the balancer of a role. */
        put_time(draft, "balancer.check", draft->soak_ms / 10);
        text_add_format(draft->out, "host 0-%u backends 0,1 down_in 0\n", size - 1);
        text_add_format(draft->out, "host %u backends 0,1 down_in 1 leads\n", first);
        break;
    case 2:
        if (draft->mode == MODE_RETIRE) break;
        text_add_format(draft->out, "host %u-%u backup\n", size - size / 4, size - 1);
        put_number(draft, "pace.min_serving", floor(size / 3.0), "");
        break;
    default: break;
    }
}

static void draw_groups(struct draft *draft, const char *words) {
    const uint32_t size = 1 + below(draft, count_min(draft->hosts, 6));
    for (uint32_t first = 0; first < draft->hosts; first += size)
        text_add_format(draft->out, "host %u-%u %s%u\n", first,
                        count_min(first + size, draft->hosts) - 1, words, first / size);
}

void draw_shape(struct draft *draft) {
    if (chance(draft, 0.7)) draw_clients(draft);
    if (draft->has_balancer && chance(draft, 0.5)) draw_backends(draft);
    if (draft->has_balancer && chance(draft, 0.2))
        put_time(draft, "balancer.slow_start", draft->soak_ms * between(draft, 0.2, 2));
    if (chance(draft, 0.15)) {
        /* A host that serves with a wrong map waits for its rack, whose broken hosts may be in a
         * cell whose turn is yet to come. */
        draft->may_stall |= draft->has_wrong_maps && draft->cells > 1;
        draw_groups(draft, "label rack r");
        put_number(draft, "pace.per_label rack", 1 + below(draft, 2), "");
    }
    if (chance(draft, 0.1)) draw_groups(draft, "machine m");
    if (chance(draft, 0.2)) text_add(draft->out, "run_hook host_failed warns\n");
    /* With no identity, a restart whose call gave up cannot be proven. */
    if (chance(draft, 0.1) && draft->has_identity) {
        put_time(draft, "late_call", draft->poll_ms * between(draft, 0.5, 8));
        put_hosts(draft, 0, "restarts_late");
    }
}

static double draw_fraction(struct draft *draft) {
    return chance(draft, 0.4) ? 1 : between(draft, 0.05, 0.9);
}

static void put_moment(struct draft *draft) {
    text_add_format(draft->out, "at %.0fms ", draft->span_ms * pow(random_unit(&draft->random), 2));
}

static void put_range(struct draft *draft) {
    const uint32_t count = count_max(1, (uint32_t)(draft->hosts * draw_fraction(draft)));
    const uint32_t first = below(draft, draft->hosts - count + 1);
    text_add_format(draft->out, "%u-%u", first, first + count - 1);
}

static void put_duration(struct draft *draft) {
    text_add_format(draft->out, " for %.0fms", draft->soak_ms * between(draft, 0.1, 40));
}

static void draw_lie(struct draft *draft) {
    const char *lie = lie_words[1 + below(draft, LIE_COUNT - 1)];
    if (chance(draft, 0.5)) {
        put_hosts(draft, draw_fraction(draft), lie);
        return;
    }
    put_moment(draft);
    text_add(draft->out, "lie ");
    put_range(draft);
    text_add_format(draft->out, " %s", lie);
    if (chance(draft, 0.6)) put_duration(draft);
    text_add_char(draft->out, '\n');
}

static void draw_dependency_outage(struct draft *draft) {
    put_moment(draft);
    text_add_format(draft->out, "dependency_outage %s",
                    watcher_words[below(draft, BIT(WATCHER_COUNT))]);
    put_duration(draft);
    text_add_char(draft->out, '\n');
}

static void draw_bad_build(struct draft *draft) {
    if (chance(draft, 0.4)) put_number(draft, "clients.spoilt", between(draft, 0.02, 1), "");
    (void)put_flag(draft, "hook.rolls_back", 0.3);
    put_hosts(draft, draw_fraction(draft), "bad_build");
}

static void draw_ailing_hosts(struct draft *draft) {
    static const char *const ailments[] = {"hangs_green", "dead", "fails_clients", "latched"};
    const char *ailment = ailments[below(draft, COUNT_OF(ailments))];
    if (chance(draft, 0.6)) {
        put_hosts(draft, between(draft, 0.05, 1), ailment);
        return;
    }
    put_moment(draft);
    text_add(draft->out, "ail ");
    put_range(draft);
    text_add_format(draft->out, " %s\n", ailment);
}

static void draw_lost_quorum(struct draft *draft) {
    put_number(draft, "quorum", floor(cell_size(draft) / 2) + 1, "");
    (void)put_flag(draft, "quorum.hangs", 0.5);
    put_hosts(draft, between(draft, 0.3, 0.9), "stopped");
}

static void draw_moving_slots(struct draft *draft) {
    put_moment(draft);
    text_add(draft->out, "move_slot ");
    put_range(draft);
    text_add_char(draft->out, '\n');
}

static void draw_excluded_host(struct draft *draft) {
    const bool is_dead = chance(draft, 0.5);
    if (is_dead) text_add(draft->out, "lists_stopped yes; membership.spares_excluded yes\n");
    put_hosts(draft, 0, is_dead ? "dead unselected" : "lacks_metrics unselected");
}

/* Each machine has room for what runs on it, and perhaps not for what is stopped. */
static void draw_crowded_machines(struct draft *draft) {
    enum { A_MACHINE = 4, THREADS = 100 };
    if (draft->has_limits || draft->mode != MODE_RECOVER) return;
    const uint32_t fits = 2 + below(draft, A_MACHINE - 1);
    text_add_format(draft->out,
                    "threads.watched yes; threads.per_machine yes; threads.base %d; "
                    "threads.limit %u; threads.stated_per_peer 0\n",
                    THREADS, fits * THREADS + THREADS * 3 / 4);
    for (uint32_t id = 0; id < draft->hosts; id++)
        text_add_format(draft->out, "host %u machine m%u%s\n", id, id / A_MACHINE,
                        id % A_MACHINE >= 2 ? " stopped" : "");
}

static void draw_operator(struct draft *draft) {
    if (draft->mode == MODE_RECOVER && chance(draft, 0.3)) {
        text_add(draft->out, "only_stopped yes\n");
    } else if (draft->mode == MODE_RECOVER && chance(draft, 0.6)) {
        text_add(draft->out, "at 0s broken ");
        put_range(draft);
        text_add_char(draft->out, '\n');
    } else {
        put_moment(draft);
        text_add(draft->out, "abort\n");
    }
}

void draw_misleading_faults(struct draft *draft) {
    static void (*const draws[])(struct draft *) = {draw_lie,
                                                    draw_lie,
                                                    draw_dependency_outage,
                                                    draw_dependency_outage,
                                                    draw_bad_build,
                                                    draw_ailing_hosts,
                                                    draw_ailing_hosts,
                                                    draw_lost_quorum,
                                                    draw_moving_slots,
                                                    draw_excluded_host,
                                                    draw_operator,
                                                    draw_operator,
                                                    draw_crowded_machines};
    for (uint32_t count = 1 + below(draft, 3); count > 0; count--)
        draws[below(draft, COUNT_OF(draws))](draft);
}
