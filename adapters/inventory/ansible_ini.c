/* ansible_ini.c: Ansible's INI inventory. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "adapters/inventory/formats.h"
#include "adapters/inventory/lines.h"

enum section_kind { SECTION_HOSTS, SECTION_VARS, SECTION_CHILDREN };

struct ini {
    struct ansible *ansible;
    struct lines lines;
    uint32_t group;
    enum section_kind kind;
    struct text word;
    struct member *variables; /* Of one host line. */
    size_t variable_capacity;
};

static bool is_comment_or_end(const char *rest) {
    rest += strspn(rest, " \t");
    return *rest == '\0' || *rest == '#' || *rest == ';';
}

/* Unlike a host such as [2001:db8::5]:22 or [1:3].example.net, it ends with its bracket. */
static bool is_heading(const char *line) {
    const char *close = strchr(line, ']');
    return line[0] == '[' && close && is_comment_or_end(close + 1);
}

bool ansible_ini_recognise(const char *text) {
    struct lines lines = {.rest = text};
    bool is_ini = false;
    while (!is_ini && lines_next(&lines)) {
        const char *line = lines.line.bytes;
        is_ini = is_heading(line) || line[strcspn(line, "=#")] == '=';
    }
    lines_free(&lines);
    return is_ini;
}

static int read_heading(struct ini *ini, struct error *err) {
    static const char *const kinds[] = {"hosts", "vars", "children"};
    const char *start = ini->lines.line.bytes + 1;
    size_t length = strcspn(start, "]");
    text_trim(&start, &length);
    char *name = arena_bytes(&ini->ansible->arena, start, length);
    char *kind = strchr(name, ':');
    if (kind) *kind++ = '\0';
    size_t index = 0;
    while (kind && index < COUNT_OF(kinds) && strcasecmp(kind, kinds[index]) != 0) index++;
    if (index == COUNT_OF(kinds) || name[0] == '\0' || strpbrk(name, " \t["))
        return error_at(err, ini->lines.place,
                        "write [GROUP], [GROUP:vars] or [GROUP:children], with no spaces",
                        "'%.200s' is not a section's heading", ini->lines.line.bytes);
    ini->kind = (enum section_kind)index;
    ini->group = ansible_group(ini->ansible, name, ini->lines.place);
    if (ini->kind != SECTION_VARS) ini->ansible->groups[ini->group].is_declared = true;
    return 0;
}

static size_t length_before_comment(const char *text) {
    size_t length = 0;
    while (text[length] && !(strchr(" \t", text[length]) && is_comment_or_end(text + length)))
        length++;
    return length;
}

/* A quoted text loses its quotes, as Ansible reads a value as a Python literal where it is one. */
static struct node *value_node(struct ini *ini, const char *text) {
    size_t length = ini->kind == SECTION_VARS ? length_before_comment(text) : strlen(text);
    const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (close && is_comment_or_end(close + 1)) length = (size_t)(close - ++text);
    struct arena *arena = &ini->ansible->arena;
    const char *value = arena_bytes(arena, text, length);
    const bool is_null = !close && (text_equal(value, "None") || text_equal(value, "null"));
    struct node *node = node_scalar(arena, ini->lines.place, is_null ? "null" : value);
    node->is_plain = is_null;
    return node;
}

/* The error names no value, which may be a secret. */
static int read_assignment(struct ini *ini, const char *text, struct member *member,
                           struct error *err) {
    const char *equals = strchr(text, '=');
    size_t length = equals ? (size_t)(equals - text) : 0;
    trim_pasted(&text, &length);
    if (!equals || length == 0)
        return error_at(err, ini->lines.place,
                        "write KEY=VALUE, quote a value with spaces, and give each host a line",
                        ini->kind == SECTION_VARS ? "a line of a :vars section has no KEY="
                                                  : "a word after the host has no KEY=");
    *member = (struct member){arena_bytes(&ini->ansible->arena, text, length), ini->lines.place,
                              value_node(ini, equals + 1 + strspn(equals + 1, " \t"))};
    return 0;
}

/* Puts the next word in ini->word as a shell would split it, and moves *rest past it. */
static int read_word(struct ini *ini, const char **rest, struct error *err) {
    const char *at = *rest + strspn(*rest, " \t");
    char quote = '\0';
    text_clear(&ini->word);
    for (; *at && (quote || !strchr(" \t#", *at)); at++) {
        if (*at == quote || (!quote && (*at == '"' || *at == '\''))) {
            quote = (char)(quote ? '\0' : *at);
            continue;
        }
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1])))) at++;
        text_add_char(&ini->word, *at);
    }
    *rest = at;
    return quote ? error_at(err, ini->lines.place, "close it", "a quote is left open") : 0;
}

static int read_host(struct ini *ini, struct error *err) {
    const char *rest = ini->lines.line.bytes;
    if (read_word(ini, &rest, err) != 0) return -1;
    const char *first = text_string(&ini->word);
    if (strchr(first, '='))
        return error_at(err, ini->lines.place, "put variables under [GROUP:vars], or after a host",
                        "a variable stands where a host should");
    struct node variables = {.kind = NODE_MAP};
    struct ansible_listing listing = {.pattern = arena_text(&ini->ansible->arena, first),
                                      .group = ini->group,
                                      .variables = &variables,
                                      .place = ini->lines.place};
    while (!is_comment_or_end(rest)) {
        ini->variables = memory_grow(ini->variables, &ini->variable_capacity, variables.count + 1,
                                     sizeof *ini->variables);
        if (read_word(ini, &rest, err) != 0 ||
            read_assignment(ini, text_string(&ini->word), &ini->variables[variables.count++],
                            err) != 0)
            return -1;
    }
    variables.members = ini->variables;
    return ansible_list_hosts(ini->ansible, &listing, err);
}

static int read_child(struct ini *ini, struct error *err) {
    const char *rest = ini->lines.line.bytes;
    if (read_word(ini, &rest, err) != 0) return -1;
    if (!is_comment_or_end(rest))
        return error_at(err, ini->lines.place, "list one group a line",
                        "a line of a :children section has more than a group's name");
    ansible_adopt(ini->ansible, ini->group,
                  ansible_group(ini->ansible, text_string(&ini->word), ini->lines.place));
    return 0;
}

static int read_line(struct ini *ini, struct error *err) {
    if (is_heading(ini->lines.line.bytes)) return read_heading(ini, err);
    if (ini->kind == SECTION_HOSTS) return read_host(ini, err);
    if (ini->kind == SECTION_CHILDREN) return read_child(ini, err);
    struct member variable;
    if (read_assignment(ini, ini->lines.line.bytes, &variable, err) != 0) return -1;
    ansible_set_group_variables(ini->ansible, ini->group, FROM_INVENTORY,
                                &(struct node){NODE_MAP, .members = &variable, .count = 1});
    return 0;
}

int ansible_ini_read(struct ansible *ansible, const char *name, const char *text,
                     struct error *err) {
    struct ini ini = {.ansible = ansible, .lines = {.rest = text, .place.file = name}};
    ini.group = ansible_group(ansible, "ungrouped", ini.lines.place);
    int rc = 0;
    while (rc == 0 && lines_next(&ini.lines)) rc = read_line(&ini, err);
    lines_free(&ini.lines);
    text_free(&ini.word);
    free(ini.variables);
    return rc;
}
