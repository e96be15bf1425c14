#include "tests/support/seeded.h"

#include <math.h>

#include "model/names.h"
#include "tests/support/scenario.h"
#include "tests/support/seeded_draft.h"

/* Those that come before these mislead no witness. */
enum {
    PLAIN_AILMENTS = AILMENT_HANGS_GREEN,
    PLAIN_QUIRKS = QUIRK_BAD_BUILD,
    PLAIN_FAULTS = FAULT_LIE
};

static void draw_fleet(struct draft *draft, uint32_t most_hosts) {
    static const enum run_mode modes[] = {MODE_RESTART, MODE_RESTART, MODE_RESTART, MODE_RESTART,
                                          MODE_RECOVER, MODE_RECOVER, MODE_RECOVER, MODE_RECOVER,
                                          MODE_RETIRE,  MODE_UNRETIRE};
    draft->mode = modes[below(draft, COUNT_OF(modes))];
    double hosts = between(draft, 1, fmin(most_hosts, 24) + 1);
    if (most_hosts > 24 && chance(draft, 0.04)) hosts = between(draft, 24, fmin(most_hosts, 200));
    if (most_hosts > 1000 && chance(draft, 0.003)) hosts = between(draft, 1000, most_hosts);
    draft->hosts = (uint32_t)hosts;
    draft->cells = draft->hosts >= 4 && chance(draft, 0.35)
                       ? 2 + below(draft, count_min(3, draft->hosts / 2 - 1))
                       : 1;
    draft->soak_ms = floor(between(draft, 100, 600000));
    draft->poll_ms = floor(draft->soak_ms / between(draft, 3, 10));
    draft->span_ms = draft->soak_ms * (4 + 2 * draft->cells + log2(draft->hosts));
    text_add_format(draft->out, "mode %s\nhosts %u\ncells %u\n", run_mode_names[draft->mode],
                    draft->hosts, draft->cells);
    put_time(draft, "time_limit", draft->soak_ms * (3000 + 20 * draft->hosts));
    put_time(draft, "network.timeout", draft->poll_ms * between(draft, 1, 4));
    put_time(draft, "pause", draft->soak_ms * between(draft, 0.1, 3));
    put_spread(draft, "call", draft->poll_ms * between(draft, 0.002, 0.1), 2);
    put_spread(draft, "hook", draft->poll_ms * between(draft, 0.1, 2), 2);
    put_spread(draft, "drain", draft->poll_ms * between(draft, 0.1, 2), 2);
    put_spread(draft, "restart", draft->poll_ms * between(draft, 0.1, 2), 2);
    put_spread(draft, "warmup", draft->soak_ms * between(draft, 0.05, 1), 2);
    put_number(draft, "probe.ms", draft->poll_ms * between(draft, 0.002, 0.05), "");
    put_number(draft, "probe.noise", chance(draft, 0.5) ? between(draft, 0.05, 0.4) : 0, "");
    (void)put_flag(draft, "probe.passes_cold", 0.3);
    if (chance(draft, 0.2)) {
        put_number(draft, "store.capacity", ceil(draft->hosts * between(draft, 0.1, 0.5)), "");
        put_number(draft, "store.exponent", between(draft, 0.5, 1.1), "");
    }
}

static void draw_pace(struct draft *draft) {
    const double size = cell_size(draft);
    put_time(draft, "pace.soak", draft->soak_ms);
    put_time(draft, "pace.poll", draft->poll_ms);
    put_time(draft, "pace.stall", draft->soak_ms * 25);
    put_rate(draft, "pace.sweep", draft->hosts * between(draft, 0.7, 3));
    put_rate(draft, "pace.max_reads", (draft->hosts + 10) * between(draft, 30, 300));
    put_number(draft, "pace.batch", floor(between(draft, size > 24 ? 10 : 5, 100)), "%");
    put_number(draft, "pace.canary", below(draft, 3), "");
    put_number(draft, "pace.cells_at_once", 1 + below(draft, draft->cells), "");
    put_number(draft, "pace.max_failures", chance(draft, 0.5) ? 0 : floor(between(draft, 10, 100)),
               "%");
    if (chance(draft, 0.5))
        put_number(draft, "pace.min_serving", floor(size * between(draft, 0.1, 0.7)), "");
    if (chance(draft, 0.2)) put_number(draft, "pace.cohort", 1 + below(draft, 4), "");
    if (chance(draft, 0.4))
        put_rate(draft, chance(draft, 0.7) ? "pace.rate" : "pace.rate.max",
                 (1 + size / 8) * between(draft, 0.7, 4));
    if (chance(draft, 0.2))
        put_time(draft, "pace.slow_start", draft->soak_ms * between(draft, 0.3, 2));
    if (chance(draft, 0.1)) put_time(draft, "pace.rest", draft->soak_ms);
    (void)put_flag(draft, "pace.pause_after_canary", 0.1);
}

