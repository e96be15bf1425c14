/* trial_trace.c: a trial's journal as lines for people. */
#include "model/names.h"
#include "tests/support/trial.h"

static bool is_decision(const struct fact *fact) {
    if (fact->kind == FACT_OUTCOME) return fact->change.outcome != OUTCOME_OK;
    if (fact->kind == FACT_VALVE) return fact->valve.valve != VALVE_RATE;
    return fact->kind != FACT_SAMPLE && fact->kind != FACT_WAITING && fact->kind != FACT_PRIOR &&
           fact->kind != FACT_ABSENCE && fact->kind != FACT_HALTING && fact->kind != FACT_TAKEN_UP;
}

static void add_change(const struct fact *fact, struct text *out) {
    const enum change_kind kind = fact->change.kind;
    text_add(out,
             kind == CHANGE_HOOK ? hook_point_names[fact->change.hook] : change_kind_names[kind]);
    if (kind == CHANGE_SHARE || (kind == CHANGE_SERVE && fact->change.percent < 100))
        text_add_format(out, " %u%%", fact->change.percent);
    if (fact->kind == FACT_OUTCOME)
        text_add_format(out, " is %s", outcome_names[fact->change.outcome]);
}

static void add_substance(const struct fact *fact, struct text *out) {
    switch (fact->kind) {
    case FACT_INTENT:
    case FACT_OUTCOME: add_change(fact, out); break;
    case FACT_TRANSITION:
        text_add_format(out, "-> %s", host_state_names[fact->transition.to]);
        break;
    case FACT_ABSENCE: text_add_format(out, "absence %s", absence_names[fact->absence.by]); break;
    case FACT_VALVE:
        text_add_format(out, "%s %.3g -> %.3g", valve_names[fact->valve.valve], fact->valve.from,
                        fact->valve.to);
        break;
    case FACT_MEMBER: text_add_format(out, "is %s", member_role_names[fact->member.role]); break;
    case FACT_ACT: text_add(out, act_kind_names[fact->act.kind]); break;
    case FACT_SAMPLE:
        text_add_format(out, "%u running, %u serving, %u broken, %u to do", fact->sample.running,
                        fact->sample.serving, fact->sample.broken, fact->sample.to_do);
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
            if (fact->sample.per_peer[resource] >= 0)
                text_add_format(out, ", %.3g %s a peer", fact->sample.per_peer[resource],
                                resource_names[resource]);
        }
        break;
    case FACT_ENDED: text_add(out, run_outcome_names[fact->ended.outcome]); break;
    default: text_add(out, fact_kind_names[fact->kind]); break;
    }
}

static void add_time(const struct trial *trial, int64_t time_ms, struct text *out) {
    text_add_format(out, "[%9.3f] ", (double)(time_ms - trial->world->start_ms) / MS_PER_SECOND);
}

void trial_trace(const struct trial *trial, bool is_full, struct text *out) {
    const struct fleet *fleet = &trial->scenario.fleet;
    const struct scenario_values *values = &trial->scenario.values;
    size_t kill_at = values->kill_at;
    for (size_t index = 0, kills = 0; index < trial->record_count; index++) {
        const struct fact *fact = &trial->journal[index];
        if (kills < trial->kills && index == kill_at) {
            text_add(out, "            the controller is killed, and resumed\n");
            kill_at += values->kill_every;
            kills++;
        }
        if (!is_full && !is_decision(fact)) continue;
        add_time(trial, fact->time_ms, out);
        if (fact->cell != NO_CELL)
            text_add_format(out, "%s ",
                            fact->host != NO_HOST ? fleet->hosts[fact->host].name
                                                  : fleet->cells[fact->cell].name);
        add_substance(fact, out);
        if (fact->reason) text_add_format(out, ": %s", fact->reason);
        text_add_char(out, '\n');
    }
    const struct violation *violation = trial_violation(trial);
    if (violation->rule == RULE_NONE) return;
    add_time(trial, violation->time_ms, out);
    text_add_format(out, "BROKEN RULE, %s: %s\n", rule_names[violation->rule], violation->text);
}
