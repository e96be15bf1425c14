/* site_prepare.c: everything that can refuse a site's run comes before its journal. */
#include <stdlib.h>
#include <unistd.h>

#include "live/past_run.h"
#include "model/names.h"
#include "plan/canonical.h"
#include "run/new_run.h"
#include "run/other_accounts.h"
#include "run/selection.h"
#include "run/site/site_run.h"
#include "run/site/site_selection.h"

static void make_turns(struct site_run *run) {
    struct site_session *session = &run->session;
    site_session_arrange(session, run->mode);
    run->turns = memory_new(session->count, sizeof *run->turns);
    for (uint32_t i = 0; i < session->count; i++) {
        run->turns[i] = (struct fleet_turn){
            .run = run, .member = &session->members[i], .standing = &session->site.fleets[i]};
    }
}

static const char *command_of(const struct site_run *run) {
    return run->session.lock.self.command + sizeof "relight";
}

int site_run_open(struct site_run *run, const struct run_request *request, const char *command,
                  struct error *err) {
    struct site_session *session = &run->session;
    run->control_descriptor = -1;
    run->overrides = request->overrides;
    if (request->take_over)
        return error_set(err, ERROR_INPUT, "take over each unfinished fleet by its own plan",
                         "a site's run cannot be taken over from another machine");
    if (site_session_open(session, request, command, err) != 0) return -1;
    if (run->kind != JOB_NEW_RUN) return 0;
    if (site_selection_load(session, run->mode, command, err) != 0) return -1;
    make_turns(run);
    return policy_check_plan(request, session->digest, err);
}

const char *site_run_command_digest(struct site_run *run) {
    const struct run_request *request = run->session.request;
    const struct text_list lists[] = {request->fleets, request->selection.hosts,
                                      request->selection.cells, request->selection.labels};
    struct text words = {0};
    text_add_format(&words, "%s %d", run_mode_names[run->mode], request->only_stopped);
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++)
            text_add_format(&words, " %zu=%s", list, lists[list].items[i]);
    const char *line = words.bytes;
    const char *digest = canonical_digest(&run->session.arena, (struct text_list){&line, 1});
    text_free(&words);
    return digest;
}

bool site_run_find_unfinished(const struct site_run *run, struct site_log *log) {
    struct last_run last = {0};
    struct error ignored;
    const bool is_found = last_run_find_here(&run->session.lock, &last, &ignored) == 0 &&
                          last.ending.is_unfinished &&
                          site_log_read(log, last.path.bytes, true, &ignored) == 0;
    last_run_free(&last);
    if (!is_found) site_log_free(log);
    return is_found;
}

static int take_site(struct site_run *run, struct error *err) {
    struct fleet_lock *lock = &run->session.lock;
    if (fleet_lock_take_folder(lock, LOCK_TO_CONTROL, 0, err) != 0) return -1;
    return last_run_find_here(lock, &run->last, err);
}

static int take_fleets(struct site_run *run, struct error *err) {
    for (uint32_t i = 0; i < run->session.count; i++) {
        struct member_fleet *member = &run->session.members[i];
        site_session_turn_to(&run->session, member);
        if (member->is_chosen && job_take_fleet(&member->job, err) != 0)
            return member_blame(member, err);
    }
    return 0;
}

static int refuse_own_run(const struct member_fleet *member, struct error *err) {
    error_set(err, ERROR_UNFINISHED, "", "%s has an unfinished run of its own, %s",
              member->entry->name, member->job.last.id.text);
    return error_remedy(err, "first resume or abort it by its plan, %s", member->entry->path);
}

static bool has_unfinished_run(const struct member_fleet *member) {
    return member->job.last.ending.is_unfinished && !member->job.last.has_left;
}

/* While its needs are down, a fleet's balancer and probes may say anything. */
static int rehearse(struct site_run *run, struct member_fleet *member, struct text *digests,
                    struct error *err) {
    struct job *job = &member->job;
    if (has_unfinished_run(member)) return refuse_own_run(member, err);
    if (!member->has_hosts) return 0;
    if (job_check_plan(job, err) != 0) return member_blame(member, err);
    const bool can_be_tried = run->session.site.takes_good_hosts || member->entry->needs.count == 0;
    const int rc =
        can_be_tried ? new_run_prepare(job, err) : new_run_arrange(job, &job->controller, err);
    if (rc == 0) text_add(digests, job->controller.run_digest);
    controller_close(&job->controller);
    return rc == 0 ? 0 : member_blame(member, err);
}