static void draw_protections(struct draft *draft) {
    draft->has_balancer = put_flag(draft, "balancer", 0.85);
    (void)put_flag(draft, "balancer.has_hold", 0.85);
    (void)put_flag(draft, "balancer.shallow", 0.4);
    put_time(draft, "balancer.check", draft->soak_ms / between(draft, 5, 20));
    if (chance(draft, 0.1)) text_add(draft->out, "balancer.check 0\n");
    if (chance(draft, 0.1))
        put_time(draft, "balancer.lag", draft->poll_ms * between(draft, 0.2, 2));
    draft->has_identity = put_flag(draft, "identity", 0.9);
    draft->has_membership = put_flag(draft, "membership", 0.7);
    (void)put_flag(draft, "membership.per_cell", 0.3);
    put_time(draft, "membership.settle", draft->soak_ms / 2);
    put_time(draft, "drain.quiet", draft->poll_ms * between(draft, 0.5, 4));
    put_time(draft, "drain.timeout", draft->poll_ms * 25);
    (void)put_flag(draft, "drain.fails_on_timeout", 0.3);
    put_time(draft, "restart.timeout", draft->poll_ms * 15);
    put_time(draft, "warmup.timeout", draft->soak_ms * (draft->has_membership ? 8 : 20));
    put_time(draft, "warmup.max", draft->soak_ms * 60);
    draft->has_ramp = draft->has_balancer && put_flag(draft, "ramp", 0.3);
    put_time(draft, "ramp.hold", draft->soak_ms * between(draft, 0.5, 1.5));
    (void)put_flag(draft, "ramp.error_reading", 0.2);
    (void)put_flag(draft, "guard", 0.3);
    (void)put_flag(draft, "guard.halts", 0.2);
    put_time(draft, "guard.deadline", draft->soak_ms * 5);
    put_time(draft, "headroom.horizon", draft->soak_ms * 200);
    put_rate(draft, "traffic.requests", 500);
    if (draft->has_ramp) put_number(draft, "traffic.demand", 0.05, "");
}

static void draw_headroom(struct draft *draft, bool may_be_tight) {
    const char *name = chance(draft, 0.5) ? "threads" : "fds";
    const uint32_t per_peer = below(draft, 3);
    draft->has_limits = true;
    const double fits = may_be_tight && chance(draft, 0.4) ? between(draft, 0.6, 1.1) : 3;
    const double limit =
        fits < 3 && per_peer > 0 ? 20 + per_peer * draft->hosts * fits : 200 + 6 * draft->hosts;
    text_add_format(draft->out, "%s.watched yes; %s.base 20; %s.per_peer %u; %s.limit %.0f\n", name,
                    name, name, per_peer, name, limit);
    text_add_format(draft->out, "%s.leak %.6f/h\n", name,
                    limit / 15 * MS_PER_HOUR / draft->soak_ms);
    if (fits == 3 && chance(draft, 0.5))
        text_add_format(draft->out, "%s.first_connections 30; %s.first_connections_time %.0fms\n",
                        name, name, draft->soak_ms / 6);
}

static void draw_cells_and_hooks(struct draft *draft, bool may_fail) {
    static const char *const effects[] = {"warns", "fails_host", "halts"};
    for (cell_id cell = 0; cell < draft->cells && draft->cells > 1; cell++) {
        const uint32_t rank = below(draft, 3);
        const char *last = chance(draft, 0.15) ? " last" : "";
        text_add_format(draft->out, "cell %u rank %u%s%s\n", cell, rank, last,
                        chance(draft, 0.15) ? " pause_after" : "");
    }
    const bool has_hooks = chance(draft, 0.25);
    for (enum hook_point point = 0; point < HOOK_HOST_FAILED && has_hooks; point++) {
        if (chance(draft, 0.5)) continue;
        const char *effect = effects[below(draft, COUNT_OF(effects))];
        text_add_format(draft->out, "run_hook %s %s%s\n", hook_point_names[point], effect,
                        may_fail && chance(draft, 0.1) ? " failing" : "");
    }
}

