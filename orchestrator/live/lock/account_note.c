#include "live/lock/account_note.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/name_table.h"
#include "live/lock/holder.h"
#include "live/lock/machine_dir.h"

enum { NOTE_BYTES_MAX = 16 << 20, NOTE_MODE = 0644 };

/* No plan's name holds an @. Returns NULL for a folder that cannot be reached. */
static char *note_path(const char *plan_name, const char *state_dir) {
    char *folder = realpath(state_dir, NULL);
    if (!folder) return NULL;
    char suffix[32];
    text_format(suffix, sizeof suffix, "@%016" PRIx64, hash_bytes(folder, strlen(folder)));
    free(folder);
    return machine_dir_path(plan_name, suffix);
}

static json_t *array_of(struct text_list names) {
    json_t *array = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(array, json_string(names.items[i]));
    return array;
}

/* In place, so that it stays the account's own when root works in that account's folder. */
static int write_note(const char *path, const struct account_note *note, struct error *err) {
    int descriptor = machine_dir_open(path, O_WRONLY, NOTE_MODE, err);
    if (descriptor < 0) return -1;
    json_t *root = json_pack("{s:s, s:s*, s:o, s:o}", "state_dir", note->state_dir, "unfinished",
                             note->unfinished_run, "held", array_of(note->held), "retired",
                             array_of(note->retired));
    char *encoded = json_dumps(root, JSON_COMPACT);
    int status = 0;
    if (!encoded || ftruncate(descriptor, 0) != 0 ||
        !file_write_all(descriptor, encoded, strlen(encoded)) || fdatasync(descriptor) != 0) {
        status = error_set(err, ERROR_SYSTEM, "make room on that disk", "cannot write %s: %s", path,
                           encoded ? strerror(errno) : "the state folder's name is not UTF-8");
    }
    free(encoded);
    json_decref(root);
    close(descriptor);
    return status;
}

int account_note_post(const char *plan_name, const struct account_note *note, struct error *err) {
    char *path = note_path(plan_name, note->state_dir);
    int status = 0;
    if (path && (note->unfinished_run || note->held.count > 0 || note->retired.count > 0)) {
        status = write_note(path, note, err);
    } else if (path) {
        (void)unlink(path);
    }
    free(path);
    return status;
}

bool account_note_exists(const char *plan_name, const char *state_dir) {
    char *path = note_path(plan_name, state_dir);
    bool exists = path && access(path, F_OK) == 0;
    free(path);
    return exists;
}

static const char *text_at(const json_t *root, const char *name, struct arena *arena) {
    const char *text = json_string_value(json_object_get(root, name));
    return text ? arena_text(arena, text) : NULL;
}

static struct text_list names_at(const json_t *root, const char *name, struct arena *arena) {
    const json_t *array = json_object_get(root, name);
    const char **names = (const char **)arena_new(arena, json_array_size(array), sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text) names[count++] = arena_text(arena, text);
    }
    return (struct text_list){names, count};
}

static bool read_note(const char *path, struct account_note *note, struct arena *arena) {
    struct error ignored;
    struct stat file;
    int descriptor = machine_dir_open(path, O_RDONLY, 0, &ignored);
    if (descriptor < 0) return false;
    bool is_readable = fstat(descriptor, &file) == 0 && file.st_size <= NOTE_BYTES_MAX;
    FILE *stream = is_readable ? fdopen(descriptor, "r") : NULL;
    if (!stream) {
        close(descriptor);
        return false;
    }
    json_t *root = json_loadf(stream, 0, NULL);
    (void)fclose(stream);
    struct text account = {0};
    account_name(file.st_uid, &account);
    *note =
        (struct account_note){arena_text(arena, text_string(&account)),
                              text_at(root, "state_dir", arena), text_at(root, "unfinished", arena),
                              names_at(root, "held", arena), names_at(root, "retired", arena)};
    text_free(&account);
    json_decref(root);
    return note->state_dir && (access(note->state_dir, F_OK) == 0 || errno != ENOENT);
}

struct account_notes account_notes_read(const char *plan_name, const char *own_state_dir,
                                        struct arena *arena) {
    char *pattern = machine_dir_path(plan_name, "@*");
    char *own = note_path(plan_name, own_state_dir);
    struct account_notes notes = {0};
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        notes.items = arena_new(arena, found.gl_pathc, sizeof *notes.items);
    for (size_t i = 0; notes.items && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (!text_equal(path, own))
            notes.count += read_note(path, &notes.items[notes.count], arena);
    }
    globfree(&found);
    free(own);
    free(pattern);
    return notes;
}
