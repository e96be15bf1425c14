#include "observe/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_table.h"
#include "base/text.h"

enum {
    PATTERN_BYTES_MAX = 4096,
    NESTING_MAX = 100,
    TEXT_BYTES_MAX = 1 << 20,
    STEPS_FOR_ANY_TEXT = 500000,
    STEPS_PER_BYTE = 32,
    BYTES_SCANNED_PER_STEP = 8,
    DEPTH_MAX = 200000,
    HEAP_KB_MAX = 64 << 10,
};

static struct {
    struct name_table by_pattern;
    pcre2_code **codes;
    size_t capacity;
    struct arena arena;
} compiled;

static pcre2_code *compile(const char *source, uint32_t options, struct problem *problem) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    REQUIRE(context);
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    pcre2_set_parens_nest_limit(context, NESTING_MAX);
    int error = 0;
    size_t offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
                                     options | PCRE2_NEVER_UTF, &error, &offset, context);
    pcre2_compile_context_free(context);
    if (code) return code;
    PCRE2_UCHAR why[128];
    pcre2_get_error_message(error, why, sizeof why);
    problem_set(problem, "regex `%s`: %s", excerpt_of(span_of(source)).text, (const char *)why);
    if (error == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP)
        problem_set(problem, "a regex may nest groups %d deep", NESTING_MAX);
    return NULL;
}

static int note_item(pcre2_callout_enumerate_block *block, void *context) {
    bool *begins_item = context;
    begins_item[block->pattern_position] |= block->next_item_length > 1;
    return 0;
}

/* Otherwise boot=([^ ]+) would run on into the next line, and make an identity that never rests. */
static void add_kept_to_lines(struct text *out, const char *pattern, const pcre2_code *code) {
    bool begins_item[PATTERN_BYTES_MAX + 1] = {0};
    pcre2_callout_enumerate(code, note_item, begins_item);
    for (const char *at = pattern; *at; at++) {
        if (begins_item[at - pattern] && text_starts_with(at, "[^")) {
            text_add(out, strchr("]-", at[2]) ? "[^\\n\\" : "[^\\n");
            at++;
        } else if (begins_item[at - pattern] && at[0] == '\\' && strchr("DW", at[1])) {
            text_add(out, *++at == 'D' ? "[^\\n\\d]" : "[^\\n\\w]");
        } else {
            text_add_char(out, *at);
        }
    }
}

/* A pattern that opens with a run, as (\w+)=ok does, would be tried from each letter of a long word
 * to its end. If it fails at the first it fails at all, unless it refers back; so it skips them. */
