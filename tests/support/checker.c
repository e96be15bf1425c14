#include "tests/support/checker.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/names.h"
#include "sim/process.h"
#include "sim/sim.h"
#include "tests/support/checker_state.h"

enum { BALANCER_READS_A_POLL = 25, REASSERT_POLLS = 10, EVENTS_AT_ONCE_A_HOST = 50 };

const char *const rule_names[RULE_COUNT] = {
    [RULE_NONE] = "none",
    [RULE_FLOOR] = "the floor",
    [RULE_DRAIN] = "drain is a handshake",
    [RULE_PROOF] = "a restart is proven",
    [RULE_WARM] = "only warm hosts serve",
    [RULE_UNKNOWN] = "unknown is not a pass",
    [RULE_STOP] = "stop when it does not help",
    [RULE_JOURNAL] = "write, then act",
    [RULE_LEFT_OUT] = "nothing is left out silently",
    [RULE_LOAD] = "add no load",
    [RULE_SELECTION] = "the selection",
    [RULE_BATCH] = "the batch",
    [RULE_CANARY] = "the canary",
    [RULE_SOAK] = "the soak",
    [RULE_RATE] = "the rate",
    [RULE_CELLS] = "the order of cells",
    [RULE_SHARE] = "the traffic share",
    [RULE_HEADROOM] = "headroom",
    [RULE_RESULT] = "the result is true",
    [RULE_REPLAY] = "replay equals live",
    [RULE_WITNESS] = "one witness",
    [RULE_COMMON_CAUSE] = "a common cause",
    [RULE_LEAST_DRASTIC] = "the least drastic step",
    [RULE_UNDO] = "stopping undoes",
    [RULE_HOOKS] = "the hooks",
    [RULE_BACKENDS] = "serving means traffic",
    [RULE_GROUPS] = "labels and machines",
    [RULE_CLIENTS] = "clients have the last word",
    [RULE_NO_HARM] = "no worse than no run",
    [RULE_QUORUM] = "groups keep their quorum",
    [RULE_WRITES] = "no acknowledged write is lost",
};

struct checker *checker_new(const struct world *world, const struct engine_settings *settings,
                            const struct run_setup *setup) {
    struct checker *checker = memory_new(1, sizeof *checker);
    *checker = (struct checker){.world = world,
                                .settings = settings,
                                .setup = setup,
                                .hosts = memory_new(world->host_count, sizeof *checker->hosts),
                                .cells = memory_new(world->cell_count, sizeof *checker->cells)};
    for (host_id id = 0; id < world->host_count; id++) {
        struct watched_host *host = &checker->hosts[id];
        const enum custody custody = setup->hosts[id].custody;
        host->truth = &world->hosts[id];
        host->first = world->hosts[id];
        host->did.is_ordered_out = custody == CUSTODY_RETIRED ||
                                   (custody == CUSTODY_HELD && settings->balancer.is_present);
        if (custody != CUSTODY_NONE)
            host->journal.absence = custody == CUSTODY_HELD ? ABSENCE_HELD : ABSENCE_RETIRED;
        checker->selected += setup->hosts[id].is_selected;
    }
    for (cell_id id = 0; id < world->cell_count; id++) {
        struct watched_cell *cell = &checker->cells[id];
        cell->share_percent = cell->first_share_percent = world->cells[id].share_percent;
    }
    return checker;
}

void checker_free(struct checker *checker) {
    if (!checker) return;
    sim_free(checker->twin);
    free(checker->hosts);
    free(checker->cells);
    free(checker);
}

void checker_judge_only(struct checker *checker, enum rule rule) { checker->only_rule = rule; }

const struct violation *checker_violation(const struct checker *checker) {
    return &checker->violation;
}

void checker_fail(struct checker *checker, enum rule rule, const struct watched_host *host,
                  const char *format, ...) {
    struct violation *violation = &checker->violation;
    if (violation->rule != RULE_NONE) return;
    if (checker->only_rule != RULE_NONE && rule != checker->only_rule) return;
    char text[sizeof violation->text];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    violation->rule = rule;
    violation->kind = format;
    violation->time_ms = check_now_ms(checker);
    text_format(violation->text, sizeof violation->text, "%s %s",
                host ? checker->setup->fleet->hosts[host->truth->id].name : "the run", text);
}

void checker_note_overrun(struct checker *checker) {
    checker_fail(checker, RULE_STOP, NULL, "neither finishes nor halts");
}

