#include "engine/host/warmup.h"

#include "engine/capacity.h"
#include "engine/halt.h"
#include "engine/host/clients.h"
#include "engine/host/health.h"
#include "engine/host/moves.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"

enum {
    EVIDENT_WAIT_POLLS = 5,  /* Its map lacks no more members than are stopped. */
    GUESSED_WAIT_POLLS = 50, /* It only fails its probes, in a cell where none is ready. */
    GUESSED_WAIT_SOAKS = 3,
};
static const double HOST_TIME_WEIGHT = 0.2;

static void adopt_process(struct engine *engine, struct host_run *host) {
    host->is_flapping = false;
    host->fell_at_load = 0;
    health_forgive(host);
    clients_forget_process(engine, host);
    if (host->health.is_of_new_process && host->health.gate == GATE_NONE) return;
    capacity_forget_process(engine, host);
    /* The look that found it may have read the gates from the process before. */
    looks_expire(engine, host);
}

void warmup_begin(struct engine *engine, struct host_run *host, const char *reason) {
    adopt_process(engine, host);
    host_move(engine, host, HOST_WARMING, reason);
}

void warmup_yield_if_waiting(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    const struct cell_run *cell = host->cell;
    const uint32_t stopped = engine->count[TALLY_TO_START];
    /* A member that lacks its quorum may take a connection, and then say nothing. */
    const bool runs = health->contact == CONTACT_ANSWERED ||
                      (health->contact == CONTACT_SILENT && host->was_stopped);
    if (host->has_yielded || stopped == 0 || !runs) return;
    if (health->gate == GATE_HEADROOM || (health->wrong_maps > 0 && !health->lacks_only_members))
        return;

    const bool is_evident = health->wrong_maps > 0 && health->held > 0 && health->missing > 0 &&
                            health->missing <= stopped + engine->count[TALLY_IN_SLOT];
    const bool is_likely =
        health->probes != VERDICT_PASS &&
        cell->count[TALLY_RELIED] + cell->count[TALLY_WARM] + cell->count[TALLY_SOAKING] == 0;
    if (!is_evident && !is_likely) return;
    const int64_t guess_ms =
        ms_max(GUESSED_WAIT_POLLS * poll_ms(engine), GUESSED_WAIT_SOAKS * soak_ms(engine));
    const int64_t patience_ms =
        ms_min(engine->settings->warmup.timeout_ms / 2,
               is_evident ? EVIDENT_WAIT_POLLS * poll_ms(engine) : guess_ms);
    if (!host_await(engine, host, host->progress_ms + patience_ms)) return;
    if (is_evident && health->map_at_ms < host->progress_ms + patience_ms) return;
    /* The next host starts only once this one's use is known. */
    const bool awaits_use = !host->is_idle && (watches_resource(engine, RESOURCE_THREADS) ||
                                               watches_resource(engine, RESOURCE_FDS));
    host->is_idle = true;
    if (awaits_use) {
        looks_expire(engine, host);
        looks_ask_now(engine, host);
        return;
    }
    host->has_yielded = true;
    window_forget(cell->window, host->id);
    outbox_notice(engine, NULL, host,
                  "it seems to wait only for stopped peers, so it gives up its slot to them");
    wake_cells(engine);
}

bool warmup_has_timed_out(struct engine *engine, struct host_run *host) {
    const struct warmup_settings *warmup = &engine->settings->warmup;
    /* Neither a peer that is yet to start nor an authority that we cannot read is the host's fault.
     */
    if (host->has_yielded)
        host->progress_ms = ms_max(host->progress_ms, engine->capacity.joined_ms);
    if (watches_map(engine) && engine->authority.verdict != VERDICT_PASS)
        host->progress_ms = ms_max(host->progress_ms, engine->now_ms);
    if (health_is_excused(engine, host)) {
        host->progress_ms = ms_max(host->progress_ms, engine->now_ms);
        return false;
    }
    if (is_in(host, HOSTS_IN_SLOT))
        note_bounded_wait(engine, host->progress_ms, host->progress_ms + warmup->timeout_ms);
    if (host->kept->state == HOST_WARMING &&
        host_await(engine, host, host->state_ms + warmup->max_ms))
        return true;
    return host_await(engine, host, host->progress_ms + warmup->timeout_ms);
}

/* Hosts that fail their clients too may turn us away for a fault of their own, until a restart has
 * been seen not to mend that. */
