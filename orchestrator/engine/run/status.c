#include "engine/run/status.h"

#include <math.h>

#include "base/text.h"
#include "engine/capacity.h"
#include "engine/cell/ramp.h"
#include "engine/host/clients.h"
#include "engine/host/health.h"
#include "engine/outbox.h"
#include "engine/run/cluster.h"
#include "engine/run/suspend.h"
#include "engine/timers.h"
#include "engine/valves/pace.h"
#include "engine/valves/pressure.h"
#include "model/names.h"

enum { SLOW_INTERVAL_MAX_MS = 10000 };
static const double NOTABLE_CHANGE = 0.1;

/* For what changes all the time, so that a long run's journal stays small. */
static int64_t slow_interval_ms(const struct engine *engine) {
    return ms_max(poll_ms(engine), ms_min(soak_ms(engine) / 8, SLOW_INTERVAL_MAX_MS));
}

static bool differs(double before, double after) {
    if (isnan(before) || isnan(after)) return isnan(before) != isnan(after);
    return fabs(after - before) > NOTABLE_CHANGE * fmax(fabs(before), 0.1);
}

static double error_percent_of(const struct cell_run *cell) {
    const struct requests unsampled = cell->unsampled_requests;
    if (!isnan(cell->ramp.error_percent)) return cell->ramp.error_percent;
    if (unsampled.total > 0) return requests_failed_percent(unsampled);
    return cell->sampled_ms > 0 ? cell->sample.error_percent : NAN;
}

static void sample_cell(struct engine *engine, struct cell_run *cell, bool is_final) {
    const struct sample *last = &cell->sample;
    struct sample now = {
        .serving = cell->count[TALLY_RELIED],
        .floor = cell->setup->floor,
        .running = cell->count[TALLY_PEER],
        .broken = cell->count[TALLY_BROKEN],
        .to_do = cell->count[TALLY_TO_DO],
        .share_percent = cell->ramp.share_percent,
        .rate = pacer_rate(&cell->pacer),
        .strain = cell->pacer.strain.sure,
        .error_percent = error_percent_of(cell),
    };
    bool has_drifted = differs(last->rate, now.rate) || differs(last->strain, now.strain) ||
                       differs(last->error_percent, now.error_percent);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        now.least_free_percent[resource] = capacity_least_free_percent(engine, resource);
        now.per_peer[resource] = capacity_measured_cost(engine, resource);
        has_drifted = has_drifted ||
                      differs(last->least_free_percent[resource], now.least_free_percent[resource]);
    }
    const bool has_changed = cell->sampled_ms == 0 || last->serving != now.serving ||
                             last->to_do != now.to_do || last->broken != now.broken ||
                             last->share_percent != now.share_percent;
    const bool is_due = cell->phase == CELL_ACTIVE && has_drifted &&
                        engine->now_ms >= cell->sampled_ms + slow_interval_ms(engine);
    if (!has_changed && !is_due && !is_final) return;
    cell->sample = now;
    cell->unsampled_requests = (struct requests){0};
    cell->sampled_ms = engine->now_ms;
    outbox_record(engine, cell, NULL, (struct fact){FACT_SAMPLE, .sample = now});
}

void status_sample(struct engine *engine, bool is_final) {
    if (is_final) stir_cells(engine);
    for (struct cell_run *cell = NULL; (cell = next_stirred_cell(engine, cell));) {
        sample_cell(engine, cell, is_final);
        if (cell->phase == CELL_WAITING || cell->phase == CELL_ENDED) rest_cell(engine, cell);
    }
}

