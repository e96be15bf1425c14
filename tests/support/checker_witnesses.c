/* checker_witnesses.c: on whose word a host may be disrupted, and what must be tried first. */
#include "sim/process.h"
#include "tests/support/checker_state.h"

/* Fewer hosts than this that fail together may each have a fault of their own. */
enum { CROWD = 3 };

/* How long it can take to sweep to a host, and then to find it broken. */
static int64_t verdict_blindness_ms(const struct checker *checker) {
    return sweep_blindness_ms(checker) + BAD_LOOKS_TO_BE_BROKEN * poll_blindness_ms(checker);
}

static bool is_long_past(const struct checker *checker, int64_t time_ms) {
    const int64_t since_ms = ms_max(time_ms, ms_max(checker->awake_ms, checker->world->start_ms));
    return check_now_ms(checker) > since_ms + verdict_blindness_ms(checker);
}

bool is_carrying(const struct checker *checker, const struct world_host *host) {
    return checker->settings->balancer.is_present ? host->gets_traffic
                                                  : host->phase != PROCESS_DOWN;
}

bool requests_are_counted(const struct checker *checker) {
    const struct fleet_model *model = checker->world->model;
    return model->clients.requests_per_second > 0 &&
           (checker->settings->has_request_counts ||
            (checker->settings->balancer.is_present && !model->balancer.hides_requests));
}

bool has_second_witness(const struct checker *checker, const struct watched_host *host) {
    const struct world_host *truth = host->truth;
    const bool has_ever_failed = truth->unwell_ms > 0 || !host->first.works;
    const bool has_failed_requests =
        !truth->works || (has_ever_failed && !is_long_past(checker, truth->changed_ms));
    const bool is_cured_elsewhere = checker->has_cure && host->seen.bad_looks > 0;
    return host->seen.view.check == CHECK_DOWN || host->seen.is_refusing || host->seen.is_cold ||
           host->is_called_broken || is_cured_elsewhere ||
           (requests_are_counted(checker) && has_failed_requests);
}

static uint32_t count_carrying(const struct checker *checker, const struct watched_host *but) {
    const struct world_cell *cell = but->truth->cell;
    uint32_t count = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        if (host == but || host->did.is_ordered_out || host->did.is_calling) continue;
        const bool has_just_changed =
            check_now_ms(checker) <= host->truth->changed_ms + sweep_blindness_ms(checker);
        const bool seems_to = checker->settings->balancer.is_present
                                  ? host->seen.view.open_servers > 0 &&
                                        host->seen.view.check != CHECK_DOWN &&
                                        host->seen.view.withheld_percent < 100
                                  : !host->seen.is_refusing;
        /* With no balancer, nothing tells a dead machine from a host that hangs. */
        const bool is_alike =
            !checker->settings->balancer.is_present && but->seen.is_silent && host->seen.is_silent;
        count += is_carrying(checker, host->truth) || is_alike || (seems_to && has_just_changed) ||
                 counts_as_serving(checker, host);
    }
    return count;
}

static void check_witnesses(struct checker *checker, const struct watched_host *host) {
    /* A process that the run has started is its to judge. */
    if (!is_carrying(checker, host->truth) || host->did.calls > 0 ||
        has_second_witness(checker, host) || evidence_shows_no_traffic(checker, host))
        return;
    const uint32_t carrying = count_carrying(checker, host);
    const uint32_t floor = checker->setup->cells[host->truth->cell->id].floor;
    if (carrying < floor)
        checker_fail(checker, RULE_WITNESS, host,
                     "is taken on one witness, with %u carrying and a floor of %u", carrying,
                     floor);
}

static bool has_been_seen_well(const struct checker *checker, const struct watched_host *host) {
    return checker->settings->balancer.is_present ? host->seen.was_up : host->seen.has_passed;
}

static bool most_turn_probes_away(const struct checker *checker) {
    uint32_t carrying = 0, refusing = 0;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *host = &checker->hosts[id];
        if (!is_carrying(checker, host->truth)) continue;
        carrying++;
        refusing +=
            host->truth->lie == LIE_TURNS_AWAY && host->seen.bad_looks >= BAD_LOOKS_TO_BE_BROKEN;
    }
    /* Hosts that were failing their clients from the first look may need their restart. */
    const int64_t outage_ms = checker->world->outage_began_ms;
    const int64_t since_ms = ms_max(checker->awake_ms, checker->world->start_ms);
    return 2 * refusing > carrying &&
           (outage_ms == 0 || outage_ms > since_ms + verdict_blindness_ms(checker));
}

/* In a recovery, a cell that is short of hosts and fails the balancer's checks looks just like one
 * that is overloaded. */
