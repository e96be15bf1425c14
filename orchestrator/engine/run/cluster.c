#include "engine/run/cluster.h"

#include "engine/halt.h"
#include "engine/host/health.h"
#include "engine/outbox.h"
#include "engine/reads/looks.h"
#include "engine/timers.h"
#include "model/cluster.h"

/* Long enough for an election. */
enum { STUCK_POLLS = 30 };

static const char BRING_IT_BACK[] =
    "Bring that member back (relight diagnose PLAN), then resume. A failing member that its groups "
    "cannot spare is restarted only on your word: relight resume PLAN --broken HOSTS";

/* A host that is held back. */
struct held {
    const struct host_run *host;
    struct veto veto;
};

/* A member other than but, or NULL. */
static const struct host_run *find_member(const struct quorum *quorum, enum vote vote,
                                          const struct host_run *but) {
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        const struct host_run *host = quorum->members[index];
        if (host != but && votes_as(host, vote)) return host;
    }
    return NULL;
}

static const struct host_run *find_unknown_position(const struct quorum *quorum) {
    const struct host_run *found = NULL;
    for (uint32_t index = 0; index < quorum->group.size; index++) {
        const struct host_run *host = quorum->members[index];
        if (votes_as(host, VOTE_RETIRED)) continue;
        if (!member_is_down(host) || verdict_is_bad(host->member.has_position.verdict)) return host;
        if (host->member.has_position.verdict != VERDICT_PASS) found = host;
    }
    return found;
}

/* The member to look at. Never NULL. */
static const struct host_run *find_cause(struct held held) {
    const struct quorum *quorum = held.veto.quorum;
    const struct host_run *cause = NULL;
    switch (held.veto.hold) {
    case HOLD_NEED:
    case HOLD_AT_ONCE:
        cause = find_member(quorum, VOTE_DOWN, held.host);
        if (!cause) cause = find_member(quorum, VOTE_OUT, held.host);
        break;
    case HOLD_NO_ROLE: cause = find_member(quorum, VOTE_NO_ROLE, NULL); break;
    case HOLD_TWO_LEADERS: cause = find_member(quorum, VOTE_LEADS, NULL); break;
    case HOLD_UNPLACED: cause = find_member(quorum, VOTE_UNPLACED, NULL); break;
    case HOLD_NO_POSITION: cause = find_unknown_position(quorum); break;
    case HOLD_NOT_FIRST:
        cause = find_member(quorum, VOTE_STARTING, NULL);
        if (!cause) cause = quorum_furthest(quorum);
        break;
    default: break;
    }
    return cause ? cause : held.host;
}

static const char *or_unread(const char *problem) { return problem ? problem : "no reading yet"; }

static const char *describe_absence(struct engine *engine, const struct host_run *host) {
    const char *name = host_name(engine, host->id);
    if (is_in_flight(host)) return SAY(engine, "%s is taking its turn", name);
    if (member_is_down(host)) return SAY(engine, "%s is stopped", name);
    const char *problem = host->member.in_sync.problem;
    return SAY(engine, "%s is not in sync: %s", name,
               problem && host->health.probes == VERDICT_PASS ? problem : health_problem(host));
}

static const char *describe_position(struct engine *engine, const struct host_run *host) {
    return member_is_down(host)
               ? or_unread(host->member.has_position.problem)
               : SAY(engine, "it is not seen to be stopped: %s", health_problem(host));
}

static const char *describe_cause(struct engine *engine, struct held held) {
    const struct quorum *quorum = held.veto.quorum;
    const struct host_run *cause = find_cause(held);
    const char *name = host_name(engine, cause->id);
    const uint32_t size = quorum->group.size, need = quorum_need(engine, quorum);
    switch (held.veto.hold) {
    case HOLD_LEADS: return "it leads, so it goes last";
    case HOLD_NOT_FIRST:
        return SAY(engine, "%s has the furthest data, so it must start first", name);
    case HOLD_AT_ONCE:
        return SAY(engine, "cluster.at_once lets %u be out, and %s",
                   engine->settings->cluster.at_once, describe_absence(engine, cause));
    case HOLD_NEED:
        return SAY(engine, "%u of %u are in sync, %u must stay, and %s",
                   quorum->count[VOTE_IN_SYNC], size, need, describe_absence(engine, cause));
    case HOLD_NO_LEADER: return "no member says that it leads";
    case HOLD_TWO_LEADERS:
        return SAY(engine, "it has two leaders, %s and %s", name,
                   host_name(engine, find_member(quorum, VOTE_LEADS, cause)->id));
    case HOLD_NO_ROLE:
        return SAY(engine, "the role of %s cannot be read: %s", name,
                   or_unread(cause->member.leads.problem));
    case HOLD_NO_POSITION:
        return SAY(engine, "no member answers, and the position of %s is unknown: %s", name,
                   describe_position(engine, cause));
    case HOLD_UNPLACED:
        return SAY(engine, "the groups of %s are unknown: %s", name,
                   or_unread(cause->member.has_groups.problem));
    case HOLD_NO_ANSWER:
        return SAY(engine, "no member answers, so all are stopped or the probes are wrong (%s)",
                   health_problem(cause));
    case HOLD_TOO_SMALL:
        return SAY(engine, "it needs %u in sync of %u members (%u retired), so none can ever leave",
                   need, size, quorum->count[VOTE_RETIRED]);
    case HOLD_REJOINING:
        return "it has only just regained its quorum, so the member may yet rejoin";
    default: return SAY(engine, "no consent: %s", or_unread(cause->member.consent.problem));
    }
}

