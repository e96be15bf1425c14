#include <stdlib.h>
#include <string.h>

#include "check/review.h"
#include "model/names.h"
#include "plan/headroom_plan.h"
#include "plan/mentions.h"

void review_go_without(const struct review *review, const char *topic, const char *risk,
                       const char *remedy) {
    findings_add(review->findings, FINDING_WITHOUT, topic, NOWHERE, "%s", risk);
    findings_advise(review->findings, "%s", remedy);
}

static void review_hosts(const struct review *review) {
    const struct fleet *fleet = review->around->fleet;
    if (!review->selected) {
        findings_add(review->findings, FINDING_WARNING, "hosts", NOWHERE,
                     "the %s inventory was not read, so names and floors are unchecked",
                     review->plan->hosts.source->adapter->name);
        findings_advise(review->findings, "add --live");
        return;
    }
    findings_add(review->findings, FINDING_OK, "hosts", NOWHERE, "%u host%s in %u cell%s",
                 fleet->host_count, plural(fleet->host_count), fleet->cell_count,
                 plural(fleet->cell_count));
}

static void describe_floors(const struct review *review, const struct run_cell *cells) {
    const struct fleet *fleet = review->around->fleet;
    cell_id tightest = 0;
    for (cell_id cell = 1; cell < fleet->cell_count; cell++) {
        if (fleet->cells[cell].size - cells[cell].floor <
            fleet->cells[tightest].size - cells[tightest].floor) {
            tightest = cell;
        }
    }
    const struct cell *cell = &fleet->cells[tightest];
    uint32_t floor = cells[tightest].floor;
    uint32_t batch = count_max(1, amount_round_down(review->plan->pace.batch, cell->size));
    bool names_cell = fleet->cell_count > 1;
    findings_add(review->findings, floor > 0 ? FINDING_OK : FINDING_WITHOUT, "floor", NOWHERE,
                 "%u of %u keep serving%s%s, and up to %u restart at once", floor, cell->size,
                 names_cell ? " in the tightest cell, " : "", names_cell ? cell->name : "",
                 count_min(batch, cell->size - floor));
}

/* Arranges a restart of the selected hosts in cells of at least least_size. Fails, leaving *err as
 * it was, if there are none. */
static int arrange(const struct review *review, uint32_t least_size, struct run_cell *cells,
                   struct error *err) {
    const struct fleet *fleet = review->around->fleet;
    struct run_host *hosts = memory_new(fleet->host_count, sizeof *hosts);
    bool has_any = false;
    for (host_id host = 0; host < fleet->host_count; host++) {
        hosts[host].is_selected =
            review->selected[host] && fleet->cells[fleet->hosts[host].cell].size >= least_size;
        has_any |= hosts[host].is_selected;
    }
    struct run_setup setup = {0};
    int rc = has_any
                 ? plan_arrange_run(review->plan, fleet, MODE_RESTART, hosts, cells, &setup, err)
                 : -1;
    free(hosts);
    return rc;
}

/* A host that is alone in its cell does not spoil a plan that works for the other cells. */
static void review_floors(const struct review *review) {
    if (!review->selected) return;
    struct run_cell *cells = memory_new(review->around->fleet->cell_count, sizeof *cells);
    struct error err = {0};
    if (arrange(review, 1, cells, &err) == 0) {
        if (!review->plan->cluster || review->plan->pace.min_serving_given)
            describe_floors(review, cells);
    } else if (arrange(review, 2, cells, &err) == 0) {
        findings_add(review->findings, FINDING_WARNING, "floor", NOWHERE,
                     "%s; a restart that selects it is refused", err.cause);
        findings_advise(review->findings, "%s", err.remedy);
    } else {
        findings_add_error(review->findings, "floor", &err);
    }
    free(cells);
}

static void review_pace(const struct review *review) {
    const struct pace_settings *pace = &review->plan->pace;
    if (pace->canary.value > 0) {
        findings_add(review->findings, FINDING_OK, "canary", NOWHERE,
                     "%g%s must come back before the rest begin", pace->canary.value,
                     pace->canary.is_percent ? "% of the hosts" : "");
    } else {
        review_go_without(review, "canary", "a bad build reaches a whole batch at once",
                          "set pace.canary");
    }
    if (pace->soak_ms > 0) {
        findings_add(review->findings, FINDING_OK, "soak", NOWHERE,
                     "each host is watched for %s after it is admitted",
                     duration_text(pace->soak_ms).text);
    } else {
        review_go_without(review, "soak", "a host that fails under traffic counts as done",
                          "set pace.soak");
    }
}

/* Whether the service's own limit on the resource is watched. Warns if only the machine's is. */
static bool review_limit(const struct review *review, enum resource resource, const char *noun,
                         const char *usual_limit) {
    const struct headroom_plan *headroom = review->plan->headroom;
    if (!headroom_knows_only_machine(headroom, resource))
        return headroom && headroom->watches[resource];
    findings_add(review->findings, FINDING_WARNING, "headroom", headroom->place,
                 "only the machine's limit on %s is known, so a service at its own %s seems to "
                 "have room",
                 noun, usual_limit);
    findings_advise(review->findings, "add headroom.proc, or headroom.%s.limit",
                    resource_names[resource]);
    return false;
}

