/* csv_heading.h: finds a table's row of headings, and what each column holds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TITLE_ROWS_MAX = 20 };

enum column_role {
    COLUMN_LABEL,
    COLUMN_NAME,
    COLUMN_HOST, /* The host's name, unless a COLUMN_NAME gives that. */
    COLUMN_ADDRESS,
    COLUMN_CELL,
    COLUMN_SSH_USER,
    COLUMN_SSH_PORT,
    COLUMN_ROLE_COUNT,
};

struct csv_heading {
    uint32_t line; /* 0: there is none. */
    char delimiter;
};

/* Whether two headings differ only in case, spaces and punctuation. */
bool csv_headings_alike(const char *left, const char *right);
enum column_role csv_column_role(const char *heading);
/* Titles may stand above the headings; nothing that looks like a host's row may. */
struct csv_heading csv_heading_find(const char *text);
