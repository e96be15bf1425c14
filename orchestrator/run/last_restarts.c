#include "run/last_restarts.h"

#include "journal/reader.h"
#include "journal/store.h"
#include "live/clock.h"

struct fold {
    struct last_restarts *restarts;
    const struct fleet *fleet;
    const struct fleet *fleet_then;
    int64_t now_ms;
    bool is_unfinished;
};

static const char *keep(struct fold *fold, const char *text) {
    return text ? arena_text(&fold->restarts->arena, text) : NULL;
}

static void note_call(struct fold *fold, struct last_restart *last, const struct fact *fact) {
    if (fact->kind == FACT_INTENT) {
        *last = (struct last_restart){RESTART_WAS_CALLED, fold->now_ms - fact->time_ms, NULL, NULL};
    } else if (fact->change.outcome == OUTCOME_WITHHELD) {
        last->result = RESTART_LEFT_NO_DOUBT;
    } else if (fact->change.outcome == OUTCOME_FAILED || fact->change.outcome == OUTCOME_NOT_RUN) {
        last->result = RESTART_GAVE_NO_PROCESS;
        last->problem = keep(fold, fact->reason);
    }
}

static void note_move(struct fold *fold, struct last_restart *last, const struct fact *fact) {
    const enum host_state to = fact->transition.to;
    if (to == HOST_WARMING) {
        last->identity = keep(fold, fact->transition.identity);
        if (last->result != RESTART_LEFT_NO_DOUBT) last->result = RESTART_NEVER_PASSED;
    } else if (to == HOST_WARM) {
        last->result = RESTART_LEFT_NO_DOUBT;
    } else if (to == HOST_FAILED && fact->transition.cause == MOVE_FAILS_CLIENTS) {
        last->result = RESTART_FAILED_CLIENTS;
        last->age_ms = fold->now_ms - fact->time_ms;
        last->problem = keep(fold, fact->reason);
    } else if (to == HOST_FAILED && last->result == RESTART_WAS_CALLED) {
        last->result = RESTART_GAVE_NO_PROCESS;
        last->problem = keep(fold, fact->reason);
    }
}

static void on_started(void *context, const struct journal_header *header) {
    ((struct fold *)context)->fleet_then = header->setup.fleet;
}

static void on_fact(void *context, const struct fact *fact) {
    struct fold *fold = context;
    const bool is_call = (fact->kind == FACT_INTENT || fact->kind == FACT_OUTCOME) &&
                         fact->change.kind == CHANGE_RESTART;
    if (fact->kind == FACT_ENDED)
        fold->is_unfinished = run_outcome_is_unfinished(fact->ended.outcome);
    if (fact->host == NO_HOST) return;
    const host_id host = fleet_find_host(fold->fleet, fold->fleet_then->hosts[fact->host].name);
    if (host == NO_HOST) return;
    struct last_restart *last = &fold->restarts->hosts[host];
    if (is_call) note_call(fold, last, fact);
    if (fact->kind == FACT_TRANSITION) note_move(fold, last, fact);
    if (fact->kind == FACT_NEW_PROCESS) last->identity = keep(fold, fact->process.identity);
}

int last_restarts_read(struct last_restarts *restarts, const struct session *session,
                       const char *state_dir, struct error *err) {
    *restarts = (struct last_restarts){0};
    restarts->hosts =
        arena_new(&restarts->arena, session->fleet.host_count, sizeof *restarts->hosts);
    struct run_list runs = {0};
    int rc = state_dir ? store_list_runs(state_dir, session->plan->name, &runs, err) : 0;
    if (rc == 0 && runs.count > 0) {
        struct fold fold = {restarts, &session->fleet, NULL, clock_wall_ms(), true};
        struct text path = {0};
        store_journal_path(&path, state_dir, session->plan->name, runs.ids[0]);
        struct journal_reader *reader = journal_reader_new(
            path.bytes,
            (struct journal_visitor){.context = &fold, .started = on_started, .fact = on_fact},
            JOURNAL_SALVAGE);
        rc = journal_read(reader, err);
        if (rc == 0 && fold.is_unfinished) restarts->unfinished_run = keep(&fold, runs.ids[0]);
        journal_reader_free(reader);
        text_free(&path);
    }
    run_list_free(&runs);
    return rc;
}

void last_restarts_free(struct last_restarts *restarts) { arena_free(&restarts->arena); }
