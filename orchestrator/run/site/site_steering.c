/* site_steering.c: an operator's act on a site. It is journaled there, so that it also reaches the
 * fleets that have yet to begin, and passed on to those that move. */
#include "adapters/table.h"
#include "run/site/narrowing.h"
#include "run/site/site_run.h"

static struct controller *controller_of(const struct fleet_turn *turn) {
    return &turn->member->job.controller;
}

static bool is_paused(const struct fleet_turn *turn) {
    if (turn->stage == STAGE_LIVE) return presenter_progress(turn->presenter)->paused_at_ms != 0;
    return site_log_fleet(&turn->run->log, turn->standing->name)->is_paused;
}

static int pass_on(struct fleet_turn *turn, const struct control_request *request, const char *who,
                   struct error *err) {
    struct text message = {0};
    const int rc = controller_obey(controller_of(turn), request, who, &message, err);
    text_free(&message);
    return rc;
}

static void record(struct site_run *run, const char *fleet, const struct control_request *request,
                   const char *who) {
    const int64_t until_ms = ms_min(run_clock_now_ms(run->clock) + request->for_ms, TIME_NEVER);
    const struct act act = {request->kind, who, request->subject,
                            request->kind == ACT_WAIVE ? until_ms : 0};
    site_run_record(
        run, (struct site_entry){SITE_ACT, .fleet = fleet, .reason = request->reason, .act = act});
    run->has_news = true;
}

void site_run_interrupt(struct site_run *run, const char *signal_name) {
    if (!run->presenter || run->is_ending) return;
    if (!run->interruption) {
        record(run, NULL, &(struct control_request){.kind = ACT_INTERRUPT, .reason = signal_name},
               run->session.lock.self.operator_name);
    }
    run->interruption = signal_name;
    for (struct fleet_turn *turn = run->turns; turn < run->turns + run->session.count; turn++)
        if (turn->stage == STAGE_LIVE) controller_interrupt(controller_of(turn), signal_name);
}

static int obey_as_one(struct site_run *run, const struct control_request *request, const char *who,
                       struct error *err) {
    struct fleet_turn *const end = run->turns + run->session.count;
    bool has_pause = run->log.is_paused;
    for (const struct fleet_turn *turn = run->turns; turn < end; turn++)
        has_pause |= is_paused(turn);
    if (request->kind == ACT_RESUME && !has_pause)
        return error_set(err, ERROR_BUSY, "follow it with `relight status PLAN --watch`",
                         "run %s is alive and is not paused", run->log.header.run_id);
    record(run, NULL, request, who);
    for (struct fleet_turn *turn = run->turns; turn < end && request->kind != ACT_NOTE; turn++) {
        struct error ignored; /* It is just ending, or was not paused. */
        if (turn->stage == STAGE_LIVE) (void)pass_on(turn, request, who, &ignored);
    }
    return 0;
}

static int try_tune(const struct fleet_turn *turn, const char *assignment, struct error *err) {
    const struct member_fleet *member = turn->member;
    struct tuning *tuning =
        tuning_new(&(struct tuning_basis){SESSION_OF(member)->plan, member->request.overrides,
                                          adapters_all(), .mode = turn->run->mode});
    const int rc = tuning_apply(tuning, assignment, err);
    tuning_free(tuning);
    return rc;
}

/* For a fleet with no controller now. Only a skip is kept for one that has had one. */
static int check_for_later(const struct fleet_turn *turn, const struct control_request *request,
                           struct error *err) {
    const struct site_fleet *standing = turn->standing;
    const struct plan *plan = SESSION_OF(turn->member)->plan;
    const bool is_to_come =
        turn->member->is_chosen && (!standing->has_begun || turn->is_unfinished);
    const bool is_kept = request->kind == ACT_SKIP || request->kind == ACT_NOTE ||
                         (!standing->has_begun && request->kind != ACT_ABORT);
    if (!is_to_come || !is_kept)
        return error_set(err, ERROR_INPUT, "see `relight status PLAN`", "it is not moving");
    if (request->kind == ACT_TUNE) return try_tune(turn, request->subject, err);
    if (request->kind == ACT_RESUME && !is_paused(turn))
        return error_set(err, ERROR_BUSY, "see `relight status PLAN`", "it is not paused");
    if (request->kind != ACT_WAIVE) return 0;
    return steering_check(&(struct steering){.plan = plan}, request, err);
}

