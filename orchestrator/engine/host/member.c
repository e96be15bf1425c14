#include "engine/host/member.h"

#include "engine/disrupt.h"
#include "engine/halt.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/startup.h"
#include "engine/timers.h"
#include "model/cluster.h"

enum { HANDOVERS_MAX = 3, ROLL_CHECKS_A_POLL = 20 };

static void keep(struct kept_result *kept, struct test_result result) {
    kept->verdict = result.verdict;
    if (!text_equal(kept->problem, result.problem)) memory_replace(&kept->problem, result.problem);
}

static void tell_role(struct engine *engine, struct host_run *host, enum member_role role,
                      bool has_moved) {
    struct member_run *member = &host->member;
    if (member->is_told && role == member->told_role && !has_moved) return;
    const size_t count = has_moved || !member->is_told ? member->quorum_count : 0;
    const char **names = (const char **)arena_new(&engine->scratch, count, sizeof *names);
    for (size_t index = 0; index < count; index++)
        names[index] = member->quorums[index]->group.name;
    member->is_told = true;
    member->told_role = role;
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_MEMBER, .member = {role, has_moved, {names, count}}});
}

/* A waiver opens a host's own gate. It must not make a member that may be dead count for others. */
static struct test_result judge_sync(const struct host_look *look) {
    const bool is_unprobed =
        look->probes.contact == CONTACT_NOT_TRIED && !verdict_is_bad(look->probes.verdict);
    if (!is_unprobed || look->member.in_sync.verdict != VERDICT_UNREAD) return look->member.in_sync;
    return (struct test_result){VERDICT_UNKNOWN,
                                "every probe is waived, and there is no cluster.in_sync"};
}

void member_note_look(struct engine *engine, struct host_run *host, const struct host_look *look) {
    struct member_run *member = &host->member;
    const struct member_look *seen = &look->member;
    if (has_cluster(engine)) keep(&member->in_sync, judge_sync(look));
    if (engine->settings->has_progress) startup_note_look(engine, host, look);
    if (!has_cluster(engine)) return;
    keep(&member->leads, seen->leads);
    keep(&member->consent, seen->consent);
    keep(&member->has_groups, seen->has_groups);
    if (host == engine->quorums->last_word.asked)
        keep(&engine->quorums->last_word.health, seen->health);
    if (!member_is_down(host) && engine->settings->cluster.promote_ms == 0) {
        keep(&member->has_position, (struct test_result){0});
    } else if (seen->has_position.verdict != VERDICT_UNREAD) {
        keep(&member->has_position, seen->has_position);
        member->position = seen->position;
    }
    bool has_moved = false;
    if (seen->has_groups.verdict == VERDICT_PASS) {
        /* One that is starting may list only the groups that it has loaded so far. */
        const bool is_whole =
            member_is_in_sync(host) && !is_in(host, BIT(HOST_RESTARTING) | BIT(HOST_WARMING));
        has_moved = quorums_place(engine, host, seen->groups, !is_whole);
        member->is_placed |= !engine->settings->cluster.reads_groups || member_is_in_sync(host) ||
                             (seen->groups.count > 0 && !is_in(host, HOSTS_OUT));
    }
    tell_role(engine, host, member_role_of(look), has_moved);
    if (member->wants_consent) wake_cell(engine, host->cell);
}

void member_forget(struct host_run *host) {
    struct member_run *member = &host->member;
    member->consent.verdict = member->has_position.verdict = VERDICT_UNREAD;
    member->wants_consent = false;
    member->roll = (struct member_roll){0};
    host->startup = (struct startup_watch){0};
}

void member_ask_consent(struct engine *engine, struct host_run *host) {
    host->member.wants_consent = true;
    looks_ask_now(engine, host);
}

/* A member that does not count may be silent, so only a group that is to be founded waits for it.
 */
static bool call_roll_of(struct engine *engine, const struct host_run *host,
                         const struct quorum *quorum) {
    const uint32_t serial = host->member.roll.serial;
    bool is_complete = true;
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        const struct host_run *other = quorum->members[index];
        if (other->health.serial > serial || votes_as(other, VOTE_RETIRED)) continue;
        looks_ask_now(engine, other);
        if (votes_as(other, VOTE_IN_SYNC) || member_is_down(host)) is_complete = false;
    }
    return is_complete;
}

/* Whether the host and those that count beside it have been read since their groups last changed,
 * and a moment ago. */
static bool call_roll(struct engine *engine, struct host_run *host) {
    struct member_run *member = &host->member;
    struct member_roll *roll = &member->roll;
    struct quorum *to_found = quorum_to_found(engine, host);
    struct quorum *const *quorums = member_is_down(host) ? &to_found : member->quorums;
    const uint32_t count = member_is_down(host) ? 1 : member->quorum_count;
    if (roll->serial < host->look.fresh_after ||
        (roll->complete_ms > 0 && engine->now_ms >= roll->complete_ms + poll_ms(engine)))
        *roll = (struct member_roll){.serial = engine->serial};
    for (uint32_t index = 0; index < count; index++)
        roll->serial = count_max(roll->serial, quorums[index]->changed_serial);
    bool is_complete = host->health.serial > roll->serial;
    if (!is_complete) looks_ask_now(engine, host);
    for (uint32_t index = 0; index < count; index++)
        is_complete &= call_roll_of(engine, host, quorums[index]);
    if (!is_complete) {
        roll->complete_ms = 0;
        wake_host_at(engine, host,
                     engine->now_ms + ms_max(1, poll_ms(engine) / ROLL_CHECKS_A_POLL));
    } else if (roll->complete_ms == 0) {
        roll->complete_ms = engine->now_ms;
    }
    return is_complete;
}

