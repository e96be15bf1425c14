#include "engine/run/readings.h"

#include "engine/capacity.h"
#include "engine/cell/ramp.h"
#include "engine/host/clients.h"
#include "engine/host/health.h"
#include "engine/host/member.h"
#include "engine/host/orders.h"
#include "engine/host/restart.h"
#include "engine/host/rotation.h"
#include "engine/host/soak.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"
#include "engine/valves/pressure.h"
#include "engine/valves/symptoms.h"

/* A glance that shows any change is followed by a whole look. */
static void receive_glance(struct engine *engine, struct host_run *host,
                           const struct host_look *look) {
    if (look->probes.verdict == VERDICT_FAIL && look->probes.contact == CONTACT_ANSWERED) {
        host->health.at_ms = engine->now_ms;
    } else {
        host->look.glances = GLANCES_IN_A_ROW;
        looks_ask_now(engine, host);
    }
}

/* A host that did not fit on its machine is looked at like any other, and then asks again. */
static void review_room(struct engine *engine, struct host_run *host) {
    if (!host->lacks_room || (host->health.is_stopped && !capacity_fits_machine(engine, host)))
        return;
    host->lacks_room = false;
    tally_recount(engine, host);
}

void readings_receive_look(struct engine *engine, const struct event *event) {
    struct host_run *host = &engine->hosts[event->ticket.host];
    const struct host_look *look = event->look;
    const enum look_kind kind = host->look.kind;
    REQUIRE(kind != LOOKING_NOT);
    host->look.kind = LOOKING_NOT;
    wake_host(engine, host);
    if (event->ticket.serial <= engine->void_through) return;
    if (kind == LOOKING_GLANCE) {
        receive_glance(engine, host, look);
        return;
    }

    const bool was_relied = counts_as(host, TALLY_RELIED);
    const bool was_peer = counts_as(host, TALLY_PEER);
    const bool was_silent_peer = host->health.serial != 0 &&
                                 host->health.contact == CONTACT_SILENT && !host->health.is_stopped;
    health_note(engine, host, look, event->ticket.serial);
    member_note_look(engine, host, look);
    if (look->evidence && host->kept->state == HOST_DRAINING && is_broken(host))
        memory_replace(&host->health.evidence, look->evidence);
    /* The host may know of a member that joined since we last asked. */
    if (look->map.verdict == VERDICT_FAIL) poll_hasten(&engine->authority, engine->now_ms);
    host->health.is_of_new_process = kind == LOOKING_IDENTITY_FIRST &&
                                     host->kept->state == HOST_RESTARTING &&
                                     restart_is_proven(engine, host);
    if (engine->settings->has_request_counts) {
        clients_note_counts(engine, host, look->requests);
        if (is_in(host, HOSTS_ADMITTED)) clients_close_round(engine, host->peer_set);
    }
    clients_forget_stale_failures(engine, host);
    if (host->health.is_of_new_process) capacity_forget_process(engine, host);
    tally_recount(engine, host);
    if (!was_peer && counts_as(host, TALLY_PEER)) capacity_note_self_start(engine);
    if (was_silent_peer && host->health.is_stopped) capacity_note_false_peer(engine);
    capacity_note(engine, host, look);
    review_room(engine, host);
    symptoms_note_look(engine, host, look, was_relied);
    if (host->kept->state == HOST_SOAKING) soak_note_look(engine, host, look);
}

static void receive_balancer(struct engine *engine, const struct event *event) {
    const bool was_fresh = balancer_is_fresh(engine);
    const enum verdict before = engine->balancer.verdict;
    poll_note_answer(engine, &engine->balancer, event,
                     event->balancer.ok ? VERDICT_PASS : VERDICT_UNKNOWN, "the balancer",
                     "holds the run");
    for (uint32_t index = 0; index < engine->awaiting_count; index++) {
        struct host_run *host = &engine->hosts[engine->awaiting[index]];
        host->rotation.awaits_reading = false;
        wake_host(engine, host);
    }
    engine->awaiting_count = 0;
    for (host_id id = 0; id < engine->host_count && engine->balancer.verdict != before; id++) {
        if (is_in_flight(&engine->hosts[id])) wake_host(engine, &engine->hosts[id]);
    }
    if (!event->balancer.ok) return;

    if (event->balancer.reloaded) {
        outbox_notice(engine, NULL, NULL, "a balancer has reloaded; setting again what it forgot");
        for (host_id id = 0; id < engine->host_count; id++)
            orders_note_reload(engine, &engine->hosts[id]);
    }
    for (size_t index = 0; index < event->balancer.change_count; index++) {
        const struct server_change *change = &event->balancer.changes[index];
        orders_note_view(engine, &engine->hosts[change->host], &change->view);
        stir_cell(engine, engine->hosts[change->host].cell);
    }
    if (peer_sets_part(engine)) clients_note_parting(engine);
    if (!was_fresh || engine->settings->traffic) stir_cells(engine);
    for (struct cell_run *cell = NULL; (cell = next_stirred_cell(engine, cell));) {
        if (!engine->settings->has_request_counts) {
            for (struct peer_set *set = &cell->peer_sets; set; set = set->next)
                clients_close_round(engine, set);
        }
        const uint32_t relied = cell->count[TALLY_RELIED];
        if (relied > 0)
            pacer_note_check_time(&cell->pacer, (double)cell->check_ms_sum / relied, relied);
        if (event->balancer.traffic)
            ramp_note_traffic(engine, cell, &event->balancer.traffic[cell->id],
                              event->balancer.reloaded);
        if (!was_fresh) wake_cell(engine, cell);
    }
}

static void receive_guard(struct engine *engine, const struct event *event) {
    const struct guard_rule *rule = &engine->settings->guards[event->ticket.index];
    struct poll *poll = &engine->guards[event->ticket.index];
    const enum verdict before = poll->verdict;
    const double limit = pressure_limit(engine, event->ticket.index);
    const bool had_room = poll->pressure < PRESSURE_TARGET * limit;
    /* The last controller may have been holding for it, and its value went with that controller. */
    const bool may_be_at_limit = engine->is_resumed && poll->serial == 0;
    poll_note_answer(engine, poll, event, event->verdict,
                     SAY(engine, "%s %s", guard_noun(rule), rule->name),
                     rule->limit > 0 && !may_be_at_limit ? "is unknown, so the pace stays as it is"
                                                         : "holds the run");
    if (may_be_at_limit) poll->pressure = limit;
    if (poll->verdict == VERDICT_PASS) poll->pressure = event->pressure;
    if (poll->verdict != before || had_room != (poll->pressure < PRESSURE_TARGET * limit))
        wake_cells(engine);
}

void readings_receive_poll(struct engine *engine, const struct event *event) {
    if (event->kind == EVENT_BALANCER_READ) {
        receive_balancer(engine, event);
    } else if (event->kind == EVENT_AUTHORITY_READ) {
        poll_note_answer(engine, &engine->authority, event, event->verdict, "the authority",
                         "holds the run");
    } else {
        receive_guard(engine, event);
    }
}
