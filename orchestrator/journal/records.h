/* records.h: the fields of each kind of record. docs/reference/journal.md describes them. */
#pragma once

#include "journal/fields.h"
#include "journal/journal.h"

#define EVENT_RUN_STARTED "run_started"
#define EVENT_RUN_RESUMED "run_resumed"
#define EVENT_HOST "host"
#define EVENT_ALIAS "alias"
#define EVENT_CELL "cell"
#define EVENT_FORECAST "forecast"

/* How many host and cell records follow the first. */
struct header_counts {
    uint32_t hosts;
    uint32_t cells;
};

enum fact_subject { SUBJECT_ANY, SUBJECT_HOST, SUBJECT_CELL };

struct fact_record {
    enum fact_subject subject; /* What it must name. */
    struct fields fields;
};

/* Each is named for the struct that it describes. */
extern const struct fields journal_header_fields, header_counts_fields, journal_controller_fields,
    host_entry_fields, run_host_fields, run_cell_fields, journal_forecast_fields;
/* The members of struct journal_controller that only run_resumed has. */
extern const struct fields resumption_fields;
extern const struct fact_record fact_records[FACT_KIND_COUNT];

/* What this fact must name, which for some kinds depends on its fields. */
enum fact_subject fact_subject(const struct fact *fact);
