#include "report/progress.h"

#include <math.h>
#include <stdlib.h>

#include "base/host_set.h"

static void take_controller(struct progress *progress,
                            const struct journal_controller *controller) {
    memory_replace(&progress->operator_name, controller->operator_name);
    memory_replace(&progress->machine, controller->machine);
    progress->last_ms = ms_max(progress->last_ms, controller->time_ms);
}

static void set_to_do(struct progress *progress, struct cell_progress *cell, uint32_t to_do) {
    progress->to_do -= cell->to_do;
    cell->to_do = count_min(to_do, cell->pending);
    progress->to_do += cell->to_do;
}

static void on_started(void *context, const struct journal_header *header) {
    struct progress *progress = context;
    const struct fleet *fleet = header->setup.fleet;
    progress->header = header;
    progress->host_count = fleet->host_count;
    progress->hosts = memory_new(fleet->host_count, sizeof *progress->hosts);
    progress->cells = memory_new(fleet->cell_count, sizeof *progress->cells);
    for (host_id host = 0; host < fleet->host_count; host++) {
        const struct run_host *setup = &header->setup.hosts[host];
        if (setup->custody == CUSTODY_HELD) progress->hosts[host].absence = ABSENCE_HELD;
        if (setup->custody == CUSTODY_RETIRED) progress->hosts[host].absence = ABSENCE_RETIRED;
        progress->selected += setup->is_selected;
        progress->cells[fleet->hosts[host].cell].pending += setup->is_selected;
    }
    progress->in_state[HOST_PENDING] = progress->selected;
    for (cell_id id = 0; id < fleet->cell_count; id++) {
        struct cell_progress *cell = &progress->cells[id];
        const struct run_cell *setup = &header->setup.cells[id];
        cell->sample.floor = setup->floor;
        cell->share_percent = setup->holds_share ? setup->held_share_percent : 100;
        if (header->setup.mode != MODE_RECOVER) set_to_do(progress, cell, cell->pending);
    }
    take_controller(progress, &header->controller);
}

static void set_paused(struct progress *progress, bool is_paused) {
    if (is_paused == (progress->paused_at_ms != 0)) return;
    if (!is_paused) progress->idle_ms += progress->last_ms - progress->paused_at_ms;
    progress->paused_at_ms = is_paused ? progress->last_ms : 0;
}

static void on_resumed(void *context, const struct journal_controller *controller) {
    struct progress *progress = context;
    set_paused(progress, true);
    take_controller(progress, controller);
    set_paused(progress, false);
    progress->resumes++;
    progress->has_ended = false;
    progress->waiting = WAIT_NOTHING;
    memory_replace(&progress->waiting_reason, NULL);
}

static void on_forecast(void *context, const struct journal_forecast *forecast) {
    struct progress *progress = context;
    if (progress->forecast_curve || progress->resumes > 0 || forecast->p50_ms <= 0) return;
    progress->forecast_p50_ms = forecast->p50_ms;
    progress->forecast_p95_ms = forecast->p95_ms;
    progress->forecast_steps = forecast->step_count;
    progress->forecast_curve = memory_new(forecast->step_count + 1, sizeof(float));
    for (size_t step = 0; step < forecast->step_count; step++) {
        progress->forecast_curve[step] = forecast->done_fraction[step];
    }
}

static void take_transition(struct progress *progress, const struct fact *fact) {
    struct host_progress *host = &progress->hosts[fact->host];
    struct cell_progress *cell = &progress->cells[fact->cell];
    enum host_state from = host->state;
    enum host_state to = fact->transition.to;
    host->state = to;
    progress->stuck -= host->is_stuck;
    host->is_stuck = false;
    memory_replace(&host->problem, to == HOST_FAILED || to == HOST_SKIPPED ? fact->reason : NULL);
    if (from == to || !progress->header->setup.hosts[fact->host].is_selected) return;
    progress->in_state[from]--;
    progress->in_state[to]++;
    if (from == HOST_PENDING) {
        cell->pending--;
        set_to_do(progress, cell, cell->to_do > 0 ? cell->to_do - 1 : 0);
    } else if (to == HOST_PENDING) {
        cell->pending++;
        set_to_do(progress, cell, cell->to_do + 1);
    }
}

static void take_member(struct progress *progress, const struct fact *fact) {
    if (!progress->members) {
        progress->members = memory_new(progress->host_count, sizeof *progress->members);
        progress->restart_order = memory_new(progress->host_count, sizeof(host_id));
    }
    struct member_view *member = &progress->members[fact->host];
    member->role = fact->member.role;
    if (fact->member.has_moved)
        member->groups = text_list_copy(fact->member.groups, &progress->group_names);
}

