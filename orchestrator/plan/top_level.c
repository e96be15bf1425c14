/* top_level.c: the plan's top-level keys. A section that a feature declares gets one entry here. */
#include <string.h>

#include "base/text.h"
#include "plan/cluster_plan.h"
#include "plan/control_plan.h"
#include "plan/headroom_plan.h"
#include "plan/metrics_plan.h"
#include "plan/model_plan.h"
#include "plan/objective_plan.h"
#include "plan/plan.h"
#include "plan/sections.h"
#include "plan/shutdown_plan.h"
#include "plan/suspend_plan.h"

enum { PLAN_NAME_BYTES_MAX = 100 };

static const struct key hosts_keys[] = {
    {"source", KEY_ADAPTER, offsetof(struct hosts_plan, source), KEY_INLINE | KEY_REQUIRED,
     .adapter_kind = ADAPTER_INVENTORY},
    {"expect", KEY_COUNT, offsetof(struct hosts_plan, expect), KEY_POSITIVE,
     .help = "Refuse an inventory with any other number of hosts."},
};

static const struct section hosts_section = {"hosts", sizeof(struct hosts_plan),
                                             SECTION_KEYS(hosts_keys)};

#define PLAN(field) offsetof(struct plan, field)
#define NAME_KEY                                               \
    {                                                          \
        "name", KEY_TEXT, PLAN(name), KEY_REQUIRED,            \
            .help = "Names the fleet's lock and its journals." \
    }
#define STATE_DIR_KEY \
    { "state_dir", KEY_PATH, PLAN(state_dir), .help = "The folder for the lock and the journals." }

