/* identity.c: a pod's UID as a host's identity. */
#include <stdlib.h>
#include <string.h>

#include "adapters/kubernetes/tracker.h"

enum identity_source { IDENTITY_UID };

struct identity_config {
    struct place place;
    enum identity_source source;
};

struct question {
    struct tracker *tracker;
    host_id host;
    uint32_t moves;
    reply_fn *done;
    void *context;
};

static void on_refreshed(void *context, const char *problem) {
    struct question *question = context;
    const struct pod *pod = tracker_pod(question->tracker, question->host);
    char words[320];
    struct reply reply = {.kind = REPLY_BAD, .status = -1, .body = "", .problem = words};
    if (problem) {
        reply.kind = REPLY_NOT_MADE;
        reply.problem = problem;
    } else if (!pod) {
        reply.problem = "its pod is gone, and no replacement has appeared";
    } else if (!pod->address || strcmp(pod->phase, "Running") != 0) {
        text_format(words, sizeof words, "pod %s is %s", pod->name, pod->phase);
    } else if (tracker_moves(question->tracker, question->host) != question->moves) {
        /* The probes that were sent along with this question went to the old address. */
        text_format(words, sizeof words, "pod %s has only just appeared", pod->name);
    } else {
        reply = (struct reply){REPLY_OK, -1, pod->uid, strlen(pod->uid), .problem = ""};
    }
    question->done(question->context, &reply);
    free(question);
}

static void identify(const void *config, const struct adapter_context *around,
                     const struct host *host, const char *known, reply_fn *done, void *context) {
    struct question *question = memory_new(1, sizeof *question);
    struct tracker *tracker = tracker_of(around);
    host_id id = fleet_find_host(around->fleet, host->name);
    (void)config;
    (void)known;
    *question = (struct question){tracker, id, tracker_moves(tracker, id), done, context};
    tracker_refresh(tracker, on_refreshed, question);
}

static const char *const source_names[] = {"uid", NULL};

static const struct key keys[] = {
    {"from", KEY_CHOICE, offsetof(struct identity_config, source), 0, "uid",
     .help = "What tells one pod from the next.", .choices = source_names},
};

static const struct section section = {"kubernetes identity", sizeof(struct identity_config),
                                       SECTION_KEYS(keys), .shorthand = "from",
                                       .needs_inventory = "kubernetes"};
static const struct identifier_ops ops = {.identify = identify};

const struct adapter kubernetes_identifier = {ADAPTER_IDENTIFIER, "kubernetes",
                                              "The UID of the host's pod.", &section, &ops};
