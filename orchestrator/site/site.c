#include "site/site.h"

static const struct ruling GO = {.verdict = SITE_GO};

static bool is_to_run(const struct site_fleet *fleet) {
    return fleet->phase == FLEET_WAITS || fleet->phase == FLEET_MOVES;
}

static struct ruling wait_for(enum obstacle obstacle, uint32_t fleet) {
    return (struct ruling){SITE_WAIT, obstacle, fleet, 0};
}

static struct ruling give_up_for(enum obstacle obstacle, uint32_t fleet) {
    return (struct ruling){SITE_GIVE_UP, obstacle, fleet, 0};
}

static bool has_stopped(const struct site_fleet *fleet) {
    if (fleet->phase == FLEET_HAS_ENDED) return fleet->outcome > RUN_FAILED;
    return fleet->ruling.verdict == SITE_GIVE_UP;
}

static bool comes_first(const struct site *site, struct fleet_need need) {
    const struct site_fleet *needed = &site->fleets[need.fleet];
    if (needed->phase == FLEET_MOVES) return site->takes_good_hosts || need.is_whole;
    if (needed->phase == FLEET_HAS_ENDED && !site->takes_good_hosts) return false;
    return !needed->is_settled;
}

/* A floor may be 0, and a fleet in which no host serves meets no need. */
static struct ruling judge_service(const struct site *site, const struct site_fleet *fleet,
                                   struct fleet_need need) {
    const struct site_fleet *needed = &site->fleets[need.fleet];
    const struct service service = needed->service;
    if (!service.is_known) return wait_for(OBSTACLE_UNREAD, need.fleet);
    const uint32_t wanted = need.is_whole ? 0 : amount_round_up(need.amount, service.hosts);
    if (need.is_whole ? service.meets_floors && service.serving > 0 : service.serving >= wanted)
        return GO;
    const bool has_failed =
        needed->phase == FLEET_HAS_ENDED && needed->outcome == RUN_FAILED && !fleet->has_begun;
    return (struct ruling){has_failed ? SITE_GIVE_UP : SITE_WAIT, OBSTACLE_SHORT, need.fleet,
                           wanted};
}

static struct ruling judge_need(const struct site *site, const struct site_fleet *fleet,
                                struct fleet_need need) {
    const struct site_fleet *needed = &site->fleets[need.fleet];
    if (has_stopped(needed)) return give_up_for(OBSTACLE_STOPPED, need.fleet);
    if (comes_first(site, need)) return wait_for(OBSTACLE_TURN, need.fleet);
    if (!is_to_run(fleet)) return GO;
    if (site->takes_good_hosts && needed->service.is_disturbed)
        return wait_for(OBSTACLE_DISTURBED, need.fleet);
    return judge_service(site, fleet, need);
}

/* The second would take the first's setting for the value to restore. */
static struct ruling judge_rivals(const struct site *site, const struct site_fleet *fleet) {
    for (size_t i = 0; i < fleet->rivals.count && !fleet->has_automation; i++) {
        const uint32_t index = fleet->rivals.items[i];
        const struct site_fleet *rival = &site->fleets[index];
        if (!rival->has_automation) continue;
        return (is_to_run(rival) ? wait_for : give_up_for)(OBSTACLE_RIVAL, index);
    }
    return GO;
}

static struct ruling judge(const struct site *site, const struct site_fleet *fleet) {
    struct ruling worst = GO;
    for (size_t i = 0; i < fleet->needs.count; i++) {
        const struct ruling ruling = judge_need(site, fleet, fleet->needs.items[i]);
        if (ruling.verdict > worst.verdict) worst = ruling;
    }
    if (worst.verdict != SITE_GO || !is_to_run(fleet)) return worst;
    if (site->takes_good_hosts && fleet->disturbed_dependent > 0)
        return wait_for(OBSTACLE_DISTURBED, fleet->disturbed_dependent - 1);
    if (site->is_paused && fleet->phase == FLEET_WAITS && !fleet->has_begun)
        return wait_for(OBSTACLE_PAUSE, 0);
    return judge_rivals(site, fleet);
}

/* A run that is free to work ends, or halts, by its own deadlines. */
static bool will_pass(const struct site *site, struct ruling ruling) {
    const struct site_fleet *other = &site->fleets[ruling.fleet];
    if (site->is_paused || ruling.obstacle == OBSTACLE_TURN) return true;
    return other->phase == FLEET_MOVES && other->ruling.verdict == SITE_GO;
}

static void rule(struct site *site, struct site_fleet *fleet, int64_t now_ms) {
    if (fleet->ruling.verdict == SITE_GIVE_UP) return;
    struct ruling ruling = judge(site, fleet);
    if (ruling.verdict != SITE_WAIT || will_pass(site, ruling)) {
        fleet->blocked_since_ms = 0;
    } else if (fleet->blocked_since_ms == 0) {
        fleet->blocked_since_ms = now_ms;
    } else if (now_ms - fleet->blocked_since_ms >= fleet->patience_ms) {
        ruling.verdict = SITE_GIVE_UP;
    }
    fleet->ruling = ruling;
    fleet->has_automation |= is_to_run(fleet) && ruling.verdict == SITE_GO;
}

