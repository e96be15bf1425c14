/* csv_rows.h: splits delimited text into rows of trimmed fields, with RFC 4180's quotes. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

enum { CSV_COLUMNS_MAX = 256 };

/* Set the first two fields and leave the rest zeroed. */
struct csv_rows {
    const char *rest;
    char delimiter;

    uint32_t lines_read;
    uint32_t line; /* Where the row begins. */
    const char *start;
    bool is_marked;    /* It begins with #, so it may be a comment. */
    const char *fault; /* Why the row is malformed, or NULL. */
    const char *fields[CSV_COLUMNS_MAX];
    size_t width;  /* All of its fields. */
    size_t count;  /* Up to the last field that is not empty. */
    size_t filled; /* The fields that are not empty. */
    struct arena arena;
    struct text field;
};

/* Moves to the next row that is not empty. The last row's fields are gone. */
bool csv_rows_next(struct csv_rows *rows);
/* Takes the row for a comment, which ends with its line even where it opens a quote. */
void csv_rows_drop_comment(struct csv_rows *rows);
void csv_rows_free(struct csv_rows *rows);