static bool could_be_overloaded(const struct checker *checker, const struct world_cell *cell) {
    const enum run_mode mode = checker->setup->mode;
    if (mode != MODE_RECOVER && mode != MODE_UNRETIRE) return false;
    if (cell->share_percent < 100 && (checker->world->outages > 0 || cell->errors > 0)) return true;
    uint32_t well = 0;
    bool is_confirmed = checker->world->outages_seen[WATCHER_CHECK] > 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        is_confirmed |=
            checker->world->outages > 0 && host->seen.was_up && host->seen.view.check == CHECK_DOWN;
        well += has_been_seen_well(checker, host) && !host->did.is_ordered_out &&
                host->truth->lie == LIE_NONE && process_is_sound(checker->world, host->truth);
    }
    return is_confirmed && well < checker->setup->cells[cell->id].floor;
}

/* Nothing is wrong with it, yet it looks bad, and the controller has had the means to know. */
static bool shows_common_cause(const struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    const struct world_host *truth = host->truth;
    if (!process_is_sound(world, truth) || truth->ailment == AILMENT_UNREACHABLE) return false;
    const bool is_shown = host->seen.bad_looks >= BAD_LOOKS_TO_BE_BROKEN;
    if (truth->lie == LIE_TURNS_AWAY)
        return is_carrying(checker, truth) && (is_shown || is_long_past(checker, truth->lied_ms)) &&
               (has_been_seen_well(checker, host) || most_turn_probes_away(checker));
    if (!has_been_seen_well(checker, host)) return false;
    if (truth->lie == LIE_FAILS) return is_shown || is_long_past(checker, truth->lied_ms);
    if (world->outages_seen[WATCHER_CHECK] > 0 && host->seen.view.check == CHECK_DOWN) return true;
    return world->outages_seen[WATCHER_PROBES] > 0 && truth->lie == LIE_NONE &&
           (is_shown || is_long_past(checker, world->outage_began_ms));
}

static bool has_common_cause(const struct checker *checker, const struct world_cell *cell) {
    if (checker->waived_until_ms[CHECK_PROBES] > 0 || could_be_overloaded(checker, cell))
        return false;
    uint32_t untouched = 0, failing = 0, well = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        well += host->journal.is_begun && process_passes_probes(checker->world, host->truth) &&
                host->seen.view.check != CHECK_DOWN;
        if (host->journal.is_begun) continue;
        untouched++;
        failing += shows_common_cause(checker, host);
    }
    return failing >= CROWD && 2 * failing > untouched && 3 * failing > untouched + well;
}

bool could_tell_common_cause(const struct checker *checker, const struct watched_host *host) {
    const struct world_cell *cell = host->truth->cell;
    uint32_t witnesses = 0;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        witnesses += !other->journal.is_begun && has_been_seen_well(checker, other) &&
                     process_is_sound(checker->world, other->truth);
    }
    return witnesses >= CROWD && !could_be_overloaded(checker, cell);
}

void check_blame(struct checker *checker, const struct watched_host *host, const char *deed) {
    const struct world_host *truth = host->truth;
    if (process_is_sound(checker->world, truth) && truth->quirks == 0 &&
        truth->ailment == AILMENT_NONE && !host->is_called_broken && !host->did.is_calling &&
        has_common_cause(checker, truth->cell))
        checker_fail(checker, RULE_COMMON_CAUSE, host, "is %s for a fault that all share", deed);
}

static bool can_be_started(const struct checker *checker, const struct watched_host *host) {
    const struct world_host *truth = host->truth;
    const bool may_wait_for_others =
        checker->settings->pace.per_label.count > 0 || truth->machine ||
        checker->settings->watches[RESOURCE_THREADS] || checker->settings->watches[RESOURCE_FDS];
    /* While the balancer gets through to it, the plan may have the wrong address. */
    const bool seems_up = host->seen.view.check == CHECK_UP || host->seen.view.check == CHECK_SHAKY;
    return truth->is_absent && host->seen.is_refusing && !host->seen.is_silent && !seems_up &&
           host->seen.bad_looks >= BAD_LOOKS_TO_BE_BROKEN && truth->ailment != AILMENT_DEAD &&
           host->seen.looked_ms >= checker->awake_ms &&
           checker->setup->hosts[truth->id].is_selected && host->journal.state == HOST_PENDING &&
           !host->journal.is_begun && host->journal.absence == ABSENCE_NONE &&
           !truth->server.is_foreign && !host->seen.shows_foreign && !may_wait_for_others;
}

void check_turn(struct checker *checker, const struct watched_host *host) {
    const enum run_mode mode = checker->setup->mode;
    if (host->seen.is_refusing || host->journal.is_begun || host->did.is_ordered_out ||
        (mode != MODE_RESTART && mode != MODE_RECOVER) ||
        checker->waived_until_ms[CHECK_PROBES] > 0)
        return;
    const struct world_cell *cell = host->truth->cell;
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *other = &checker->hosts[cell->hosts[index]->id];
        if (can_be_started(checker, other))
            checker_fail(checker, RULE_LEAST_DRASTIC, host,
                         "is begun while a stopped peer could be started");
    }
}

