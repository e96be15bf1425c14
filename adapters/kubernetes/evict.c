/* evict.c: restarts a host by evicting its pod, which obeys disruption budgets as a delete would
 * not. The restart ends once the replacement has an address, so that the host's calls follow it. */
#include <stdlib.h>
#include <uv.h>

#include "adapters/kubernetes/rights.h"
#include "adapters/kubernetes/tracker.h"
#include "base/random.h"

enum {
    RETRY_FIRST_MS = 500,
    RETRY_MAX_MS = 5000,
    FOLLOW_MS = 500,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_TOO_MANY_REQUESTS = 429,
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
    int64_t deadline_ms;
    int64_t retry_ms;
    struct random random;
    obstacle_fn *held_up;
    outcome_fn *done;
    void *context;
};

static void conclude(struct eviction *eviction, enum outcome outcome, const char *problem) {
    eviction->done(eviction->context, outcome, problem);
    free(eviction->uid);
    free(eviction->obstacle);
    free(eviction);
}

static void give_up(struct eviction *eviction) {
    char problem[768];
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

static void retry(struct eviction *eviction, const char *obstacle) {
    int64_t delay_ms = random_jitter_ms(&eviction->random, eviction->retry_ms);
    eviction->retry_ms = ms_min(eviction->retry_ms * 2, RETRY_MAX_MS);
    if (!text_equal(obstacle, eviction->obstacle)) eviction->held_up(eviction->context, obstacle);
    memory_replace(&eviction->obstacle, obstacle);
    look_again(eviction, delay_ms);
}

static void on_answer(void *context, const struct api_reply *reply) {
    struct eviction *eviction = context;
    if (reply->outcome == OUTCOME_OK) {
        eviction->is_accepted = true;
        tracker_refresh(eviction->tracker, on_refreshed, eviction);
    } else if (reply->status == HTTP_TOO_MANY_REQUESTS || reply->status == HTTP_NOT_FOUND ||
               reply->status == HTTP_CONFLICT || reply->outcome == OUTCOME_NOT_RUN) {
        retry(eviction, reply->problem); /* The next listing shows whether the pod has gone. */
    } else {
        conclude(eviction, reply->outcome, reply->problem);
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
        retry(eviction, problem);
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
    } else {
        api_evict(tracker_api(eviction->tracker), pod->name, pod->uid, false, on_answer, eviction);
    }
}

static void restart(const void *config, const struct adapter_context *around,
                    const struct host *host, int64_t timeout_ms, obstacle_fn *held_up,
                    outcome_fn *done, void *context) {
    struct eviction *eviction = memory_new(1, sizeof *eviction);
    (void)config;
    *eviction = (struct eviction){.around = *around,
                                  .tracker = tracker_of(around),
                                  .host = fleet_find_host(around->fleet, host->name),
                                  .deadline_ms = (int64_t)uv_now(around->loop) + timeout_ms,
                                  .retry_ms = RETRY_FIRST_MS,
                                  .random = {uv_hrtime()},
                                  .held_up = held_up,
                                  .done = done,
                                  .context = context};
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
