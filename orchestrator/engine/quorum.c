#include "engine/quorum.h"

#include <stdlib.h>
#include <string.h>

#include "engine/startup.h"
#include "model/cluster.h"

#define REJOIN_MS (30 * MS_PER_SECOND)

static const unsigned TELLING_VOTES =
    BIT(VOTE_IN_SYNC) | BIT(VOTE_IN_FLIGHT) | BIT(VOTE_LEADS) | BIT(VOTE_DOWN);

static void count_votes(struct quorum *quorum, unsigned votes, int sign) {
    for (; votes != 0; votes &= votes - 1) quorum->count[__builtin_ctz(votes)] += (uint32_t)sign;
}

static void seat(struct quorum *quorum, struct host_run *host) {
    quorum->members =
        (struct host_run **)memory_grow((void *)quorum->members, &quorum->capacity,
                                        quorum->group.size + 1, sizeof(struct host_run *));
    quorum->members[quorum->group.size++] = host;
    count_votes(quorum, host->member.votes, 1);
}

static void unseat(struct quorum *quorum, const struct host_run *host) {
    uint32_t index = 0;
    while (quorum->members[index] != host) index++;
    quorum->members[index] = quorum->members[--quorum->group.size];
    count_votes(quorum, host->member.votes, -1);
}

void quorums_init(struct engine *engine) {
    struct quorum *all = &engine->quorums->all;
    all->group = (struct group){.kind = GROUP_QUORUM, .name = WHOLE_CLUSTER};
    for (host_id id = 0; id < engine->host_count && has_cluster(engine); id++)
        seat(all, &engine->hosts[id]);
}

void quorums_free(struct engine *engine) {
    struct quorums *quorums = engine->quorums;
    for (host_id id = 0; id < engine->host_count; id++) {
        struct member_run *member = &engine->hosts[id].member;
        free((void *)member->quorums);
        struct kept_result *const results[] = {&member->in_sync, &member->leads, &member->consent,
                                               &member->has_groups, &member->has_position};
        for (size_t index = 0; index < COUNT_OF(results); index++) free(results[index]->problem);
        free(member->handover.problem);
    }
    for (size_t index = 0; index < quorums->count; index++)
        free((void *)quorums->items[index]->members);
    free(quorums->last_word.health.problem);
    free((void *)quorums->all.members);
    free((void *)quorums->items);
    name_table_free(&quorums->by_name);
}

static struct quorum *find_quorum(struct engine *engine, const char *name) {
    struct quorums *quorums = engine->quorums;
    uint32_t index = 0;
    if (name_table_get(&quorums->by_name, name, &index)) return quorums->items[index];
    struct quorum *quorum = arena_new(&engine->lasting, 1, sizeof *quorum);
    quorum->group =
        (struct group){.kind = GROUP_QUORUM, .name = arena_text(&engine->lasting, name)};
    name_table_put(&quorums->by_name, quorum->group.name, (uint32_t)quorums->count);
    quorums->items = (struct quorum **)memory_grow((void *)quorums->items, &quorums->capacity,
                                                   quorums->count + 1, sizeof(struct quorum *));
    return quorums->items[quorums->count++] = quorum;
}

static bool has_quorums(const struct member_run *member, struct text_list names) {
    if (names.count != member->quorum_count) return false;
    for (size_t index = 0; index < names.count; index++) {
        if (strcmp(names.items[index], member->quorums[index]->group.name) != 0) return false;
    }
    return true;
}

