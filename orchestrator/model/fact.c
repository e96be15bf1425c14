#include "model/fact.h"

#include "model/cluster.h"

static void copy_text(const char **text, struct arena *arena) {
    if (*text) *text = arena_text(arena, *text);
}

void fact_copy_texts(struct fact *fact, struct arena *arena) {
    copy_text(&fact->reason, arena);
    switch (fact->kind) {
    case FACT_PRIOR:
        copy_text(&fact->prior.memo, arena);
        copy_text(&fact->prior.identity, arena);
        break;
    case FACT_INTENT:
    case FACT_OUTCOME: copy_text(&fact->change.identity, arena); break;
    case FACT_TRANSITION: copy_text(&fact->transition.identity, arena); break;
    case FACT_NEW_PROCESS: copy_text(&fact->process.identity, arena); break;
    case FACT_ABSENCE: copy_text(&fact->absence.memo, arena); break;
    case FACT_MEMBER: fact->member.groups = text_list_copy(fact->member.groups, arena); break;
    case FACT_ACT:
        copy_text(&fact->act.who, arena);
        copy_text(&fact->act.subject, arena);
        break;
    case FACT_SUSPENSION:
        copy_text(&fact->suspension.name, arena);
        copy_text(&fact->suspension.value, arena);
        break;
    case FACT_HALTING:
    case FACT_ENDED: copy_text(&fact->ended.advice, arena); break;
    default: break;
    }
}
