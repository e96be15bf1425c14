#include "run/site/site_selection.h"

#include "plan/canonical.h"
#include "run/selection.h"

/* Among several fleets, one may have no host that the flags select. */
static int select_hosts(struct site_session *session, struct error *err) {
    bool has_any = false;
    for (uint32_t i = 0; i < session->count; i++) {
        struct member_fleet *member = &session->members[i];
        struct session *own = SESSION_OF(member);
        if (member->is_chosen && member->has_hosts && selection_apply(own, err) != 0) {
            if (!selection_is_empty(own)) return member_blame(member, err);
            member->is_chosen = false;
        }
        has_any |= member->is_chosen;
    }
    return has_any ? 0 : -1;
}

int site_selection_load(struct site_session *session, enum run_mode mode, const char *command,
                        struct error *err) {
    const struct run_request *request = session->request;
    const bool recovers = mode == MODE_RECOVER;
    const bool may_be_down = recovers && request->assumed_down.count == 0;
    const struct inventory_wish wish = {true, true, recovers,
                                        may_be_down ? EXCUSE_DEPENDENTS : EXCUSE_NO_FLEET};
    if (site_session_load_plans(session, request->fleets, request->overrides, command, err) != 0 ||
        site_session_load_hosts(session, wish, err) != 0)
        return -1;
    return select_hosts(session, err);
}

const char *site_run_digest(struct site_session *session, const char *digests) {
    const char *const lines[] = {session->digest, digests};
    return canonical_digest(&session->arena, (struct text_list){lines, COUNT_OF(lines)});
}
