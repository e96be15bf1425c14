/* site_journal.c: a site's run writes its own journal, beside those of its fleets. */
#include <stdlib.h>
#include <unistd.h>

#include "live/control/control_socket.h"
#include "live/loop.h"
#include "run/note.h"
#include "run/other_accounts.h"
#include "run/site/site_run.h"

static struct text_list without_secrets(struct site_run *run) {
    const struct site_session *session = &run->session;
    const char **shown =
        (const char **)arena_new(&run->session.arena, run->overrides.count, sizeof *shown);
    size_t count = 0;
    for (size_t i = 0; i < run->overrides.count; i++) {
        bool is_secret = false;
        for (uint32_t at = 0; at < session->count; at++)
            is_secret |= override_holds_secret(SESSION_OF(&session->members[at])->plan,
                                               run->overrides.items[i]);
        if (!is_secret) shown[count++] = run->overrides.items[i];
    }
    return (struct text_list){shown, count};
}

static struct site_entry opening_entry(struct site_run *run, const char *run_id, int64_t time_ms) {
    const struct run_request *request = run->session.request;
    const struct journal_controller *before = &run->log.controller;
    const struct holder *self = &run->session.lock.self;
    const struct run_ending ending = {.has_ended = run->log.has_ended};
    return (struct site_entry){
        .event = run->kind == JOB_NEW_RUN ? SITE_STARTED : SITE_RESUMED,
        .time_ms = time_ms,
        .header = {run_id, run->session.plan->name, run->mode, request->only_stopped,
                   request->selection.started_before_ms, site_run_command_digest(run)},
        .controller = {.operator_name = self->operator_name,
                       .reason = request->reason,
                       .machine = self->machine,
                       .plan_path = request->plan_path,
                       .plan_digest = run->session.digest,
                       .overrides = without_secrets(run),
                       .finish_by_ms = policy_finish_by_ms(request->finish_by_ms,
                                                           before->finish_by_ms, ending, time_ms),
                       .adopts = request->adopts || before->adopts,
                       .aborts = run->kind == JOB_ABORT},
    };
}

static struct text_list selected_names(const struct session *own, struct arena *arena) {
    const char **names = (const char **)arena_new(arena, own->selected_count, sizeof *names);
    size_t count = 0;
    for (host_id id = 0; count < own->selected_count; id++)
        if (own->selected[id]) names[count++] = own->fleet.hosts[id].name;
    return (struct text_list){names, count};
}

/* Whoever reads the journal may stand in another folder. */
static const char *from_anywhere(const char *folder, struct arena *arena) {
    char *whole = realpath(folder, NULL);
    const char *kept = arena_text(arena, whole ? whole : folder);
    free(whole);
    return kept;
}

static struct fleet_order order_of(const struct member_fleet *member, struct arena *arena) {
    const struct run_request *request = &member->request;
    const struct selection *selection = &request->selection;
    return (struct fleet_order){member->entry->path,
                                from_anywhere(fleet_lock_dir(&member->job.fleet_lock), arena),
                                member->entry->written_needs,
                                member->is_chosen,
                                selected_names(SESSION_OF(member), arena),
                                selection->hosts,
                                selection->excluded,
                                selection->cells,
                                selection->labels,
                                request->broken,
                                request->waivers};
}

/* A fleet that has begun has its order in its own journal. */
static void add_orders(struct site_run *run, int64_t time_ms, struct text *lines) {
    for (uint32_t i = 0; i < run->session.count; i++) {
        const struct member_fleet *member = &run->session.members[i];
        const bool is_settled = run->turns[i].standing->has_begun || run->kind == JOB_ABORT;
        if (is_settled && site_log_fleet(&run->log, member->entry->name)) continue;
        site_log_add(&run->log,
                     &(struct site_entry){SITE_FLEET, time_ms, member->entry->name,
                                          .order = order_of(member, &run->session.arena)},
                     lines);
    }
}

static int write_opening(struct site_run *run, struct journal_writer **writer, struct error *err) {
    const struct fleet_lock *lock = &run->session.lock;
    const bool is_new = run->kind == JOB_NEW_RUN;
    struct run_list earlier = {0};
    if (store_list_runs(fleet_lock_dir(lock), fleet_lock_name(lock), &earlier, err) != 0) return -1;
    const int64_t now_ms = run_clock_now_ms(run->clock);
    const struct short_text id = is_new ? store_new_run_id(&earlier, now_ms) : run->last.id;
    run_list_free(&earlier);
    store_journal_path(&run->path, fleet_lock_dir(lock), fleet_lock_name(lock), id.text);
    struct text lines = {0};
    const struct site_entry opening = opening_entry(run, id.text, now_ms);
    site_log_add(&run->log, &opening, &lines);
    add_orders(run, now_ms, &lines);
    int rc = is_new ? journal_create(run->path.bytes, lines.bytes, lines.length, writer, err)
                    : journal_reopen(run->path.bytes, writer, err);
    if (rc == 0 && !is_new) rc = journal_append(*writer, lines.bytes, lines.length, err);
    text_free(&lines);
    return rc;
}

static void on_recorded(void *context, const char *problem) {
    struct site_run *run = context;
    if (problem && !run->problem) memory_replace(&run->problem, problem);
    run->has_news = true;
    if (run->control) control_server_tick(run->control);
}

static void on_notice(void *context, const char *text) {
    ((const struct site_run *)context)->session.request->say("%s", text);
}

int site_run_begin(struct site_run *run, struct error *err) {
    const struct fleet_lock *lock = &run->session.lock;
    struct recorder_setup setup = {.loop = lock->session.around.loop,
                                   .progressed = on_recorded,
                                   .notice = on_notice,
                                   .context = run};
    run->clock = run_clock_start(run->log.last_ms + 1);
    run->first_own_entry = run->log.entry_count;
    run->control_descriptor =
        control_socket_listen(fleet_lock_dir(lock), fleet_lock_name(lock), err);
    if (run->control_descriptor < 0 || write_opening(run, &setup.journal, err) != 0) {
        journal_writer_close(setup.journal);
        return -1;
    }
    run->recorder = recorder_new(&setup);
    other_accounts_tell(lock);
    return 0;
}

void site_run_record(struct site_run *run, struct site_entry entry) {
    struct text line = {0};
    entry.time_ms = run_clock_now_ms(run->clock);
    site_log_add(&run->log, &entry, &line);
    recorder_add(run->recorder, &line);
    site_presenter_catch_up(run->presenter);
    text_free(&line);
}

bool site_run_save(struct site_run *run) {
    const uint64_t recorded = recorder_added(run->recorder);
    while (!run->problem && recorder_safe(run->recorder) < recorded) {
        run->has_news = false;
        loop_run_until(run->session.lock.session.around.loop, &run->has_news);
    }
    return !run->problem;
}

int site_note_add(struct fleet_lock *lock, const char *note, struct last_run *last,
                  struct error *err) {
    if (note_admit(lock, note, last, err) != 0) return -1;
    struct text who = {0}, line = {0};
    account_name_beside(getuid(), lock->self.operator_name, &who);
    site_entry_encode(&line, &(struct site_entry){SITE_ACT, clock_wall_ms(),
                                                  .reason = lock->session.request->reason,
                                                  .act = {ACT_NOTE, who.bytes, note, 0}});
    struct journal_writer *writer = NULL;
    int rc = journal_reopen(last->path.bytes, &writer, err);
    if (rc == 0) rc = journal_append(writer, line.bytes, line.length, err);
    journal_writer_close(writer);
    text_free(&line);
    text_free(&who);
    return rc;
}
