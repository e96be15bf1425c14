#include "engine/host/orders.h"

#include "base/text.h"
#include "engine/host/clients.h"
#include "engine/host/moves.h"
#include "engine/host/rotation.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/reads/polls.h"
#include "engine/timers.h"
#include "engine/valves/herd.h"
#include "engine/valves/symptoms.h"

enum { ORDER_ATTEMPTS = 5 };

static bool is_as_wanted(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->want == WANT_SERVE) return rotation_is_open(host);
    if (rotation->want == WANT_HOLD) return rotation->view.open_servers == 0;
    return rotation->view.open_servers == 0 &&
           (rotation->want == WANT_DRAIN || rotation->view.admin == ADMIN_DRAINED);
}

struct refusal orders_refusal(const struct engine *engine, const struct host_run *host) {
    /* A host that has left the traffic already is lost to the floor either way. */
    const bool would_leave =
        host->rotation.leaving == LEAVING_IF_SPARED && host->rotation.view.open_servers > 0;
    return would_leave ? may_disrupt(engine, host, DISRUPT_TAKE_OUT) : (struct refusal){0};
}

/* While the order to take it out had to wait, the host may have come round or others have gone. */
static void take_order_back(struct engine *engine, struct host_run *host, struct refusal refusal) {
    rotation_put_back(engine, host);
    if (host->kept->state == HOST_DRAINING)
        host_move(engine, host, HOST_PENDING, refusal_text(refusal));
    if (host->kept->state == HOST_FAILED)
        heap_set(&host->cell->leaving, host->index, engine->now_ms);
}

/* Where any order would have the balancer trust its dead servers again, they leave with it. */
static void take_out_the_dead(struct engine *engine) {
    if (!engine->settings->balancer.forgets_checks || !engine->policy.picks_broken ||
        is_ending(engine) || engine->cleared_serial == engine->balancer.serial)
        return;
    engine->cleared_serial = engine->balancer.serial;
    for (host_id id = 0; id < engine->host_count; id++) {
        struct host_run *host = &engine->hosts[id];
        if (host->kept->state == HOST_PENDING && host->setup->is_selected && !has_want(host) &&
            host->rotation.view.open_servers > 0 && host->rotation.view.check == CHECK_DOWN &&
            host->health.probes != VERDICT_PASS && !host->is_unreconciled &&
            (!engine->setup->only_stopped || has_no_process(host)))
            (void)host_take_out(engine, host);
    }
}

static void send_order(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    const struct refusal refusal = orders_refusal(engine, host);
    if (refusal.kind != WAIT_NOTHING) take_order_back(engine, host, refusal);
    REQUIRE(rotation->wire == WIRE_IDLE && has_want(host));
    take_out_the_dead(engine);
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_INTENT, .change = {.kind = (enum change_kind)rotation->want,
                                                        .percent = rotation->weight_percent}});
    struct action *action = outbox_ask(engine, ACTION_SET_SERVER, NULL, host);
    action->ticket.index = rotation->want;
    action->server.want = rotation->want;
    action->server.weight_percent = rotation->weight_percent;
    action->server.memo = outbox_keep(engine, host->kept->prior.memo);
    rotation->sent_percent = rotation->weight_percent;
    rotation->may_be_held = rotation->may_be_held || rotation->want == WANT_HOLD;
    rotation->wire = WIRE_CURRENT;
}

static void give_up(struct engine *engine, struct host_run *host, const char *problem) {
    struct rotation *rotation = &host->rotation;
    const bool was_returning = rotation->want == WANT_SERVE || rotation->want == WANT_STANDBY;
    const bool is_untouched =
        host->kept->state == HOST_DRAINING && host->kept->left_as != WORTH_NONE;
    const char *reason =
        SAY(engine, "the balancer would not %s: %s", was_returning ? "take it back" : "take it out",
            problem ? problem : "no reason given");
    rotation_set_aim(host, AIM_NONE);
    if (is_in(host, HOSTS_DROPPED) || engine->ending.has_given_up) {
        outbox_notice(engine, NULL, host, reason);
    } else {
        host_fail(engine, host, is_untouched ? AFTERWARDS_PUT_BACK : AFTERWARDS_LEAVE, reason);
    }
}

