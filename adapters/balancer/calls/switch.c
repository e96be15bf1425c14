#include "adapters/balancer/calls/switch.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/service/program.h"
#include "model/joint_change.h"

static int name_hosts(struct switchboard *board, struct error *err) {
    const struct fleet *fleet = board->around->fleet;
    const struct switch_plan *plan = board->plan;
    for (host_id host = 0; host < fleet->host_count && plan->states; host++) {
        const char *server = program_fill(plan->server, board->around, &fleet->hosts[host],
                                          plan->place, &board->arena, err);
        if (!server && host >= board->host_count) continue;
        if (!server) return -1;
        host_id other;
        if (name_table_get(&board->ids, server, &other)) {
            return error_at(err, plan->place, "make `server` differ from host to host",
                            "%s and %s would both be %s in `states`", fleet->hosts[other].name,
                            fleet->hosts[host].name, server);
        }
        name_table_put(&board->ids, server, host);
        board->servers[host] = server;
    }
    return 0;
}

/* Adds what the call takes from the host itself, apart from its cell. */
static void add_own_values(struct text *out, const struct call *call, struct pairs vars,
                           const struct host *host) {
    const struct pair built_in[] = {{"name", host->name}, {"address", host->address}};
    const struct pairs lists[] = {{built_in, COUNT_OF(built_in)}, host->labels};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i].count; j++) {
            const struct pair *own = &lists[i].items[j];
            if (text_equal(own->name, "cell") || !call_mentions(call, vars, own->name)) continue;
            text_add_format(out, "%s=%s\n", own->name, own->value);
        }
    }
}

/* A call with {{hosts}} is shared; so is one that gives a list, unless it is about one host. */
static const host_id *find_leaders(struct switchboard *board, const struct call *call,
                                   bool gives_list) {
    const struct fleet *fleet = board->around->fleet;
    struct pairs vars = board->around->vars;
    bool names_hosts = call_mentions(call, vars, "hosts");
    if (!names_hosts && (!gives_list || call->ssh)) return NULL;
    bool names_cell = call_mentions(call, vars, "cell");
    host_id *leaders = arena_new(&board->arena, fleet->host_count, sizeof *leaders);
    struct name_table by_wording = {0};
    struct text wording = {0};
    for (host_id id = 0; id < fleet->host_count; id++) {
        text_clear(&wording);
        add_own_values(&wording, call, vars, &fleet->hosts[id]);
        if (!names_hosts && wording.length > 0) {
            leaders = NULL;
            break;
        }
        text_add_format(&wording, "%u", names_cell ? fleet->hosts[id].cell : NO_CELL);
        if (name_table_get(&by_wording, wording.bytes, &leaders[id])) continue;
        name_table_put(&by_wording, arena_text(&board->arena, wording.bytes), id);
        leaders[id] = id;
    }
    name_table_free(&by_wording);
    text_free(&wording);
    return leaders;
}

/* Where `states` is asked for each value of a label, each list is a pool with clients of its own.
 */
static void name_lists(struct switchboard *board) {
    const struct fleet *fleet = &board->listings;
    struct text name = {0};
    for (host_id id = 0; board->states_leaders && id < fleet->host_count; id++) {
        text_clear(&name);
        add_own_values(&name, &board->plan->states->call, board->around->vars, &fleet->hosts[id]);
        if (name.length == 0) continue;
        for (char *end = name.bytes; (end = strchr(end, '\n'));) *end = end[1] ? ' ' : '\0';
        board->hosts[id].place = backend_book_find(&board->backend_book, name.bytes);
    }
    text_free(&name);
}

