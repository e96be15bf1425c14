#include "run/site/overlaps.h"

#include <math.h>
#include <string.h>

#include "model/wording.h"
#include "plan/suspend_plan.h"

/* ./restart is another program in another folder. */
static void add_folder_if_it_matters(struct text *out, const struct plan *plan,
                                     const struct call *call) {
    const char *program = call->command.count > 0 ? call->command.items[0] : "";
    if (*program != '/' && strchr(program, '/')) text_add(out, plan->folder);
}

static bool describe_process(const struct session *own, host_id id, struct text *out) {
    const struct plan *plan = own->plan;
    const struct host *host = &own->fleet.hosts[id];
    if (!plan->restart.adapter) {
        add_folder_if_it_matters(out, plan, &plan->restart.call);
        return plan_describe_process(plan, &own->fleet, id, out);
    }
    const struct restarter_ops *ops = plan->restart.adapter->adapter->ops;
    ops->describe(plan->restart.adapter->config, &own->around, host, out);
    text_add_format(out, " %s %s", host->address, own->fleet.origin ? own->fleet.origin : "");
    return true;
}

static int refuse(const struct site_session *session, uint32_t first, uint32_t second, host_id host,
                  struct error *err) {
    const struct fleet_entry *entry = session->members[second].entry;
    const struct fleet_entry *other = session->members[first].entry;
    return error_at(err, entry->place, "keep that host in one of the two plans",
                    "%s of the fleet %s is a process of the fleet %s (line %u) too: one call "
                    "restarts both",
                    SESSION_OF(&session->members[second])->fleet.hosts[host].name, entry->name,
                    other->name, other->place.line);
}

int overlaps_refuse_shared_process(const struct site_session *session, struct error *err) {
    struct name_table owners = {0};
    struct arena arena = {0};
    struct text process = {0};
    int rc = 0;
    for (uint32_t fleet = 0; fleet < session->count && rc == 0; fleet++) {
        const struct session *own = SESSION_OF(&session->members[fleet]);
        for (host_id id = 0; id < own->fleet.host_count && rc == 0; id++) {
            uint32_t owner = fleet;
            text_clear(&process);
            if (!describe_process(own, id, &process)) continue;
            if (!name_table_get(&owners, process.bytes, &owner))
                name_table_put(&owners, arena_text(&arena, process.bytes), fleet);
            if (owner != fleet) rc = refuse(session, owner, fleet, id, err);
        }
    }
    text_free(&process);
    name_table_free(&owners);
    arena_free(&arena);
    return rc;
}

/* One thing may be turned off in two ways, and is then still read alike. */
static struct text_list describe_suspensions(const struct plan *plan, enum run_mode mode,
                                             struct arena *arena) {
    const char **items = (const char **)arena_new(arena, 2 * plan->suspend.count, sizeof *items);
    const struct scope scope = {.vars = plan->vars};
    struct text wording = {0};
    size_t count = 0;
    for (size_t i = 0; i < plan->suspend.count; i++) {
        const struct suspend_plan *suspend = &plan->suspend.items[i];
        if (!(plan->suspension_rules[i].modes & BIT(mode))) continue;
        text_clear(&wording);
        wording_add_call(&wording, &suspend->set, &plan->ssh, &scope);
        items[count++] = arena_text(arena, text_string(&wording));
        if (!suspend->read) continue;
        text_clear(&wording);
        wording_add_reading(&wording, suspend->read, &plan->ssh, &scope);
        items[count++] = arena_text(arena, text_string(&wording));
    }
    text_free(&wording);
    return (struct text_list){items, count};
}

static bool share_one(struct text_list left, struct text_list right) {
    for (size_t i = 0; i < left.count; i++)
        if (text_list_has(right, left.items[i])) return true;
    return false;
}

static struct index_list find_sharers(struct site_session *session, const struct text_list *lists,
                                      uint32_t fleet) {
    uint32_t *sharers = arena_new(&session->arena, session->count, sizeof *sharers);
    size_t count = 0;
    for (uint32_t other = 0; other < session->count; other++)
        if (other != fleet && share_one(lists[fleet], lists[other])) sharers[count++] = other;
    return (struct index_list){sharers, count};
}

/* A name that the plan has not given, such as pressure1, says nothing of what is read. */
static const char *name_pressure(const struct plan *plan, size_t index, struct arena *arena) {
    const struct guard_plan *pressure = &plan->pressure.items[index];
    if (pressure->rule.name) return pressure->rule.name;
    const struct scope scope = {.vars = plan->vars};
    struct text wording = {0};
    if (pressure->promql) {
        wording_add_part(&wording, pressure->server->url, &scope);
        wording_add_part(&wording, pressure->promql, &scope);
    } else {
        wording_add_reading(&wording, &pressure->reading, &plan->ssh, &scope);
    }
    const char *name = arena_text(arena, text_string(&wording));
    text_free(&wording);
    return name;
}

static struct text_list name_pressures(const struct plan *plan, struct arena *arena) {
    const char **names = (const char **)arena_new(arena, plan->pressure.count, sizeof *names);
    for (size_t i = 0; i < plan->pressure.count; i++) names[i] = name_pressure(plan, i, arena);
    return (struct text_list){names, plan->pressure.count};
}

static double lowest_limit(const struct site_session *session, const struct text_list *pressures,
                           const char *name) {
    double lowest = INFINITY;
    for (uint32_t fleet = 0; fleet < session->count; fleet++) {
        const struct plan *plan = SESSION_OF(&session->members[fleet])->plan;
        for (size_t i = 0; i < pressures[fleet].count; i++)
            if (text_equal(pressures[fleet].items[i], name))
                lowest = fmin(lowest, plan->guard_rules[plan->guards.count + i].limit);
    }
    return lowest;
}

/* One that aimed at a higher limit would keep the others held. */
static const double *find_limits(struct site_session *session, const struct text_list *pressures,
                                 uint32_t fleet) {
    const struct plan *plan = SESSION_OF(&session->members[fleet])->plan;
    double *limits = arena_new(&session->arena, plan->all_guards.count, sizeof *limits);
    for (size_t i = 0; i < pressures[fleet].count; i++)
        limits[plan->guards.count + i] =
            lowest_limit(session, pressures, pressures[fleet].items[i]);
    return limits;
}

void overlaps_find_sharers(struct site_session *session, enum run_mode mode) {
    struct arena arena = {0};
    struct text_list *suspended = arena_new(&arena, session->count, sizeof *suspended);
    struct text_list *pressures = arena_new(&arena, session->count, sizeof *pressures);
    for (uint32_t i = 0; i < session->count; i++) {
        suspended[i] = describe_suspensions(SESSION_OF(&session->members[i])->plan, mode, &arena);
        pressures[i] = name_pressures(SESSION_OF(&session->members[i])->plan, &arena);
    }
    for (uint32_t i = 0; i < session->count; i++) {
        struct site_fleet *fleet = &session->site.fleets[i];
        fleet->rivals = find_sharers(session, suspended, i);
        fleet->partners = find_sharers(session, pressures, i);
        if (fleet->partners.count > 0) fleet->limits = find_limits(session, pressures, i);
    }
    arena_free(&arena);
}
