/* checker_evidence.c: what the controller has been shown, and what it cannot have seen yet. */
#include <math.h>

#include "sim/process.h"
#include "tests/support/checker_state.h"

enum { BLIND_POLLS = 3, LATEST_REQUESTS = 50 };

static int64_t slowest_reply_ms(const struct checker *checker) {
    const struct fleet_model *model = checker->world->model;
    const bool is_unsteady = model->network.lost > 0 || model->network.late > 0 ||
                             model->strain.warning > 0 || model->traffic.crush_load > 0;
    const int64_t usual_ms = 4 * ms_max(model->call.median_ms, model->call.p95_ms) +
                             (int64_t)(model->probe_ms * exp(5 * model->probe_noise));
    return is_unsteady ? model->network.timeout_ms : ms_min(usual_ms, model->network.timeout_ms);
}

int64_t poll_blindness_ms(const struct checker *checker) {
    return BLIND_POLLS * checker->settings->pace.poll_ms + slowest_reply_ms(checker);
}

int64_t sweep_blindness_ms(const struct checker *checker) {
    const struct pace_settings *pace = &checker->settings->pace;
    const double hosts_ms = (double)checker->world->host_count * MS_PER_SECOND;
    return (int64_t)(hosts_ms / pace->sweep_looks_per_second +
                     hosts_ms / pace->max_looks_per_second) +
           poll_blindness_ms(checker) + checker->world->model->network.timeout_ms;
}

bool is_waived(const struct checker *checker, enum check_gate gate) {
    return check_now_ms(checker) < checker->waived_until_ms[gate] + poll_blindness_ms(checker);
}

/* It has stopped getting anywhere, and there are stopped peers that it could be waiting for. */
bool evidence_shows_wait_for_peers(const struct checker *checker, const struct watched_host *host) {
    if (host->journal.state != HOST_RESTARTING && host->journal.state != HOST_WARMING) return false;
    const int64_t since_ms = ms_max(host->seen.progress_ms, host->did.called_ms);
    if (check_now_ms(checker) < since_ms + BLIND_POLLS * checker->settings->pace.poll_ms)
        return false;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        if (other->seen.is_refusing && other->journal.state == HOST_PENDING) return true;
    }
    return false;
}

void evidence_void(struct checker *checker) {
    checker->awake_ms = check_now_ms(checker);
    checker->balancer.is_good = checker->guard.is_good = false;
    if (checker->reload_shown_ms > 0) checker->reload_shown_ms = checker->awake_ms;
    for (host_id id = 0; id < checker->world->host_count; id++)
        checker->hosts[id].seen.has_passed = checker->hosts[id].seen.was_up = false;
}

static enum verdict headroom_verdict(const struct checker *checker, const struct host_look *look) {
    const struct amount min_free = checker->settings->min_free;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_use *use = &look->resources[resource];
        if (!checker->settings->watches[resource]) continue;
        if (use->verdict != VERDICT_PASS) return use->verdict;
        if (use->room < (min_free.is_percent ? use->limit * min_free.value / 100 : min_free.value))
            return VERDICT_FAIL;
    }
    return VERDICT_PASS;
}