static void take_turn(struct progress *progress, host_id id) {
    if (!progress->members || progress->hosts[id].is_in_order) return;
    progress->hosts[id].is_in_order = true;
    progress->restart_order[progress->restart_count++] = id;
}

static void take_change(struct progress *progress, const struct fact *fact) {
    bool is_intent = fact->kind == FACT_INTENT;
    if (fact->change.kind == CHANGE_RESTART || fact->change.kind == CHANGE_STOP) {
        uint32_t *attempts = &progress->hosts[fact->host].attempts;
        if (is_intent) ++*attempts;
        if (is_intent) take_turn(progress, fact->host);
        bool never_ran =
            fact->change.outcome == OUTCOME_NOT_RUN || fact->change.outcome == OUTCOME_WITHHELD;
        if (!is_intent && never_ran && *attempts > 0) --*attempts;
    } else if (fact->change.kind == CHANGE_SHARE) {
        /* Until a change is confirmed, the lower share is the one to warn of. */
        uint32_t *share = &progress->cells[fact->cell].share_percent;
        if (is_intent) *share = count_min(*share, fact->change.percent);
        if (!is_intent && fact->change.outcome == OUTCOME_OK) *share = fact->change.percent;
    }
}

static void take_sample(struct progress *progress, const struct fact *fact) {
    struct cell_progress *cell = &progress->cells[fact->cell];
    if (!cell->has_sample || fact->sample.serving < cell->lowest_serving) {
        cell->lowest_serving = fact->sample.serving;
    }
    cell->has_sample = true;
    cell->sample = fact->sample;
    cell->share_percent = count_min(fact->sample.share_percent, 100);
    set_to_do(progress, cell, fact->sample.to_do);
}

static void take_pause(struct progress *progress, bool is_paused) {
    progress->awaits_resume = is_paused;
    set_paused(progress, is_paused);
}

static void take_waiting(struct progress *progress, const struct fact *fact) {
    if (fact->waiting == WAIT_PAUSED) set_paused(progress, true);
    progress->waiting = fact->waiting;
    memory_replace(&progress->waiting_reason, fact->reason);
}

static void take_warning(struct progress *progress, const struct fact *fact) {
    struct text warning = {0};
    if (fact->host != NO_HOST)
        text_add_format(&warning, "%s: ", progress->header->setup.fleet->hosts[fact->host].name);
    text_add(&warning, fact->reason);
    bool is_new = progress->warning_count < WARNINGS_MAX;
    for (size_t i = 0; is_new && i < progress->warning_count; i++)
        is_new = !text_equal(progress->warnings[i], warning.bytes);
    if (is_new) progress->warnings[progress->warning_count++] = text_take(&warning);
    text_free(&warning);
}

static void take_notice(struct progress *progress, const struct fact *fact) {
    if (fact->notice.is_warning && fact->reason) take_warning(progress, fact);
    if (fact->host == NO_HOST || fact->notice.until_ms == 0) return;
    progress->stuck += !progress->hosts[fact->host].is_stuck;
    progress->hosts[fact->host].is_stuck = true;
    progress->stuck_until_ms = ms_max(progress->stuck_until_ms, fact->notice.until_ms);
}

static void take_suspension(struct progress *progress, const struct suspension *suspension) {
    size_t kept = 0;
    for (size_t i = 0; i < progress->suspended_count; i++) {
        const struct suspended earlier = progress->suspended[i];
        if (!text_equal(earlier.name, suspension->name)) {
            progress->suspended[kept++] = earlier;
            continue;
        }
        free(earlier.name);
        free(earlier.value);
    }
    progress->suspended_count = kept;
    if (suspension->state == SUSPENSION_NONE) return;
    progress->suspended = memory_grow(progress->suspended, &progress->suspended_capacity, kept + 1,
                                      sizeof *progress->suspended);
    progress->suspended[progress->suspended_count++] = (struct suspended){
        memory_text(suspension->name), suspension->value ? memory_text(suspension->value) : NULL};
}

static void take_end(struct progress *progress, const struct fact *fact) {
    set_paused(progress, false);
    progress->has_ended = true;
    progress->outcome = fact->ended.outcome;
    memory_replace(&progress->end_reason, fact->reason);
    memory_replace(&progress->advice, fact->ended.advice);
}

