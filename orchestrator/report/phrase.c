#include "report/phrase.h"

#include <math.h>

#include "model/names.h"

struct short_text clock_text(int64_t time_ms) {
    struct short_text out;
    text_format(out.text, sizeof out.text, "%.8s", time_text(time_ms).text + sizeof "2020-11-25");
    return out;
}

struct short_text date_text(int64_t time_ms) {
    struct short_text out;
    text_format(out.text, sizeof out.text, "%.10s %s", time_text(time_ms).text,
                clock_text(time_ms).text);
    return out;
}

struct short_text rough_duration_text(int64_t ms) {
    return duration_text((ms + MS_PER_SECOND / 2) / MS_PER_SECOND * MS_PER_SECOND);
}

static enum weight transition_weight(enum host_state to) {
    switch (to) {
    case HOST_FAILED: return WEIGHT_TROUBLE;
    case HOST_SKIPPED:
    case HOST_PENDING: return WEIGHT_EVENT;
    case HOST_RESTARTING:
    case HOST_SOAKING:
    case HOST_DONE: return WEIGHT_ROUTINE;
    default: return WEIGHT_NONE;
    }
}

enum weight fact_weight(const struct fact *fact) {
    switch (fact->kind) {
    case FACT_TRANSITION: return transition_weight(fact->transition.to);
    case FACT_OUTCOME: return fact->change.outcome == OUTCOME_OK ? WEIGHT_NONE : WEIGHT_TROUBLE;
    case FACT_RE_EJECTION: return WEIGHT_TROUBLE;
    case FACT_SUSPENSION:
        if (fact->suspension.state == SUSPENSION_MEANT) return WEIGHT_NONE;
        return fact->suspension.state == SUSPENSION_STUCK ? WEIGHT_TROUBLE : WEIGHT_EVENT;
    case FACT_EVIDENCE: return WEIGHT_ROUTINE;
    case FACT_INTENT: return fact->change.kind == CHANGE_HANDOVER ? WEIGHT_ROUTINE : WEIGHT_NONE;
    case FACT_MEMBER: return fact->member.role == MEMBER_LEADER ? WEIGHT_ROUTINE : WEIGHT_NONE;
    case FACT_ABSENCE: return fact->absence.by == ABSENCE_FOREIGN ? WEIGHT_EVENT : WEIGHT_NONE;
    case FACT_VALVE:
        if (fact->valve.valve != VALVE_RATE && fact->valve.valve != VALVE_WINDOW)
            return WEIGHT_EVENT;
        return fact->valve.to <= fact->valve.from * 3 / 4 ? WEIGHT_SLOWDOWN : WEIGHT_PACE;
    case FACT_CURE:
    case FACT_HALTING:
    case FACT_TAKEN_UP:
    case FACT_NEW_PROCESS:
    case FACT_PRIOR:
    case FACT_SAMPLE:
    case FACT_WAITING: return WEIGHT_NONE;
    default: return WEIGHT_EVENT;
    }
}

bool fact_goes_without_saying(const struct journal_header *header, const struct fact *fact) {
    return header->setup.fleet->cell_count == 1 &&
           (fact->kind == FACT_CELL_STARTED || fact->kind == FACT_CELL_ENDED);
}

static const char *transition_words(enum run_mode mode, enum host_state to) {
    if (mode == MODE_RETIRE && to == HOST_RESTARTING) return "stopping";
    if (mode == MODE_RETIRE && to == HOST_DONE) return "retired";
    if (to == HOST_SOAKING) return "admitted, soaking";
    return to == HOST_PENDING ? "back in the queue" : host_state_names[to];
}

static void add_outcome(struct text *out, const struct fact *fact) {
    static const char *const verdicts[] = {
        [OUTCOME_OK] = "succeeded",
        [OUTCOME_FAILED] = "failed",
        [OUTCOME_NOT_RUN] = "did not run",
        [OUTCOME_WITHHELD] = "was never sent",
        [OUTCOME_UNKNOWN] = "may or may not have run",
    };
    bool is_hook = fact->change.kind == CHANGE_HOOK;
    text_add_format(out, "the %s %s %s",
                    is_hook ? hook_point_names[fact->change.hook]
                            : change_kind_names[fact->change.kind],
                    is_hook ? "hook" : "call", verdicts[fact->change.outcome]);
}

static struct short_text valve_text(enum valve valve, double level) {
    struct short_text out;
    bool is_rate = valve == VALVE_RATE || valve == VALVE_CEILING;
    if (is_rate && level > 0 && isfinite(level)) return rate_text(level);
    if (!isfinite(level) || (valve == VALVE_CEILING && level == 0))
        return (struct short_text){"no limit"};
    text_format(out.text, sizeof out.text, "%g%s", level, valve == VALVE_SHARE ? "%" : "");
    return out;
}

static void add_valve(struct text *out, const struct fact *fact) {
    static const char *const labels[] = {
        [VALVE_WINDOW] = "warm-up window", [VALVE_RATE] = "admission rate",
        [VALVE_CEILING] = "rate ceiling",  [VALVE_COHORT] = "cohort",
        [VALVE_SHARE] = "traffic share",
    };
    enum valve valve = fact->valve.valve;
    if (valve == VALVE_RATE && fact->valve.to == 0) {
        text_add(out, "admission held");
        return;
    }
    text_add_format(out, "%s ", labels[valve]);
    const bool reads_alike = text_equal(valve_text(valve, fact->valve.from).text,
                                        valve_text(valve, fact->valve.to).text);
    if ((fact->valve.from > 0 || valve == VALVE_SHARE) && !reads_alike) {
        text_add_format(out, "from %s to ", valve_text(valve, fact->valve.from).text);
    }
    text_add(out, valve_text(valve, fact->valve.to).text);
}

