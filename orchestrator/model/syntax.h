/* syntax.h: as much of JSON's grammar as tells how a value must be escaped. */
#pragma once

#include <stdbool.h>

bool syntax_ends_inside_json_string(const char *document);
/* A plain decimal; one with an exponent does not count. */
bool syntax_is_json_number(const char *value);
/* Whether what stands between before and rest is a whole string in an array, as in ["..."]. */
bool syntax_is_at_array_item(const char *before, const char *rest);
