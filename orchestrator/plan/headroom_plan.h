/* headroom_plan.h: where a plan finds its hosts' use of threads and descriptors, and the limits.
 * Sources combine: of all the limits that they give, the one that leaves the least room binds. */
#pragma once

#include "model/call.h"
#include "model/settings.h"

/* Written in the plan, or read from each host. */
struct figure_plan {
    struct place place;
    const char *value; /* NULL: take the reading. */
    struct reading reading;
};

struct resource_plan {
    struct place place;
    const struct reading *used;      /* NULL: proc or an exporter tells. */
    const struct figure_plan *limit; /* May be NULL. */
    struct number per_peer;
};

/* Exactly one of unit, pidfile and pid is set. */
struct proc_plan {
    struct place place;
    const char *unit;
    const char *pidfile;
    const struct figure_plan *pid;
    bool is_user_unit;
    bool is_local;
    bool uses_sudo;
    const char *root;
    int64_t timeout_ms;
};

struct exporter_plan {
    struct place place;
    enum exporter_preset preset;
    const char *group;
    struct call call;
};

struct exporter_list LIST_OF(struct exporter_plan);

enum { EXPORTERS_MAX = 4 };

struct headroom_plan {
    struct place place;
    struct amount min_free;
    int64_t horizon_ms;
    struct resource_plan resources[RESOURCE_COUNT];
    const struct proc_plan *proc;
    struct exporter_list exporters;
    const struct reading *throttled;

    bool watches[RESOURCE_COUNT]; /* Derived: the sources give both its use and a limit. */
};

extern const struct section headroom_section;

/* Whether it is watched, but against none of the service's own limits. headroom may be NULL. */
bool headroom_knows_only_machine(const struct headroom_plan *headroom, enum resource resource);
/* Sets the fields of settings that come from this section. headroom may be NULL. */
void headroom_plan_settings(const struct headroom_plan *headroom, struct engine_settings *settings);