void phrase_act(struct text *out, const struct act *act) {
    static const char *const verbs[] = {
        [ACT_PAUSE] = "paused the run",
        [ACT_RESUME] = "ended the pause",
        [ACT_ABORT] = "aborted the run",
        [ACT_INTERRUPT] = "interrupted the run",
        [ACT_TUNE] = "tuned",
        [ACT_SKIP] = "skipped",
        [ACT_WAIVE] = "waived",
        [ACT_NOTE] = "noted:",
        [ACT_BROKEN] = "called broken",
    };
    text_add_format(out, "%s %s", act->who ? act->who : "someone", verbs[act->kind]);
    if (act->subject && *act->subject) text_add_format(out, " %s", act->subject);
    if (act->until_ms > 0 && act->until_ms < TIME_NEVER) {
        text_add_format(out, " until %s UTC", date_text(act->until_ms).text);
    }
}

static void add_survey(struct text *out, const struct fact *fact) {
    text_add_format(out, "surveyed the fleet: %u serving, %u broken, %u in doubt; %u to do",
                    fact->survey.serving, fact->survey.broken, fact->survey.in_doubt,
                    fact->survey.to_do);
}

static void add_suspension(struct text *out, const struct fact *fact) {
    const struct suspension *it = &fact->suspension;
    const char *words = it->state == SUSPENSION_STUCK ? "is still off" : "is suspended";
    if (it->state == SUSPENSION_NONE) words = fact->reason ? "will not be restored" : "is restored";
    text_add_format(out, "%s %s", it->name, words);
    if (it->value) text_add_format(out, " (it was %.200s)", it->value);
}

static void add_subject(struct text *out, const struct fleet *fleet, const struct fact *fact) {
    bool is_about_cell = fact->kind == FACT_CELL_STARTED || fact->kind == FACT_CELL_ENDED;
    if (fact->host != NO_HOST) {
        text_add_format(out, "%s ", fleet->hosts[fact->host].name);
    } else if (fact->cell != NO_CELL && (fleet->cell_count > 1 || is_about_cell)) {
        text_add_format(out, "cell %s ", fleet->cells[fact->cell].name);
    } else {
        return;
    }
    if (fact->kind == FACT_OUTCOME || fact->kind == FACT_NOTICE || fact->kind == FACT_VALVE) {
        out->bytes[out->length - 1] = ':';
        text_add_char(out, ' ');
    }
}

void phrase_fact(struct text *out, const struct journal_header *header, const struct fact *fact) {
    if (fact_weight(fact) == WEIGHT_NONE) return;
    add_subject(out, header->setup.fleet, fact);
    switch (fact->kind) {
    case FACT_SURVEYED: add_survey(out, fact); break;
    case FACT_EVIDENCE: text_add(out, "is broken"); break;
    case FACT_MEMBER: text_add(out, "leads"); break;
    case FACT_INTENT: text_add(out, "hands over"); break;
    case FACT_OUTCOME: add_outcome(out, fact); break;
    case FACT_TRANSITION:
        text_add(out, transition_words(header->setup.mode, fact->transition.to));
        break;
    case FACT_ABSENCE: text_add(out, "is out of service"); break;
    case FACT_RE_EJECTION: text_add(out, "was re-ejected"); break;
    case FACT_VALVE: add_valve(out, fact); break;
    case FACT_CELL_STARTED: text_add(out, "started"); break;
    case FACT_CELL_ENDED: text_add(out, "finished"); break;
    case FACT_CANARY_PASSED: text_add(out, "the canary passed"); break;
    case FACT_SUSPENSION: add_suspension(out, fact); break;
    case FACT_ACT: phrase_act(out, &fact->act); break;
    case FACT_ENDED: text_add_format(out, "run %s", run_outcome_names[fact->ended.outcome]); break;
    default: break;
    }
    if (!fact->reason || !*fact->reason) return;
    text_add_format(out, "%s%s", fact->kind == FACT_NOTICE ? "" : ": ", fact->reason);
}

void phrase_controller(struct text *out, const struct journal_header *header,
                       const struct journal_controller *controller, bool is_first) {
    const char *verb = is_first ? "started" : controller->aborts ? "is being aborted" : "resumed";
    text_add_format(out, "%s of %s %s", run_mode_names[header->setup.mode], header->plan_name,
                    verb);
    if (controller->operator_name && *controller->operator_name) {
        text_add_format(out, " by %s", controller->operator_name);
    }
    if (controller->machine && *controller->machine)
        text_add_format(out, " on %s", controller->machine);
    text_add_format(out, " (run %s)", header->run_id);
    if (controller->reason && *controller->reason) text_add_format(out, ": %s", controller->reason);
}

void phrase_forecast(struct text *out, const struct journal_forecast *forecast) {
    const bool is_on_record = forecast->basis && text_starts_with(forecast->basis, "run ");
    text_add_format(out,
                    is_on_record ? "forecast: about %s, and 95%% likely within %s"
                                 : "forecast: a guess of %s, or perhaps up to %s",
                    duration_text(forecast->p50_ms).text, duration_text(forecast->p95_ms).text);
    if (forecast->basis) text_add_format(out, " (%s)", forecast->basis);
}