static void on_fact(void *context, const struct fact *fact) {
    struct progress *progress = context;
    /* It may have been added long after the run stopped. */
    if (fact->kind == FACT_ACT && fact->act.kind == ACT_NOTE) return;
    progress->last_ms = ms_max(progress->last_ms, fact->time_ms);
    switch (fact->kind) {
    case FACT_TRANSITION: take_transition(progress, fact); break;
    case FACT_INTENT:
    case FACT_OUTCOME: take_change(progress, fact); break;
    case FACT_ABSENCE: progress->hosts[fact->host].absence = fact->absence.by; break;
    case FACT_MEMBER: take_member(progress, fact); break;
    case FACT_RE_EJECTION: progress->re_ejections++; break;
    case FACT_CELL_STARTED: progress->cells[fact->cell].is_active = true; break;
    case FACT_CELL_ENDED: progress->cells[fact->cell].is_active = false; break;
    case FACT_SAMPLE: take_sample(progress, fact); break;
    case FACT_WAITING: take_waiting(progress, fact); break;
    case FACT_NOTICE: take_notice(progress, fact); break;
    case FACT_SUSPENSION: take_suspension(progress, &fact->suspension); break;
    case FACT_ENDED: take_end(progress, fact); break;
    case FACT_ACT:
        if (fact->act.kind == ACT_PAUSE || fact->act.kind == ACT_RESUME)
            take_pause(progress, fact->act.kind == ACT_PAUSE);
        break;
    case FACT_TAKEN_UP:
        take_pause(progress, progress->awaits_resume && !fact->take_up.is_attended);
        break;
    default: break;
    }
}

struct journal_visitor progress_visitor(struct progress *progress) {
    return (struct journal_visitor){progress, on_started, on_resumed, on_forecast, on_fact};
}

void progress_free(struct progress *progress) {
    for (host_id host = 0; host < progress->host_count; host++) free(progress->hosts[host].problem);
    for (size_t i = 0; i < progress->warning_count; i++) free(progress->warnings[i]);
    for (size_t i = 0; i < progress->suspended_count; i++) {
        free(progress->suspended[i].name);
        free(progress->suspended[i].value);
    }
    free(progress->suspended);
    free(progress->hosts);
    free(progress->cells);
    free(progress->members);
    free(progress->restart_order);
    arena_free(&progress->group_names);
    free(progress->operator_name);
    free(progress->machine);
    free(progress->waiting_reason);
    free(progress->forecast_curve);
    free(progress->end_reason);
    free(progress->advice);
    *progress = (struct progress){0};
}

uint32_t progress_finished(const struct progress *progress) {
    const uint32_t *in_state = progress->in_state;
    return in_state[HOST_DONE] + in_state[HOST_FAILED] + in_state[HOST_SKIPPED];
}

uint32_t progress_total(const struct progress *progress) {
    return progress->selected - progress->in_state[HOST_PENDING] + progress->to_do;
}

uint32_t progress_in_flight(const struct progress *progress) {
    return progress->selected - progress->in_state[HOST_PENDING] - progress_finished(progress);
}

bool host_state_is_in_flight(enum host_state state) {
    return state > HOST_PENDING && state < HOST_DONE;
}

int64_t progress_elapsed_ms(const struct progress *progress, int64_t now_ms) {
    int64_t end_ms = progress->has_ended ? progress->last_ms : ms_max(now_ms, progress->last_ms);
    return end_ms - progress->header->controller.time_ms;
}

int64_t progress_worked_ms(const struct progress *progress, int64_t now_ms) {
    int64_t elapsed_ms = progress->paused_at_ms != 0
                             ? progress->paused_at_ms - progress->header->controller.time_ms
                             : progress_elapsed_ms(progress, now_ms);
    return elapsed_ms - progress->idle_ms;
}

double progress_forecast_error_percent(const struct progress *progress) {
    bool got_to_its_end =
        progress->has_ended && (progress->outcome == RUN_DONE || progress->outcome == RUN_FAILED);
    if (!got_to_its_end || progress->forecast_p50_ms == 0) return NAN;
    double ratio = (double)progress_worked_ms(progress, 0) / (double)progress->forecast_p50_ms;
    return round(100 * (ratio - 1)) + 0.0; /* The sum turns -0 into 0. */
}

