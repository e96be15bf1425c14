#include "model/shell_syntax.h"

#include <ctype.h>
#include <string.h>

#include "model/template.h"

#define SLOT_MARK "\001" /* In place of the first byte of a name. */
#define SLOT_FILL "\002" /* In place of the rest. */
#define WORD_ENDS " \t\n;&|()<>"

enum { DEPTH_MAX = 32, DOCUMENTS_PER_LINE_MAX = 8 };

/* A here-document whose body begins on the next line. */
struct opening {
    const char *word, *word_end;
    const char *delimiter;
    bool is_quoted;
    bool strips_tabs;
    bool feeds_a_shell;
};

struct reader {
    struct shell_syntax *syntax;
    const char *start, *at;
    const char *code_until; /* Every name before this stands in code. */
    size_t next_slot;
    unsigned depth;
    bool is_copy;  /* Its offsets are not the line's. */
    bool is_inner; /* It reads a here-document as the shell that is fed it would. */
    struct opening openings[DOCUMENTS_PER_LINE_MAX];
    size_t opening_count;
};

static const char *const shells[] = {"sh",  "ash", "bash",    "dash", "ksh",
                                     "zsh", "su",  "runuser", NULL};

static void read_commands(struct reader *reader, char closer);
static void read_expanding(struct reader *reader, enum shell_spot spot, char closer);

static bool take(struct reader *reader, const char *prefix) {
    if (!text_starts_with(reader->at, prefix)) return false;
    reader->at += strlen(prefix);
    return true;
}

/* Passes one byte, and notes it if it is a name. */
static void step(struct reader *reader, enum shell_spot spot) {
    if (*reader->at == '\0' || *reader->at++ != *SLOT_MARK) return;
    struct shell_slot *slot = &reader->syntax->slots[reader->next_slot++];
    if (reader->at <= reader->code_until) spot = SPOT_CODE;
    *(reader->is_inner ? &slot->inner_spot : &slot->spot) = spot;
}

static void step_to(struct reader *reader, const char *end, enum shell_spot spot) {
    while (reader->at < end) step(reader, spot);
}

static void give_up(struct reader *reader) { step_to(reader, strchr(reader->at, '\0'), SPOT_CODE); }

static void mark_code_until(struct reader *reader, const char *end) {
    if (end > reader->code_until) reader->code_until = end;
}

/* A reader for other text, whose names are the next ones of the line. */
static struct reader reader_within(const struct reader *outer, const char *text) {
    return (struct reader){outer->syntax,
                           text,
                           text,
                           text,
                           outer->next_slot,
                           outer->depth + 1,
                           true,
                           outer->is_inner,
                           .opening_count = 0};
}

static void read_arithmetic(struct reader *reader, unsigned open) {
    while (*reader->at && open > 0) {
        if (strchr("([", *reader->at)) open++;
        if (strchr(")]", *reader->at)) open--;
        step(reader, SPOT_CODE);
    }
}

static void read_backticks(struct reader *reader, bool is_in_quotes) {
    struct text inside = {0};
    for (; *reader->at && *reader->at != '`'; reader->at++) {
        char next = reader->at[1];
        if (*reader->at == '\\' && next && strchr(is_in_quotes ? "$`\\\"" : "$`\\", next))
            reader->at++;
        text_add_char(&inside, *reader->at);
    }
    struct reader inner = reader_within(reader, text_string(&inside));
    if (reader->at <= reader->code_until) inner.code_until = inner.start + inside.length;
    read_commands(&inner, '\0');
    reader->next_slot = inner.next_slot;
    take(reader, "`");
    text_free(&inside);
}

static void read_single_quotes(struct reader *reader, enum shell_spot spot) {
    while (*reader->at && !take(reader, "'")) {
        bool is_escaped = spot == SPOT_DOLLAR_QUOTED && take(reader, "\\");
        step(reader, is_escaped ? SPOT_CODE : spot);
    }
}

static bool read_expansion(struct reader *reader, bool is_in_quotes);

static void read_parameter(struct reader *reader, bool is_in_quotes) {
    const char *at = reader->at + (*reader->at && strchr("@*", *reader->at));
    while (isalnum((unsigned char)*at) || *at == '_') at++;
    bool has_operand = at > reader->at && *at && at[1] &&
                       (*at == ':' ? strchr("-=+?", at[1]) : strchr("-=+?#%/", *at));
    enum shell_spot spot = has_operand ? SPOT_OPERAND : SPOT_CODE;
    while (*reader->at && !take(reader, "}")) {
        /* Shells differ on whether a single quote quotes here. */
        if (is_in_quotes && *reader->at == '\'') spot = SPOT_CODE;
        if (spot == SPOT_CODE) mark_code_until(reader, strchrnul(reader->at, '}'));
        if (take(reader, "\\"))
            step(reader, SPOT_CODE);
        else if (take(reader, "\""))
            read_expanding(reader, SPOT_DOUBLE_QUOTED, '"');
        else if (!is_in_quotes && take(reader, "'"))
            read_single_quotes(reader, SPOT_SINGLE_QUOTED);
        else if (!read_expansion(reader, is_in_quotes))
            step(reader, spot);
    }
}