static void find_disturbed_dependents(struct site *site) {
    for (uint32_t index = 0; index < site->count; index++)
        site->fleets[index].disturbed_dependent = 0;
    for (uint32_t index = site->count; index-- > 0;) {
        const struct site_fleet *fleet = &site->fleets[index];
        const uint32_t found = fleet->service.is_disturbed ? index + 1 : fleet->disturbed_dependent;
        for (size_t i = 0; i < fleet->needs.count && found > 0; i++)
            site->fleets[fleet->needs.items[i].fleet].disturbed_dependent = found;
    }
}

void site_review(struct site *site, int64_t now_ms) {
    find_disturbed_dependents(site);
    for (struct site_fleet *fleet = site->fleets; fleet < site->fleets + site->count; fleet++) {
        fleet->is_settled = !is_to_run(fleet);
        for (size_t i = 0; i < fleet->needs.count; i++)
            fleet->is_settled &= site->fleets[fleet->needs.items[i].fleet].is_settled;
        if (fleet->phase != FLEET_HAS_ENDED) rule(site, fleet, now_ms);
    }
}

bool site_is_needed(const struct site *site, uint32_t fleet) {
    for (uint32_t index = fleet + 1; index < site->count; index++) {
        const struct site_fleet *dependent = &site->fleets[index];
        for (size_t i = 0; i < dependent->needs.count && is_to_run(dependent); i++)
            if (dependent->needs.items[i].fleet == fleet) return true;
    }
    return false;
}

bool site_is_over(const struct site *site) {
    for (uint32_t index = 0; index < site->count; index++)
        if (is_to_run(&site->fleets[index])) return false;
    return true;
}

enum run_outcome site_outcome(const struct site *site) {
    enum run_outcome worst = RUN_DONE;
    for (uint32_t index = 0; index < site->count; index++) {
        const struct site_fleet *fleet = &site->fleets[index];
        /* One fleet's abort leaves the site's run open for the others. */
        const enum run_outcome outcome =
            fleet->outcome == RUN_ABORTED ? RUN_HALTED : fleet->outcome;
        if (fleet->phase == FLEET_HAS_ENDED && outcome > worst) worst = outcome;
    }
    return worst;
}

struct site_word site_word_for(const struct site *site, uint32_t fleet, const char *obstacle) {
    const struct site_fleet *own = &site->fleets[fleet];
    struct site_word word = {.hold = own->ruling.verdict == SITE_GO ? NULL : obstacle,
                             .is_final = own->ruling.verdict == SITE_GIVE_UP,
                             .sharers = 1,
                             .limits = own->limits};
    for (size_t i = 0; i < own->partners.count; i++) {
        const struct site_fleet *partner = &site->fleets[own->partners.items[i]];
        if (!is_to_run(partner) || partner->ruling.verdict != SITE_GO) continue;
        word.sharers++;
        word.rank += own->partners.items[i] < fleet;
    }
    return word;
}

static void describe_shortage(const struct site_fleet *other, uint32_t wanted, struct text *out) {
    text_add_format(out, "%s to serve: %u of its %u hosts do, ", other->name,
                    other->service.serving, other->service.hosts);
    if (wanted > 0) {
        text_add_format(out, "and %u must", wanted);
    } else {
        text_add(out, "which is under its floor");
    }
}

void site_describe(const struct site *site, uint32_t fleet, struct text *out) {
    const struct ruling ruling = site->fleets[fleet].ruling;
    const struct site_fleet *other = &site->fleets[ruling.fleet];
    if (ruling.verdict == SITE_GIVE_UP && ruling.obstacle != OBSTACLE_STOPPED)
        text_add(out, "it waited in vain for ");
    switch (ruling.obstacle) {
    case OBSTACLE_NONE: break;
    case OBSTACLE_PAUSE: text_add(out, "the end of the site's pause"); break;
    case OBSTACLE_TURN:
        text_add_format(out, "%s to %s", other->name,
                        site->takes_good_hosts ? "finish" : "come back");
        break;
    case OBSTACLE_UNREAD: text_add_format(out, "a reading of %s", other->name); break;
    case OBSTACLE_SHORT: describe_shortage(other, ruling.wanted, out); break;
    case OBSTACLE_STOPPED:
        text_add_format(out, "it needs %s, which %s", other->name,
                        other->has_begun ? "has stopped short" : "could not begin");
        break;
    case OBSTACLE_DISTURBED:
        text_add_format(out, "the hosts that %s has in flight", other->name);
        break;
    case OBSTACLE_RIVAL:
        text_add_format(out, "%s to restore the automation that both suspend", other->name);
        break;
    }
}
