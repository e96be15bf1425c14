#include "adapters/kubernetes/tracker.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

/* The pause between listings keeps the API server busy with ours a fifth of the time at most. */
enum { PAUSE_MIN_MS = 200, PAUSE_MAX_MS = 3000, PAUSE_PER_LISTING = 4 };

struct tracked_host {
    char *pod_name; /* Of the last pod that it had. */
    char *address;
    const struct pod *pod;
    uint32_t moves;
    bool is_leaving;
};

struct waiter {
    struct waiter *next;
    refreshed_fn *done;
    void *context;
};

struct tracker {
    struct adapter_context around;
    struct api api;
    bool has_fault;
    struct error fault;
    struct tracked_host *hosts; /* By host_id. */
    uint32_t host_count;
    struct pod_list pods;
    struct waiter *waiting; /* For the next listing. */
    struct waiter *served;  /* By the listing under way. */
    bool is_busy;
    int64_t began_ms;
    int64_t next_ms;
};

/* How surely a pod that no host has is this host's replacement. */
enum kinship { KIN_NONE, KIN_WORKLOAD, KIN_NODE, KIN_MARKED };

static host_id marked_host(const struct fleet *fleet, const struct pod *pod) {
    for (size_t i = 0; i < pod->condition_count; i++) {
        const char *message = pod->conditions[i].message;
        if (text_starts_with(message, HOST_MARK)) {
            return fleet_find_host(fleet, message + strlen(HOST_MARK));
        }
    }
    return NO_HOST;
}

static enum kinship kinship(const struct fleet *fleet, host_id id, const struct pod *pod) {
    struct pairs labels = fleet->hosts[id].labels;
    const char *workload = pairs_get(labels, LABEL_WORKLOAD);
    /* A StatefulSet's pod comes back under its own name or not at all. */
    if (!workload || !text_equal(workload, pod->workload)) return KIN_NONE;
    if (text_starts_with(workload, STATEFUL_SET)) return KIN_NONE;
    if (marked_host(fleet, pod) == id) return KIN_MARKED;
    if (pod->node && text_equal(pod->node, pairs_get(labels, LABEL_NODE))) return KIN_NODE;
    return text_starts_with(workload, "DaemonSet/") ? KIN_NONE : KIN_WORKLOAD;
}

static void pair_replacements(struct tracker *tracker, bool *is_taken, enum kinship least) {
    for (size_t i = 0; i < tracker->pods.count; i++) {
        const struct pod *pod = &tracker->pods.items[i];
        for (host_id id = 0; !is_taken[i] && id < tracker->host_count; id++) {
            if (tracker->hosts[id].pod || kinship(tracker->around.fleet, id, pod) < least) continue;
            tracker->hosts[id].pod = pod;
            is_taken[i] = true;
        }
    }
}

static void follow(struct tracker *tracker, host_id id) {
    struct tracked_host *host = &tracker->hosts[id];
    const char *name = host->pod ? host->pod->name : host->pod_name;
    const char *address = host->pod ? host->pod->address : NULL;
    if (text_equal(name, host->pod_name) && text_equal(address, host->address)) return;
    memory_replace(&host->pod_name, name);
    memory_replace(&host->address, address);
    host->moves++;
    tracker->around.caller->relocate(tracker->around.caller, id, host->pod_name, host->address);
}

static void pair_pods(struct tracker *tracker) {
    struct name_table by_name = {0};
    bool *is_taken = memory_new(tracker->pods.count + 1, sizeof *is_taken);
    for (uint32_t i = 0; i < tracker->pods.count; i++) {
        name_table_put(&by_name, tracker->pods.items[i].name, i);
    }
    for (host_id id = 0; id < tracker->host_count; id++) {
        uint32_t index = 0;
        bool is_there = name_table_get(&by_name, tracker->hosts[id].pod_name, &index);
        tracker->hosts[id].pod = is_there ? &tracker->pods.items[index] : NULL;
        if (is_there) is_taken[index] = true;
    }
    pair_replacements(tracker, is_taken, KIN_MARKED);
    pair_replacements(tracker, is_taken, KIN_NODE);
    pair_replacements(tracker, is_taken, KIN_WORKLOAD);
    for (host_id id = 0; id < tracker->host_count; id++) follow(tracker, id);
    name_table_free(&by_name);
    free(is_taken);
}

static int64_t now_ms(const struct tracker *tracker) {
    return (int64_t)uv_now(tracker->around.loop);
}

static void schedule(struct tracker *tracker);

