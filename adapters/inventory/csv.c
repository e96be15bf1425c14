/* csv.c: a table of hosts, as a spreadsheet saves it. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "adapters/inventory/csv_heading.h"
#include "adapters/inventory/csv_rows.h"
#include "adapters/inventory/csv_values.h"
#include "adapters/inventory/formats.h"
#include "adapters/inventory/host_pattern.h"

#define NO_COLUMN SIZE_MAX

struct table {
    struct import *import;
    const char *name;
    struct csv_rows rows;
    const char *labels[CSV_COLUMNS_MAX]; /* Each column's name as a label; "" when it has none. */
    size_t column_count;
    size_t columns[COLUMN_ROLE_COUNT];
    bool is_used[CSV_COLUMNS_MAX]; /* The plan or the selection goes by this label. */
    struct name_table spellings;   /* From a column's label and a plain spelling, to a hash. */
};

bool csv_recognise(const char *text) {
    return csv_heading_find(text).line > 0 && !text_starts_with(text, "[") && !strstr(text, "\n[");
}

static struct place row_place(const struct table *table) {
    return (struct place){table->name, table->rows.line};
}

/* As the plan spells it, or else in lower case with underscores. */
static const char *label_name(struct import *import, const char *heading) {
    const char *cell_from = import->settings->cell_from;
    if (cell_from && csv_headings_alike(heading, cell_from)) return cell_from;
    for (size_t i = 0; i < import->wanted.count; i++)
        if (csv_headings_alike(heading, import->wanted.items[i])) return import->wanted.items[i];
    char *name = arena_text(&import->arena, heading);
    for (char *at = name; *at; at++)
        *at = (char)(isspace((unsigned char)*at) ? '_' : tolower((unsigned char)*at));
    return name;
}

static bool is_used(const struct import *import, const char *label) {
    for (size_t i = 0; i < import->wanted.count; i++)
        if (text_equal(label, import->wanted.items[i])) return true;
    return text_equal(label, import->settings->cell_from) ||
           (text_equal(label, "group") && import->settings->groups.count > 0);
}

static int refuse_rivals(const struct table *table, size_t first, size_t second,
                         struct error *err) {
    return error_at(err, row_place(table),
                    "head the hosts' names `name` and their addresses `address`, and give every "
                    "other column a heading of its own",
                    "the columns '%s' and '%s' could hold the same thing",
                    table->rows.fields[first], table->rows.fields[second]);
}

static int read_headings(struct table *table, struct error *err) {
    size_t *columns = table->columns;
    size_t second_host = NO_COLUMN;
    if (table->rows.fault)
        return error_at(err, row_place(table), "export only the columns that the plan needs", "%s",
                        table->rows.fault);
    for (size_t role = 0; role < COLUMN_ROLE_COUNT; role++) columns[role] = NO_COLUMN;
    table->column_count = table->rows.count;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *heading = table->rows.fields[i];
        enum column_role role = csv_column_role(heading);
        table->labels[i] = label_name(table->import, heading);
        table->is_used[i] = is_used(table->import, table->labels[i]);
        for (size_t j = 0; j < i && heading[0]; j++)
            if (csv_headings_alike(table->rows.fields[j], heading))
                return refuse_rivals(table, j, i, err);
        if (role == COLUMN_LABEL || columns[role] == NO_COLUMN)
            columns[role] = i;
        else if (role == COLUMN_HOST)
            second_host = i;
        else
            return refuse_rivals(table, columns[role], i, err);
    }
    size_t host = columns[COLUMN_HOST];
    if (columns[COLUMN_NAME] != NO_COLUMN) {
        bool is_clear = host == NO_COLUMN || columns[COLUMN_ADDRESS] != NO_COLUMN;
        columns[COLUMN_HOST] = NO_COLUMN;
        return is_clear ? 0 : refuse_rivals(table, columns[COLUMN_NAME], host, err);
    }
    columns[COLUMN_NAME] = host != NO_COLUMN ? host : columns[COLUMN_ADDRESS];
    return second_host == NO_COLUMN ? 0 : refuse_rivals(table, host, second_host, err);
}

/* NULL when it is empty or absent. */
static const char *field(const struct table *table, size_t column) {
    return column < table->rows.count && table->rows.fields[column][0] ? table->rows.fields[column]
                                                                       : NULL;
}

