#include "cli/commands/steer.h"
#include "cli/detach.h"
#include "cli/output.h"
#include "cli/resumed_run.h"

/* A paused run has its settings already, and must not seem to have taken new ones. */
static bool asks_for_more(const struct options *options) {
    static const enum flag flags[] = {FLAG_RETRY_FAILED, FLAG_TAKE_OVER, FLAG_WAIVE,
                                      FLAG_EXCLUDE,      FLAG_FINISH_BY, FLAG_ADOPT};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (option_given(options, flags[i])) return true;
    }
    return false;
}

static int resume_from_journal(struct fleet_lock *fleet_lock, struct last_run *last,
                               struct error *err) {
    if (fleet_lock_take(fleet_lock, LOCK_TO_CONTROL, 0, err) != 0) {
        if (err->kind != ERROR_BUSY || fleet_lock->lock ||
            !asks_for_more(fleet_lock->session.options)) {
            return -1;
        }
        return error_remedy(err, "a live run takes a plain resume, and tune, skip and waive; for "
                                 "anything else interrupt it first");
    }
    if (last_run_find(fleet_lock, last, err) != 0) return -1;
    bool has_failures = last->ending.has_ended && last->ending.outcome == RUN_FAILED;
    bool retries = has_failures && option_given(fleet_lock->session.options, FLAG_RETRY_FAILED);
    if (!retries && last_run_require_unfinished(fleet_lock, last, err) != 0) {
        return has_failures ? error_remedy(err, "add --retry-failed to try its failed hosts again")
                            : -1;
    }
    return resumed_run(fleet_lock, last, err);
}

static int run(const struct options *options, struct error *err) {
    if (detach_prepare(options, err) != 0) return -1;
    struct fleet_lock fleet_lock = {0};
    struct last_run last = {0};
    bool is_absent = asks_for_more(options);
    int status = fleet_lock_open_to_steer(&fleet_lock, options, "resume", err);
    if (status == 0) {
        struct control_request request = {.kind = ACT_RESUME};
        if (!is_absent) status = steer_send(&fleet_lock, request, &is_absent, err);
        if (!is_absent && status == 0 && option_given(options, FLAG_SET)) {
            output_warning("the run keeps the values that it had; `relight tune` changes them");
        }
        if (is_absent) status = resume_from_journal(&fleet_lock, &last, err);
    }
    last_run_free(&last);
    fleet_lock_close(&fleet_lock);
    return status;
}

const struct command resume_command = {
    .name = "resume",
    .summary = "Continue a run that is paused, halted, interrupted or crashed.",
    .details = "A paused run goes on in its own process. Any other is read from its journal, with "
               "its hosts, floors, --set values and tunes, and goes on here; --exclude skips "
               "hosts. A plan that has changed is shown as a difference, and must be agreed to at "
               "the terminal or with --expect-plan. --take-over takes the path of a journal, or "
               "etcd for the copy kept with the lease.",
    .example = "relight resume edge.yaml --retry-failed",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_YES) | FLAG_BIT(FLAG_DETACH) | FLAG_BIT(FLAG_WAIVE) |
             FLAG_BIT(FLAG_FINISH_BY) | FLAG_BIT(FLAG_EXPECT_PLAN) | FLAG_BIT(FLAG_ADOPT) |
             FLAG_BIT(FLAG_EXCLUDE) | FLAG_BIT(FLAG_RETRY_FAILED) | FLAG_BIT(FLAG_TAKE_OVER) |
             FLAG_BIT(FLAG_WITHOUT_LEASE),
    .run = run,
};
