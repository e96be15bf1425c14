/* The structs are compared byte for byte, so that a new field is compared with no line here. Only
 * texts and real numbers need one. */
#include "tests/support/replica.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/apply.h"
#include "journal/decode.h"
#include "journal/encode.h"
#include "journal/plain_record.h"

static const double JOURNAL_PRECISION = 1e-5;

struct replica {
    const struct engine_settings *settings;
    const struct fleet *fleet;
    struct keeper *keeper;
    struct decoder decoder;
    struct text line;
    json_t *record;
    struct fact decoded;
    char difference[128];
};

enum member_type { MEMBER_TEXT, MEMBER_REAL, MEMBER_LIST };

struct member {
    enum member_type type;
    size_t offset;
};

struct layout {
    const char *name;
    size_t size;
    const struct member *members; /* In the struct's order. */
    size_t member_count;
};

static const struct member host_members[] = {
    {MEMBER_TEXT, offsetof(struct kept_host, prior.memo)},
    {MEMBER_TEXT, offsetof(struct kept_host, call.old_identity)},
    {MEMBER_TEXT, offsetof(struct kept_host, call.problem)},
    {MEMBER_TEXT, offsetof(struct kept_host, process)},
    {MEMBER_TEXT, offsetof(struct kept_host, identity)},
};
static const struct member cell_members[] = {
    {MEMBER_REAL, offsetof(struct kept_cell, window)},
    {MEMBER_REAL, offsetof(struct kept_cell, rate)},
    {MEMBER_REAL, offsetof(struct kept_cell, ceiling)},
};
static const struct member run_members[] = {
    {MEMBER_LIST, offsetof(struct kept_run, hosts)},
    {MEMBER_LIST, offsetof(struct kept_run, cells)},
    {MEMBER_LIST, offsetof(struct kept_run, suspensions)},
    {MEMBER_TEXT, offsetof(struct kept_run, failures.reason)},
    {MEMBER_LIST, offsetof(struct kept_run, waivers.guard_until_ms)},
    {MEMBER_TEXT, offsetof(struct kept_run, stop_reason)},
    {MEMBER_TEXT, offsetof(struct kept_run, stop_advice)},
    {MEMBER_TEXT, offsetof(struct kept_run, pause)},
};

#define LAYOUT(type, members) \
    ((struct layout){#type, sizeof(struct type), members, COUNT_OF(members)})

static void take_fact(void *context, const struct fact *fact) {
    ((struct replica *)context)->decoded = *fact;
}

struct replica *replica_new(const struct engine_settings *settings, const struct run_setup *setup) {
    struct replica *replica = memory_new(1, sizeof *replica);
    replica->settings = settings;
    replica->fleet = setup->fleet;
    replica->keeper = keeper_new(settings, setup);
    replica->decoder = (struct decoder){.visitor = {.context = replica, .fact = take_fact},
                                        .has_first_record = true,
                                        .has_started = true,
                                        .fleet = *setup->fleet};
    return replica;
}

void replica_free(struct replica *replica) {
    replica->decoder.fleet = (struct fleet){0};
    decoder_free(&replica->decoder);
    json_decref(replica->record);
    text_free(&replica->line);
    keeper_free(replica->keeper);
    free(replica);
}

struct fact replica_transcribe(struct replica *replica, const struct fact *fact) {
    struct text *line = &replica->line;
    struct error err;
    text_clear(line);
    journal_encode_fact(line, replica->fleet, fact);
    json_decref(replica->record);
    replica->record = plain_record_parse(line->bytes, line->length - 1);
    if (!replica->record) replica->record = json_loadb(line->bytes, line->length, 0, NULL);
    replica->decoded.kind = FACT_KIND_COUNT;
    REQUIRE(replica->record && decoder_take(&replica->decoder, replica->record, &err) == 0);
    REQUIRE(replica->decoded.kind == fact->kind);
    return replica->decoded;
}

void replica_apply(struct replica *replica, const struct fact *fact) {
    keeper_apply(replica->keeper, fact);
}

static bool members_match(enum member_type type, const char *left, const char *right) {
    if (type == MEMBER_TEXT) {
        const char *texts[2];
        memcpy((void *)&texts[0], left, sizeof *texts);
        memcpy((void *)&texts[1], right, sizeof *texts);
        return text_equal(texts[0], texts[1]);
    }
    if (type == MEMBER_LIST) return true;
    double reals[2];
    memcpy(&reals[0], left, sizeof *reals);
    memcpy(&reals[1], right, sizeof *reals);
    return (isnan(reals[0]) && isnan(reals[1])) || reals[0] == reals[1] ||
           fabs(reals[0] - reals[1]) <= JOURNAL_PRECISION * fabs(reals[0]);
}

static const char *compare(struct replica *replica, struct layout layout, const void *live,
                           const void *replayed) {
    const char *left = live, *right = replayed;
    const struct member *member = layout.members, *end = member + layout.member_count;

    for (size_t at = 0; at < layout.size;) {
        const size_t plain = (member < end ? member->offset : layout.size) - at;
        if (plain > 0 && memcmp(left + at, right + at, plain) == 0) {
            at += plain;
            continue;
        }
        const bool is_member = member < end && member->offset == at;
        if (is_member ? !members_match(member->type, left + at, right + at)
                      : left[at] != right[at]) {
            text_format(replica->difference, sizeof replica->difference, "byte %zu of struct %s",
                        at, layout.name);
            return replica->difference;
        }
        at += !is_member ? 1 : member++->type == MEMBER_REAL ? sizeof(double) : sizeof(void *);
    }
    return NULL;
}

const char *replica_compare_host(struct replica *replica, const struct kept_run *live,
                                 host_id host) {
    return compare(replica, LAYOUT(kept_host, host_members), &live->hosts[host],
                   &keeper_state(replica->keeper)->hosts[host]);
}

const char *replica_compare_rest(struct replica *replica, const struct kept_run *live) {
    const struct kept_run *replayed = keeper_state(replica->keeper);
    const char *difference = compare(replica, LAYOUT(kept_run, run_members), live, replayed);
    for (cell_id id = 0; id < replica->fleet->cell_count && !difference; id++)
        difference = compare(replica, LAYOUT(kept_cell, cell_members), &live->cells[id],
                             &replayed->cells[id]);
    for (uint32_t guard = 0; guard < replica->settings->guard_count; guard++) {
        if (live->waivers.guard_until_ms[guard] != replayed->waivers.guard_until_ms[guard])
            return "the waiver of a guard";
    }
    return difference;
}