bool quorums_place(struct engine *engine, struct host_run *host, struct text_list names,
                   bool only_adds) {
    struct member_run *member = &host->member;
    if (has_quorums(member, names)) return false;
    struct quorum **old = member->quorums;
    const uint32_t old_count = member->quorum_count;
    member->quorums =
        (struct quorum **)memory_new(names.count + old_count, sizeof(struct quorum *));
    member->quorum_count = 0;
    bool has_moved = false;
    for (uint32_t index = 0; index < old_count; index++) old[index]->may_be_left = true;
    for (size_t index = 0; index < names.count; index++) {
        struct quorum *quorum = find_quorum(engine, names.items[index]);
        member->quorums[member->quorum_count++] = quorum;
        if (!quorum->may_be_left) {
            seat(quorum, host);
            quorum->changed_serial = engine->serial;
            has_moved = true;
        }
        quorum->may_be_left = false;
    }
    for (uint32_t index = 0; index < old_count; index++) {
        struct quorum *quorum = old[index];
        if (quorum->may_be_left && only_adds) {
            member->quorums[member->quorum_count++] = quorum;
        } else if (quorum->may_be_left) {
            unseat(quorum, host);
            quorum->changed_serial = engine->serial;
            has_moved = true;
        }
        quorum->may_be_left = false;
    }
    free((void *)old);
    return has_moved;
}

bool member_is_in_sync(const struct host_run *host) {
    return host->health.probes == VERDICT_PASS && !verdict_is_bad(host->member.in_sync.verdict);
}

bool member_is_down(const struct host_run *host) {
    return host->health.serial != 0 && host->health.contact == CONTACT_REFUSED &&
           !host->health.has_identity && !host->startup.is_moving;
}

static unsigned vote_if(bool holds, enum vote vote) { return holds ? BIT(vote) : 0; }

static unsigned find_votes(const struct host_run *host) {
    const struct member_run *member = &host->member;
    if (host->kept->absence == ABSENCE_RETIRED && !is_in_flight(host)) return BIT(VOTE_RETIRED);
    const bool is_read = host->health.serial != 0 && host->kept->state != HOST_RESTARTING;
    const bool is_in_sync = is_read && member_is_in_sync(host);
    const bool leads = is_read && member->leads.verdict == VERDICT_PASS;
    return vote_if(is_in_sync && !is_in(host, HOSTS_OUT), VOTE_IN_SYNC) |
           vote_if(!is_in_sync || is_in_flight(host), VOTE_OUT) |
           vote_if(is_in_flight(host), VOTE_IN_FLIGHT) |
           vote_if(is_in(host, BIT(HOST_RESTARTING) | BIT(HOST_WARMING)), VOTE_STARTING) |
           vote_if(leads && member->quorum_count == 1, VOTE_LEADS) |
           vote_if(is_in_sync && member->leads.verdict == VERDICT_UNKNOWN, VOTE_NO_ROLE) |
           vote_if(host->health.serial != 0 && host->health.contact == CONTACT_ANSWERED,
                   VOTE_ANSWERS) |
           vote_if(member_is_down(host), VOTE_DOWN) | vote_if(!member->is_placed, VOTE_UNPLACED);
}

uint32_t quorum_need(const struct engine *engine, const struct quorum *quorum) {
    return cluster_need(&engine->settings->cluster, quorum->group.size);
}

int64_t rejoin_ms(const struct engine *engine) {
    return ms_min(REJOIN_MS, engine->settings->warmup.timeout_ms);
}

static void recount_in(const struct engine *engine, struct quorum *quorum, unsigned old,
                       unsigned new) {
    count_votes(quorum, old & ~new, -1);
    count_votes(quorum, new & ~old, 1);
    if ((old ^ new) & TELLING_VOTES) quorum->changed_serial = engine->serial;
    if ((new & ~old &BIT(VOTE_IN_SYNC)) && quorum->count[VOTE_IN_FLIGHT] > 0 &&
        quorum->count[VOTE_IN_SYNC] == quorum_need(engine, quorum))
        quorum->regained_ms = engine->now_ms;
}