static const char *describe_host(struct engine *engine, const struct host_run *host,
                                 enum wait_kind *kind) {
    const char *name = host_name(engine, host->id);
    const char *state = host_state_names[host->kept->state];
    *kind = host->kept->state == HOST_DRAINING ? WAIT_DRAIN : WAIT_WARMUP;
    if (host->is_hook_running) {
        *kind = WAIT_HOOK;
        return SAY(engine, "a hook is running for %s", name);
    }
    if (host->kept->state == HOST_DRAINING && host->member.handover.turn_ms == host->state_ms)
        return SAY(engine, "%s is handing over its lead", name);
    if (host->kept->state == HOST_DRAINING && host->member.promotion.turn_ms == host->state_ms)
        return SAY(engine, "another member must lead before %s starts", name);
    if (host->kept->state == HOST_DRAINING && host->member.roll.serial != 0)
        return SAY(engine, "the groups of %s are being read afresh", name);
    if (host->kept->state == HOST_SOAKING) {
        *kind = WAIT_SOAK;
        if (host->step == STEP_CLOSING && host->health.closed_looks > 0)
            return SAY(engine, "%s has soaked, but %s", name, health_problem(host));
        if (host->step == STEP_CLOSING && clients_first_impression(engine, host) != CLIENTS_CONTENT)
            return SAY(engine,
                       "%s has soaked, but most of its few requests have failed or are unanswered",
                       name);
        return SAY(engine, "%s is soaking", name);
    }
    if (host->kept->state == HOST_DRAINING && host->rotation.view.sessions > 0)
        return SAY(engine, "%s is draining (open sessions: %d)", name,
                   host->rotation.view.sessions);
    if (host->kept->state == HOST_RESTARTING && host->step == STEP_PROVING) {
        if (host->kept->call.outcome == OUTCOME_UNKNOWN)
            return SAY(
                engine,
                "the call to %s may or may not have run; looking until its timeout has passed",
                name);
        if (host->health.has_identity) return SAY(engine, "%s is still the old process", name);
    } else if (host->kept->state == HOST_WARM && host->health.closed_looks == 0) {
        return SAY(engine, "%s is warm, and waits to pass the balancer's check", name);
    } else if (host->kept->state != HOST_WARMING && host->kept->state != HOST_WARM) {
        return SAY(engine, "%s is %s", name, state);
    }
    const struct warmup_settings *warmup = &engine->settings->warmup;
    const int64_t deadline_ms =
        ms_min(host->progress_ms + warmup->timeout_ms, host->state_ms + warmup->max_ms);
    return SAY(engine, "%s is %s, and with no progress fails at %s: %s", name, state,
               time_text(deadline_ms).text, health_problem(host));
}

const struct host_run *status_example(const struct engine *engine, enum tally tally) {
    const struct host_run *host = engine->hosts;
    while (engine->count[tally] > 0 && !counts_as(host, tally)) host++;
    return host;
}

const char *status_common_cause(struct engine *engine) {
    const struct host_run *example = status_example(engine, TALLY_FALLEN);
    const char *other_sign = balancer_check(engine, example) == CHECK_DOWN
                                 ? "the balancer has it down"
                                 : "it fails most of its real requests";
    return SAY(engine,
               "%u of %u hosts that were well have been failing together, which points to a cause "
               "that they share (%s: %s)",
               engine->count[TALLY_FALLEN], engine->count[TALLY_WITNESS],
               host_name(engine, example->id),
               example->health.probes == VERDICT_PASS ? other_sign : health_problem(example));
}

const char *status_turned_away(struct engine *engine) {
    const struct host_run *example = status_example(engine, TALLY_TURNED_AWAY);
    return SAY(engine,
               "%u hosts that carry traffic turn our probes away, so the fault is probably in the "
               "plan (%s: %s)",
               engine->count[TALLY_TURNED_AWAY], host_name(engine, example->id),
               health_problem(example));
}

static const char *describe_authority(struct engine *engine) {
    return SAY(engine, "the list of members (%s)",
               engine->authority.problem ? engine->authority.problem : "no answer yet");
}

static const char *describe_guard(struct engine *engine, enum flow flow) {
    const int guard = closed_guard(engine, flow);
    if (guard < 0) return NULL;
    const char *problem = engine->guards[guard].problem;
    return SAY(engine, "guard %s: %s", engine->settings->guards[guard].name,
               problem ? problem : "no reading yet");
}

