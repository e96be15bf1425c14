/* evict.c: restarts a host by evicting its pod, which obeys disruption budgets as a delete would
 * not. The restart ends once the replacement has an address, so that the host's calls follow it. */
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "adapters/kubernetes/ordinals.h"
#include "adapters/kubernetes/rights.h"
#include "adapters/kubernetes/tracker.h"
#include "base/random.h"

enum {
    RETRY_FIRST_MS = 500,
    RETRY_MAX_MS = 5000,
    FOLLOW_MS = 500,
    PROBLEM_BYTES = 1024,
};

enum restart_method { METHOD_EVICT };

struct evict_config {
    struct place place;
    enum restart_method method;
};

struct eviction {
    struct adapter_context around;
    struct tracker *tracker;
    host_id host;
    char *uid; /* Of the pod that is to go, once it is known. */
    bool is_accepted;
    char *obstacle;
    char *awaited; /* The pod of a lower ordinal that it last waited for. */
    int64_t timeout_ms;
    int64_t deadline_ms;
    int64_t retry_ms;
    struct random random;
    struct restart_listener listener;
};

static void conclude(struct eviction *eviction, enum outcome outcome, const char *problem) {
    tracker_set_leaving(eviction->tracker, eviction->host, false);
    eviction->listener.done(eviction->listener.context, outcome, problem);
    free(eviction->awaited);
    free(eviction->uid);
    free(eviction->obstacle);
    free(eviction);
}

static void give_up(struct eviction *eviction) {
    char problem[PROBLEM_BYTES];
    if (eviction->is_accepted) {
        conclude(eviction, OUTCOME_OK, NULL); /* The warm-up waits on for the replacement. */
        return;
    }
    text_format(problem, sizeof problem, "the pod was not evicted in time: %s", eviction->obstacle);
    conclude(eviction, OUTCOME_FAILED, problem);
}

static void on_refreshed(void *context, const char *problem);

static void on_waited(void *context, const struct reply *reply) {
    struct eviction *eviction = context;
    if (reply->kind == REPLY_OK) {
        tracker_refresh(eviction->tracker, on_refreshed, eviction);
    } else {
        conclude(eviction, eviction->is_accepted ? OUTCOME_OK : OUTCOME_NOT_RUN, reply->problem);
    }
}

static void look_again(struct eviction *eviction, int64_t delay_ms) {
    struct caller *caller = eviction->around.caller;
    int64_t left_ms = eviction->deadline_ms - (int64_t)uv_now(eviction->around.loop);
    if (left_ms <= 0) {
        give_up(eviction);
    } else {
        caller->wait(caller, ms_min(delay_ms, left_ms), on_waited, eviction);
    }
}

static void retry(struct eviction *eviction, const char *obstacle, int64_t least_ms) {
    int64_t delay_ms = random_jitter_ms(&eviction->random, eviction->retry_ms);
    eviction->retry_ms = ms_min(eviction->retry_ms * 2, RETRY_MAX_MS);
    if (!text_equal(obstacle, eviction->obstacle))
        eviction->listener.held_up(eviction->listener.context, obstacle);
    memory_replace(&eviction->obstacle, obstacle);
    look_again(eviction, ms_max(delay_ms, least_ms));
}

static void on_answer(void *context, const struct api_reply *reply) {
    struct eviction *eviction = context;
    const struct pod *pod = tracker_pod(eviction->tracker, eviction->host);
    if (reply->outcome == OUTCOME_OK) {
        eviction->is_accepted = true;
        tracker_refresh(eviction->tracker, on_refreshed, eviction);
    } else if (reply->is_over_budget && pod && !pod_is_ready(pod)) {
        char obstacle[PROBLEM_BYTES];
        text_format(obstacle, sizeof obstacle,
                    "%s. The pod is not Ready: to let such pods go, give the budget "
                    "`unhealthyPodEvictionPolicy: AlwaysAllow`",
                    reply->problem);
        retry(eviction, obstacle, 0);
    } else if (reply->status == HTTP_TOO_MANY_REQUESTS || reply->status == HTTP_NOT_FOUND ||
               reply->status == HTTP_CONFLICT || reply->outcome == OUTCOME_NOT_RUN) {
        /* The next listing shows whether the pod has gone. */
        retry(eviction, reply->problem, reply->retry_after_ms);
    } else {
        conclude(eviction, reply->outcome, reply->problem);
    }
}