static int obey_for_fleet(struct fleet_turn *turn, struct control_request request, const char *who,
                          struct error *err) {
    const struct member_fleet *member = turn->member;
    struct text own_hosts = {0};
    int rc = 0;
    if ((request.kind == ACT_SKIP || request.kind == ACT_BROKEN) && !request.fleet) {
        narrowing_add_own_hosts(&SESSION_OF(member)->fleet, request.subject, &own_hosts);
        request.subject = own_hosts.bytes;
        if (!request.subject) rc = error_set(err, ERROR_INPUT, "", "it has none of those hosts");
    }
    if (rc == 0) {
        rc = turn->stage == STAGE_LIVE ? pass_on(turn, &request, who, err)
                                       : check_for_later(turn, &request, err);
    }
    if (rc == 0) record(turn->run, member->entry->name, &request, who);
    text_free(&own_hosts);
    return rc == 0 ? 0 : member_blame(member, err);
}

/* It is refused only if no fleet takes it, and then as the likeliest fleet refused it. */
static int obey_for_each(struct site_run *run, const struct control_request *request,
                         const char *who, struct text *takers, struct error *err) {
    const bool names_hosts = request->kind == ACT_SKIP || request->kind == ACT_BROKEN;
    bool has_live_refusal = false;
    if (names_hosts && !request->fleet &&
        narrowing_check_hosts(&run->session, request->subject, err) != 0)
        return -1;
    for (struct fleet_turn *turn = run->turns; turn < run->turns + run->session.count; turn++) {
        struct error refusal;
        if (request->fleet && !text_equal(request->fleet, turn->standing->name)) continue;
        if (obey_for_fleet(turn, *request, who, &refusal) == 0) {
            text_add_format(takers, "%s%s", takers->length > 0 ? ", " : "", turn->standing->name);
        } else if (!has_live_refusal) {
            *err = refusal;
            has_live_refusal = turn->stage == STAGE_LIVE;
        }
    }
    return takers->length > 0 ? 0 : -1;
}

int site_run_obey(void *context, const struct control_request *request, const char *who,
                  struct text *message, struct error *err) {
    struct site_run *run = context;
    const enum act_kind kind = request->kind;
    const bool is_for_all = !request->fleet && (kind == ACT_PAUSE || kind == ACT_RESUME ||
                                                kind == ACT_ABORT || kind == ACT_NOTE);
    if (run->is_ending)
        return error_set(err, ERROR_BUSY, "see `relight status PLAN`", "the run is just ending");
    if (request->fleet && site_plan_find(run->session.plan, request->fleet, err) < 0) return -1;
    if (request->fleet && kind == ACT_RESUME && run->log.is_paused)
        return error_set(err, ERROR_INPUT, "resume it without --fleet", "the whole site is paused");
    struct text takers = {0};
    const int rc = is_for_all ? obey_as_one(run, request, who, err)
                              : obey_for_each(run, request, who, &takers, err);
    const int64_t until_ms = ms_min(run_clock_now_ms(run->clock) + request->for_ms, TIME_NEVER);
    if (rc == 0) steering_describe(&(struct act){kind, who, request->subject, until_ms}, message);
    if (takers.length > 0) text_add_format(message, " (%s)", takers.bytes);
    text_free(&takers);
    return rc;
}

static void repeat(struct fleet_turn *turn, const struct site_entry *entry) {
    const struct act *act = &entry->act;
    const struct control_request request = {.kind = act->kind,
                                            .subject = act->subject,
                                            .reason = entry->reason,
                                            .for_ms =
                                                act->until_ms - run_clock_now_ms(turn->run->clock)};
    struct error err;
    if (act->kind == ACT_WAIVE && request.for_ms <= 0) return;
    if (pass_on(turn, &request, act->who, &err) != 0)
        turn->member->request.say("%s no longer applies: %s", act->subject, err.cause);
}

/* A resumed run has all but a late skip in its own journal, and a skip is harmless twice. */
void site_run_pass_on_acts(struct fleet_turn *turn) {
    const struct site_log *log = &turn->run->log;
    const char *name = turn->standing->name;
    const struct controller *controller = controller_of(turn);
    const struct site_entry *pause = NULL, *abort_entry = NULL;
    if (controller_aborts(controller)) return;
    for (const struct site_entry *entry = log->entries; entry < log->entries + log->entry_count;
         entry++) {
        if (entry->event != SITE_ACT || (entry->fleet && !text_equal(entry->fleet, name))) continue;
        const enum act_kind kind = entry->act.kind;
        if (kind == ACT_PAUSE) pause = entry;
        if (kind == ACT_ABORT && !entry->fleet) abort_entry = entry;
        const bool is_setting = kind == ACT_TUNE || kind == ACT_WAIVE || kind == ACT_BROKEN;
        if (kind == ACT_SKIP || (is_setting && controller->turn == TURN_NEW_RUN))
            repeat(turn, entry);
    }
    if (pause && (log->is_paused || site_log_fleet(log, name)->is_paused)) repeat(turn, pause);
    if (abort_entry) repeat(turn, abort_entry);
}