void checker_note_drift(struct checker *checker, const char *difference) {
    checker_fail(checker, RULE_REPLAY, NULL, "differs from its journal in %s", difference);
}

void checker_note_resume(struct checker *checker, struct take_up take_up) {
    const bool retries_failed = take_up.retries_failed;
    evidence_void(checker);
    checker->journal.is_paused &= !take_up.is_attended;
    checker->journal.is_halting &= !retries_failed;
    checker->is_paused = checker->journal.is_paused;
    checker->is_ending = checker->journal.is_aborted;
    checker->balancer.is_asking = false;
    checker->look_due_ms = checker->read_due_ms = 0;
    checker->reload_shown_ms = 0;
    if (retries_failed) {
        checker->failures = 0;
        checker->must_halt = false;
    }
    for (host_id id = 0; id < checker->world->host_count; id++) {
        struct watched_host *host = &checker->hosts[id];
        host->seen.is_asking = host->did.is_ordering = host->did.is_calling = false;
        host->did.order_failed_ms = 0;
        host->journal.intents = host->did.withheld_in_a_row = 0;
        /* While the journal holds a host, it cannot tell the run's doing from someone else's. */
        if (host->journal.absence == ABSENCE_HELD) {
            host->journal.may_be_ordered_out = true;
            host->seen.shows_foreign = false;
        }
        if (retries_failed && host->journal.state == HOST_FAILED) {
            host->did.has_cause = true;
            /* If it was left out, the floor has done without it since. */
            host->did.was_useful = false;
        }
    }
}

static void note_outcome(struct checker *checker, const struct event *event) {
    const enum action_kind kind = event->ticket.kind;
    if (kind == ACTION_HOOK) note_hook_outcome(checker, event);
    if (kind == ACTION_SET_SHARE || kind == ACTION_HOOK || action_names_successor(kind)) return;
    struct deeds *did = &checker->hosts[event->ticket.host].did;
    if (kind == ACTION_SET_SERVER) {
        did->is_ordering = false;
        did->order_failed_ms = event->outcome == OUTCOME_OK ? 0 : event->now_ms;
    } else {
        did->is_calling = false;
        did->withheld_calls += event->outcome == OUTCOME_WITHHELD;
        did->withheld_in_a_row =
            event->outcome == OUTCOME_WITHHELD ? did->withheld_in_a_row + 1 : 0;
        did->is_outcome_unknown = event->outcome == OUTCOME_UNKNOWN;
    }
}

static void note_act(struct checker *checker, const struct event *event) {
    const struct act *act = &event->act.act;
    if (act->kind == ACT_TUNE) {
        checker->settings = event->act.settings;
        for (cell_id id = 0; id < checker->world->cell_count; id++)
            checker->cells[id].admission_due_ms = 0;
    }
    if (act->kind == ACT_RESUME) checker->is_paused = false;
    if (act->kind == ACT_PAUSE) checker->is_paused = true;
    if (act->kind == ACT_ABORT || act->kind == ACT_INTERRUPT) checker->is_ending = true;
    for (size_t index = 0; act->kind == ACT_BROKEN && index < event->act.host_count; index++) {
        struct watched_host *host = &checker->hosts[event->act.hosts[index]];
        host->is_called_broken = host->seen.has_looked_bad = host->did.has_cause = true;
        host->did.was_useful = false;
    }
    if (act->kind != ACT_WAIVE) return;
    if (text_equal(act->subject, "membership")) checker->waived_until_ms[CHECK_MAP] = act->until_ms;
    if (text_equal(act->subject, "headroom"))
        checker->waived_until_ms[CHECK_HEADROOM] = act->until_ms;
    if (text_equal(act->subject, checker->settings->probe_names[0]))
        checker->waived_until_ms[CHECK_PROBES] = act->until_ms;
    if (checker->settings->guard_count > 0 &&
        text_equal(act->subject, checker->settings->guards->name))
        checker->guard.waived_until_ms = act->until_ms;
}

static void check_reassertion(struct checker *checker) {
    const int64_t shown_ms = checker->reload_shown_ms;
    const int64_t allowed_ms =
        REASSERT_POLLS * checker->settings->pace.poll_ms + 2 * poll_blindness_ms(checker);
    if (shown_ms == 0 || check_now_ms(checker) < shown_ms + allowed_ms) return;
    checker->reload_shown_ms = 0;
    for (host_id id = 0; id < checker->world->host_count; id++) {
        const struct watched_host *host = &checker->hosts[id];
        const bool is_held = host->did.is_ordered_out && host->did.ordered_ms > 0 &&
                             host->did.order_failed_ms == 0 &&
                             host->journal.absence != ABSENCE_FOREIGN;
        if (is_held && host->did.ordered_ms < checker->world->reloaded_ms &&
            checker->world->reloaded_ms <= shown_ms && !host->truth->works)
            checker_fail(checker, RULE_DRAIN, host, "was not taken out again after a reload");
    }
}

