/* Reads the authority, one a cell where it names {{cell}}, and compares hosts' maps with it. */
#include <stdlib.h>

#include "live/clock.h"
#include "live/reads/observer_parts.h"

/* A listing stays good for settle, and for this many polls, but at least FRESH_FOR_LEAST_MS. */
enum { FRESH_FOR_POLLS = 5, FRESH_FOR_LEAST_MS = 3 * AUTHORITY_REFRESH_MS };

struct store {
    struct roster *roster;
    int64_t read_ms;
    bool is_good, is_empty;
    struct problem problem;
};

struct authority {
    const struct authority_ops *ops; /* NULL: take the reading. */
    void *adapter;
    bool is_per_cell;
    struct store *stores;
    uint32_t store_count;
};

struct round {
    struct observer *observer;
    uint32_t outstanding;
    verdict_fn *done;
    void *context;
    struct arena arena;
};

struct fetch {
    struct round *round;
    struct store *store;
    struct scope scope;
};

struct authority *authority_open(const struct observer *observer) {
    const struct membership_plan *membership = observer->plan->membership;
    const struct adapter_use *use = membership->authority.adapter;
    const struct reading *reading = &membership->authority.reading;
    struct pairs vars = observer->plan->vars;
    struct authority *authority = memory_new(1, sizeof *authority);
    if (use) {
        authority->ops = use->adapter->ops;
        authority->adapter = authority->ops->open(use->config, observer->around);
        authority->is_per_cell = authority->ops->is_per_cell(use->config, vars);
    } else {
        authority->is_per_cell = call_mentions(&reading->call, vars, "cell") ||
                                 template_mentions(reading->json, vars, "cell") ||
                                 template_mentions(reading->metric, vars, "cell");
    }
    authority->store_count = authority->is_per_cell ? observer->around->fleet->cell_count : 1;
    authority->stores = memory_new(authority->store_count, sizeof *authority->stores);
    for (uint32_t i = 0; i < authority->store_count; i++) {
        authority->stores[i].roster = roster_new(membership->settle_ms);
        problem_set(&authority->stores[i].problem, "the authority has not been read yet");
    }
    return authority;
}

void authority_close(struct authority *authority) {
    if (!authority) return;
    if (authority->ops) authority->ops->close(authority->adapter);
    for (uint32_t i = 0; i < authority->store_count; i++) roster_free(authority->stores[i].roster);
    free(authority->stores);
    free(authority);
}

static void end_round(void *context) {
    struct round *round = context;
    const struct authority *authority = round->observer->authority;
    const char *problem = NULL;
    enum verdict verdict = VERDICT_PASS;
    for (uint32_t i = 0; authority && i < authority->store_count; i++) {
        const struct store *store = &authority->stores[i];
        if (store->is_good || verdict == VERDICT_UNKNOWN) continue;
        verdict = store->is_empty ? VERDICT_FAIL : VERDICT_UNKNOWN;
        problem = observer_keep(&round->arena, store->problem.text);
    }
    round->done(round->context, authority ? verdict : VERDICT_UNREAD, problem);
    arena_free(&round->arena);
    free(round);
}

/* why is NULL when a listing has been built. */
static void end_fetch(const struct fetch *fetch, const char *why) {
    struct store *store = fetch->store;
    store->read_ms = clock_boot_ms();
    store->is_good = !why && roster_commit(store->roster, store->read_ms);
    store->is_empty = !why && !store->is_good;
    const char *cell = fetch->scope.cell;
    if (!store->is_good)
        problem_set(&store->problem, "the authority%s%s %s%s", cell ? " of cell " : "",
                    cell ? cell : "", why ? "could not be read: " : "lists no members",
                    why ? why : "");
    if (--fetch->round->outstanding == 0) end_round(fetch->round);
}

static enum map_comparison comparison_of(const struct fetch *fetch) {
    return fetch->round->observer->plan->membership->compare;
}

static void on_member_list(void *context, const struct member_list *list) {
    const struct fetch *fetch = context;
    struct roster *roster = fetch->store->roster;
    const char *why = list->problem;
    roster_begin(roster);
    if (!why && comparison_of(fetch) == COMPARE_MEMBERS) {
        for (size_t i = 0; i < list->names.count; i++)
            roster_add(roster, span_of(list->names.items[i]));
    } else if (!why) {
        const char *value = comparison_of(fetch) == COMPARE_VALUE ? list->value : list->revision;
        if (value && (list->names.count > 0 || list->value))
            roster_add_value(roster, span_of(value));
        if (!value && list->names.count > 1)
            why = "compare: value needs one key, and it has several";
    }
    end_fetch(fetch, why);
}

