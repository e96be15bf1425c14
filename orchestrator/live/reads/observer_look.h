/* observer_look.h: one look at one host, while its calls are under way. */
#pragma once

#include "live/reads/observer_parts.h"
#include "observe/symptom_history.h"

struct probe_result {
    enum reply_kind reply;
    enum verdict verdict;
    const char *problem;
};

struct look {
    struct observer *observer;
    host_id host;
    struct scope scope;
    unsigned parts;
    const char *known_identity; /* May be NULL. */
    look_fn *done;
    void *context;

    uint64_t wanted; /* Sets of steps. */
    uint64_t started;
    uint64_t answered;
    uint32_t outstanding;
    bool has_begun_gates;

    struct probe_result probes[PROBES_MAX];
    struct probe_result readiness; /* By the inventory's platform. Its reply is not used. */
    struct gauge gauges[RESOURCE_COUNT];
    struct signs signs;
    struct host_look result;
    struct arena arena;
};

/* A reply that some step takes. When it is unusable, document is NULL and problem says why. */
struct answer {
    const struct reply *reply;
    struct reply_page *document;
    const struct filled_reading *filled;
    const char *problem;
};

/* Ends one of the look's outstanding calls. The look may be gone afterwards. */
void look_call_ended(struct look *look);

void look_take_probe(struct look *look, const struct step *step, const struct answer *answer);
void look_start_readiness(struct look *look);
/* Once every call has ended. */
void look_sum_up_probes(struct look *look);

void look_take_member(struct look *look, const struct step *step, const struct answer *answer);

void look_start_headroom(struct look *look);
void look_take_headroom(struct look *look, const struct step *step, const struct answer *answer);
void look_sum_up_headroom(struct look *look);
