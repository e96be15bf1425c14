/* switch_change.c: makes the calls for a batch, and reads until each change shows. */
#include <stdlib.h>
#include <uv.h>

#include "adapters/balancer/calls/switch.h"

enum {
    HOSTS_PER_CALL_MAX = 500, /* Keeps a URL or a command line within what others accept. */
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 2000,
};

struct round {
    uv_timer_t timer;
    struct switchboard *board;
    struct change_batch *batch;
    bool *awaits; /* By change: its call is due or made, and it has not shown yet. */
    size_t calls_pending;
    int64_t deadline_ms;
    int64_t pause_ms;
    int64_t lag_ms; /* To wait out at the end, for a balancer that polls. */
    struct arena arena;
};

/* One call, and the changes that it makes. */
struct shared_call {
    struct round *round;
    size_t *changes;
    size_t count;
};

static bool opens(const struct balancer_change *change) { return change->order.want == WANT_SERVE; }

static void on_closed(uv_handle_t *handle) {
    struct round *round = handle->data;
    struct change_batch *batch = round->batch;
    arena_free(&round->arena);
    free(round);
    batch_finish(batch);
}

static void finish(uv_timer_t *timer) { uv_close((uv_handle_t *)timer, on_closed); }

static bool has_shown(const struct switchboard *board, const struct balancer_change *change) {
    host_id host = change->order.host;
    bool is_in =
        board->plan->page ? board->hosts[host].page_passes : board->views[host].open_servers > 0;
    return board->hosts[host].is_known && is_in == opens(change);
}

static void settle(struct round *round, size_t index) {
    round->awaits[index] = false;
    round->board->hosts[round->batch->items[index].order.host].is_changing = false;
}

/* A host that is down cannot be told to fail its page, and has no need to be. */
static void confirm(struct round *round, size_t index) {
    struct balancer_change *change = &round->batch->items[index];
    const struct switch_plan *plan = round->board->plan;
    change->outcome = OUTCOME_OK;
    memory_replace(&change->problem, NULL);
    if (plan->page && opens(change)) round->lag_ms = switch_page_lag_ms(plan, false);
    settle(round, index);
}

static void read_back(uv_timer_t *timer);

static void on_read_back(void *context, const struct balancer_snapshot *snapshot) {
    struct round *round = context;
    struct switchboard *board = round->board;
    bool is_late = (int64_t)uv_now(board->around->loop) >= round->deadline_ms;
    bool any_awaits = false;
    for (size_t i = 0; i < round->batch->count; i++) {
        struct balancer_change *change = &round->batch->items[i];
        if (!round->awaits[i]) continue;
        if (!snapshot->problem && has_shown(board, change)) {
            confirm(round, i);
        } else if (is_late || change->outcome != OUTCOME_OK) {
            change_fail(change, OUTCOME_UNKNOWN, "%s succeeded, but after %s %s",
                        opens(change) ? "enable" : "drain",
                        duration_text(board->plan->confirm_ms).text,
                        snapshot->problem ? snapshot->problem : "the host's state is unchanged");
            board->hosts[change->order.host].is_ours = opens(change);
            settle(round, i);
        }
        any_awaits |= round->awaits[i];
    }
    uv_timer_start(&round->timer, any_awaits ? read_back : finish,
                   (uint64_t)(any_awaits ? round->pause_ms : round->lag_ms), 0);
    round->pause_ms = ms_min(2 * round->pause_ms, LONGEST_PAUSE_MS);
}

static void read_back(uv_timer_t *timer) {
    struct round *round = timer->data;
    queued_read(round->board, on_read_back, round);
}

static void release_call(struct round *round) {
    if (--round->calls_pending > 0) return;
    bool any_awaits = false;
    for (size_t i = 0; i < round->batch->count; i++) any_awaits |= round->awaits[i];
    round->deadline_ms = (int64_t)uv_now(round->timer.loop) + round->board->plan->confirm_ms;
    (any_awaits ? read_back : finish)(&round->timer);
}

