#include "journal/records.h"

#include "model/names.h"

_Static_assert(sizeof(enum host_state) == sizeof(uint32_t), "choices are stored as uint32_t");

#define AT(member) offsetof(struct journal_header, member)
static const struct field header[] = {
    {"run", FIELD_TEXT, FIELD_REQUIRED, AT(run_id), NULL},
    {"plan", FIELD_TEXT, FIELD_REQUIRED, AT(plan_name), NULL},
    {"mode", FIELD_CHOICE, FIELD_REQUIRED, AT(setup.mode), run_mode_names},
    {"soak_ms", FIELD_MS, 0, AT(soak_ms), NULL},
    {"labels_left_out", FIELD_TEXT_LIST, 0, AT(labels_left_out), NULL},
    {"seed", FIELD_SEED, 0, AT(setup.seed), NULL},
    {"adopts", FIELD_BOOL, FIELD_SPARSE, AT(setup.adopts), NULL},
    {"only_stopped", FIELD_BOOL, FIELD_SPARSE, AT(setup.only_stopped), NULL},
    {"pauses_after_canary", FIELD_BOOL, FIELD_SPARSE, AT(setup.pauses_after_canary), NULL},
    {"rest_between_cells_ms", FIELD_MS, FIELD_SPARSE, AT(setup.rest_between_cells_ms), NULL},
    {"finish_by", FIELD_TIME, FIELD_SPARSE, AT(setup.finish_by_ms), NULL},
    {"hint_safe_rate", FIELD_REAL, FIELD_SPARSE, AT(setup.hints.safe_rate), NULL},
    {"hint_near_limit", FIELD_BOOL, FIELD_SPARSE, AT(setup.hints.is_near_limit), NULL},
    {"hint_ceiling_rate", FIELD_REAL, FIELD_SPARSE, AT(setup.hints.ceiling_rate), NULL},
    {"hint_cohort", FIELD_COUNT, FIELD_SPARSE, AT(setup.hints.cohort), NULL},
    {"hint_host_ms", FIELD_MS, FIELD_SPARSE, AT(setup.hints.host_ms), NULL},
    {"hint_threads_per_peer", FIELD_REAL, FIELD_SPARSE, AT(setup.hints.per_peer[RESOURCE_THREADS]),
     NULL},
    {"hint_fds_per_peer", FIELD_REAL, FIELD_SPARSE, AT(setup.hints.per_peer[RESOURCE_FDS]), NULL},
};
const struct fields journal_header_fields = FIELDS(header);

static const struct field counts[] = {
    {"hosts", FIELD_COUNT, FIELD_REQUIRED, offsetof(struct header_counts, hosts), NULL},
    {"cells", FIELD_COUNT, FIELD_REQUIRED, offsetof(struct header_counts, cells), NULL},
};
const struct fields header_counts_fields = FIELDS(counts);

#undef AT
#define AT(member) offsetof(struct journal_controller, member)
static const struct field controller[] = {
    {"operator", FIELD_TEXT, 0, AT(operator_name), NULL},
    {"reason", FIELD_TEXT, 0, AT(reason), NULL},
    {"machine", FIELD_TEXT, 0, AT(machine), NULL},
    {"plan_path", FIELD_TEXT, 0, AT(plan_path), NULL},
    {"plan_digest", FIELD_TEXT, 0, AT(plan_digest), NULL},
    {"overrides", FIELD_TEXT_LIST, 0, AT(overrides), NULL},
    {"plan_lines", FIELD_TEXT_LIST, 0, AT(plan_lines), NULL},
};
const struct fields journal_controller_fields = FIELDS(controller);

static const struct field resumption[] = {
    {"adopts", FIELD_BOOL, FIELD_SPARSE, AT(adopts), NULL},
    {"finish_by", FIELD_TIME, FIELD_SPARSE, AT(finish_by_ms), NULL},
    {"aborts", FIELD_BOOL, FIELD_SPARSE, AT(aborts), NULL},
};
const struct fields resumption_fields = FIELDS(resumption);