static void add_run_guard(struct text *out, const char *pattern) {
#define RUN "(\\\\[dswS]|\\.|\\[\\^?\\]?(?:\\[:\\^?\\w+:\\]|\\\\.|[^]\\\\])*+\\])[*+]"
    static const char opening[] = "^(?!.*(?:\\\\[1-9gGkQ]|\\(\\*|\\(\\?(?![:=!]|P?<|[im]+\\))))"
                                  "((?:\\(\\?[im]+\\))*)"
                                  "(?|" RUN "|\\((?:\\?:|\\?P?<\\w+>)?" RUN "[?+]?\\)(?![*+?{]))";
#undef RUN
    struct problem unused;
    pcre2_code *code = compile(opening, PCRE2_DOTALL, &unused);
    pcre2_match_data *match = pcre2_match_data_create(3, NULL);
    REQUIRE(code && match);
    if (pcre2_match(code, (PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL) == 3) {
        const size_t *ends = pcre2_get_ovector_pointer(match);
        text_add_format(out, "%.*s(?:(?<!%.*s)|\\G)", (int)ends[3], pattern,
                        (int)(ends[5] - ends[4]), pattern + ends[4]);
        pattern += ends[3];
    }
    text_add(out, pattern);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
}

static pcre2_code *prepare(const char *pattern, struct problem *problem) {
    const uint32_t options = PCRE2_MULTILINE | PCRE2_AUTO_CALLOUT;
    if (strlen(pattern) > PATTERN_BYTES_MAX) {
        problem_set(problem, "a regex may have %d bytes, and this has %zu", PATTERN_BYTES_MAX,
                    strlen(pattern));
        return NULL;
    }
    pcre2_code *code = compile(pattern, options, problem);
    if (!code) return NULL;
    struct text by_line = {0};
    struct text guarded = {0};
    add_kept_to_lines(&by_line, pattern, code);
    add_run_guard(&guarded, text_string(&by_line));
    pcre2_code_free(code);
    code = compile(text_string(&guarded), options, problem);
    text_free(&by_line);
    text_free(&guarded);
    return code;
}

static const pcre2_code *code_of(const char *pattern, struct problem *problem) {
    uint32_t index = 0;
    if (name_table_get(&compiled.by_pattern, pattern, &index)) return compiled.codes[index];
    pcre2_code *code = prepare(pattern, problem);
    if (!code) return NULL;
    index = (uint32_t)compiled.by_pattern.count;
    compiled.codes = (pcre2_code **)memory_grow((void *)compiled.codes, &compiled.capacity,
                                                index + 1, sizeof(pcre2_code *));
    compiled.codes[index] = code;
    name_table_put(&compiled.by_pattern, arena_text(&compiled.arena, pattern), index);
    return code;
}

void pattern_forget_all(void) {
    for (size_t i = 0; i < compiled.by_pattern.count; i++) pcre2_code_free(compiled.codes[i]);
    name_table_free(&compiled.by_pattern);
    arena_free(&compiled.arena);
}

bool pattern_check(const char *pattern, struct problem *problem) {
    return code_of(pattern, problem) != NULL;
}

/* PCRE2's match limit starts afresh at each offset and counts a scan as one step, so the work of a
 * whole search is counted here too. */
struct effort {
    size_t steps;
    size_t steps_max;
    size_t position;
    uint32_t shortest_match; /* An attempt may scan this far, and fail, between two steps. */
};

static int count_step(pcre2_callout_block *block, void *context) {
    struct effort *effort = context;
    size_t scanned =
        block->current_position > effort->position ? block->current_position - effort->position : 0;
    if (block->callout_flags & PCRE2_CALLOUT_STARTMATCH) scanned = effort->shortest_match;
    effort->position = block->current_position;
    effort->steps += 1 + scanned / BYTES_SCANNED_PER_STEP;
    return effort->steps > effort->steps_max ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static pcre2_match_context *limits_for(struct effort *effort) {
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    REQUIRE(limits);
    pcre2_set_callout(limits, count_step, effort);
    pcre2_set_match_limit(limits, (uint32_t)effort->steps_max);
    pcre2_set_depth_limit(limits, DEPTH_MAX);
    pcre2_set_heap_limit(limits, HEAP_KB_MAX);
    return limits;
}

static enum pattern_result conclude(const char *pattern, int status, size_t count,
                                    struct problem *problem) {
    const struct excerpt shown = excerpt_of(span_of(pattern));
    if (status < 0 && status != PCRE2_ERROR_NOMATCH) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(status, why, sizeof why);
        problem_set(problem, "regex `%s` gave up on this reply (%s); begin it with fixed text or ^",
                    shown.text, (const char *)why);
        return PATTERN_UNDECIDED;
    }
    if (count > 0) return PATTERN_FOUND;
    problem_set(problem, "nothing in the reply matches `%s`", shown.text);
    return PATTERN_ABSENT;
}

enum pattern_result pattern_search(const char *pattern, struct span text, size_t max_matches,
                                   span_fn *visit, void *context, struct problem *problem) {
    if (text.length > TEXT_BYTES_MAX) {
        problem_set(problem, "the reply has %zu bytes; a regex reads at most %d", text.length,
                    TEXT_BYTES_MAX);
        return PATTERN_UNDECIDED;
    }
    const pcre2_code *code = code_of(pattern, problem);
    if (!code) return PATTERN_UNDECIDED;
    struct effort effort = {.steps_max = STEPS_FOR_ANY_TEXT + STEPS_PER_BYTE * text.length};
    pcre2_pattern_info(code, PCRE2_INFO_MINLENGTH, &effort.shortest_match);
    pcre2_match_context *limits = limits_for(&effort);
    pcre2_match_data *match = pcre2_match_data_create(2, NULL);
    REQUIRE(match);
    const size_t *ends = pcre2_get_ovector_pointer(match);
    int status = 0;
    size_t count = 0;
    for (size_t from = 0; count < max_matches && from <= text.length; count++) {
        status = pcre2_match(code, (PCRE2_SPTR)text.bytes, text.length, from, 0, match, limits);
        if (status < 0) break;
        const size_t *yield = status != 1 && ends[2] != PCRE2_UNSET ? ends + 2 : ends;
        visit(context, span_between(text.bytes + yield[0], text.bytes + yield[1]));
        from = ends[1] + (ends[1] <= from || ends[1] == ends[0]);
    }
    pcre2_match_data_free(match);
    pcre2_match_context_free(limits);
    return conclude(pattern, status, count, problem);
}