static const struct key plan_keys[] = {
    {"version", KEY_COUNT, PLAN(version), KEY_REQUIRED, .help = "Always 1."},
    NAME_KEY,
    {"vars", KEY_PAIRS, PLAN(vars), KEY_TEMPLATE,
     .help = "Values for {{names}}. A host's label of the same name wins."},
    STATE_DIR_KEY,
    {"hosts", KEY_SECTION, PLAN(hosts), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "Where the list of hosts comes from.", .section = &hosts_section},
    {"machine", KEY_TEXT, PLAN(machine), KEY_TEMPLATE,
     .help = "Hosts with the same value, such as {{address}}, share a machine: they restart one at "
             "a time, and share its limits."},
    {"ssh", KEY_SECTION, PLAN(ssh), KEY_EMBEDDED, .help = "How ssh calls connect.",
     .section = &ssh_section},
    {"restart", KEY_SECTION, PLAN(restart), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "Restarts one host. Its timeout is 5m unless given.", .section = &restart_section},
    {"start", KEY_SECTION, PLAN(start),
     .help =
         "Starts one host that is stopped, in place of restart. Its timeout is 5m unless given.",
     .section = &restart_section},
    {"stop", KEY_SECTION, PLAN(stop),
     .help = "Stops one host, for `retire`. Its timeout is 5m unless given.",
     .section = &restart_section},
    {"identity", KEY_SECTION, PLAN(identity), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "A value that changes with each start, and so proves a restart; or `none`.",
     .section = &identity_section},
    {"started", KEY_SECTION, PLAN(started),
     .help = "When a host's process began, for --started-before: an epoch or RFC 3339 time.",
     .section = &reading_section},
    {"skip_if", KEY_SECTION, PLAN(skip_if),
     .help = "`restart` passes over a host where this holds, such as one that has the new version.",
     .section = &test_section},
    {"probes", KEY_SECTION, PLAN(probes), KEY_REQUIRED | KEY_LIST,
     .help = "Calls on the real work path that a good host passes.", .section = &probe_section},
    {"membership", KEY_SECTION, PLAN(membership),
     .help = "Holds a host back until its map of the fleet is right.",
     .section = &membership_section},
    {"cluster", KEY_SECTION, PLAN(cluster),
     .help = "For hosts that hold data or votes. With it, pace has no floor, batch or order of "
             "cells but those that are given.",
     .section = &cluster_section},
    {"headroom", KEY_SECTION, PLAN(headroom),
     .help = "Holds a host back that is close to its limit on threads or descriptors.",
     .section = &headroom_section},
    {"errors", KEY_SECTION, PLAN(errors),
     .help = "A host's own counters of real requests, for a balancer that keeps none.",
     .section = &errors_section},
    {"balancer", KEY_ADAPTER, PLAN(balancers), KEY_LIST,
     .help = "What drains a host and admits it again.", .adapter_kind = ADAPTER_BALANCER},
    {"drain", KEY_SECTION, PLAN(drain), KEY_EMBEDDED, .help = "When a drained host may restart.",
     .section = &drain_section},
    {"shutdown", KEY_SECTION, PLAN(shutdown),
     .help = "How long the service takes to stop, to be checked against its supervisor's grace.",
     .section = &shutdown_section},
    {"warmup", KEY_SECTION, PLAN(warmup), KEY_EMBEDDED,
     .help = "How long a restarted host has to pass its gates.", .section = &warmup_section},
    {"pace", KEY_SECTION, PLAN(pace), KEY_EMBEDDED, .help = "How many hosts move, and how fast.",
     .section = &pace_section},
    {"recover", KEY_SECTION, PLAN(recover), KEY_EMBEDDED,
     .help = "The pace keys that differ during `recover`. Others are as in pace, except that "
             "cells_at_once is all and max_failures is 5% unless given here.",
     .section = &pace_section},
    {"traffic", KEY_SECTION, PLAN(traffic),
     .help = "Sheds a failing cell's traffic and brings it back in steps.",
     .section = &traffic_section},
    {"guards", KEY_SECTION, PLAN(guards), KEY_LIST | KEY_NO_HOST,
     .help = "Fleet-wide readings that must hold for the run to go on.", .section = &guard_section},
    {"pressure", KEY_SECTION, PLAN(pressure), KEY_LIST | KEY_NO_HOST,
     .help = "Readings that rise with the load on something that the fleet leans on.",
     .section = &pressure_section},
    {"suspend", KEY_SECTION, PLAN(suspend), KEY_LIST | KEY_NO_HOST,
     .help = "What would fight the run, such as an autoscaler: it is off while the run works.",
     .section = &suspend_section},
    {"hooks", KEY_SECTION, PLAN(hooks), .help = "Calls before and after a run, a cell and a host.",
     .section = &hooks_section},
    {"lock", KEY_SECTION, PLAN(lock),
     .help = "A lease that several machines share, beside the file lock.",
     .section = &lock_section},
    {"journal", KEY_SECTION, PLAN(journal),
     .help = "Where else journals go, and how many are kept.", .section = &journal_section},
    {"notify", KEY_ADAPTER, PLAN(notifiers), KEY_LIST, .help = "Who is told of a run.",
     .adapter_kind = ADAPTER_NOTIFIER},
    {"model", KEY_SECTION, PLAN(model), .help = "What a forecast assumes with no run on record.",
     .section = &model_section},
    {"objective", KEY_SECTION, PLAN(objective), .help = "How soon the fleet has to recover.",
     .section = &objective_section},
    {"metrics", KEY_SECTION, PLAN(metrics),
     .help = "Writes a live run's figures as Prometheus text.", .section = &metrics_section},
};

int plan_check_name(const char *name, struct place place, struct error *err) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    size_t length = strlen(name);
    if (length > 0 && length <= PLAN_NAME_BYTES_MAX && strspn(name, allowed) == length &&
        !strchr(".-", name[0]))
        return 0;
    error_at(err, place, "", "the name '%s' cannot be part of a file's name", name);
    return error_remedy(err,
                        "use up to %d letters, digits, '_', '.' and '-', and begin with a "
                        "letter or a digit",
                        PLAN_NAME_BYTES_MAX);
}

static int check_name(const struct plan *plan, struct error *err) {
    return plan_check_name(plan->name, plan_place(plan, "name"), err);
}

/* Gives the item its default name, and refuses a name that an earlier item has. */
static int name_item(struct name_table *taken, const char *kind, const char **name,
                     struct place place, struct arena *arena, struct error *err) {
    if (!*name) *name = arena_format(arena, "%s%zu", kind, taken->count + 1);
    if (name_table_get(taken, *name, NULL))
        return error_at(err, place, "give each a name of its own", "a second %s is named '%s'",
                        kind, *name);
    name_table_put(taken, *name, 0);
    return 0;
}

