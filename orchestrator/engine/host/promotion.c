#include "engine/host/promotion.h"

#include "engine/host/moves.h"
#include "engine/outbox.h"
#include "engine/quorum.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"

/* What the other members of a group say. */
struct succession {
    bool is_read, is_led;
    const struct host_run *furthest;
    const struct host_run *unknown; /* It runs, but does not tell its role or its position. */
};

/* One that has only just started has no more than the host that is about to. */
static bool may_hold_data(const struct host_run *host) {
    return !member_is_down(host) && !votes_as(host, VOTE_STARTING) && !votes_as(host, VOTE_RETIRED);
}

static struct succession read_others(struct engine *engine, const struct host_run *host,
                                     const struct quorum *quorum) {
    const uint32_t serial = count_max(host->look.fresh_after, host->member.promotion.serial);
    struct succession found = {.is_read = true};
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        const struct host_run *other = quorum->members[index];
        const struct member_run *member = &other->member;
        if (other == host || votes_as(other, VOTE_RETIRED)) continue;
        if (other->health.serial <= serial) {
            looks_ask_now(engine, other);
            found.is_read = false;
        } else if (member->leads.verdict == VERDICT_PASS && !votes_as(other, VOTE_STARTING)) {
            found.is_led = true;
        } else if (!may_hold_data(other)) {
            continue;
        } else if (member->leads.verdict != VERDICT_FAIL ||
                   member->has_position.verdict != VERDICT_PASS) {
            found.unknown = other;
        } else if (member->position > 0 &&
                   (!found.furthest || member_goes_further(other, found.furthest))) {
            found.furthest = other;
        }
    }
    return found;
}

/* A member whose groups are unknown may be in any. */
static const struct host_run *find_unplaced(const struct engine *engine) {
    for (host_id id = 0; id < engine->host_count; id++) {
        const struct host_run *other = &engine->hosts[id];
        if (votes_as(other, VOTE_UNPLACED) && may_hold_data(other)) return other;
    }
    return NULL;
}

static void promote(struct engine *engine, struct host_run *host,
                    const struct host_run *successor) {
    struct promotion *promotion = &host->member.promotion;
    promotion->is_calling = true;
    promotion->successor = successor;
    const char *reason = SAY(engine, "%s has the furthest data (%.20Lg), and is to lead",
                             host_name(engine, successor->id), successor->member.position);
    outbox_record(
        engine, NULL, host,
        (struct fact){FACT_INTENT, .reason = reason, .change = {.kind = CHANGE_HANDOVER}});
    outbox_ask(engine, ACTION_PROMOTE, NULL, host)->ticket.index = successor->id;
    note_progress(engine, engine->now_ms + engine->settings->cluster.promote_ms);
}

void promotion_note_outcome(struct engine *engine, struct host_run *host,
                            const struct event *event) {
    struct promotion *promotion = &host->member.promotion;
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_OUTCOME, .reason = event->problem,
                                .change = {.kind = CHANGE_HANDOVER, .outcome = event->outcome}});
    promotion->is_calling = false;
    promotion->serial = engine->serial;
    promotion->since_ms = engine->now_ms;
    wake_host(engine, host);
}

/* Has the group read again, until the plan's patience is over. */
static void await_change(struct engine *engine, struct host_run *host, const char *problem) {
    struct promotion *promotion = &host->member.promotion;
    const int64_t over_ms = promotion->since_ms + engine->settings->cluster.promote_ms;
    promotion->serial = engine->serial;
    note_progress(engine, over_ms);
    if (engine->now_ms >= over_ms)
        host_fail(engine, host, AFTERWARDS_LEAVE,
                  SAY(engine, "it is left as it is, since others could copy its empty start: %s",
                      problem));
}

static bool pass_group(struct engine *engine, struct host_run *host, const struct quorum *quorum) {
    struct promotion *promotion = &host->member.promotion;
    struct succession found = read_others(engine, host, quorum);
    if (found.is_led || !found.is_read) return found.is_led;
    if (!found.furthest && !found.unknown) found.unknown = find_unplaced(engine);
    if (found.unknown) {
        await_change(engine, host,
                     SAY(engine, "%s may hold the only copy, and does not answer",
                         host_name(engine, found.unknown->id)));
    } else if (!found.furthest) {
        return true;
    } else if (promotion->successor) {
        await_change(engine, host,
                     SAY(engine, "%s does not lead after cluster.promote",
                         host_name(engine, promotion->successor->id)));
    } else if (promotion->leaderless != quorum) {
        /* One round of readings can fall on both sides of an election, and so miss its winner. */
        promotion->leaderless = quorum;
        promotion->serial = engine->serial;
    } else {
        promote(engine, host, found.furthest);
    }
    return false;
}

bool promotion_pass(struct engine *engine, struct host_run *host) {
    const struct member_run *member = &host->member;
    struct promotion *promotion = &host->member.promotion;
    const bool follows = member_is_in_sync(host) && member->leads.verdict == VERDICT_FAIL;
    if (engine->settings->cluster.promote_ms == 0 || engine->policy.stops_hosts || follows)
        return true;
    if (promotion->is_calling) return false;
    if (promotion->turn_ms != host->state_ms)
        *promotion = (struct promotion){.turn_ms = host->state_ms, .since_ms = engine->now_ms};
    bool passes = member->is_placed;
    if (!passes) await_change(engine, host, "its groups cannot be read");
    for (uint32_t index = 0; passes && index < member->quorum_count; index++)
        passes = pass_group(engine, host, member->quorums[index]);
    if (!passes) wake_host_at(engine, host, engine->now_ms + poll_ms(engine));
    return passes;
}
