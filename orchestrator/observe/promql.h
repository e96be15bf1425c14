/* promql.h: reads the answers of Prometheus's /api/v1/query. Pure.
 * An answer carries the query's time and not its samples', and rate() goes on answering after a
 * target has died. So a second query asks how old the samples behind the first one are. */
#pragma once

#include <stdint.h>

#include "base/text.h"
#include "model/keys.h"
#include "observe/problem.h"

/* No series, several, an error, NaN and an infinity are all unknown. */
bool promql_number(struct span answer, double *number, struct problem *problem);
/* False when the answer has a warning that holds none of the accepted texts. With a store down,
 * Thanos and Prometheus answer from the rest, and only warn. */
bool promql_is_whole(struct span answer, struct text_list accepted, struct problem *problem);
/* The message of an error answer, if it is one. */
bool promql_error(struct span answer, struct problem *problem);

/* Adds the query for the ages. Returns false when query selects no series, as in vector(1). */
bool promql_age_query(const char *query, struct text *out);
/* Whether the answer to that query shows a recent sample behind each selector of query. */
bool promql_is_fresh(const char *query, struct span answer, int64_t max_age_ms,
                     struct problem *problem);