/* When the forecast first has this fraction of the hosts finished. */
static double forecast_reaches_ms(const struct progress *progress, double fraction) {
    double whole_ms = (double)progress->forecast_p50_ms;
    const float *curve = progress->forecast_curve;
    if (fraction <= 0) return 0;
    if (progress->forecast_steps < 2) return fmin(fraction, 1) * whole_ms;
    for (size_t step = 1; step < progress->forecast_steps; step++) {
        if (curve[step] < fraction) continue;
        double rise = curve[step] - curve[step - 1];
        double back = rise > 0 ? fmin((curve[step] - fraction) / rise, 1) : 1;
        return ((double)step - back) / (double)(progress->forecast_steps - 1) * whole_ms;
    }
    return whole_ms;
}

static int64_t work_left_ms(const struct progress *progress, int64_t now_ms) {
    double worked_ms = (double)progress_worked_ms(progress, now_ms);
    double finished = progress_finished(progress) - progress->in_state[HOST_SKIPPED];
    double total = progress_total(progress) - progress->in_state[HOST_SKIPPED];
    double whole_ms = (double)progress->forecast_p50_ms;
    if (total == 0) return -1;
    if (whole_ms == 0) {
        if (finished == 0 || finished == total) return -1;
        double achieved = finished + progress_in_flight(progress) / 2.0;
        return (int64_t)fmin(worked_ms * (total - achieved) / achieved, (double)TIME_NEVER);
    }
    /* The forecast has this many hosts finished for a stretch of its time. The run stands at the
     * nearest point of that stretch, and its pace so far counts for more the further it has come.
     */
    double earliest_ms = forecast_reaches_ms(progress, (finished - 0.5) / total);
    double latest_ms = forecast_reaches_ms(progress, (finished + 0.5) / total);
    double place_ms = fmin(fmax(worked_ms, earliest_ms), latest_ms);
    if (place_ms >= whole_ms) return -1;
    double slowness = place_ms > 0 ? worked_ms / place_ms : 1;
    double trust = fmin(2 * place_ms / whole_ms, 1);
    return (int64_t)fmin((whole_ms - place_ms) * (1 + (slowness - 1) * trust), (double)TIME_NEVER);
}

int64_t progress_left_ms(const struct progress *progress, int64_t now_ms) {
    int64_t work_ms = work_left_ms(progress, now_ms);
    int64_t wait_ms = progress->stuck > 0 ? progress->stuck_until_ms - now_ms : 0;
    if (wait_ms <= 0) return work_ms;
    bool is_all_stuck = progress->stuck == progress_in_flight(progress);
    return is_all_stuck ? wait_ms + ms_max(work_ms, 0) : ms_max(wait_ms, work_ms);
}

static enum host_group result_of(const struct progress *progress,
                                 const struct host_progress *host) {
    if (!progress->has_ended && host_state_is_in_flight(host->state)) return GROUP_IN_FLIGHT;
    if (host->state == HOST_DONE) return GROUP_DONE;
    if (host->state == HOST_SKIPPED) return GROUP_SKIPPED;
    bool is_cut_short = progress->has_ended && host->attempts > 0;
    return host->state == HOST_FAILED || is_cut_short ? GROUP_FAILED : GROUP_UNTOUCHED;
}

bool progress_host_is(const struct progress *progress, host_id id, enum host_group group) {
    const struct host_progress *host = &progress->hosts[id];
    if (!progress->header->setup.hosts[id].is_selected) return false;
    switch (group) {
    case GROUP_OUT_OF_SERVICE: return host->absence != ABSENCE_NONE;
    case GROUP_HELD: return host->absence == ABSENCE_HELD;
    case GROUP_FOREIGN: return host->absence == ABSENCE_FOREIGN;
    case GROUP_RETIRED: return host->absence == ABSENCE_RETIRED;
    case GROUP_IN_FLIGHT: return host_state_is_in_flight(host->state);
    default: return result_of(progress, host) == group;
    }
}

struct text_list progress_list_group(const struct progress *progress, enum host_group group) {
    const struct fleet *fleet = progress->header->setup.fleet;
    const char **names = memory_new(progress->selected + 1, sizeof *names);
    size_t count = 0;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (progress_host_is(progress, host, group)) names[count++] = fleet->hosts[host].name;
    }
    return (struct text_list){names, count};
}

uint32_t progress_fold_group(const struct progress *progress, enum host_group group,
                             struct text *out) {
    struct text_list names = progress_list_group(progress, group);
    if (out && names.count > 0) host_set_fold(out, names.items, names.count);
    free((void *)names.items);
    return (uint32_t)names.count;
}
