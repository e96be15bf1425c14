/* balancers_review.c: whether the plan's balancers can do what the plan asks of them. */
#include <math.h>
#include <stdlib.h>

#include "live/loop.h"
#include "live/reads/balancer_set.h"
#include "plan/shutdown_plan.h"

static void on_read(void *context, const struct balancers_reading *reading) {
    (void)reading;
    *(bool *)context = true;
}

static void read_once(struct balancers *balancers) {
    bool is_done = false;
    balancers_read(balancers, on_read, &is_done);
    loop_run_until(balancers->around->loop, &is_done);
    balancers->reports_all = true;
}

static void review_absences(const struct balancers *balancers, struct findings *findings) {
    const struct fleet *fleet = balancers->around->fleet;
    host_id first = NO_HOST;
    uint32_t count = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (balancers->selected && !balancers->selected[host]) continue;
        if (balancers->views[host].servers == 0 && count++ == 0) first = host;
    }
    if (count == 0) return;
    const struct member *member = &balancers->members[0];
    if (member->ops->explain_absence) {
        member->ops->explain_absence(member->self, first, findings);
    } else {
        findings_add(findings, FINDING_FAULT, "balancer", member->use->place,
                     "no balancer has host %s", fleet->hosts[first].name);
        findings_advise(findings, "add it to the balancer, or take it out of the plan");
    }
    struct finding *last = &findings->items[findings->count - 1];
    if (count == 1) return;
    last->text =
        arena_format(&findings->arena, "%s; %u hosts are missing in all", last->text, count);
}

static void review_ramps(const struct balancers *balancers, const struct balancer_needs *needs,
                         struct findings *findings) {
    const struct plan *plan = balancers->plan;
    struct balancer_traits traits = balancers_traits(balancers);
    if (needs->ramps_weights && !traits.has_weights) {
        findings_add(findings, FINDING_FAULT, "slow start", plan_place(plan, "pace.slow_start"),
                     "slow_start cannot work: no balancer in the plan can set a host's weight");
        findings_advise(findings, "use the haproxy balancer, or drop slow_start");
    }
    if (needs->ramps_share && !traits.has_share) {
        findings_add(
            findings, FINDING_FAULT, "traffic", plan->traffic->place,
            "the traffic ramp cannot work: no balancer in the plan can set a cell's share");
        findings_advise(findings, "give haproxy a share_map or calls a set_share, or drop traffic");
    }
}

static bool is_only_a_backup(const struct balancers *balancers, host_id host) {
    for (size_t i = 0; i < balancers->member_count && balancers->members[i].views; i++) {
        const struct server_view *part = &balancers->members[i].views[host];
        if (part->servers > 0 && part->place_count == 0) return false;
    }
    const struct server_view *view = &balancers->views[host];
    for (uint16_t i = 0; i < view->place_count; i++) {
        if (!view->places[i].is_backup) return false;
    }
    return view->place_count > 0;
}

/* By host_id. In a cell of nothing but backups, those that carry traffic now have the floor. */
static bool *find_backups(const struct balancers *balancers) {
    const struct fleet *fleet = balancers->around->fleet;
    bool *is_backup = memory_new((size_t)fleet->host_count + 1, sizeof *is_backup);
    bool *has_active = memory_new((size_t)fleet->cell_count + 1, sizeof *has_active);
    for (host_id host = 0; host < fleet->host_count; host++) {
        is_backup[host] = is_only_a_backup(balancers, host);
        has_active[fleet->hosts[host].cell] |= !is_backup[host];
    }
    for (host_id host = 0; host < fleet->host_count; host++) {
        const struct server_view *view = &balancers->views[host];
        bool carries = view->open_servers > 0 && view->check != CHECK_DOWN && !view->is_idle_backup;
        if (carries && !has_active[fleet->hosts[host].cell]) is_backup[host] = false;
    }
    free(has_active);
    return is_backup;
}

int balancers_set_floors(const struct balancers *balancers, enum run_mode mode,
                         const struct run_host *hosts, struct run_cell *cells, struct error *err) {
    bool *is_backup = find_backups(balancers);
    int rc = plan_set_floors(balancers->plan, balancers->around->fleet, mode, hosts, is_backup,
                             cells, err);
    free(is_backup);
    return rc;
}

/* The floors of a restart of the selected hosts. */
struct floors {
    struct run_cell *cells;
    uint32_t *active; /* By cell_id: its hosts that are not mere backups. */
};

/* A floor that is too high whatever the balancers say is for the review of the plan to report. */
static struct floors review_floors(const struct balancers *balancers, struct arena *arena,
                                   struct findings *findings) {
    const struct plan *plan = balancers->plan;
    const struct fleet *fleet = balancers->around->fleet;
    struct floors floors = {arena_new(arena, fleet->cell_count, sizeof *floors.cells),
                            arena_new(arena, fleet->cell_count, sizeof *floors.active)};
    struct run_host *hosts = arena_new(arena, fleet->host_count, sizeof *hosts);
    bool *is_backup = find_backups(balancers);
    struct error err;
    (void)plan_set_floors(plan, fleet, MODE_RESTART, hosts, is_backup, floors.cells, &err);
    uint32_t backups = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        cell_id cell = fleet->hosts[host].cell;
        floors.active[cell] += !is_backup[host];
        backups += is_backup[host];
        hosts[host].is_selected = !balancers->selected || balancers->selected[host];
    }
    struct run_cell *tried = arena_new(arena, fleet->cell_count, sizeof *tried);
    if (backups > 0 && !balancers->skips_floor &&
        plan_set_floors(plan, fleet, MODE_RESTART, hosts, NULL, tried, &err) == 0) {
        if (plan_set_floors(plan, fleet, MODE_RESTART, hosts, is_backup, tried, &err) != 0) {
            findings_add_error(findings, "floor", &err);
        } else {
            findings_add(findings, FINDING_OK, "floor", NOWHERE,
                         "backups (%u) do not count, so the floor is kept among the other %u",
                         backups, fleet->host_count - backups);
        }
    }
    free(is_backup);
    return floors;
}