static const char *describe_hindrance(struct engine *engine) {
    switch (engine->hindrance) {
    case WAIT_PAUSED: return SAY(engine, "%s; relight resume goes on", engine->kept->pause);
    case WAIT_HOOK: return "a hook is running";
    case WAIT_SITE: return engine->site_hold;
    case WAIT_SUSPEND: return suspend_explain(engine);
    case WAIT_BALANCER:
        return SAY(engine, "the balancer cannot be read: %s",
                   engine->balancer.problem ? engine->balancer.problem : "no answer yet");
    case WAIT_AUTHORITY: return describe_authority(engine);
    case WAIT_COMMON_CAUSE: return status_common_cause(engine);
    case WAIT_DOUBT:
        if (most_turn_us_away(engine)) return status_turned_away(engine);
        return SAY(engine, "%u of %u hosts are in doubt, so the fault may be ours",
                   engine->count[TALLY_DOUBT], engine->host_count);
    case WAIT_GUARD: return describe_guard(engine, FLOW_STARTS);
    default:
        return SAY(engine, "looking at the fleet: %u of %u hosts to go",
                   engine->count[TALLY_UNSURVEYED], engine->host_count);
    }
}

static const char *describe_traffic(struct engine *engine, const struct cell_run *cell) {
    const uint32_t share = cell->ramp.share_percent, blocked = ramp_blocked_step(engine, cell);
    if (ramp_is_looking(engine, cell))
        return SAY(engine, "traffic is shed to %u%%; seeing which hosts recover by themselves",
                   share);
    if (blocked > 0)
        return SAY(engine, "traffic is at %u%%, and %u%% needs more hosts", share, blocked);
    const char *held = describe_guard(engine, FLOW_TRAFFIC);
    if (!held) held = pressure_problem(engine, FLOW_TRAFFIC);
    if (held) return SAY(engine, "traffic stays at %u%%: %s", share, held);
    if (cell->ramp.problem)
        return SAY(engine, "traffic is at %u%%, and its errors are unknown: %s", share,
                   cell->ramp.problem);
    return SAY(engine, "traffic is at %u%%, and is held there to see that it is clean", share);
}

/* With nothing in flight, these may be all that the cell waits for. NULL if there are none. */
static const char *name_hosts_that_others_hold(struct engine *engine, const struct cell_run *cell) {
    if (cell->count[TALLY_IN_FLIGHT] > 0) return NULL;
    const char **names = (const char **)arena_new(&engine->scratch, cell->size, sizeof *names);
    size_t count = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        if (host->kept->absence == ABSENCE_FOREIGN) names[count++] = host_name(engine, host->id);
    }
    return count > 0 ? outbox_fold(engine, names, count) : NULL;
}

static const char *describe_floor(struct engine *engine, const struct cell_run *cell) {
    if (cell->count[TALLY_ONE_WITNESS] > 0)
        return SAY(engine,
                   "a second witness against %u hosts that fail our probes but carry traffic "
                   "(%u carry, %u must stay); --broken is one",
                   cell->count[TALLY_ONE_WITNESS], cell->count[TALLY_CARRYING], cell->setup->floor);
    const char *need =
        group_describe(&engine->scratch, cell->refused_by ? cell->refused_by : cell->group);
    const char *held = name_hosts_that_others_hold(engine, cell);
    return held ? SAY(engine, "%s; someone else has %s out of the balancer", need, held) : need;
}

static const char *describe_limit(struct engine *engine, const struct cell_run *cell,
                                  enum wait_kind kind) {
    const uint32_t warm = cell->count[TALLY_WARM];
    switch (kind) {
    case WAIT_RATE:
    case WAIT_STRAIN: return pace_describe(engine, cell);
    case WAIT_GUARD: return describe_guard(engine, FLOW_ADMISSIONS);
    case WAIT_COHORT:
        return SAY(engine,
                   "gathering enough warm hosts to carry the waiting traffic together (%u so far)",
                   warm);
    case WAIT_CANARY: return "the canary";
    case WAIT_PEERS:
        return "the hosts that are being started, since the failing ones may lack only them";
    case WAIT_FLOOR: return describe_floor(engine, cell);
    case WAIT_BATCH: return SAY(engine, "the batch of %u", pace_batch(engine, cell));
    case WAIT_WINDOW:
        return SAY(engine, "warm-ups slowed down, so only %u run at once", cell->window->limit);
    case WAIT_HEADROOM: return SAY(engine, "room for another peer: %s", capacity_problem(engine));
    case WAIT_AUTHORITY: return describe_authority(engine);
    case WAIT_BALANCER: return "a fresh reading of the balancer";
    case WAIT_REST: return "an earlier cell, which has work again";
    case WAIT_TRAFFIC: return describe_traffic(engine, cell);
    default: return NULL;
    }
}

