/* checker_course.c: the rules about the course of a run, and whether what it claims is true. */
#include "model/names.h"
#include "sim/process.h"
#include "tests/support/checker_state.h"

enum { PLAIN_LEAK_A_SOAK = 12 };

static bool is_recovery(const struct checker *checker) {
    return checker->setup->mode == MODE_RECOVER || checker->setup->mode == MODE_UNRETIRE;
}

static uint32_t canary_count(const struct checker *checker) {
    if (checker->setup->mode == MODE_RETIRE) return 0;
    return amount_round_up(checker->settings->pace.canary, checker->selected);
}

static void check_batch(struct checker *checker, const struct watched_host *host) {
    const struct world_cell *cell = host->truth->cell;
    const uint32_t batch =
        count_max(1, amount_round_down(checker->settings->pace.batch, cell->size));
    uint32_t busy = 1;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        busy += is_mid_restart(other->journal.state) && !other->did.has_yielded;
    }
    const bool may_yield = checker->settings->pace.is_batch_routine &&
                           (!host->truth->is_serving || evidence_shows_useless(checker, host) ||
                            host->did.is_ordered_out || host->journal.absence == ABSENCE_RETIRED) &&
                           busy <= checker->setup->cells[cell - checker->world->cells].floor;
    if (busy > batch && !may_yield)
        checker_fail(checker, RULE_BATCH, host, "makes %u in a batch of %u", busy, batch);
}

static void check_canary(struct checker *checker, const struct watched_host *host) {
    if (checker->canaries_passed >= canary_count(checker)) return;
    uint32_t tried = 1, waiting = 0;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        if (other->journal.state < HOST_DRAINING || other->journal.state > HOST_DONE) continue;
        waiting += other->did.has_yielded;
        tried += !other->did.has_yielded;
    }
    /* Each that waits for a quorum lends its turn to a host that does not serve. */
    const uint32_t lent =
        evidence_shows_useless(checker, host) || host->seen.is_refusing ? waiting : 0;
    if (tried > count_max(canary_count(checker), lent))
        checker_fail(checker, RULE_CANARY, host, "is begun before the canary has passed");
}

static void check_beginning(struct checker *checker, struct watched_host *host) {
    if (checker->must_halt || checker->is_paused || checker->is_ending ||
        checker->journal.is_halting)
        checker_fail(checker, RULE_STOP, host, "is begun in a run that should have stopped");
    if (!checker->cells[host->truth->cell->id].is_open)
        checker_fail(checker, RULE_CELLS, host, "is begun outside its cell's turn");
    if (checker->setup->mode == MODE_RECOVER && !host->seen.has_looked_bad &&
        !evidence_shows_useless(checker, host) && !host->journal.has_prior)
        checker_fail(checker, RULE_SELECTION, host, "is good, but is begun in a recovery");
    const bool is_paced = !is_missed_member(checker, host);
    if (is_paced) check_batch(checker, host);
    if (is_paced) check_canary(checker, host);
    check_labels(checker, host);
    check_turn(checker, host);
    check_blame(checker, host, "begun");
    if (is_paced && !checker->settings->balancer.is_present && checker->setup->mode != MODE_RETIRE)
        check_rate(checker, host);
    host->journal.is_begun = true;
    host->journal.is_named = host->did.has_yielded = false;
}

static bool have_peers_joined(const struct checker *checker, const struct watched_host *host) {
    const int64_t since_ms =
        host->did.admitted_ms - checker->settings->settle_ms - poll_blindness_ms(checker);
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *other = &checker->hosts[id];
        const bool was_stopped = other->first.phase == PROCESS_DOWN || other->truth->crashes > 0;
        if (other != host && was_stopped &&
            (other->truth->booted_ms >= since_ms || is_mid_restart(other->journal.state)))
            return true;
    }
    return false;
}

/* Whether the host leaks so plainly, and so fast, that a soak has to show it. */
static bool leaks_plainly(const struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    const double soak_seconds = (double)checker->settings->pace.soak_ms / MS_PER_SECOND;
    if (!new_process_has(host->truth, QUIRK_LEAKS) || has_quirk(host->truth, QUIRK_CRASH_LOOPS) ||
        checker->waived_until_ms[CHECK_HEADROOM] > 0 || have_peers_joined(checker, host))
        return false;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const struct resource_model *model = &world->model->resources[resource];
        const double horizon_seconds = (double)checker->settings->horizon_ms / MS_PER_SECOND;
        if (checker->settings->watches[resource] && model->limit > 0 && model->per_peer == 0 &&
            model->leak_per_second * soak_seconds >= PLAIN_LEAK_A_SOAK &&
            model->leak_per_second * horizon_seconds >= 2 * model->limit)
            return true;
    }
    return false;
}

