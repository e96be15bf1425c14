/* pods.h: the selected pods at one moment, but for those that are terminating or have finished. */
#pragma once

#include "adapters/kubernetes/api.h"

#define STATEFUL_SET "StatefulSet/" /* How such a workload begins. */

struct pod_condition {
    const char *type;
    bool is_true;
    const char *message; /* Never NULL. */
};

struct pod {
    const char *name;
    const char *uid;
    const char *address; /* NULL until it has one. */
    const char *node;    /* Likewise. */
    const char *phase;
    const char *workload; /* What replaces it, as "Deployment/web"; NULL when nothing would. */
    struct pairs labels;
    struct text_list gates;
    struct pod_condition *conditions;
    size_t condition_count;
};

/* A zeroed list is empty and ready. */
struct pod_list {
    struct pod *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* The callee takes over the list, which is empty unless problem is NULL. */
typedef void pod_list_fn(void *context, struct pod_list list, const char *problem);

/* Borrows selector until done. */
void pods_list(struct api *api, const char *selector, pod_list_fn *done, void *context);
void pod_list_free(struct pod_list *list);
bool pod_condition_holds(const struct pod *pod, const char *type);
bool pod_is_ready(const struct pod *pod);