void evidence_note_look(struct checker *checker, const struct event *event) {
    struct watched_host *host = &checker->hosts[event->ticket.host];
    struct evidence *seen = &host->seen;
    const struct host_look *look = event->look;
    const enum verdict verdicts[CHECK_GATE_COUNT] = {
        [CHECK_PROBES] = look->probes.verdict,
        [CHECK_IDENTITY] = look->identity.verdict,
        [CHECK_MAP] = look->map.verdict,
        [CHECK_HEADROOM] = headroom_verdict(checker, look),
    };
    for (enum check_gate gate = 0; gate < CHECK_GATE_COUNT; gate++) {
        if (verdicts[gate] == VERDICT_UNREAD && seen->boot == seen->asked_boot) continue;
        seen->passed_ms[gate] = verdicts[gate] == VERDICT_PASS ? seen->asked_ms : 0;
        seen->has_looked_bad |= verdicts[gate] == VERDICT_FAIL && !host->journal.has_prior;
    }

    if (verdicts[CHECK_HEADROOM] != VERDICT_UNREAD)
        seen->has_shown_headroom = verdicts[CHECK_HEADROOM] != VERDICT_UNKNOWN;
    if (look->map.progress > seen->progress) {
        seen->progress = look->map.progress;
        seen->progress_ms = event->now_ms;
    }
    if (look->probes.contact != CONTACT_SILENT)
        seen->is_refusing = look->probes.contact == CONTACT_REFUSED;
    if (look->requests.is_known) seen->requests = look->requests.total;
    seen->is_silent = look->probes.contact == CONTACT_SILENT;
    const bool is_replaced =
        look->identity.verdict == VERDICT_PASS && seen->boot != seen->asked_boot;
    seen->is_cold =
        look->probes.verdict != VERDICT_PASS && (seen->is_cold || seen->is_refusing || is_replaced);
    seen->is_asking = false;
    seen->looked_ms = seen->asked_ms;
    if (look->probes.contact != CONTACT_SILENT) seen->boot = seen->asked_boot;
    seen->worked = seen->worked_when_asked;
    const bool is_bad =
        look->probes.verdict == VERDICT_FAIL || look->probes.verdict == VERDICT_UNKNOWN;
    if (look->probes.verdict == VERDICT_PASS) {
        seen->has_passed = true;
        seen->passed_boot = seen->asked_boot;
        checker->has_cure |= host->did.failed_when_called &&
                             (host->truth->restarts > host->did.restarts_before_call ||
                              host->truth->crashes > host->did.crashes_before_call);
    }
    if (seen->bad_looks == 0) seen->failing_since_ms = seen->asked_ms;
    seen->bad_looks = is_bad ? seen->bad_looks + 1 : 0;
    if (seen->bad_looks >= BAD_LOOKS_TO_BE_BROKEN) {
        seen->has_looked_bad |= !host->journal.has_prior;
        host->did.was_useful &= seen->worked && seen->view.check != CHECK_NONE;
    }
    /* A process that had finished starting, and then looked bad, has earned another restart. */
    const bool has_started = host->journal.state == HOST_DRAINING
                                 ? host->truth->phase == PROCESS_READY
                                 : !is_mid_restart(host->journal.state);
    if (has_started && (is_bad || look->map.verdict == VERDICT_FAIL)) host->did.has_cause = true;
}

static void note_view(struct checker *checker, struct watched_host *host,
                      const struct server_view *view) {
    struct evidence *seen = &host->seen;
    const bool was_open = seen->view.servers == 0 || seen->view.open_servers > 0;
    if (view->open_servers > 0) seen->shows_foreign = false;
    if (view->open_servers == 0 && was_open && !host->did.is_ordered_out &&
        !host->did.is_ordering && !host->journal.may_be_ordered_out)
        seen->shows_foreign = host->truth->server.is_foreign;
    if (view->sessions > 0) seen->sessions_ms = checker->balancer.asked_ms;
    if (view->check == CHECK_DOWN && view->open_servers > 0) host->did.looked_down = true;
    if (!checker->settings->has_request_counts) seen->requests = view->requests.total;
    seen->view = *view;
}

void evidence_note_balancer(struct checker *checker, const struct event *event) {
    checker->balancer.is_asking = false;
    checker->balancer.is_good =
        event->balancer.ok && checker->balancer.asked_ms >= checker->awake_ms;
    if (!event->balancer.ok) return;
    if (event->balancer.reloaded) checker->reload_shown_ms = event->now_ms;
    for (size_t index = 0; index < event->balancer.change_count; index++) {
        const struct server_change *change = &event->balancer.changes[index];
        note_view(checker, &checker->hosts[change->host], &change->view);
    }
    for (host_id id = 0; id < checker->world->host_count && checker->balancer.is_good; id++) {
        struct evidence *seen = &checker->hosts[id].seen;
        seen->was_up |= seen->view.check != CHECK_DOWN && seen->bad_looks == 0 && seen->has_passed;
    }
}