static const struct cell_run *leading_cell(const struct engine *engine) {
    const struct cell_run *leading = NULL;
    for (const struct cell_run *cell = NULL; (cell = next_stirred_cell(engine, cell));) {
        if (cell->phase == CELL_WAITING || cell->phase == CELL_ENDED) continue;
        if (!leading || cell->count[TALLY_TO_DO] + cell->count[TALLY_IN_FLIGHT] >
                            leading->count[TALLY_TO_DO] + leading->count[TALLY_IN_FLIGHT])
            leading = cell;
    }
    return leading;
}

const char *status_waiting(struct engine *engine, enum wait_kind *kind) {
    *kind = engine->hindrance;
    if (*kind != WAIT_NOTHING) return describe_hindrance(engine);
    const struct cell_run *cell = leading_cell(engine);
    const char *unwell = cell ? NULL : cluster_explain_health(engine);
    if (unwell) {
        *kind = WAIT_CLUSTER;
        return unwell;
    }
    if (!cell) {
        *kind = engine->now_ms < engine->kept->rest_until_ms ? WAIT_REST : WAIT_NOTHING;
        return *kind == WAIT_REST ? SAY(engine, "resting between cells until %s",
                                        time_text(engine->kept->rest_until_ms).text)
                                  : "nothing";
    }
    enum wait_kind host_kind = WAIT_NOTHING;
    const char *id =
        engine->in_flight.count > 0
            ? describe_host(engine, &engine->hosts[engine->in_flight.entries[0].id], &host_kind)
            : NULL;
    *kind = cell->admit_wait != WAIT_NOTHING ? cell->admit_wait : cell->start_wait;
    if (*kind == WAIT_NOTHING && !id && cell->ramp.is_active) *kind = WAIT_TRAFFIC;
    const char *limit = *kind == WAIT_FLOOR ? cluster_explain(engine, cell, kind) : NULL;
    if (!limit) limit = describe_limit(engine, cell, *kind);
    if (limit && engine->cell_count > 1)
        limit = SAY(engine, "cell %s: %s", cell_name(engine, cell), limit);
    if (limit)
        return id && cell->admit_wait == WAIT_NOTHING ? SAY(engine, "%s; %s", limit, id) : limit;
    if (id) {
        *kind = host_kind;
        return id;
    }
    *kind = cell->phase == CELL_ACTIVE ? WAIT_DOUBT : WAIT_HOOK;
    if (*kind == WAIT_HOOK)
        return SAY(engine, "a hook is running for cell %s", cell_name(engine, cell));
    if (cell->count[TALLY_UNSURE] > 0)
        return SAY(engine, "%u hosts that are neither good nor broken", cell->count[TALLY_UNSURE]);
    *kind = WAIT_BALANCER;
    return "the balancer to confirm the last changes";
}

void status_advance(struct engine *engine, bool is_final) {
    if (!is_final && !run_await(engine, engine->status_ms + poll_ms(engine))) return;
    engine->status_ms = engine->now_ms;
    wake_run_at(engine, engine->now_ms + poll_ms(engine));
    if (is_surveyed(engine)) status_sample(engine, is_final);
    if (is_final) return;

    enum wait_kind kind = WAIT_NOTHING;
    const char *line = status_waiting(engine, &kind);
    const bool is_new_line = !text_equal(line, engine->waiting_line) &&
                             engine->now_ms >= engine->waiting_ms + slow_interval_ms(engine);
    if (kind == engine->waiting && !is_new_line) return;
    engine->waiting = kind;
    engine->waiting_ms = engine->now_ms;
    memory_replace(&engine->waiting_line, line);
    outbox_record(engine, NULL, NULL, (struct fact){FACT_WAITING, .reason = line, .waiting = kind});
}
