#include "adapters/kubernetes/pods.h"

#include <stdlib.h>
#include <string.h>

struct pod_reading {
    struct api *api;
    const char *selector;
    struct pod_list list;
    pod_list_fn *done;
    void *context;
};

static const char *copy_at(struct arena *arena, const json_t *json, const char *path,
                           const char *fallback) {
    const char *text = json_text_at(json, path);
    return text && *text ? arena_text(arena, text) : fallback;
}

static struct pairs read_labels(struct arena *arena, const json_t *json) {
    json_t *labels = json_object_get(json_at(json, "metadata"), "labels");
    struct pair *items = arena_new(arena, json_object_size(labels), sizeof *items);
    size_t count = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(labels, name, value) {
        if (!json_is_string(value)) continue;
        items[count++] =
            (struct pair){arena_text(arena, name), arena_text(arena, json_string_value(value))};
    }
    return (struct pairs){items, count};
}

/* A Deployment's pods belong to a ReplicaSet that is named after it and their template's hash. */
static const char *read_workload(struct arena *arena, const json_t *json, struct pairs labels) {
    const json_t *owners = json_at(json, "metadata/ownerReferences");
    const char *hash = pairs_get(labels, "pod-template-hash");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);
        const char *kind = json_text_at(owner, "kind");
        const char *name = json_text_at(owner, "name");
        if (!kind || !name || !json_is_true(json_at(owner, "controller"))) continue;
        const char *dash = strrchr(name, '-');
        if (strcmp(kind, "ReplicaSet") == 0 && dash && text_equal(dash + 1, hash)) {
            return arena_format(arena, "Deployment/%.*s", (int)(dash - name), name);
        }
        return arena_format(arena, "%s/%s", kind, name);
    }
    return NULL;
}

static void read_readiness(struct pod *pod, struct arena *arena, const json_t *json) {
    const json_t *gates = json_at(json, "spec/readinessGates");
    const json_t *conditions = json_at(json, "status/conditions");
    const char **types = (const char **)arena_new(arena, json_array_size(gates), sizeof *types);
    pod->gates = (struct text_list){types, json_array_size(gates)};
    for (size_t i = 0; i < pod->gates.count; i++) {
        types[i] = copy_at(arena, json_array_get(gates, i), "conditionType", "");
    }
    pod->condition_count = json_array_size(conditions);
    pod->conditions = arena_new(arena, pod->condition_count, sizeof *pod->conditions);
    for (size_t i = 0; i < pod->condition_count; i++) {
        const json_t *condition = json_array_get(conditions, i);
        pod->conditions[i] =
            (struct pod_condition){copy_at(arena, condition, "type", ""),
                                   text_equal(json_text_at(condition, "status"), "True"),
                                   copy_at(arena, condition, "message", "")};
    }
}

static void add_pod(struct pod_list *list, const json_t *json) {
    struct arena *arena = &list->arena;
    struct pod pod = {.name = copy_at(arena, json, "metadata/name", NULL),
                      .uid = copy_at(arena, json, "metadata/uid", NULL),
                      .address = copy_at(arena, json, "status/podIP", NULL),
                      .node = copy_at(arena, json, "spec/nodeName", NULL),
                      .phase = copy_at(arena, json, "status/phase", "Pending")};
    /* An evicted pod goes on saying that it is Running and Ready. */
    if (!pod.name || !pod.uid || json_text_at(json, "metadata/deletionTimestamp")) return;
    if (strcmp(pod.phase, "Succeeded") == 0 || strcmp(pod.phase, "Failed") == 0) return;
    pod.labels = read_labels(arena, json);
    pod.workload = read_workload(arena, json, pod.labels);
    read_readiness(&pod, arena, json);
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof pod);
    list->items[list->count++] = pod;
}

static void on_page(void *context, const struct api_reply *reply) {
    struct pod_reading *reading = context;
    const json_t *items = json_at(reply->json, "items");
    const char *next_page = json_text_at(reply->json, "metadata/continue");
    const char *problem = reply->problem;
    if (!problem && !json_is_array(items)) problem = "Kubernetes: the reply is not a list of pods";
    for (size_t i = 0; i < json_array_size(items); i++) {
        add_pod(&reading->list, json_array_get(items, i));
    }
    if (!problem && next_page && *next_page) {
        api_list_pods(reading->api, reading->selector, next_page, on_page, reading);
        return;
    }
    if (problem) pod_list_free(&reading->list);
    reading->done(reading->context, reading->list, problem);
    free(reading);
}

void pods_list(struct api *api, const char *selector, pod_list_fn *done, void *context) {
    struct pod_reading *reading = memory_new(1, sizeof *reading);
    *reading =
        (struct pod_reading){.api = api, .selector = selector, .done = done, .context = context};
    api_list_pods(api, selector, NULL, on_page, reading);
}

void pod_list_free(struct pod_list *list) {
    free(list->items);
    arena_free(&list->arena);
    *list = (struct pod_list){0};
}

bool pod_condition_holds(const struct pod *pod, const char *type) {
    for (size_t i = 0; i < pod->condition_count; i++) {
        if (strcmp(pod->conditions[i].type, type) == 0) return pod->conditions[i].is_true;
    }
    return false;
}

bool pod_is_ready(const struct pod *pod) { return pod_condition_holds(pod, "Ready"); }
