/* audit.c: checks the sums and queues that the engine keeps as it goes against a fresh count. */
#include <string.h>

#include "engine/state.h"

static void audit_group(const struct engine *engine, const struct group *group) {
    struct share sum = {0};
    uint32_t size = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        const struct host_run *host = &engine->hosts[id];
        for (uint32_t index = 0; index < host->stake_count; index++) {
            const struct stake *stake = &host->stakes[index];
            if (stake->group != group) continue;
            size++;
            sum.good += stake->share.good;
            sum.carrying += stake->share.carrying;
            sum.silent += stake->share.silent;
            sum.present += stake->share.present;
            sum.active += stake->share.active;
            sum.at_work += stake->share.at_work;
        }
    }
    REQUIRE(size == group->size && sum.good == group->sum.good);
    REQUIRE(sum.carrying == group->sum.carrying && sum.present == group->sum.present);
    REQUIRE(sum.at_work == group->sum.at_work && sum.silent == group->sum.silent);
    REQUIRE(sum.active == group->sum.active);
    for (const struct host_run *host = group->waiting; host; host = host->next_waiting)
        REQUIRE(host->waits_on == group);
}

static void audit_queues(const struct engine *engine, const struct host_run *host) {
    const struct cell_run *cell = host->cell;
    const enum host_state state = host->kept->state;
    const bool is_queued = counts_as(host, TALLY_TO_DO) && !host->waits_on;
    const bool is_stopped = counts_as(host, TALLY_TO_START);
    REQUIRE(heap_holds(&cell->to_start, host->index) == (is_queued && is_stopped));
    const bool is_good = counts_as(host, TALLY_USEFUL);
    REQUIRE(heap_holds(&cell->to_mend, host->index) == (is_queued && !is_stopped && !is_good));
    REQUIRE(heap_holds(&cell->to_roll, host->index) == (is_queued && !is_stopped && is_good));
    REQUIRE(!heap_holds(&cell->held_back, host->index) || (host->waits_on && is_good));
    REQUIRE(heap_holds(&cell->warm, host->index) == (state == HOST_WARM && !host->is_on_deck));
    REQUIRE(!heap_holds(&cell->ready, host->index) || state == HOST_WARM);
    REQUIRE(!heap_holds(&cell->leaving, host->index) || state == HOST_FAILED);
    REQUIRE(heap_holds(&engine->in_flight, host->id) == is_in_flight(host));
    REQUIRE(counts_as(host, TALLY_IN_FLIGHT) == is_in_flight(host));
    REQUIRE(!counts_as(host, TALLY_TO_DO) || state == HOST_PENDING);
    REQUIRE(!counts_as(host, TALLY_RELIED) ||
            (counts_as(host, TALLY_CARRYING) && !is_wanted_out(host)));
    REQUIRE(!has_want(host) || host->kept->prior.is_noted);
}

static void add_tallies(uint32_t count[static TALLY_COUNT], const struct host_run *host) {
    for (uint64_t bits = host->tallies; bits != 0; bits &= bits - 1) count[__builtin_ctzll(bits)]++;
}

static void audit_peer_set(const struct cell_run *cell, const struct peer_set *set) {
    uint32_t count[TALLY_COUNT] = {0}, size = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        if (cell->hosts[index]->peer_set != set) continue;
        size++;
        add_tallies(count, cell->hosts[index]);
    }
    REQUIRE(size == set->size && memcmp(count, set->count, sizeof count) == 0);
}

static void audit_cell(const struct engine *engine, const struct cell_run *cell) {
    uint32_t count[TALLY_COUNT] = {0};
    uint64_t check_ms_sum = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        add_tallies(count, host);
        check_ms_sum += host->check_ms;
        audit_queues(engine, host);
    }
    for (enum tally tally = 0; tally < TALLY_COUNT; tally++)
        REQUIRE(count[tally] == cell->count[tally]);
    REQUIRE(check_ms_sum == cell->check_ms_sum && count[TALLY_FAILED] == cell->kept->failed);
    REQUIRE(heap_holds(&engine->waiting_cells, cell->id) == (cell->phase == CELL_WAITING));
    audit_group(engine, cell->group);
    for (const struct peer_set *set = &cell->peer_sets; set; set = set->next)
        audit_peer_set(cell, set);
}

static void audit_quorum(const struct quorum *quorum) {
    for (enum vote vote = 0; vote < VOTE_COUNT; vote++) {
        uint32_t count = 0;
        for (uint32_t index = 0; index < quorum->group.size; index++)
            count += votes_as(quorum->members[index], vote);
        REQUIRE(count == quorum->count[vote]);
    }
}

void engine_audit(const struct engine *engine) {
    uint32_t count[TALLY_COUNT] = {0}, active = 0, reopened = 0;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        audit_cell(engine, cell);
        for (enum tally tally = 0; tally < TALLY_COUNT; tally++) count[tally] += cell->count[tally];
        active += cell->phase != CELL_WAITING && cell->phase != CELL_ENDED;
        reopened += is_reopened(cell);
    }
    for (enum tally tally = 0; tally < TALLY_COUNT; tally++)
        REQUIRE(count[tally] == engine->count[tally]);
    REQUIRE(active == engine->active_cells && reopened == engine->reopened_cells);
    audit_quorum(&engine->quorums->all);
    for (size_t index = 0; index < engine->quorums->count; index++)
        audit_quorum(engine->quorums->items[index]);
    for (size_t index = 0; index < engine->backend_count; index++) {
        if (engine->backends[index]) audit_group(engine, engine->backends[index]);
    }
}
