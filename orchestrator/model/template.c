#include "model/template.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "model/secrets.h"
#include "model/syntax.h"

/* One template on its way into out. */
struct filling {
    struct text *out;
    size_t origin; /* Where in out it began. */
    const struct scope *scope;
    enum template_target target;
    bool is_for_show;
    unsigned depth;
};

static bool is_name_char(char byte) {
    return isalnum((unsigned char)byte) || (byte != '\0' && strchr("_.-/", byte));
}

bool template_next(const char *source, struct template_slot *slot) {
    for (const char *start = strstr(source, "{{"); start; start = strstr(start + 1, "{{")) {
        const char *name = start + 2 + strspn(start + 2, " ");
        if (!isalpha((unsigned char)*name) && *name != '_') continue;
        size_t length = 0;
        while (is_name_char(name[length])) length++;
        const char *close = name + length + strspn(name + length, " ");
        if (close[0] != '}' || close[1] != '}' || length >= sizeof slot->name) continue;
        memcpy(slot->name, name, length);
        slot->name[length] = '\0';
        slot->start = start;
        slot->end = close + 2;
        return true;
    }
    return false;
}

bool template_is_one_name(const char *source, struct template_slot *slot) {
    return template_next(source, slot) && slot->start == source && *slot->end == '\0';
}

static bool reaches(const char *source, struct pairs vars,
                    bool (*matches)(const char *name, const char *wanted), const char *wanted,
                    unsigned depth) {
    if (depth > TEMPLATE_VAR_DEPTH_MAX) return false;
    for (struct template_slot slot; source && template_next(source, &slot); source = slot.end) {
        if (matches(slot.name, wanted)) return true;
        if (reaches(pairs_get(vars, slot.name), vars, matches, wanted, depth + 1)) return true;
    }
    return false;
}

bool template_mentions(const char *source, struct pairs vars, const char *name) {
    return reaches(source, vars, text_equal, name, 0);
}

bool template_holds_secret(const char *source, struct pairs vars) {
    return reaches(source, vars, text_starts_with, TEMPLATE_ENV_PREFIX, 0);
}

/* The values that win over a var. */
static const char *own_value(const struct scope *scope, const char *name) {
    const char *extra = pairs_get(scope->extra, name);
    const struct host *host = scope->host;
    if (extra) return extra;
    if (strcmp(name, "cell") == 0) {
        return host && scope->fleet ? fleet_cell_name(scope->fleet, host) : scope->cell;
    }
    if (!host) return NULL;
    if (strcmp(name, "name") == 0 || strcmp(name, "hosts") == 0) return host->name;
    if (strcmp(name, "address") == 0) return host->address;
    return pairs_get(host->labels, name);
}

bool scope_lists_hosts(const struct scope *scope, const char *name) {
    return scope->hosts && strcmp(name, "hosts") == 0 && !pairs_get(scope->extra, "hosts");
}

const char *scope_var(const struct scope *scope, const char *name) {
    return own_value(scope, name) ? NULL : pairs_get(scope->vars, name);
}

static const char *filled_so_far(const struct filling *filling) {
    return text_string(filling->out) + filling->origin;
}

static bool has_control(const char *value) {
    while (*value && !iscntrl((unsigned char)*value)) value++;
    return *value != '\0';
}

static void add_to_document(const struct filling *filling, const char *value) {
    if (syntax_ends_inside_json_string(filled_so_far(filling)) || syntax_is_json_number(value) ||
        strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
        escape_add(filling->out, ESCAPE_JSON, value);
    } else {
        escape_add_quoted(filling->out, ESCAPE_JSON, value);
    }
}

static void add_url_path(struct text *out, const char *path) {
    for (; *path; path++) {
        escape_add(out, *path == '/' ? ESCAPE_NONE : ESCAPE_URL, (const char[]){*path, '\0'});
    }
}

static bool add_url_host(const struct filling *filling, const char *value) {
    const char *colon = strchr(value, ':');
    const char *before = filled_so_far(filling);
    bool is_bare_ipv6 = colon && strchr(colon + 1, ':') && *value != '[' && !strchr(before, '[');
    if (is_bare_ipv6) text_add_char(filling->out, '[');
    for (; *value; value++) {
        unsigned char byte = (unsigned char)*value;
        if (byte < 0x80 && !isalnum(byte) && !strchr("._-:[]%", byte)) return false;
        text_add_char(filling->out, *value);
        if (*value == '%' && is_bare_ipv6) text_add(filling->out, "25");
    }
    if (is_bare_ipv6) text_add_char(filling->out, ']');
    return true;
}

/* rest is the template after this value. */
static bool add_to_url(const struct filling *filling, const char *value, const char *rest) {
    const char *before = filled_so_far(filling);
    if (*before == '\0' && strstr(value, "://")) {
        size_t length = strlen(value);
        if (has_control(value) || strchr(value, ' ')) return false;
        if (value[length - 1] == '/' && *rest == '/') length--;
        text_add_bytes(filling->out, value, length);
        return true;
    }
    const char *scheme_end = strstr(before, "://");
    const char *authority = scheme_end ? scheme_end + 3 : before;
    bool is_login = rest[strcspn(rest, "@/?#")] == '@';
    if (is_login || strpbrk(authority, "/?#")) {
        escape_add(filling->out, ESCAPE_URL, value);
    } else if (*value == '/' && *authority != '\0') {
        add_url_path(filling->out, value);
    } else {
        return add_url_host(filling, value);
    }
    return true;
}

