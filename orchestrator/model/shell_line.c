#include "model/shell_line.h"

#include <ctype.h>
#include <string.h>

#include "model/shell_syntax.h"

#define VARIABLE_PREFIX "relight_"

enum purpose { FOR_RUNNING, FOR_SHOWING, FOR_CHECKING };

struct writing {
    const char *source;
    const struct scope *scope;
    enum purpose purpose;
    struct shell_syntax syntax;
    const char *delimiter; /* If set, quoted here-documents get this one, and so expand. */
    struct text settings;
    struct text line;
    size_t variable_count;
};

/* Whether the value has no character that any shell acts on. The variables' own names are left
 * out, since arithmetic would follow one to its value. */
static bool is_inert(const char *value) {
    static const char inert[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+:,./-";
    return value[strspn(value, inert)] == '\0' && !strstr(value, VARIABLE_PREFIX);
}

/* Whether the value is text in any quotes, to csh and fish too. */
static bool is_prose(const char *value) {
    while (*value && !iscntrl((unsigned char)*value) && !strchr("\\!'\"`$;&|<>(){}", *value))
        value++;
    return *value == '\0';
}

/* Even letters could end a here-document, and digits could become a descriptor to redirect. */
static bool changes_grammar(const struct writing *writing, const struct shell_slot *slot,
                            const char *value, const char *rest) {
    if (slot->spot == SPOT_CODE) return false;
    if (slot->is_in_document && strstr(text_string(&writing->syntax.delimiters), value))
        return true;
    return slot->spot == SPOT_BARE && (*rest == '<' || *rest == '>');
}

static bool add_reference(struct writing *writing, enum shell_spot spot, const char *value) {
    static const struct {
        const char *before, *after;
    } quotes[SPOT_CODE + 1] = {
        [SPOT_BARE] = {"\"", "\""},
        [SPOT_OPERAND] = {"\"", "\""},
        [SPOT_SINGLE_QUOTED] = {"'\"", "\"'"},
        [SPOT_DOLLAR_QUOTED] = {"'\"", "\"$'"},
        [SPOT_DOUBLE_QUOTED] = {"", ""},
        [SPOT_DOCUMENT] = {"", ""},
    };
    if (!quotes[spot].before) return false;
    text_add_format(&writing->settings, VARIABLE_PREFIX "%zu=", ++writing->variable_count);
    escape_add(&writing->settings, ESCAPE_SHELL, value);
    text_add(&writing->settings, "; ");
    text_add_format(&writing->line, "%s${" VARIABLE_PREFIX "%zu}%s", quotes[spot].before,
                    writing->variable_count, quotes[spot].after);
    return true;
}

/* A flat line with prose in it needs no variable, and so suits any login shell. */
static bool add_text(struct writing *writing, const struct shell_slot *slot, const char *value,
                     const char *rest) {
    bool can_stand = is_inert(value) || (writing->syntax.is_flat && is_prose(value));
    if (!can_stand || changes_grammar(writing, slot, value, rest))
        return add_reference(writing, slot->spot, value);
    escape_add(&writing->line, slot->spot == SPOT_BARE ? ESCAPE_SHELL : ESCAPE_NONE, value);
    return true;
}

static bool can_quote_for(enum shell_spot inner) {
    return inner == SPOT_NONE || inner == SPOT_COMMENT || inner == SPOT_BARE ||
           inner == SPOT_SINGLE_QUOTED || inner == SPOT_DOUBLE_QUOTED;
}

/* No variable reaches a second shell behind sudo or ssh, so the value is first quoted for it. */
static bool add_value(struct writing *writing, const struct shell_slot *slot, const char *value,
                      const char *rest) {
    enum shell_spot inner = slot->inner_spot;
    if (inner == SPOT_NONE || (is_inert(value) && (*value || inner != SPOT_BARE)))
        return add_text(writing, slot, value, rest);
    if (!can_quote_for(inner)) return false;
    const char *quote = inner == SPOT_DOUBLE_QUOTED ? "\"" : inner == SPOT_BARE ? "" : "'";
    struct text quoted = {0};
    text_add(&quoted, quote);
    escape_add(&quoted, ESCAPE_SHELL, value);
    text_add(&quoted, quote);
    bool is_added = add_text(writing, slot, text_string(&quoted), rest);
    text_free(&quoted);
    return is_added;
}

static bool add_hosts(struct writing *writing, const struct shell_slot *slot, const char *rest) {
    const struct scope *scope = writing->scope;
    for (size_t i = 0; i < scope->host_count; i++) {
        if (i > 0) text_add_char(&writing->line, ' ');
        if (!add_value(writing, slot, scope->fleet->hosts[scope->hosts[i]].name, rest))
            return false;
    }
    return true;
}

static int refuse(const struct writing *writing, const char *name, struct error *err) {
    const struct host *host = writing->scope->host;
    return error_set(
        err, ERROR_INPUT,
        "keep the value to letters, digits and _@%+:,./-, or move the name out of "
        "arithmetic and nested scripts, and away from $ and \\",
        "the value of {{%s}}%s%s cannot arrive as text where it stands in the shell line", name,
        host ? " for " : "", host ? host->name : "");
}

static int add_slot(struct writing *writing, const struct template_slot *name,
                    const struct shell_slot *slot, struct error *err) {
    const struct scope *scope = writing->scope;
    const char *written =
        arena_bytes(&writing->syntax.arena, name->start, (size_t)(name->end - name->start));
    if (slot->spot == SPOT_COMMENT || slot->inner_spot == SPOT_COMMENT) {
        text_add(&writing->line, written);
        return 0;
    }
    if (scope_lists_hosts(scope, name->name))
        return add_hosts(writing, slot, name->end) ? 0 : refuse(writing, name->name, err);
    struct text value = {0};
    int rc = 0;
    if (writing->purpose == FOR_SHOWING)
        template_show(&value, written, scope, TEMPLATE_PLAIN);
    else
        rc = template_fill(&value, written, scope, TEMPLATE_PLAIN, err);
    const char *text = text_string(&value);
    if (writing->purpose == FOR_SHOWING && text_equal(text, written))
        text_add(&writing->line, written);
    else if (rc != 0 && writing->purpose == FOR_CHECKING)
        rc = 0;
    else if (rc == 0 && !add_value(writing, slot, text, name->end))
        rc = refuse(writing, name->name, err);
    text_free(&value);
    return rc;
}

/* Adds one byte of the source, or a delimiter in place of the old. Returns where to go on. */
static size_t add_source(struct writing *writing, size_t at) {
    for (size_t i = 0; writing->delimiter && i < writing->syntax.document_count; i++) {
        const struct quoted_document *document = &writing->syntax.documents[i];
        if (at == document->word || (at == document->body_end && at < document->end)) {
            text_add(&writing->line, writing->delimiter);
            return at == document->word ? document->word_end : document->end;
        }
        if (at >= document->body && at < document->body_end && strchr("$`\\", writing->source[at]))
            text_add_char(&writing->line, '\\');
    }
    text_add_char(&writing->line, writing->source[at]);
    return at + 1;
}

static int write_line(struct writing *writing, struct error *err) {
    const char *source = writing->source;
    size_t at = 0;
    struct template_slot name;
    const char *rest = source;
    for (size_t index = 0; template_next(rest, &name); index++, rest = name.end) {
        while (source + at < name.start) at = add_source(writing, at);
        if (source + at > name.start) continue; /* It was in a delimiter. */
        if (add_slot(writing, &name, &writing->syntax.slots[index], err) != 0) {
            if (writing->purpose != FOR_SHOWING) return -1;
            text_add_bytes(&writing->line, name.start, (size_t)(name.end - name.start));
        }
        at = (size_t)(name.end - source);
    }
    while (source[at]) at = add_source(writing, at);
    return 0;
}

/* A quoted here-document expands no variable, so it is written again as one that does. No value
 * that stands in the line has the prefix, and so none can be the new delimiter. */
static int write_with_expanding_documents(struct writing *writing, struct error *err) {
    struct arena *arena = &writing->syntax.arena;
    for (size_t n = 0; !writing->delimiter || strstr(writing->source, writing->delimiter); n++)
        writing->delimiter = arena_format(arena, VARIABLE_PREFIX "end%zu", n);
    text_add(&writing->syntax.delimiters, writing->delimiter);
    text_clear(&writing->settings);
    text_clear(&writing->line);
    writing->variable_count = 0;
    return write_line(writing, err);
}

static int fill(struct shell_line *line, struct writing *writing, struct error *err) {
    writing->syntax = shell_syntax_read(writing->source);
    int rc = write_line(writing, err);
    if (rc == 0 && writing->variable_count > 0 && writing->syntax.document_count > 0)
        rc = write_with_expanding_documents(writing, err);
    *line = (struct shell_line){writing->settings, writing->variable_count > 0,
                                template_holds_secret(writing->source, writing->scope->vars)};
    text_add(&line->script, text_string(&writing->line));
    text_free(&writing->line);
    shell_syntax_free(&writing->syntax);
    return rc;
}

int shell_line_fill(struct shell_line *line, const char *source, const struct scope *scope,
                    struct error *err) {
    return fill(line, &(struct writing){.source = source, .scope = scope}, err);
}

void shell_line_show(struct text *out, const char *source, const struct scope *scope) {
    struct shell_line line;
    struct error ignored;
    fill(&line, &(struct writing){.source = source, .scope = scope, .purpose = FOR_SHOWING},
         &ignored);
    text_add(out, text_string(&line.script));
    text_free(&line.script);
}

int shell_line_try(struct shell_line *line, const char *source, const struct scope *scope,
                   struct error *err) {
    return fill(line, &(struct writing){.source = source, .scope = scope, .purpose = FOR_CHECKING},
                err);
}

int shell_line_check_verbatim(const struct shell_line *line, struct error *err) {
    if (!line->sets_variables && !line->holds_secret) return 0;
    return error_set(
        err, ERROR_INPUT, "keep values plain, or take ssh.verbatim out",
        "with ssh.verbatim, a line cannot hold {{env.NAME}} or a value that a shell could act on");
}

size_t shell_script_among(struct text_list command) {
    bool has_shell = false;
    bool has_option = false;
    for (size_t i = 0; i < command.count; i++) {
        const char *word = command.items[i];
        if (has_option && *word != '-') return i;
        has_option |= has_shell && shell_option_takes_script(word);
        has_shell |= shell_is_named(word);
    }
    return 0;
}

const char *shell_script_source(const char *argument, const struct scope *scope) {
    struct template_slot slot;
    for (int depth = 0; argument && template_is_one_name(argument, &slot); depth++)
        argument = depth < TEMPLATE_VAR_DEPTH_MAX ? scope_var(scope, slot.name) : NULL;
    return argument;
}

bool shell_line_can_refuse(const char *source) {
    struct shell_syntax syntax = shell_syntax_read(source);
    bool can_refuse = false;
    for (const struct shell_slot *slot = syntax.slots; syntax.slot_count-- > 0; slot++)
        can_refuse |= slot->spot == SPOT_ESCAPED || slot->spot == SPOT_CODE ||
                      !can_quote_for(slot->inner_spot);
    shell_syntax_free(&syntax);
    return can_refuse;
}
