#include "run/missing_hosts.h"

#include "base/escape.h"
#include "base/host_set.h"
#include "journal/reader.h"
#include "live/lock/custody.h"
#include "live/loop.h"
#include "live/reads/balancers.h"
#include "run/policy.h"

enum { SET_BYTES_SHOWN = 300 };

struct missing_host {
    const struct host *host; /* Of the last run's fleet. */
    enum custody custody;
    bool is_kept;
};

struct recall {
    struct session *session;
    enum departure departure;
    const struct journal_header *last;
    struct missing_host *hosts;
    size_t count;
    struct fleet with_all; /* The inventory's and these, as the balancers are asked about them. */
    bool is_read;
    struct arena arena;
};

static const char *hosts_section(struct arena *arena, struct text_list plan_lines) {
    struct text lines = {0};
    for (size_t i = 0; i < plan_lines.count; i++) {
        if (text_starts_with(plan_lines.items[i], "hosts")) text_add(&lines, plan_lines.items[i]);
    }
    const char *kept = arena_text(arena, text_string(&lines));
    text_free(&lines);
    return kept;
}

/* Equal for two names that calls would reach alike. */
static const char *whereabouts(struct recall *recall, const struct host *host) {
    const struct text_list names = recall->session->plan->names_used;
    struct text line = {0};
    escape_add_quoted(&line, ESCAPE_JSON, host->address);
    for (size_t i = 0; i <= names.count; i++) {
        const char *value = pairs_get(host->labels, i < names.count ? names.items[i] : "port");
        escape_add_quoted(&line, ESCAPE_JSON, value ? value : "");
    }
    const char *kept = arena_text(&recall->arena, line.bytes);
    text_free(&line);
    return kept;
}

static bool is_listed(const struct fleet *fleet, const struct host *host) {
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        if (fleet_find_host(fleet, host_listing(host, i)->name) != NO_HOST) return true;
    }
    return false;
}

/* One whose place has gone to a newcomer was renamed or replaced, and is not missing. */
static void find_missing(struct recall *recall, const struct custody_book *book) {
    const struct fleet *known = recall->last->setup.fleet, *listed = &recall->session->fleet;
    struct run_host *custody = arena_new(&recall->arena, known->host_count, sizeof *custody);
    struct name_table newcomers = {0};
    custody_apply(book, known, custody, NULL);
    for (host_id id = 0; id < listed->host_count; id++) {
        if (!is_listed(known, &listed->hosts[id]))
            name_table_put(&newcomers, whereabouts(recall, &listed->hosts[id]), 0);
    }
    recall->hosts = arena_new(&recall->arena, known->host_count, sizeof *recall->hosts);
    for (host_id id = 0; id < known->host_count; id++) {
        const struct host *host = &known->hosts[id];
        if (custody[id].custody == CUSTODY_RETIRED || is_listed(listed, host) ||
            name_table_get(&newcomers, whereabouts(recall, host), NULL))
            continue;
        recall->hosts[recall->count++] = (struct missing_host){host, custody[id].custody, false};
    }
    name_table_free(&newcomers);
}

static int copy_host(struct fleet *to, const struct fleet *from, const struct host *host,
                     struct error *err) {
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        const struct host_entry entry = fleet_entry(from, host_listing(host, i));
        if (fleet_add(to, &entry, err) != 0) return -1;
    }
    return 0;
}

static int gather_all(struct recall *recall, struct error *err) {
    const struct session *session = recall->session;
    for (host_id id = 0; id < session->fleet.host_count; id++) {
        if (copy_host(&recall->with_all, &session->fleet, &session->fleet.hosts[id], err) != 0)
            return -1;
    }
    for (size_t i = 0; i < recall->count; i++) {
        if (copy_host(&recall->with_all, recall->last->setup.fleet, recall->hosts[i].host, err) !=
            0)
            return -1;
    }
    return session_fit_fleet(session, &recall->with_all, err);
}

static void on_read(void *context, const struct balancers_reading *reading) {
    struct recall *recall = context;
    recall->is_read = true;
    for (size_t i = 0; !reading->snapshot.problem && i < recall->count; i++) {
        struct missing_host *missing = &recall->hosts[i];
        const host_id id = fleet_find_host(&recall->with_all, missing->host->name);
        missing->is_kept = policy_keeps_missing_host(recall->departure, missing->custody,
                                                     &reading->snapshot.views[id]);
    }
}

