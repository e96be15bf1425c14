/* event.h: all that passes between the engine and a driver.
 * A driver answers each action but ACTION_RECORD with exactly one event, however late or badly it
 * ends, and puts each fact on disk before it starts any change that comes later in the list. */
#pragma once

#include "model/fact.h"
#include "model/site.h"

enum action_kind {
    ACTION_RECORD,
    ACTION_LOOK,           /* host, look -> EVENT_LOOKED */
    ACTION_READ_BALANCER,  /* -> EVENT_BALANCER_READ; one at a time */
    ACTION_READ_AUTHORITY, /* -> EVENT_AUTHORITY_READ; one at a time. Maps are compared with it. */
    ACTION_READ_GUARD,     /* guard -> EVENT_GUARD_READ */
    ACTION_READ_ERRORS,    /* cell -> EVENT_ERRORS_READ */
    ACTION_READ_SETTING,   /* suspension -> EVENT_SETTING_READ */
    /* The changes, each -> EVENT_CHANGED. */
    ACTION_SET_SERVER, /* host, server; one at a time for a host */
    ACTION_SET_SHARE,  /* cell, share_percent */
    ACTION_RESTART,    /* host */
    ACTION_STOP,       /* host */
    ACTION_HANDOVER,   /* host, and its successor as the index */
    ACTION_PROMOTE,    /* Likewise. */
    ACTION_HOOK,       /* hook, with a host, a cell or neither */
    ACTION_SUSPEND,    /* suspension, prior_value */
    ACTION_RESTORE,    /* Likewise. */
};

static inline bool action_names_successor(enum action_kind kind) {
    return kind == ACTION_HANDOVER || kind == ACTION_PROMOTE;
}

/* What an event answers. The driver hands it back as it came. */
struct ticket {
    enum action_kind kind;
    host_id host;   /* Or NO_HOST. */
    cell_id cell;   /* Or NO_CELL. */
    uint32_t index; /* The guard, the suspension, the enum hook_point or the successor. */
    uint32_t serial;
};

struct action {
    struct ticket ticket;
    union {
        const struct fact *fact;
        struct {
            unsigned parts;         /* enum look_part */
            uint32_t waived_probes; /* A bit for each probe to leave out. */
            const char *identity;   /* The last that the run knows the host by, or NULL. */
        } look;
        struct {
            enum server_want want;
            uint32_t weight_percent; /* Of the memo's weight, with WANT_SERVE. */
            const char *memo;
        } server;
        struct {
            bool is_start; /* The host has no process, so the plan's `start` will do. */
            bool founds;   /* It is the first of its group to start, so `bootstrap` is due. */
        } restart;
        uint32_t share_percent;
        const char *prior_value; /* May be NULL. Valid until the action is answered. */
    };
};

struct actions {
    const struct action *items;
    size_t count;
};

enum event_kind {
    EVENT_TICK, /* The deadline has come. */
    EVENT_LOOKED,
    EVENT_BALANCER_READ,
    EVENT_AUTHORITY_READ,
    EVENT_GUARD_READ,
    EVENT_ERRORS_READ,
    EVENT_SETTING_READ,
    EVENT_CHANGED,
    EVENT_ACT,
    EVENT_SITE,
    EVENT_TIME_GAP, /* The controller slept or froze, so every reading is void. */
};

/* Everything in it is borrowed for the one step. */
struct event {
    enum event_kind kind;
    int64_t now_ms; /* Never decreases. */
    struct ticket ticket;
    const char *problem; /* Why a reading or a change did not succeed; an act's reason. */
    union {
        const struct host_look *look;
        struct {
            bool ok;       /* Every balancer answered. If not, nothing else is set. */
            bool reloaded; /* One has forgotten its state since the last good reading. */
            /* The views that differ from the last good reading; all of them the first time. */
            const struct server_change *changes;
            size_t change_count;
            const struct cell_traffic *traffic; /* By cell_id, or NULL. */
        } balancer;
        struct {
            enum verdict verdict; /* Of a guard, or of the authority, which fails by being empty. */
            double pressure;      /* Its value. A pressure passes whenever it has one. */
        };
        double error_percent; /* NaN when unknown. */
        const char *setting;  /* NULL when unknown. */
        struct site_word site;
        enum outcome outcome;
        struct {
            struct act act;
            const host_id *hosts; /* ACT_SKIP and ACT_BROKEN */
            size_t host_count;
            const struct engine_settings *settings; /* ACT_TUNE; must outlive the engine. */
        } act;
    };
};