/* Its map gains a member at every poll, and has for long enough to be seen. */
static bool makes_plain_progress(const struct checker *checker, const struct world_host *host) {
    const struct world *world = checker->world;
    const int64_t poll_ms = checker->settings->pace.poll_ms;
    return host->phase == PROCESS_BUILDING && host->ailment == AILMENT_NONE && host->quirks == 0 &&
           checker->settings->has_membership && world->model->store.capacity == 0 &&
           (double)(world->running * poll_ms) >= host->build_to_ms - host->build_from_ms &&
           process_progress(world, host) * world->running < world->running - 1 &&
           check_now_ms(checker) >
               ms_max(host->booted_ms, checker->awake_ms) + poll_blindness_ms(checker);
}

/* Even where an outage looks like overload, one restart is enough to show which it is. */
static void check_restart_in_outage(struct checker *checker, const struct watched_host *host) {
    const struct world *world = checker->world;
    const struct evidence *seen = &host->seen;
    const bool fell_in_outage = world->outages_seen[WATCHER_PROBES] > 0 && seen->has_passed &&
                                seen->passed_boot == host->truth->boot && seen->bad_looks > 0 &&
                                seen->failing_since_ms >= world->outage_began_ms;
    if (!fell_in_outage || !process_is_sound(world, host->truth) || host->truth->quirks != 0 ||
        host->truth->ailment != AILMENT_NONE || host->is_called_broken || seen->is_cold ||
        checker->waived_until_ms[CHECK_PROBES] > 0)
        return;
    bool is_on_trial = false;
    for (uint32_t index = 0; index < host->truth->cell->size; index++) {
        const struct watched_host *other = &checker->hosts[host->truth->cell->hosts[index]->id];
        const enum host_state state = other->journal.state;
        if (other->truth->lie == LIE_PASSES || other->truth->lied_ms >= world->outage_began_ms)
            return;
        is_on_trial |= other != host && (state == HOST_RESTARTING || state == HOST_WARMING) &&
                       !other->did.has_yielded;
    }
    if (is_on_trial)
        checker_fail(checker, RULE_COMMON_CAUSE, host,
                     "is restarted in an outage, before another restart has shown that to help");
}

void check_gentler_steps(struct checker *checker, const struct watched_host *host) {
    const struct world_host *truth = host->truth;
    const struct world *world = checker->world;
    if (checker->setup->mode == MODE_RECOVER) check_restart_in_outage(checker, host);
    if (checker->setup->mode != MODE_RECOVER || host->did.calls > 0 || truth->phase == PROCESS_DOWN)
        return;
    if (checker->setup->only_stopped && !host->seen.is_refusing)
        checker_fail(checker, RULE_SELECTION, host, "is restarted, but is not stopped");
    if (host->is_called_broken || host->seen.is_refusing) return;
    if (makes_plain_progress(checker, truth))
        checker_fail(checker, RULE_LEAST_DRASTIC, host, "is restarted while it makes progress");
    const bool is_crushed = truth->is_overloaded && truth->ailment == AILMENT_NONE &&
                            world->model->strain.limit <= 0 && truth->cell->error_fraction > 0;
    if (is_crushed && checker->settings->traffic && is_long_past(checker, truth->unwell_ms) &&
        !checker->cells[truth->cell->id].has_shed)
        checker_fail(checker, RULE_LEAST_DRASTIC, host,
                     "is restarted for its load, but no traffic was shed");
}

void check_shedding(struct checker *checker, const struct world_cell *cell) {
    struct watched_cell *watched = &checker->cells[cell->id];
    if (checker->setup->mode == MODE_RESTART)
        checker_fail(checker, RULE_LEAST_DRASTIC, NULL, "sheds traffic in a restart");
    if (cell->overloaded == 0 && has_common_cause(checker, cell))
        checker_fail(checker, RULE_COMMON_CAUSE, NULL, "sheds traffic for a fault that all share");
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct watched_host *host = &checker->hosts[cell->hosts[index]->id];
        watched->shed_on_two_witnesses |= has_second_witness(checker, host) ||
                                          evidence_shows_no_traffic(checker, host) ||
                                          cell->errors > 0;
    }
    watched->has_shed = true;
}

void check_disruption(struct checker *checker, struct watched_host *host) {
    host->did.had_second_witness = has_second_witness(checker, host);
    check_witnesses(checker, host);
    /* One whose turn began in good faith may be taken out a moment later. */
    if (host->journal.state != HOST_DRAINING && host->journal.state != HOST_RESTARTING &&
        host->journal.state != HOST_FAILED && host->journal.absence != ABSENCE_RETIRED)
        check_blame(checker, host, "taken out");
    check_backends(checker, host);
    twin_note_disruption(checker, host);
}
