/* observer_parts.h: what the observer's files share. Not for use outside them. */
#pragma once

#include "live/reads/observer.h"
#include "model/cluster.h"
#include "observe/acquaintance.h"
#include "observe/gauge.h"
#include "observe/roster.h"
#include "plan/cluster_plan.h"
#include "plan/headroom_plan.h"

/* What a look does with a reply. */
enum step_kind {
    STEP_IDENTITY,
    STEP_PROBE,
    STEP_MAP,
    STEP_FAILED_REQUESTS,
    STEP_ALL_REQUESTS,
    STEP_IN_SYNC,
    STEP_LEADER,
    STEP_GROUPS,
    STEP_CLUSTER_HEALTH,
    STEP_MAY_STOP,
    STEP_POSITION,
    STEP_PROGRESS,
    STEP_USED,
    STEP_LIMIT,
    STEP_EXPORTER,
    STEP_PID,
    STEP_THROTTLED,
};

struct step {
    enum step_kind kind;
    uint32_t index; /* The probe, the resource or the exporter. */
    const struct call *call;
    const struct reading *reading; /* NULL for an exporter. */
    uint64_t sharers;              /* A bit for each step with an equal call, this one included. */
    const struct bounds *bounds;   /* Of a probe or a test; else NULL. */
};

enum { STEPS_MAX = 64 }; /* A set of steps is the bits of a uint64_t. */
#define STEP_BIT(index) (UINT64_C(1) << (index))

struct observer {
    const struct plan *plan;
    const struct adapter_context *around;
    struct step steps[STEPS_MAX];
    uint32_t step_count;
    uint64_t *identity_hashes;          /* By host_id: the last that was read, or 0. */
    struct authority *authority;        /* NULL with no membership. */
    struct symptom_history *histories;  /* By host_id. */
    struct acquaintance *acquaintances; /* By host_id. */
    struct members *members;            /* NULL with no membership. */
    const struct text_list *groups;     /* By host_id, where the plan fixes them; else NULL. */
    struct arena arena;
    uint64_t departures;
    size_t largest_reply_bytes;
};

struct scope observer_scope(const struct observer *observer, host_id host, cell_id cell);
/* Runs done from the loop, for an answer that needed no call. */
void observer_defer(const struct observer *observer, void (*done)(void *), void *context);

/* A reading whose selector has its {{names}} filled in. */
struct filled_reading {
    struct reading reading;
    struct bounds bounds;
    struct arena arena;
};

/* Returns source itself when it names nothing, and NULL when it cannot be filled. */
const char *observer_fill(const char *source, const struct scope *scope, struct arena *arena,
                          struct problem *problem);
/* bounds may be NULL. Free filled->arena whether or not this succeeds. */
bool observer_fill_reading(const struct reading *reading, const struct bounds *bounds,
                           const struct scope *scope, struct filled_reading *filled,
                           struct problem *problem);
/* A copy, with secrets blanked, that lasts as long as the arena. */
const char *observer_keep(struct arena *arena, const char *text);

struct authority *authority_open(const struct observer *observer);
void authority_close(struct authority *authority);
void authority_match(const struct observer *observer, host_id host, const struct reading *reading,
                     struct reply_page *document, struct map_match *match);

struct members *members_open(const struct observer *observer);
void members_close(struct members *members);
/* Adds the fleet's own hosts, less the retired, to the listing that is being built. */
void members_list_inventory(const struct observer *observer, struct roster *roster);
enum excuse members_excuse(const struct observer *observer, host_id holder, struct span name,
                           int64_t now_ms);
void members_note_presence(struct observer *observer, host_id host, enum presence presence);