void orders_note_outcome(struct engine *engine, struct host_run *host, const struct event *event) {
    struct rotation *rotation = &host->rotation;
    REQUIRE(rotation_is_sending(host));
    const bool is_stale = rotation->wire == WIRE_STALE;
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_OUTCOME, .reason = event->problem,
                                .change = {(enum change_kind)event->ticket.index,
                                           rotation->sent_percent, .outcome = event->outcome}});
    rotation->wire = WIRE_IDLE;
    rotation->sent_serial = engine->serial;
    if (event->outcome == OUTCOME_OK && event->ticket.index == WANT_SERVE)
        rotation->obeyed_percent = rotation->sent_percent;
    wake_host(engine, host);
    if (is_stale && event->outcome != OUTCOME_OK && event->ticket.index == rotation->want)
        rotation->retry_ms = retry_time_ms(engine, 1);
    if (is_stale || !has_want(host)) return;
    const bool was_met = rotation_is_confirmed(host);
    if (event->outcome == OUTCOME_OK) {
        rotation_set_aim(host, was_met ? AIM_MET : AIM_SENT);
        rotation->retry_ms = retry_time_ms(engine, ORDER_ATTEMPTS);
        return;
    }
    rotation_set_aim(host, was_met ? AIM_RENEWED : AIM_OWED);
    if (rotation->leaving == LEAVING_FREELY) rotation->leaving = LEAVING_IF_SPARED;
    if (rotation->failures < UINT8_MAX) rotation->failures++;
    rotation->retry_ms = retry_time_ms(engine, rotation->failures);
    /* A balancer that is away, or slow to drain, is no fault of the host's. */
    const bool may_come_round =
        engine->balancer.verdict != VERDICT_PASS ||
        ((rotation->want == WANT_DRAIN || rotation->want == WANT_HOLD) &&
         engine->now_ms < rotation->wanted_ms + engine->settings->drain.timeout_ms);
    if (rotation->failures >= ORDER_ATTEMPTS && (!may_come_round || engine->ending.has_given_up))
        give_up(engine, host, event->problem);
}

/* With no want of ours, the balancer's word decides who has the host out. */
static void follow_view(struct engine *engine, struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (host->kept->absence == ABSENCE_RETIRED || rotation_is_sending(host) ||
        host->is_unreconciled)
        return;
    if (rotation->view.has_old_hold && host->kept->absence != ABSENCE_HELD &&
        host->setup->is_selected && !is_in(host, HOSTS_OUT)) {
        rotation_take_charge(engine, host);
        rotation_put_back(engine, host);
        return;
    }
    /* The last controller's order to drain it may still be on its way. */
    if (host->kept->absence == ABSENCE_HELD && host->kept->state == HOST_DRAINING) return;
    if (host->kept->absence == ABSENCE_HELD ? rotation_is_open(host)
                                            : rotation->view.open_servers > 0) {
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
    } else if (host->kept->absence == ABSENCE_NONE && !rotation->view.has_old_hold) {
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, TAKEN_BY_OTHERS);
    }
}

static bool was_taken_by_others(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->view.has_old_hold) return false;
    if (rotation->want == WANT_SERVE && (rotation->saw_open || rotation->saw_foreign_hold) &&
        rotation->view.open_servers == 0)
        return true;
    if (!rotation_is_confirmed(host) || rotation_is_sending(host) ||
        engine->balancer.serial <= rotation->sent_serial)
        return false;
    if (rotation->want == WANT_SERVE) return !rotation_is_open(host);
    return engine->settings->balancer.has_hold && rotation->want != WANT_HOLD &&
           rotation->view.admin == ADMIN_HELD && rotation->saw_drained;
}

static void cede(struct engine *engine, struct host_run *host) {
    const char *reason = TAKEN_BY_OTHERS;
    if (host->rotation.weight_percent < 100)
        reason = SAY(engine, "%s, at %u%% of its weight", reason, host->rotation.weight_percent);
    rotation_set_aim(host, AIM_NONE);
    if (host->rotation.view.open_servers == 0)
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, reason);
    if (is_in_flight(host)) host_move(engine, host, HOST_SKIPPED, reason);
}

