/* site_work.c: does what the site rules. Rulings reach live runs from the loop, at every tick. What
 * has to run the loop itself, such as making a controller ready, is a chore for the top level. */
#include <stdlib.h>

#include "live/control/control_socket.h"
#include "live/loop.h"
#include "report/site_standing.h"
#include "run/selection.h"
#include "run/site/site_run.h"

enum {
    TICK_MS = 100,
    LAST_READING_MS = 10000, /* Time enough for a watch to take over from a run. */
    WATCH_RETRY_MS = 1000,
    WAIT_RECORDED_EVERY_MS = 2000,
};

static uint32_t index_of(const struct fleet_turn *turn) {
    return (uint32_t)(turn - turn->run->turns);
}

static int64_t now_ms(const struct site_run *run) { return run_clock_now_ms(run->clock); }

static bool is_winding_down(const struct site_run *run) {
    return run->log.is_aborted || run->interruption || run->problem;
}

static bool is_run_by_another(const struct fleet_turn *turn) {
    const struct fleet_lock *lock = &turn->member->job.fleet_lock;
    struct holder holder;
    return !lock->lock && file_lock_holder(fleet_lock_dir(lock), fleet_lock_name(lock), &holder) ==
                              LOCK_IS_CONTROLLED;
}

static void read_service(struct fleet_turn *turn) {
    struct service *service = &turn->standing->service;
    if (turn->stage == STAGE_LIVE) {
        const bool was_disturbed = service->is_disturbed;
        *service = controller_service(&turn->member->job.controller);
        /* A resumed run's hosts in flight count from its first step, before any reading. */
        service->is_disturbed |= was_disturbed && !service->is_known;
        return;
    }
    const struct service watched =
        turn->watch ? need_watch_service(turn->watch) : (struct service){0};
    if (watched.is_known || now_ms(turn->run) >= turn->known_until_ms) {
        turn->known_until_ms = 0;
        *service = (struct service){watched.is_known, watched.serving, watched.hosts,
                                    watched.meets_floors, service->is_disturbed};
    }
    if (!turn->member->is_chosen && turn->run->session.site.takes_good_hosts)
        service->is_disturbed = is_run_by_another(turn);
}

static void describe(const struct fleet_turn *turn, struct text *out) {
    const struct ruling ruling = turn->standing->ruling;
    const char *problem = turn->run->turns[ruling.fleet].watch_problem;
    site_describe(&turn->run->session.site, index_of(turn), out);
    if (ruling.obstacle == OBSTACLE_UNREAD && problem) text_add_format(out, " (%s)", problem);
}

static void tell_ruling(struct fleet_turn *turn, const char *words) {
    const struct site_word word = site_word_for(&turn->run->session.site, index_of(turn), words);
    if (text_equal(word.hold, turn->told.hold) && word.is_final == turn->told.is_final &&
        word.sharers == turn->told.sharers)
        return;
    free((char *)turn->told.hold);
    turn->told = word;
    if (word.hold) turn->told.hold = memory_text(word.hold);
    controller_tell(&turn->member->job.controller, &turn->told);
}

static void record_wait(struct fleet_turn *turn, const char *words) {
    const struct logged_fleet *logged = site_log_fleet(&turn->run->log, turn->standing->name);
    const struct ruling ruling = turn->standing->ruling;
    const bool is_same_wait = logged->stage == SITE_FLEET_WAITING &&
                              ruling.obstacle == turn->recorded_wait.obstacle &&
                              ruling.fleet == turn->recorded_wait.fleet;
    if (is_same_wait && (text_equal(logged->reason, words) ||
                         now_ms(turn->run) < logged->stage_ms + WAIT_RECORDED_EVERY_MS))
        return;
    turn->recorded_wait = ruling;
    site_run_record(turn->run, (struct site_entry){SITE_FLEET_WAITING,
                                                   .fleet = turn->standing->name, .reason = words});
}