#undef AT
#define AT(member) offsetof(struct host_entry, member)
static const struct field entry[] = {
    {"host", FIELD_TEXT, FIELD_REQUIRED, AT(name), NULL},
    {"cell", FIELD_TEXT, FIELD_REQUIRED, AT(cell), NULL},
    {"address", FIELD_TEXT, 0, AT(address), NULL},
    {"ssh_user", FIELD_TEXT, 0, AT(ssh_user), NULL},
    {"ssh_port", FIELD_SHORT, FIELD_SPARSE, AT(ssh_port), NULL},
};
const struct fields host_entry_fields = FIELDS(entry);

#undef AT
#define AT(member) offsetof(struct run_host, member)
static const struct field host[] = {
    {"selected", FIELD_BOOL, FIELD_REQUIRED, AT(is_selected), NULL},
    {"rank", FIELD_COUNT, FIELD_SPARSE, AT(rank), NULL},
    {"custody", FIELD_CHOICE, FIELD_SPARSE, AT(custody), custody_names},
    {"memo", FIELD_TEXT, 0, AT(memo), NULL},
};
const struct fields run_host_fields = FIELDS(host);

#undef AT
#define AT(member) offsetof(struct run_cell, member)
static const struct field cell[] = {
    {"floor", FIELD_COUNT, FIELD_REQUIRED, AT(floor), NULL},
    {"rank", FIELD_COUNT, FIELD_SPARSE, AT(rank), NULL},
    {"last", FIELD_BOOL, FIELD_SPARSE, AT(is_last), NULL},
    {"pauses_after", FIELD_BOOL, FIELD_SPARSE, AT(pauses_after), NULL},
    {"holds_share", FIELD_BOOL, FIELD_SPARSE, AT(holds_share), NULL},
    {"held_share_percent", FIELD_SHORT, FIELD_SPARSE, AT(held_share_percent), NULL},
};
const struct fields run_cell_fields = FIELDS(cell);

#undef AT
#define AT(member) offsetof(struct journal_forecast, member)
static const struct field forecast[] = {
    {"p50_ms", FIELD_MS, FIELD_REQUIRED, AT(p50_ms), NULL},
    {"p95_ms", FIELD_MS, FIELD_REQUIRED, AT(p95_ms), NULL},
    {"basis", FIELD_TEXT, 0, AT(basis), NULL},
};
const struct fields journal_forecast_fields = FIELDS(forecast);

