/* checker.h: judges a simulated run by the rules that every run must obey.
 * It shares no code or state with the engine. It knows the model's truth, the readings that the
 * model handed over, the actions that came back and the journal. */
#pragma once

#include "sim/world.h"

enum rule {
    RULE_NONE,
    RULE_FLOOR,
    RULE_DRAIN,
    RULE_PROOF,
    RULE_WARM,
    RULE_UNKNOWN,
    RULE_STOP,
    RULE_JOURNAL,
    RULE_LEFT_OUT,
    RULE_LOAD,
    RULE_SELECTION,
    RULE_BATCH,
    RULE_CANARY,
    RULE_SOAK,
    RULE_RATE,
    RULE_CELLS,
    RULE_SHARE,
    RULE_HEADROOM,
    RULE_RESULT,
    RULE_REPLAY,
    RULE_WITNESS,
    RULE_COMMON_CAUSE,
    RULE_LEAST_DRASTIC,
    RULE_UNDO,
    RULE_HOOKS,
    RULE_BACKENDS,
    RULE_GROUPS,
    RULE_CLIENTS,
    RULE_NO_HARM,
    RULE_QUORUM,
    RULE_WRITES,
    RULE_COUNT,
};

extern const char *const rule_names[RULE_COUNT];

struct violation {
    enum rule rule; /* RULE_NONE while there has been none. */
    int64_t time_ms;
    const char *kind; /* The text's format, which all violations of one kind share. */
    char text[256];
};

struct checker;

/* For one run, which may outlive many controllers. Borrows all three. */
struct checker *checker_new(const struct world *world, const struct engine_settings *settings,
                            const struct run_setup *setup);
/* To show what one rule catches by itself. */
void checker_judge_only(struct checker *checker, enum rule rule);
/* Each event as the model made it, and each action before the model gets it. */
void checker_note_event(struct checker *checker, const struct event *event);
void checker_note_action(struct checker *checker, const struct action *action);
/* A restart or stop that was noted when it was decided on is sent only now. */
void checker_note_release(struct checker *checker, const struct action *action);
void checker_note_resume(struct checker *checker, struct take_up take_up);
/* The journal does not give back the state that the engine has. */
void checker_note_drift(struct checker *checker, const char *difference);
/* The run has not ended, though it has had all the time that it could need. */
void checker_note_overrun(struct checker *checker);
/* The first one. */
const struct violation *checker_violation(const struct checker *checker);
void checker_free(struct checker *checker);