static void confirm(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    if (is_as_wanted(host)) {
        rotation_set_aim(host, AIM_MET);
        if (rotation->want != WANT_HOLD && rotation->view.admin != ADMIN_HELD)
            rotation->may_be_held = false;
        rotation->saw_drained = rotation->view.admin == ADMIN_DRAINED;
        if (rotation->want != WANT_SERVE) return;
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
        if (!is_in_flight(host) && rotation->weight_percent == 100)
            rotation_set_aim(host, AIM_NONE);
    } else if (rotation_is_confirmed(host)) {
        outbox_notice(engine, NULL, host,
                      "it is back in the balancer, though we hold it out; taking it out again");
        orders_note_reload(engine, host);
    } else if (host_await(engine, host,
                          rotation->wanted_ms + engine->settings->drain.timeout_ms +
                              grace_ms(engine))) {
        give_up(engine, host, "it accepts the change, but does not show it");
    } else if (host_await(engine, host, rotation->retry_ms)) {
        send_order(engine, host);
    } else {
        polls_await_balancer(engine, host, TIME_NEVER);
    }
}

void orders_advance(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    if (!has_balancer(engine) || rotation_is_sending(host)) return;
    const bool is_readable = balancer_is_read(engine);
    if (!has_want(host)) {
        if (is_readable) follow_view(engine, host);
    } else if (is_readable && was_taken_by_others(engine, host)) {
        cede(engine, host);
    } else if (!rotation_is_sent(host)) {
        if (host_await(engine, host, rotation->retry_ms)) send_order(engine, host);
    } else if (is_readable && engine->balancer.serial > rotation->sent_serial) {
        confirm(engine, host);
    } else if (engine->ending.has_given_up && engine->balancer.bad_since_ms > 0) {
        if (rotation->want == WANT_SERVE && rotation->weight_percent < 100) {
            rotation_put_back(engine, host);
            return;
        }
        if (rotation->want == WANT_SERVE) rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
        rotation_set_aim(host, AIM_NONE);
    } else {
        polls_await_balancer(engine, host, engine->now_ms);
    }
}

void orders_note_reload(struct engine *engine, struct host_run *host) {
    if (!has_want(host)) return;
    rotation_renew(engine, host, is_wanted_in(host));
    host->drain.quiet_since_ms = 0;
    tally_recount(engine, host);
}

void orders_note_view(struct engine *engine, struct host_run *host,
                      const struct server_view *view) {
    struct rotation *rotation = &host->rotation;
    const struct server_view before = rotation->view;
    const bool was_useful = counts_as(host, TALLY_USEFUL);
    if (!text_equal(rotation->view_memo, view->memo))
        memory_replace(&rotation->view_memo, view->memo);
    rotation->view = *view;
    rotation->view.memo = rotation->view_memo;
    rotation->view.places = NULL;
    groups_note_places(engine, host, view);
    if (!engine->settings->has_request_counts) clients_note_counts(engine, host, view->requests);
    /* A balancer's own slow start may outlast pace.stall. */
    if (view->withheld_percent < before.withheld_percent && is_in(host, HOSTS_ADMITTED))
        note_progress(engine, engine->now_ms);
    /* Counts that begin anew are another server's, which may have been open since the last reading.
     */
    if (view->requests.total < before.requests.total) host->drain.quiet_since_ms = 0;
    if (view->has_old_hold && is_wanted_in(host) && rotation->aim == AIM_MET)
        rotation_renew(engine, host, false);
    if (before.servers > 0 && before.admin != view->admin)
        rotation->saw_foreign_hold = view->admin == ADMIN_HELD && !rotation->may_be_held &&
                                     engine->settings->balancer.has_hold;
    if (is_wanted_in(host) && rotation->wire != WIRE_STALE && before.servers > 0 &&
        before.open_servers == 0)
        rotation->saw_open = rotation->saw_open || view->open_servers > 0;
    herd_note_view(engine, host, &before);
    tally_recount(engine, host);
    if (was_useful && before.servers > 0) symptoms_note_view(engine, host, &before);
    if (before.check != view->check || before.admin != view->admin ||
        before.open_servers != view->open_servers || before.servers == 0 ||
        before.down_servers != view->down_servers || before.has_old_hold != view->has_old_hold ||
        (before.withheld_percent == 100) != (view->withheld_percent == 100) ||
        (host->kept->state == HOST_DRAINING && before.sessions != view->sessions))
        wake_host(engine, host);
}
