#include "live/reads/observer.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "live/reads/observer_parts.h"
#include "model/secrets.h"
#include "observe/symptom_history.h"
#include "plan/suspend_plan.h"

static void add_step(struct observer *observer, enum step_kind kind, size_t index,
                     const struct reading *reading, const struct call *call) {
    REQUIRE(observer->step_count < STEPS_MAX);
    uint32_t at = observer->step_count++;
    observer->steps[at] = (struct step){kind, (uint32_t)index, call, reading, STEP_BIT(at), NULL};
    for (uint32_t other = 0; other < at; other++) {
        if (!call_equal(observer->steps[other].call, call)) continue;
        observer->steps[other].sharers |= STEP_BIT(at);
        observer->steps[at].sharers |= STEP_BIT(other);
    }
}

static void add_reading(struct observer *observer, enum step_kind kind, size_t index,
                        const struct reading *reading) {
    if (reading && call_is_given(&reading->call))
        add_step(observer, kind, index, reading, &reading->call);
}

static void add_test(struct observer *observer, enum step_kind kind, size_t index,
                     const struct reading *reading, const struct bounds *bounds) {
    add_step(observer, kind, index, reading, &reading->call);
    observer->steps[observer->step_count - 1].bounds = bounds;
}

static void add_cluster_steps(struct observer *observer, const struct cluster_plan *cluster) {
    const struct test_plan *const tests[] = {[STEP_IN_SYNC] = cluster->in_sync,
                                             [STEP_LEADER] = cluster->leader,
                                             [STEP_CLUSTER_HEALTH] = cluster->health,
                                             [STEP_MAY_STOP] = cluster->may_stop};
    for (enum step_kind kind = 0; kind < COUNT_OF(tests); kind++)
        if (tests[kind]) add_test(observer, kind, 0, &tests[kind]->reading, &tests[kind]->bounds);
    add_reading(observer, STEP_GROUPS, 0, cluster->groups);
    add_reading(observer, STEP_POSITION, 0, cluster->position);
}

static void add_headroom_steps(struct observer *observer, const struct headroom_plan *headroom) {
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        const struct resource_plan *resource = &headroom->resources[i];
        add_reading(observer, STEP_USED, i, resource->used);
        if (resource->limit) add_reading(observer, STEP_LIMIT, i, &resource->limit->reading);
    }
    for (size_t i = 0; i < headroom->exporters.count; i++)
        add_step(observer, STEP_EXPORTER, i, NULL, &headroom->exporters.items[i].call);
    if (headroom->proc && headroom->proc->pid)
        add_reading(observer, STEP_PID, 0, &headroom->proc->pid->reading);
    add_reading(observer, STEP_THROTTLED, 0, headroom->throttled);
}

static void list_steps(struct observer *observer) {
    const struct plan *plan = observer->plan;
    add_reading(observer, STEP_IDENTITY, 0, &plan->identity.reading);
    for (size_t i = 0; i < plan->probes.count; i++)
        add_test(observer, STEP_PROBE, i, &plan->probes.items[i].reading,
                 &plan->probes.items[i].bounds);
    if (plan->membership) add_reading(observer, STEP_MAP, 0, &plan->membership->host);
    if (plan->errors) {
        add_reading(observer, STEP_FAILED_REQUESTS, 0, &plan->errors->failed);
        add_reading(observer, STEP_ALL_REQUESTS, 0, &plan->errors->total);
    }
    if (plan->cluster) add_cluster_steps(observer, plan->cluster);
    add_reading(observer, STEP_PROGRESS, 0, plan->warmup.progress);
    if (plan->headroom) add_headroom_steps(observer, plan->headroom);
}

/* A selector with {{names}} in it can only be judged once they are filled in. */
static int check_reading(const struct reading *reading, struct error *err) {
    struct template_slot slot;
    if (!reading || (reading->metric && template_next(reading->metric, &slot))) return 0;
    return reading_check(reading, err);
}

static int check_limit(const struct figure_plan *limit, struct error *err) {
    struct template_slot slot;
    double size = 0;
    if (!limit || !limit->value || template_next(limit->value, &slot)) return 0;
    if (limit_parse(span_of(limit->value), &size) && size > 0) return 0;
    return error_at(err, limit->place, "write a number above 0, `unlimited`, or a reading",
                    "'%s' is not a limit", limit->value);
}

static int check_membership(const struct membership_plan *membership, struct error *err) {
    const struct reading *authority = &membership->authority.reading;
    const struct reading *metric = membership->host.metric ? &membership->host : authority;
    if (membership->compare == COMPARE_MEMBERS && metric->metric)
        return error_at(err, metric->place, "read the names with json, or set compare: value",
                        "a metric is one number, so it cannot be compared as a list of members");
    return check_reading(authority, err);
}