static void check_done(struct checker *checker, const struct watched_host *host) {
    const struct engine_settings *settings = checker->settings;
    const struct world_host *truth = host->truth;
    if (checker->setup->mode == MODE_RETIRE) {
        if (truth->is_serving && truth->ailment != AILMENT_UNREACHABLE &&
            truth->boot == host->seen.boot && host->seen.bad_looks == 0)
            checker_fail(checker, RULE_RESULT, host, "is called retired, but serves");
        return;
    }
    /* A process that has never answered cannot be told from a new one. */
    const bool may_deceive =
        host->first.ailment == AILMENT_HUNG && has_quirk(truth, QUIRK_FAKES_RESTART);
    if (checker->setup->mode == MODE_RESTART && settings->has_identity && !may_deceive &&
        truth->boot == host->first.boot)
        checker_fail(checker, RULE_PROOF, host, "is called done, but is the same process");
    if (check_now_ms(checker) < host->did.admitted_ms + settings->pace.soak_ms ||
        host->did.is_ordered_out)
        checker_fail(checker, RULE_SOAK, host, "is called done before it has served for a soak");
    const bool may_be_in_hook = settings->hooks[HOOK_AFTER_HOST] != HOOK_ABSENT;
    if (!may_be_in_hook && check_now_ms(checker) < checker->awake_ms + settings->pace.soak_ms)
        checker_fail(checker, RULE_UNKNOWN, host,
                     "is called done after a soak that nobody watched");
    if (host->journal.absence == ABSENCE_HELD)
        checker_fail(checker, RULE_RESULT, host, "is called done, but the journal still holds it");
    if (leaks_plainly(checker, host))
        checker_fail(checker, RULE_WARM, host, "is called done, but leaks");
    check_requests(checker, host);
}

static void note_failure(struct checker *checker, const struct watched_host *host) {
    if (is_recovery(checker) || host->seen.has_looked_bad || !host->journal.is_begun) return;
    const uint32_t budget =
        amount_round_down(checker->settings->pace.max_failures, checker->selected);
    const bool is_canary =
        checker->canaries_passed < canary_count(checker) && !host->journal.has_passed_canary;
    if (++checker->failures > budget || is_canary) checker->must_halt = true;
}

void check_transition(struct checker *checker, const struct fact *fact) {
    struct watched_host *host = &checker->hosts[fact->host];
    struct entry *entry = &host->journal;
    const enum host_state from = fact->transition.from, to = fact->transition.to;
    if (from != entry->state) {
        checker_fail(checker, RULE_JOURNAL, host, "leaves %s, but the journal had it %s",
                     host_state_names[from], host_state_names[entry->state]);
    }
    if (from == HOST_PENDING && to == HOST_DRAINING) check_beginning(checker, host);
    if (from == HOST_WARMING && to == HOST_WARM) check_gates(checker, host, "called warm");
    if (to == HOST_SOAKING) check_gates(checker, host, "chosen to serve");
    if (to == HOST_SOAKING && !checker->settings->balancer.is_present) {
        host->did.admitted_ms = fact->time_ms;
        host->did.is_ordered_out = false;
    }
    if (to == HOST_DONE) check_done(checker, host);
    if (to == HOST_FAILED) note_failure(checker, host);
    if (to == HOST_FAILED && from >= HOST_WARMING) check_blame(checker, host, "failed");
    if (to == HOST_FAILED && host->did.calls > 0) host->hooks.owed |= BIT(HOOK_HOST_FAILED);
    if (from == HOST_FAILED) host->hooks.owed &= ~BIT(HOOK_HOST_FAILED);
    if (to == HOST_FAILED && !fact->reason)
        checker_fail(checker, RULE_STOP, host, "fails with no reason");

    const bool needs_no_soak = is_recovery(checker) || host->seen.has_looked_bad;
    if (!entry->has_passed_canary && (to == HOST_DONE || (to == HOST_WARM && needs_no_soak))) {
        entry->has_passed_canary = true;
        checker->canaries_passed++;
    }
    entry->may_be_called |= to == HOST_RESTARTING;
    entry->state = to;
}