#undef AT
#define AT(member) offsetof(struct fact, member)
static const struct field surveyed[] = {
    {"serving", FIELD_COUNT, 0, AT(survey.serving), NULL},
    {"broken", FIELD_COUNT, 0, AT(survey.broken), NULL},
    {"in_doubt", FIELD_COUNT, 0, AT(survey.in_doubt), NULL},
    {"to_do", FIELD_COUNT, 0, AT(survey.to_do), NULL},
};
static const struct field prior[] = {
    {"memo", FIELD_TEXT, 0, AT(prior.memo), NULL},
    {"identity", FIELD_TEXT, 0, AT(prior.identity), NULL},
    {"open_seats", FIELD_SHORT, 0, AT(prior.open_servers), NULL},
    {"was_broken", FIELD_BOOL, 0, AT(prior.was_broken), NULL},
    {"down_servers", FIELD_SHORT, FIELD_SPARSE, AT(prior.down_servers), NULL},
    {"requests", FIELD_COUNT, FIELD_SPARSE, AT(prior.requests), NULL},
    {"failed_requests", FIELD_COUNT, FIELD_SPARSE, AT(prior.failed_requests), NULL},
};
/* An intent has all but the last. */
static const struct field change[] = {
    {"change", FIELD_CHOICE, FIELD_REQUIRED, AT(change.kind), change_kind_names},
    {"percent", FIELD_COUNT, FIELD_SPARSE, AT(change.percent), NULL},
    {"identity", FIELD_TEXT, 0, AT(change.identity), NULL},
    {"stopped", FIELD_BOOL, FIELD_SPARSE, AT(change.was_stopped), NULL},
    {"hook", FIELD_CHOICE, FIELD_SPARSE, AT(change.hook), hook_point_names},
    {"outcome", FIELD_CHOICE, FIELD_REQUIRED, AT(change.outcome), outcome_names},
};
static const struct field transition[] = {
    {"from", FIELD_CHOICE, FIELD_REQUIRED, AT(transition.from), host_state_names},
    {"to", FIELD_CHOICE, FIELD_REQUIRED, AT(transition.to), host_state_names},
    {"identity", FIELD_TEXT, 0, AT(transition.identity), NULL},
    {"rounds", FIELD_COUNT, FIELD_SPARSE, AT(transition.falls.rounds), NULL},
    {"crashes", FIELD_COUNT, FIELD_SPARSE, AT(transition.falls.crashes), NULL},
    {"crushes", FIELD_COUNT, FIELD_SPARSE, AT(transition.falls.crushes), NULL},
    {"cold", FIELD_BOOL, FIELD_SPARSE, AT(transition.is_cold), NULL},
    {"cause", FIELD_CHOICE, FIELD_SPARSE, AT(transition.cause), move_cause_names},
};
static const struct field cure[] = {
    {"failure", FIELD_COUNT, 0, AT(cure.failure), NULL},
};
static const struct field membership[] = {
    {"role", FIELD_CHOICE, FIELD_REQUIRED, AT(member.role), member_role_names},
    {"moved", FIELD_BOOL, FIELD_SPARSE, AT(member.has_moved), NULL},
    {"groups", FIELD_TEXT_LIST, FIELD_SPARSE, AT(member.groups), NULL},
};
static const struct field suspension[] = {
    {"name", FIELD_TEXT, FIELD_REQUIRED, AT(suspension.name), NULL},
    {"state", FIELD_CHOICE, FIELD_REQUIRED, AT(suspension.state), suspension_state_names},
    {"value", FIELD_TEXT, 0, AT(suspension.value), NULL},
};
static const struct field process[] = {
    {"identity", FIELD_TEXT, 0, AT(process.identity), NULL},
};
static const struct field stage[] = {
    {"meets_floor", FIELD_BOOL, FIELD_SPARSE, AT(stage.meets_floor), NULL},
    {"pauses", FIELD_BOOL, FIELD_SPARSE, AT(stage.pauses), NULL},
    {"rest_until", FIELD_TIME, FIELD_SPARSE, AT(stage.rest_until_ms), NULL},
};
static const struct field take_up[] = {
    {"attended", FIELD_BOOL, FIELD_SPARSE, AT(take_up.is_attended), NULL},
    {"retries_failed", FIELD_BOOL, FIELD_SPARSE, AT(take_up.retries_failed), NULL},
};
static const struct field absence[] = {
    {"by", FIELD_CHOICE, FIELD_REQUIRED, AT(absence.by), absence_names},
    {"memo", FIELD_TEXT, 0, AT(absence.memo), NULL},
    {"was", FIELD_CHOICE, FIELD_SPARSE, AT(absence.was), worth_names},
};
static const struct field valve[] = {
    {"valve", FIELD_CHOICE, FIELD_REQUIRED | FIELD_OPEN_ENDED, AT(valve.valve), valve_names},
    {"from", FIELD_REAL, 0, AT(valve.from), NULL},
    {"to", FIELD_REAL, FIELD_REQUIRED, AT(valve.to), NULL},
};
static const struct field act[] = {
    {"act", FIELD_CHOICE, FIELD_REQUIRED, AT(act.kind), act_kind_names},
    {"who", FIELD_TEXT, 0, AT(act.who), NULL},
    {"subject", FIELD_TEXT, 0, AT(act.subject), NULL},
    {"until", FIELD_TIME, FIELD_SPARSE, AT(act.until_ms), NULL},
};
static const struct field sample[] = {
    {"serving", FIELD_COUNT, 0, AT(sample.serving), NULL},
    {"floor", FIELD_COUNT, 0, AT(sample.floor), NULL},
    {"running", FIELD_COUNT, 0, AT(sample.running), NULL},
    {"broken", FIELD_COUNT, 0, AT(sample.broken), NULL},
    {"to_do", FIELD_COUNT, 0, AT(sample.to_do), NULL},
    {"share_percent", FIELD_COUNT, 0, AT(sample.share_percent), NULL},
    {"rate", FIELD_REAL, 0, AT(sample.rate), NULL},
    {"strain", FIELD_REAL, 0, AT(sample.strain), NULL},
    {"error_percent", FIELD_REAL, 0, AT(sample.error_percent), NULL},
    {"threads_free_percent", FIELD_REAL, 0, AT(sample.least_free_percent[RESOURCE_THREADS]), NULL},
    {"fds_free_percent", FIELD_REAL, 0, AT(sample.least_free_percent[RESOURCE_FDS]), NULL},
    {"threads_per_peer", FIELD_REAL, 0, AT(sample.per_peer[RESOURCE_THREADS]), NULL},
    {"fds_per_peer", FIELD_REAL, 0, AT(sample.per_peer[RESOURCE_FDS]), NULL},
};
static const struct field waiting[] = {
    {"on", FIELD_CHOICE, FIELD_REQUIRED | FIELD_OPEN_ENDED, AT(waiting), wait_kind_names},
};
static const struct field notice[] = {
    {"until", FIELD_TIME, FIELD_SPARSE, AT(notice.until_ms), NULL},
    {"warning", FIELD_BOOL, FIELD_SPARSE, AT(notice.is_warning), NULL},
};
static const struct field ended[] = {
    {"outcome", FIELD_CHOICE, FIELD_REQUIRED, AT(ended.outcome), run_outcome_names},
    {"advice", FIELD_TEXT, 0, AT(ended.advice), NULL},
};

