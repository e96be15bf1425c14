#include "report/standing.h"

#include <math.h>

#include "model/names.h"
#include "report/phrase.h"

static void include_cell(struct standing *standing, const struct cell_progress *cell) {
    const struct sample *sample = &cell->sample;
    standing->floor += sample->floor;
    standing->least_share_percent = count_min(standing->least_share_percent, cell->share_percent);
    if (!cell->has_sample) return;
    standing->has_sample = true;
    standing->serving += sample->serving;
    standing->cells_under_floor += sample->serving < sample->floor;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        standing->least_free_percent[resource] =
            fmin(standing->least_free_percent[resource], sample->least_free_percent[resource]);
    }
    if (!cell->is_active) return;
    standing->rate += sample->rate;
    standing->worst_strain = fmax(standing->worst_strain, sample->strain);
    standing->worst_error_percent = fmax(standing->worst_error_percent, sample->error_percent);
}

static struct standing standing_among(const struct cell_progress *cells, uint32_t count) {
    struct standing standing = {.least_share_percent = 100,
                                .worst_strain = NAN,
                                .worst_error_percent = NAN,
                                .least_free_percent = {NAN, NAN}};
    for (uint32_t index = 0; index < count; index++) include_cell(&standing, &cells[index]);
    return standing;
}

struct standing standing_of(const struct progress *progress) {
    return standing_among(progress->cells, progress->header->setup.fleet->cell_count);
}

void standing_add_count(struct text *out, const struct progress *progress) {
    uint32_t total = progress_total(progress);
    text_add_format(out, "%u of %u host%s finished", progress_finished(progress), total,
                    plural(total));
}

void standing_add_states(struct text *out, const struct progress *progress) {
    text_add_format(out, "%u to do", progress->to_do);
    for (int state = HOST_DRAINING; state < HOST_STATE_COUNT; state++) {
        if (progress->in_state[state] == 0) continue;
        bool is_stop = state == HOST_RESTARTING && progress->header->setup.mode == MODE_RETIRE;
        text_add_format(out, ", %u %s", progress->in_state[state],
                        is_stop ? "stopping" : host_state_names[state]);
    }
    uint32_t spared = progress->selected - progress_total(progress);
    if (spared > 0) text_add_format(out, ", %u left alone", spared);
}

static bool is_moving(const struct progress *progress) {
    return !progress->has_ended && progress->paused_at_ms == 0;
}

static void add_service(struct text *out, struct standing standing, uint32_t size, bool is_live) {
    static const double noticeable_strain = 1.5;
    if (!standing.has_sample) {
        text_add_format(out, "%u host%s, not yet surveyed", size, plural(size));
    } else {
        text_add_format(out, "%u of %u serving", standing.serving, size);
    }
    const bool is_under = standing.has_sample && standing.serving < standing.floor;
    if (standing.floor > 0)
        text_add_format(out, " (%sfloor %u)", is_under ? "UNDER " : "", standing.floor);
    if (!standing.has_sample) return;
    if (is_live && standing.rate > 0 && isfinite(standing.rate)) {
        text_add_format(out, ", admitting %s", rate_text(standing.rate).text);
    }
    if (standing.least_share_percent < 100) {
        text_add_format(out, ", traffic %u%%", standing.least_share_percent);
    }
    if (is_live && standing.worst_strain >= noticeable_strain) {
        text_add_format(out, ", strain %.1f", standing.worst_strain);
    }
}

void standing_add_service(struct text *out, const struct progress *progress) {
    struct standing standing = standing_of(progress);
    add_service(out, standing, progress->host_count, is_moving(progress));
    if (standing.cells_under_floor > 0 && standing.serving >= standing.floor) {
        text_add_format(out, ", %u cell%s UNDER floor", standing.cells_under_floor,
                        plural(standing.cells_under_floor));
    }
    if (progress->re_ejections > 0) text_add_format(out, ", %u re-ejected", progress->re_ejections);
}

void standing_add_cell(struct text *out, const struct progress *progress, cell_id cell) {
    const struct cell *about = &progress->header->setup.fleet->cells[cell];
    if (progress->header->setup.fleet->cell_count > 1) text_add_format(out, "%s: ", about->name);
    add_service(out, standing_among(&progress->cells[cell], 1), about->size, is_moving(progress));
}

void standing_add_time_left(struct text *out, const struct progress *progress, int64_t now_ms) {
    int64_t left_ms = progress_left_ms(progress, now_ms);
    if (left_ms >= 0) {
        text_add_format(out, "about %s left",
                        rough_duration_text(ms_max(left_ms, MS_PER_SECOND)).text);
    } else if (progress_total(progress) > 0 &&
               progress_finished(progress) == progress_total(progress)) {
        text_add(out, "finishing");
    } else {
        text_add(out, "time left unknown");
    }
}

const char *standing_wait(const struct progress *progress) {
    const char *reason = progress->waiting_reason;
    return reason && *reason ? reason : wait_kind_names[progress->waiting];
}

void standing_add_brief(struct text *out, const struct progress *progress) {
    standing_add_count(out, progress);
    text_add(out, " (");
    standing_add_states(out, progress);
    text_add(out, "); ");
    standing_add_service(out, progress);
}
