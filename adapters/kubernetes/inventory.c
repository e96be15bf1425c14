/* inventory.c: the pods that a selector picks, as hosts. */
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "adapters/kubernetes/readiness.h"
#include "adapters/kubernetes/tracker.h"

#define SETTING (KEY_TEMPLATE | KEY_NO_HOST)

static const struct key keys[] = {
    {"selector", KEY_TEXT, offsetof(struct kubernetes_config, selector_terms),
     KEY_REQUIRED | KEY_LIST | KEY_ASSIGNMENTS | SETTING, .aliases = ALIASES("label_selector"),
     .help = "A label selector, such as app=web, or a map of labels."},
    {"namespace", KEY_TEXT, offsetof(struct kubernetes_config, namespace), SETTING,
     .help = "By default the context's, or that of the pod which relight runs in."},
    {"cell_from", KEY_TEXT, offsetof(struct kubernetes_config, cell_from),
     .help = "The pod label that names a host's cell; or workload."},
    {"kubeconfig", KEY_PATH, offsetof(struct kubernetes_config, kubeconfig), SETTING,
     .help = "By default KUBECONFIG, then ~/.kube/config, then the pod's own service account."},
    {"context", KEY_TEXT, offsetof(struct kubernetes_config, context), SETTING,
     .help = "In place of the kubeconfig's current context."},
    {"server", KEY_TEXT, offsetof(struct kubernetes_config, server), SETTING,
     .help = "The API server's URL, in place of a kubeconfig."},
    {"token", KEY_TEXT, offsetof(struct kubernetes_config, token), SETTING | KEY_SECRET,
     .help = "A bearer token, best as {{env.NAME}}."},
    {"token_file", KEY_PATH, offsetof(struct kubernetes_config, token_file), SETTING,
     .help = "A file that holds the token."},
    {"tls", KEY_SECTION, offsetof(struct kubernetes_config, tls), KEY_NO_HOST,
     .section = &tls_section, .help = "Certificates for the API server."},
    {"timeout", KEY_DURATION, offsetof(struct kubernetes_config, timeout_ms), KEY_POSITIVE, "10s",
     .help = "How long the API server has to answer."},
};

static int finish(void *value, struct arena *arena, struct error *err) {
    struct kubernetes_config *config = value;
    for (size_t i = 0; i < config->selector_terms.count; i++) {
        const char *term = config->selector_terms.items[i];
        config->selector = i == 0 ? term : arena_format(arena, "%s,%s", config->selector, term);
    }
    if (config->server && (config->kubeconfig || config->context)) {
        return error_at(err, config->place, "keep one",
                        "both server and a kubeconfig say where the cluster is");
    }
    if (config->token && config->token_file) {
        return error_at(err, config->place, "keep one", "both token and token_file are given");
    }
    return config->server ? call_check_url(config->server, config->place, err) : 0;
}

static const struct section section = {"kubernetes inventory", sizeof(struct kubernetes_config),
                                       SECTION_KEYS(keys), .shorthand = "selector",
                                       .finish = finish};

struct loading {
    struct place place;
    struct pod_list pods;
    struct error *err;
    bool is_done;
    int rc;
};

static void on_listed(void *context, struct pod_list list, const char *problem) {
    struct loading *loading = context;
    loading->pods = list;
    loading->is_done = true;
    if (!problem) return;
    loading->rc = error_at(loading->err, loading->place, "see whether `kubectl get pods` works",
                           "cannot list the pods: %s", problem);
}

static int add_host(struct fleet *fleet, const struct pod *pod,
                    const struct kubernetes_config *config, const char *namespace,
                    struct arena *arena, struct error *err) {
    const struct pair own[] = {
        {"namespace", namespace}, {LABEL_NODE, pod->node}, {LABEL_WORKLOAD, pod->workload}};
    struct pair *labels = arena_new(arena, pod->labels.count + COUNT_OF(own), sizeof *labels);
    struct host_entry entry = {
        .name = pod->name, .address = pod->address, .labels = {labels, 0}, .place = config->place};
    for (size_t i = 0; i < pod->labels.count; i++) {
        const char *name = pod->labels.items[i].name;
        bool is_taken = text_equal(name, "name") || text_equal(name, "address") ||
                        text_equal(name, "cell") ||
                        pairs_get((struct pairs){own, COUNT_OF(own)}, name);
        if (!is_taken) labels[entry.labels.count++] = pod->labels.items[i];
    }
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (own[i].value) labels[entry.labels.count++] = own[i];
    }
    if (config->cell_from) {
        const char *cell = pairs_get(entry.labels, config->cell_from);
        if (!cell) cell = pairs_get(pod->labels, config->cell_from);
        if (!cell) {
            return error_at(err, config->place, "label it, or correct cell_from",
                            "pod %s has no label '%s'", pod->name, config->cell_from);
        }
        entry.cell = strchr(cell, '/') ? strchr(cell, '/') + 1 : cell;
    }
    return fleet_add(fleet, &entry, err);
}

/* A StatefulSet's pods are then taken in the order in which it starts them: web-2 before web-10. */
static int compare_names(const void *left, const void *right) {
    return strverscmp(((const struct pod *)left)->name, ((const struct pod *)right)->name);
}

static int load(const void *settings, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    const struct kubernetes_config *config = settings;
    struct loading loading = {.place = config->place, .err = err};
    struct api api;
    (void)wanted;
    int rc = api_open(&api, config, around, err);
    if (rc == 0) {
        fleet->origin = arena_text(&fleet->arena, api.access.origin);
        pods_list(&api, api.selector, on_listed, &loading);
        while (!loading.is_done) uv_run(around->loop, UV_RUN_ONCE);
        rc = loading.rc;
    }
    if (rc == 0 && loading.pods.count == 0) {
        rc = error_at(err, config->place, "check the namespace, the selector and the context",
                      "no pod in %s matches %s", api.access.origin, config->selector);
    }
    if (rc == 0) qsort(loading.pods.items, loading.pods.count, sizeof(struct pod), compare_names);
    for (size_t i = 0; rc == 0 && i < loading.pods.count; i++) {
        rc = add_host(fleet, &loading.pods.items[i], config, api.access.namespace,
                      &loading.pods.arena, err);
    }
    pod_list_free(&loading.pods);
    api_close(&api);
    return rc;
}

static const struct inventory_ops ops = {.departure = DEPARTS_AT_RESTART,
                                         .load = load,
                                         .check_origin = tracker_check_origin,
                                         .ask_readiness = readiness_ask};

const struct adapter kubernetes_inventory = {ADAPTER_INVENTORY, "kubernetes",
                                             "The pods that a selector picks.", &section, &ops};
