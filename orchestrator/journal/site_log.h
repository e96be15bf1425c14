/* site_log.h: the journal of a site's run: what was asked of each fleet, which run of its own
 * journals answers that, and what operators did to the whole. Hosts are in those other journals. */
#pragma once

#include "base/text.h"
#include "journal/journal.h"

enum site_event {
    SITE_STARTED,       /* header, controller */
    SITE_RESUMED,       /* controller */
    SITE_FLEET,         /* fleet, order: one for each, after either of those. */
    SITE_FLEET_WAITING, /* fleet, reason */
    SITE_FLEET_STARTED, /* fleet, run_id: on disk before that run's journal is. */
    SITE_FLEET_ENDED,   /* fleet, outcome, reason; also for one that never began. */
    SITE_ACT,           /* act, reason; with a fleet, for that one alone. */
    SITE_ENDED,         /* outcome, reason */
    SITE_EVENT_COUNT,
};

struct site_header {
    const char *run_id;
    const char *plan_name;
    enum run_mode mode;
    bool only_stopped;
    int64_t started_before_ms;  /* 0: none. */
    const char *command_digest; /* Equal for commands that select alike. */
};

/* What is asked of one fleet. The lists are the flags' values, less what is for other fleets. */
struct fleet_order {
    const char *plan_path;
    const char *state_dir;
    struct text_list needs;
    bool is_chosen;
    struct text_list selected; /* The hosts' names, if its inventory could be read. */
    struct text_list hosts, excluded, cells, labels, broken, waivers;
};

struct site_entry {
    enum site_event event;
    int64_t time_ms;
    const char *fleet;
    const char *reason;
    union {
        struct {
            struct site_header header;
            struct journal_controller controller;
        };
        struct fleet_order order;
        const char *run_id;
        enum run_outcome outcome;
        struct act act;
    };
};

struct logged_fleet {
    const char *name;
    struct fleet_order order;
    const char *run_id; /* NULL until it begins. */
    /* Its latest entry: SITE_FLEET, SITE_FLEET_WAITING, SITE_FLEET_STARTED or SITE_FLEET_ENDED. */
    enum site_event stage;
    int64_t stage_ms;
    const char *reason;
    enum run_outcome outcome;
    bool is_paused; /* By itself. */
};

/* The entries, and what they come to. A zeroed one is empty. */
struct site_log {
    struct site_entry *entries;
    size_t entry_count, entry_capacity;
    size_t bytes_read;

    struct site_header header;
    struct journal_controller first, controller;
    struct logged_fleet *fleets;
    size_t fleet_count, fleet_capacity;
    bool is_paused, is_aborted, has_ended;
    enum run_outcome outcome;
    const char *end_reason;
    int64_t last_ms; /* But for notes. */
    struct arena arena;
};

void site_entry_encode(struct text *out, const struct site_entry *entry);
/* Adds the entry's line to out, and takes it in as a reader would. */
void site_log_add(struct site_log *log, const struct site_entry *entry, struct text *out);
/* Takes in what the file has gained. A torn last line is left; with salvages, damaged ones too. */
int site_log_read(struct site_log *log, const char *path, bool salvages, struct error *err);
/* NULL if it has no such fleet. Valid until the log changes. */
const struct logged_fleet *site_log_fleet(const struct site_log *log, const char *name);
void site_log_free(struct site_log *log);
