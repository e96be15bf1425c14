#include "health/triage.h"

#include <stdlib.h>

#include "base/memory.h"

/* The hosts of one cell, or of the whole fleet. */
struct census {
    uint32_t seen, well, stopped, silent;
    uint32_t answering; /* A refusal is an answer. */
    uint32_t carrying, turned_away;
    /* From their conditions. */
    uint32_t in_doubt, to_start;
    uint32_t could_carry; /* Once the run has brought back all that it may. */
};

/* With no probe to ask, nothing speaks against a host. */
static bool passes(const struct host_look *look) {
    return look->probes.verdict == VERDICT_PASS || look->probes.verdict == VERDICT_UNREAD;
}

static bool gets_traffic(const struct server_view *view) {
    return !view || (view->open_servers > 0 && view->check != CHECK_DOWN);
}

static bool is_held_by_others(const struct triage_host *host, const struct run_host *setup) {
    const struct server_view *view = host->view;
    return view && view->servers > 0 && view->open_servers == 0 && !view->has_old_hold &&
           setup->custody == CUSTODY_NONE;
}

static bool costs_the_floor(const struct triage_host *host) {
    return gets_traffic(host->view) && condition_worth(host->condition) != WORTH_NONE;
}

static void count_look(struct census *census, const struct triage_host *host) {
    const struct host_look *look = host->look;
    const enum contact contact = passes(look) ? CONTACT_ANSWERED : look->probes.contact;
    const bool carries = gets_traffic(host->view) && contact != CONTACT_REFUSED;
    census->seen++;
    census->well += passes(look);
    census->stopped += contact == CONTACT_REFUSED;
    census->silent += contact == CONTACT_SILENT;
    census->answering += contact == CONTACT_ANSWERED || contact == CONTACT_REFUSED;
    census->carrying += carries;
    census->turned_away += carries && look->probes.was_turned_away;
}

static void judge(struct triage_host *host, const struct census *fleet, const struct census *cell) {
    const struct host_look *look = host->look;
    const uint32_t running = cell->seen - cell->stopped;
    host->peers = (struct peer_signs){
        .answer = peers_answer(fleet->answering, fleet->silent),
        .turn_us_away = are_most(fleet->turned_away, fleet->carrying),
        .lack_quorum = cell->well == 0 && running > 0 && !are_most(running, cell->seen),
        .seen = cell->seen,
        .well = cell->well,
        .stopped = cell->stopped,
    };
    host->condition = condition_judge(&(struct testimony){
        .probes = passes(look) ? VERDICT_PASS : look->probes.verdict,
        .contact = look->probes.contact,
        .keeps_failing = true,
        .balancer = balancer_word_of(host->view, false),
        .balancer_had_time = true,
        .peers_answer = host->peers.answer,
        .witnesses = passes(look) ? 0 : host->witnesses,
    });
}

static enum next_step find_next_step(const struct triage_host *host, const struct census *fleet,
                                     const struct census *cell, uint32_t floor) {
    const struct host_look *look = host->look;
    const enum health_state state = host->condition.state;
    const bool has_wrong_map = look->map.verdict == VERDICT_FAIL;
    const bool is_well = state == HEALTH_GOOD && !has_wrong_map;
    if (is_well && gets_traffic(host->view)) return NEXT_NOTHING;
    if (host->peers.turn_us_away) return NEXT_REFUSE;
    if (state == HEALTH_DOUBT || are_most(fleet->in_doubt, fleet->seen)) return NEXT_AWAIT_WITNESS;
    if (state == HEALTH_STOPPED) return NEXT_START;
    if (is_well) return NEXT_PUT_BACK;
    if (has_wrong_map && look->symptoms.map_is_growing) return NEXT_WAIT;
    if (cell->to_start > 0 && !(has_wrong_map && look->map.extra > 0)) return NEXT_WAIT;
    return !costs_the_floor(host) || cell->could_carry > floor ? NEXT_RESTART : NEXT_AWAIT_WITNESS;
}

void triage_fleet(const struct run_setup *setup, struct triage_host *hosts) {
    const struct fleet *fleet = setup->fleet;
    struct census whole = {0}, *cells = memory_new(fleet->cell_count, sizeof *cells);
    for (host_id id = 0; id < fleet->host_count; id++) {
        hosts[id].condition = (struct condition){HEALTH_UNSEEN, 0};
        if (!hosts[id].look || setup->hosts[id].custody == CUSTODY_RETIRED) continue;
        count_look(&whole, &hosts[id]);
        count_look(&cells[fleet->hosts[id].cell], &hosts[id]);
    }
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct triage_host *host = &hosts[id];
        struct census *cell = &cells[fleet->hosts[id].cell];
        if (setup->hosts[id].custody == CUSTODY_RETIRED) continue;
        if (host->look) judge(host, &whole, cell);
        const bool is_ours =
            setup->hosts[id].is_selected && !is_held_by_others(host, &setup->hosts[id]);
        whole.in_doubt += host->condition.state == HEALTH_DOUBT;
        cell->to_start += is_ours && host->condition.state == HEALTH_STOPPED;
        cell->could_carry += is_ours || costs_the_floor(host);
    }
    for (host_id id = 0; id < fleet->host_count; id++) {
        const cell_id cell = fleet->hosts[id].cell;
        if (hosts[id].condition.state == HEALTH_UNSEEN) continue;
        hosts[id].next_step =
            is_held_by_others(&hosts[id], &setup->hosts[id])
                ? NEXT_SKIP
                : find_next_step(&hosts[id], &whole, &cells[cell], setup->cells[cell].floor);
    }
    free(cells);
}

static void triage_group(const struct cluster_view *view, const struct group_view *group,
                         const struct cluster_settings *cluster, struct triage_host *hosts) {
    const uint32_t stopped = group->count[MEMBER_STOPPED],
                   need = cluster_need(cluster, group->size);
    const bool lacks_position =
        cluster->has_position && stopped == group->size &&
        view->members[group_view_founder(view, group)].has_position.verdict != VERDICT_PASS;
    if (group_view_in_sync(group) >= need) return;
    for (uint32_t index = 0; index < group->size; index++) {
        struct triage_host *host = &hosts[group->members[index]];
        if (host->next_step == NEXT_START && lacks_position) host->next_step = NEXT_AWAIT_POSITION;
        if (host->next_step == NEXT_RESTART || host->next_step == NEXT_WAIT)
            host->next_step = stopped > 0 ? NEXT_WAIT : NEXT_AWAIT_WITNESS;
        if (group->size - stopped >= need) continue;
        host->peers.lack_quorum = true;
        host->peers.seen = group->size;
        host->peers.stopped = stopped;
    }
}

void triage_cluster(const struct cluster_view *view, const struct cluster_settings *cluster,
                    struct triage_host *hosts) {
    for (uint32_t at = 0; at < view->group_count; at++)
        triage_group(view, &view->groups[at], cluster, hosts);
}
