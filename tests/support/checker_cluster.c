/* checker_cluster.c: the rules for hosts that hold data or votes. */
#include "sim/replicas.h"
#include "tests/support/checker_state.h"

static bool is_recent(const struct checker *checker, int64_t time_ms) {
    return time_ms > 0 && check_now_ms(checker) <= time_ms + poll_blindness_ms(checker);
}

/* When the run last called a member of the group that has since come back. */
static int64_t last_call_ms(const struct checker *checker, const struct replica_group *group) {
    int64_t time_ms = checker->awake_ms;
    for (const struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
        const struct watched_host *host = &checker->hosts[it->host->id];
        if (!is_mid_restart(host->journal.state)) time_ms = ms_max(time_ms, host->did.called_ms);
    }
    return time_ms;
}

/* It is in sync, or fell out too lately to be seen; and it has been read since the last call. */
static bool counts_in_group(const struct checker *checker, const struct replica *replica) {
    const struct watched_host *host = &checker->hosts[replica->host->id];
    const bool may_seem_so = host->seen.worked && is_recent(checker, host->truth->unwell_ms);
    return (replica->is_in_sync || may_seem_so) && !host->did.is_calling &&
           host->seen.looked_ms >= last_call_ms(checker, replica->group);
}

static void check_group(struct checker *checker, const struct watched_host *host,
                        const struct replica *own) {
    const struct replica_group *group = own->group;
    uint32_t staying = 0, out = 0;
    for (const struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
        if (it == own) continue;
        const bool counts = counts_in_group(checker, it);
        staying += counts;
        out += !counts && checker->hosts[it->host->id].journal.absence != ABSENCE_RETIRED;
    }
    if (staying < group->need)
        checker_fail(checker, RULE_QUORUM, host, "is stopped with %u others in sync, of %u needed",
                     staying, group->need);
    if (host->seen.worked && out >= checker->settings->cluster.at_once)
        checker_fail(checker, RULE_QUORUM, host, "is stopped with %u of its group out", out);
}

static void check_founding(struct checker *checker, const struct watched_host *host) {
    const struct world_member *member = &host->truth->member;
    for (uint32_t index = 0; index < member->replica_count; index++) {
        const struct replica_group *group = member->replicas[index]->group;
        for (const struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
            const struct world_host *other = it->host;
            const bool runs = other->phase != PROCESS_DOWN && !is_recent(checker, other->booted_ms);
            if (other != host->truth && (runs || other->member.founds))
                checker_fail(checker, RULE_QUORUM, host, "founds a group that has begun already");
        }
    }
}

void check_member_call(struct checker *checker, const struct action *action) {
    const struct watched_host *host = &checker->hosts[action->ticket.host];
    const struct world_host *truth = host->truth;
    if (action->ticket.kind == ACTION_RESTART && action->restart.founds)
        check_founding(checker, host);
    const bool has_just_started = host->seen.is_refusing && is_recent(checker, truth->booted_ms);
    if (truth->phase == PROCESS_DOWN || has_just_started ||
        (host->is_called_broken && !host->seen.worked))
        return;
    if (checker->settings->has_progress && truth->phase == PROCESS_BUILDING &&
        truth->ailment == AILMENT_NONE && !is_recent(checker, truth->booted_ms))
        checker_fail(checker, RULE_QUORUM, host, "is stopped while it replays its log");
    for (uint32_t index = 0; index < truth->member.replica_count; index++)
        check_group(checker, host, truth->member.replicas[index]);
    if (checker->settings->cluster.handover_ms > 0 && replicas_leads(truth) &&
        !is_recent(checker, truth->member.elected_ms))
        checker_fail(checker, RULE_QUORUM, host, "is stopped while it leads");
}

void check_handover(struct checker *checker, const struct action *action) {
    const struct watched_host *successor = &checker->hosts[action->ticket.index];
    if (!successor->seen.worked && !successor->truth->works)
        checker_fail(checker, RULE_QUORUM, successor, "is to lead, but is not in sync");
}

/* A fault that strikes between the last reading and the call can cost writes whatever is done. */
void check_writes(struct checker *checker) {
    const struct world *world = checker->world;
    if (world->cluster.lost_to_calls == checker->excused_writes) return;
    for (size_t index = 0; index < world->model->fault_count; index++) {
        if (is_recent(checker, world->start_ms + world->model->faults[index].at_ms))
            checker->excused_writes = world->cluster.lost_to_calls;
    }
    if (world->cluster.lost_to_calls > checker->excused_writes)
        checker_fail(checker, RULE_WRITES, NULL, "has lost writes that were acknowledged");
}

bool is_missed_member(const struct checker *checker, const struct watched_host *host) {
    const struct world_member *member = &host->truth->member;
    if (!host->seen.is_refusing || member->replica_count == 0) return false;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        if (checker->hosts[id].seen.looked_ms < ms_max(1, checker->awake_ms)) return true;
    }
    /* A stopped host does not say which groups it is in, so any may miss it. */
    if (checker->settings->cluster.reads_groups) return true;
    for (uint32_t index = 0; index < member->replica_count; index++) {
        const struct replica_group *group = member->replicas[index]->group;
        uint32_t in_sync = 0;
        for (const struct replica *it = group->replicas; it < group->replicas + group->size; it++) {
            const struct watched_host *other = &checker->hosts[it->host->id];
            in_sync += other->seen.worked && other->seen.bad_looks == 0 &&
                       other->journal.state != HOST_WARM && !is_mid_restart(other->journal.state);
        }
        if (in_sync < group->need) return true;
    }
    return false;
}