void *switch_open(const void *config, const struct adapter_context *around, struct error *err) {
    static const struct balancer_worker worker = {switch_read, switch_apply, .overlaps = true};
    struct switchboard *board = memory_new(1, sizeof *board);
    board->plan = config;
    switch_list_aliases(board, around);
    const struct fleet *fleet = &board->listings;
    board->servers = arena_new(&board->arena, fleet->host_count, sizeof(const char *));
    board->hosts = arena_new(&board->arena, fleet->host_count, sizeof *board->hosts);
    board->views = arena_new(&board->arena, fleet->host_count, sizeof *board->views);
    board->traffic = arena_new(&board->arena, fleet->cell_count, sizeof *board->traffic);
    if (name_hosts(board, err) != 0) {
        switch_close(board);
        return NULL;
    }
    for (host_id host = 0; host < fleet->host_count && !board->plan->states; host++) {
        board->views[host] = switch_view(true, CHECK_NONE);
    }
    for (cell_id cell = 0; cell < fleet->cell_count; cell++) {
        board->traffic[cell].share_percent = SHARE_UNTOLD;
    }
    board->drain_leaders = find_leaders(board, board->plan->drain, false);
    board->enable_leaders = find_leaders(board, board->plan->enable, false);
    if (board->plan->states)
        board->states_leaders = find_leaders(board, &board->plan->states->call, true);
    name_lists(board);
    board->queue = queue_open(around->loop, &worker, board);
    return board;
}

void switch_close(void *self) {
    struct switchboard *board = self;
    queue_close(board->queue);
    name_table_free(&board->ids);
    backend_book_free(&board->backend_book);
    arena_free(&board->sums);
    arena_free(&board->arena);
    free(board);
}

const struct balancer_facts *switch_facts(const void *self) {
    return &((const struct switchboard *)self)->plan->facts;
}

struct balancer_traits switch_traits(const void *self) {
    const struct switch_plan *plan = ((const struct switchboard *)self)->plan;
    return (struct balancer_traits){.is_present = true,
                                    .has_share = plan->set_share != NULL,
                                    .forgets_checks = plan->forgets_checks,
                                    .is_secondhand = !plan->states,
                                    .notice_ms = balancer_facts_notice_ms(&plan->facts)};
}

struct scope switch_scope(const struct switchboard *board, host_id host) {
    const struct fleet *fleet = board->around->fleet;
    return (struct scope){.vars = board->around->vars,
                          .fleet = fleet,
                          .host = host == NO_HOST ? NULL : &fleet->hosts[host]};
}

static host_id *find_listings(const struct switchboard *board, const struct server_order *order,
                              size_t *count) {
    host_id *listings =
        memory_new((size_t)board->listings.hosts[order->host].alias_count + 1, sizeof *listings);
    *count = switch_find_listings(board, order, listings);
    return listings;
}

void switch_describe(const void *self, const struct server_order *order, struct text *out) {
    const struct switchboard *board = self;
    struct caller *caller = board->around->caller;
    const struct call *call = order->want == WANT_SERVE ? board->plan->enable : board->plan->drain;
    size_t count;
    host_id *listings = find_listings(board, order, &count);
    for (size_t i = 0; i < count; i++) {
        struct scope scope = switch_scope(board, listings[i]);
        if (i > 0) text_add_char(out, '\n');
        caller->describe(caller, call, &scope, out);
    }
    free(listings);
}

void switch_set_server(void *self, const struct server_order *order, outcome_fn *done,
                       void *context) {
    struct joint_change *change = joint_change_new(done, context);
    size_t count;
    host_id *listings = find_listings(self, order, &count);
    for (size_t i = 0; i < count; i++) {
        struct server_order own = {.host = listings[i], .want = order->want};
        queued_set_server(self, &own, joint_change_note, joint_change_add(change));
    }
    free(listings);
}

struct server_view switch_view(bool is_open, enum server_check health) {
    return (struct server_view){.admin = is_open ? ADMIN_OPEN : ADMIN_DRAINED,
                                .check = health,
                                .servers = 1,
                                .open_servers = is_open,
                                .down_servers = health == CHECK_DOWN,
                                .sessions = SESSIONS_UNKNOWN,
                                .memo = is_open ? "in" : "out"};
}

int64_t switch_page_lag_ms(const struct switch_plan *plan, bool is_leaving) {
    struct balancer_facts facts = plan->facts;
    if (!is_leaving) facts.check_failures = plan->check_passes;
    return balancer_facts_notice_ms(&facts) + facts.check_interval_ms;
}

struct scope switch_scope_of_many(const struct switchboard *board, const host_id *hosts,
                                  size_t count) {
    struct scope scope = switch_scope(board, hosts[0]);
    scope.hosts = hosts;
    scope.host_count = count;
    return scope;
}
