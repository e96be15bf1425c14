#include "run/controller_journal.h"

#include <unistd.h>

#include "base/file.h"
#include "journal/encode.h"
#include "plan/control_plan.h"
#include "run/last_run.h"
#include "run/other_accounts.h"

/* A mirror that holds records which this journal lacks was continued by another machine. */
static int check_mirror(const struct controller_journal *journal,
                        const struct controller *controller, const struct text *whole,
                        struct error *err) {
    const char *path = journal->mirror_path.bytes;
    struct text mirrored = {0};
    bool is_ours = controller->request->take_over ||
                   file_read(path, JOURNAL_BYTES_MAX, &mirrored, err) != 0 ||
                   journal_continues(whole, &mirrored) || controller->turn == TURN_CLOSE;
    text_free(&mirrored);
    if (is_ours) return 0;
    error_set(err, ERROR_UNFINISHED, "", "another machine has continued run %s",
              controller->header.run_id);
    return error_remedy(err, "once it has stopped there, add --take-over %s", path);
}

static int open_mirror(struct controller_journal *journal, const struct controller *controller,
                       const struct text *whole, struct error *err) {
    const struct journal_plan *settings = controller->plan->journal;
    if (!settings || !settings->mirror) return 0;
    store_journal_path(&journal->mirror_path, settings->mirror, controller->plan->name,
                       controller->header.run_id);
    const char *path = journal->mirror_path.bytes;
    if (file_is_same(settings->mirror, fleet_lock_dir(controller->fleet_lock))) {
        return error_at(err, settings->place, "name a folder that another machine can read",
                        "the mirror is the state folder itself");
    }
    if (check_mirror(journal, controller, whole, err) != 0) return -1;
    (void)unlink(path);
    journal->recording.mirror_path = path;
    if (journal_create(path, whole->bytes, whole->length, &journal->recording.mirror, err) == 0) {
        return 0;
    }
    return error_remedy(err, "repair the mirror, or choose one with --set journal.mirror=FOLDER");
}

static void prepare_upload(struct controller_journal *journal, const struct controller *controller,
                           const struct text *whole) {
    const struct text *stored = &controller->fleet_lock->stored_journal;
    size_t known = journal_continues(whole, stored) ? stored->length : 0;
    text_add_bytes(&journal->lease_backlog, whole->bytes + known, whole->length - known);
    journal->recording.lease = controller->fleet_lock->lease;
    journal->recording.lease_length = known;
    journal->recording.lease_backlog = &journal->lease_backlog;
}

static void prune(const struct controller *controller) {
    const struct journal_plan *settings = controller->plan->journal;
    const char *folder = fleet_lock_dir(controller->fleet_lock);
    struct run_list runs = {0};
    struct text path = {0};
    struct error ignored;
    if (settings && settings->keep > 0)
        store_list_runs(folder, controller->plan->name, &runs, &ignored);
    for (size_t i = runs.count; i > 0 && i > settings->keep; i--) {
        text_clear(&path);
        store_journal_path(&path, folder, controller->plan->name, runs.ids[i - 1]);
        (void)unlink(path.bytes);
    }
    text_free(&path);
    run_list_free(&runs);
}

static int begin(struct controller_journal *journal, const struct controller *controller,
                 struct text *whole, struct error *err) {
    journal_encode_header(whole, &controller->header);
    if (controller->forecast) journal_encode_forecast(whole, controller->forecast);
    if (open_mirror(journal, controller, whole, err) != 0) return -1;
    if (journal_create(journal->path.bytes, whole->bytes, whole->length,
                       &journal->recording.journal, err) != 0) {
        if (journal->recording.mirror) (void)unlink(journal->mirror_path.bytes);
        return -1;
    }
    prune(controller);
    return 0;
}

static int carry_on(struct controller_journal *journal, const struct controller *controller,
                    struct text *whole, struct error *err) {
    struct recorder_setup *recording = &journal->recording;
    if (journal_reopen(journal->path.bytes, &recording->journal, err) != 0) return -1;
    bool is_copied = controller->fleet_lock->lease ||
                     (controller->plan->journal && controller->plan->journal->mirror);
    if (is_copied && file_read(journal->path.bytes, JOURNAL_BYTES_MAX, whole, err) != 0) return -1;
    if (open_mirror(journal, controller, whole, err) != 0) return -1;
    size_t start = whole->length;
    journal_encode_controller(whole, &controller->record);
    const char *line = whole->bytes + start;
    if (journal_append(recording->journal, line, whole->length - start, err) != 0) return -1;
    if (!recording->mirror) return 0;
    return journal_append(recording->mirror, line, whole->length - start, err);
}

int controller_journal_open(struct controller_journal *journal, const struct controller *controller,
                            struct error *err) {
    struct text whole = {0};
    store_journal_path(&journal->path, fleet_lock_dir(controller->fleet_lock),
                       controller->plan->name, controller->header.run_id);
    journal->recording.loop = controller->around.loop;
    int status = controller->turn == TURN_NEW_RUN ? begin(journal, controller, &whole, err)
                                                  : carry_on(journal, controller, &whole, err);
    if (status == 0 && controller->fleet_lock->lease) prepare_upload(journal, controller, &whole);
    if (status == 0) other_accounts_tell(controller->fleet_lock);
    if (status != 0) {
        journal_writer_close(journal->recording.journal);
        journal_writer_close(journal->recording.mirror);
    }
    text_free(&whole);
    return status;
}

void controller_journal_free(struct controller_journal *journal) {
    text_free(&journal->path);
    text_free(&journal->mirror_path);
    text_free(&journal->lease_backlog);
}
