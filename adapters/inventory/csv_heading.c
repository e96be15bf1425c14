#include "adapters/inventory/csv_heading.h"

#include <ctype.h>
#include <string.h>

#include "adapters/inventory/csv_rows.h"

bool csv_headings_alike(const char *left, const char *right) {
    static const char ignored[] = " _-*\n";
    for (;; left++, right++) {
        left += strspn(left, ignored);
        right += strspn(right, ignored);
        if (tolower((unsigned char)*left) != tolower((unsigned char)*right)) return false;
        if (*left == '\0') return true;
    }
}

enum column_role csv_column_role(const char *heading) {
    static const struct {
        const char *heading;
        enum column_role role;
    } known[] = {
        {"name", COLUMN_NAME},           {"host", COLUMN_HOST},
        {"hosts", COLUMN_HOST},          {"hostname", COLUMN_HOST},
        {"hostnames", COLUMN_HOST},      {"fqdn", COLUMN_HOST},
        {"server", COLUMN_HOST},         {"servers", COLUMN_HOST},
        {"servername", COLUMN_HOST},     {"node", COLUMN_HOST},
        {"address", COLUMN_ADDRESS},     {"addr", COLUMN_ADDRESS},
        {"ip", COLUMN_ADDRESS},          {"ipaddress", COLUMN_ADDRESS},
        {"ansiblehost", COLUMN_ADDRESS}, {"cell", COLUMN_CELL},
        {"sshuser", COLUMN_SSH_USER},    {"ansibleuser", COLUMN_SSH_USER},
        {"sshport", COLUMN_SSH_PORT},    {"ansibleport", COLUMN_SSH_PORT},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (csv_headings_alike(heading, known[i].heading)) return known[i].role;
    return COLUMN_LABEL;
}

/* Alone on a line, these are as likely a host's own name. */
static bool may_be_host(const struct csv_rows *rows) {
    return rows->count == 1 &&
           (text_equal(rows->fields[0], "server") || text_equal(rows->fields[0], "node"));
}

/* How much the row looks like headings; 0 when no column of it names hosts. */
static size_t score(const struct csv_rows *rows) {
    size_t known = 0;
    bool names_hosts = false;
    for (size_t i = 0; i < rows->count; i++) {
        enum column_role role = csv_column_role(rows->fields[i]);
        known += role != COLUMN_LABEL;
        names_hosts |= role == COLUMN_NAME || role == COLUMN_HOST || role == COLUMN_ADDRESS;
    }
    /* Headings that are too many are still the headings, so that the error can say so. */
    bool is_garbled = rows->fault && rows->count < CSV_COLUMNS_MAX;
    if (!names_hosts || is_garbled || may_be_host(rows)) return 0;
    /* In "fe01,server" the known word is a value. */
    if (known == 1 && strpbrk(rows->fields[0], "0123456789")) return 0;
    return known * CSV_COLUMNS_MAX + rows->filled;
}

/* A title has words with spaces between them, or is itself such a word as "Hosts". */
static bool is_title(const struct csv_rows *rows) {
    const char *first = rows->count > 0 ? rows->fields[0] : "";
    return strpbrk(first, " =") || (csv_column_role(first) != COLUMN_LABEL && !may_be_host(rows));
}

/* A column of row numbers may be headed # alone. */
static bool next_but_comments(struct csv_rows *rows) {
    while (csv_rows_next(rows)) {
        if (!rows->is_marked || (text_equal(rows->fields[0], "#") && score(rows) > 0)) return true;
        csv_rows_drop_comment(rows);
    }
    return false;
}

/* Raises *best_score, and sets *best, if this delimiter shows better headings. */
static void search(const char *text, char delimiter, struct csv_heading *best, size_t *best_score) {
    struct csv_rows rows = {.rest = text, .delimiter = delimiter};
    size_t widest_above = 0; /* Of the rows that may be data. */
    for (size_t i = 0; i < TITLE_ROWS_MAX && next_but_comments(&rows); i++) {
        size_t points = score(&rows);
        bool is_better =
            points > *best_score || (points > 0 && points == *best_score &&
                                     best->delimiter == delimiter && widest_above == 0);
        if (is_better && rows.filled > widest_above) {
            *best = (struct csv_heading){rows.line, delimiter};
            *best_score = points;
        }
        if (is_title(&rows)) continue;
        if (best->line > 0 && best->delimiter == delimiter && best->line < rows.line &&
            rows.filled > 1)
            break;
        if (rows.filled > widest_above) widest_above = rows.filled;
    }
    csv_rows_free(&rows);
}

struct csv_heading csv_heading_find(const char *text) {
    struct csv_heading best = {0};
    size_t best_score = 0;
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++)
        search(text, *delimiter, &best, &best_score);
    return best;
}
