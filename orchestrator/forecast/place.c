/* place.c: gives a forecast's model its hosts, as they stand when the run would begin. */
#include <math.h>

#include "forecast/forecast_model.h"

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

static enum ailment find_ailment(const struct host_look *look, const struct server_view *view) {
    const bool is_up =
        view && view->open_servers > 0 && (view->check == CHECK_UP || view->check == CHECK_SHAKY);
    if (look->probes.verdict == VERDICT_PASS || look->probes.verdict == VERDICT_UNREAD)
        return look->map.verdict == VERDICT_FAIL ? AILMENT_WRONG_MAP : AILMENT_NONE;
    if (look->probes.contact == CONTACT_ANSWERED && look->probes.verdict == VERDICT_FAIL)
        return is_up ? AILMENT_LATCHED : AILMENT_BROKEN;
    if (is_up || look->probes.contact == CONTACT_NOT_TRIED) return AILMENT_UNREACHABLE;
    return look->probes.contact == CONTACT_REFUSED ? AILMENT_STOPPED : AILMENT_HUNG;
}

/* What a good host cannot show now, it will not show after a restart either. */
static unsigned find_quirks(const struct host_look *look) {
    if (look->probes.verdict != VERDICT_PASS) return 0;
    unsigned quirks = look->identity.verdict == VERDICT_UNKNOWN ? BIT(QUIRK_HIDES_IDENTITY) : 0;
    if (look->map.verdict == VERDICT_UNKNOWN) quirks |= BIT(QUIRK_KEEPS_WRONG_MAP);
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (look->resources[resource].verdict == VERDICT_UNKNOWN)
            quirks |= BIT(QUIRK_HIDES_HEADROOM);
    }
    return quirks;
}

/* The host with the most room stands for a new process: any that have less may have leaked. */
static void place_resource(struct forecast_model *assumed, const struct host_look *looks,
                           enum resource resource, uint32_t running, uint32_t stopped) {
    const struct resource_use *roomiest = NULL;
    for (host_id host = 0; host < assumed->setup->fleet->host_count; host++) {
        const struct resource_use *use = &looks[host].resources[resource];
        if (use->verdict == VERDICT_PASS && (!roomiest || use->room > roomiest->room))
            roomiest = use;
    }
    if (!roomiest || isinf(roomiest->room) || running == 0) return;
    const struct number stated = assumed->settings->per_peer[resource];
    const double remembered = assumed->setup->hints.per_peer[resource];
    const bool is_known = stated.given || remembered > 0;
    /* Descriptors that are not known to grow with the fleet are mostly clients' connections. */
    const double guessed =
        resource == RESOURCE_THREADS && stopped > 0 ? fmin(1, roomiest->used / running) : 0;
    const double per_peer = fmin(is_known ? (stated.given ? stated.value : remembered) : guessed,
                                 roomiest->used / running);
    const char *noun = resource == RESOURCE_THREADS ? "threads" : "descriptors";
    if (resource == RESOURCE_FDS && !is_known && roomiest->room < roomiest->used) return;
    assumed->model.resources[resource] =
        (struct resource_model){.base = roomiest->used - per_peer * running,
                                .per_peer = per_peer,
                                .limit = roomiest->used + fmax(0, roomiest->room)};
    if (stopped > 0 && per_peer > 0)
        forecast_model_assume(
            assumed, "each host that starts costs every other %.3g %s (%s)", per_peer, noun,
            is_known ? (stated.given ? "per_peer" : "as measured before") : "a guess");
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
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct host_model *host = &assumed->hosts[id];
        host->ailment = find_ailment(&looks[id], views ? &views[id] : NULL);
        host->quirks = find_quirks(&looks[id]);
        host->is_out = views && views[id].open_servers == 0;
        stopped += host->ailment == AILMENT_STOPPED;
        ailing += host->ailment != AILMENT_NONE;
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
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        place_resource(assumed, looks, resource, fleet->host_count - stopped, stopped);
    place_silence(assumed, looks);
    if (!traffic) return;
    assumed->shares_percent =
        arena_new(&assumed->arena, fleet->cell_count, sizeof *assumed->shares_percent);
    assumed->model.shares_percent = assumed->shares_percent;
    for (cell_id cell = 0; cell < fleet->cell_count; cell++)
        assumed->shares_percent[cell] =
            traffic[cell].share_percent >= 0 ? (uint32_t)traffic[cell].share_percent : 100;
}