static bool is_turned_away_as_most_are(const struct engine *engine, const struct host_run *host) {
    if (host->health.complaint != COMPLAINT_TURNED_AWAY) return false;
    uint32_t open = 0, refusing = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        const struct host_run *other = &engine->hosts[id];
        if (other->rotation.view.open_servers == 0 || balancer_check(engine, other) == CHECK_DOWN)
            continue;
        open++;
        refusing += is_failing(other) && other->health.complaint == COMPLAINT_TURNED_AWAY;
    }
    return are_most(refusing, open);
}

static void fail_gates(struct engine *engine, struct host_run *host) {
    if (is_turned_away_as_most_are(engine, host)) {
        halt_at_once(engine,
                     SAY(engine,
                         "most hosts turn our probes away, and %s still does after its restart, so "
                         "the fault is probably in the plan: %s",
                         host_name(engine, host->id), health_problem(host)),
                     ADVICE_ON_PROBES);
        return;
    }
    const enum gate gate = host->health.gate;
    const char *reason =
        SAY(engine, "not warm after %s: %s", duration_text(engine->now_ms - host->state_ms).text,
            health_problem(host));
    if (host->kept->falls.crashes > 0) {
        reason = SAY(engine, "it keeps restarting, and is %s", reason);
    } else if (was_restarted(host) && gate == host->prior_gate &&
               (gate == GATE_HEADROOM || gate == GATE_MAP)) {
        reason = SAY(engine, "it came back to the same %s, so a restart will not fix this: %s",
                     gate == GATE_HEADROOM ? "limit" : "bad map", health_problem(host));
    } else if (was_restarted(host) && gate == GATE_HEADROOM) {
        reason =
            SAY(engine, "even a new process is at its limit, so a restart will not fix this: %s",
                health_problem(host));
    }
    host_fail(engine, host, AFTERWARDS_STAY_OUT, reason);
}

static void learn_from_warmup(struct engine *engine, struct host_run *host) {
    if (!was_restarted(host) || host->kept->goes_again || host->has_yielded) return;
    const double took_ms = (double)(engine->now_ms - host->kept->started_ms);
    engine->host_ms = engine->host_ms > 0
                          ? engine->host_ms + HOST_TIME_WEIGHT * (took_ms - engine->host_ms)
                          : took_ms;

    struct cell_run *cell = host->cell;
    const bool is_shared = !engine->settings->has_store_per_cell;
    const uint32_t before = cell->window->limit, crowd = cell->window->crowd;
    const char *reason = window_note_end(cell->window, host->id, engine->now_ms, poll_ms(engine));
    if (!reason) return;
    const uint32_t size = is_shared ? engine->host_count : cell->size;
    outbox_record_valve(engine, is_shared ? NULL : cell, VALVE_WINDOW,
                        before == WINDOW_OPEN ? crowd : before,
                        count_min(cell->window->limit, size), reason);
    wake_cells(engine);
}

static void note_cure(struct engine *engine, struct host_run *host) {
    const uint32_t failure = host->prior_failure;
    host->prior_failure = 0;
    if (failure == 0 || !was_restarted(host) || is_excusing(engine) || host->health.was_waived)
        return;
    for (size_t index = 0; index < CURES_MAX; index++) {
        if (engine->kept->cures[index].failure == failure) return;
    }
    outbox_record(engine, NULL, host, (struct fact){FACT_CURE, .cure = {failure}});
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].count[TALLY_ONE_WITNESS] > 0) wake_hosts(engine, &engine->cells[id]);
    }
}

void warmup_advance(struct engine *engine, struct host_run *host) {
    const struct health *health = &host->health;
    if (!looks_keep_fresh(engine, host, looks_starting_interval_ms(engine, host->state_ms))) return;
    if (health_has_other_process(host) ||
        (health->has_identity && !host->kept->process && !health_shows_old_process(host))) {
        outbox_record(engine, NULL, host,
                      (struct fact){FACT_NEW_PROCESS, .process = {health->identity}});
        if (host_fail_if_crashing(engine, host, host->kept->falls.crashes)) return;
        adopt_process(engine, host);
        wake_host(engine, host);
        return;
    }
    if (health->gate == GATE_NONE) {
        learn_from_warmup(engine, host);
        note_cure(engine, host);
        host_move(engine, host, HOST_WARM, NULL);
        return;
    }
    if (health->progress > host->high_water) {
        host->high_water = health->progress;
        host->progress_ms = engine->now_ms;
        note_progress(engine, engine->now_ms);
    }
    warmup_yield_if_waiting(engine, host);
    if (warmup_has_timed_out(engine, host)) fail_gates(engine, host);
}
