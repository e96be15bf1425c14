#include "adapters/inventory/csv_values.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/utf8.h"

enum { FULL_WIDTH_FIRST = 0xFF01, FULL_WIDTH_LAST = 0xFF5E };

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

const char *csv_plain_spelling(struct arena *arena, const char *value) {
    char *plain = arena_text(arena, value);
    size_t length = 0;
    for (const char *end = value + strlen(value); value < end;) {
        uint32_t point = 0;
        const size_t size = utf8_decode(value, (size_t)(end - value), &point);
        const bool is_wide = size > 0 && point >= FULL_WIDTH_FIRST && point <= FULL_WIDTH_LAST;
        const int byte = is_wide ? (int)point - FULL_WIDTH_FIRST + '!' : (unsigned char)*value;
        plain[length++] = (char)tolower(byte);
        value += is_wide ? size : 1;
    }
    plain[length > 0 && plain[length - 1] == '.' ? length - 1 : length] = '\0';
    return plain;
}
