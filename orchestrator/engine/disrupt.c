#include "engine/disrupt.h"

/* An interruption finishes what it has begun; a halt, an abort or a closed guard does not. */
static enum wait_kind find_reason_to_stop(const struct engine *engine,
                                          const struct host_run *host) {
    if (is_ending(engine) && (!is_interrupted(engine) || engine->ending.has_given_up))
        return WAIT_ENDING;
    if (engine->site_hold) return WAIT_SITE;
    /* Until the survey is complete, a guard or the authority may simply not have answered yet. */
    if (!is_surveyed(engine)) return WAIT_NOTHING;
    if (has_common_cause(engine) && !host->health.is_cold) return WAIT_COMMON_CAUSE;
    if (closed_guard(engine, FLOW_STARTS) >= 0) return WAIT_GUARD;
    const bool could_not_return = engine->hindrance == WAIT_AUTHORITY ||
                                  (host->worth != WORTH_NONE && lacks_authority(engine));
    return could_not_return ? WAIT_AUTHORITY : WAIT_NOTHING;
}

struct refusal may_disrupt(const struct engine *engine, const struct host_run *host,
                           enum disruption disruption) {
    enum wait_kind kind = WAIT_NOTHING;
    if (disruption == DISRUPT_BEGIN) kind = is_ending(engine) ? WAIT_ENDING : engine->hindrance;
    if (disruption != DISRUPT_TAKE_OUT && kind == WAIT_NOTHING)
        kind = find_reason_to_stop(engine, host);
    if (disruption == DISRUPT_TAKE_OUT && has_common_cause(engine) && has_fallen_unblamed(host))
        kind = WAIT_COMMON_CAUSE;
    if (kind != WAIT_NOTHING) return (struct refusal){.kind = kind};
    if (disruption != DISRUPT_TAKE_OUT) {
        const struct veto veto = quorums_find_veto(engine, host, disruption == DISRUPT_BEGIN);
        if (veto.hold != HOLD_NONE)
            return (struct refusal){WAIT_FLOOR, &veto.quorum->group, veto.hold};
    }
    struct group *group = groups_find_refusal(host, disruption == DISRUPT_BEGIN);
    /* However many requests it fails, with no server they would all fail. */
    if (!group && disruption == DISRUPT_TAKE_OUT && host->kept->state == HOST_FAILED &&
        host->kept->fails_clients)
        group = groups_find_sole_charge(host);
    return (struct refusal){group ? WAIT_FLOOR : WAIT_NOTHING, group, HOLD_NONE};
}

const char *refusal_text(struct refusal refusal) {
    if (refusal.hold == HOLD_STARTING) return "it may still be starting";
    if (refusal.hold == HOLD_LEADS) return "it has come to lead";
    if (refusal.hold != HOLD_NONE) return "the cluster cannot spare it now";
    switch (refusal.kind) {
    case WAIT_NOTHING: return NULL;
    case WAIT_FLOOR: return "other hosts have gone, so the floor needs it";
    case WAIT_GUARD: return "a guard holds the run";
    case WAIT_AUTHORITY: return "the authority gives no list of members";
    case WAIT_COMMON_CAUSE: return "other hosts have begun to fail together";
    case WAIT_SITE: return "another fleet of the site holds the run";
    case WAIT_ENDING: return "the run is ending";
    default: return "the run is held";
    }
}
