/* plan.h: a plan, checked and immutable. */
#pragma once

#include "model/adapter.h"
#include "model/run.h"
#include "model/settings.h"

/* Sections whose keys are declared by the feature that they serve. */
struct cluster_plan;
struct hooks_plan;
struct lock_plan;
struct journal_plan;
struct model_plan;
struct objective_plan;
struct metrics_plan;
struct headroom_plan;
struct shutdown_plan;
struct suspend_plan;

/* A restart or a stop. */
struct command_plan {
    struct place place;
    const struct adapter_use *adapter; /* NULL: make the call. */
    struct call call;                  /* Its timeout holds for the adapter too. */
};

struct identity_plan {
    struct place place;
    bool is_none;
    const struct adapter_use *adapter; /* NULL: take the reading. */
    struct reading reading;
};

enum probe_time { PROBE_ALWAYS, PROBE_AFTER_RESTART };

struct probe_plan {
    struct place place;
    const char *name; /* Never NULL: probe1, probe2 and so on when the plan gives none. */
    enum probe_time when;
    struct reading reading;
    struct bounds bounds;
};

/* It holds when its call succeeds and its value fits. */
struct test_plan {
    struct place place;
    struct reading reading;
    struct bounds bounds;
};

struct guard_plan {
    struct place place;
    struct guard_rule rule;
    struct flow_list LIST_OF(enum flow) flows; /* As written; rule.spares has the others. */
    struct number limit;
    const char *promql; /* NULL: take the reading. Its call's timeout holds either way. */
    const struct http_call *server;
    int64_t max_age_ms; /* A PromQL answer from older samples is unknown. */
    struct text_list accept_warnings;
    struct reading reading;
    struct bounds bounds;
};

struct authority_plan {
    struct place place;
    const char *inventory;             /* The fleet's own hosts, each as this template; or NULL. */
    const struct adapter_use *adapter; /* NULL: take the reading. */
    struct reading reading;
};

enum map_comparison { COMPARE_MEMBERS, COMPARE_REVISION, COMPARE_VALUE };

struct membership_plan {
    struct place place;
    struct authority_plan authority;
    struct reading host;
    enum map_comparison compare;
    int64_t settle_ms;
    struct amount may_lack;
    const char *member; /* What a map calls a host, as a template; or NULL. */
};

/* A host's own counters of real requests. */
struct errors_plan {
    struct place place;
    struct reading failed;
    struct reading total;
};

struct traffic_plan {
    struct place place;
    struct traffic_settings settings;
    const struct reading *errors; /* The fraction of requests that fail, 0 to 1. */
};

struct hosts_plan {
    struct place place;
    const struct adapter_use *source;
    uint32_t expect; /* 0: any count. */
};

struct probe_list LIST_OF(struct probe_plan);
struct guard_list LIST_OF(struct guard_plan);
struct suspend_list LIST_OF(struct suspend_plan);
struct mention_list LIST_OF(struct mention);

enum { PLAN_BYTES_MAX = 64 << 20 };

/* Optional sections are NULL when the plan goes without them. */
struct plan {
    struct place place;
    uint32_t version;
    const char *name;
    struct pairs vars;
    const char *state_dir;
    struct hosts_plan hosts;
    const char *machine; /* A template. */
    struct ssh_settings ssh;
    struct command_plan restart;
    const struct command_plan *start;
    const struct command_plan *stop;
    const struct test_plan *skip_if;
    struct identity_plan identity;
    const struct reading *started;
    struct probe_list probes;
    const struct membership_plan *membership;
    const struct cluster_plan *cluster;
    const struct headroom_plan *headroom;
    const struct errors_plan *errors;
    struct adapter_list balancers;
    struct drain_settings drain;
    const struct shutdown_plan *shutdown;
    struct warmup_settings warmup;
    struct pace_settings pace;
    struct pace_settings recover; /* pace, with the recover keys and their defaults laid over it. */
    const struct traffic_plan *traffic;
    struct guard_list guards, pressure;
    struct suspend_list suspend;
    struct adapter_list notifiers;
    const struct hooks_plan *hooks;
    const struct lock_plan *lock;
    const struct journal_plan *journal;
    const struct model_plan *model;
    const struct objective_plan *objective;
    const struct metrics_plan *metrics;

