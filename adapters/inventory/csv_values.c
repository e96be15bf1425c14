#include "adapters/inventory/csv_values.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

static bool is_among(const char *value, size_t length, const char *const *words) {
    for (; *words; words++)
        if (strlen(*words) == length && strncasecmp(value, *words, length) == 0) return true;
    return false;
}

bool csv_is_failed_formula(const char *value) {
    static const char *const errors[] = {"#N/A",    "#NV",     "#REF!",  "#VALUE!",
                                         "#NAME?",  "#NUM!",   "#NULL!", "#DIV/0!",
                                         "#SPILL!", "#ERROR!", NULL};
    return is_among(value, strlen(value), errors);
}

bool csv_is_null(const char *value) {
    static const char *const nulls[] = {"null", "(null)", "<null>", "\\N", NULL};
    return is_among(value, strlen(value), nulls);
}

bool csv_is_placeholder(const char *value) {
    static const char *const marks[] = {"N/A", "n.a.", "TBD", "–", "—", NULL};
    return value[strspn(value, "-?.")] == '\0' || is_among(value, strlen(value), marks) ||
           csv_is_null(value) || csv_is_failed_formula(value);
}

bool csv_begins_totals(const char *value) {
    static const char *const words[] = {"total", "totals",  "subtotal", "subtotals", "grand total",
                                        "sum",   "summe",   "gesamt",   "totaal",    "totale",
                                        "count", "average", NULL};
    size_t length = strcspn(value, ":(");
    text_trim(&value, &length);
    return is_among(value, length, words);
}
