#include "engine/host/rotation.h"

#include <stdlib.h>

#include "base/text.h"
#include "engine/host/health.h"
#include "engine/host/lifecycle.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/pacing/symptoms.h"
#include "engine/reads/polls.h"

enum { ORDER_ATTEMPTS = 5 };

void rotation_set_absence(struct engine *engine, struct host_run *host, enum absence absence,
                          const char *reason) {
    if (host->rotation.absence == absence) return;
    host->rotation.absence = absence;
    struct fact *fact = outbox_record(engine, FACT_ABSENCE, NULL, host, reason);
    fact->absence.by = absence;
    if (absence == ABSENCE_HELD || absence == ABSENCE_RETIRED)
        fact->absence.memo = outbox_keep(engine, host->rotation.memo);
}

void rotation_take_charge(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    const bool is_ours = rotation->absence == ABSENCE_HELD || rotation->absence == ABSENCE_RETIRED;
    /* Once a host is back in others' hands, they may have changed it. */
    if (host->has_prior &&
        (is_ours || rotation->has_want || text_equal(rotation->memo, rotation->view.memo)))
        return;
    if (!is_ours) {
        memory_replace(&rotation->memo, rotation->view.memo);
        rotation->prior_open_servers = rotation->view.open_servers;
    }
    if (!host->has_prior) host->was_broken = health_is_broken(host) || is_recovery(engine);
    host->has_prior = true;
    struct fact *fact = outbox_record(engine, FACT_PRIOR, NULL, host, NULL);
    fact->prior.memo = outbox_keep(engine, rotation->memo);
    fact->prior.identity =
        host->health.has_identity ? outbox_keep(engine, host->health.identity) : NULL;
    fact->prior.open_servers = rotation->prior_open_servers;
    fact->prior.was_broken = host->was_broken;
}

void rotation_want(struct engine *engine, struct host_run *host, enum server_want want,
                   uint32_t weight_percent) {
    struct rotation *rotation = &host->rotation;
    if (!has_balancer(engine)) return;
    if (!engine->settings->balancer.has_hold && want != WANT_SERVE) want = WANT_DRAIN;
    const bool is_same_want = rotation->has_want && rotation->want == want;
    if (is_same_want && rotation->weight_percent == weight_percent) return;
    if (want != WANT_SERVE && rotation->absence == ABSENCE_FOREIGN)
        rotation->saw_foreign_hold = false;
    if (want != WANT_SERVE && rotation->absence != ABSENCE_RETIRED)
        rotation_set_absence(engine, host, ABSENCE_HELD, NULL);
    const bool was_serving =
        rotation->is_queued || (rotation->is_sending && rotation->want == WANT_SERVE);
    rotation->is_queued = was_serving && want != WANT_SERVE;
    rotation->has_want = true;
    rotation->want = want;
    rotation->weight_percent = weight_percent;
    rotation->is_stale = rotation->is_sending;
    rotation->is_sent = false;
    rotation->is_confirmed = rotation->is_confirmed && is_same_want;
    rotation->saw_open = rotation->saw_open && is_same_want;
    rotation->failures = 0;
    rotation->wanted_ms = rotation->retry_ms = engine->now_ms;
    tally_recount(engine, host);
    wake_host(engine, host);
}

void rotation_hold(struct engine *engine, struct host_run *host) {
    rotation_want(engine, host, WANT_HOLD, 100);
}
void rotation_put_back(struct engine *engine, struct host_run *host) {
    rotation_want(engine, host, WANT_SERVE, 100);
}

bool rotation_is_settled(const struct engine *engine, const struct host_run *host) {
    return !has_balancer(engine) ||
           (host->rotation.has_want && host->rotation.is_sent && host->rotation.is_confirmed);
}

bool rotation_is_open(const struct host_run *host) {
    return host->rotation.view.open_servers >= count_max(1, host->rotation.prior_open_servers);
}

static bool is_as_wanted(const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->want == WANT_SERVE) return rotation_is_open(host);
    if (rotation->want == WANT_HOLD) return rotation->view.open_servers == 0;
    return rotation->view.open_servers == 0 &&
           (rotation->want == WANT_DRAIN || rotation->view.admin == ADMIN_DRAINED);
}