static void review(struct site_run *run) {
    struct site *site = &run->session.site;
    struct text words = {0};
    if (run->log.is_aborted) return;
    for (uint32_t i = 0; i < site->count; i++) read_service(&run->turns[i]);
    site->is_paused = run->log.is_paused;
    site_review(site, now_ms(run));
    for (struct fleet_turn *turn = run->turns; turn < run->turns + site->count; turn++) {
        const struct site_fleet *standing = turn->standing;
        text_clear(&words);
        describe(turn, &words);
        /* An interruption of a need is no reason for a halt. */
        if (turn->stage == STAGE_LIVE &&
            !(run->interruption && standing->ruling.verdict == SITE_GIVE_UP))
            tell_ruling(turn, text_string(&words));
        if (standing->phase == FLEET_WAITS && standing->ruling.verdict == SITE_WAIT &&
            !is_winding_down(run))
            record_wait(turn, text_string(&words));
    }
    text_free(&words);
}

static void on_tick(uv_timer_t *timer) {
    struct site_run *run = timer->data;
    struct error err;
    if (!run->problem && file_lock_confirm(run->session.lock.lock, &err) != 0)
        memory_replace(&run->problem, err.cause);
    if (run->problem && !run->interruption) site_run_interrupt(run, run->problem);
    review(run);
    control_server_tick(run->control);
    site_presenter_tick(run->presenter, now_ms(run));
    run->has_news = true;
}

static void end_fleet(struct fleet_turn *turn, enum run_outcome outcome, const char *reason) {
    turn->standing->phase = FLEET_HAS_ENDED;
    turn->standing->outcome = outcome;
    turn->standing->service.is_disturbed = false;
    site_run_record(turn->run, (struct site_entry){SITE_FLEET_ENDED, .fleet = turn->standing->name,
                                                   .reason = reason, .outcome = outcome});
}

/* It never got the controller that would have turned anything off. */
static void leave(struct fleet_turn *turn, enum run_outcome outcome, const char *reason) {
    turn->standing->has_automation &= turn->is_unfinished;
    end_fleet(turn, outcome, reason);
}

static void on_ended(void *context) {
    struct fleet_turn *turn = context;
    read_service(turn);
    turn->known_until_ms = now_ms(turn->run) + LAST_READING_MS;
    turn->stage = STAGE_OVER;
    turn->run->has_news = true;
}

static void stop(struct fleet_turn *turn) {
    struct controller *controller = &turn->member->job.controller;
    const struct progress *progress = presenter_progress(turn->presenter);
    struct text words = {0};
    controller_stop(controller);
    turn->stage = STAGE_STOPPED;
    turn->is_midway = false;
    turn->is_unfinished = run_outcome_is_unfinished(controller->end.outcome);
    turn->standing->has_automation = progress->suspended_count > 0;
    site_standing_add_ending(&words, progress);
    end_fleet(turn, controller->end.outcome, text_string(&words));
    text_free(&words);
}

static void put_away(struct fleet_turn *turn) {
    if (turn->stage == STAGE_STOPPED) controller_send_last_news(&turn->member->job.controller);
    turn->stage = STAGE_IDLE;
    site_presenter_drop_fleet(turn->run->presenter, turn->standing->name);
    turn->presenter = NULL;
    free((char *)turn->told.hold);
    turn->told = (struct site_word){0};
    job_start_over(&turn->member->job);
}

static bool may_begin(const struct fleet_turn *turn) {
    const struct site_run *run = turn->run;
    if (run->interruption || run->problem) return false;
    if (run->log.is_aborted) return turn->is_unfinished;
    return turn->is_midway || turn->standing->ruling.verdict == SITE_GO;
}

static int make_ready(struct fleet_turn *turn, struct controller **controller, struct error *err) {
    struct site_run *run = turn->run;
    struct member_fleet *member = turn->member;
    struct job *job = &member->job;
    job->kind = run->log.is_aborted ? JOB_ABORT : turn->is_unfinished ? JOB_RESUME : JOB_NEW_RUN;
    job->approver = run->approver.of_fleets;
    if (job->kind == JOB_NEW_RUN && !member->has_hosts &&
        (site_session_load_late(&run->session, member, run->mode, err) != 0 ||
         selection_apply(&job->fleet_lock.session, err) != 0))
        return -1;
    return job_next(job, controller, err);
}