static bool is_label(const struct table *table, size_t column) {
    const char *cell_from = table->import->settings->cell_from;
    if (cell_from && table->labels[column] == cell_from && column != table->columns[COLUMN_CELL])
        return true;
    for (size_t role = COLUMN_NAME; role < COLUMN_ROLE_COUNT; role++)
        if (table->columns[role] == column) return false;
    return table->labels[column][0] != '\0';
}

static bool has_label(const struct table *table, size_t column) {
    const char *value = field(table, column);
    return value && is_label(table, column) &&
           !(table->is_used[column] ? csv_is_placeholder(value) : csv_is_null(value));
}

static int check_shape(const struct table *table, struct error *err) {
    const size_t name_column = table->columns[COLUMN_NAME];
    const char *name = field(table, name_column);
    const char *first = field(table, 0);
    if (table->rows.fault)
        return error_at(err, row_place(table), "mend the row, or save the table again as CSV", "%s",
                        table->rows.fault);
    if (table->rows.count > table->column_count)
        return error_at(err, row_place(table), "put quotes around a value that holds the separator",
                        "the row has %zu values under %zu headings", table->rows.count,
                        table->column_count);
    if (!name)
        return error_at(err, row_place(table), "fill it in, or take the row out",
                        "the row has nothing under '%s'", table->labels[name_column]);
    const char *remedy = "give each host a row, and take out totals and notes";
    const bool is_figure = name[strspn(name, "0123456789")] == '\0';
    if (csv_begins_totals(name) || (is_figure && first && csv_begins_totals(first)))
        return error_at(err, row_place(table), remedy, "'%.200s' is a row of totals, not a host",
                        is_figure ? first : name);
    if (host_pattern_is_several(name))
        return error_at(err, row_place(table), remedy, "'%.200s' is not one host's name", name);
    return 0;
}

/* A wrong guess at one of these would send a call to the wrong place. */
static int check_own_values(const struct table *table, struct error *err) {
    static const char *const no_addresses[] = {"NA", "none", "unknown", "dhcp"};
    for (size_t role = COLUMN_NAME; role < COLUMN_ROLE_COUNT; role++) {
        const char *value = field(table, table->columns[role]);
        if (!value) continue;
        bool is_void = csv_is_placeholder(value);
        for (size_t i = 0; role == COLUMN_ADDRESS && i < COUNT_OF(no_addresses); i++)
            is_void |= strcasecmp(value, no_addresses[i]) == 0;
        if (role == COLUMN_ADDRESS) is_void |= value[0] != '/' && strchr(value, '/');
        if (is_void)
            return error_at(
                err, row_place(table), "write the real value, leave it empty, or take the row out",
                "'%.200s' cannot be a host's %s", value, table->labels[table->columns[role]]);
    }
    return 0;
}

/* To a spreadsheet's filters Web and web are the same, so its owner may never have seen two. */
static int check_spelling(struct table *table, size_t column, struct error *err) {
    const char *value = field(table, column);
    const char *key = arena_format(&table->rows.arena, "%s\n%s", table->labels[column],
                                   csv_plain_spelling(&table->rows.arena, value));
    const uint32_t spelling = (uint32_t)hash_bytes(value, strlen(value));
    uint32_t earlier = spelling;
    if (!name_table_get(&table->spellings, key, &earlier))
        name_table_put(&table->spellings, arena_text(&table->import->arena, key), spelling);
    if (earlier == spelling) return 0;
    return error_at(
        err, row_place(table), "spell it one way, or make the two differ by more",
        "'%.200s' under '%s' differs only in case, width or a full stop from a value above it",
        value, table->labels[column]);
}

