#include "observe/roster.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_table.h"

enum { NAMES_SHOWN = 3 };
#define LONG_AGO (-TIME_NEVER)

struct entry {
    char *name;
    size_t length;
    int64_t came_ms;  /* When it was first seen, since it was last absent. */
    int64_t left_ms;  /* When it was first missed; TIME_NEVER while it is listed. */
    uint64_t listing; /* The last that had it. */
    uint64_t match;   /* The last in which a host held it. */
};

struct roster {
    int64_t settle_ms;
    struct entry *entries;
    size_t count;
    size_t capacity;
    struct name_table index;
    size_t after_found; /* Lists mostly come in one order, so the next name is tried first. */
    uint64_t listing;
    uint64_t match;
    uint32_t added; /* To the listing being built. */
    uint32_t size;
};

struct roster *roster_new(int64_t settle_ms) {
    struct roster *roster = memory_new(1, sizeof *roster);
    roster->settle_ms = settle_ms;
    return roster;
}

void roster_free(struct roster *roster) {
    if (!roster) return;
    for (size_t i = 0; i < roster->count; i++) free(roster->entries[i].name);
    free(roster->entries);
    name_table_free(&roster->index);
    free(roster);
}

static struct entry *find(struct roster *roster, struct span name) {
    uint32_t at = (uint32_t)roster->after_found;
    bool is_next = at < roster->count && roster->entries[at].length == name.length &&
                   memcmp(roster->entries[at].name, name.bytes, name.length) == 0;
    if (!is_next && !name_table_get_bytes(&roster->index, name.bytes, name.length, &at))
        return NULL;
    roster->after_found = at + 1;
    return &roster->entries[at];
}

static bool is_allowed(const struct roster *roster, const struct entry *entry, int64_t now_ms) {
    return entry && entry->left_ms + roster->settle_ms > now_ms;
}

static bool is_required(const struct roster *roster, const struct entry *entry, int64_t now_ms) {
    return entry->left_ms == TIME_NEVER && entry->came_ms + roster->settle_ms <= now_ms;
}

void roster_begin(struct roster *roster) {
    roster->listing++;
    roster->added = 0;
}

void roster_add(void *context, struct span name) {
    struct roster *roster = context;
    if (name.length == 0) return;
    struct entry *entry = find(roster, name);
    if (!entry) {
        struct text copy = {0};
        text_add_bytes(&copy, name.bytes, name.length);
        roster->entries =
            memory_grow(roster->entries, &roster->capacity, roster->count + 1, sizeof *entry);
        entry = &roster->entries[roster->count];
        *entry =
            (struct entry){.name = text_take(&copy), .length = name.length, .left_ms = LONG_AGO};
        name_table_put(&roster->index, entry->name, (uint32_t)roster->count++);
    }
    roster->added += entry->listing != roster->listing;
    entry->listing = roster->listing;
}

static struct span canonical_value(struct span value, struct text *scratch) {
    value = span_trimmed(value);
    json_t *parsed = json_loadb(value.bytes, value.length, 0, NULL);
    if (!parsed) return value;
    char *dumped = json_dumps(parsed, JSON_COMPACT | JSON_SORT_KEYS);
    text_add(scratch, dumped ? dumped : "");
    free(dumped);
    json_decref(parsed);
    return span_of(text_string(scratch));
}

void roster_add_value(struct roster *roster, struct span value) {
    struct text scratch = {0};
    roster_add(roster, canonical_value(value, &scratch));
    text_free(&scratch);
}

static void forget_departed(struct roster *roster, int64_t now_ms) {
    size_t kept = 0;
    name_table_free(&roster->index);
    roster->index = (struct name_table){0};
    for (size_t i = 0; i < roster->count; i++) {
        struct entry entry = roster->entries[i];
        if (is_allowed(roster, &entry, now_ms)) {
            name_table_put(&roster->index, entry.name, (uint32_t)kept);
            roster->entries[kept++] = entry;
        } else {
            free(entry.name);
        }
    }
    roster->count = kept;
}

bool roster_commit(struct roster *roster, int64_t now_ms) {
    if (roster->added == 0) return false;
    size_t departed = 0;
    for (size_t i = 0; i < roster->count; i++) {
        struct entry *entry = &roster->entries[i];
        bool was_listed = entry->left_ms == TIME_NEVER;
        if (entry->listing != roster->listing) {
            if (was_listed) entry->left_ms = now_ms;
        } else if (!was_listed) {
            entry->came_ms = roster->size == 0 ? LONG_AGO : now_ms;
            entry->left_ms = TIME_NEVER;
        }
        departed += !is_allowed(roster, entry, now_ms);
    }
    roster->size = roster->added;
    if (departed > roster->size) forget_departed(roster, now_ms);
    return true;
}

uint32_t roster_size(const struct roster *roster) { return roster->size; }

struct tally {
    struct roster *roster;
    int64_t now_ms;
    struct map_match *match;
    struct text extra_names;
};

static void add_example(struct text *names, uint32_t count_so_far, struct span name) {
    if (count_so_far < NAMES_SHOWN)
        text_add_format(names, "%s%s", count_so_far > 0 ? ", " : "", excerpt_of(name).text);
    if (count_so_far == NAMES_SHOWN) text_add(names, ", ...");
}

