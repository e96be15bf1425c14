#include "live/lock/custody.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "live/lock/state_dir.h"
#include "model/names.h"

enum { CUSTODY_FORMAT = 1, CUSTODY_BYTES_MAX = 256 << 20, FULL_SHARE = 100 };

static const char suffix[] = ".custody";
static const char empty_book[] = "{\"format\": 1, \"hosts\": {}, \"low_shares\": {}}";

struct custody_book {
    json_t *root;
    json_t *hosts;      /* name: {custody, memo} */
    json_t *low_shares; /* cell: percent */
};

static int entry_custody(const json_t *entry) {
    const char *name = json_string_value(json_object_get(entry, "custody"));
    return name ? name_index(custody_names, name) : -1;
}

static bool is_well_formed(const struct custody_book *book) {
    if (!json_is_object(book->hosts) || !json_is_object(book->low_shares)) return false;
    const char *name;
    json_t *entry;
    json_object_foreach(book->hosts, name, entry) {
        if (entry_custody(entry) < 0) return false;
    }
    return true;
}

int custody_decode(const char *origin, const char *encoded, struct custody_book **result,
                   struct error *err) {
    struct custody_book *book = memory_new(1, sizeof *book);
    book->root = json_loads(encoded, 0, NULL);
    book->hosts = json_object_get(book->root, "hosts");
    book->low_shares = json_object_get(book->root, "low_shares");
    json_int_t format = json_integer_value(json_object_get(book->root, "format"));
    if (format == CUSTODY_FORMAT && is_well_formed(book)) {
        *result = book;
        return 0;
    }
    custody_free(book);
    if (format > CUSTODY_FORMAT) {
        return error_set(err, ERROR_INPUT, "upgrade relight", "%s was written by a newer release",
                         origin);
    }
    return error_set(err, ERROR_INPUT,
                     "repair it, or remove it and run with --adopt to take back the hosts that are "
                     "out (which ones were retired is then forgotten)",
                     "%s, the list of hosts that relight holds out, is damaged", origin);
}

int custody_load(const char *state_dir, const char *plan_name, struct custody_book **result,
                 struct error *err) {
    char *path = state_dir_path(state_dir, plan_name, suffix);
    struct text encoded = {0};
    int status = 0;
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        text_add(&encoded, empty_book);
    } else {
        status = file_read_text(path, CUSTODY_BYTES_MAX, &encoded, err);
    }
    if (status == 0) status = custody_decode(path, text_string(&encoded), result, err);
    text_free(&encoded);
    free(path);
    return status;
}

/* A host may be in the book under any of its names. Retired under one, it is retired. */
static const json_t *entry_of(const struct custody_book *book, const struct host *host) {
    const json_t *found = NULL;
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        const json_t *entry = json_object_get(book->hosts, host_listing(host, i)->name);
        if (entry_custody(entry) > entry_custody(found)) found = entry;
    }
    return found;
}

void custody_apply(const struct custody_book *book, const struct fleet *fleet,
                   struct run_host *hosts, struct run_cell *cells) {
    for (host_id host = 0; host < fleet->host_count; host++) {
        const json_t *entry = entry_of(book, &fleet->hosts[host]);
        hosts[host].custody = entry ? (enum custody)entry_custody(entry) : CUSTODY_NONE;
        hosts[host].memo = json_string_value(json_object_get(entry, "memo"));
    }
    for (cell_id cell = 0; cells && cell < fleet->cell_count; cell++) {
        const json_t *share = json_object_get(book->low_shares, fleet->cells[cell].name);
        json_int_t percent = json_integer_value(share);
        cells[cell].holds_share = share != NULL;
        cells[cell].held_share_percent =
            percent > 0 && percent < FULL_SHARE ? (uint16_t)percent : 0;
    }
}

struct text_list custody_list(const struct custody_book *book, enum custody custody,
                              struct arena *arena) {
    const char **names =
        (const char **)arena_new(arena, json_object_size(book->hosts), sizeof *names);
    size_t count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(book->hosts, name, entry) {
        if (entry_custody(entry) == (int)custody) names[count++] = name;
    }
    return (struct text_list){names, count};
}

/* name: {value}. It is there only while something is off. */
static const char SUSPENDED[] = "suspended";