static int64_t turn_of(const struct checker *checker, cell_id cell) {
    const struct run_cell *setup = &checker->setup->cells[cell];
    return (int64_t)setup->is_last << 62 | (int64_t)setup->rank << 31 | cell;
}

/* Whether the cell has had a host to see to ever since the run began. */
static bool has_standing_work(const struct checker *checker, cell_id cell) {
    const struct world_cell *truth = &checker->world->cells[cell];
    for (uint32_t index = 0; index < truth->size; index++) {
        const struct watched_host *host = &checker->hosts[truth->hosts[index]->id];
        const bool is_broken =
            host->first.ailment == AILMENT_BROKEN && !checker->setup->only_stopped &&
            host->truth->boot == host->first.boot && host->seen.bad_looks >= BAD_LOOKS_TO_BE_BROKEN;
        const bool is_wanted =
            checker->setup->mode == MODE_RECOVER
                ? is_broken
                : checker->setup->mode == MODE_RESTART && host->seen.bad_looks == 0;
        if (is_wanted && checker->setup->hosts[host->truth->id].is_selected &&
            host->journal.state == HOST_PENDING && host->journal.absence == ABSENCE_NONE &&
            !host->journal.is_begun && host->truth->changed_ms <= checker->world->start_ms)
            return true;
    }
    return false;
}

static bool may_open_for_quorum(const struct checker *checker, cell_id cell) {
    const struct world_cell *truth = &checker->world->cells[cell];
    for (uint32_t index = 0; index < truth->size && is_recovery(checker); index++) {
        if (is_missed_member(checker, &checker->hosts[truth->hosts[index]->id])) return true;
    }
    return false;
}

void check_cell_start(struct checker *checker, cell_id cell) {
    const bool is_first_turn =
        !checker->cells[cell].is_started && !may_open_for_quorum(checker, cell);
    uint32_t open = 1;
    for (cell_id other = 0; other < checker->world->cell_count && is_first_turn; other++) {
        if (other == cell) continue;
        const bool has_work = has_standing_work(checker, other);
        open += checker->cells[other].is_open && has_work;
        const bool may_open_together = checker->settings->pace.cells_at_once > 1 &&
                                       checker->settings->hooks[HOOK_BEFORE_CELL] != HOOK_ABSENT &&
                                       !checker->setup->cells[cell].is_last;
        if (has_work && !checker->cells[other].is_open && !may_open_together &&
            turn_of(checker, other) < turn_of(checker, cell))
            checker_fail(checker, RULE_CELLS, NULL, "starts cell %u before cell %u", cell, other);
    }
    const int64_t rest_ms = checker->setup->rest_between_cells_ms;
    if (is_first_turn && checker->settings->pace.cells_at_once == 1 &&
        has_standing_work(checker, cell) &&
        check_now_ms(checker) < checker->journal.cell_ended_ms + rest_ms)
        checker_fail(checker, RULE_CELLS, NULL, "starts cell %u before its rest is over", cell);
    if (open > (checker->setup->cells[cell].is_last ? 1 : checker->settings->pace.cells_at_once))
        checker_fail(checker, RULE_CELLS, NULL, "has %u cells open at once", open);
    checker->cells[cell].is_started = checker->cells[cell].is_open = true;
}

static void check_server_at_end(struct checker *checker, const struct watched_host *host) {
    const struct world_server *server = &host->truth->server;
    const struct entry *entry = &host->journal;
    const bool is_in_custody = entry->absence == ABSENCE_HELD || entry->absence == ABSENCE_RETIRED;
    if (server->is_foreign || is_in_custody) return;
    const bool is_landing =
        checker->world->model->balancer.lag_ms > 0 && !host->did.is_ordered_out &&
        check_now_ms(checker) <= host->did.ordered_ms + poll_blindness_ms(checker) +
                                     checker->world->model->balancer.lag_ms;
    if (is_landing) return;
    if (server->admin != ADMIN_OPEN && host->did.ordered_ms > 0 && !host->first.server.is_foreign)
        checker_fail(checker, RULE_LEFT_OUT, host, "is left out, and the journal does not hold it");
    const bool is_named =
        entry->state == HOST_FAILED || entry->state == HOST_SKIPPED || entry->is_named;
    if (server->weight != server->own_weight && server->weight != host->first.server.weight &&
        !is_named)
        checker_fail(checker, RULE_LEFT_OUT, host, "is left at weight %u", server->weight);
}