static int start(struct fleet_turn *turn, struct controller *controller, struct error *err) {
    struct site_run *run = turn->run;
    const char *name = turn->standing->name;
    if (controller_begin(controller, err) != 0) return -1;
    turn->standing->has_begun = turn->is_unfinished = true;
    turn->presenter =
        site_presenter_add_fleet(run->presenter, name, controller->turn != TURN_NEW_RUN);
    if (controller_start(controller, turn->presenter, run->warnings_about(name), on_ended, turn,
                         err) != 0)
        return -1;
    turn->stage = STAGE_LIVE;
    turn->standing->phase = FLEET_MOVES;
    site_run_pass_on_acts(turn);
    review(run);
    return 0;
}

/* The loop runs while a controller is made ready, so the site may have changed its mind by then. */
static int try_to_begin(struct fleet_turn *turn, struct error *err) {
    struct site_run *run = turn->run;
    const bool was_aborted = run->log.is_aborted;
    struct controller *controller = NULL;
    if (make_ready(turn, &controller, err) != 0) return -1;
    if (!controller) {
        turn->is_unfinished = false;
        return 0;
    }
    if (!may_begin(turn) || run->log.is_aborted != was_aborted) return 0;
    turn->standing->phase = FLEET_MOVES;
    site_run_record(run, (struct site_entry){SITE_FLEET_STARTED, .fleet = turn->standing->name,
                                             .run_id = controller->header.run_id});
    const bool is_wanted = site_run_save(run) && !run->interruption;
    turn->standing->phase = FLEET_WAITS;
    return is_wanted ? start(turn, controller, err) : 0;
}

static void begin(struct fleet_turn *turn) {
    struct site_run *run = turn->run;
    struct error err;
    site_session_turn_to(&run->session, turn->member);
    const int rc = try_to_begin(turn, &err);
    site_session_turn_to(&run->session, NULL);
    if (turn->stage != STAGE_IDLE) return;
    put_away(turn);
    if (rc == 0) return;
    /* What refused it may be a need that is still down. */
    if (turn->is_midway && !run->log.is_aborted && turn->standing->ruling.verdict == SITE_WAIT) {
        turn->is_midway = turn->standing->service.is_disturbed = false;
        return;
    }
    leave(turn, RUN_HALTED,
          arena_format(&run->session.arena, "it was refused: %s%s%s", err.cause,
                       *err.remedy ? "; " : "", err.remedy));
}

static bool see_to_waiting(struct fleet_turn *turn) {
    const struct site_run *run = turn->run;
    if (run->log.is_aborted && turn->is_unfinished && !turn->has_had_abort && may_begin(turn) &&
        turn->stage == STAGE_IDLE)
        turn->standing->phase = FLEET_WAITS;
    if (turn->standing->phase != FLEET_WAITS || turn->stage != STAGE_IDLE) return false;
    if (may_begin(turn)) {
        turn->has_had_abort = run->log.is_aborted;
        begin(turn);
    } else if (run->interruption || run->problem) {
        leave(turn, RUN_INTERRUPTED, "the site's run was interrupted first");
    } else if (run->log.is_aborted) {
        leave(turn, RUN_ABORTED, "the site's run was aborted first");
    } else if (turn->standing->ruling.verdict == SITE_GIVE_UP) {
        struct text words = {0};
        describe(turn, &words);
        leave(turn, RUN_HALTED, text_string(&words));
        text_free(&words);
    } else {
        return false;
    }
    return true;
}

static bool see_to_watch(struct fleet_turn *turn) {
    struct site_run *run = turn->run;
    const struct site_fleet *standing = turn->standing;
    const bool is_at_rest = standing->phase == FLEET_IS_ONLY_READ ||
                            (standing->phase == FLEET_HAS_ENDED && standing->outcome <= RUN_FAILED);
    const bool is_wanted = is_at_rest && site_is_needed(&run->session.site, index_of(turn));
    struct need_watch *watch = turn->watch;
    if (watch && !is_wanted) {
        turn->watch = NULL;
        need_watch_close(watch);
        return true;
    }
    if (watch || !is_wanted || is_winding_down(run) || now_ms(run) < turn->watch_due_ms)
        return false;
    struct error err;
    const int rc = need_watch_open(&turn->member->request, run->mode, &turn->watch, &err);
    memory_replace(&turn->watch_problem, rc == 0 ? NULL : err.cause);
    turn->watch_due_ms = now_ms(run) + WATCH_RETRY_MS;
    return true;
}

