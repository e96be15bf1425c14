/* acquaintance.h: what is known of one host from earlier looks and from the run's facts, where a
 * later look cannot be judged without it. Pure. */
#pragma once

#include "model/fact.h"
#include "model/run.h"
#include "observe/roster.h"

enum presence {
    PRESENCE_UNSEEN,
    PRESENCE_ALIVE,
    PRESENCE_STOPPED, /* It refuses connections. */
    PRESENCE_SILENT,  /* No sign of life, which may be a fault on our side. */
};

enum renewal {
    RENEWAL_NONE,
    RENEWAL_CALLED_FOR, /* The process that answers may be the old one or the new. */
    RENEWAL_DONE,
};

/* A zeroed one is a host of which nothing is known. */
struct acquaintance {
    enum presence presence;
    bool has_lived; /* Some look found it alive. */
    int64_t seen_ms;
    int64_t back_ms; /* When it last came back; 0 if it was never seen away. */

    enum host_state state;
    bool is_retired;
    bool is_to_recover; /* The run starts it if it is stopped. */
    enum renewal renewal;
    char *old_identity;
    bool owes_whole_map; /* The run gave it a new process, which is not yet warm. */
};

void acquaintance_note_custody(struct acquaintance *host, enum custody custody);
/* After acquaintance_note_custody. */
void acquaintance_note_selection(struct acquaintance *host, enum run_mode mode);
void acquaintance_note_fact(struct acquaintance *host, const struct fact *fact, int64_t now_ms);
void acquaintance_note_presence(struct acquaintance *host, enum presence presence, int64_t now_ms);
void acquaintance_free(struct acquaintance *host);

/* Whether a run started the process that gave this identity, which may be NULL. */
bool acquaintance_is_renewed(const struct acquaintance *host, const char *identity);
/* Whether holder's map may lack member. What came back after settled_ms may still be missed. */
enum excuse acquaintance_excuse(const struct acquaintance *member,
                                const struct acquaintance *holder, int64_t settled_ms);
