/* encode.h: records to JSON lines. Pure. Each function adds whole lines to out. */
#pragma once

#include "base/text.h"
#include "journal/journal.h"

/* The run_started record, then one for each cell and each host. Labels whose names suggest a secret
 * are left out, so resume takes labels from the inventory for the hosts that it still lists. */
void journal_encode_header(struct text *out, const struct journal_header *header);
/* The run_resumed record. */
void journal_encode_controller(struct text *out, const struct journal_controller *controller);
void journal_encode_forecast(struct text *out, const struct journal_forecast *forecast);
void journal_encode_fact(struct text *out, const struct fleet *fleet, const struct fact *fact);