/* Best is one that will not have to hand over again, and leads nothing yet. */
static int fitness(const struct host_run *host) {
    return 4 * !counts_as(host, TALLY_TO_DO) + 2 * (host->member.leads.verdict != VERDICT_PASS) +
           (host->kept->state == HOST_DONE);
}

static const struct host_run *find_successor(const struct engine *engine,
                                             const struct host_run *host) {
    const struct member_run *member = &host->member;
    const struct host_run *best = NULL;
    for (uint32_t at = 0; at < count_max(1, member->quorum_count); at++) {
        const struct quorum *quorum =
            member->quorum_count > 0 ? member->quorums[at] : &engine->quorums->all;
        for (uint32_t index = 0; index < quorum->group.size; index++) {
            const struct host_run *other = quorum->members[index];
            if (!votes_as(other, VOTE_IN_SYNC)) continue;
            const int lead = best ? fitness(other) - fitness(best) : 1;
            if (lead > 0 || (lead == 0 && other->id < best->id)) best = other;
        }
    }
    return best;
}

static void halt_for_handover(struct engine *engine, const struct host_run *host, const char *why) {
    halt_after_flight(engine,
                      SAY(engine, "the handover from %s did not take, so it was not stopped: %s",
                          host_name(engine, host->id), why),
                      "Mend cluster.handover, or move the lead by hand; then resume.");
}

static void hand_over(struct engine *engine, struct host_run *host) {
    struct handover *handover = &host->member.handover;
    const struct host_run *successor = find_successor(engine, host);
    if (!successor || handover->calls >= HANDOVERS_MAX) {
        const char *why =
            handover->problem ? handover->problem : "the lead keeps coming back to it";
        halt_for_handover(engine, host, successor ? why : "no other member is in sync");
        return;
    }
    handover->calls++;
    handover->is_calling = true;
    handover->turn_ms = host->state_ms;
    outbox_record(
        engine, NULL, host,
        (struct fact){FACT_INTENT,
                      .reason = SAY(engine, "%s is to lead", host_name(engine, successor->id)),
                      .change = {.kind = CHANGE_HANDOVER}});
    outbox_ask(engine, ACTION_HANDOVER, NULL, host)->ticket.index = successor->id;
    note_progress(engine, engine->now_ms + engine->settings->cluster.handover_ms);
}

void member_note_handover(struct engine *engine, struct host_run *host, const struct event *event) {
    struct handover *handover = &host->member.handover;
    const int64_t patience_ms = engine->settings->cluster.handover_ms;
    outbox_record(engine, NULL, host,
                  (struct fact){FACT_OUTCOME, .reason = event->problem,
                                .change = {.kind = CHANGE_HANDOVER, .outcome = event->outcome}});
    memory_replace(&handover->problem, event->outcome == OUTCOME_OK ? NULL : event->problem);
    handover->is_calling = false;
    handover->until_ms =
        engine->now_ms + (event->outcome == OUTCOME_FAILED
                              ? ms_min(patience_ms, LOOKS_IN_A_ROW * poll_ms(engine))
                              : patience_ms);
    if (event->outcome == OUTCOME_NOT_RUN) handover->until_ms = 0;
    host->member.roll = (struct member_roll){0};
    note_progress(engine, handover->until_ms);
    wake_host(engine, host);
}

/* The role is the proof, whatever the call said. Its groups then get the time to settle. */
static bool await_stepping_down(struct engine *engine, struct host_run *host, bool is_refused) {
    struct handover *handover = &host->member.handover;
    const struct kept_result *leads = &host->member.leads;
    const bool has_stepped_down = leads->verdict == VERDICT_FAIL || member_is_down(host);
    if (engine->now_ms < handover->until_ms && (!has_stepped_down || is_refused)) {
        wake_host_at(engine, host, engine->now_ms + poll_ms(engine));
        return false;
    }
    if (has_stepped_down) return true;
    const char *why = handover->problem;
    if (!why && leads->verdict != VERDICT_PASS) why = leads->problem;
    if (!why)
        why = SAY(engine, "it still leads %s after the call",
                  duration_text(engine->settings->cluster.handover_ms).text);
    halt_for_handover(engine, host, why);
    return false;
}

bool member_hands_over(const struct engine *engine, const struct host_run *host) {
    const struct member_run *member = &host->member;
    if (engine->settings->cluster.handover_ms == 0) return false;
    return (member->leads.verdict == VERDICT_PASS && member_is_in_sync(host)) ||
           (member->handover.calls > 0 && member->handover.turn_ms == host->state_ms);
}

bool member_prepare(struct engine *engine, struct host_run *host) {
    const struct member_run *member = &host->member;
    const struct handover *handover = &member->handover;
    if (!has_cluster(engine)) return true;
    if (handover->is_calling) return false;
    if (member_is_down(host) ? !member_would_found(engine, host)
                             : host->kept->is_called_broken && !member_is_in_sync(host))
        return true;
    if (!call_roll(engine, host)) return false;
    const bool is_refused = may_disrupt(engine, host, DISRUPT_GO_ON).kind != WAIT_NOTHING;
    if (handover->until_ms > 0 && handover->turn_ms == host->state_ms)
        return await_stepping_down(engine, host, is_refused);
    if (is_refused || member->leads.verdict != VERDICT_PASS ||
        engine->settings->cluster.handover_ms == 0)
        return true;
    hand_over(engine, host);
    return false;
}