/* No try so far has changed anything, and the fleet may be in another state than at the first. */
static bool is_called_off(struct eviction *eviction) {
    const char *objection = eviction->listener.objection(eviction->listener.context);
    if (objection) conclude(eviction, OUTCOME_WITHHELD, objection);
    return objection != NULL;
}

static void evict(struct eviction *eviction) {
    const struct pod *pod = tracker_pod(eviction->tracker, eviction->host);
    if (!pod || !text_equal(pod->uid, eviction->uid)) {
        tracker_refresh(eviction->tracker, on_refreshed, eviction);
    } else {
        api_evict(tracker_api(eviction->tracker), pod->name, pod->uid, false, on_answer, eviction);
    }
}

/* Each lower pod that it comes to wait for is given the whole timeout. */
static void on_ordinals_checked(void *context, const char *obstacle, const char *awaited) {
    struct eviction *eviction = context;
    if (is_called_off(eviction)) return;
    if (awaited && (!eviction->awaited || strverscmp(awaited, eviction->awaited) > 0)) {
        memory_replace(&eviction->awaited, awaited);
        eviction->deadline_ms = (int64_t)uv_now(eviction->around.loop) + eviction->timeout_ms;
        eviction->retry_ms = RETRY_FIRST_MS;
    }
    if (obstacle) {
        retry(eviction, obstacle, 0);
    } else {
        evict(eviction);
    }
}

/* An eviction that fails its UID precondition still spends the budget, so each try follows a look.
 */
static void on_refreshed(void *context, const char *problem) {
    struct eviction *eviction = context;
    const struct pod *pod = tracker_pod(eviction->tracker, eviction->host);
    if (tracker_fault(eviction->tracker)) {
        conclude(eviction, OUTCOME_NOT_RUN, problem);
        return;
    }
    if (problem) {
        if (eviction->is_accepted || !is_called_off(eviction)) retry(eviction, problem, 0);
        return;
    }
    if (pod && !eviction->uid && !eviction->is_accepted) eviction->uid = memory_text(pod->uid);
    bool has_gone = !pod || !text_equal(pod->uid, eviction->uid);
    if (has_gone) eviction->is_accepted = true;
    if (has_gone && pod && pod->address) {
        conclude(eviction, OUTCOME_OK, NULL);
    } else if (eviction->is_accepted) {
        look_again(eviction, FOLLOW_MS);
    } else if (!pod->workload) {
        conclude(eviction, OUTCOME_FAILED,
                 "no controller owns the pod, so nothing would replace it");
    } else if (pod_has_ordinal(pod)) {
        ordinals_check(eviction->tracker, pod, on_ordinals_checked, eviction);
    } else if (!is_called_off(eviction)) {
        evict(eviction);
    }
}

static void restart(const void *config, const struct adapter_context *around,
                    const struct host *host, int64_t timeout_ms, struct restart_listener listener) {
    struct eviction *eviction = memory_new(1, sizeof *eviction);
    (void)config;
    *eviction = (struct eviction){.around = *around,
                                  .tracker = tracker_of(around),
                                  .host = fleet_find_host(around->fleet, host->name),
                                  .timeout_ms = timeout_ms,
                                  .deadline_ms = (int64_t)uv_now(around->loop) + timeout_ms,
                                  .retry_ms = RETRY_FIRST_MS,
                                  .random = {uv_hrtime()},
                                  .listener = listener};
    tracker_set_leaving(eviction->tracker, eviction->host, true);
    tracker_refresh(eviction->tracker, on_refreshed, eviction);
}

static void describe(const void *config, const struct adapter_context *around,
                     const struct host *host, struct text *out) {
    (void)config;
    (void)around;
    text_add_format(out, "evict pod %s", host->name);
}

static void review(const void *config, const struct adapter_context *around,
                   struct findings *findings) {
    struct place place = ((const struct evict_config *)config)->place;
    right_review(&(struct right){"create", "eviction", "restart", place}, around, findings);
}

static const char *const method_names[] = {"evict", NULL};

static const struct key keys[] = {
    {"method", KEY_CHOICE, offsetof(struct evict_config, method), KEY_REQUIRED,
     .help = "How the pod is made to go.", .choices = method_names},
};

static const struct section section = {"kubernetes restart", sizeof(struct evict_config),
                                       SECTION_KEYS(keys), .shorthand = "method",
                                       .needs_inventory = "kubernetes"};
static const struct restarter_ops ops = {
    .restart = restart, .describe = describe, .review = review};

const struct adapter kubernetes_restarter = {ADAPTER_RESTARTER, "kubernetes",
                                             "Evicts the pod, within its disruption budget.",
                                             &section, &ops};
