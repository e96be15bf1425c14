#include "engine/host/roll_call.h"

#include <math.h>

#include "engine/reads/looks.h"
#include "engine/timers.h"

/* In a larger cell a sample is called, which grows to the whole cell as the room above the floor
 * shrinks. */
enum { WHOLE_ROLL_HOSTS_MAX = 100, HOSTS_A_MS = 20 };
/* The logarithm of the odds against a sample that misses so many losses. */
static const double SURE = 7;

struct roll {
    uint32_t counted, floor;
    uint32_t called, missing;
};

static bool vouches(struct roll roll, bool balancer_checks) {
    const uint32_t present = roll.called - roll.missing;
    if (present >= roll.floor) return true;
    /* The balancer's own checks are a roll call of every host. */
    if (balancer_checks && present >= WHOLE_ROLL_HOSTS_MAX && roll.missing * SURE < present)
        return true;
    const double lost =
        fmin(1, (roll.missing + 2 * sqrt(SURE * roll.missing) + SURE) / roll.called);
    return roll.counted - (roll.counted - present) * lost >= roll.floor;
}

/* Returns how many hosts it has called in vain. */
static uint32_t call_sample(struct engine *engine, const struct cell_run *cell, enum tally tally,
                            int64_t since_ms) {
    struct roll roll = {.counted = cell->count[tally], .floor = cell->setup->floor};
    uint32_t awaited = 0;
    for (uint32_t turn = 0; turn < cell->size; turn++) {
        const struct host_run *other = cell_scattered(cell, turn);
        const bool is_counted = counts_as(other, tally);
        if (!is_counted && (other->lost_ms < since_ms || is_in_flight(other))) continue;
        const bool balancer_checks = is_counted && balancer_check(engine, other) != CHECK_NONE;
        roll.called++;
        roll.missing += !is_counted;
        if (is_counted && other->health.at_ms < since_ms) {
            looks_ask_now(engine, other);
            awaited++;
        }
        struct roll so_far = roll;
        so_far.missing += awaited;
        if (vouches(so_far, balancer_checks)) return 0;
        if (vouches(roll, balancer_checks)) break;
    }
    return count_max(1, roll.called);
}

static uint32_t call_all(struct engine *engine, const struct cell_run *cell, enum tally tally,
                         int64_t since_ms) {
    uint32_t present = 0;
    for (uint32_t index = 0; index < cell->size; index++)
        present +=
            counts_as(cell->hosts[index], tally) && cell->hosts[index]->health.at_ms >= since_ms;
    if (present >= cell->setup->floor) return 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *other = cell->hosts[index];
        if (counts_as(other, tally) && other->health.at_ms < since_ms) looks_ask_now(engine, other);
    }
    return cell->size;
}

bool roll_call_await(struct engine *engine, struct host_run *host) {
    const struct cell_run *cell = host->cell;
    /* Which hosts carry traffic is the balancer's to say, and it has just been read. */
    if (host->worth == WORTH_NONE || cell->setup->floor == 0 ||
        (host->worth == WORTH_CARRYING && has_balancer(engine)))
        return true;
    const enum tally tally = host->worth == WORTH_GOOD ? TALLY_RELIED : TALLY_CARRYING;
    if (host->drain.roll_ms == 0)
        host->drain.roll_ms = ms_max(host->step_ms, engine->now_ms - poll_ms(engine));
    const int64_t since_ms = host->drain.roll_ms - poll_ms(engine);
    const uint32_t called = cell->size <= WHOLE_ROLL_HOSTS_MAX
                                ? call_all(engine, cell, tally, since_ms)
                                : call_sample(engine, cell, tally, since_ms);
    if (called == 0) return true;
    const int64_t again_ms =
        ms_min(poll_ms(engine) / 2, ms_max(poll_ms(engine) / 50, called / HOSTS_A_MS));
    wake_host_at(engine, host, engine->now_ms + ms_max(1, again_ms));
    return false;
}