bool evidence_shows_no_traffic(const struct checker *checker, const struct watched_host *host) {
    return checker->settings->balancer.is_present &&
           (host->seen.view.open_servers == 0 || host->seen.view.check == CHECK_DOWN);
}

bool evidence_shows_failed_requests(const struct checker *checker,
                                    const struct watched_host *host) {
    const struct world_clients *clients = &host->truth->clients;
    return requests_are_counted(checker) && clients->spoilt_ms > 0 &&
           (check_now_ms(checker) <= clients->spoilt_ms + poll_blindness_ms(checker) ||
            clients->counts.total < clients->spoilt_total + LATEST_REQUESTS);
}

bool evidence_shows_useless(const struct checker *checker, const struct watched_host *host) {
    const struct evidence *seen = &host->seen;
    if (evidence_shows_no_traffic(checker, host) || (seen->bad_looks > 0 && !seen->worked) ||
        host->is_called_broken)
        return true;
    if ((host->journal.state == HOST_FAILED || seen->bad_looks > 0) &&
        evidence_shows_failed_requests(checker, host))
        return true;
    /* Silence is enough only when the balancer has no opinion. */
    return seen->bad_looks >= BAD_LOOKS_TO_BE_BROKEN && seen->view.check == CHECK_NONE;
}

bool evidence_shows_serving(const struct checker *checker, const struct watched_host *host) {
    return host->seen.looked_ms >= checker->awake_ms && host->seen.bad_looks == 0 &&
           !evidence_shows_no_traffic(checker, host);
}

bool counts_as_serving(const struct checker *checker, const struct watched_host *host) {
    const struct world_host *truth = host->truth;
    if (host->did.is_ordered_out || host->did.is_calling) return false;
    /* One that passes its probes counts, whatever its map says. */
    const bool serves = truth->gets_traffic && process_passes_probes(checker->world, truth);
    if (serves && truth->ailment != AILMENT_UNREACHABLE) return true;
    if (!evidence_shows_serving(checker, host)) return false;
    if (is_waived(checker, CHECK_PROBES) && truth->server.admin == ADMIN_OPEN) return true;
    /* Only its map could have shown that it is still warming up, and the operator waived that. */
    if (!checker->settings->balancer.is_present && is_waived(checker, CHECK_MAP) &&
        truth->phase == PROCESS_BUILDING && process_passes_probes(checker->world, truth))
        return true;
    /* A process that fails its clients, or dies before it is warm, never serves but may pass its
     * probes. */
    const bool may_have_passed =
        truth->ailment == AILMENT_FAILS_CLIENTS || host->first.ailment == AILMENT_FAILS_CLIENTS ||
        new_process_has(truth, QUIRK_BAD_BUILD) ||
        (checker->world->model->probes_pass_cold && new_process_has(truth, QUIRK_CRASH_LOOPS));
    const int64_t lost_ms = truth->is_serving || may_have_passed
                                ? truth->changed_ms
                                : ms_max(truth->lost_ms, truth->unwell_ms);
    const int64_t blind_ms = truth->server.admin == ADMIN_OPEN ? sweep_blindness_ms(checker)
                                                               : poll_blindness_ms(checker);
    return check_now_ms(checker) <=
           ms_max(lost_ms, checker->waived_until_ms[CHECK_PROBES]) + blind_ms;
}

uint32_t count_serving(const struct checker *checker, cell_id cell,
                       const struct watched_host *but) {
    const struct world_cell *truth = &checker->world->cells[cell];
    uint32_t count = 0;
    for (uint32_t index = 0; index < truth->size; index++) {
        const struct watched_host *host = &checker->hosts[truth->hosts[index]->id];
        count += host != but && counts_as_serving(checker, host);
    }
    return count;
}