bool quorums_recount(struct engine *engine, struct host_run *host) {
    if (!has_cluster(engine)) return false;
    struct member_run *member = &host->member;
    const unsigned old = member->votes;
    member->votes = find_votes(host);
    if (old == member->votes) return false;
    engine->quorums->has_answered |= votes_as(host, VOTE_ANSWERS);
    recount_in(engine, &engine->quorums->all, old, member->votes);
    for (uint32_t index = 0; index < member->quorum_count; index++)
        recount_in(engine, member->quorums[index], old, member->votes);
    return true;
}

struct quorum *quorum_to_found(const struct engine *engine, const struct host_run *host) {
    const bool is_fixed = !engine->settings->cluster.reads_groups && host->member.quorum_count > 0;
    return is_fixed ? host->member.quorums[0] : &engine->quorums->all;
}

bool member_would_found(const struct engine *engine, const struct host_run *host) {
    return engine->settings->cluster.has_position && !engine->policy.stops_hosts &&
           member_is_down(host) && quorum_to_found(engine, host)->count[VOTE_ANSWERS] == 0;
}

bool member_lacks_peers(const struct engine *engine, const struct host_run *host) {
    if (!has_cluster(engine) || engine->quorums->all.count[VOTE_DOWN] == 0) return false;
    if (engine->quorums->all.count[VOTE_UNPLACED] > 0) return true;
    for (uint32_t index = 0; index < host->member.quorum_count; index++) {
        const struct quorum *quorum = host->member.quorums[index];
        if (quorum->count[VOTE_DOWN] > 0 &&
            quorum->count[VOTE_IN_SYNC] < quorum_need(engine, quorum))
            return true;
    }
    return false;
}

bool member_goes_further(const struct host_run *host, const struct host_run *other) {
    if (host->member.position > other->member.position) return true;
    if (host->member.position < other->member.position) return false;
    return host->setup->is_selected != other->setup->is_selected ? host->setup->is_selected
                                                                 : host->id < other->id;
}

const struct host_run *quorum_furthest(const struct quorum *quorum) {
    const struct host_run *furthest = NULL;
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        const struct host_run *host = quorum->members[index];
        if (votes_as(host, VOTE_RETIRED)) continue;
        if (!member_is_down(host) || host->member.has_position.verdict != VERDICT_PASS) return NULL;
        if (!furthest || member_goes_further(host, furthest)) furthest = host;
    }
    return furthest;
}

static struct veto veto_start(const struct engine *engine, const struct host_run *host) {
    /* A wrong port looks the same, and stopped members all go at once. */
    if (!engine->quorums->has_answered && !engine->policy.is_recovery &&
        !host->kept->is_called_broken)
        return (struct veto){HOLD_NO_ANSWER, &engine->quorums->all};
    if (!member_would_found(engine, host) || host->kept->state == HOST_RESTARTING)
        return (struct veto){0};
    struct quorum *quorum = quorum_to_found(engine, host), *all = &engine->quorums->all;
    if (quorum != all && all->count[VOTE_UNPLACED] > 0) return (struct veto){HOLD_UNPLACED, all};
    if (quorum->count[VOTE_STARTING] > 0) return (struct veto){HOLD_NOT_FIRST, quorum};
    const struct host_run *furthest = quorum_furthest(quorum);
    if (!furthest) return (struct veto){HOLD_NO_POSITION, quorum};
    return furthest == host ? (struct veto){0} : (struct veto){HOLD_NOT_FIRST, quorum};
}

static uint32_t count_others(const struct quorum *quorum, const struct host_run *host,
                             enum vote vote) {
    return quorum->count[vote] - votes_as(host, vote);
}

/* In a cell that has to wait for the leader's, a follower would wait for ever. */
static bool goes_before_leader(const struct engine *engine, const struct host_run *host,
                               bool begins) {
    const struct cell_run *cell = host->cell;
    if (host->member.leads.verdict == VERDICT_PASS) return false;
    const bool may_open =
        engine->settings->pace.cells_at_once >= engine->cell_count && !cell->setup->is_last;
    return (begins && is_in_flight(host)) ||
           (counts_as(host, TALLY_TO_DO) && (cell->phase != CELL_WAITING || may_open));
}