static const bool *find_needs_of_peers(const struct balancers *balancers,
                                       const struct floors *floors, struct arena *arena) {
    const struct fleet *fleet = balancers->around->fleet;
    bool *needs_peer = arena_new(arena, fleet->host_count, sizeof *needs_peer);
    for (host_id host = 0; host < fleet->host_count && !balancers->skips_floor; host++) {
        needs_peer[host] = (!balancers->selected || balancers->selected[host]) &&
                           floors->cells[fleet->hosts[host].cell].floor > 0;
    }
    return needs_peer;
}

/* Under the threshold the balancer ignores health, so a drained or cold host would get traffic. */
static void review_panic(const struct balancers *balancers, const struct balancer_facts *facts,
                         const struct floors *floors, struct findings *findings) {
    const struct fleet *fleet = balancers->around->fleet;
    if (facts->panic_percent <= 0) return;
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        const struct cell *cell = &fleet->cells[id];
        uint32_t floor = floors->cells[id].floor;
        if (floor * 100.0 >= facts->panic_percent * floors->active[id]) continue;
        findings_add(findings, FINDING_FAULT, "panic", facts->place,
                     "the floor of %u of %u hosts in cell %s is under the balancer's panic "
                     "threshold of %g%%, where it sends traffic to every host",
                     floor, floors->active[id], cell->name, facts->panic_percent);
        findings_advise(findings, "raise pace.min_serving to %g%% or more", facts->panic_percent);
        return;
    }
    findings_add(findings, FINDING_OK, "panic", NOWHERE,
                 "the floor is not under the balancer's panic threshold of %g%%",
                 facts->panic_percent);
}

/* relight's own probes watch a soaking host too, so only the plan's own figures refuse it. */
static void review_soak(const struct plan *plan, const struct member *member, int64_t stated_ms,
                        struct findings *findings) {
    int64_t notice_ms = member->ops->traits(member->self).notice_ms;
    const struct pace_settings *pace =
        plan->recover.soak_ms < plan->pace.soak_ms ? &plan->recover : &plan->pace;
    if (notice_ms == 0) return;
    if (pace->soak_ms >= notice_ms) {
        findings_add(findings, FINDING_OK, "timing", NOWHERE,
                     "a soak of %s covers the %s that %s needs to notice a failure",
                     duration_text(pace->soak_ms).text, duration_text(notice_ms).text,
                     member->use->adapter->name);
        return;
    }
    findings_add(findings, pace->soak_ms < stated_ms ? FINDING_FAULT : FINDING_WARNING, "timing",
                 pace->place,
                 "a soak of %s is shorter than the %s (check interval x failures) that %s needs to "
                 "notice a failure",
                 duration_text(pace->soak_ms).text, duration_text(notice_ms).text,
                 member->use->adapter->name);
    findings_advise(findings, "set soak to %s or more", duration_text(notice_ms).text);
}

static void review_member(const struct member *member, const struct balancer_needs *needs,
                          const struct floors *floors, struct findings *findings) {
    if (member->ops->review) member->ops->review(member->self, needs, findings);
    const struct balancer_facts *facts =
        member->ops->facts ? member->ops->facts(member->self) : NULL;
    if (facts) review_panic(member->owner, facts, floors, findings);
    review_soak(member->owner->plan, member, facts ? balancer_facts_notice_ms(facts) : 0, findings);
}

void balancers_review(struct balancers *balancers, bool is_live, struct findings *findings) {
    const struct plan *plan = balancers->plan;
    struct balancer_needs needs = {
        .selected = balancers->selected,
        .drain = &plan->drain,
        .balancers = &plan->balancers,
        .ramps_weights = plan->pace.slow_start_ms > 0 || plan->recover.slow_start_ms > 0,
        .ramps_share = plan->traffic != NULL,
        .counts_errors = plan->traffic && !plan->traffic->errors,
    };
    size_t faults = findings_count(findings, FINDING_FAULT);
    is_live = is_live && balancers->member_count > 0;
    if (is_live) read_once(balancers);
    struct arena arena = {0};
    const struct floors floors = review_floors(balancers, &arena, findings);
    needs.needs_peer = find_needs_of_peers(balancers, &floors, &arena);
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct member *member = &balancers->members[i];
        if (is_live && member->problem) {
            findings_add(findings, FINDING_FAULT, "balancer", member->use->place, "%s",
                         member->problem);
            findings_advise(findings, "check that it runs at that address, and that this account "
                                      "may use it; a socket usually needs root or its group");
        }
        needs.was_read = is_live && !member->problem;
        review_member(member, &needs, &floors, findings);
    }
    if (is_live && findings_count(findings, FINDING_FAULT) == faults)
        review_absences(balancers, findings);
    arena_free(&arena);
    review_ramps(balancers, &needs, findings);
    if (plan->shutdown && plan->shutdown->grace_ms > 0) {
        shutdown_review(plan->shutdown, plan->shutdown->grace_ms, "the plan", findings);
    }
}

int balancers_preflight(struct balancers *balancers, struct error *err) {
    struct findings findings = {0};
    balancers_review(balancers, true, &findings);
    int rc = findings_refuse(&findings, err);
    findings_free(&findings);
    return rc;
}
