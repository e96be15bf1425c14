/* seeded_cluster.c: makes up a cluster, and what befalls it. */
#include "tests/support/seeded.h"
#include "tests/support/seeded_draft.h"

enum shape { SHAPE_VOTERS, SHAPE_SHARDS, SHAPE_FOUNDED, SHAPE_PARTITIONS, SHAPE_COUNT };

static void draw_size(struct draft *draft, uint32_t hosts) {
    draft->hosts = hosts;
    draft->cells = chance(draft, 0.3) ? 1 + below(draft, 3) : 1;
    text_add_format(draft->out, "hosts %u; cells %u; pace.cells_at_once %u\n", hosts, draft->cells,
                    draft->cells);
}

static void draw_roles(struct draft *draft, double probability) {
    if (put_flag(draft, "cluster.leader", probability) && chance(draft, 0.8))
        put_time(draft, "cluster.handover", 30 * draft->poll_ms);
}

static void draw_shards(struct draft *draft) {
    const uint32_t shards = 2 + below(draft, 4), copies = 2 + below(draft, 2);
    draw_size(draft, shards * copies);
    for (uint32_t id = 0; id < draft->hosts; id++)
        text_add_format(draft->out, "host %u group s%u\n", id, id % shards);
    text_add(draft->out, "cluster.need 1; cluster.leader yes; writes.unsent 20ms\n");
    put_time(draft, "cluster.handover", 30 * draft->poll_ms);
    put_flag(draft, "writes.in_memory", draft->mode == MODE_RESTART ? 0.5 : 0);
}

static void draw_groups(struct draft *draft, enum shape shape) {
    if (shape == SHAPE_SHARDS) {
        draw_shards(draft);
        return;
    }
    draw_size(draft, shape == SHAPE_PARTITIONS ? 4 + below(draft, 20) : 3 + below(draft, 5));
    if (shape == SHAPE_PARTITIONS)
        text_add_format(draft->out, "partitions %u 3\n",
                        draft->hosts + below(draft, 2 * draft->hosts));
    if (shape == SHAPE_FOUNDED) text_add(draft->out, "cluster.position yes\n");
    draw_roles(draft, shape == SHAPE_VOTERS ? 0.9 : 0.2);
    if (shape == SHAPE_VOTERS)
        text_add_format(draft->out, "host %u leader\n", below(draft, draft->hosts));
}

static void draw_outage(struct draft *draft, enum shape shape) {
    const double fraction = chance(draft, 0.3) ? 1 : between(draft, 0.2, 0.9);
    put_hosts(draft, fraction, "stopped");
    for (uint32_t id = 0; shape == SHAPE_FOUNDED && id < draft->hosts; id++)
        text_add_format(draft->out, "host %u writes %u\n", id, fraction < 1 ? 0 : below(draft, 12));
}

static void draw_fault(struct draft *draft) {
    static const struct {
        const char *word, *argument; /* With no argument, it is about no one host. */
    } faults[] = {{"crash", ""},   {"elect", ""},       {"lag", ""},       {"ail", "broken"},
                  {"ail", "hung"}, {"partition", NULL}, {"time_gap", NULL}};
    const uint32_t index = below(draft, COUNT_OF(faults));
    text_add_format(draft->out, "at %.0fms %s", draft->span_ms * random_unit(&draft->random),
                    faults[index].word);
    if (faults[index].argument)
        text_add_format(draft->out, " %u %s", below(draft, draft->hosts), faults[index].argument);
    if (chance(draft, 0.7))
        text_add_format(draft->out, " for %.0fms", draft->soak_ms * between(draft, 0.1, 10));
    text_add_char(draft->out, '\n');
}

static void draw_troubles(struct draft *draft) {
    static const char *const quirks[] = {
        "behind",  "stays_behind", "ignores_handover", "hides_role", "hides_position", "unselected",
        "stopped", "broken",       "loses_reply",      "fails_call", "stays_broken"};
    for (uint32_t count = below(draft, 3); count > 0; count--)
        put_hosts(draft, 0, quirks[below(draft, COUNT_OF(quirks))]);
    for (uint32_t count = below(draft, 5); count > 0; count--) draw_fault(draft);
    if (chance(draft, 0.3)) put_number(draft, "network.lost", between(draft, 0.001, 0.05), "");
    if (chance(draft, 0.3)) put_number(draft, "network.late", between(draft, 0.001, 0.1), "");
}

void seeded_cluster(uint32_t seed, bool has_faults, struct text *out) {
    struct draft draft = {.random = {(uint64_t)seed << 1 | has_faults}, .out = out};
    const enum shape shape = (enum shape)below(&draft, SHAPE_COUNT);
    draft.mode = chance(&draft, 0.7) ? MODE_RESTART : MODE_RECOVER;
    draft.poll_ms = between(&draft, 200, 2000);
    draft.soak_ms = draft.poll_ms * between(&draft, 2, 10);
    text_add_format(
        out, "seed %u; mode %s; cluster yes; membership no; pace.min_serving 0; pace.batch 100%%\n",
        seed, draft.mode == MODE_RESTART ? "restart" : "recover");
    put_flag(&draft, "balancer", 0.2);
    put_flag(&draft, "cluster.in_sync", 0.5);
    put_flag(&draft, "cluster.may_stop", 0.3);
    put_flag(&draft, "warmup.progress", 0.3);
    put_number(&draft, "cluster.at_once", chance(&draft, 0.7) ? 1 : 2, "");
    put_time(&draft, "pace.poll", draft.poll_ms);
    put_time(&draft, "pace.soak", draft.soak_ms);
    put_time(&draft, "pace.stall", 300 * draft.poll_ms);
    put_time(&draft, "warmup.timeout", 150 * draft.poll_ms);
    put_time(&draft, "restart.timeout", 30 * draft.poll_ms);
    put_time(&draft, "restart", draft.poll_ms * between(&draft, 0.1, 4));
    put_time(&draft, "election", draft.poll_ms * between(&draft, 0.1, 8));
    put_spread(&draft, "warmup", draft.poll_ms * between(&draft, 0.1, 10), 2);
    put_spread(&draft, "catch_up", draft.poll_ms * between(&draft, 0.1, 10), 2);
    if (chance(&draft, 0.2)) put_time(&draft, "disk", draft.poll_ms * between(&draft, 0.01, 2));
    if (chance(&draft, 0.4))
        text_add_format(out, "kill.at %u; kill.every %u\n", 1 + below(&draft, 90),
                        has_faults ? 0U : 97U);
    draw_groups(&draft, shape);
    draft.span_ms = (draft.soak_ms + 10 * draft.poll_ms) * count_min(draft.hosts, 8);
    if (draft.mode == MODE_RECOVER) draw_outage(&draft, shape);
    if (has_faults) {
        draw_troubles(&draft);
    } else {
        text_add(out, "must_finish yes\n");
    }
}
