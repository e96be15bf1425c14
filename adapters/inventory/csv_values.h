/* csv_values.h: what people and spreadsheets write in a table where there is no host or value. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* Such as #N/A and #REF!. */
bool csv_is_failed_formula(const char *value);
/* As a database writes it. */
bool csv_is_null(const char *value);
/* Either of those, or a mark such as N/A, - or TBD. */
bool csv_is_placeholder(const char *value);
/* Such as Totals, Grand total or "Sum:". */
bool csv_begins_totals(const char *value);
/* In lower case, with ASCII for full-width letters, and with no full stop at its end. */
const char *csv_plain_spelling(struct arena *arena, const char *value);
