#include "adapters/kubernetes/ordinals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "observe/span.h"

/* Every StatefulSet's pods have this label. The plan's selector may leave some of them out. */
#define ANY_STATEFUL_POD "statefulset.kubernetes.io/pod-name"

struct inquiry {
    struct tracker *tracker;
    char *set_name;
    uint64_t ordinal;
    uint64_t first_ordinal;
    bool is_policy_assumed;
    ordinals_fn *done;
    void *context;
};

static bool ordinal_of(const struct pod *pod, uint64_t *ordinal) {
    const char *dash = strrchr(pod->name, '-');
    return pod->workload && text_starts_with(pod->workload, STATEFUL_SET) && dash &&
           span_whole_number(span_of(dash + 1), ordinal);
}

bool pod_has_ordinal(const struct pod *pod) {
    uint64_t ordinal = 0;
    return ordinal_of(pod, &ordinal);
}

static void conclude(struct inquiry *inquiry, const char *obstacle, const char *awaited) {
    inquiry->done(inquiry->context, obstacle, awaited);
    free(inquiry->set_name);
    free(inquiry);
}

static const char *lowest_unready(const struct inquiry *inquiry, struct pod_list *list) {
    struct name_table ready = {0};
    const char *found = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct pod *pod = &list->items[i];
        if (pod_is_ready(pod) && !tracker_is_leaving(inquiry->tracker, pod->name))
            name_table_put(&ready, pod->name, 0);
    }
    for (uint64_t lower = inquiry->first_ordinal; !found && lower < inquiry->ordinal; lower++) {
        const char *name = arena_format(&list->arena, "%s-%" PRIu64, inquiry->set_name, lower);
        uint32_t unused = 0;
        if (!name_table_get(&ready, name, &unused)) found = name;
    }
    name_table_free(&ready);
    return found;
}

static void on_listed(void *context, struct pod_list list, const char *problem) {
    struct inquiry *inquiry = context;
    const char *awaited = problem ? NULL : lowest_unready(inquiry, &list);
    if (awaited && tracker_is_leaving(inquiry->tracker, awaited)) {
        problem =
            arena_format(&list.arena, "StatefulSet %s starts its pods in order, and %s is first",
                         inquiry->set_name, awaited);
    } else if (awaited) {
        problem = arena_format(
            &list.arena,
            "StatefulSet %s would not bring it back while %s is not Ready; repair that first%s",
            inquiry->set_name, awaited,
            inquiry->is_policy_assumed ? " (if it is Parallel, let this login get statefulsets)"
                                       : "");
    }
    conclude(inquiry, problem, awaited);
    pod_list_free(&list);
}

static void on_set_read(void *context, const struct api_reply *reply) {
    struct inquiry *inquiry = context;
    /* Other controllers have a StatefulSet too, under another path. */
    inquiry->is_policy_assumed = reply->status == HTTP_FORBIDDEN || reply->status == HTTP_NOT_FOUND;
    inquiry->first_ordinal =
        (uint64_t)json_integer_value(json_at(reply->json, "spec/ordinals/start"));
    if (reply->problem && !inquiry->is_policy_assumed) {
        conclude(inquiry, reply->problem, NULL);
    } else if (inquiry->ordinal <= inquiry->first_ordinal ||
               text_equal(json_text_at(reply->json, "spec/podManagementPolicy"), "Parallel")) {
        conclude(inquiry, NULL, NULL);
    } else {
        pods_list(tracker_api(inquiry->tracker), ANY_STATEFUL_POD, on_listed, inquiry);
    }
}

void ordinals_check(struct tracker *tracker, const struct pod *pod, ordinals_fn *done,
                    void *context) {
    struct inquiry *inquiry = memory_new(1, sizeof *inquiry);
    *inquiry = (struct inquiry){.tracker = tracker, .done = done, .context = context};
    const bool has_ordinal = ordinal_of(pod, &inquiry->ordinal);
    REQUIRE(has_ordinal);
    inquiry->set_name = memory_text(pod->workload + strlen(STATEFUL_SET));
    api_get_stateful_set(tracker_api(tracker), inquiry->set_name, on_set_read, inquiry);
}