static bool see_to_ended(struct fleet_turn *turn) {
    if (turn->stage != STAGE_OVER) return false;
    stop(turn);
    return true;
}

static bool see_to_stopped(struct fleet_turn *turn) {
    if (turn->stage != STAGE_STOPPED) return false;
    put_away(turn);
    return true;
}

/* The most urgent kind first, since each may take a while. Returns false if there is none. */
static bool do_one_chore(struct site_run *run) {
    static bool (*const chores[])(struct fleet_turn *) = {see_to_ended, see_to_waiting,
                                                          see_to_watch, see_to_stopped};
    review(run);
    for (size_t kind = 0; kind < COUNT_OF(chores); kind++)
        for (uint32_t i = 0; i < run->session.count; i++)
            if (chores[kind](&run->turns[i])) return true;
    return false;
}

static enum run_outcome find_outcome(const struct site_run *run) {
    bool has_unfinished = false, has_put_off = false;
    for (uint32_t i = 0; i < run->session.count; i++) {
        has_unfinished |= run->turns[i].is_unfinished;
        has_put_off |= run->turns[i].is_put_off;
    }
    const enum run_outcome outcome = site_outcome(&run->session.site);
    if (run->log.is_aborted && !has_unfinished) return RUN_ABORTED;
    if (run->problem || (outcome <= RUN_FAILED && (has_put_off || run->log.is_aborted)))
        return RUN_HALTED;
    return outcome;
}

static enum run_outcome conclude(struct site_run *run) {
    const struct fleet_lock *lock = &run->session.lock;
    const enum run_outcome outcome = find_outcome(run);
    struct text reason = {0};
    if (run->problem) text_add_format(&reason, "%s; ", run->problem);
    site_standing_add_tally(&reason, &run->log);
    run->is_ending = true;
    site_run_record(run,
                    (struct site_entry){SITE_ENDED, .reason = reason.bytes, .outcome = outcome});
    text_free(&reason);
    (void)site_run_save(run);
    control_server_close(run->control);
    run->control = NULL;
    run->control_descriptor = -1;
    if (!run->problem) control_socket_remove(fleet_lock_dir(lock), fleet_lock_name(lock));
    recorder_free(run->recorder);
    run->recorder = NULL;
    for (uint32_t i = 0; i < run->session.count; i++)
        fleet_lock_release(&run->session.members[i].job.fleet_lock);
    fleet_lock_release(&run->session.lock);
    return outcome;
}

static uint64_t recorded(void *context) {
    return recorder_added(((struct site_run *)context)->recorder);
}

static bool has_saved(void *context, uint64_t mark) {
    return recorder_safe(((struct site_run *)context)->recorder) >= mark;
}

/* Someone who asks for the run to go on ends its pauses. */
static void end_pauses(struct site_run *run) {
    bool is_paused = run->log.is_paused;
    for (size_t i = 0; i < run->log.fleet_count; i++) is_paused |= run->log.fleets[i].is_paused;
    if (!is_paused || run->kind != JOB_RESUME || run->keeps_pause) return;
    const char *who = run->session.lock.self.operator_name;
    site_run_record(run, (struct site_entry){SITE_ACT, .act = {.kind = ACT_RESUME, .who = who}});
}

enum run_outcome site_run_work(struct site_run *run, struct site_presenter *presenter) {
    uv_loop_t *loop = run->session.lock.session.around.loop;
    run->presenter = presenter;
    site_presenter_catch_up(presenter);
    end_pauses(run);
    run->control = control_server_start(
        loop, run->control_descriptor,
        (struct control_target){run->log.header.run_id, site_run_obey, recorded, has_saved, run});
    run->ticker = loop_timer_new(loop, run);
    uv_timer_start(run->ticker, on_tick, TICK_MS, TICK_MS);
    for (;;) {
        if (do_one_chore(run)) continue;
        if (site_is_over(&run->session.site)) break;
        run->has_news = false;
        loop_run_until(loop, &run->has_news);
    }
    loop_handle_free(run->ticker);
    return conclude(run);
}