void checker_note_event(struct checker *checker, const struct event *event) {
    checker->events_at_once =
        event->now_ms == checker->last_event_ms ? checker->events_at_once + 1 : 0;
    checker->last_event_ms = event->now_ms;
    if (checker->events_at_once >
        (uint64_t)EVENTS_AT_ONCE_A_HOST * (checker->world->host_count + 10))
        checker_fail(checker, RULE_LOAD, NULL, "spins without letting time pass");
    check_against_twin(checker);
    check_writes(checker);
    switch (event->kind) {
    case EVENT_LOOKED: evidence_note_look(checker, event); break;
    case EVENT_BALANCER_READ:
        evidence_note_balancer(checker, event);
        check_reassertion(checker);
        break;
    case EVENT_GUARD_READ:
        checker->guard.is_good =
            event->verdict == VERDICT_PASS && checker->guard.asked_ms >= checker->awake_ms;
        break;
    case EVENT_CHANGED: note_outcome(checker, event); break;
    case EVENT_ACT: note_act(checker, event); break;
    case EVENT_TIME_GAP: evidence_void(checker); break;
    default: break;
    }
}

static void note_intent(struct checker *checker, const struct fact *fact) {
    if (fact->change.kind == CHANGE_HOOK) {
        checker->hook_intents++;
    } else if (fact->change.kind == CHANGE_SHARE) {
        checker->cells[fact->cell].has_share_intent = true;
        checker->cells[fact->cell].is_share_named |= fact->change.percent < 100;
    } else {
        struct entry *entry = &checker->hosts[fact->host].journal;
        entry->intents |= BIT(fact->change.kind);
        if (fact->change.kind != CHANGE_HANDOVER)
            entry->may_be_ordered_out = fact->change.kind != CHANGE_SERVE;
    }
}

static void note_host_fact(const struct checker *checker, struct watched_host *host,
                           const struct fact *fact) {
    if (fact->kind == FACT_PRIOR && !host->journal.has_prior)
        host->did.requests_before = host->seen.requests;
    if (fact->kind == FACT_PRIOR) host->journal.has_prior = true;
    if (fact->kind == FACT_NOTICE) {
        host->journal.is_named = true;
        host->did.has_yielded |= evidence_shows_wait_for_peers(checker, host);
    }
    if (fact->kind != FACT_ABSENCE) return;
    host->journal.absence = fact->absence.by;
    if (!checker->settings->balancer.is_present)
        host->did.is_ordered_out = fact->absence.by == ABSENCE_RETIRED;
    /* Others, or a reload, may put back a host that the controller no longer insists on. */
    if (fact->absence.by == ABSENCE_NONE && host->seen.view.open_servers > 0)
        host->did.is_ordered_out = host->journal.may_be_ordered_out = false;
}

static void note_standing_orders(struct checker *checker, const struct fact *fact) {
    struct standing_orders *journal = &checker->journal;
    const bool ends_stage = fact->kind == FACT_CELL_ENDED || fact->kind == FACT_CANARY_PASSED;
    if (ends_stage && fact->stage.pauses) journal->is_paused = true;
    if (fact->kind == FACT_HALTING) journal->is_halting = true;
    if (fact->kind != FACT_ACT) return;
    if (fact->act.kind == ACT_PAUSE) journal->is_paused = true;
    if (fact->act.kind == ACT_RESUME) journal->is_paused = false;
    if (fact->act.kind == ACT_ABORT) journal->is_aborted = true;
}

static void note_cell_end(struct checker *checker, struct watched_cell *cell) {
    if (!cell->has_ended) checker->journal.cell_ended_ms = check_now_ms(checker);
    cell->has_ended = true;
    cell->is_open = false;
}