static int read_host(struct table *table, struct error *err) {
    const size_t *columns = table->columns;
    struct pair labels[CSV_COLUMNS_MAX];
    struct host_entry entry = {.name = field(table, columns[COLUMN_NAME]),
                               .address = field(table, columns[COLUMN_ADDRESS]),
                               .cell = field(table, columns[COLUMN_CELL]),
                               .ssh_user = field(table, columns[COLUMN_SSH_USER]),
                               .labels.items = labels,
                               .place = row_place(table)};
    if (check_shape(table, err) != 0 || check_own_values(table, err) != 0) return -1;
    if (columns[COLUMN_NAME] == columns[COLUMN_ADDRESS]) entry.address = NULL;
    const char *port = field(table, columns[COLUMN_SSH_PORT]);
    /* A column of numbers with a gap in it is often exported as 22.0. */
    if (port && text_equal(strchr(port, '.'), ".0"))
        port = arena_bytes(&table->rows.arena, port, strcspn(port, "."));
    if (port && port_parse(port, &entry.ssh_port, err) != 0) return error_locate(err, entry.place);
    for (size_t i = 0; i < table->rows.count; i++) {
        const bool matters =
            i == columns[COLUMN_NAME] || i == columns[COLUMN_CELL] || table->is_used[i];
        if (matters && field(table, i) && check_spelling(table, i, err) != 0) return -1;
        if (has_label(table, i))
            labels[entry.labels.count++] = (struct pair){table->labels[i], field(table, i)};
    }
    return import_record(table->import, &entry, true, err);
}

/* Where two exports were joined, the second has headings of its own, perhaps in another order. */
static int read_row(struct table *table, struct error *err) {
    size_t repeated = 0, headings = 0;
    bool repeats_name = false;
    for (size_t i = 0; i < table->column_count; i++) {
        bool is_repeated = false;
        for (size_t j = 0; j < table->rows.count && table->labels[i][0]; j++)
            is_repeated |= csv_headings_alike(table->rows.fields[j], table->labels[i]);
        headings += table->labels[i][0] != '\0';
        repeated += is_repeated;
        repeats_name |= is_repeated && i == table->columns[COLUMN_NAME];
    }
    if (repeated == headings && repeated == table->rows.filled) return read_headings(table, err);
    const char *name = field(table, table->columns[COLUMN_NAME]);
    const bool is_heading = name && csv_column_role(name) != COLUMN_LABEL;
    const bool is_host = !is_heading && (!repeats_name || (name && strpbrk(name, "0123456789")));
    if (is_host || repeated == 0) return read_host(table, err);
    return error_at(err, row_place(table), "give both tables the same headings, or a file each",
                    "this row looks like headings, and they differ from those above");
}

enum marked_row { MARKED_COMMENT, MARKED_HOST, MARKED_UNCLEAR };

/* A value may begin with #, as a ticket's number does; a host's name never does. */
static enum marked_row judge_marked(const struct table *table) {
    const char *first = table->rows.fields[0];
    const char *name = field(table, table->columns[COLUMN_NAME]);
    if (csv_is_failed_formula(first)) return MARKED_HOST;
    if (!name || name == first || table->columns[COLUMN_ADDRESS] == 0) return MARKED_COMMENT;
    const bool is_prose = first[1] == ' ' || first[1] == '\t';
    if (is_prose) return host_pattern_is_several(name) ? MARKED_COMMENT : MARKED_UNCLEAR;
    return table->rows.width >= table->column_count ? MARKED_HOST : MARKED_UNCLEAR;
}

static int read_below_headings(struct table *table, struct error *err) {
    switch (table->rows.is_marked ? judge_marked(table) : MARKED_HOST) {
    case MARKED_HOST: return read_row(table, err);
    case MARKED_COMMENT: csv_rows_drop_comment(&table->rows); return 0;
    case MARKED_UNCLEAR: break;
    }
    return error_at(err, row_place(table),
                    "for a host, put quotes around the first value; else take the line out",
                    "this line begins with #, and could be a comment or the row of '%.200s'",
                    field(table, table->columns[COLUMN_NAME]));
}

int csv_read(struct import *import, const char *name, const char *text, struct error *err) {
    struct csv_heading heading = csv_heading_find(text);
    if (heading.line == 0)
        return error_at(err, (struct place){name, 1},
                        "add a first row such as name,address; or for one host a line, set "
                        "format: list",
                        "no headings with a column called name, host or address stand above the "
                        "rows, within the first %d rows",
                        TITLE_ROWS_MAX);
    struct table table = {import, name, .rows = {.rest = text, .delimiter = heading.delimiter}};
    int rc = 0;
    while (rc == 0 && csv_rows_next(&table.rows)) {
        if (table.rows.line > heading.line)
            rc = read_below_headings(&table, err);
        else if (table.rows.line == heading.line)
            rc = read_headings(&table, err);
        else if (table.rows.is_marked)
            csv_rows_drop_comment(&table.rows);
    }
    name_table_free(&table.spellings);
    csv_rows_free(&table.rows);
    return rc;
}
