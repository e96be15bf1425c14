#include "observe/jq.h"

#include <jq.h>
#include <stdlib.h>
#include <string.h>

#include "model/template.h"

enum { SOURCE_BYTES_MAX = 16384, RESULTS_BYTES_MAX = 8 << 20 };

/* The input is [names, reply]. A name is in quotes of its own, so one that stands inside a string
 * is a syntax error, and never mere text. */
static void add_program(struct text *out, const char *source) {
    struct template_slot slot;
    text_add(out, ".[0] as $relight | .[1] | (");
    for (size_t index = 0; template_next(source, &slot); source = slot.end, index++) {
        text_add_bytes(out, source, (size_t)(slot.start - source));
        text_add_format(out, "\"\\($relight[%zu])\"", index);
    }
    text_add_format(out, "%s\n)", source);
}

/* Keeps the first message, up to where it shows our own wrapping of the program. */
static void note_error(void *context, jv message) {
    struct problem *problem = context;
    if (problem->text[0] == '\0' && jv_get_kind(message) == JV_KIND_STRING) {
        const char *text = jv_string_value(message);
        if (text_starts_with(text, "jq: error: ")) text += strlen("jq: error: ");
        const char *end = strstr(text, " (Unix shell");
        if (!end) end = strstr(text, " at <top-level>");
        problem_set(problem, "jq: %s",
                    excerpt_of(end ? span_between(text, end) : span_of(text)).text);
    }
    jv_free(message);
}

static jq_state *compile(const char *source, struct problem *problem) {
    if (strlen(source) > SOURCE_BYTES_MAX) {
        problem_set(problem, "a jq program may have %d bytes, and this has %zu", SOURCE_BYTES_MAX,
                    strlen(source));
        return NULL;
    }
    struct text program = {0};
    jq_state *state = jq_init();
    REQUIRE(state);
    add_program(&program, source);
    problem->text[0] = '\0';
    jq_set_error_cb(state, note_error, problem);
    bool is_sound = jq_compile(state, program.bytes);
    jq_set_error_cb(state, NULL, NULL);
    if (!is_sound) jq_teardown(&state);
    text_free(&program);
    return is_sound ? state : NULL;
}

bool jq_check(const char *source, struct problem *problem) {
    jq_state *state = compile(source, problem);
    if (!state) return false;
    jq_teardown(&state);
    return true;
}

static jq_state *state_of(struct jq_programs *programs, const char *source,
                          struct problem *problem) {
    uint32_t index = 0;
    if (name_table_get(&programs->by_source, source, &index)) return programs->states[index];
    jq_state *state = compile(source, problem);
    if (!state) return NULL;
    index = (uint32_t)programs->by_source.count;
    programs->states = (jq_state **)memory_grow((void *)programs->states, &programs->capacity,
                                                index + 1, sizeof(jq_state *));
    programs->states[index] = state;
    name_table_put(&programs->by_source, arena_text(&programs->arena, source), index);
    return state;
}

/* Takes value. */
static void add_json(struct text *out, jv value) {
    jv json = jv_dump_string(value, 0);
    text_add(out, jv_string_value(json));
    jv_free(json);
}

/* Takes invalid. */
static bool refuse(const char *what, jv invalid, struct problem *problem) {
    jv message = jv_invalid_get_msg(invalid);
    if (jv_get_kind(message) != JV_KIND_STRING) message = jv_dump_string(message, 0);
    problem_set(problem, "%s: %s", what, excerpt_of(span_of(jv_string_value(message))).text);
    jv_free(message);
    return false;
}

static bool add_results(jq_state *state, const char *names, struct span reply, struct text *out,
                        struct problem *problem) {
    jv page = jv_parse_sized(reply.bytes, (int)reply.length);
    if (!jv_is_valid(page)) {
        jv_free(page);
        return problem_set(problem, "the reply is not JSON that jq can read: %s",
                           excerpt_of(reply).text);
    }
    jq_start(state, JV_ARRAY(jv_parse(names), page), 0);
    text_add(out, "{\"" JQ_RESULTS "\":[");
    jv result = jq_next(state);
    for (size_t count = 0; jv_is_valid(result); result = jq_next(state)) {
        if (count++ > 0) text_add_char(out, ',');
        add_json(out, result);
        if (out->length > RESULTS_BYTES_MAX)
            return problem_set(problem, "jq gives more than %d bytes", RESULTS_BYTES_MAX);
    }
    text_add(out, "]}");
    if (jv_invalid_has_msg(jv_copy(result))) return refuse("jq", result, problem);
    jv_free(result);
    return !jq_halted(state) || problem_set(problem, "jq: the program halted");
}

void jq_answer(struct jq_programs *programs, const char *source, const char *names,
               struct span reply, struct text *answer) {
    struct problem problem;
    jq_state *state = state_of(programs, source, &problem);
    text_clear(answer);
    if (!state || !add_results(state, names, reply, answer, &problem))
        jq_answer_problem(problem.text, answer);
}

void jq_answer_problem(const char *problem, struct text *answer) {
    text_clear(answer);
    text_add(answer, "{\"" JQ_PROBLEM "\":");
    escape_add_quoted(answer, ESCAPE_JSON, problem);
    text_add_char(answer, '}');
}