static bool build_listing(const struct fetch *fetch, const struct reading *reading,
                          struct reply_page *document, struct problem *problem) {
    struct roster *roster = fetch->store->roster;
    roster_begin(roster);
    if (comparison_of(fetch) == COMPARE_MEMBERS)
        return reading_names(reading, document, roster_add, roster, problem);
    struct span value;
    if (!reading_text(reading, document, &value, problem)) return false;
    roster_add_value(roster, value);
    return true;
}

static void on_reply(void *context, const struct reply *reply) {
    const struct fetch *fetch = context;
    if (reply->kind != REPLY_OK) {
        end_fetch(fetch, reply->problem);
        return;
    }
    const struct reading *reading = &fetch->round->observer->plan->membership->authority.reading;
    struct reply_page document = document_open(reply->body, reply->length);
    struct filled_reading filled;
    struct problem problem;
    bool is_built = observer_fill_reading(reading, NULL, &fetch->scope, &filled, &problem) &&
                    build_listing(fetch, &filled.reading, &document, &problem);
    arena_free(&filled.arena);
    document_close(&document);
    end_fetch(fetch, is_built ? NULL : problem.text);
}

static void list_inventory(void *context) {
    const struct fetch *fetch = context;
    roster_begin(fetch->store->roster);
    members_list_inventory(fetch->round->observer, fetch->store->roster);
    end_fetch(fetch, NULL);
}

void observer_read_authority(struct observer *observer, verdict_fn *done, void *context) {
    struct authority *authority = observer->authority;
    struct caller *caller = observer->around->caller;
    struct round *round = memory_new(1, sizeof *round);
    *round = (struct round){observer, authority ? authority->store_count : 0, done, context, {0}};
    if (round->outstanding == 0) observer_defer(observer, end_round, round);
    for (uint32_t i = 0; authority && i < authority->store_count; i++) {
        struct fetch *fetch = arena_new(&round->arena, 1, sizeof *fetch);
        cell_id cell = authority->is_per_cell ? i : NO_CELL;
        *fetch =
            (struct fetch){round, &authority->stores[i], observer_scope(observer, NO_HOST, cell)};
        if (authority->ops)
            authority->ops->read(authority->adapter, fetch->scope.cell,
                                 comparison_of(fetch) == COMPARE_REVISION, on_member_list, fetch);
        else if (observer->plan->membership->authority.inventory)
            observer_defer(observer, list_inventory, fetch);
        else
            caller->start(caller, &observer->plan->membership->authority.reading.call,
                          &fetch->scope, on_reply, fetch);
    }
}

static const struct store *store_of(const struct observer *observer, host_id host) {
    const struct authority *authority = observer->authority;
    return &authority
                ->stores[authority->is_per_cell ? observer->around->fleet->hosts[host].cell : 0];
}

uint32_t observer_member_count(const struct observer *observer, host_id host) {
    if (!observer->authority || observer->plan->membership->compare != COMPARE_MEMBERS) return 0;
    const struct store *store = store_of(observer, host);
    return store->is_good ? roster_size(store->roster) : 0;
}

bool observer_has_authority_per_cell(const struct observer *observer) {
    return observer->authority && observer->authority->is_per_cell;
}

struct map_holder {
    const struct observer *observer;
    host_id host;
    int64_t now_ms;
};

static enum excuse excuse_member(const void *context, struct span member) {
    const struct map_holder *holder = context;
    return members_excuse(holder->observer, holder->host, member, holder->now_ms);
}

void authority_match(const struct observer *observer, host_id host, const struct reading *reading,
                     struct reply_page *document, struct map_match *match) {
    static roster_match_fn *const matchers[] = {[COMPARE_MEMBERS] = roster_match_members,
                                                [COMPARE_REVISION] = roster_match_revision,
                                                [COMPARE_VALUE] = roster_match_value};
    const struct plan *plan = observer->plan;
    const struct store *store = store_of(observer, host);
    int64_t now_ms = clock_boot_ms();
    int64_t poll_ms = ms_max(plan->pace.poll_ms, plan->recover.poll_ms);
    int64_t fresh_for_ms =
        ms_max(ms_max(plan->membership->settle_ms, FRESH_FOR_POLLS * poll_ms), FRESH_FOR_LEAST_MS);
    const struct map_holder holder = {observer, host, now_ms};
    const struct map_question question = {
        reading, document, now_ms, plan->membership->may_lack, excuse_member, &holder};
    *match = (struct map_match){.verdict = VERDICT_UNKNOWN};
    if (!store->is_good)
        match->problem = store->problem;
    else if (now_ms - store->read_ms > fresh_for_ms)
        problem_set(&match->problem, "the authority's listing is stale: it was read %s ago",
                    duration_text(now_ms - store->read_ms).text);
    else
        matchers[plan->membership->compare](store->roster, &question, match);
}
