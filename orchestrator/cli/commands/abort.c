#include "cli/attend.h"
#include "cli/commands/steer.h"
#include "cli/output.h"
#include "cli/site/each_fleet.h"
#include "cli/site/site_status.h"
#include "live/loop.h"

extern const struct command abort_command;

enum { PATIENCE_MS = 10000, LOOK_AGAIN_MS = 50 };

/* So that the next line of a runbook usually finds the fleet free. */
static void wait_for_the_end(struct fleet_lock *fleet_lock) {
    struct holder holder;
    int64_t deadline_ms = clock_boot_ms() + PATIENCE_MS;
    while (file_lock_holder(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &holder) ==
           LOCK_IS_CONTROLLED) {
        if (clock_boot_ms() >= deadline_ms) {
            output_warning("the run is still finishing; `relight status PLAN --watch` follows it");
            return;
        }
        loop_run_for(fleet_lock->session.around.loop, LOOK_AGAIN_MS);
    }
}

static bool leaves_automation_off(const struct fleet_lock *fleet_lock) {
    struct custody_book *book = NULL;
    struct arena arena = {0};
    struct error ignored;
    struct holder holder;
    const char *folder = fleet_lock_dir(fleet_lock), *name = fleet_lock_name(fleet_lock);
    if (file_lock_holder(folder, name, &holder) == LOCK_IS_CONTROLLED ||
        custody_load(folder, name, &book, &ignored) != 0)
        return false;
    const struct suspension_list left = custody_left_off(book, &arena);
    for (size_t i = 0; i < left.count; i++) output_warning("%s is still off", left.items[i].name);
    arena_free(&arena);
    custody_free(book);
    return left.count > 0;
}

static int run(const struct options *options, struct error *err) {
    struct job job = {.kind = JOB_ABORT};
    const bool is_for_some_fleets = options->request.fleets.count > 0;
    bool is_absent = false;
    int status = fleet_lock_open_to_steer(&job.fleet_lock, &options->request, "abort", err);
    if (status == 0) {
        status = steer_send(&job.fleet_lock, options, (struct control_request){.kind = ACT_ABORT},
                            &is_absent, err);
        if (status == 0 && !is_for_some_fleets) wait_for_the_end(&job.fleet_lock);
    }
    if (is_absent && is_for_some_fleets) {
        status = each_fleet_run(&abort_command, options, err);
    } else if (is_absent) {
        const struct error absence = *err;
        status = attend_job(&job, options, err);
        /* The lock's own refusal would advise an abort. */
        if (status < 0 && !job.fleet_lock.lock && absence.kind == ERROR_BUSY) *err = absence;
    }
    if (status == EXIT_ABORTED) status = EXIT_DONE;
    const bool is_whole_site = options->request.is_site && !is_for_some_fleets;
    if (status == EXIT_DONE && (is_whole_site ? site_status_has_automation_off(options)
                                              : leaves_automation_off(&job.fleet_lock)))
        status = EXIT_TROUBLE;
    job_close(&job);
    return status;
}

const struct command abort_command = {
    .name = "abort",
    .summary = "End the live run, or close an unfinished one.",
    .details = "Hosts that can safely go back into the balancer do. The rest are named and stay "
               "out, for recover. It works even when the journal is damaged or the balancer is "
               "gone, and then changes nothing. The live run exits with 6, and abort with 0.",
    .example = "relight abort edge.yaml --reason \"wrong build\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_YES) | FLAG_BIT(FLAG_TAKE_OVER) |
             FLAG_BIT(FLAG_WITHOUT_LEASE),
    .run = run,
};