static void note_fact(struct checker *checker, const struct fact *fact) {
    note_standing_orders(checker, fact);
    if (fact->host != NO_HOST) note_host_fact(checker, &checker->hosts[fact->host], fact);
    switch (fact->kind) {
    case FACT_INTENT: note_intent(checker, fact); break;
    case FACT_OUTCOME:
        if (fact->change.kind == CHANGE_HOOK) note_hook_fact(checker, fact);
        if (fact->change.kind == CHANGE_SHARE && fact->change.outcome == OUTCOME_OK)
            checker->cells[fact->cell].is_share_named = fact->change.percent < 100;
        break;
    case FACT_TRANSITION: check_transition(checker, fact); break;
    case FACT_CELL_STARTED: check_cell_start(checker, fact->cell); break;
    case FACT_CELL_ENDED: note_cell_end(checker, &checker->cells[fact->cell]); break;
    case FACT_ACT: checker->is_paused |= fact->act.kind == ACT_PAUSE; break;
    case FACT_ENDED: check_ending(checker, fact); break;
    default: break;
    }
}

/* Whether one more fits a rate of one in each_ms, with a burst of burst_ms' worth. */
static bool keeps_to(double *due_ms, int64_t now_ms, double each_ms, double burst_ms) {
    *due_ms = fmax(*due_ms, (double)now_ms) + each_ms;
    return *due_ms <= (double)now_ms + 2 * each_ms + burst_ms;
}

static void check_look(struct checker *checker, const struct action *action) {
    struct watched_host *host = &checker->hosts[action->ticket.host];
    const double each_ms = MS_PER_SECOND / checker->settings->pace.max_looks_per_second;
    if (host->seen.is_asking) checker_fail(checker, RULE_LOAD, host, "gets two looks at once");
    if (!keeps_to(&checker->look_due_ms, check_now_ms(checker), each_ms, MS_PER_SECOND / 10.0))
        checker_fail(checker, RULE_LOAD, NULL, "looks at hosts faster than max_reads");
    host->seen.is_asking = true;
    host->seen.asked_ms = check_now_ms(checker);
    host->seen.asked_boot = host->truth->boot;
    host->seen.worked_when_asked =
        host->truth->works && process_passes_probes(checker->world, host->truth);
}

static void check_balancer_read(struct checker *checker) {
    const double poll_ms = (double)checker->settings->pace.poll_ms;
    if (checker->balancer.is_asking || !keeps_to(&checker->read_due_ms, check_now_ms(checker),
                                                 floor(poll_ms / BALANCER_READS_A_POLL), poll_ms))
        checker_fail(checker, RULE_LOAD, NULL, "reads the balancer too often");
    checker->balancer.is_asking = true;
    checker->balancer.asked_ms = check_now_ms(checker);
}

static void check_host_change(struct checker *checker, const struct action *action,
                              enum change_kind kind) {
    struct watched_host *host = &checker->hosts[action->ticket.host];
    if (!checker->setup->hosts[action->ticket.host].is_selected)
        checker_fail(checker, RULE_SELECTION, host, "is not selected, but gets a change");
    if (!host->journal.has_prior || !(host->journal.intents & BIT(kind))) {
        checker_fail(checker, RULE_JOURNAL, host, "gets a %s before its %s is in the journal",
                     change_kind_names[kind], host->journal.has_prior ? "intent" : "prior state");
    }
    host->journal.intents &= ~BIT(kind);
    if (kind <= CHANGE_SERVE) {
        check_order(checker, action);
    } else if (kind == CHANGE_HANDOVER) {
        if (action->ticket.kind == ACTION_HANDOVER) check_handover(checker, action);
    } else {
        check_member_call(checker, action);
        check_call(checker, action);
    }
}

void checker_note_action(struct checker *checker, const struct action *action) {
    switch (action->ticket.kind) {
    case ACTION_RECORD: note_fact(checker, action->fact); break;
    case ACTION_LOOK: check_look(checker, action); break;
    case ACTION_READ_BALANCER: check_balancer_read(checker); break;
    case ACTION_READ_GUARD: checker->guard.asked_ms = check_now_ms(checker); break;
    case ACTION_SET_SERVER:
        check_host_change(checker, action, (enum change_kind)action->server.want);
        break;
    case ACTION_RESTART: check_host_change(checker, action, CHANGE_RESTART); break;
    case ACTION_STOP: check_host_change(checker, action, CHANGE_STOP); break;
    case ACTION_PROMOTE:
    case ACTION_HANDOVER: check_host_change(checker, action, CHANGE_HANDOVER); break;
    case ACTION_SET_SHARE: check_share(checker, action); break;
    case ACTION_HOOK:
        if (checker->hook_intents-- == 0)
            checker_fail(checker, RULE_JOURNAL, NULL, "runs a hook that is not in the journal");
        check_hook(checker, &action->ticket);
        break;
    default: break;
    }
}
