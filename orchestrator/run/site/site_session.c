#include "run/site/site_session.h"

#include <stdlib.h>

#include "adapters/table.h"
#include "adapters/transport/transport.h"
#include "plan/canonical.h"
#include "run/missing_hosts.h"
#include "run/site/narrowing.h"
#include "run/site/overlaps.h"

int site_session_open(struct site_session *session, const struct run_request *request,
                      const char *command, struct error *err) {
    session->request = request;
    if (fleet_lock_open_to_steer(&session->lock, request, command, err) == 0) return 0;
    /* The loader says better what is wrong. */
    (void)site_plan_load(request->plan_path,
                         site_plan_overrides(&session->arena, request->overrides, true),
                         adapters_all(), &session->plan, err);
    return -1;
}

void site_session_turn_to(const struct site_session *session, const struct member_fleet *member) {
    session->request->turn_to(member ? member->entry->name : NULL);
}

int member_blame(const struct member_fleet *member, struct error *err) {
    return error_locate(err, (struct place){member->entry->name, 0});
}

static int choose(struct site_session *session, struct text_list names, struct error *err) {
    for (uint32_t i = 0; i < session->count; i++) {
        session->members[i].entry = &session->plan->fleets.items[i];
        session->members[i].is_chosen = names.count == 0;
    }
    for (size_t i = 0; i < names.count; i++) {
        const int index = site_plan_find(session->plan, names.items[i], err);
        if (index < 0) return -1;
        session->members[index].is_chosen = true;
    }
    return 0;
}

/* The site has asked, checked the digests and seen to what was unfinished. */
static int open_member(struct site_session *session, struct member_fleet *member,
                       struct text_list overrides, const char *command, struct error *err) {
    struct run_request *request = &member->request;
    *request = *session->request;
    request->plan_path = member->entry->path;
    request->overrides = site_plan_overrides(&session->arena, overrides, false);
    if (!member->is_chosen) {
        request->overrides = site_plan_overrides(&session->arena, request->overrides, true);
        request->selection = (struct selection){0};
        request->broken = request->waivers = request->assumed_down = (struct text_list){0};
    }
    request->fleets = (struct text_list){0};
    request->is_site = false;
    request->is_confirmed = true;
    request->expected_run_digest = request->expected_plan_digest = NULL;
    request->if_unfinished = UNFINISHED_FAILS;
    member->job.is_in_site = true;
    site_session_turn_to(session, member);
    if (fleet_lock_open(&member->job.fleet_lock, request, command, err) != 0)
        return error_locate(err, member->entry->place);
    request->expected_plan_digest = SESSION_OF(member)->plan->digest;
    return 0;
}

static const char *digest_of(struct site_session *session) {
    const char **lines = (const char **)arena_new(&session->arena, session->count, sizeof *lines);
    for (uint32_t i = 0; i < session->count; i++)
        lines[i] = SESSION_OF(&session->members[i])->plan->digest;
    return canonical_digest(&session->arena,
                            text_list_join(&session->arena, session->plan->canonical,
                                           (struct text_list){lines, session->count}));
}

int site_session_load_plans(struct site_session *session, struct text_list names,
                            struct text_list overrides, const char *command, struct error *err) {
    if (site_plan_load(session->request->plan_path,
                       site_plan_overrides(&session->arena, overrides, true), adapters_all(),
                       &session->plan, err) != 0)
        return -1;
    session->count = (uint32_t)session->plan->fleets.count;
    session->members = memory_new(session->count, sizeof *session->members);
    transport_share_descriptors(session->count);
    int rc = choose(session, names, err);
    for (uint32_t i = 0; i < session->count && rc == 0; i++)
        rc = open_member(session, &session->members[i], overrides, command, err);
    site_session_turn_to(session, NULL);
    if (rc == 0) session->digest = digest_of(session);
    return rc;
}

static int read_inventory(struct member_fleet *member, bool is_for_run, bool recovers,
                          struct error *err) {
    struct session *own = SESSION_OF(member);
    int rc = session_load_inventory(own, err);
    if (rc == 0 && is_for_run) missing_hosts_recall(own, recovers);
    if (rc == 0) rc = session_fit_fleet(own, &own->fleet, err);
    member->has_hosts = rc == 0;
    if (rc == 0) return 0;
    fleet_free(&own->fleet);
    own->fleet = (struct fleet){0};
    own->passed_over = (struct text_list){0};
    return -1;
}

/* An inventory may live in a fleet that is down. */
static int try_inventory(struct member_fleet *member, struct inventory_wish wish,
                         struct error *err) {
    const bool is_at_hand = plan_has_inventory_at_hand(SESSION_OF(member)->plan);
    if (!is_at_hand && (!wish.reaches_out || !member->is_chosen)) return 0;
    if (read_inventory(member, wish.is_for_run && member->is_chosen, wish.recovers, err) == 0)
        return 0;
    if (is_at_hand || wish.excused == EXCUSE_NO_FLEET) return -1;
    if (wish.excused == EXCUSE_ANY_FLEET) return 0;
    if (member->entry->needs.count == 0) return -1;
    member->request.say("%s; it is read again once its needs serve", err->cause);
    return 0;
}

int site_session_load_hosts(struct site_session *session, struct inventory_wish wish,
                            struct error *err) {
    int rc = 0;
    for (uint32_t i = 0; i < session->count && rc == 0; i++) {
        site_session_turn_to(session, &session->members[i]);
        if (try_inventory(&session->members[i], wish, err) != 0)
            rc = member_blame(&session->members[i], err);
    }
    site_session_turn_to(session, NULL);
    if (rc != 0 || overlaps_refuse_shared_process(session, err) != 0) return -1;
    return narrowing_apply(session, err);
}

int site_session_load_late(struct site_session *session, struct member_fleet *member,
                           enum run_mode mode, struct error *err) {
    if (read_inventory(member, true, mode == MODE_RECOVER, err) != 0) return -1;
    if (overlaps_refuse_shared_process(session, err) == 0) return 0;
    member->has_hosts = false;
    return -1;
}

void site_session_arrange(struct site_session *session, enum run_mode mode) {
    struct site_fleet *fleets = arena_new(&session->arena, session->count, sizeof *fleets);
    session->site = (struct site){fleets, session->count,
                                  .takes_good_hosts = mode == MODE_RESTART || mode == MODE_RETIRE};
    for (uint32_t i = 0; i < session->count; i++) {
        struct member_fleet *member = &session->members[i];
        member->job.mode = mode;
        fleets[i] = (struct site_fleet){
            .name = member->entry->name,
            .needs = member->entry->needs,
            .patience_ms = plan_pace(SESSION_OF(member)->plan, mode)->stall_ms,
            .phase = member->is_chosen ? FLEET_WAITS : FLEET_IS_ONLY_READ,
        };
    }
    overlaps_find_sharers(session, mode);
}

void site_session_close(struct site_session *session) {
    for (uint32_t i = 0; i < session->count; i++) job_close(&session->members[i].job);
    free(session->members);
    fleet_lock_close(&session->lock);
    site_plan_free(session->plan);
    arena_free(&session->arena);
    *session = (struct site_session){0};
}
