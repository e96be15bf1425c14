/* arrange.c: the order, floors and pauses of one run. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/match.h"
#include "plan/plan.h"

struct arrangement {
    const struct plan *plan;
    const struct pace_settings *pace;
    const struct fleet *fleet;
    struct run_host *hosts;
    struct run_cell *cells;
    bool *marks; /* By host_id. */
};

static struct place place_of(const struct arrangement *run, const char *key) {
    char dotted[32];
    text_format(dotted, sizeof dotted, "%s.%s", run->pace == &run->plan->pace ? "pace" : "recover",
                key);
    return plan_place(run->plan, dotted);
}

/* Marks just the hosts of a cell, a host set or a label that the pace's key names. */
static int mark(const struct arrangement *run, const char *key, const char *name,
                struct error *err) {
    memset(run->marks, 0, run->fleet->host_count * sizeof *run->marks);
    struct error why;
    if (match_cell(run->fleet, name, run->marks, &why) == 0) return 0;
    int rc = strchr(name, '=') ? match_label(run->fleet, name, run->marks, &why)
                               : match_host_set(run->fleet, name, run->marks, &why);
    if (rc == 0) return 0;
    return error_at(err, place_of(run, key), why.remedy, "%s: '%s' is not a cell, and %s", key,
                    name, why.cause);
}

/* A cell takes the rank of the hosts in it, unless the name of another cell gave them theirs. */
static int rank_as(const struct arrangement *run, const char *key, const char *name, uint32_t rank,
                   struct error *err) {
    if (mark(run, key, name, err) != 0) return -1;
    bool is_cell = fleet_find_cell(run->fleet, name) != NO_CELL;
    for (host_id id = 0; id < run->fleet->host_count; id++) {
        if (!run->marks[id]) continue;
        if (!is_cell) run->hosts[id].rank = rank;
        run->cells[run->fleet->hosts[id].cell].rank = rank;
    }
    return 0;
}

static int rank_all(const struct arrangement *run, struct error *err) {
    struct text_list order = run->pace->order;
    struct text_list last = run->pace->last;
    uint32_t middle = (uint32_t)order.count;
    for (host_id id = 0; id < run->fleet->host_count; id++) run->hosts[id].rank = middle;
    for (cell_id id = 0; id < run->fleet->cell_count; id++)
        run->cells[id] = (struct run_cell){.rank = middle,
                                           .holds_share = run->cells[id].holds_share,
                                           .held_share_percent = run->cells[id].held_share_percent};
    for (uint32_t i = middle; i-- > 0;)
        if (rank_as(run, "order", order.items[i], i, err) != 0) return -1;
    for (uint32_t i = 0; i < last.count; i++)
        if (rank_as(run, "last", last.items[i], middle + 1 + i, err) != 0) return -1;
    /* A cell that is named outright stands where it is named, whatever its hosts' ranks. */
    for (uint32_t i = 0; i < middle + last.count; i++) {
        bool is_last = i >= middle;
        cell_id cell =
            fleet_find_cell(run->fleet, is_last ? last.items[i - middle] : order.items[i]);
        if (cell == NO_CELL) continue;
        run->cells[cell].rank = i + is_last;
        run->cells[cell].is_last = is_last;
    }
    return 0;
}

static int add_pause(const struct arrangement *run, const char *name, struct run_setup *setup,
                     struct error *err) {
    bool is_cell = fleet_find_cell(run->fleet, name) != NO_CELL;
    int64_t rest_ms = 0;
    if (text_equal(name, "canary")) {
        setup->pauses_after_canary = true;
        if (!is_cell) return 0;
    } else if (!is_cell && duration_parse(name, &rest_ms, err) == 0) {
        setup->rest_between_cells_ms = rest_ms;
        return 0;
    }
    bool is_each = text_equal(name, "cell");
    if (!is_each && mark(run, "pause_after", name, err) != 0) return -1;
    for (host_id id = 0; id < run->fleet->host_count; id++)
        if (is_each || run->marks[id]) run->cells[run->fleet->hosts[id].cell].pauses_after = true;
    return 0;
}