/* What gives the run its work. */
static void draw_hosts(struct draft *draft) {
    if (draft->mode == MODE_RETIRE) {
        text_add(draft->out, "pace.min_serving 0\n");
        if (cell_size(draft) >= 4)
            put_number(draft, "pace.min_serving", floor(cell_size(draft) / 2), "");
        const uint32_t retiring = (uint32_t)ceil(cell_size(draft) / 3);
        if (retiring < draft->hosts)
            text_add_format(draft->out, "host %u-%u unselected\n", retiring, draft->hosts - 1);
    }
    if (draft->mode == MODE_UNRETIRE) put_hosts(draft, between(draft, 0.1, 0.6), "stopped retired");
    for (uint32_t group = draft->mode == MODE_RECOVER ? 1 + below(draft, 2) : 0; group > 0;
         group--) {
        const uint32_t kinds = draft->has_membership ? AILMENT_WRONG_MAP : AILMENT_STOPPED;
        const uint32_t ailment = 1 + below(draft, kinds);
        draft->has_wrong_maps |= ailment == AILMENT_WRONG_MAP;
        put_hosts(draft, chance(draft, 0.4) ? 1 : between(draft, 0.1, 0.9), ailment_words[ailment]);
    }
    if (draft->mode <= MODE_RECOVER && chance(draft, 0.2) && draft->hosts > 2)
        put_hosts(draft, 0.3, "unselected good");
    if (chance(draft, 0.4)) put_hosts(draft, 0.2, "weight 40");
    if (!chance(draft, 0.1)) return;
    put_hosts(draft, 0, "loses_reply");
    /* With no identity, only a look that happens to find it down can prove its restart. */
    draft->may_stall = !draft->has_identity;
}

static void draw_physics(struct draft *draft) {
    if (chance(draft, 0.25)) {
        put_number(draft, "strain.limit", 3 + cell_size(draft) * between(draft, 0.05, 0.4), "");
        put_time(draft, "strain.memory", draft->soak_ms * between(draft, 0.6, 1.1));
        put_number(draft, "strain.tolerance", between(draft, 0.05, 1), "");
        put_number(draft, "strain.warning", 4 * below(draft, 2), "");
        put_number(draft, "strain.warning_power", between(draft, 1, 8), "");
        (void)put_flag(draft, "strain.decays", 0.5);
        (void)put_flag(draft, "strain.shared", 0.3);
        (void)put_flag(draft, "strain.latches", 0.3);
    }
    if (chance(draft, 0.25)) {
        put_number(draft, "traffic.demand", between(draft, 0.1, 0.7), "");
        put_number(draft, chance(draft, 0.7) ? "traffic.crush" : "traffic.crash",
                   between(draft, 1.5, 4), "");
        put_time(draft, "traffic.recovery", draft->soak_ms * between(draft, 0.05, 0.7));
        put_number(draft, "traffic.surge", chance(draft, 0.3) ? 2 : 0, "");
        put_time(draft, "traffic.surge_time", draft->soak_ms);
    }
    if (chance(draft, 0.1)) put_number(draft, "quorum", floor(cell_size(draft) / 2) + 1, "");
    (void)put_flag(draft, "lists_stopped", 0.1);
    if (chance(draft, 0.3)) {
        put_number(draft, "network.lost", between(draft, 0.001, 0.1), "");
        put_number(draft, "network.late", between(draft, 0.001, 0.2), "");
        put_time(draft, "network.calm_after", draft->span_ms);
    }
    put_time(draft, "crash_loop", draft->soak_ms * between(draft, 0.05, 1.5));
    if (chance(draft, 0.05)) put_time(draft, "finish_in", draft->span_ms * between(draft, 0.1, 1));
    (void)put_flag(draft, "adopt", 0.1);
}