struct suspension_list custody_left_off(const struct custody_book *book, struct arena *arena) {
    json_t *entries = json_object_get(book->root, SUSPENDED);
    struct suspension *items = arena_new(arena, json_object_size(entries), sizeof *items);
    size_t count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(entries, name, entry) {
        const char *value = json_string_value(json_object_get(entry, "value"));
        items[count++] = (struct suspension){arena_text(arena, name), SUSPENSION_STUCK,
                                             value ? arena_text(arena, value) : NULL};
    }
    return (struct suspension_list){items, count};
}

static void set_suspension(struct custody_book *book, const struct suspension *suspension) {
    if (!json_is_object(json_object_get(book->root, SUSPENDED)))
        json_object_set_new(book->root, SUSPENDED, json_object());
    json_t *entries = json_object_get(book->root, SUSPENDED);
    if (suspension->state == SUSPENSION_NONE) {
        json_object_del(entries, suspension->name);
    } else {
        json_object_set_new(entries, suspension->name,
                            json_pack("{s:s*}", "value", suspension->value));
    }
    if (json_object_size(entries) == 0) json_object_del(book->root, SUSPENDED);
}

static void set_host(struct custody_book *book, const struct host *host, enum custody custody,
                     const char *memo) {
    for (uint32_t i = 0; i <= host->alias_count; i++)
        json_object_del(book->hosts, host_listing(host, i)->name);
    if (custody == CUSTODY_NONE) return;
    json_object_set_new(book->hosts, host->name,
                        json_pack("{s:s, s:s*}", "custody", custody_names[custody], "memo", memo));
}

static void set_share(struct custody_book *book, const char *cell, uint32_t percent) {
    if (percent < FULL_SHARE) {
        json_object_set_new(book->low_shares, cell, json_integer(percent));
    } else {
        json_object_del(book->low_shares, cell);
    }
}

void custody_follow_setup(struct custody_book *book, const struct run_setup *setup) {
    const struct fleet *fleet = setup->fleet;
    for (host_id host = 0; host < fleet->host_count; host++) {
        set_host(book, &fleet->hosts[host], setup->hosts[host].custody, setup->hosts[host].memo);
    }
    for (cell_id cell = 0; cell < fleet->cell_count; cell++) {
        const struct run_cell *own = &setup->cells[cell];
        set_share(book, fleet->cells[cell].name,
                  own->holds_share ? own->held_share_percent : FULL_SHARE);
    }
}

static enum custody custody_for(enum absence absence) {
    if (absence == ABSENCE_HELD) return CUSTODY_HELD;
    return absence == ABSENCE_RETIRED ? CUSTODY_RETIRED : CUSTODY_NONE;
}

void custody_follow_fact(struct custody_book *book, const struct fleet *fleet,
                         const struct fact *fact) {
    if (fact->kind == FACT_SUSPENSION) set_suspension(book, &fact->suspension);
    if (fact->kind == FACT_ABSENCE) {
        set_host(book, &fleet->hosts[fact->host], custody_for(fact->absence.by),
                 fact->absence.memo);
        return;
    }
    bool is_change = fact->kind == FACT_INTENT || fact->kind == FACT_OUTCOME;
    if (!is_change || fact->change.kind != CHANGE_SHARE) return;
    /* A share counts as low from the intent to lower it until it is known to be whole again. */
    bool is_certain = fact->kind == FACT_OUTCOME && fact->change.outcome == OUTCOME_OK;
    if (fact->change.percent < FULL_SHARE || is_certain) {
        set_share(book, fleet->cells[fact->cell].name, fact->change.percent);
    }
}

void custody_encode(const struct custody_book *book, struct text *out) {
    char *encoded = json_dumps(book->root, JSON_INDENT(1) | JSON_SORT_KEYS);
    REQUIRE(encoded);
    text_add_format(out, "%s\n", encoded);
    free(encoded);
}

int custody_save(const struct custody_book *book, const char *state_dir, const char *plan_name,
                 struct error *err) {
    char *path = state_dir_path(state_dir, plan_name, suffix);
    struct text encoded = {0};
    custody_encode(book, &encoded);
    int status = file_write_atomic(path, encoded.bytes, encoded.length, err);
    file_share(path);
    text_free(&encoded);
    free(path);
    return status;
}

void custody_free(struct custody_book *book) {
    if (!book) return;
    json_decref(book->root);
    free(book);
}
