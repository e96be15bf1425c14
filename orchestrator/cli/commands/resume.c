#include "cli/attend.h"
#include "cli/commands/steer.h"
#include "cli/detach.h"
#include "cli/output.h"

/* A paused run has its settings already, and must not seem to have taken new ones. */
static bool asks_for_more(const struct options *options) {
    static const enum flag flags[] = {FLAG_RETRY_FAILED, FLAG_TAKE_OVER, FLAG_WAIVE,
                                      FLAG_EXCLUDE,      FLAG_FINISH_BY, FLAG_ADOPT};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (option_given(options, flags[i])) return true;
    }
    return false;
}

static int resume_from_journal(struct job *job, const struct options *options, struct error *err) {
    int status = attend_job(job, options, err);
    if (status >= 0 || err->kind != ERROR_BUSY || job->fleet_lock.lock || !asks_for_more(options))
        return status;
    return error_remedy(err, "a live run takes a plain resume, and tune, skip and waive; for "
                             "anything else interrupt it first");
}

/* A run that waits for a second witness is not paused, and needs only the word. */
static int resume_live_run(struct fleet_lock *fleet_lock, const struct options *options,
                           bool *is_absent, struct error *err) {
    const struct text_list broken = options->request.broken;
    struct text set = {0};
    for (size_t i = 0; i < broken.count; i++)
        text_add_format(&set, "%s%s", i > 0 ? "," : "", broken.items[i]);
    const struct control_request word = {.kind = ACT_BROKEN, .subject = text_string(&set)};
    int status = broken.count > 0 ? steer_send(fleet_lock, options, word, is_absent, err) : 0;
    text_free(&set);
    if (status != 0) return -1;
    status = steer_send(fleet_lock, options, (struct control_request){.kind = ACT_RESUME},
                        is_absent, err);
    const bool was_not_paused = status != 0 && !*is_absent && err->kind == ERROR_BUSY;
    return broken.count > 0 && was_not_paused ? 0 : status;
}

static int run(const struct options *options, struct error *err) {
    if (detach_prepare(options, err) != 0) return -1;
    struct job job = {.kind = JOB_RESUME};
    bool is_absent = asks_for_more(options);
    int status = fleet_lock_open_to_steer(&job.fleet_lock, &options->request, "resume", err);
    if (status == 0) {
        if (!is_absent) status = resume_live_run(&job.fleet_lock, options, &is_absent, err);
        if (!is_absent && status == 0 && option_given(options, FLAG_SET)) {
            output_warning("the run keeps the values that it had; `relight tune` changes them");
        }
        if (is_absent) status = resume_from_journal(&job, options, err);
    }
    job_close(&job);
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
             FLAG_BIT(FLAG_WITHOUT_LEASE) | FLAG_BIT(FLAG_BROKEN),
    .run = run,
};