static void answer_served(struct tracker *tracker, const char *problem) {
    while (tracker->served) {
        struct waiter *waiter = tracker->served;
        tracker->served = waiter->next;
        waiter->done(waiter->context, problem);
        free(waiter);
    }
    tracker->is_busy = false;
    schedule(tracker);
}

static void on_listed(void *context, struct pod_list list, const char *problem) {
    struct tracker *tracker = context;
    int64_t pause_ms = (now_ms(tracker) - tracker->began_ms) * PAUSE_PER_LISTING;
    tracker->next_ms = now_ms(tracker) + ms_min(ms_max(pause_ms, PAUSE_MIN_MS), PAUSE_MAX_MS);
    if (!problem) {
        pod_list_free(&tracker->pods);
        tracker->pods = list;
        pair_pods(tracker);
    }
    answer_served(tracker, problem);
}

static void on_paused(void *context, const struct reply *reply) {
    struct tracker *tracker = context;
    tracker->served = tracker->waiting;
    tracker->waiting = NULL;
    tracker->began_ms = now_ms(tracker);
    if (reply->kind != REPLY_OK || tracker->has_fault) {
        answer_served(tracker, tracker->has_fault ? tracker->fault.cause : reply->problem);
    } else {
        pods_list(&tracker->api, tracker->api.selector, on_listed, tracker);
    }
}

static void schedule(struct tracker *tracker) {
    struct caller *caller = tracker->around.caller;
    if (tracker->is_busy || !tracker->waiting) return;
    tracker->is_busy = true;
    caller->wait(caller, tracker->next_ms - now_ms(tracker), on_paused, tracker);
}

void tracker_refresh(struct tracker *tracker, refreshed_fn *done, void *context) {
    struct waiter *waiter = memory_new(1, sizeof *waiter);
    *waiter = (struct waiter){tracker->waiting, done, context};
    tracker->waiting = waiter;
    schedule(tracker);
}

static void tracker_free(void *value) {
    struct tracker *tracker = value;
    for (host_id id = 0; id < tracker->host_count; id++) {
        free(tracker->hosts[id].pod_name);
        free(tracker->hosts[id].address);
    }
    free(tracker->hosts);
    pod_list_free(&tracker->pods);
    api_close(&tracker->api);
    free(tracker);
}

/* A kubeconfig's current context is anyone's to change, also while a run waits for consent. */
static int check_origin(const struct tracker *tracker, struct error *err) {
    const struct access *access = &tracker->api.access;
    const char *origin = tracker->around.fleet->origin;
    if (!origin || !access->origin || access_is_at(access, origin)) return 0;
    return error_set(err, ERROR_INPUT,
                     "go back to that context, or name it with --set hosts.kubernetes.context=NAME",
                     "the run's pods are in %s, but the plan now leads to %s", origin,
                     access->origin);
}

int tracker_check_origin(const struct adapter_context *around, struct error *err) {
    return check_origin(tracker_of(around), err);
}

struct tracker *tracker_of(const struct adapter_context *around) {
    void **slot = around->caller->slot(around->caller, tracker_free);
    if (*slot) return *slot;
    struct tracker *tracker = memory_new(1, sizeof *tracker);
    *slot = tracker;
    tracker->around = *around;
    REQUIRE(around->inventory->adapter == &kubernetes_inventory);
    tracker->has_fault = api_open(&tracker->api, around->inventory->config, &tracker->around,
                                  &tracker->fault) != 0 ||
                         check_origin(tracker, &tracker->fault) != 0;
    tracker->host_count = around->fleet->host_count;
    tracker->hosts = memory_new(tracker->host_count, sizeof *tracker->hosts);
    for (host_id id = 0; id < tracker->host_count; id++) {
        tracker->hosts[id].pod_name = memory_text(around->fleet->hosts[id].name);
        tracker->hosts[id].address = memory_text(around->fleet->hosts[id].address);
    }
    return tracker;
}

const struct error *tracker_fault(const struct tracker *tracker) {
    return tracker->has_fault ? &tracker->fault : NULL;
}

struct api *tracker_api(struct tracker *tracker) {
    return &tracker->api;
}

const struct pod *tracker_pod(const struct tracker *tracker, host_id host) {
    return tracker->hosts[host].pod;
}

uint32_t tracker_moves(const struct tracker *tracker, host_id host) {
    return tracker->hosts[host].moves;
}

void tracker_set_leaving(struct tracker *tracker, host_id host, bool is_leaving) {
    tracker->hosts[host].is_leaving = is_leaving;
}

bool tracker_is_leaving(const struct tracker *tracker, const char *pod_name) {
    host_id host = fleet_find_host(tracker->around.fleet, pod_name);
    return host != NO_HOST && tracker->hosts[host].is_leaving;
}