    const char *path;   /* As the operator typed it. */
    const char *folder; /* Absolute. */
    const char *text;   /* As it was read. */
    /* Each value that the plan or an override gives, as sorted "dotted.key = value" lines, with
     * secrets reduced to a hash. Layout and comments do not change it. */
    struct text_list canonical;
    const char *digest;          /* Of canonical. */
    struct text_list names_used; /* Every {{name}} and label in it. */
    struct mention_list mentions;
    struct guard_list all_guards;         /* The guards, and then the pressures. */
    const struct guard_rule *guard_rules; /* Theirs, side by side. */
    const struct suspension_rule *suspension_rules;
    const struct node *document;
    struct arena arena;
};

/* overrides are KEY=VALUE, as --set takes them. The caller frees *result. */
int plan_load(const char *path, struct text_list overrides, struct adapter_table adapters,
              struct plan **result, struct error *err);
/* As plan_load, for the text that path would hold. */
int plan_parse(const char *path, const char *text, struct text_list overrides,
               struct adapter_table adapters, struct plan **result, struct error *err);
/* For a plan that does not load, as while someone edits it: gives one with only a name, state_dir,
 * path and folder, from whatever can still be read of the file and from the overrides. */
int plan_salvage(const char *path, struct text_list overrides, struct plan **result,
                 struct error *err);
/* Where a key such as "pace.batch" was written; else its nearest parent, else the file. */
struct place plan_place(const struct plan *plan, const char *dotted_key);
/* Refuses a {{name}} that some host of the fleet lacks, an unset {{env.NAME}}, and a limit on a
 * label that no host has. */
int plan_check_names(const struct plan *plan, const struct fleet *fleet, struct error *err);
/* Gives each host the machine that the plan states, as text in arena. */
int plan_name_machines(const struct plan *plan, struct fleet *fleet, struct arena *arena,
                       struct error *err);
/* Makes one host, with aliases, of the entries that are one process. Host ids change. */
int plan_fold_processes(const struct plan *plan, struct fleet *fleet, struct error *err);
/* Adds a text that is equal for hosts that are one process. Returns false if nothing can show that.
 */
bool plan_describe_process(const struct plan *plan, const struct fleet *fleet, host_id id,
                           struct text *out);
/* Whether its hosts are a list or a file, so that reading them contacts nothing. */
bool plan_has_inventory_at_hand(const struct plan *plan);
void plan_free(struct plan *plan);

/* The plan's start, if it has one and that will do; else its restart. */
const struct command_plan *plan_restart(const struct plan *plan, bool is_start);
/* pace, or recover in the modes that bring hosts back. */
const struct pace_settings *plan_pace(const struct plan *plan, enum run_mode mode);
/* All but the balancer's traits, which the caller sets. Borrows from the plan. */
struct engine_settings plan_engine_settings(const struct plan *plan, enum run_mode mode);
/* Given the selection and custody in hosts, fills in ranks, floors and pauses, and points *setup at
 * both arrays. Retired hosts are not counted in a floor. Refuses a run that could never move. */
int plan_arrange_run(const struct plan *plan, const struct fleet *fleet, enum run_mode mode,
                     struct run_host *hosts, struct run_cell *cells, struct run_setup *setup,
                     struct error *err);
/* The part of plan_arrange_run that sets the floors, for when the balancers have been read.
 * is_backup (by host_id, or NULL) marks hosts that get traffic only in place of others. */
int plan_set_floors(const struct plan *plan, const struct fleet *fleet, enum run_mode mode,
                    const struct run_host *hosts, const bool *is_backup, struct run_cell *cells,
                    struct error *err);
