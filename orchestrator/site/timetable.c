#include "site/timetable.h"

/* The site takes a time of 0 for none. */
enum { EPOCH_MS = 1 };

/* Brings a fleet that moves up to now_ms. Returns when it next changes. */
static int64_t follow(struct site_fleet *fleet, const struct fleet_course *course,
                      const struct fleet_slot *slot, int64_t now_ms) {
    fleet->service = course->last;
    if (now_ms >= slot->end_ms) {
        fleet->phase = FLEET_HAS_ENDED;
        fleet->outcome = course->outcome;
        fleet->has_automation = false;
        return now_ms;
    }
    const int64_t steps = course->step_count - 1;
    const int64_t step = (now_ms - slot->start_ms) * steps / course->duration_ms;
    fleet->service.serving = course->serving[step];
    return slot->start_ms + ((step + 1) * course->duration_ms + steps - 1) / steps;
}

/* Returns when to look at a fleet that waits again. */
static int64_t obey(struct site_fleet *fleet, const struct fleet_course *course,
                    struct fleet_slot *slot, int64_t now_ms) {
    if (fleet->ruling.verdict == SITE_WAIT) {
        slot->after = fleet->ruling.fleet + 1;
        return fleet->blocked_since_ms > 0 ? fleet->blocked_since_ms - EPOCH_MS + fleet->patience_ms
                                           : TIME_NEVER;
    }
    fleet->has_begun = fleet->ruling.verdict == SITE_GO;
    fleet->phase = fleet->has_begun ? FLEET_MOVES : FLEET_HAS_ENDED;
    fleet->outcome = RUN_HALTED;
    slot->start_ms = now_ms;
    slot->end_ms = now_ms + (fleet->has_begun ? course->duration_ms : 0);
    return now_ms;
}

int64_t timetable_make(struct site *site, const struct fleet_course *courses,
                       struct fleet_slot *slots) {
    int64_t now_ms = 0;
    while (!site_is_over(site)) {
        int64_t next_ms = TIME_NEVER;
        for (uint32_t i = 0; i < site->count; i++) {
            if (site->fleets[i].phase != FLEET_MOVES) continue;
            next_ms = ms_min(next_ms, follow(&site->fleets[i], &courses[i], &slots[i], now_ms));
        }
        site_review(site, EPOCH_MS + now_ms);
        for (uint32_t i = 0; i < site->count; i++) {
            if (site->fleets[i].phase != FLEET_WAITS) continue;
            next_ms = ms_min(next_ms, obey(&site->fleets[i], &courses[i], &slots[i], now_ms));
        }
        REQUIRE(next_ms < TIME_NEVER);
        now_ms = next_ms;
    }
    return now_ms;
}

/* A fleet that is only read takes no time, and stands for the last of those under it. */
static uint32_t last_under(const struct site *site, const struct fleet_slot *slots,
                           uint32_t fleet) {
    bool is_under[FLEETS_MAX] = {false};
    uint32_t last = 0;
    is_under[fleet] = true;
    for (uint32_t i = fleet + 1; i-- > 0;) {
        const struct site_fleet *it = &site->fleets[i];
        if (!is_under[i]) continue;
        if (it->has_begun && (last == 0 || slots[i].end_ms > slots[last - 1].end_ms)) last = i + 1;
        for (size_t n = 0; n < it->needs.count && !it->has_begun; n++)
            is_under[it->needs.items[n].fleet] = true;
    }
    return last;
}

uint32_t timetable_critical_path(const struct site *site, const struct fleet_slot *slots,
                                 uint32_t *path) {
    uint32_t at = 0, count = 0;
    for (uint32_t i = 0; i < site->count; i++) {
        if (site->fleets[i].has_begun && (at == 0 || slots[i].end_ms >= slots[at - 1].end_ms))
            at = i + 1;
    }
    while (at > 0 && count < site->count) {
        path[count++] = at - 1;
        at = slots[at - 1].after > 0 ? last_under(site, slots, slots[at - 1].after - 1) : 0;
    }
    for (uint32_t i = 0; i < count / 2; i++) {
        const uint32_t swapped = path[i];
        path[i] = path[count - 1 - i];
        path[count - 1 - i] = swapped;
    }
    return count;
}
