/* world.h: the truth about a simulated fleet, which the engine sees only through readings.
 * Nothing is stepped host by host: each part sets a timer for the next moment that it changes. */
#pragma once

#include "base/heap.h"
#include "base/memory.h"
#include "base/random.h"
#include "model/run.h"
#include "sim/fleet_model.h"

enum process_phase { PROCESS_DOWN, PROCESS_BUILDING, PROCESS_READY };

/* A host's place in the balancer. */
struct world_server {
    enum server_admin admin;
    bool is_up;
    bool is_foreign; /* Someone else has it out. */
    bool is_listed;  /* Among the world's changed servers. */
    uint8_t failures_left, passes;
    uint16_t weight, own_weight;
    uint32_t check_failures, check_ms;
    uint32_t order_serial; /* Of the last order obeyed. */
    int64_t sessions_end_ms;

    uint8_t backends, down_in; /* As in host_model, but backends is never 0. */
    uint8_t active_in;         /* The backends where it keeps the backups idle. */
    uint8_t carried_in;        /* Those that send it traffic. */
    bool leads, is_backup;
    uint8_t ramp_percent;
    int64_t ramp_began_ms, role_changed_ms;
};

/* The real requests that have reached a host. */
struct world_clients {
    struct request_counts counts;
    struct request_counts at_boot, at_reload;
    int64_t counted_ms;
    /* When the host last failed requests that a good one would not have, and the total then. */
    int64_t spoilt_ms;
    uint64_t spoilt_total;
};

/* A host as a member of a cluster (replicas.h). */
struct world_member {
    struct text_list groups;
    struct replica **replicas; /* One in each of those. */
    uint32_t replica_count, lagging, leads;
    unsigned quirks;
    bool is_up, founds;
    int64_t lags_until_ms, elected_ms;
};

struct world_cluster {
    struct replica_group *groups;
    uint32_t group_count;
    struct heap election_timers, catch_up_timers;
    uint32_t leader_changes;
    int64_t lost_writes, lost_to_calls; /* That were acknowledged. The second is among the first. */
    struct arena arena;
};

struct world_host {
    host_id id;
    uint32_t index; /* Within its cell. */
    struct world_cell *cell;
    const char *machine; /* NULL when it has one to itself. */
    /* Where limits are per machine: its machine's first host, which counts those that run on it. */
    struct world_host *first_on_machine, *next_on_machine;
    uint32_t running_on_machine;
    unsigned quirks;
    float warmup_factor, tolerance;

    enum process_phase phase;
    enum ailment ailment;
    uint32_t boot;   /* Its identity: 0 for the process that it began with. */
    bool is_absent;  /* Stopped, with no start to come, and still a member. */
    bool is_awaited; /* Absent, and missed in every map if the authority lists it. */
    bool is_excluded;
    bool is_overloaded;
    enum lie lie;
    int64_t lied_ms; /* When the lie began. */
    int64_t booted_ms, first_traffic_ms, relieved_ms;
    double build_from_ms, build_to_ms; /* On its store's clock. */
    struct world_server server;
    struct world_clients clients;
    struct world_member member;

    /* Kept up to date by world_refresh. */
    bool works;        /* It would answer clients well, and is warm but perhaps for its map. */
    bool gets_traffic; /* Whether or not it can do anything with it. */
    bool is_serving;   /* Both. */
    bool was_admitted;
    float traffic_weight;
    float good_fraction; /* Of the requests that a good host would answer well. */
    int64_t lost_ms;     /* When it last stopped serving. */
    int64_t unwell_ms;   /* When it last stopped working. */
    int64_t changed_ms;  /* When its process or its server last changed. */

    uint32_t calls, restarts, crashes;
};

/* Warm-ups share the store, whose clock runs slower the more of them there are. */
struct world_store {
    struct world_host **hosts;
    struct heap building;
    double clock_ms;
    int64_t updated_ms;
};

struct world_strain {
    double decayed;
    int64_t updated_ms;
    int64_t *times_ms; /* Of the returns. Those from first up to felt are in the window. */
    size_t first, felt, count, capacity;
};

struct world_cell {
    cell_id id;
    uint32_t size;
    struct world_host **hosts;
    struct world_store *store;
    struct world_strain *strain;
    uint32_t running, serving, receiving, overloaded;
    double weight_sum; /* Of the hosts that receive traffic; one at its own weight counts 1. */
    uint32_t active[BACKENDS_MAX]; /* Servers that are up and no backups. */
    uint32_t share_percent;
    double surge, load, error_fraction;
    double requests, errors; /* Since the last reload. */
    int64_t errors_until_ms;
};

struct world {
    const struct fleet_model *model;
    const struct engine_settings *settings;
    struct random random, client_random;
    int64_t start_ms, now_ms;
    struct world_host *hosts;
    struct world_cell *cells;
    struct world_store *stores;
    struct world_strain *strains;
    struct world_cluster cluster;
    struct world_host **by_id, **by_cell;
    uint32_t host_count, cell_count;

    struct heap process_timers, check_timers, store_timers, ramp_timers;
    int64_t load_ms;   /* When load was last worked out. */
    int64_t stride_ms; /* While a wait is skimmed, the least time between two ticks; else 0. */
    host_id *changed;  /* Seats whose view may differ from the last reading's. */
    uint32_t changed_count;
    uint32_t running, serving, absent, awaited;
    bool has_backups;
    uint32_t outages, outages_seen[WATCHER_COUNT]; /* Of the dependency, now. */
    int64_t outage_began_ms;
    bool is_over_limit; /* So many run that a process cannot have a thread for each. */
    uint32_t reloads;
    int64_t reloaded_ms;
    int64_t fault_until_ms[FAULT_KIND_COUNT]; /* For the faults that are about no one host. */

    uint32_t lowest_serving, restarts, re_ejections, crashes;
    double peak_strain, requests, errors;
};

void world_init(struct world *world, const struct fleet_model *model,
                const struct engine_settings *settings, const struct run_setup *setup,
                int64_t start_ms);
void world_free(struct world *world);
/* Moves the clock to time_ms, through every change that the fleet makes by itself. */
void world_advance(struct world *world, int64_t time_ms);
/* Works out what follows from a change to the host's process or server. */
void world_refresh(struct world *world, struct world_host *host);

void world_refresh_all(struct world *world);

static inline bool world_has_fault(const struct world *world, enum fault_kind kind) {
    return world->now_ms < world->fault_until_ms[kind];
}
static inline bool world_has_balancer(const struct world *world) {
    return world->settings->balancer.is_present;
}
static inline bool world_has_machine_limits(const struct world *world) {
    return world->model->resources[RESOURCE_THREADS].is_per_machine ||
           world->model->resources[RESOURCE_FDS].is_per_machine;
}
static inline bool has_quirk(const struct world_host *host, enum quirk quirk) {
    return (host->quirks & BIT(quirk)) != 0;
}
/* The old process is not touched by the quirks of new ones. */
static inline bool new_process_has(const struct world_host *host, enum quirk quirk) {
    return host->boot > 0 && has_quirk(host, quirk);
}
