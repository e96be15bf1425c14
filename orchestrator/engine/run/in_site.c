#include "engine/run/in_site.h"

#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/timers.h"

/* Each steers by the one reading, so together they grow and hold as one fleet would. They have only
 * to begin as one would: each at its part of the first pace, and not in the same moment. */
static void share_pace(struct engine *engine, const struct site_word *word) {
    engine->site_limits = word->limits;
    if (engine->has_pace_of_site || word->hold) return;
    engine->has_pace_of_site = true;
    for (cell_id id = 0; id < engine->cell_count && word->sharers > 1; id++)
        pacer_share(&engine->cells[id].pacer, word->sharers, word->rank, engine->now_ms);
}

void in_site_receive(struct engine *engine, const struct site_word *word) {
    const bool was_held = engine->site_hold != NULL;
    memory_replace(&engine->site_hold, word->hold);
    share_pace(engine, word);
    if (word->is_final) {
        halt_after_flight(engine, word->hold, "See to that fleet, then resume the site.");
    } else if (word->hold && !was_held) {
        outbox_notice(engine, NULL, NULL,
                      SAY(engine, "starting nothing new; waiting for %s", word->hold));
    }
    if (was_held && !word->hold) {
        outbox_notice(engine, NULL, NULL, "the site lets it go on");
        /* Hosts that fell with a need get their full time to come round after it. */
        if (has_common_cause(engine)) engine->common_cause.since_ms = engine->now_ms;
        note_progress(engine, engine->now_ms);
    }
    wake_all_at_work(engine);
}

static bool meets_floors(const struct engine *engine) {
    for (cell_id id = 0; id < engine->cell_count; id++) {
        const struct cell_run *cell = &engine->cells[id];
        if (cell->count[TALLY_RELIED] < cell->setup->floor) return false;
    }
    for (size_t index = 0; index < engine->quorums->count; index++) {
        const struct quorum *quorum = engine->quorums->items[index];
        if (quorum->group.size > quorum->count[VOTE_RETIRED] &&
            quorum->count[VOTE_IN_SYNC] < quorum_need(engine, quorum))
            return false;
    }
    return true;
}

struct service in_site_service(const struct engine *engine) {
    struct service service = {
        .is_known = is_surveyed(engine) && balancer_is_read(engine),
        .serving = engine->count[TALLY_RELIED],
        .meets_floors = meets_floors(engine),
        .is_disturbed = engine->count[TALLY_IN_FLIGHT] > engine->count[TALLY_YIELDED],
    };
    for (host_id id = 0; id < engine->host_count; id++)
        service.hosts += engine->kept->hosts[id].absence != ABSENCE_RETIRED;
    return service;
}
