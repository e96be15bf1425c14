#include "run/note.h"

#include <string.h>
#include <unistd.h>

#include "journal/encode.h"
#include "journal/writer.h"
#include "live/clock.h"
#include "live/control/control_message.h"
#include "live/past_run.h"

static int append(const struct fleet_lock *fleet_lock, const char *path,
                  const struct past_run *past, const char *note, struct error *err) {
    struct text who = {0}, line = {0};
    account_name_beside(getuid(), fleet_lock->self.operator_name, &who);
    const struct fact fact = {
        .kind = FACT_ACT,
        .time_ms = ms_max(clock_wall_ms(), past->last_ms),
        .host = NO_HOST,
        .cell = NO_CELL,
        .reason = fleet_lock->session.request->reason,
        .act = {.kind = ACT_NOTE, .who = who.bytes, .subject = note},
    };
    journal_encode_fact(&line, past->header->setup.fleet, &fact);
    struct journal_writer *writer = NULL;
    int status = journal_reopen(path, &writer, err);
    if (status == 0) status = journal_append(writer, line.bytes, line.length, err);
    journal_writer_close(writer);
    text_free(&line);
    text_free(&who);
    return status;
}

int note_admit(struct fleet_lock *fleet_lock, const char *note, struct last_run *last,
               struct error *err) {
    if (!*note || strlen(note) > CONTROL_TEXT_BYTES_MAX)
        return error_set(err, ERROR_INPUT, "reword it", "a note holds from 1 to %d bytes",
                         CONTROL_TEXT_BYTES_MAX);

    if (fleet_lock_take_folder(fleet_lock, LOCK_TO_CONTROL, 0, err) != 0 ||
        last_run_find_here(fleet_lock, last, err) != 0)
        return -1;
    return last_run_require_unfinished(fleet_lock, last, err);
}

int note_add(struct fleet_lock *fleet_lock, const char *note, struct last_run *last,
             struct error *err) {
    if (note_admit(fleet_lock, note, last, err) != 0) return -1;
    struct past_run past = {0};
    int status = past_run_read(&past, last->path.bytes, NULL, JOURNAL_SALVAGE, err);
    if (status == 0) status = append(fleet_lock, last->path.bytes, &past, note, err);
    past_run_free(&past);
    return status;
}