static const char *describe(struct engine *engine, struct held held) {
    const char *name = host_name(engine, held.host->id);
    const struct quorum *quorum = held.veto.quorum;
    if (held.veto.hold == HOLD_STARTING)
        return SAY(engine,
                   held.host->startup.is_moving
                       ? "%s is still starting: its warmup.progress moves"
                       : "%s may be starting: watching its warmup.progress",
                   name);
    return SAY(engine, "%s holds %s back: %s", group_title(&engine->scratch, quorum->group.name),
               name, describe_cause(engine, held));
}

/* Raises *gravest to the gravest hold on the cell's hosts. Returns whether all of them are held. */
static bool find_gravest(const struct engine *engine, const struct cell_run *cell,
                         struct held *gravest) {
    bool are_all_held = true;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        if (!counts_as(host, TALLY_TO_DO)) continue;
        const struct veto veto = quorums_find_veto(engine, host, true);
        are_all_held &= veto.hold > HOLD_UNASKED;
        if (veto.hold > gravest->veto.hold) *gravest = (struct held){host, veto};
        if (veto.hold >= HOLD_AT_ONCE && engine->count[TALLY_IN_FLIGHT] > 0) return false;
    }
    return are_all_held;
}

const char *cluster_explain(struct engine *engine, const struct cell_run *cell,
                            enum wait_kind *kind) {
    if (!has_cluster(engine) && !engine->settings->has_progress) return NULL;
    struct held held = {0};
    (void)find_gravest(engine, cell, &held);
    if (!held.host) return NULL;
    *kind = held.veto.hold == HOLD_STARTING ? WAIT_WARMUP : WAIT_CLUSTER;
    return describe(engine, held);
}

/* What to do about a hold that time will not lift, or NULL for one that it may. */
static const char *find_advice(struct held held) {
    const struct host_run *cause = find_cause(held);
    if (held.veto.hold == HOLD_UNPLACED && is_failing(cause)) return BRING_IT_BACK;
    switch (held.veto.hold) {
    case HOLD_NO_CONSENT:
    case HOLD_NEED:
    case HOLD_AT_ONCE: return cause->health.probes == VERDICT_PASS ? NULL : BRING_IT_BACK;
    case HOLD_NOT_FIRST: return "Start that member, or recover in a new run that selects it.";
    case HOLD_NO_POSITION:
        if (member_is_down(cause) && cause->member.has_position.verdict == VERDICT_UNREAD)
            return NULL;
        return "Find out how far that member's data goes, so that cluster.position gives it; or "
               "start the furthest member by hand. Then resume.";
    case HOLD_NO_ANSWER:
        return "Check the probes' addresses and ports: relight check PLAN --live. If the cluster "
               "is stopped, end this run with relight abort PLAN and then: relight recover PLAN";
    case HOLD_TOO_SMALL:
        return "Lower cluster.need, add members, or take those that have left the cluster out of "
               "the inventory.";
    case HOLD_NO_LEADER:
    case HOLD_TWO_LEADERS:
    case HOLD_NO_ROLE:
    case HOLD_UNPLACED: return "See what each member says: relight check PLAN --live";
    default: return NULL;
    }
}