static void check_host_of_finished_run(struct checker *checker, const struct watched_host *host,
                                       enum run_outcome outcome) {
    const struct entry *entry = &host->journal;
    const struct world_host *truth = host->truth;
    if (entry->state >= HOST_DRAINING && entry->state <= HOST_SOAKING)
        checker_fail(checker, RULE_RESULT, host, "is still %s", host_state_names[entry->state]);
    if (entry->state == HOST_FAILED && outcome == RUN_DONE)
        checker_fail(checker, RULE_RESULT, host, "has failed, but the run is called done");
    if (outcome == RUN_DONE) check_passed_over(checker, host);
    if (entry->state >= HOST_FAILED || !checker->setup->hosts[truth->id].is_selected) return;
    const enum run_mode mode = checker->setup->mode;
    if (entry->state == HOST_PENDING && !is_recovery(checker) && entry->absence != ABSENCE_RETIRED)
        checker_fail(checker, RULE_RESULT, host, "was forgotten");
    if (mode == MODE_RETIRE || (mode == MODE_UNRETIRE && !entry->is_begun) ||
        truth->server.is_foreign || entry->absence == ABSENCE_RETIRED ||
        checker->waived_until_ms[CHECK_PROBES] > 0)
        return;
    /* Three bad looks, a poll apart, follow the one that the sweep gets to. */
    const int64_t blind_ms =
        sweep_blindness_ms(checker) + BAD_LOOKS_TO_BE_BROKEN * poll_blindness_ms(checker);
    const int64_t lost_ms = ms_max(truth->changed_ms, checker->world->start_ms - blind_ms);
    /* No probe finds fault with an idle backup, or with a host that fails only its clients. */
    const bool is_let_in = !checker->settings->balancer.is_present ||
                           (truth->server.admin == ADMIN_OPEN && truth->server.is_up);
    const bool seems_well = is_let_in && (truth->server.is_backup || !truth->works) &&
                            process_passes_probes(checker->world, truth) &&
                            (truth->phase == PROCESS_READY || truth->lie == LIE_PASSES);
    const bool is_left_alone =
        checker->setup->only_stopped && (!host->seen.is_refusing || host->seen.is_silent);
    if (!truth->is_serving && !seems_well && !is_left_alone &&
        check_now_ms(checker) > lost_ms + blind_ms)
        checker_fail(checker, RULE_RESULT, host, "does not serve, and has not failed");
}

void check_ending(struct checker *checker, const struct fact *fact) {
    const enum run_outcome outcome = fact->ended.outcome;
    const bool is_finished = outcome == RUN_DONE || outcome == RUN_FAILED;
    if (outcome == RUN_HALTED && (!fact->reason || !fact->ended.advice))
        checker_fail(checker, RULE_STOP, NULL, "halts without a reason and a next step");
    if (checker->journal.is_aborted && outcome != RUN_ABORTED)
        checker_fail(checker, RULE_STOP, NULL, "was aborted, but ends otherwise");
    if (is_finished && (checker->must_halt || checker->journal.is_halting))
        checker_fail(checker, RULE_STOP, NULL, "should have halted");
    check_undoing(checker, outcome);
    for (host_id id = 0; id < checker->world->host_count; id++) {
        struct watched_host *host = &checker->hosts[id];
        /* An operator who resumes asks for more turns. */
        host->did.calls = count_min(host->did.calls, 1);
        if (host->did.is_calling || host->did.is_ordering)
            checker_fail(checker, RULE_LEFT_OUT, host, "has a change under way at the end");
        if (checker->settings->balancer.is_present) check_server_at_end(checker, host);
        if (is_finished) check_host_of_finished_run(checker, host, outcome);
    }
    for (cell_id id = 0; id < checker->world->cell_count; id++) {
        const struct watched_cell *cell = &checker->cells[id];
        const uint32_t share = checker->world->cells[id].share_percent;
        if (share < 100 && share != cell->first_share_percent &&
            (is_finished || !cell->is_share_named))
            checker_fail(checker, RULE_LEFT_OUT, NULL, "leaves cell %u at %u%%", id, share);
    }
    /* To resume a halted run is to accept its failures. */
    if (outcome == RUN_HALTED) {
        checker->failures = 0;
        checker->must_halt = checker->journal.is_halting = false;
    }
}
