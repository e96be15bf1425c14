/* policy.h: the safety decisions that surround a run. Pure: no I/O and no clock. */
#pragma once

#include "journal/store.h"
#include "live/lock/holder.h"
#include "model/adapter.h"
#include "model/run.h"
#include "run/request.h"

enum first_step { FIRST_BEGIN, FIRST_REFUSE, FIRST_RESUME, FIRST_ABORT };

/* What a new run does about the last. One that has left for another machine is not ours to end. */
enum first_step policy_first_step(struct run_ending last, bool has_left, enum if_unfinished wish);
/* Whether the new run may begin, now that the first step has ended so. */
bool policy_may_follow(enum first_step step, enum run_outcome outcome, bool was_interrupted);

/* Refuses a plan other than the one that the request expects. */
int policy_check_plan(const struct run_request *request, const char *digest, struct error *err);
/* Likewise for the run. */
int policy_check_run(const struct run_request *request, const char *digest, struct error *err);
/* Whether an unfinished run does to its hosts all that the new one would. */
bool policy_is_same_command(const struct run_setup *unfinished, enum run_mode mode,
                            const struct run_request *request);
/* Refuses to finish, in passing, a run that may do what the request rules out. */
int policy_check_unattended(const struct run_setup *unfinished, const struct run_request *request,
                            struct error *err);
/* Refuses to go without the lease unless the request says why. */
int policy_check_lease(const struct run_request *request, struct error *err);

/* Whether the run is refused when no balancer has this host. */
bool policy_needs_server(const struct run_setup *setup, host_id host, bool is_resumed);
/* Whether the run is refused when the floor leaves it no host to take out. */
bool policy_needs_room_above_floor(enum run_mode mode, bool is_resumed);

/* Whether a host that has left the inventory still counts as one of the fleet. Whoever takes it out
 * of the balancer says that it does not. */
bool policy_keeps_missing_host(enum departure departure, enum custody custody,
                               const struct server_view *view);
/* Whether such a host is selected, if the selection matches it. */
bool policy_selects_missing_host(enum departure departure, bool recovers,
                                 const struct selection *selection);

/* The deadline of a resumed run, or 0 for none. */
int64_t policy_finish_by_ms(int64_t asked_ms, int64_t inherited_ms, struct run_ending ending,
                            int64_t now_ms);

enum claim {
    CLAIM_TAKE,
    CLAIM_KEEP_OURS, /* The same take-over again: the journal here is the newer. */
    CLAIM_REFUSE,
};

/* What to do with a journal that is to be taken over. successor is whoever has marked it as taken,
 * or NULL. has_own_copy: the state folder has that run, and nobody has taken it from there. */
enum claim policy_claim(const struct holder *successor, const struct holder *self,
                        bool has_own_copy);

struct silent_controller {
    struct run_ending ending;
    int64_t last_record_ms; /* By its own clock. */
    int64_t lease_ttl_ms;
    int64_t longest_call_ms;
};

/* How long whoever takes a run over waits for the calls that its last controller may have begun. */
int64_t policy_takeover_wait_ms(struct silent_controller before, int64_t now_ms);