int observer_check_plan(const struct plan *plan, struct error *err) {
    struct observer observer = {.plan = plan};
    list_steps(&observer);
    for (uint32_t i = 0; i < observer.step_count; i++)
        if (check_reading(observer.steps[i].reading, err) != 0) return -1;
    for (size_t i = 0; i < plan->all_guards.count; i++)
        if (check_reading(&plan->all_guards.items[i].reading, err) != 0) return -1;
    for (size_t i = 0; plan->headroom && i < RESOURCE_COUNT; i++)
        if (check_limit(plan->headroom->resources[i].limit, err) != 0) return -1;
    for (size_t i = 0; i < plan->suspend.count; i++)
        if (check_reading(plan->suspend.items[i].read, err) != 0) return -1;
    if (plan->skip_if && check_reading(&plan->skip_if->reading, err) != 0) return -1;
    if (plan->membership && check_membership(plan->membership, err) != 0) return -1;
    return plan->traffic ? check_reading(plan->traffic->errors, err) : 0;
}

struct observer *observer_new(const struct plan *plan, const struct adapter_context *around) {
    struct observer *observer = memory_new(1, sizeof *observer);
    observer->plan = plan;
    observer->around = around;
    observer->histories = memory_new(around->fleet->host_count, sizeof *observer->histories);
    observer->identity_hashes = memory_new(around->fleet->host_count, sizeof(uint64_t));
    observer->acquaintances =
        memory_new(around->fleet->host_count, sizeof *observer->acquaintances);
    list_steps(observer);
    if (plan->cluster && !plan->cluster->groups)
        observer->groups = plan_fixed_groups(plan, around->fleet, &observer->arena);
    if (plan->membership) {
        observer->authority = authority_open(observer);
        observer->members = members_open(observer);
    }
    return observer;
}

void observer_free(struct observer *observer) {
    if (!observer) return;
    authority_close(observer->authority);
    members_close(observer->members);
    for (host_id id = 0; id < observer->around->fleet->host_count; id++)
        acquaintance_free(&observer->acquaintances[id]);
    free(observer->acquaintances);
    arena_free(&observer->arena);
    free(observer->histories);
    free(observer->identity_hashes);
    free(observer);
}

size_t observer_largest_reply_bytes(const struct observer *observer) {
    return observer->largest_reply_bytes;
}

struct scope observer_scope(const struct observer *observer, host_id host, cell_id cell) {
    const struct fleet *fleet = observer->around->fleet;
    return (struct scope){.vars = observer->around->vars,
                          .fleet = fleet,
                          .host = host == NO_HOST ? NULL : &fleet->hosts[host],
                          .cell = cell == NO_CELL ? NULL : fleet->cells[cell].name};
}

struct deferral {
    uv_timer_t timer;
    void (*done)(void *);
    void *context;
};

static void on_deferral_closed(uv_handle_t *handle) {
    struct deferral deferral = *(struct deferral *)handle->data;
    free(handle->data);
    deferral.done(deferral.context);
}

void observer_defer(const struct observer *observer, void (*done)(void *), void *context) {
    struct deferral *deferral = memory_new(1, sizeof *deferral);
    *deferral = (struct deferral){.done = done, .context = context};
    uv_timer_init(observer->around->loop, &deferral->timer);
    deferral->timer.data = deferral;
    uv_close((uv_handle_t *)&deferral->timer, on_deferral_closed);
}

const char *observer_fill(const char *source, const struct scope *scope, struct arena *arena,
                          struct problem *problem) {
    if (!strstr(source, "{{")) return source;
    struct text text = {0};
    struct error err;
    const char *filled = NULL;
    if (template_fill(&text, source, scope, TEMPLATE_PLAIN, &err) == 0)
        filled = arena_text(arena, text_string(&text));
    else
        problem_set(problem, "%s", err.cause);
    text_free(&text);
    return filled;
}

bool observer_fill_reading(const struct reading *reading, const struct bounds *bounds,
                           const struct scope *scope, struct filled_reading *filled,
                           struct problem *problem) {
    *filled = (struct filled_reading){.reading = *reading};
    if (bounds) filled->bounds = *bounds;
    const char **fields[] = {&filled->reading.json, &filled->reading.metric,
                             &filled->bounds.equals};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!*fields[i]) continue;
        *fields[i] = observer_fill(*fields[i], scope, &filled->arena, problem);
        if (!*fields[i]) return false;
    }
    return true;
}

const char *observer_keep(struct arena *arena, const char *text) {
    struct text blanked = {0};
    text_add(&blanked, text);
    secrets_blank(&blanked);
    const char *kept = arena_text(arena, text_string(&blanked));
    text_free(&blanked);
    return kept;
}