static void draw_troubled_hosts(struct draft *draft) {
    for (uint32_t count = below(draft, 3); count > 0; count--) {
        const char *quirk = quirk_words[below(draft, PLAIN_QUIRKS)];
        put_hosts(draft, chance(draft, 0.9) ? 0 : 1, quirk);
    }
    if (chance(draft, 0.3)) {
        const char *ailment = ailment_words[below(draft, PLAIN_AILMENTS)];
        put_hosts(draft, between(draft, 0.02, 0.7), ailment);
    }
    if (chance(draft, 0.15)) put_hosts(draft, 0, chance(draft, 0.6) ? "out" : "held");
    if (chance(draft, 0.1)) put_hosts(draft, 0, "slower 10");
    if (draft->has_ramp && chance(draft, 0.15))
        text_add_format(draft->out, "cell 0 share 30%s\n", chance(draft, 0.7) ? " held" : "");
}

static void draw_act(struct draft *draft) {
    static const char *const acts[] = {"pause",
                                       "abort",
                                       "interrupt",
                                       "tune pace.batch 1",
                                       "tune pace.batch 50%",
                                       "waive membership",
                                       "waive headroom",
                                       "waive db",
                                       "waive work",
                                       "note"};
    if (chance(draft, 0.25)) {
        text_add_format(draft->out, "skip %u", below(draft, draft->hosts));
    } else {
        text_add(draft->out, acts[below(draft, COUNT_OF(acts))]);
    }
}

static void draw_fault(struct draft *draft) {
    const enum fault_kind kind =
        chance(draft, 0.2) ? FAULT_ACT : (enum fault_kind)below(draft, PLAIN_FAULTS);
    text_add_format(draft->out, "at %.0fms ", draft->span_ms * pow(random_unit(&draft->random), 2));
    if (kind == FAULT_ACT) {
        draw_act(draft);
    } else {
        text_add(draft->out, fault_words[kind]);
    }
    if (kind <= FAULT_TAKE_OUT || kind == FAULT_ERRORS)
        text_add_format(draft->out, " %u", below(draft, draft->hosts));
    if (kind == FAULT_AILMENT)
        text_add_format(draft->out, " %s", ailment_words[below(draft, PLAIN_AILMENTS)]);
    if (kind > FAULT_TAKE_OUT || chance(draft, 0.5))
        text_add_format(draft->out, " for %.0fms", draft->soak_ms * between(draft, 0.1, 4));
    text_add_char(draft->out, '\n');
}

/* By the seed alone, so that it leaves the rest of each fleet as it is. */
static void draw_steering(struct draft *draft, uint32_t seed) {
    if (seed % 2 == 0) text_add(draft->out, "pace.batch.routine yes\n");
    if (seed % 3 == 0) text_add(draft->out, "guard.limit 100\n");
    if (seed % 5 < 2) put_number(draft, "guard.spares", BIT(seed % 5), "");
}

void seeded_scenario(uint32_t seed, enum seeded_kind kind, uint32_t most_hosts, struct text *out) {
    const bool has_shape = kind == SEEDED_SHAPED || kind == SEEDED_MISLEADING;
    const bool has_faults = kind == SEEDED_STORMY || kind == SEEDED_MISLEADING;
    struct draft draft = {.random = {(uint64_t)has_shape << 40 | (uint64_t)seed << 1 | has_faults},
                          .out = out};
    put_number(&draft, "seed", seed, "");
    draw_fleet(&draft, most_hosts);
    draw_pace(&draft);
    draw_protections(&draft);
    if (chance(&draft, 0.4)) draw_headroom(&draft, has_faults && draft.mode != MODE_RESTART);
    draw_cells_and_hooks(&draft, has_faults);
    draw_hosts(&draft);
    put_time(&draft, "kill.downtime", draft.soak_ms * between(&draft, 0.02, 3));
    if (has_shape) draw_shape(&draft);
    draw_steering(&draft, seed);
    if (!has_faults) {
        if (!draft.may_stall) text_add(out, "must_finish yes\n");
        return;
    }
    if (kind == SEEDED_MISLEADING) draw_misleading_faults(&draft);
    if (kind == SEEDED_STORMY || chance(&draft, 0.25)) {
        draw_physics(&draft);
        draw_troubled_hosts(&draft);
        for (uint32_t count = below(&draft, 7); count > 0; count--) draw_fault(&draft);
    }
    if (chance(&draft, 0.1)) put_time(&draft, "disk", draft.poll_ms * between(&draft, 0.1, 8));
    if (!chance(&draft, 0.25)) return;
    put_number(&draft, "kill.at", 1 + below(&draft, 10 + 20 * draft.hosts), "");
    (void)put_flag(&draft, "kill.late", 0.5);
    (void)put_flag(&draft, "kill.unattended", 0.5);
}
