#include "journal/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "journal/journal.h"
#include "journal/tail.h"
#include "model/names.h"

#define JOURNAL_SUFFIX ".jsonl"

static void add_folder(struct text *out, const char *state_dir, const char *plan_name) {
    text_add_format(out, "%s/%s.runs", state_dir, plan_name);
}

void store_journal_path(struct text *out, const char *state_dir, const char *plan_name,
                        const char *run_id) {
    add_folder(out, state_dir, plan_name);
    text_add_format(out, "/%s" JOURNAL_SUFFIX, run_id);
}

static int newest_first(const void *left, const void *right) {
    return strcmp(*(const char *const *)right, *(const char *const *)left);
}

static void add_id(struct run_list *list, const char *id, size_t length) {
    list->ids = memory_grow(list->ids, &list->capacity, list->count + 1, sizeof *list->ids);
    list->ids[list->count++] = arena_bytes(&list->arena, id, length);
}

/* Only ID.jsonl counts, so that a copy such as backup.jsonl is never taken for the latest run. */
static void add_if_journal(struct run_list *list, const char *file_name) {
    size_t id_length = strspn(file_name, "0123456789-");
    if (id_length == 0 || !text_equal(file_name + id_length, JOURNAL_SUFFIX)) return;
    add_id(list, file_name, id_length);
}

int store_list_runs(const char *state_dir, const char *plan_name, struct run_list *list,
                    struct error *err) {
    struct text path = {0};
    int rc = 0;
    add_folder(&path, state_dir, plan_name);
    DIR *folder = opendir(text_string(&path));
    if (folder) {
        const struct dirent *entry = NULL;
        while ((entry = readdir(folder))) add_if_journal(list, entry->d_name);
        closedir(folder);
        if (list->count > 1) qsort(list->ids, list->count, sizeof *list->ids, newest_first);
    } else if (errno != ENOENT) {
        rc = error_set(err, ERROR_SYSTEM, "check that you may read the state folder",
                       "cannot list %s: %s", path.bytes, strerror(errno));
    }
    text_free(&path);
    return rc;
}

void run_list_include(struct run_list *list, const char *id) {
    for (size_t index = 0; index < list->count; index++)
        if (text_equal(list->ids[index], id)) return;
    add_id(list, id, strlen(id));
    qsort(list->ids, list->count, sizeof *list->ids, newest_first);
}

void run_list_free(struct run_list *list) {
    free(list->ids);
    arena_free(&list->arena);
    *list = (struct run_list){0};
}

static struct short_text id_at(int64_t time_ms) {
    struct short_text time = time_text(time_ms);
    struct short_text id = {{0}};
    size_t length = 0;
    for (const char *at = time.text; *at; at++) {
        if (*at >= '0' && *at <= '9') id.text[length++] = *at;
        if (*at == 'T' || *at == '.') id.text[length++] = '-';
    }
    return id;
}

struct short_text store_new_run_id(const struct run_list *earlier, int64_t time_ms) {
    struct short_text id = id_at(time_ms);
    if (earlier->count == 0 || strcmp(id.text, earlier->ids[0]) > 0) return id;
    int stem_length = (int)strlen(id.text);
    const char *newest = earlier->ids[0];
    const char *serial = newest + strnlen(newest, (size_t)stem_length);
    unsigned long count = *serial == '-' ? strtoul(serial + 1, NULL, 10) : 0;
    text_format(id.text, sizeof id.text, "%.*s-%06lu", stem_length, newest, count + 1);
    return id;
}

/* A note may be added to a run that has stopped. */
static int find_tail_before_notes(int descriptor, struct journal_tail *tail) {
    int rc = journal_find_tail(descriptor, tail);
    while (
        rc == 0 && tail->start > 0 &&
        text_equal(json_string_value(json_object_get(tail->last, "act")), act_kind_names[ACT_NOTE]))
        rc = journal_step_back(descriptor, tail);
    return rc;
}

int store_read_ending(const char *path, struct run_ending *ending, struct error *err) {
    struct journal_tail tail = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int rc = 0;
    if (descriptor < 0 || find_tail_before_notes(descriptor, &tail) != 0) {
        rc = error_set(err, ERROR_SYSTEM, "check that you may read the state folder's journals",
                       "cannot read %s: %s", path, strerror(errno));
    }
    if (descriptor >= 0) close(descriptor);
    const char *event = json_string_value(json_object_get(tail.last, "event"));
    const char *name = json_string_value(json_object_get(tail.last, "outcome"));
    int outcome = name && text_equal(event, fact_kind_names[FACT_ENDED])
                      ? name_index(run_outcome_names, name)
                      : -1;
    json_decref(tail.last);
    *ending = (struct run_ending){
        .has_ended = outcome >= 0,
        .outcome = outcome >= 0 ? (enum run_outcome)outcome : RUN_INTERRUPTED,
        .is_unfinished = outcome < 0 || run_outcome_is_unfinished((enum run_outcome)outcome),
    };
    return rc;
}
