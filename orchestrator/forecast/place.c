/* place.c: gives a forecast's model its hosts, as they stand when the run would begin. */
#include <math.h>
#include <stdlib.h>

#include "forecast/forecast_model.h"
#include "health/diagnosis.h"

static bool is_recovery(const struct forecast_model *assumed) {
    return assumed->setup->mode == MODE_RECOVER;
}

void forecast_model_assume_hosts(struct forecast_model *assumed) {
    const bool is_outage = is_recovery(assumed) && !assumed->assumed_down;
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        const struct run_host *setup = &assumed->setup->hosts[host];
        assumed->hosts[host].is_out = setup->custody != CUSTODY_NONE;
        if (setup->custody == CUSTODY_RETIRED || (is_outage && setup->is_selected))
            assumed->hosts[host].ailment = AILMENT_STOPPED;
    }
    forecast_model_assume(
        assumed, "the fleet was not read: %s",
        is_outage ? "every selected host is taken to be stopped, and all to fit their limits"
                  : "every host is taken to serve");
}

/* One that makes the engine see in the model what it would see in the fleet. */
static enum ailment find_ailment(const struct triage_host *host) {
    const struct host_look *look = host->look;
    const bool is_up = balancer_word_of(host->view, false) == BALANCER_SAYS_UP;
    if (look->probes.verdict == VERDICT_PASS || look->probes.verdict == VERDICT_UNREAD)
        return look->map.verdict == VERDICT_FAIL ? AILMENT_WRONG_MAP : AILMENT_NONE;
    switch (look->probes.contact) {
    case CONTACT_NOT_TRIED: break;
    case CONTACT_ANSWERED:
        if (host->condition.state == HEALTH_DOUBT) break;
        return is_up ? AILMENT_LATCHED : AILMENT_BROKEN;
    case CONTACT_REFUSED:
        /* Beside peers that we do reach, the balancer is only late. */
        return is_up && host->peers.well == 0 ? AILMENT_UNREACHABLE : AILMENT_STOPPED;
    case CONTACT_SILENT:
        if (is_up) return AILMENT_HANGS_GREEN;
        return look->identity.is_out_of_reach ? AILMENT_DEAD : AILMENT_HUNG;
    }
    return AILMENT_UNREACHABLE;
}

static bool lacks_only_peers(const struct triage_host *host) {
    struct text evidence = {0};
    const enum cause cause =
        diagnose(&(struct host_signs){.look = host->look, .view = host->view, .peers = host->peers},
                 &evidence);
    text_free(&evidence);
    return cause == CAUSE_LACKS_PEERS && host->next_step == NEXT_WAIT;
}

/* The model has one quorum for all cells, so of several it is assumed for none. */
static void place_ailments(struct forecast_model *assumed, const struct host_look *looks,
                           const struct server_view *views) {
    const struct fleet *fleet = assumed->setup->fleet;
    struct triage_host *found = memory_new(fleet->host_count, sizeof *found);
    uint32_t gone = 0, waiting = 0, running = 0;
    for (host_id id = 0; id < fleet->host_count; id++)
        found[id] = (struct triage_host){.look = &looks[id], .view = views ? &views[id] : NULL};
    triage_fleet(assumed->setup, found);
    for (host_id id = 0; id < fleet->host_count; id++) {
        enum ailment ailment = find_ailment(&found[id]);
        if (ailment != AILMENT_DEAD && fleet->cell_count == 1 &&
            !assumed->settings->cluster.is_present && lacks_only_peers(&found[id])) {
            ailment = AILMENT_NONE;
            waiting++;
        }
        gone += ailment == AILMENT_DEAD;
        running += ailment != AILMENT_DEAD && ailment != AILMENT_STOPPED;
        assumed->hosts[id].ailment = ailment;
    }
    free(found);
    if (gone > 0)
        forecast_model_assume(assumed,
                              "no connection reaches %u host%s, so no restart call would either",
                              gone, plural(gone));
    if (waiting == 0) return;
    assumed->model.quorum = running + 1;
    forecast_model_assume(assumed,
                          "%u failing host%s will be well again once stopped peers have started",
                          waiting, plural(waiting));
}

/* What a good host cannot show now, it will not show after a restart either. */
static unsigned find_quirks(const struct host_look *look) {
    if (look->probes.verdict != VERDICT_PASS) return 0;
    unsigned quirks = look->identity.verdict == VERDICT_UNKNOWN ? BIT(QUIRK_HIDES_IDENTITY) : 0;
    if (look->map.verdict == VERDICT_UNKNOWN) quirks |= BIT(QUIRK_KEEPS_WRONG_MAP);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (look->resources[resource].verdict == VERDICT_UNKNOWN)
            quirks |= BIT(QUIRK_LACKS_METRICS);
    }
    return quirks;
}

/* A silent host may use up the plan's timeout, or drop the connection at once. */
static void place_silence(struct forecast_model *assumed, const struct host_look *looks) {
    double longest_ms = 0;
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        if (looks[host].probes.contact == CONTACT_SILENT)
            longest_ms = fmax(longest_ms, fmax(1, looks[host].probes.latency_ms));
    }
    assumed->model.network.silence_ms = llround(longest_ms);
}

void forecast_model_place_hosts(struct forecast_model *assumed, const struct host_look *looks,
                                const struct server_view *views,
                                const struct cell_traffic *traffic) {
    const struct fleet *fleet = assumed->setup->fleet;
    uint32_t stopped = 0, ailing = 0, out = 0, unreadable = 0;
    place_ailments(assumed, looks, views);
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct host_model *host = &assumed->hosts[id];
        host->quirks = find_quirks(&looks[id]);
        host->is_out = views && views[id].open_servers == 0;
        stopped += host->ailment == AILMENT_STOPPED;
        ailing += host->ailment != AILMENT_NONE || assumed->model.quorum > 0;
        out += host->is_out;
        unreadable += host->quirks != 0;
    }
    forecast_model_assume(
        assumed,
        "the fleet stays as one look found it: %u good, %u stopped, %u otherwise broken "
        "or silent; %u out of the balancer",
        fleet->host_count - ailing, stopped, ailing - stopped, out);
    if (unreadable > 0)
        forecast_model_assume(
            assumed,
            "%u good hosts have a gate that cannot be read, and it stays so; `check "
            "--live` says which",
            unreadable);
    forecast_model_place_limits(assumed, looks);
    if (views) forecast_model_place_backends(assumed, views);
    place_silence(assumed, looks);
    if (assumed->settings->cluster.is_present) forecast_model_place_members(assumed, looks);
    if (!traffic) return;
    assumed->shares_percent =
        arena_new(&assumed->arena, fleet->cell_count, sizeof *assumed->shares_percent);
    assumed->model.shares_percent = assumed->shares_percent;
    for (cell_id cell = 0; cell < fleet->cell_count; cell++)
        assumed->shares_percent[cell] =
            traffic[cell].share_percent >= 0 ? (uint32_t)traffic[cell].share_percent : 100;
}
