/* standing.h: where a run stands, in figures and in phrases without line ends or escaping. */
#pragma once

#include "report/progress.h"

/* The cells' last samples taken together. Unknown figures are NaN. */
struct standing {
    bool has_sample;
    uint32_t serving, floor;
    uint32_t cells_under_floor;
    uint32_t least_share_percent;
    double rate; /* Summed over the cells at work. */
    double worst_strain;
    double worst_error_percent;
    double least_free_percent[RESOURCE_COUNT];
};

/* Scans the cells. */
struct standing standing_of(const struct progress *progress);

/* "12 of 24 hosts finished" */
void standing_add_count(struct text *out, const struct progress *progress);
/* "8 to do, 2 warming, 14 done" */
void standing_add_states(struct text *out, const struct progress *progress);
/* "22 of 24 serving (floor 18), admitting 40/m, traffic 30%" */
void standing_add_service(struct text *out, const struct progress *progress);
void standing_add_cell(struct text *out, const struct progress *progress, cell_id cell);
/* "about 4m10s left", or why that is not known. */
void standing_add_time_left(struct text *out, const struct progress *progress, int64_t now_ms);
/* What most holds the run back, or "nothing". */
const char *standing_wait(const struct progress *progress);
/* The count, the states and the service together. */
void standing_add_brief(struct text *out, const struct progress *progress);
