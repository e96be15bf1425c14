#include "engine/host/rotation.h"

#include "base/text.h"
#include "engine/host/clients.h"
#include "engine/host/tally.h"
#include "engine/outbox.h"
#include "engine/timers.h"

static const unsigned legal_aims[AIM_COUNT] = {
    [AIM_NONE] = BIT(AIM_OWED),
    [AIM_OWED] = BIT(AIM_NONE) | BIT(AIM_SENT),
    [AIM_SENT] = BIT(AIM_NONE) | BIT(AIM_OWED) | BIT(AIM_MET),
    [AIM_MET] = BIT(AIM_NONE) | BIT(AIM_OWED) | BIT(AIM_RENEWED),
    [AIM_RENEWED] = BIT(AIM_NONE) | BIT(AIM_OWED) | BIT(AIM_MET),
};

void rotation_set_aim(struct host_run *host, enum aim aim) {
    struct rotation *rotation = &host->rotation;
    REQUIRE(aim == rotation->aim || (legal_aims[rotation->aim] & BIT(aim)));
    rotation->aim = aim;
    if (aim == AIM_NONE || aim == AIM_MET) rotation->leaving = LEAVING_NOT;
}

void rotation_set_absence(struct engine *engine, struct host_run *host, enum absence absence,
                          const char *reason) {
    if (host->kept->absence == absence) return;
    struct fact fact = {FACT_ABSENCE, .reason = reason, .absence = {.by = absence}};
    if (absence == ABSENCE_HELD || absence == ABSENCE_RETIRED)
        fact.absence.memo = host->kept->prior.memo;
    if (absence == ABSENCE_HELD) fact.absence.was = host->worth;
    outbox_record(engine, NULL, host, fact);
}

void rotation_note_loss(struct engine *engine, const struct host_run *host) {
    const struct kept_host *kept = host->kept;
    if (!host->health.is_cold || host->worth != WORTH_NONE || kept->taken_as == WORTH_NONE ||
        kept->call.stage != CALL_NONE || !is_wanted_out(host))
        return;
    outbox_record(
        engine, NULL, host,
        (struct fact){
            FACT_ABSENCE, .reason = "its process has gone",
            .absence = {.by = ABSENCE_HELD, .memo = kept->prior.memo, .was = WORTH_NONE}});
}

void rotation_take_charge(struct engine *engine, struct host_run *host) {
    const struct server_view *view = &host->rotation.view;
    const struct kept_prior *prior = &host->kept->prior;
    const bool is_ours = is_in_custody(host);
    /* Once a host is back in others' hands, they may have changed it. */
    if (prior->is_noted && (is_ours || has_want(host) || text_equal(prior->memo, view->memo)))
        return;
    const bool is_first = !prior->is_noted;
    const struct requests baseline = clients_baseline(host);
    outbox_record(
        engine, NULL, host,
        (struct fact){FACT_PRIOR,
                      .prior = {
                          .memo = is_ours ? prior->memo : view->memo,
                          .identity = host->health.has_identity ? host->health.identity : NULL,
                          .open_servers = is_ours ? prior->open_servers : view->open_servers,
                          .down_servers = is_ours ? UINT16_MAX : view->down_servers,
                          .requests = (uint32_t)baseline.total,
                          .failed_requests = (uint32_t)baseline.failed,
                          .was_broken = prior->was_broken ||
                                        (!prior->is_noted &&
                                         (is_broken(host) || host->kept->is_called_broken)),
                      }});
    if (is_first) clients_note_baseline(host);
}

void rotation_want(struct engine *engine, struct host_run *host, enum server_want want,
                   uint32_t weight_percent) {
    struct rotation *rotation = &host->rotation;
    if (!has_balancer(engine)) return;
    REQUIRE(host->kept->prior.is_noted);
    if (!engine->settings->balancer.has_hold && want != WANT_SERVE) want = WANT_DRAIN;
    const bool is_same_want = has_want(host) && rotation->want == want;
    if (is_same_want && rotation->weight_percent == weight_percent) return;
    if (want == WANT_SERVE) {
        rotation->leaving = LEAVING_NOT;
    } else if (is_wanted_in(host) || !is_in_custody(host)) {
        const bool is_free = host->worth == WORTH_NONE && !rotation_is_sending(host);
        rotation->leaving = is_free ? LEAVING_FREELY : LEAVING_IF_SPARED;
    }
    if (want != WANT_SERVE && host->kept->absence == ABSENCE_FOREIGN)
        rotation->saw_foreign_hold = false;
    if (want != WANT_SERVE && host->kept->absence != ABSENCE_RETIRED)
        rotation_set_absence(engine, host, ABSENCE_HELD, NULL);
    rotation_renew(engine, host, is_same_want);
    rotation->want = want;
    rotation->weight_percent = weight_percent;
    rotation->saw_open = rotation->saw_open && is_same_want;
    rotation->failures = 0;
    tally_recount(engine, host);
}

void rotation_renew(struct engine *engine, struct host_run *host, bool stays_met) {
    struct rotation *rotation = &host->rotation;
    rotation_set_aim(host, stays_met && rotation_is_confirmed(host) ? AIM_RENEWED : AIM_OWED);
    if (rotation->wire == WIRE_CURRENT) rotation->wire = WIRE_STALE;
    rotation->wanted_ms = rotation->retry_ms = engine->now_ms;
    wake_host(engine, host);
}

void rotation_hold(struct engine *engine, struct host_run *host) {
    rotation_want(engine, host, WANT_HOLD, 100);
}

void rotation_put_back(struct engine *engine, struct host_run *host) {
    rotation_want(engine, host, WANT_SERVE, 100);
}

bool rotation_is_settled(const struct engine *engine, const struct host_run *host) {
    return !has_balancer(engine) || host->rotation.aim == AIM_MET;
}

bool rotation_is_open(const struct host_run *host) {
    return host->rotation.view.open_servers >= count_max(1, host->kept->prior.open_servers);
}