static void send_order(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    struct fact *intent = outbox_record(engine, FACT_INTENT, NULL, host, NULL);
    intent->change.kind = (enum change_kind)rotation->want;
    intent->change.percent = rotation->weight_percent;
    struct action *action = outbox_ask(engine, ACTION_SET_SERVER, NULL, host);
    action->ticket.index = rotation->want;
    action->server.want = rotation->want;
    action->server.weight_percent = rotation->weight_percent;
    action->server.memo = outbox_keep(engine, rotation->memo);
    rotation->sent_percent = rotation->weight_percent;
    rotation->may_be_held = rotation->may_be_held || rotation->want == WANT_HOLD;
    rotation->is_sending = true;
    rotation->is_stale = false;
}

static void give_up(struct engine *engine, struct host_run *host, const char *problem) {
    struct rotation *rotation = &host->rotation;
    const bool was_returning = rotation->want == WANT_SERVE || rotation->want == WANT_STANDBY;
    const bool is_untouched = host->state == HOST_DRAINING && host->was_useful;
    const char *reason =
        SAY(engine, "the balancer would not %s: %s", was_returning ? "take it back" : "take it out",
            problem ? problem : "no reason given");
    rotation->has_want = false;
    if (host->state == HOST_FAILED || host->state == HOST_SKIPPED || engine->ending.has_given_up) {
        (void)outbox_record(engine, FACT_NOTICE, NULL, host, reason);
    } else {
        lifecycle_fail(engine, host, is_untouched ? AFTERWARDS_PUT_BACK : AFTERWARDS_LEAVE, reason);
    }
}

void rotation_note_outcome(struct engine *engine, struct host_run *host,
                           const struct event *event) {
    struct rotation *rotation = &host->rotation;
    struct fact *fact = outbox_record(engine, FACT_OUTCOME, NULL, host, event->problem);
    fact->change.kind = (enum change_kind)event->ticket.index;
    fact->change.percent = rotation->sent_percent;
    fact->change.outcome = event->outcome;
    rotation->is_sending = false;
    rotation->sent_serial = engine->serial;
    wake_host(engine, host);
    if (rotation->is_stale && event->outcome != OUTCOME_OK && event->ticket.index == rotation->want)
        rotation->retry_ms = retry_time_ms(engine, 1);
    if (rotation->is_stale || !rotation->has_want) return;
    rotation->is_sent = event->outcome == OUTCOME_OK;
    if (rotation->is_sent) {
        rotation->retry_ms = retry_time_ms(engine, ORDER_ATTEMPTS);
        return;
    }
    if (rotation->failures < UINT8_MAX) rotation->failures++;
    rotation->retry_ms = retry_time_ms(engine, rotation->failures);
    /* A balancer that is away, or slow to drain, is no fault of the host's. */
    const bool may_come_round =
        engine->balancer.verdict != VERDICT_PASS ||
        (rotation->want <= WANT_HOLD &&
         engine->now_ms < rotation->wanted_ms + engine->settings->drain.timeout_ms);
    if (rotation->failures >= ORDER_ATTEMPTS && (!may_come_round || engine->ending.has_given_up))
        give_up(engine, host, event->problem);
}

/* With no want of ours, the balancer's word decides who has the host out. */
static void follow_view(struct engine *engine, struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->absence == ABSENCE_RETIRED || rotation->is_sending || host->is_resumed) return;
    /* The last controller's order to drain it may still be on its way. */
    if (rotation->absence == ABSENCE_HELD && host->state == HOST_DRAINING) return;
    if (rotation->absence == ABSENCE_HELD ? rotation_is_open(host)
                                          : rotation->view.open_servers > 0) {
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
    } else if (rotation->absence == ABSENCE_NONE) {
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, TAKEN_BY_OTHERS);
    }
}

