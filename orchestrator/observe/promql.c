#include "observe/promql.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

/* How far back Prometheus looks for a series' current sample. */
#define LOOKBACK_MS (5 * MS_PER_MINUTE)
#define SELECTOR_LABEL "relight_selector"

static const char *field_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

bool promql_error(struct span answer, struct problem *problem) {
    json_t *root = json_loadb(answer.bytes, answer.length, 0, NULL);
    const char *message = field_text(root, "error");
    if (message) problem_set(problem, "Prometheus says: %s", message);
    json_decref(root);
    return message != NULL;
}

static bool is_accepted(const char *warning, struct text_list accepted) {
    /* Some releases of Prometheus put their hints on style among the warnings. */
    bool is_found = text_starts_with(warning, "PromQL info:");
    for (size_t i = 0; i < accepted.count && !is_found; i++)
        is_found = strstr(warning, accepted.items[i]);
    return is_found;
}

bool promql_is_whole(struct span answer, struct text_list accepted, struct problem *problem) {
    json_t *root = json_loadb(answer.bytes, answer.length, 0, NULL);
    const json_t *warnings = json_object_get(root, "warnings");
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        if (warning && !is_accepted(warning, accepted))
            is_whole = problem_set(problem, "the answer may be partial (see accept_warnings): %s",
                                   excerpt_of(span_of(warning)).text);
    }
    json_decref(root);
    return is_whole;
}

/* Returns the answer's data, which the caller releases; or NULL. */
static json_t *load_data(struct span answer, struct problem *problem) {
    json_t *root = json_loadb(answer.bytes, answer.length, 0, NULL);
    json_t *data = json_object_get(root, "data");
    if (!text_equal(field_text(root, "status"), "success") ||
        !json_is_array(json_object_get(data, "result"))) {
        data = NULL;
        if (!promql_error(answer, problem))
            problem_set(problem, "this is no answer of Prometheus: %s", excerpt_of(answer).text);
    }
    json_incref(data);
    json_decref(root);
    return data;
}

static bool sample_number(const json_t *pair, double *number, struct problem *problem) {
    const char *text = json_string_value(json_array_get(pair, 1));
    if (!text) return problem_set(problem, "the query gave no number");
    if (span_number(span_of(text), number) && isfinite(*number)) return true;
    return problem_set(problem, "the query gave %s", excerpt_of(span_of(text)).text);
}

static bool data_number(const json_t *data, double *number, struct problem *problem) {
    const char *type = field_text(data, "resultType");
    const json_t *result = json_object_get(data, "result");
    if (text_equal(type, "scalar")) return sample_number(result, number, problem);
    if (!text_equal(type, "vector"))
        return problem_set(problem, "the query gave a range or a string, not one number");
    if (json_array_size(result) == 0)
        return problem_set(problem, "the query gave no series: its result is empty");
    if (json_array_size(result) > 1)
        return problem_set(problem,
                           "the query is ambiguous: it gave %zu series; wrap it in sum() or max()",
                           json_array_size(result));
    return sample_number(json_object_get(json_array_get(result, 0), "value"), number, problem);
}

bool promql_number(struct span answer, double *number, struct problem *problem) {
    json_t *data = load_data(answer, problem);
    bool is_known = data && data_number(data, number, problem);
    json_decref(data);
    return is_known;
}

struct lexer {
    const char *at;
    bool expects_gaps; /* The query itself provides for series that do not exist. */
};

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == ':' || byte == '.';
}

static const char *past_string(const char *at) {
    char quote = *at++;
    while (*at && *at != quote) at += *at == '\\' && quote != '`' && at[1] ? 2 : 1;
    return at + (*at != '\0');
}

static const char *past_closer(const char *at, char closer) {
    while (*at && *at != closer) at = strchr("\"'`", *at) ? past_string(at) : at + 1;
    return at + (*at != '\0');
}

/* Moves past one word and what belongs to it, and says whether that was a selector. */
static bool lex_word(struct lexer *lexer) {
    const char *start = lexer->at;
    while (is_word_byte(*lexer->at)) lexer->at++;
    struct span word = span_between(start, lexer->at);
    const char *next = lexer->at + strspn(lexer->at, " \t\n");
    if (span_is_among(word, "or unless absent absent_over_time")) lexer->expects_gaps = true;
    if (*next == '(' && span_is_among(word, "by without on ignoring group_left group_right"))
        lexer->at = past_closer(next, ')');
    if (*next == '(' || isdigit((unsigned char)*start) || *start == '.' ||
        span_is_among(word,
                      "and or unless atan2 bool offset inf nan group_left group_right sum min max "
                      "avg group stddev stdvar count count_values bottomk topk quantile"))
        return false;
    if (*next == '{') lexer->at = past_closer(next, '}');
    return true;
}

static bool next_selector(struct lexer *lexer, struct span *selector) {
    while (*lexer->at) {
        const char *start = lexer->at;
        bool is_selector = *start == '{';
        if (is_selector || *start == '[')
            lexer->at = past_closer(start, is_selector ? '}' : ']');
        else if (strchr("\"'`", *start))
            lexer->at = past_string(start);
        else if (is_word_byte(*start))
            is_selector = lex_word(lexer);
        else
            lexer->at += *start == '#' ? strcspn(start, "\n") : 1;
        *selector = span_between(start, lexer->at);
        if (is_selector) return true;
    }
    return false;
}

bool promql_age_query(const char *query, struct text *out) {
    struct lexer lexer = {query, false};
    struct span selector;
    size_t count = 0;
    for (; next_selector(&lexer, &selector); count++)
        text_add_format(out,
                        "%slabel_replace(time() - max(timestamp(%.*s)), \"" SELECTOR_LABEL
                        "\", \"%zu\", \"\", \"\")",
                        count > 0 ? " or " : "", (int)selector.length, selector.bytes, count);
    return count > 0;
}

/* NaN when the selector has no current sample. */
static double age_seconds(const json_t *data, size_t selector_index) {
    const json_t *result = json_object_get(data, "result");
    for (size_t i = 0; i < json_array_size(result); i++) {
        const json_t *series = json_array_get(result, i);
        const char *index = field_text(json_object_get(series, "metric"), SELECTOR_LABEL);
        double age = 0;
        struct problem unused;
        if (index && strtoul(index, NULL, 10) == selector_index &&
            sample_number(json_object_get(series, "value"), &age, &unused))
            return age;
    }
    return NAN;
}

bool promql_is_fresh(const char *query, struct span answer, int64_t max_age_ms,
                     struct problem *problem) {
    json_t *data = load_data(answer, problem);
    bool is_fresh = data != NULL;
    struct lexer lexer = {query, false};
    struct span selector;
    while (next_selector(&lexer, &selector)) continue;
    bool allows_gaps = lexer.expects_gaps || max_age_ms > LOOKBACK_MS;
    lexer.at = query;
    for (size_t i = 0; is_fresh && next_selector(&lexer, &selector); i++) {
        double age_ms = age_seconds(data, i) * MS_PER_SECOND;
        if (isnan(age_ms) && !allows_gaps)
            is_fresh = problem_set(problem, "the answer is stale: %s is no longer being scraped",
                                   excerpt_of(selector).text);
        else if (age_ms > (double)max_age_ms)
            is_fresh = problem_set(
                problem, "the answer is stale: the newest sample of %s is %s old",
                excerpt_of(selector).text, duration_text((int64_t)fmin(age_ms, 1e15)).text);
    }
    json_decref(data);
    return is_fresh;
}
