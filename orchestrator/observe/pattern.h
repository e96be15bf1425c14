/* pattern.h: regular expressions, by PCRE2. As in grep, ^ and $ match at each line, and neither .
 * nor a negated class matches a line's end. A match yields its first group, or else all of itself.
 * Each pattern is compiled once and kept, so use them from one thread. */
#pragma once

#include "observe/problem.h"
#include "observe/span.h"

enum pattern_result { PATTERN_FOUND, PATTERN_ABSENT, PATTERN_UNDECIDED };

bool pattern_check(const char *pattern, struct problem *problem);
/* Visits up to max_matches yields in order. A bad pattern, or a search that passes a limit, is
 * undecided, whatever was visited. Sets *problem unless it is found. */
enum pattern_result pattern_search(const char *pattern, struct span text, size_t max_matches,
                                   span_fn *visit, void *context, struct problem *problem);
/* Frees what was compiled, for a program that meets patterns without end. */
void pattern_forget_all(void);