static void review_headroom(const struct review *review) {
    const struct headroom_plan *headroom = review->plan->headroom;
    bool threads = review_limit(review, RESOURCE_THREADS, "threads", "TasksMax");
    bool descriptors = review_limit(review, RESOURCE_FDS, "descriptors", "LimitNOFILE");
    if (threads || descriptors) {
        findings_add(review->findings, FINDING_OK, "headroom", NOWHERE,
                     "a host serves only with %g%s of its %s%s%s free", headroom->min_free.value,
                     headroom->min_free.is_percent ? "%" : "", threads ? "threads" : "",
                     threads && descriptors ? " and " : "", descriptors ? "descriptors" : "");
    }
    if (!headroom) {
        review_go_without(review, "headroom",
                          "a host at its thread or descriptor limit is admitted", "add headroom");
    } else if (!headroom->watches[RESOURCE_THREADS]) {
        review_go_without(review, "headroom", "threads are not watched", "add headroom.threads");
    } else if (!headroom->watches[RESOURCE_FDS]) {
        review_go_without(review, "headroom", "descriptors are not watched", "add headroom.fds");
    }
}

static void review_gates(const struct review *review) {
    const struct plan *plan = review->plan;
    if (plan->identity.is_none) {
        review_go_without(review, "identity", "a restart that did nothing is taken on trust",
                          "give an identity");
    } else {
        findings_add(review->findings, FINDING_OK, "identity", NOWHERE,
                     "a restart counts only once the host's identity has changed");
    }
    findings_add(review->findings, FINDING_OK, "probes", NOWHERE,
                 "a host serves only once it passes %zu probe%s", plan->probes.count,
                 plural(plan->probes.count));
    if (plan->membership) {
        findings_add(review->findings, FINDING_OK, "membership", NOWHERE,
                     "a host serves only once its map agrees with the authority");
    } else if (!plan->cluster) {
        review_go_without(review, "membership",
                          "a host with a partial map of its peers is admitted", "add membership");
    }
    review_headroom(review);
}

static void review_valves(const struct review *review) {
    const struct plan *plan = review->plan;
    if (plan->balancers.count > 0) {
        findings_add(review->findings, FINDING_OK, "drain", NOWHERE,
                     "a host is out of the %s balancer%s from before its restart until it is warm",
                     plan->balancers.items[0].adapter->name,
                     plan->balancers.count > 1 ? " and the others" : "");
    } else if (!plan->cluster) {
        review_go_without(review, "balancer",
                          "hosts restart undrained, and serve before they are warm",
                          "add a balancer");
    }
    if (plan->traffic) {
        findings_add(review->findings, FINDING_OK, "traffic", NOWHERE,
                     "a failing cell's traffic returns in %zu step%s of %s",
                     plan->traffic->settings.steps.count,
                     plural(plan->traffic->settings.steps.count),
                     duration_text(plan->traffic->settings.hold_ms).text);
    } else if (!plan->cluster) {
        review_go_without(review, "traffic", "a recovering cell gets all its traffic at once",
                          "add traffic");
    }
    if (plan->guards.count > 0) {
        findings_add(review->findings, FINDING_OK, "guards", NOWHERE,
                     "the run goes on only while its %zu guard%s", plan->guards.count,
                     plan->guards.count == 1 ? " holds" : "s hold");
    } else if (plan->pressure.count == 0) {
        review_go_without(review, "guards", "harm to other services does not stop the run",
                          "add guards");
    }
    if (plan->pressure.count > 0)
        findings_add(review->findings, FINDING_OK, "pressure", NOWHERE,
                     "the pace is steered by %zu reading%s", plan->pressure.count,
                     plural(plan->pressure.count));
}

static void review_secrets(const struct review *review) {
    const struct mention_list mentions = review->plan->mentions;
    for (const struct mention *it = mentions.items; it < mentions.items + mentions.count; it++) {
        if (!mention_exposes_environment(review->plan, it)) continue;
        findings_add(review->findings, FINDING_WARNING, "secrets", it->place,
                     "%s puts {{%s}} in an argument list, which other users can read", it->path,
                     it->name);
        findings_advise(review->findings,
                        "if it is a secret, let the program read it from its environment");
    }
}

void review_placeholders(const struct review *review) {
    struct pairs vars = review->plan->vars;
    for (size_t i = 0; i < vars.count; i++) {
        if (!text_starts_with(vars.items[i].value, PLACEHOLDER)) continue;
        const char *key = arena_format(&review->findings->arena, "vars.%s", vars.items[i].name);
        findings_add(review->findings, FINDING_FAULT, "plan", plan_place(review->plan, key),
                     "%s is still %s", key, vars.items[i].value);
        findings_advise(review->findings,
                        "give it its real value, or delete it if nothing uses it");
    }
}

void review_plan(const struct review *review) {
    review_placeholders(review);
    review_hosts(review);
    review_floors(review);
    review_cluster(review);
    review_pace(review);
    review_gates(review);
    review_valves(review);
    review_secrets(review);
}