struct cell_count {
    uint32_t active;
    uint32_t backups;
    uint32_t selected; /* Of the active. */
};

static int refuse_floor(const struct arrangement *run, cell_id cell, struct cell_count count,
                        struct error *err) {
    if (count.active + count.backups == 1)
        return error_at(err, place_of(run, "min_serving"),
                        "leave min_serving out or set it to 0, move the host to another cell, or "
                        "pass it over with --exclude",
                        "min_serving keeps the only host of cell %s serving, so the floor can "
                        "never let it out",
                        run->fleet->cells[cell].name);
    error_at(
        err, place_of(run, "min_serving"), "",
        "min_serving keeps %u of the %u hosts of cell %s serving%s, so the floor can never let "
        "one out",
        run->cells[cell].floor, count.active, run->fleet->cells[cell].name,
        count.backups > 0 ? " (backups do not count)" : "");
    return error_remedy(err, "set pace.min_serving to %u or less, or add hosts", count.active - 1);
}

/* The default always lets one host go. So does a share, where a backup can stand in. */
static uint32_t floor_of(const struct pace_settings *pace, struct cell_count count) {
    if (count.active == 0) return 0;
    uint32_t floor = amount_round_up(pace->min_serving, count.active);
    bool yields = !pace->min_serving_given || (pace->min_serving.is_percent && count.backups > 0);
    return yields ? count_min(floor, count.active - 1) : floor;
}

int plan_set_floors(const struct plan *plan, const struct fleet *fleet, enum run_mode mode,
                    const struct run_host *hosts, const bool *is_backup, struct run_cell *cells,
                    struct error *err) {
    const struct arrangement run = {
        .plan = plan, .pace = plan_pace(plan, mode), .fleet = fleet, .cells = cells};
    struct cell_count *counts = memory_new(fleet->cell_count, sizeof *counts);
    for (host_id id = 0; id < fleet->host_count; id++) {
        struct cell_count *count = &counts[fleet->hosts[id].cell];
        bool returns = mode == MODE_UNRETIRE && hosts[id].is_selected;
        if (hosts[id].custody == CUSTODY_RETIRED && !returns) continue;
        if (is_backup && is_backup[id]) {
            count->backups++;
        } else {
            count->active++;
            count->selected += hosts[id].is_selected;
        }
    }
    bool takes_good_hosts_out = mode == MODE_RESTART || mode == MODE_RETIRE;
    int rc = 0;
    for (cell_id id = 0; id < fleet->cell_count && rc == 0; id++) {
        cells[id].floor = floor_of(run.pace, counts[id]);
        if (takes_good_hosts_out && counts[id].selected > 0 && cells[id].floor >= counts[id].active)
            rc = refuse_floor(&run, id, counts[id], err);
    }
    free(counts);
    return rc;
}

int plan_arrange_run(const struct plan *plan, const struct fleet *fleet, enum run_mode mode,
                     struct run_host *hosts, struct run_cell *cells, struct run_setup *setup,
                     struct error *err) {
    if (mode == MODE_RETIRE && !plan->stop)
        return error_at(err, plan->place, "add one, such as stop: {ssh: sudo systemctl stop UNIT}",
                        "retire needs a stop call, and the plan has none");
    struct arrangement run = {plan, plan_pace(plan, mode), fleet, hosts, cells, NULL};
    run.marks = memory_new(fleet->host_count, sizeof *run.marks);
    setup->mode = mode;
    setup->fleet = fleet;
    setup->hosts = hosts;
    setup->cells = cells;
    setup->pauses_after_canary = false;
    setup->rest_between_cells_ms = 0;
    int rc = rank_all(&run, err);
    for (size_t i = 0; i < run.pace->pause_after.count && rc == 0; i++)
        rc = add_pause(&run, run.pace->pause_after.items[i], setup, err);
    if (rc == 0) rc = plan_set_floors(plan, fleet, mode, hosts, NULL, cells, err);
    free(run.marks);
    return rc;
}