/* A balancer that cannot be read is for the command itself to report. */
static void ask_balancers(struct recall *recall) {
    const struct session *session = recall->session;
    struct adapter_context around = session->around;
    struct balancers *balancers = NULL;
    struct error ignored;
    around.fleet = &recall->with_all;
    if (session->plan->balancers.count == 0 || session->request->is_offline ||
        gather_all(recall, &ignored) != 0 ||
        balancers_open(session->plan, &around, &balancers, &ignored) != 0)
        return;
    balancers_read(balancers, on_read, recall);
    loop_run_until(around.loop, &recall->is_read);
    balancers_close(balancers);
}

static struct text_list name_missing(const struct recall *recall, bool is_kept,
                                     const char *consequence) {
    struct session *session = recall->session;
    struct arena *arena = &session->fleet.arena;
    const char **names = (const char **)arena_new(arena, recall->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < recall->count; i++) {
        if (recall->hosts[i].is_kept == is_kept)
            names[count++] = arena_text(arena, recall->hosts[i].host->name);
    }
    if (count == 0) return (struct text_list){0};
    struct text set = {0};
    host_set_fold(&set, names, count);
    session->request->warn("%zu host%s of run %s %s missing from the inventory: %.*s%s; %s", count,
                           plural(count), recall->last->run_id, count == 1 ? "is" : "are",
                           SET_BYTES_SHOWN, set.bytes, set.length > SET_BYTES_SHOWN ? "..." : "",
                           consequence);
    text_free(&set);
    return (struct text_list){names, count};
}

static void take_back(struct recall *recall, bool recovers) {
    struct session *session = recall->session;
    struct error err;
    ask_balancers(recall);
    for (size_t i = 0; i < recall->count; i++) {
        if (recall->hosts[i].is_kept)
            REQUIRE(copy_host(&session->fleet, recall->last->setup.fleet, recall->hosts[i].host,
                              &err) == 0);
    }
    (void)name_missing(recall, false, "the fleet and its floor are now counted without them");
    const bool selects =
        policy_selects_missing_host(recall->departure, recovers, &session->request->selection);
    const struct text_list kept =
        name_missing(recall, true,
                     selects ? "the balancer still has them, so they count as down until they "
                               "serve or are taken out of it"
                             : "the balancer still has them, so they count as down until they are "
                               "taken out of it, or brought back by recover --hosts");
    if (!selects) session->passed_over = kept;
}

void missing_hosts_recall(struct session *session, bool recovers) {
    const struct plan *plan = session->plan;
    const struct inventory_ops *ops = plan->hosts.source->adapter->ops;
    struct recall recall = {.session = session, .departure = ops->departure};
    struct text folder = {0}, path = {0};
    struct run_list runs = {0};
    struct journal_reader *reader = NULL;
    struct custody_book *book = NULL;
    struct error ignored;
    if (recall.departure == DEPARTS_AT_RESTART ||
        session_state_dir(session, &folder, &ignored) != 0 ||
        store_list_runs(folder.bytes, plan->name, &runs, &ignored) != 0 || runs.count == 0)
        goto out;
    store_journal_path(&path, folder.bytes, plan->name, runs.ids[0]);
    reader = journal_reader_new(path.bytes, (struct journal_visitor){0}, JOURNAL_SALVAGE);
    if (journal_read_header(reader, &ignored) != 0 ||
        custody_load(folder.bytes, plan->name, &book, &ignored) != 0)
        goto out;
    recall.last = journal_reader_header(reader);
    /* Whoever changes where the hosts come from means to have others. */
    if (!text_equal(hosts_section(&recall.arena, plan->canonical),
                    hosts_section(&recall.arena, recall.last->controller.plan_lines)))
        goto out;
    find_missing(&recall, book);
    if (recall.count > 0) take_back(&recall, recovers);
out:
    fleet_free(&recall.with_all);
    arena_free(&recall.arena);
    custody_free(book);
    journal_reader_free(reader);
    run_list_free(&runs);
    text_free(&path);
    text_free(&folder);
}
