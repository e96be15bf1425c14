/* headroom_view.h: one sweep of the fleet's headroom, as a table, JSON lines or Prometheus text. */
#pragma once

#include "capacity/trend.h"
#include "cli/commands/inspection.h"
#include "plan/headroom_plan.h"

/* Worst first. */
enum headroom_state { HEADROOM_LOW, HEADROOM_UNKNOWN, HEADROOM_CLIMBING, HEADROOM_OK };

struct headroom_row {
    host_id host;
    enum resource resource;
    const struct resource_use *use;
    enum headroom_state state;
    double per_second;       /* NaN with no trend yet. */
    double seconds_to_limit; /* INFINITY unless it climbs. */
};

struct headroom_view {
    const struct inspection *inspection;
    struct headroom_row *rows; /* Worst first. */
    size_t row_count;
    uint32_t hosts[HEADROOM_OK + 1]; /* By the state of each host's worst row. */
};

/* trends has RESOURCE_COUNT for each host_id, or is NULL. Borrows the survey. */
struct headroom_view headroom_view_new(const struct inspection *inspection,
                                       const struct survey *survey, const struct trend *trends);
/* Whether some host is under min_free, or unknown. */
bool headroom_view_has_trouble(const struct headroom_view *view);
void headroom_view_free(struct headroom_view *view);

void headroom_print_table(const struct headroom_view *view, size_t max_rows);
void headroom_print_json(const struct headroom_view *view);
void headroom_print_prometheus(const struct headroom_view *view);

/* 10% or 50. */
struct short_text min_free_text(struct amount min_free);
