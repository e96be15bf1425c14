#include "adapters/inventory/csv_rows.h"

#include <string.h>

#include "adapters/inventory/lines.h"

_Static_assert(CSV_COLUMNS_MAX == 256, "a fault's text gives the limit");

static void read_quoted(struct csv_rows *rows) {
    const char *at = rows->rest + 1;
    for (; *at && (at[0] != '"' || at[1] == '"'); at++) {
        if (*at == '"') at++;
        if (*at == '\n') rows->lines_read++;
        text_add_char(&rows->field, *at);
    }
    if (*at == '\0') rows->fault = "a quote is left open";
    rows->rest = at + (*at == '"');
}

static void read_field(struct csv_rows *rows) {
    text_clear(&rows->field);
    rows->rest += strspn(rows->rest, " ");
    /* ="0710" is how a spreadsheet is told to keep leading zeros. */
    if (text_starts_with(rows->rest, "=\"")) rows->rest++;
    bool is_quoted = *rows->rest == '"';
    if (is_quoted) read_quoted(rows);
    size_t length = strcspn(rows->rest, (const char[]){rows->delimiter, '\n', '\0'});
    if (is_quoted && strspn(rows->rest, " \t") < length)
        rows->fault = "text follows a closing quote";
    text_add_bytes(&rows->field, rows->rest, length);
    rows->rest += length;
}

static void read_row(struct csv_rows *rows) {
    arena_reset(&rows->arena);
    rows->line = ++rows->lines_read;
    rows->count = rows->filled = 0;
    rows->fault = NULL;
    rows->start = rows->rest;
    rows->is_marked = rows->rest[strspn(rows->rest, " ")] == '#';
    for (size_t index = 0;; index++, rows->rest++) {
        read_field(rows);
        rows->width = index + 1;
        const char *bytes = text_string(&rows->field);
        size_t length = rows->field.length;
        trim_pasted(&bytes, &length);
        if (index < CSV_COLUMNS_MAX) rows->fields[index] = arena_bytes(&rows->arena, bytes, length);
        if (length > 0 && index >= CSV_COLUMNS_MAX) rows->fault = "a row has more than 256 columns";
        if (length > 0 && index < CSV_COLUMNS_MAX) {
            rows->count = index + 1;
            rows->filled++;
        }
        if (*rows->rest != rows->delimiter) break;
    }
    if (*rows->rest == '\n') rows->rest++;
}

bool csv_rows_next(struct csv_rows *rows) {
    while (*rows->rest) {
        read_row(rows);
        if (rows->filled > 0 || rows->fault) return true;
    }
    return false;
}

void csv_rows_drop_comment(struct csv_rows *rows) {
    rows->rest = rows->start + strcspn(rows->start, "\n");
    if (*rows->rest == '\n') rows->rest++;
    rows->lines_read = rows->line;
}

void csv_rows_free(struct csv_rows *rows) {
    arena_free(&rows->arena);
    text_free(&rows->field);
}