static enum hold hold_for_roles(const struct engine *engine, const struct quorum *quorum,
                                const struct host_run *host, bool begins) {
    if (quorum->count[VOTE_NO_ROLE] > 0) return HOLD_NO_ROLE;
    if (quorum->count[VOTE_LEADS] > 1) return HOLD_TWO_LEADERS;
    if (!member_is_in_sync(host)) return HOLD_NONE;
    if (host->member.leads.verdict != VERDICT_PASS)
        return quorum->count[VOTE_LEADS] == 0 && !engine->settings->cluster.reads_groups
                   ? HOLD_NO_LEADER
                   : HOLD_NONE;
    /* It has come to lead while its call was kept waiting. */
    if (host->kept->state == HOST_RESTARTING && engine->settings->cluster.handover_ms > 0)
        return HOLD_LEADS;
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        if (goes_before_leader(engine, quorum->members[index], begins)) return HOLD_LEADS;
    }
    return HOLD_NONE;
}

/* A member that is not in sync is out already, so it waits only for those in flight. */
static enum hold hold_for_count(const struct engine *engine, const struct quorum *quorum,
                                const struct host_run *host) {
    const uint32_t need = quorum_need(engine, quorum);
    const bool is_in_sync = member_is_in_sync(host);
    if (need + count_others(quorum, host, VOTE_RETIRED) >= quorum->group.size)
        return HOLD_TOO_SMALL;
    if (count_others(quorum, host, VOTE_IN_SYNC) < need) return HOLD_NEED;
    if (count_others(quorum, host, is_in_sync ? VOTE_OUT : VOTE_IN_FLIGHT) >=
        engine->settings->cluster.at_once)
        return HOLD_AT_ONCE;
    const bool may_rejoin =
        quorum->regained_ms > 0 && host->health.at_ms < quorum->regained_ms + rejoin_ms(engine);
    return !is_in_sync && may_rejoin ? HOLD_REJOINING : HOLD_NONE;
}

static enum hold hold_for_consent(const struct engine *engine, const struct host_run *host,
                                  bool begins) {
    const enum verdict consent = host->member.consent.verdict;
    if (verdict_is_bad(consent)) return HOLD_NO_CONSENT;
    const bool is_due = begins || host->step == STEP_LAST_LOOK;
    return engine->settings->cluster.asks_consent && consent == VERDICT_UNREAD && is_due
               ? HOLD_UNASKED
               : HOLD_NONE;
}

struct veto quorums_find_veto(const struct engine *engine, const struct host_run *host,
                              bool begins) {
    struct quorum *all = &engine->quorums->all;
    const struct member_run *member = &host->member;
    if (startup_may_go_on(engine, host)) return (struct veto){HOLD_STARTING, all};
    if (!has_cluster(engine)) return (struct veto){0};
    if (member_is_down(host)) return veto_start(engine, host);
    if (host->kept->is_called_broken && !member_is_in_sync(host)) return (struct veto){0};
    /* One that is out already may well be unable to tell, and its last groups will do. */
    if (all->count[VOTE_UNPLACED] > 0 ||
        (member_is_in_sync(host) && member->has_groups.verdict != VERDICT_PASS))
        return (struct veto){HOLD_UNPLACED, all};
    if (votes_as(host, VOTE_NO_ROLE)) return (struct veto){HOLD_NO_ROLE, all};
    for (uint32_t index = 0; index < member->quorum_count; index++) {
        struct quorum *quorum = member->quorums[index];
        enum hold hold = hold_for_count(engine, quorum, host);
        if (hold == HOLD_NONE && engine->settings->cluster.has_leader)
            hold = hold_for_roles(engine, quorum, host, begins);
        if (hold != HOLD_NONE) return (struct veto){hold, quorum};
    }
    return (struct veto){hold_for_consent(engine, host, begins), all};
}