void cluster_halt_if_stuck(struct engine *engine) {
    struct quorums *quorums = engine->quorums;
    if (!has_cluster(engine) || is_ending(engine)) return;
    if (engine->count[TALLY_IN_FLIGHT] > 0 || engine->hindrance != WAIT_NOTHING) {
        quorums->stuck_since_ms = 0;
        return;
    }
    if (!run_await(engine, quorums->reviewed_ms + poll_ms(engine))) return;
    quorums->reviewed_ms = engine->now_ms;
    struct held held = {0};
    bool are_all_held = true;
    for (cell_id id = 0; id < engine->cell_count; id++) {
        if (engine->cells[id].phase == CELL_ACTIVE)
            are_all_held &= find_gravest(engine, &engine->cells[id], &held);
    }
    const char *advice = are_all_held && held.host ? find_advice(held) : NULL;
    if (!advice || quorums->stuck_since_ms == 0)
        quorums->stuck_since_ms = advice ? engine->now_ms : 0;
    if (advice && engine->now_ms >= quorums->stuck_since_ms + STUCK_POLLS * poll_ms(engine))
        halt_after_flight(engine, describe(engine, held), advice);
}

const char *cluster_find_shortfall(struct engine *engine) {
    for (size_t at = 0; at < engine->quorums->count && !engine->policy.stops_hosts; at++) {
        const struct quorum *quorum = engine->quorums->items[at];
        const uint32_t need = quorum_need(engine, quorum);
        const struct host_run *out = find_member(quorum, VOTE_OUT, NULL);
        if (quorum->count[VOTE_IN_SYNC] >= need || !out) continue;
        for (uint32_t index = 0; index < quorum->group.size; index++) {
            if (quorum->members[index]->setup->is_selected)
                return SAY(engine, "%s has %u members in sync, and needs %u (%s)",
                           group_title(&engine->scratch, quorum->group.name),
                           quorum->count[VOTE_IN_SYNC], need, describe_absence(engine, out));
        }
    }
    return NULL;
}

static bool is_straggler(const struct host_run *host) {
    return host->setup->is_selected && votes_as(host, VOTE_OUT) && !is_in(host, HOSTS_DROPPED) &&
           !is_in_flight(host) && host->health.probes == VERDICT_PASS;
}

bool cluster_awaits_stragglers(struct engine *engine) {
    if (!engine->policy.is_recovery || !engine->kept->has_touched_a_host) return false;
    const int64_t patience_ms = ms_min(rejoin_ms(engine), engine->settings->pace.stall_ms / 2);
    for (host_id id = 0; id < engine->quorums->all.group.size; id++) {
        if (is_straggler(&engine->hosts[id]))
            return !run_await(engine, engine->progress_ms + patience_ms);
    }
    return false;
}

/* With a member missing, the cluster's health may never hold, and the ending names that member. */
static bool owes_last_word(const struct engine *engine) {
    const struct quorum *all = &engine->quorums->all;
    return engine->settings->cluster.has_health_test && !engine->policy.stops_hosts &&
           engine->count[TALLY_FAILED] == 0 && all->count[VOTE_IN_SYNC] > 0 &&
           (all->count[VOTE_OUT] == 0 || engine->quorums->last_word.asked);
}

bool cluster_awaits_health(struct engine *engine) {
    struct last_word *word = &engine->quorums->last_word;
    if (!owes_last_word(engine)) return false;
    const struct quorum *all = &engine->quorums->all;
    if (!word->asked || word->serial < all->changed_serial) {
        word->asked = &engine->hosts[find_member(all, VOTE_IN_SYNC, NULL)->id];
        word->serial = engine->serial;
        word->health.verdict = VERDICT_UNREAD;
        looks_ask_now(engine, word->asked);
    }
    const bool is_read =
        word->asked->health.serial > word->serial && word->health.verdict != VERDICT_UNREAD;
    if (is_read && word->health.verdict == VERDICT_PASS) return false;
    if (is_read && !engine->kept->has_touched_a_host) {
        outbox_warn(engine, NULL, cluster_explain_health(engine));
        return false;
    }
    looks_ask(engine, word->asked, word->asked->health.at_ms + poll_ms(engine));
    return true;
}

const char *cluster_explain_health(struct engine *engine) {
    const struct last_word *word = &engine->quorums->last_word;
    if (!word->asked || !verdict_is_bad(word->health.verdict)) return NULL;
    return SAY(engine, "the members are up, but the cluster is not well: %s",
               or_unread(word->health.problem));
}

void cluster_warn_of_stragglers(struct engine *engine) {
    const uint32_t size = engine->quorums->all.group.size;
    const char **names = (const char **)arena_new(&engine->scratch, size, sizeof *names);
    size_t count = 0;
    for (host_id id = 0; id < size; id++) {
        if (is_straggler(&engine->hosts[id])) names[count++] = host_name(engine, id);
    }
    if (count > 0)
        outbox_warn(
            engine, NULL,
            SAY(engine, "not in sync when the run ended: %s", outbox_fold(engine, names, count)));
}
