/* command.h: what a command is, and what it is given. */
#pragma once

#include "model/keys.h"
#include "report/address.h"
#include "run/request.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_TROUBLE = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_HALTED = 3,
    EXIT_BUSY = 4,
    EXIT_UNFINISHED = 5,
    EXIT_ABORTED = 6,
    EXIT_INTERRUPTED = 130,
};

/* Each is declared, with its name, argument and help, in flags.c. */
enum flag {
    FLAG_SET,
    FLAG_JSON,
    FLAG_STATE_DIR, /* These three are common to the commands. */
    FLAG_FLEET,
    FLAG_HOSTS,
    FLAG_EXCLUDE,
    FLAG_CELL,
    FLAG_LABEL,
    FLAG_STARTED_BEFORE,
    FLAG_REASON,
    FLAG_OPERATOR,
    FLAG_YES,
    FLAG_DETACH,
    FLAG_WAIVE,
    FLAG_FINISH_BY,
    FLAG_EXPECT_PLAN,
    FLAG_EXPECT_RUN,
    FLAG_BROKEN,
    FLAG_ONLY,
    FLAG_IF_UNFINISHED,
    FLAG_ADOPT,
    FLAG_DRY_RUN,
    FLAG_OFFLINE,
    FLAG_ASSUME_DOWN,
    FLAG_UNDO,
    FLAG_RETRY_FAILED,
    FLAG_TAKE_OVER,
    FLAG_FOR,
    FLAG_WATCH,
    FLAG_BRIEF,
    FLAG_RUN,
    FLAG_FORMAT,
    FLAG_LIVE,
    FLAG_ADD_HOSTS,
    FLAG_WAIT,
    FLAG_KEEP,
    FLAG_WITHOUT_LEASE,
    FLAG_INVENTORY,
    FLAG_GROUP,
    FLAG_HAPROXY,
    FLAG_BACKEND,
    FLAG_KUBERNETES,
    FLAG_NAMESPACE,
    FLAG_COUNT,
};

#define FLAG_BIT(flag) (UINT64_C(1) << (flag))
#define SELECTION_FLAGS                                                                           \
    (FLAG_BIT(FLAG_HOSTS) | FLAG_BIT(FLAG_EXCLUDE) | FLAG_BIT(FLAG_CELL) | FLAG_BIT(FLAG_LABEL) | \
     FLAG_BIT(FLAG_STARTED_BEFORE))
#define WHO_AND_WHY_FLAGS (FLAG_BIT(FLAG_REASON) | FLAG_BIT(FLAG_OPERATOR))
#define RUN_FLAGS                                                                            \
    (WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_YES) | FLAG_BIT(FLAG_DETACH) | FLAG_BIT(FLAG_WAIVE) | \
     FLAG_BIT(FLAG_FINISH_BY) | FLAG_BIT(FLAG_EXPECT_PLAN) | FLAG_BIT(FLAG_EXPECT_RUN) |     \
     FLAG_BIT(FLAG_IF_UNFINISHED) | FLAG_BIT(FLAG_ADOPT) | FLAG_BIT(FLAG_DRY_RUN) |          \
     FLAG_BIT(FLAG_OFFLINE) | FLAG_BIT(FLAG_WITHOUT_LEASE))

struct options {
    const char *plan_path;
    struct text_list arguments; /* What follows the plan, with all that follows "--". */
    /* A value for each time that it was given; "" for a switch. */
    struct text_list flags[FLAG_COUNT];
    /* Where each value stands in flag_choices; 0 when it was not given. --json sets the format. */
    unsigned choices[FLAG_COUNT];
    struct run_address address; /* With only those --set that say where the runs are kept. */
    struct run_request request;
};

bool option_given(const struct options *options, enum flag flag);
/* The last value given, or NULL. */
const char *option_value(const struct options *options, enum flag flag);

/* What a command does with a site. */
enum site_way {
    SITE_AS_ONE, /* Its run sees to that. */
    SITE_BY_FLEET,
    SITE_AS_ROWS, /* Likewise, but with no headings. */
};

enum exit_status exit_status_for(enum error_kind kind);

struct command {
    const char *name;
    const char *summary;   /* One line. */
    const char *details;   /* A paragraph for --help and the man page. May be NULL. */
    const char *arguments; /* What follows the plan, as usage shows it; NULL when nothing may. */
    const char *example;
    const char *const *formats; /* What --format takes: the default first, json too, and NULL. */
    bool needs_plan;
    enum site_way on_site;
    uint64_t flags;         /* Beyond the common ones. */
    uint64_t refused_flags; /* Common ones that it does not take. */
    /* By flag: those with a name mean something else to this command. May be NULL. */
    const struct flag_spec *own_specs;
    /* Returns the exit status; or -1 with *err set, which main shows and turns into one. */
    int (*run)(const struct options *options, struct error *err);
};