/* Returns false unless the reader stands at a $ or a backtick. */
static bool read_expansion(struct reader *reader, bool is_in_quotes) {
    if (*reader->at != '$' && *reader->at != '`') return false;
    if (++reader->depth > DEPTH_MAX)
        give_up(reader);
    else if (take(reader, "`"))
        read_backticks(reader, is_in_quotes);
    else if (take(reader, "$(("))
        read_arithmetic(reader, 2);
    else if (take(reader, "$["))
        read_arithmetic(reader, 1);
    else if (take(reader, "$("))
        read_commands(reader, ')');
    else if (take(reader, "${"))
        read_parameter(reader, is_in_quotes);
    else if (!is_in_quotes && take(reader, "$'"))
        read_single_quotes(reader, SPOT_DOLLAR_QUOTED);
    else if (!take(reader, "$$") && take(reader, "$") && *reader->at == *SLOT_MARK)
        step(reader, SPOT_CODE);
    reader->depth--;
    return true;
}

/* Double quotes, or the body of a here-document whose delimiter is not quoted. */
static void read_expanding(struct reader *reader, enum shell_spot spot, char closer) {
    while (*reader->at && *reader->at != closer) {
        if (take(reader, "\\"))
            step(reader, SPOT_ESCAPED);
        else if (!read_expansion(reader, true))
            step(reader, spot);
    }
    step(reader, spot);
}

static bool is_word(const char *at, const char *word) {
    return text_starts_with(at, word) && strchr(WORD_ENDS, at[strlen(word)]);
}

static bool has_word(const char *from, const char *end, const char *const *words) {
    for (const char *at = from; at < end; at++) {
        if (at > from && !strchr(WORD_ENDS "/", at[-1])) continue;
        for (const char *const *word = words; *word; word++)
            if (is_word(at, *word)) return true;
    }
    return false;
}

/* Whether the pipeline around a here-document's opening hands it to a shell. */
static bool feeds_a_shell(const struct reader *reader) {
    static const char *const logins[] = {"ssh", "sudo -i", "sudo -s", NULL};
    static const char *const others[] = {"-c", "cat", "tee", NULL};
    const char *from = reader->at;
    while (from > reader->start && !strchr("\n;(", from[-1]) && !text_starts_with(from, "&&"))
        from--;
    const char *end = reader->at + strcspn(reader->at, "\n;)");
    const char *last = memrchr(from, '|', (size_t)(end - from));
    if (last && last > reader->at && last[-1] != '|') from = last;
    return (has_word(from, end, shells) || has_word(from, end, logins)) &&
           !has_word(from, end, others);
}

static void read_opening(struct reader *reader) {
    struct opening opening = {.strips_tabs = take(reader, "-"),
                              .feeds_a_shell = feeds_a_shell(reader)};
    struct text delimiter = {0};
    opening.word = reader->at += strspn(reader->at, " \t");
    for (char quote = '\0'; *reader->at && (quote || !strchr(WORD_ENDS, *reader->at));
         step(reader, SPOT_CODE)) {
        char byte = *reader->at;
        opening.is_quoted |= strchr("'\"\\", byte) != NULL;
        if (byte == quote || (!quote && strchr("'\"", byte))) {
            quote = (char)(quote ? '\0' : byte);
            continue;
        }
        if (!quote && byte == '\\' && reader->at[1]) reader->at++;
        text_add_char(&delimiter, *reader->at);
    }
    opening.word_end = reader->at;
    opening.delimiter = arena_text(&reader->syntax->arena, text_string(&delimiter));
    text_add_format(&reader->syntax->delimiters, "%s\n", opening.delimiter);
    text_free(&delimiter);
    if (reader->opening_count == DOCUMENTS_PER_LINE_MAX)
        give_up(reader);
    else
        reader->openings[reader->opening_count++] = opening;
}

/* Returns where the closing line begins, or the end of the text. */
static const char *find_closing(const char *line, const struct opening *opening) {
    size_t length = strlen(opening->delimiter);
    for (; *line; line += *line == '\n') {
        const char *word = line + (opening->strips_tabs ? strspn(line, "\t") : 0);
        if (text_starts_with(word, opening->delimiter) && strchr("\n", word[length])) break;
        line = strchrnul(line, '\n');
    }
    return line;
}