static void take_outcome(struct round *round, size_t index, const struct reply *reply) {
    struct switchboard *board = round->board;
    struct balancer_change *change = &round->batch->items[index];
    enum outcome outcome = reply_outcome(reply);
    if (change->is_share) {
        if (outcome != OUTCOME_OK) change_fail(change, outcome, "set_share: %s", reply->problem);
        board->traffic[change->cell].share_percent =
            outcome == OUTCOME_OK ? (int32_t)change->share_percent : SHARE_UNTOLD;
        return;
    }
    struct switch_host *host = &board->hosts[change->order.host];
    if (outcome != OUTCOME_OK) {
        change_fail(change, outcome, "%s: %s", opens(change) ? "enable" : "drain", reply->problem);
    }
    bool may_be_down = board->plan->page && !opens(change);
    if (outcome == OUTCOME_OK || may_be_down) {
        host->is_ours = !opens(change);
        if (board->plan->page || board->plan->states) return;
        board->views[change->order.host] = switch_view(opens(change), CHECK_NONE);
    }
    host->is_known = outcome == OUTCOME_OK;
    settle(round, index);
}

static void on_called(void *context, const struct reply *reply) {
    const struct shared_call *shared_call = context;
    for (size_t i = 0; i < shared_call->count; i++)
        take_outcome(shared_call->round, shared_call->changes[i], reply);
    release_call(shared_call->round);
}

static void make_call(struct round *round, const struct call *call, const struct scope *scope,
                      const size_t *changes, size_t count) {
    struct shared_call *shared_call = arena_new(&round->arena, 1, sizeof *shared_call);
    *shared_call =
        (struct shared_call){round, arena_new(&round->arena, count, sizeof *changes), count};
    for (size_t i = 0; i < count; i++) shared_call->changes[i] = changes[i];
    struct call change = *call;
    change.effect = EFFECT_CHANGES;
    round->calls_pending++;
    struct caller *caller = round->board->around->caller;
    caller->start(caller, &change, scope, on_called, shared_call);
}

static void call_share(struct round *round, size_t index) {
    const struct balancer_change *change = &round->batch->items[index];
    struct pair share = {"share", arena_format(&round->arena, "%u", change->share_percent)};
    struct scope scope = switch_scope(round->board, NO_HOST);
    scope.cell = scope.fleet->cells[change->cell].name;
    scope.extra = (struct pairs){&share, 1};
    make_call(round, round->board->plan->set_share, &scope, &index, 1);
}

/* Makes the call for the change at first, and for the later ones that can share it. */
static void call_hosts(struct round *round, size_t first, bool *is_called) {
    const struct switchboard *board = round->board;
    const struct balancer_change *items = round->batch->items;
    const host_id *leaders = opens(&items[first]) ? board->enable_leaders : board->drain_leaders;
    const struct call *call = opens(&items[first]) ? board->plan->enable : board->plan->drain;
    struct scope scope = switch_scope(board, items[first].order.host);
    if (!leaders) {
        make_call(round, call, &scope, &first, 1);
        return;
    }
    size_t changes[HOSTS_PER_CALL_MAX] = {0};
    host_id hosts[HOSTS_PER_CALL_MAX] = {0};
    size_t count = 0;
    for (size_t i = first; i < round->batch->count && count < HOSTS_PER_CALL_MAX; i++) {
        if (!round->awaits[i] || is_called[i] || opens(&items[i]) != opens(&items[first])) continue;
        if (leaders[items[i].order.host] != leaders[items[first].order.host]) continue;
        is_called[i] = true;
        changes[count] = i;
        hosts[count++] = items[i].order.host;
    }
    scope = switch_scope_of_many(board, hosts, count);
    make_call(round, call, &scope, changes, count);
}

/* A page that fails may do so only because its host is broken, so it is always told. */
static bool needs_call(const struct switchboard *board, const struct balancer_change *change) {
    return !change->is_share && (board->plan->page || !has_shown(board, change));
}

void switch_apply(void *self, struct change_batch *batch) {
    struct switchboard *board = self;
    struct round *round = memory_new(1, sizeof *round);
    *round = (struct round){
        .board = board, .batch = batch, .calls_pending = 1, .pause_ms = FIRST_PAUSE_MS};
    uv_timer_init(board->around->loop, &round->timer);
    round->timer.data = round;
    round->awaits = arena_new(&round->arena, batch->count, sizeof(bool));
    bool *is_called = arena_new(&round->arena, batch->count, sizeof(bool));
    for (size_t i = 0; i < batch->count; i++) {
        round->awaits[i] = needs_call(board, &batch->items[i]);
        if (round->awaits[i]) board->hosts[batch->items[i].order.host].is_changing = true;
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i].is_share) call_share(round, i);
        if (round->awaits[i] && !is_called[i]) call_hosts(round, i, is_called);
    }
    release_call(round);
}