static int prepare_new_run(struct site_run *run, struct error *err) {
    struct site_session *session = &run->session;
    const struct run_request *request = session->request;
    if (run->last.ending.is_unfinished) return last_run_refuse(&run->last, err);
    if (other_accounts_refuse_unfinished(&session->lock, err) != 0 || take_fleets(run, err) != 0)
        return -1;
    struct text digests = {0};
    int rc = 0;
    for (uint32_t i = 0; i < session->count && rc == 0; i++) {
        site_session_turn_to(session, &session->members[i]);
        if (session->members[i].is_chosen) rc = rehearse(run, &session->members[i], &digests, err);
    }
    site_session_turn_to(session, NULL);
    if (rc == 0)
        rc = policy_check_run(request, site_run_digest(session, text_string(&digests)), err);
    text_free(&digests);
    if (rc != 0 || request->is_confirmed) return rc;
    if (run->approver.is_present) return run->approver.confirm_run(session, run->mode, err);
    return error_set(err, ERROR_INPUT, "add --yes; --dry-run shows what the run would do",
                     "there is no terminal to confirm the run at; nothing was changed");
}

static int read_log(struct site_run *run, struct error *err) {
    const struct last_run *last = &run->last;
    const bool has_failures = last->ending.has_ended && last->ending.outcome == RUN_FAILED;
    if (!(has_failures && run->session.request->retries_failed) &&
        last_run_require_unfinished(&run->session.lock, last, err) != 0)
        return has_failures ? error_remedy(err, "add --retry-failed to try its failed hosts again")
                            : -1;
    if (site_log_read(&run->log, last->path.bytes, run->kind == JOB_ABORT, err) != 0) return -1;
    run->mode = run->log.header.mode;
    if (run->log.is_aborted) run->kind = JOB_ABORT;
    return 0;
}

static struct text_list chosen_before(struct site_run *run) {
    const struct site_log *log = &run->log;
    const char **names =
        (const char **)arena_new(&run->session.arena, log->fleet_count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < log->fleet_count; i++)
        if (log->fleets[i].order.is_chosen) names[count++] = log->fleets[i].name;
    return (struct text_list){names, count};
}

/* What the operator has just typed with --set needs no further consent. */
static bool have_files_changed(struct site_run *run) {
    const struct journal_controller *before = &run->log.controller;
    if (text_equal(run->session.digest, before->plan_digest)) return false;
    struct site_session again = {.request = run->session.request};
    struct error ignored;
    const bool is_same = site_session_load_plans(&again, chosen_before(run), before->overrides,
                                                 command_of(run), &ignored) == 0 &&
                         text_equal(again.digest, before->plan_digest);
    site_session_close(&again);
    return !is_same;
}

static int agree_on_plans(struct site_run *run, struct error *err) {
    const struct site_session *session = &run->session;
    if (run->kind == JOB_ABORT) return 0;
    if (session->request->expected_plan_digest || !have_files_changed(run))
        return policy_check_plan(session->request, session->digest, err);
    if (run->approver.is_present && run->approver.agrees_to_change(session)) return 0;
    error_set(err, ERROR_INPUT, "", "a plan of the site has changed since the run last read it");
    return error_remedy(err,
                        "put it back as it was (a secret that was given with --set is not "
                        "journaled: give that again), or agree with --expect-plan %s",
                        session->digest);
}

/* A fleet that has not begun gets what the run was first asked, and what is asked now. */
static void recall_order(struct site_run *run, struct member_fleet *member,
                         const struct fleet_order *order) {
    struct arena *arena = &run->session.arena;
    struct run_request *request = &member->request;
    const struct site_log *log = &run->log;
    const struct run_ending ending = {.has_ended = log->has_ended};
    request->selection =
        (struct selection){order->hosts,
                           text_list_join(arena, order->excluded, request->selection.excluded),
                           order->cells,
                           order->labels,
                           log->header.started_before_ms != 0,
                           log->header.started_before_ms};
    request->broken = text_list_join(arena, order->broken, request->broken);
    request->waivers = text_list_join(arena, order->waivers, request->waivers);
    request->only_stopped = log->header.only_stopped;
    request->adopts |= log->controller.adopts;
    request->finish_by_ms = policy_finish_by_ms(request->finish_by_ms, log->controller.finish_by_ms,
                                                ending, clock_wall_ms());
}

static bool has_left_automation_off(const struct member_fleet *member) {
    const struct fleet_lock *lock = &member->job.fleet_lock;
    struct past_run past = {0};
    struct custody_book *book = NULL;
    struct error ignored;
    if (custody_load(fleet_lock_dir(lock), fleet_lock_name(lock), &book, &ignored) != 0)
        return true;
    past.custody = book;
    (void)past_run_read(&past, member->job.last.path.bytes, NULL, JOURNAL_SALVAGE, &ignored);
    const bool has = custody_left_off(book, &past.arena).count > 0;
    past_run_free(&past);
    custody_free(book);
    return has;
}

static bool read_own_ending(const struct member_fleet *member, const char *run_id,
                            struct run_ending *ending) {
    const struct fleet_lock *lock = &member->job.fleet_lock;
    struct text path = {0};
    struct error ignored;
    store_journal_path(&path, fleet_lock_dir(lock), fleet_lock_name(lock), run_id);
    const bool exists = store_read_ending(path.bytes, ending, &ignored) == 0;
    text_free(&path);
    return exists;
}