static bool was_taken_by_others(const struct engine *engine, const struct host_run *host) {
    const struct rotation *rotation = &host->rotation;
    if (rotation->want == WANT_SERVE && (rotation->saw_open || rotation->saw_foreign_hold) &&
        rotation->view.open_servers == 0)
        return true;
    if (!rotation->is_confirmed || rotation->is_sending ||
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
    host->rotation.has_want = false;
    if (host->rotation.view.open_servers == 0)
        rotation_set_absence(engine, host, ABSENCE_FOREIGN, reason);
    if (is_in_flight(host)) lifecycle_move(engine, host, HOST_SKIPPED, reason);
}

static void confirm(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    if (is_as_wanted(host)) {
        rotation->is_confirmed = true;
        if (rotation->want != WANT_HOLD && rotation->view.admin != ADMIN_HELD)
            rotation->may_be_held = false;
        rotation->saw_drained = rotation->view.admin == ADMIN_DRAINED;
        if (rotation->want != WANT_SERVE) return;
        rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
        if (!is_in_flight(host) && rotation->weight_percent == 100) rotation->has_want = false;
    } else if (rotation->is_confirmed) {
        (void)outbox_record(
            engine, FACT_NOTICE, NULL, host,
            "it is back in the balancer, though we hold it out; taking it out again");
        rotation_note_reload(engine, host);
    } else if (host_time_has_come(engine, host,
                                  rotation->wanted_ms + engine->settings->drain.timeout_ms +
                                      grace_ms(engine))) {
        give_up(engine, host, "it accepts the change, but does not show it");
    } else if (host_time_has_come(engine, host, rotation->retry_ms)) {
        send_order(engine, host);
    } else {
        polls_await_balancer(engine, host, TIME_NEVER);
    }
}

void rotation_advance(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    if (!has_balancer(engine) || rotation->is_sending) return;
    const bool is_readable = balancer_is_read(engine);
    if (!rotation->has_want) {
        if (is_readable) follow_view(engine, host);
    } else if (is_readable && was_taken_by_others(engine, host)) {
        cede(engine, host);
    } else if (!rotation->is_sent) {
        if (host_time_has_come(engine, host, rotation->retry_ms)) send_order(engine, host);
    } else if (is_readable && engine->balancer.serial > rotation->sent_serial) {
        confirm(engine, host);
    } else if (engine->ending.has_given_up && engine->balancer.bad_since_ms > 0) {
        if (rotation->want == WANT_SERVE && rotation->weight_percent < 100) {
            rotation_put_back(engine, host);
            return;
        }
        if (rotation->want == WANT_SERVE) rotation_set_absence(engine, host, ABSENCE_NONE, NULL);
        rotation->has_want = false;
    } else {
        polls_await_balancer(engine, host, engine->now_ms);
    }
}

void rotation_note_reload(struct engine *engine, struct host_run *host) {
    struct rotation *rotation = &host->rotation;
    if (!rotation->has_want) return;
    rotation->is_stale = rotation->is_sending;
    rotation->is_sent = false;
    rotation->is_confirmed = rotation->is_confirmed && rotation->want == WANT_SERVE;
    rotation->wanted_ms = rotation->retry_ms = engine->now_ms;
    host->quiet_since_ms = 0;
    tally_recount(engine, host);
    wake_host(engine, host);
}

void rotation_note_view(struct engine *engine, struct host_run *host,
                        const struct server_view *view) {
    struct rotation *rotation = &host->rotation;
    const struct server_view before = rotation->view;
    const bool was_useful = counts_as(host, TALLY_USEFUL);
    if (!text_equal(rotation->view_memo, view->memo))
        memory_replace(&rotation->view_memo, view->memo);
    rotation->view = *view;
    rotation->view.memo = rotation->view_memo;
    if (before.servers > 0 && before.admin != view->admin)
        rotation->saw_foreign_hold = view->admin == ADMIN_HELD && !rotation->may_be_held &&
                                     engine->settings->balancer.has_hold;
    if (rotation->has_want && rotation->want == WANT_SERVE && !rotation->is_stale &&
        before.servers > 0 && before.open_servers == 0)
        rotation->saw_open = rotation->saw_open || view->open_servers > 0;
    tally_recount(engine, host);
    if (was_useful && before.servers > 0) symptoms_note_view(engine, host, &before);
    if (before.check != view->check || before.admin != view->admin ||
        before.open_servers != view->open_servers || before.servers == 0 ||
        (host->state == HOST_DRAINING && before.sessions != view->sessions))
        wake_host(engine, host);
}