static void count_held(void *context, struct span name) {
    struct tally *tally = context;
    if (name.length == 0) return;
    struct entry *entry = find(tally->roster, name);
    if (entry && entry->match == tally->roster->match) return;
    if (entry) entry->match = tally->roster->match;
    tally->match->held++;
    if (!is_allowed(tally->roster, entry, tally->now_ms))
        add_example(&tally->extra_names, tally->match->extra++, name);
}

/* Counts as missing those with less of an excuse than least. Returns how many have just that. */
static uint32_t count_missing(const struct tally *tally, const struct map_question *question,
                              enum excuse least, struct text *names) {
    const struct roster *roster = tally->roster;
    uint32_t borderline = 0;
    tally->match->missing = 0;
    text_clear(names);
    for (size_t i = 0; i < roster->count; i++) {
        const struct entry *entry = &roster->entries[i];
        if (entry->match == roster->match || !is_required(roster, entry, tally->now_ms)) continue;
        const struct span name = {entry->name, entry->length};
        const enum excuse excuse =
            question->excuse ? question->excuse(question->context, name) : EXCUSE_NONE;
        if (excuse < least) add_example(names, tally->match->missing++, name);
        borderline += excuse == least;
    }
    return borderline;
}

static void judge_members(const struct tally *tally, const struct map_question *question) {
    const struct roster *roster = tally->roster;
    struct map_match *match = tally->match;
    struct text names = {0};
    if (2 * count_missing(tally, question, EXCUSE_LIKELY, &names) >= roster->size)
        count_missing(tally, question, EXCUSE_CERTAIN, &names);
    match->progress = match->held - match->extra;
    bool is_right = match->held > 0 && match->extra == 0 &&
                    match->missing <= amount_round_down(question->may_lack, roster->size);
    match->verdict = is_right ? VERDICT_PASS : VERDICT_FAIL;
    struct problem *problem = &match->problem;
    if (!is_right)
        problem_set(problem, "its map holds %" PRId64 " of %u members", match->progress,
                    roster->size);
    if (!is_right && match->missing > 0)
        problem_set(problem, "%s; %u missing: %s", problem->text, match->missing, names.bytes);
    if (match->extra > 0)
        problem_set(problem, "%s; %u extra: %s", problem->text, match->extra,
                    text_string(&tally->extra_names));
    text_free(&names);
}

void roster_match_members(struct roster *roster, const struct map_question *question,
                          struct map_match *match) {
    struct tally tally = {roster, question->now_ms, match, {0}};
    *match = (struct map_match){.verdict = VERDICT_UNKNOWN};
    roster->match++;
    if (reading_names(question->reading, question->document, count_held, &tally, &match->problem))
        judge_members(&tally, question);
    else
        match->held = match->extra = 0;
    text_free(&tally.extra_names);
}

/* Also takes 1.2345e+04, which is how a metrics page writes it. */
static bool whole_number(struct span text, int64_t *whole) {
    char digits[24];
    char *end = NULL;
    if (text.length >= sizeof digits) return false;
    text_format(digits, sizeof digits, "%.*s", (int)text.length, text.bytes);
    errno = 0;
    *whole = strtoll(digits, &end, 10);
    if (errno == 0 && (size_t)(end - digits) == text.length) return true;
    double number = 0;
    if (!span_number(text, &number) || !(number >= 0 && number < 0x1p53)) return false;
    *whole = (int64_t)number;
    return (double)*whole == number;
}

static struct span current_value(const struct roster *roster) {
    size_t at = 0;
    while (roster->entries[at].left_ms != TIME_NEVER) at++;
    return span_of(roster->entries[at].name);
}

static bool is_recent_revision(const struct roster *roster, int64_t revision, int64_t now_ms) {
    for (size_t i = 0; i < roster->count; i++) {
        int64_t listed = 0;
        if (is_allowed(roster, &roster->entries[i], now_ms) &&
            whole_number(span_of(roster->entries[i].name), &listed) && revision >= listed)
            return true;
    }
    return false;
}

static void match_one(struct roster *roster, const struct map_question *question, bool is_revision,
                      struct map_match *match) {
    const int64_t now_ms = question->now_ms;
    *match = (struct map_match){.verdict = VERDICT_UNKNOWN};
    struct span value;
    if (!reading_text(question->reading, question->document, &value, &match->problem)) return;
    struct text scratch = {0};
    bool is_right = is_allowed(roster, find(roster, canonical_value(value, &scratch)), now_ms);
    text_free(&scratch);
    int64_t revision = 0;
    if (is_revision && whole_number(value, &revision)) {
        match->progress = revision;
        is_right = is_right || is_recent_revision(roster, revision, now_ms);
    }
    match->verdict = is_right ? VERDICT_PASS : VERDICT_FAIL;
    if (is_right) return;
    problem_set(&match->problem, "its map's %s is `%s`; the authority's is `%s`",
                is_revision ? "revision" : "value", excerpt_of(value).text,
                excerpt_of(current_value(roster)).text);
}

void roster_match_revision(struct roster *roster, const struct map_question *question,
                           struct map_match *match) {
    match_one(roster, question, true, match);
}

void roster_match_value(struct roster *roster, const struct map_question *question,
                        struct map_match *match) {
    match_one(roster, question, false, match);
}
