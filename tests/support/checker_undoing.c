/* checker_undoing.c: what a run that stops must put back, and the hooks that it owes. */
#include "model/names.h"
#include "tests/support/checker_state.h"

static struct hooks_run *hooks_of(struct checker *checker, const struct ticket *ticket) {
    if (ticket->host != NO_HOST) return &checker->hosts[ticket->host].hooks;
    return ticket->cell != NO_CELL ? &checker->cells[ticket->cell].hooks : &checker->hooks;
}

void note_hook_fact(struct checker *checker, const struct fact *fact) {
    if (fact->change.outcome == OUTCOME_OK)
        hooks_of(checker, &(struct ticket){.host = fact->host, .cell = fact->cell})->journaled |=
            BIT(fact->change.hook);
}

void check_hook(struct checker *checker, const struct ticket *ticket) {
    struct hooks_run *hooks = hooks_of(checker, ticket);
    if (ticket->index == HOOK_BEFORE_CELL) hooks->journaled &= ~BIT(HOOK_AFTER_CELL);
    if (ticket->index == HOOK_AFTER_CELL && (hooks->journaled & BIT(HOOK_AFTER_CELL)))
        checker_fail(checker, RULE_HOOKS, NULL, "runs after_cell twice");
    hooks->owed &= ~BIT(ticket->index);
    if (ticket->index == HOOK_HOST_FAILED &&
        checker->hosts[ticket->host].journal.state != HOST_FAILED)
        checker_fail(checker, RULE_HOOKS, &checker->hosts[ticket->host],
                     "gets host_failed, but has not failed");
}

void note_hook_outcome(struct checker *checker, const struct event *event) {
    static const enum hook_point pairs[][2] = {{HOOK_BEFORE_RUN, HOOK_AFTER_RUN},
                                               {HOOK_BEFORE_CELL, HOOK_AFTER_CELL},
                                               {HOOK_BEFORE_HOST, HOOK_AFTER_HOST}};
    for (size_t index = 0; index < COUNT_OF(pairs) && event->outcome == OUTCOME_OK; index++) {
        if (event->ticket.index == pairs[index][0])
            hooks_of(checker, &event->ticket)->owed |= BIT(pairs[index][1]);
    }
}

static void check_hooks_owed(struct checker *checker, const struct hooks_run *hooks,
                             const struct watched_host *host, enum run_outcome outcome) {
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++) {
        const bool is_due =
            point == HOOK_HOST_FAILED ? outcome != RUN_INTERRUPTED : outcome == RUN_ABORTED;
        if (is_due && (hooks->owed & BIT(point)) && checker->settings->hooks[point] != HOOK_ABSENT)
            checker_fail(checker, RULE_HOOKS, host, "ends without its %s hook",
                         hook_point_names[point]);
    }
}

static void check_put_back(struct checker *checker, const struct watched_host *host) {
    const struct deeds *did = &host->did;
    const struct world_host *truth = host->truth;
    const bool is_untouched = !host->journal.may_be_called && truth->boot == did->boot_when_taken &&
                              truth->phase != PROCESS_DOWN && truth->crashes == 0;
    const bool was_taken = did->is_ordered_out && did->taken_ms > 0 && did->was_shown_open &&
                           host->first.server.admin == ADMIN_OPEN;
    const bool is_ours = !truth->server.is_foreign && host->journal.absence == ABSENCE_HELD;
    const bool is_bad =
        (did->had_second_witness || has_second_witness(checker, host)) && host->seen.bad_looks > 0;
    if (is_untouched && was_taken && is_ours && !is_bad && !host->is_called_broken &&
        checker->balancer.is_good && did->order_failed_ms == 0)
        checker_fail(checker, RULE_UNDO, host, "was never restarted, and is left out");
}

void check_undoing(struct checker *checker, enum run_outcome outcome) {
    const bool has_stopped = outcome == RUN_HALTED || outcome == RUN_ABORTED;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *host = &checker->hosts[id];
        if (has_stopped && checker->settings->balancer.is_present) check_put_back(checker, host);
        check_hooks_owed(checker, &host->hooks, host, outcome);
    }
    for (cell_id id = 0; id < checker->world->cell_count; id++) {
        const struct watched_cell *cell = &checker->cells[id];
        check_hooks_owed(checker, &cell->hooks, NULL, outcome);
        if (outcome == RUN_ABORTED && cell->has_shed && !cell->shed_on_two_witnesses &&
            cell->share_percent < cell->first_share_percent && checker->balancer.is_good)
            checker_fail(checker, RULE_UNDO, NULL, "leaves a share that it lowered on one witness");
    }
    check_hooks_owed(checker, &checker->hooks, NULL, outcome);
}