/* The list is const only to the plan's readers. */
static int name_probes(struct plan *plan, struct arena *arena, struct error *err) {
    struct probe_plan *probes = (struct probe_plan *)plan->probes.items;
    struct name_table taken = {0};
    int rc = 0;
    for (size_t i = 0; i < plan->probes.count && rc == 0; i++)
        rc = name_item(&taken, "probe", &probes[i].name, probes[i].place, arena, err);
    name_table_free(&taken);
    return rc;
}

/* `waive` takes either kind by its name, so they share one list. */
static int gather_guards(struct plan *plan, struct arena *arena, struct error *err) {
    const size_t guards = plan->guards.count, count = guards + plan->pressure.count;
    struct guard_plan *all = arena_new(arena, count, sizeof *all);
    struct guard_rule *rules = arena_new(arena, count, sizeof *rules);
    struct name_table taken = {0};
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        const char *kind = i < guards ? "guard" : "pressure";
        const size_t index = i < guards ? i : i - guards;
        all[i] = (i < guards ? plan->guards : plan->pressure).items[index];
        if (!all[i].rule.name) all[i].rule.name = arena_format(arena, "%s%zu", kind, index + 1);
        rc = name_item(&taken, i < guards ? kind : "guard or pressure", &all[i].rule.name,
                       all[i].place, arena, err);
        rules[i] = all[i].rule;
    }
    plan->all_guards = (struct guard_list){all, count};
    plan->guard_rules = rules;
    name_table_free(&taken);
    return rc;
}

static int check_inventory(const struct plan *plan, const struct adapter_use *use,
                           struct error *err) {
    const char *needed =
        use && use->adapter->section ? use->adapter->section->needs_inventory : NULL;
    const char *given = plan->hosts.source->adapter->name;
    if (!needed || text_equal(needed, given)) return 0;
    error_at(err, use->place, "",
             "%s works only on hosts that come from %s, and these come from %s", use->adapter->name,
             needed, given);
    return error_remedy(err, "write hosts: {%s: ...}, or use a call here", needed);
}

static int check_inventories(const struct plan *plan, struct error *err) {
    for (size_t i = 0; i < plan->balancers.count; i++)
        if (check_inventory(plan, &plan->balancers.items[i], err) != 0) return -1;
    if (plan->start && check_inventory(plan, plan->start->adapter, err) != 0) return -1;
    if (plan->stop && check_inventory(plan, plan->stop->adapter, err) != 0) return -1;
    const struct command_plan *bootstrap = plan->cluster ? plan->cluster->bootstrap : NULL;
    if (bootstrap && check_inventory(plan, bootstrap->adapter, err) != 0) return -1;
    if (check_inventory(plan, plan->restart.adapter, err) != 0) return -1;
    return check_inventory(plan, plan->identity.adapter, err);
}

static bool has_standing_probe(const struct plan *plan) {
    for (size_t i = 0; i < plan->probes.count; i++)
        if (plan->probes.items[i].when == PROBE_ALWAYS) return true;
    return false;
}

static int finish_plan(void *value, struct arena *arena, struct error *err) {
    struct plan *plan = value;
    if (check_name(plan, err) != 0 || check_inventories(plan, err) != 0) return -1;
    if (plan->probes.count > PROBES_MAX)
        return error_at(err, plan_place(plan, "probes"), "fold some into one command",
                        "a plan takes at most %d probes", PROBES_MAX);
    if (!has_standing_probe(plan))
        return error_at(err, plan_place(plan, "probes"), "add one that every good host passes",
                        "every probe is for after a restart, so nothing shows which hosts serve");
    if (plan->traffic && plan->balancers.count == 0)
        return error_at(err, plan->traffic->place,
                        "add a balancer that can set a share, or take traffic out",
                        "traffic needs a balancer");
    if (name_probes(plan, arena, err) != 0 || gather_guards(plan, arena, err) != 0) return -1;
    return suspend_plan_finish(plan, arena, err);
}

const struct section plan_section = {"plan", sizeof(struct plan), SECTION_KEYS(plan_keys),
                                     .finish = finish_plan};

static int finish_whereabouts(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    return check_name(value, err);
}

static const struct key whereabouts_keys[] = {NAME_KEY, STATE_DIR_KEY};
const struct section whereabouts_section = {
    "plan", sizeof(struct plan), SECTION_KEYS(whereabouts_keys), .finish = finish_whereabouts};