/* The fleet's own journal has the last word, since anyone may have resumed or aborted it alone. */
static void take_up_own_run(struct fleet_turn *turn, struct run_ending ending, bool is_latest) {
    struct site_fleet *standing = turn->standing;
    const bool retries = ending.outcome == RUN_FAILED && turn->member->request.retries_failed;
    standing->has_begun = true;
    standing->outcome = ending.outcome;
    turn->is_unfinished = is_latest && (ending.is_unfinished || retries);
    if (!turn->is_unfinished) {
        standing->phase = ending.outcome > RUN_FAILED ? FLEET_IS_ONLY_READ : FLEET_HAS_ENDED;
        return;
    }
    turn->is_midway = ending.outcome == RUN_INTERRUPTED;
    standing->service.is_disturbed = !ending.has_ended;
    standing->has_automation = standing->rivals.count > 0 && has_left_automation_off(turn->member);
}

static int take_up_fleet(struct site_run *run, struct fleet_turn *turn, struct error *err) {
    struct member_fleet *member = turn->member;
    const struct logged_fleet *logged = site_log_fleet(&run->log, member->entry->name);
    struct run_ending ending;
    if (logged->run_id && read_own_ending(member, logged->run_id, &ending)) {
        take_up_own_run(turn, ending, text_equal(member->job.last.id.text, logged->run_id));
        return 0;
    }
    /* Its journal has been pruned since. */
    if (logged->stage == SITE_FLEET_ENDED && logged->outcome <= RUN_FAILED) {
        take_up_own_run(turn, (struct run_ending){true, logged->outcome, false}, false);
        return 0;
    }
    if (run->kind == JOB_ABORT) return 0;
    if (has_unfinished_run(member)) return refuse_own_run(member, err);
    recall_order(run, member, &logged->order);
    if (!member->has_hosts || selection_apply(SESSION_OF(member), err) == 0) return 0;
    return member_blame(member, err);
}

/* The others stay as they are, and so keep the site's run open. */
static int keep_to_named_fleets(struct site_run *run, struct error *err) {
    const struct text_list names = run->session.request->fleets;
    for (size_t i = 0; i < names.count; i++)
        if (site_plan_find(run->session.plan, names.items[i], err) < 0) return -1;
    for (uint32_t i = 0; i < run->session.count && names.count > 0; i++) {
        struct site_fleet *standing = run->turns[i].standing;
        if (standing->phase != FLEET_WAITS || text_list_has(names, standing->name)) continue;
        standing->phase = FLEET_IS_ONLY_READ;
        run->turns[i].is_put_off = true;
    }
    return 0;
}

static struct text_list inherit_overrides(struct site_run *run) {
    struct past_run *past = arena_new(&run->session.arena, 1, sizeof *past);
    past->controller.overrides = run->log.controller.overrides;
    const struct text_list all = text_list_join(
        &run->session.arena, past_run_override(past, run->overrides), (struct text_list){0});
    past_run_free(past);
    return all;
}

static int prepare_to_take_up(struct site_run *run, struct error *err) {
    struct site_session *session = &run->session;
    if (read_log(run, err) != 0) return -1;
    run->overrides = inherit_overrides(run);
    if (site_session_load_plans(session, chosen_before(run), run->overrides, command_of(run),
                                err) != 0 ||
        agree_on_plans(run, err) != 0)
        return -1;
    const struct inventory_wish wish = {true, true, run->mode == MODE_RECOVER, EXCUSE_ANY_FLEET};
    if (run->kind != JOB_ABORT && site_session_load_hosts(session, wish, err) != 0) return -1;
    make_turns(run);
    if (take_fleets(run, err) != 0) return -1;
    for (uint32_t i = 0; i < session->count; i++)
        if (session->members[i].is_chosen && take_up_fleet(run, &run->turns[i], err) != 0)
            return -1;
    return run->kind == JOB_ABORT ? 0 : keep_to_named_fleets(run, err);
}

int site_run_prepare(struct site_run *run, struct error *err) {
    if (take_site(run, err) != 0) return -1;
    const int rc =
        run->kind == JOB_NEW_RUN ? prepare_new_run(run, err) : prepare_to_take_up(run, err);
    site_session_turn_to(&run->session, NULL);
    return rc;
}

void site_run_close(struct site_run *run) {
    if (!run->control && run->control_descriptor >= 0) close(run->control_descriptor);
    recorder_free(run->recorder);
    for (uint32_t i = 0; run->turns && i < run->session.count; i++) {
        free((char *)run->turns[i].told.hold);
        free(run->turns[i].watch_problem);
    }
    free(run->turns);
    free(run->problem);
    site_session_close(&run->session);
    site_log_free(&run->log);
    last_run_free(&run->last);
    text_free(&run->path);
}
