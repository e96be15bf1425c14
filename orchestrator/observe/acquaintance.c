#include "observe/acquaintance.h"

#include <stdlib.h>

void acquaintance_note_custody(struct acquaintance *host, enum custody custody) {
    host->is_retired = custody == CUSTODY_RETIRED;
    /* What an earlier run held out has every gate still to pass. */
    if (custody == CUSTODY_HELD) host->renewal = RENEWAL_DONE;
}

void acquaintance_note_selection(struct acquaintance *host, enum run_mode mode) {
    host->is_to_recover = mode == MODE_UNRETIRE || (mode == MODE_RECOVER && !host->is_retired);
    if (mode == MODE_UNRETIRE) host->is_retired = false;
}

static bool is_on_its_way(const struct acquaintance *host) {
    return host->state == HOST_RESTARTING || host->state == HOST_WARMING;
}

static void note_transition(struct acquaintance *host, enum host_state to, int64_t now_ms) {
    if (is_on_its_way(host)) host->back_ms = now_ms;
    if (host->state == HOST_RESTARTING && to == HOST_WARMING) host->renewal = RENEWAL_DONE;
    if (to > HOST_WARMING) host->owes_whole_map = false;
    host->state = to;
}

static void note_restart(struct acquaintance *host, const struct fact *fact) {
    if (fact->kind == FACT_INTENT) {
        memory_replace(&host->old_identity, fact->change.identity);
        host->renewal = RENEWAL_CALLED_FOR;
        host->owes_whole_map = true;
    } else if (fact->change.outcome != OUTCOME_OK && fact->change.outcome != OUTCOME_UNKNOWN) {
        host->owes_whole_map = false;
        /* With an identity to compare, a call that failed may still prove to have worked. */
        if (!host->old_identity) host->renewal = RENEWAL_NONE;
    }
}

void acquaintance_note_fact(struct acquaintance *host, const struct fact *fact, int64_t now_ms) {
    if (fact->kind == FACT_TRANSITION) note_transition(host, fact->transition.to, now_ms);
    if (fact->kind == FACT_ABSENCE && fact->absence.by == ABSENCE_RETIRED && !host->is_to_recover)
        host->is_retired = true;
    if ((fact->kind == FACT_INTENT || fact->kind == FACT_OUTCOME) &&
        fact->change.kind == CHANGE_RESTART)
        note_restart(host, fact);
}

void acquaintance_note_presence(struct acquaintance *host, enum presence presence, int64_t now_ms) {
    if (presence == PRESENCE_ALIVE && host->presence > PRESENCE_ALIVE) host->back_ms = now_ms;
    host->has_lived |= presence == PRESENCE_ALIVE;
    host->presence = presence;
    host->seen_ms = now_ms;
}

void acquaintance_free(struct acquaintance *host) { free(host->old_identity); }

bool acquaintance_is_renewed(const struct acquaintance *host, const char *identity) {
    if (host->renewal != RENEWAL_CALLED_FOR) return host->renewal == RENEWAL_DONE;
    return !host->old_identity || (identity && !text_equal(identity, host->old_identity));
}

/* A machine that has never answered may be gone for good, so nobody waits for it. */
static bool is_being_brought_back(const struct acquaintance *host) {
    if (is_on_its_way(host)) return host->presence != PRESENCE_SILENT || host->has_lived;
    return host->is_to_recover && host->state < HOST_RESTARTING &&
           host->presence == PRESENCE_STOPPED;
}

enum excuse acquaintance_excuse(const struct acquaintance *member,
                                const struct acquaintance *holder, int64_t settled_ms) {
    if (member == holder) return EXCUSE_NONE;
    if (member->is_retired) return EXCUSE_CERTAIN;
    if (holder->owes_whole_map && is_being_brought_back(member)) return EXCUSE_NONE;
    if (member->presence == PRESENCE_STOPPED) return EXCUSE_CERTAIN;
    if (member->presence == PRESENCE_SILENT) return EXCUSE_LIKELY;
    const bool is_returning =
        is_on_its_way(member) || (member->back_ms > 0 && member->back_ms > settled_ms);
    return is_returning && !holder->owes_whole_map ? EXCUSE_CERTAIN : EXCUSE_NONE;
}
