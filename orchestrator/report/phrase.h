/* phrase.h: records in words. Nothing here escapes its text: whoever shows it must. */
#pragma once

#include "base/text.h"
#include "journal/journal.h"

enum weight {
    WEIGHT_NONE,     /* Bookkeeping, or shown some other way. */
    WEIGHT_ROUTINE,  /* A host's ordinary step. */
    WEIGHT_PACE,     /* A valve that moves often. */
    WEIGHT_SLOWDOWN, /* The same, when it closes by a quarter or more. */
    WEIGHT_EVENT,
    WEIGHT_TROUBLE,
};

enum weight fact_weight(const struct fact *fact);
/* The start or end of a fleet's only cell. */
bool fact_goes_without_saying(const struct journal_header *header, const struct fact *fact);
/* Adds a sentence without the time or a line end; nothing for a fact of no weight. */
void phrase_fact(struct text *out, const struct journal_header *header, const struct fact *fact);
/* "restart of edge started by ana on jump1 (run ID): the reason"; verb is "started" or "resumed".
 */
void phrase_controller(struct text *out, const struct journal_header *header,
                       const struct journal_controller *controller, bool is_first);
void phrase_act(struct text *out, const struct act *act);
void phrase_forecast(struct text *out, const struct journal_forecast *forecast);

/* 10:07:00, in UTC. */
struct short_text clock_text(int64_t time_ms);
/* 2020-11-25 10:07:00, in UTC. */
struct short_text date_text(int64_t time_ms);
/* As duration_text, but in whole seconds, for a figure that ticks or is only an estimate. */
struct short_text rough_duration_text(int64_t ms);
