/* request.h: what is asked of a fleet. All is borrowed, and zero is each field's default. */
#pragma once

#include "model/keys.h"

/* A host must match each kind that is given, and each label's key; repeats of one kind, or of one
 * key, add to each other. */
struct selection {
    struct text_list hosts, excluded, cells, labels;
    bool has_cutoff;
    int64_t started_before_ms;
};

enum if_unfinished { UNFINISHED_FAILS, UNFINISHED_RESUMES, UNFINISHED_ABORTS };

struct run_request {
    const char *plan_path;
    bool is_site;               /* The plan lists fleets. */
    struct text_list fleets;    /* Those of them that it is for; all, if it is empty. */
    struct text_list overrides; /* KEY=VALUE */
    const char *state_dir;
    struct selection selection; /* A resumed run keeps its own, and skips the excluded. */
    const char *operator_name;
    const char *reason;

    struct text_list waivers;
    struct text_list broken; /* Sets of hosts that the operator knows to be bad. */
    bool only_stopped;
    int64_t finish_by_ms;
    bool adopts;
    bool retries_failed;
    bool is_offline;               /* For a dry run: the fleet is not read. */
    struct text_list assumed_down; /* For a dry run: sets of hosts, or "all". */

    uint32_t site_hosts; /* In all the fleets that are forecast together with this one. */
    bool is_confirmed;   /* Nobody need be asked before a new run. */
    const char *expected_plan_digest;
    const char *expected_run_digest;
    enum if_unfinished if_unfinished;
    const char *take_over; /* The path of a journal, or the name of the lease's store. */
    bool goes_without_lease;

    /* Neither is NULL. A warning is worth keeping with the run; the rest is only for the moment. */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2);
    void (*say)(const char *format, ...) PRINTF_LIKE(1, 2);
    /* In a site: what is said from now on is about this fleet, or with NULL about none. */
    void (*turn_to)(const char *fleet);
};
