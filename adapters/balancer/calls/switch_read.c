/* switch_read.c: reads which hosts are in, from `states` or from their health pages. */
#include <stdlib.h>
#include <uv.h>

#include "adapters/balancer/calls/host_states.h"
#include "adapters/balancer/calls/switch.h"
#include "observe/reading.h"

enum { SWEEP_HOSTS = 32 }; /* Of those at rest, in each read that takes a call for each host. */

struct request {
    struct switchboard *board;
    host_id host; /* NO_HOST for a list. */
};

static void take_state(void *context, const struct stated_host *stated) {
    const struct request *request = context;
    struct switchboard *board = request->board;
    host_id host = request->host;
    if (host == NO_HOST &&
        !name_table_get_bytes(&board->ids, stated->name.bytes, stated->name.length, &host)) {
        text_format(board->stranger, sizeof board->stranger, "%.*s", SPAN_SHOWN(stated->name));
        return;
    }
    struct server_view server;
    if (!host_state_view(stated, board->plan->synonyms, &server)) {
        text_format(board->problem, sizeof board->problem,
                    "states calls %s \"%.*s\"; say under `words` whether that is up, down, "
                    "draining or out",
                    board->around->fleet->hosts[host].name, SPAN_SHOWN(stated->state));
        return;
    }
    struct server_view *view = &board->views[host];
    if (!board->hosts[host].is_listed) *view = (struct server_view){0};
    server_view_add(view, &server);
    board->hosts[host].is_backup |= server.is_idle_backup;
    view->memo = switch_view(view->open_servers > 0, view->check).memo;
    board->hosts[host].is_listed = board->hosts[host].is_known = true;
}

/* Where hosts that are out go unlisted, a list of nothing is an answer. */
static void take_states(struct request *request, const struct reply *reply) {
    struct switchboard *board = request->board;
    struct problem problem = {""};
    struct reply_page document = document_open(reply->body, reply->length);
    struct span value;
    if (reply->kind != REPLY_OK) {
        problem_set(&problem, "%s", reply->problem);
    } else if (request->host == NO_HOST && board->plan->unlisted == UNLISTED_OUT &&
               span_trimmed(document.text).length == 0) {
        problem.text[0] = '\0';
    } else if (reading_text(board->plan->states, &document, &value, &problem) &&
               !(request->host == NO_HOST ? host_states_each : host_states_one)(value, take_state,
                                                                                request)) {
        problem_set(&problem, "the reply is broken JSON");
    }
    document_close(&document);
    if (problem.text[0] == '\0') return;
    /* Each host may answer for itself, and one that is down must not hide the others. */
    if (request->host != NO_HOST &&
        (request->host >= board->host_count || board->views[request->host].servers > 0))
        return;
    text_format(board->problem, sizeof board->problem, "states: %s", problem.text);
}

/* A page fails when its host is broken as well as when it is drained. The balancer goes on sending
 * until it has noticed, which counts as a session. */
static void take_page(struct switchboard *board, host_id id, const struct reply *reply) {
    const struct switch_plan *plan = board->plan;
    struct switch_host *host = &board->hosts[id];
    int64_t now_ms = (int64_t)uv_now(board->around->loop);
    if (reply->kind == REPLY_NOT_MADE && id < board->host_count) {
        text_format(board->problem, sizeof board->problem, "page: %s", reply->problem);
        return;
    }
    bool passes = reply->kind == REPLY_OK;
    bool is_silent = reply->kind == REPLY_LOST || reply->kind == REPLY_UNREACHABLE;
    bool says_drained = reply->kind == REPLY_BAD && reply->status == (int)plan->drained_status;
    if (passes) {
        host->out_since_ms = 0;
        board->views[id] = switch_view(true, CHECK_UP);
    } else if (host->is_ours || says_drained) {
        if (host->out_since_ms == 0) host->out_since_ms = now_ms;
        board->views[id] = switch_view(false, CHECK_NONE);
        if (now_ms < host->out_since_ms + switch_page_lag_ms(plan, true)) {
            board->views[id].sessions = 1;
        }
    } else {
        /* Our own silence says nothing of what the balancer hears. */
        board->views[id] = switch_view(true, is_silent ? CHECK_NONE : CHECK_DOWN);
    }
    host->is_known = true;
    host->page_passes = passes;
}

static void take_unlisted(struct switchboard *board) {
    for (host_id id = 0; id < board->around->fleet->host_count; id++) {
        struct switch_host *host = &board->hosts[id];
        if (host->is_listed || (!host->is_known && board->plan->unlisted != UNLISTED_OUT)) continue;
        board->views[id] = switch_view(false, CHECK_NONE);
        host->is_known = true;
    }
}

static void release_read(struct switchboard *board) {
    if (--board->reads_pending > 0) return;
    struct balancer_snapshot snapshot = {
        .problem = board->problem[0] != '\0' ? board->problem : NULL,
        .traffic = board->plan->set_share ? board->traffic : NULL,
    };
    if (!snapshot.problem && board->states_leaders) take_unlisted(board);
    snapshot.views = switch_sum_up(board);
    queue_finish_read(board->queue, &snapshot);
}

static void on_reply(void *context, const struct reply *reply) {
    struct request request = *(struct request *)context;
    free(context);
    if (request.board->plan->page) {
        take_page(request.board, request.host, reply);
    } else {
        take_states(&request, reply);
    }
    release_read(request.board);
}

static void ask(struct switchboard *board, const struct call *call, const struct scope *scope,
                host_id host) {
    struct request *request = memory_new(1, sizeof *request);
    *request = (struct request){board, host};
    board->reads_pending++;
    board->around->caller->start(board->around->caller, call, scope, on_reply, request);
}

static void ask_each_host(struct switchboard *board, const struct call *call) {
    uint32_t count = board->around->fleet->host_count;
    for (host_id id = 0; id < count; id++) {
        const struct switch_host *host = &board->hosts[id];
        bool is_swept = (id + count - board->sweep) % count < SWEEP_HOSTS;
        if (host->is_known && !host->is_ours && !host->is_changing && !is_swept) continue;
        struct scope scope = switch_scope(board, id);
        ask(board, call, &scope, id);
    }
    if (count > 0) board->sweep = (board->sweep + SWEEP_HOSTS) % count;
}

/* Once for the fleet, or once for each cell or label's value when the call names that. */
static void ask_for_lists(struct switchboard *board, const struct call *call) {
    uint32_t host_count = board->around->fleet->host_count;
    host_id *hosts = memory_new(host_count, sizeof *hosts);
    for (host_id leader = 0; leader < host_count; leader++) {
        if (board->states_leaders[leader] != leader) continue;
        size_t count = 0;
        for (host_id id = leader; id < host_count; id++) {
            if (board->states_leaders[id] == leader) hosts[count++] = id;
        }
        struct scope scope = switch_scope_of_many(board, hosts, count);
        ask(board, call, &scope, NO_HOST);
    }
    free(hosts);
}

void switch_read(void *self) {
    struct switchboard *board = self;
    const struct switch_plan *plan = board->plan;
    board->problem[0] = '\0';
    board->reads_pending = 1;
    for (host_id id = 0; id < board->around->fleet->host_count; id++) {
        board->hosts[id].is_listed = false;
    }
    if (plan->page) {
        ask_each_host(board, plan->page);
    } else if (plan->states && !board->states_leaders) {
        ask_each_host(board, &plan->states->call);
    } else if (plan->states) {
        ask_for_lists(board, &plan->states->call);
    }
    release_read(board);
}