const struct fact_record fact_records[FACT_KIND_COUNT] = {
    [FACT_SURVEYED] = {SUBJECT_ANY, FIELDS(surveyed)},
    [FACT_PRIOR] = {SUBJECT_HOST, FIELDS(prior)},
    [FACT_EVIDENCE] = {.subject = SUBJECT_HOST},
    [FACT_INTENT] = {SUBJECT_ANY, {change, COUNT_OF(change) - 1}},
    [FACT_OUTCOME] = {SUBJECT_ANY, FIELDS(change)},
    [FACT_TRANSITION] = {SUBJECT_HOST, FIELDS(transition)},
    [FACT_ABSENCE] = {SUBJECT_HOST, FIELDS(absence)},
    [FACT_RE_EJECTION] = {.subject = SUBJECT_HOST},
    [FACT_VALVE] = {SUBJECT_ANY, FIELDS(valve)},
    [FACT_CELL_STARTED] = {SUBJECT_CELL, FIELDS(stage)},
    [FACT_CELL_ENDED] = {SUBJECT_CELL, FIELDS(stage)},
    [FACT_CANARY_PASSED] = {SUBJECT_ANY, FIELDS(stage)},
    [FACT_ACT] = {SUBJECT_ANY, FIELDS(act)},
    [FACT_SAMPLE] = {SUBJECT_CELL, FIELDS(sample)},
    [FACT_WAITING] = {SUBJECT_ANY, FIELDS(waiting)},
    [FACT_NOTICE] = {SUBJECT_ANY, FIELDS(notice)},
    [FACT_ENDED] = {SUBJECT_ANY, FIELDS(ended)},
    [FACT_HALTING] = {SUBJECT_ANY, FIELDS(ended)},
    [FACT_TAKEN_UP] = {SUBJECT_ANY, FIELDS(take_up)},
    [FACT_MEMBER] = {SUBJECT_HOST, FIELDS(membership)},
    [FACT_SUSPENSION] = {SUBJECT_ANY, FIELDS(suspension)},
    [FACT_CURE] = {SUBJECT_HOST, FIELDS(cure)},
    [FACT_NEW_PROCESS] = {SUBJECT_HOST, FIELDS(process)},
};

enum fact_subject fact_subject(const struct fact *fact) {
    if (fact->kind == FACT_INTENT || fact->kind == FACT_OUTCOME) {
        if (fact->change.kind == CHANGE_HOOK) return SUBJECT_ANY;
        return fact->change.kind == CHANGE_SHARE ? SUBJECT_CELL : SUBJECT_HOST;
    }
    if (fact->kind == FACT_VALVE && fact->valve.valve != VALVE_WINDOW) return SUBJECT_CELL;
    return fact_records[fact->kind].subject;
}
