#include "run/policy.h"

#include "base/units.h"

/* How far two machines' clocks are taken to differ, at most. */
#define CLOCK_SKEW_MS (5 * MS_PER_MINUTE)

enum first_step policy_first_step(struct run_ending last, bool has_left, enum if_unfinished wish) {
    static const enum first_step steps[] = {
        [UNFINISHED_FAILS] = FIRST_REFUSE,
        [UNFINISHED_RESUMES] = FIRST_RESUME,
        [UNFINISHED_ABORTS] = FIRST_ABORT,
    };
    return last.is_unfinished && !has_left ? steps[wish] : FIRST_BEGIN;
}

bool policy_may_follow(enum first_step step, enum run_outcome outcome, bool was_interrupted) {
    return !was_interrupted && outcome == (step == FIRST_ABORT ? RUN_ABORTED : RUN_DONE);
}

int policy_check_plan(const struct run_request *request, const char *digest, struct error *err) {
    const char *expected = request->expected_plan_digest;
    if (!expected || text_equal(expected, digest)) return 0;
    return error_set(err, ERROR_INPUT, "review it again with --dry-run, which gives the digest",
                     "the plan's digest is %s, not the '%s' that --expect-plan names", digest,
                     expected);
}

int policy_check_run(const struct run_request *request, const char *digest, struct error *err) {
    const char *expected = request->expected_run_digest;
    if (!expected || text_equal(expected, digest)) return 0;
    return error_set(err, ERROR_INPUT,
                     "give the flags that the dry run had, or review this run with --dry-run",
                     "this is not the run that --expect-run '%s' names: its plan, command, waivers "
                     "or selected hosts differ",
                     expected);
}

bool policy_is_same_command(const struct run_setup *unfinished, enum run_mode mode,
                            const struct run_request *request) {
    return unfinished->mode == mode && unfinished->only_stopped == request->only_stopped;
}

int policy_check_unattended(const struct run_setup *unfinished, const struct run_request *request,
                            struct error *err) {
    if (!request->only_stopped || unfinished->only_stopped) return 0;
    return error_set(
        err, ERROR_UNFINISHED,
        "close it with --if-unfinished abort, or continue it with `relight resume PLAN`",
        "the unfinished run may restart live processes, which --only stopped rules out");
}

int policy_check_lease(const struct run_request *request, struct error *err) {
    if (!request->goes_without_lease || (request->reason && *request->reason)) return 0;
    return error_set(err, ERROR_INPUT, "add --reason TEXT, for the journal",
                     "--without-lease needs a reason");
}

/* On resume, a host that has lost its server is the engine's to report. */
bool policy_needs_server(const struct run_setup *setup, host_id host, bool is_resumed) {
    const struct run_host *own = &setup->hosts[host];
    return !is_resumed && own->is_selected &&
           (own->custody != CUSTODY_RETIRED || setup->mode == MODE_UNRETIRE);
}

bool policy_needs_room_above_floor(enum run_mode mode, bool is_resumed) {
    return mode == MODE_RESTART && !is_resumed;
}

bool policy_keeps_missing_host(enum departure departure, enum custody custody,
                               const struct server_view *view) {
    if (view->servers == 0) return false;
    if (custody == CUSTODY_HELD) return true;
    /* An entry can expire before the balancer's checks have noticed the death. */
    return view->open_servers > 0 && (departure == DEPARTS_AT_DEATH || view->check == CHECK_DOWN);
}

/* What a person has struck off is not started again unasked. */
bool policy_selects_missing_host(enum departure departure, bool recovers,
                                 const struct selection *selection) {
    return selection->hosts.count > 0 || (recovers && departure == DEPARTS_AT_DEATH);
}

/* A deadline that has passed is why the run stopped; to resume is to set it aside. */
int64_t policy_finish_by_ms(int64_t asked_ms, int64_t inherited_ms, struct run_ending ending,
                            int64_t now_ms) {
    if (asked_ms != 0) return asked_ms;
    return ending.has_ended || inherited_ms <= now_ms ? 0 : inherited_ms;
}

enum claim policy_claim(const struct holder *successor, const struct holder *self,
                        bool has_own_copy) {
    if (!successor) return CLAIM_TAKE;
    if (has_own_copy && text_equal(successor->machine, self->machine)) return CLAIM_KEEP_OURS;
    return *successor->site && text_equal(successor->site, self->site) ? CLAIM_TAKE : CLAIM_REFUSE;
}

/* It may have begun a call at the last moment that its lease allowed. */
int64_t policy_takeover_wait_ms(struct silent_controller before, int64_t now_ms) {
    if (before.ending.has_ended) return 0;
    int64_t quiet_by_ms =
        before.last_record_ms + before.lease_ttl_ms + before.longest_call_ms + CLOCK_SKEW_MS;
    return ms_max(0, ms_min(quiet_by_ms - now_ms, before.longest_call_ms));
}