/* Adds the byte at `at` as the shell passes it on, where a backslash escapes any of escapable.
 * Returns where to go on, or NULL at an expansion that may come to anything. */
static const char *pass_on(struct text *out, const char *at, const char *escapable) {
    if (*at == '`' || (*at == '$' && at[1] && strchr("({['", at[1]))) return NULL;
    if (text_starts_with(at, "\\\n")) return at + 2;
    if (*at == '\\' && at[1] && (!escapable || strchr(escapable, at[1]))) at++;
    text_add_char(out, *at);
    return at + 1;
}

/* Reads the names from first to before end as a second shell would; script is NULL if that cannot
 * be known. Quoting goes one shell deep. */
static void read_script(const struct reader *reader, const char *script, size_t first, size_t end) {
    if (script && !reader->is_inner) {
        struct reader inner = reader_within(reader, script);
        inner.next_slot = first;
        inner.is_inner = true;
        read_commands(&inner, '\0');
        return;
    }
    for (; first < end; first++) reader->syntax->slots[first].inner_spot = SPOT_CODE;
}

static void read_script_document(const struct reader *reader, const char *at, bool is_quoted,
                                 size_t end) {
    struct text script = {0};
    if (is_quoted) text_add(&script, at);
    while (!is_quoted && at && *at) at = pass_on(&script, at, "$`\\");
    read_script(reader, at ? text_string(&script) : NULL, reader->next_slot, end);
    text_free(&script);
}

static void read_document(struct reader *reader, const struct opening *opening) {
    struct shell_syntax *syntax = reader->syntax;
    const char *closing = find_closing(reader->at, opening);
    const char *end = strchrnul(closing, '\n');
    const char *body = arena_bytes(&syntax->arena, reader->at, (size_t)(closing - reader->at));
    struct reader inner = reader_within(reader, body);
    if (!opening->is_quoted)
        read_expanding(&inner, SPOT_DOCUMENT, '\0');
    else
        step_to(&inner, strchr(body, '\0'), reader->is_copy ? SPOT_ESCAPED : SPOT_DOCUMENT);
    if (opening->feeds_a_shell)
        read_script_document(reader, body, opening->is_quoted, inner.next_slot);
    if (opening->is_quoted && !reader->is_copy && inner.next_slot > reader->next_slot) {
        const char *start = reader->start;
        syntax->documents[syntax->document_count++] = (struct quoted_document){
            (size_t)(opening->word - start), (size_t)(opening->word_end - start),
            (size_t)(reader->at - start), (size_t)(closing - start), (size_t)(end - start)};
    }
    for (; reader->next_slot < inner.next_slot; reader->next_slot++) {
        struct shell_slot *slot = &syntax->slots[reader->next_slot];
        slot->is_in_document = true;
    }
    reader->at = closing;
    step_to(reader, end + (*end == '\n'), SPOT_CODE);
}

static void read_documents(struct reader *reader) {
    for (size_t i = 0; i < reader->opening_count; i++) read_document(reader, &reader->openings[i]);
    reader->opening_count = 0;
}

/* bash takes these operands for arithmetic, however they are quoted, and runs what is in them. */
static void note_hidden_arithmetic(struct reader *reader, bool begins_command) {
    static const char *const comparisons[] = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v", NULL};
    static const char *const integer[] = {"-i", NULL};
    const char *at = reader->at;
    if (is_word(at, "[[")) {
        const char *end = strstr(at, "]]");
        if (end && has_word(at, end, comparisons)) mark_code_until(reader, end);
    } else if (is_word(at, "declare") || is_word(at, "local") || is_word(at, "typeset")) {
        const char *end = at + strcspn(at, "\n;");
        if (has_word(at, end, integer)) mark_code_until(reader, end);
    } else if (begins_command && is_word(at, "let")) {
        mark_code_until(reader, at + strcspn(at, "\n;"));
    } else if (at[strcspn(at, "[=" WORD_ENDS)] == '[') {
        const char *end = at + strcspn(at, "]" WORD_ENDS);
        if (text_starts_with(end, "]=")) mark_code_until(reader, end);
    }
}

static void read_word(struct reader *reader) {
    while (!strchr(WORD_ENDS, *reader->at)) {
        if (take(reader, "\\"))
            step(reader, SPOT_CODE);
        else if (take(reader, "'"))
            read_single_quotes(reader, SPOT_SINGLE_QUOTED);
        else if (take(reader, "\""))
            read_expanding(reader, SPOT_DOUBLE_QUOTED, '"');
        else if (!read_expansion(reader, false))
            step(reader, SPOT_BARE);
    }
}