static bool add_value(const struct filling *filling, const char *value, const char *rest) {
    struct text *out = filling->out;
    switch (filling->target) {
    case TEMPLATE_URL: return add_to_url(filling, value, rest);
    case TEMPLATE_JSON: escape_add(out, ESCAPE_JSON, value); break;
    case TEMPLATE_FORM: escape_add(out, ESCAPE_URL, value); break;
    case TEMPLATE_DOCUMENT: add_to_document(filling, value); break;
    case TEMPLATE_LINE:
        if (has_control(value)) return false;
        text_add(out, value);
        break;
    case TEMPLATE_PLAIN: text_add(out, value); break;
    }
    return true;
}

static void add_hosts(const struct filling *filling, const char *rest) {
    const struct scope *scope = filling->scope;
    enum template_target target = filling->target;
    const char *before = filled_so_far(filling);
    bool is_bare = target == TEMPLATE_DOCUMENT && !syntax_ends_inside_json_string(before);
    const char *separator = ",";
    if (target == TEMPLATE_DOCUMENT && !is_bare && syntax_is_at_array_item(before, rest)) {
        separator = "\",\"";
    }
    for (size_t i = 0; i < scope->host_count; i++) {
        const char *name = scope->fleet->hosts[scope->hosts[i]].name;
        if (i > 0) text_add(filling->out, separator);
        if (is_bare) {
            escape_add_quoted(filling->out, ESCAPE_JSON, name);
        } else if (target == TEMPLATE_URL || target == TEMPLATE_FORM) {
            escape_add(filling->out, ESCAPE_URL, name);
        } else {
            bool is_json = target == TEMPLATE_JSON || target == TEMPLATE_DOCUMENT;
            escape_add(filling->out, is_json ? ESCAPE_JSON : ESCAPE_NONE, name);
        }
    }
}

static int fill(const struct filling *filling, const char *source, struct error *err);

static int add_checked(const struct filling *filling, const struct template_slot *slot,
                       const char *value, struct error *err) {
    if (add_value(filling, value, slot->end)) return 0;
    return error_set(err, ERROR_INPUT, "correct the value",
                     "the value of {{%s}} holds a character that cannot stand in %s", slot->name,
                     filling->target == TEMPLATE_URL ? "the host part of a URL"
                                                     : "a header, or in what tcp sends");
}

static int add_nested_var(const struct filling *outer, const struct template_slot *slot,
                          const char *source, struct error *err) {
    if (outer->depth == TEMPLATE_VAR_DEPTH_MAX) {
        return error_set(err, ERROR_INPUT, "write its value out",
                         "the var {{%s}} leads back to itself, or through more than %d vars",
                         slot->name, TEMPLATE_VAR_DEPTH_MAX);
    }
    struct text value = {0};
    struct filling inner = {&value,          0, outer->scope, TEMPLATE_PLAIN, outer->is_for_show,
                            outer->depth + 1};
    if (outer->target == TEMPLATE_URL && *filled_so_far(outer) == '\0') inner.target = TEMPLATE_URL;
    int rc = fill(&inner, source, err);
    if (rc == 0) rc = add_checked(outer, slot, text_string(&value), err);
    text_free(&value);
    return rc;
}

static int add_slot(const struct filling *filling, const struct template_slot *slot,
                    struct error *err) {
    const struct scope *scope = filling->scope;
    if (scope_lists_hosts(scope, slot->name)) {
        add_hosts(filling, slot->end);
        return 0;
    }
    const char *value = own_value(scope, slot->name);
    if (value) return add_checked(filling, slot, value, err);
    value = pairs_get(scope->vars, slot->name);
    if (value && strstr(value, "{{")) return add_nested_var(filling, slot, value, err);
    if (value) return add_checked(filling, slot, value, err);
    if (!text_starts_with(slot->name, TEMPLATE_ENV_PREFIX)) {
        return error_set(err, ERROR_INPUT, "give it under vars, or as a label of every host",
                         "{{%s}} has no value %s%s", slot->name, scope->host ? "for " : "here",
                         scope->host ? scope->host->name : "");
    }
    value = filling->is_for_show ? NULL : getenv(slot->name + strlen(TEMPLATE_ENV_PREFIX));
    if (!value) {
        return error_set(err, ERROR_INPUT, "export it before running relight",
                         "the environment variable %s is not set",
                         slot->name + strlen(TEMPLATE_ENV_PREFIX));
    }
    secrets_remember(slot->name, value);
    return add_checked(filling, slot, value, err);
}

static int fill(const struct filling *filling, const char *source, struct error *err) {
    struct template_slot slot;
    for (; template_next(source, &slot); source = slot.end) {
        text_add_bytes(filling->out, source, (size_t)(slot.start - source));
        if (add_slot(filling, &slot, err) == 0) continue;
        if (!filling->is_for_show) return -1;
        text_add_bytes(filling->out, slot.start, (size_t)(slot.end - slot.start));
    }
    text_add(filling->out, source);
    return 0;
}

int template_fill(struct text *out, const char *source, const struct scope *scope,
                  enum template_target target, struct error *err) {
    return fill(&(struct filling){out, out->length, scope, target, false, 0}, source, err);
}

const char *template_filled(struct arena *arena, const char *source, const struct scope *scope,
                            enum template_target target, struct error *err) {
    struct text text = {0};
    const char *filled = NULL;
    if (template_fill(&text, source, scope, target, err) == 0)
        filled = arena_text(arena, text_string(&text));
    text_free(&text);
    return filled;
}

void template_show(struct text *out, const char *source, const struct scope *scope,
                   enum template_target target) {
    struct error ignored;
    fill(&(struct filling){out, out->length, scope, target, true, 0}, source, &ignored);
}