/* The word after `sh -c`. A name that is all of it is meant to be the script. */
static void read_script_word(struct reader *reader) {
    const char *at = reader->at;
    size_t first = reader->next_slot;
    struct text script = {0};
    read_word(reader);
    for (char quote = '\0'; at && at < reader->at;) {
        if (*at == quote || (!quote && strchr("'\"", *at))) {
            quote = (char)(quote ? '\0' : *at);
            at++;
        } else if (quote == '\'') {
            text_add_char(&script, *at++);
        } else {
            at = pass_on(&script, at, quote ? "$`\\\"" : NULL);
        }
    }
    const char *text = text_string(&script);
    bool is_one_name = at && *text == *SLOT_MARK && !text[1 + strspn(text + 1, SLOT_FILL)];
    if (!is_one_name) read_script(reader, at ? text : NULL, first, reader->next_slot);
    text_free(&script);
}

bool shell_is_named(const char *word) {
    return has_word(word, word + strcspn(word, WORD_ENDS), shells);
}

bool shell_option_takes_script(const char *word) {
    size_t letters = *word == '-' ? strspn(word + 1, "abcefhilmnuvxC") : 0;
    return letters > 0 && strchr(WORD_ENDS, word[1 + letters]) && memchr(word, 'c', 1 + letters);
}

static bool leads_to_command(const char *at) {
    static const char *const words[] = {"if",    "then", "elif", "else", "while",
                                        "until", "do",   "{",    "!",    NULL};
    return has_word(at, at + 1, words);
}

static void read_commands(struct reader *reader, char closer) {
    unsigned open_parentheses = 0;
    unsigned open_cases = 0; /* In one, a lone ) ends a pattern. */
    bool begins_command = true;
    enum { NO_SHELL, SHELL_NAMED, SCRIPT_NEXT } stage = NO_SHELL;
    if (reader->depth > DEPTH_MAX) give_up(reader);
    while (*reader->at) {
        const char *at = reader->at;
        if (take(reader, "\\\n") || take(reader, "<<<")) continue;
        if (*at == '#') {
            step_to(reader, strchrnul(at, '\n'), SPOT_COMMENT);
        } else if (take(reader, "<<")) {
            read_opening(reader);
        } else if (take(reader, "((")) {
            read_arithmetic(reader, 2);
        } else if (!strchr(WORD_ENDS, *at)) {
            if (begins_command && is_word(at, "case")) open_cases++;
            if (begins_command && is_word(at, "esac") && open_cases > 0) open_cases--;
            note_hidden_arithmetic(reader, begins_command);
            begins_command = begins_command && leads_to_command(at);
            if (stage == SCRIPT_NEXT && *at != '-') {
                read_script_word(reader);
                stage = NO_SHELL;
                continue;
            }
            if (stage == SHELL_NAMED && shell_option_takes_script(at)) stage = SCRIPT_NEXT;
            if (stage == NO_SHELL && shell_is_named(at)) stage = SHELL_NAMED;
            read_word(reader);
        } else {
            reader->at++;
            if (strchr("\n;&|()", *at)) stage = NO_SHELL;
            begins_command |= strchr("\n;&|()", *at) != NULL;
            if (*at == '\n') read_documents(reader);
            if (*at == closer && open_parentheses == 0 && open_cases == 0) return;
            if (*at == '(') open_parentheses++;
            if (*at == ')' && open_parentheses > 0) open_parentheses--;
        }
    }
}

struct shell_syntax shell_syntax_read(const char *line) {
    struct shell_syntax syntax = {.is_flat = !strpbrk(line, "\\`$#<([\n")};
    char *text = arena_text(&syntax.arena, line);
    for (char *at = strchr(text, *SLOT_MARK); at; at = strchr(at, *SLOT_MARK)) *at = 'x';
    struct template_slot slot;
    for (const char *rest = line; template_next(rest, &slot); rest = slot.end) {
        memset(text + (slot.start - line), *SLOT_FILL, (size_t)(slot.end - slot.start));
        text[slot.start - line] = *SLOT_MARK;
        syntax.slot_count++;
    }
    if (syntax.slot_count == 0) return syntax;
    syntax.slots = arena_new(&syntax.arena, syntax.slot_count, sizeof *syntax.slots);
    syntax.documents = arena_new(&syntax.arena, syntax.slot_count, sizeof *syntax.documents);
    read_commands(&(struct reader){&syntax, text, text, text, .depth = 0}, '\0');
    return syntax;
}

void shell_syntax_free(struct shell_syntax *syntax) {
    text_free(&syntax->delimiters);
    arena_free(&syntax->arena);
}
