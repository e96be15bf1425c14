#include "observe/reading.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/name_table.h"
#include "observe/jq.h"
#include "observe/json_scan.h"
#include "observe/metric.h"
#include "observe/pattern.h"

enum { IDENTITY_BYTES_MAX = 128, ERROR_PAGE_START_BYTES = 200 };

struct reply_page document_open(const char *bytes, size_t length) {
    struct reply_page document = {.text = {bytes, length}};
    bool is_marked = length > 0 && (unsigned char)bytes[0] >= 0xEF;
    if (!is_marked && !memchr(bytes, '\r', length) && !memchr(bytes, '\0', length)) return document;
    struct error ignored; /* A page in another encoding still has its ASCII words and figures. */
    text_add_bytes(&document.recoded, bytes, length);
    if (file_decode("the reply", &document.recoded, &ignored) != 0)
        text_unify_lines(&document.recoded);
    document.text = (struct span){text_string(&document.recoded), document.recoded.length};
    return document;
}

void document_close(struct reply_page *document) {
    text_free(&document->recoded);
    text_free(&document->scratch);
}

static bool pointer_check(const char *pointer, struct problem *problem) {
    if (*pointer && *pointer != '/')
        return problem_set(problem, "the JSON Pointer `%s` does not start with /", pointer);
    for (const char *at = strchr(pointer, '~'); at; at = strchr(at + 1, '~'))
        if (at[1] != '0' && at[1] != '1')
            return problem_set(problem, "in the JSON Pointer `%s`, ~ must be written ~0", pointer);
    return true;
}

int reading_check(const struct reading *reading, struct error *err) {
    struct problem problem;
    const char *remedy = NULL;
    if (reading->json && !pointer_check(reading->json, &problem))
        remedy = "write the path with slashes, such as json: /map/members";
    else if (reading->metric && !metric_selector_check(reading->metric, &problem))
        remedy = "write, for example, metric: 'process_threads{job=\"edge\"}'";
    else if (reading->regex && !pattern_check(reading->regex, &problem))
        remedy = "write a Perl-style regular expression, such as regex: 'boot=(\\w+)'";
    else if (reading->call.jq && !jq_check(reading->call.jq, &problem))
        remedy = "try the program with jq itself; a {{name}} in it brings its own quotes";
    return remedy ? error_at(err, reading->place, remedy, "%s", problem.text) : 0;
}

static const char *subject_of(const struct reading *reading) {
    if (reading->json && *reading->json) return reading->json;
    if (reading->metric) return reading->metric;
    if (reading->call.jq) return "jq's result";
    return reading->regex ? "the match" : "the reply";
}

static bool find_json(struct reply_page *document, const char *pointer, struct span *found,
                      struct problem *problem) {
    struct span text = span_trimmed(document->text);
    if (document->json == JSON_UNCHECKED)
        document->json = json_scan_check(text, &document->json_fault) ? JSON_SOUND : JSON_UNSOUND;
    if (text.length == 0) return problem_set(problem, "the reply is empty");
    if (document->json == JSON_UNSOUND && document->json_fault == text.length)
        return problem_set(problem, "the reply's JSON is cut short after %zu bytes", text.length);
    if (document->json == JSON_UNSOUND &&
        json_scan_is_container(
            span_between(text.bytes + document->json_fault, text.bytes + text.length)))
        return problem_set(problem,
                           "the reply is not JSON, or nests over %d deep (at byte %zu): %s",
                           JSON_SCAN_DEPTH_MAX, document->json_fault, excerpt_of(text).text);
    if (document->json == JSON_UNSOUND)
        return problem_set(problem, "the reply is not JSON (at byte %zu): %s", document->json_fault,
                           excerpt_of(text).text);
    if (!json_scan_find(text, pointer, found))
        return problem_set(problem, "the reply has no %s", pointer);
    return !span_is(*found, "null") ||
           problem_set(problem, "%s is null", *pointer ? pointer : "the reply");
}

static void keep_span(void *context, struct span span) { *(struct span *)context = span; }

/* The page is jq's answer. Sets *first, and *results to the array of all. */
static bool find_results(struct reply_page *document, struct span *results, struct span *first,
                         size_t *count, struct problem *problem) {
    struct span item;
    if (!find_json(document, "/" JQ_RESULTS, results, problem)) {
        if (!find_json(document, "/" JQ_PROBLEM, &item, problem)) return false;
        item = json_scan_text(item, &document->scratch);
        return problem_set(problem, "%.*s", (int)item.length, item.bytes);
    }
    *count = 0;
    struct json_cursor cursor = json_scan_open(*results);
    for (struct span key; json_scan_next(&cursor, &key, &item); ++*count)
        if (*count == 0) *first = item;
    return true;
}

static bool select_result(struct reply_page *document, struct span *value,
                          struct problem *problem) {
    struct span results;
    size_t count = 0;
    if (!find_results(document, &results, value, &count, problem)) return false;
    if (count != 1) return problem_set(problem, "jq gives %zu results, not one", count);
    if (span_is(*value, "null")) return problem_set(problem, "jq's result is null");
    *value = json_scan_text(*value, &document->scratch);
    return true;
}

static bool select_value(const struct reading *reading, struct reply_page *document,
                         struct span *value, struct problem *problem) {
    *value = document->text;
    if (reading->metric)
        return metric_find(document->text, reading->metric, value, problem) == METRIC_FOUND;
    if (reading->regex)
        return pattern_search(reading->regex, document->text, 1, keep_span, value, problem) ==
               PATTERN_FOUND;
    if (reading->call.jq) return select_result(document, value, problem);
    if (!reading->json) return true;
    if (!find_json(document, reading->json, value, problem)) return false;
    *value = json_scan_text(*value, &document->scratch);
    return true;
}

static bool is_word(struct span span, const char *word) {
    return span.length == strlen(word) && strncasecmp(span.bytes, word, span.length) == 0;
}

static bool is_value(const struct reading *reading, struct span value, struct problem *problem) {
    if (value.length == 0) return problem_set(problem, "%s is empty", subject_of(reading));
    if (is_word(value, "nan") || is_word(value, "-nan") || is_word(value, "+nan"))
        return problem_set(problem, "%s is NaN", subject_of(reading));
    return true;
}

bool reading_text(const struct reading *reading, struct reply_page *document, struct span *value,
                  struct problem *problem) {
    if (!select_value(reading, document, value, problem)) return false;
    *value = span_trimmed(*value);
    return is_value(reading, *value, problem);
}

static bool finite_number(const char *subject, struct span value, double *number,
                          struct problem *problem) {
    if (span_number(value, number) && isfinite(*number)) return true;
    return problem_set(problem, "%s is `%s`, not a finite number", subject, excerpt_of(value).text);
}

bool reading_number(const struct reading *reading, struct reply_page *document, double *number,
                    struct problem *problem) {
    struct span value;
    return reading_text(reading, document, &value, problem) &&
           finite_number(subject_of(reading), value, number, problem);
}

/* An item that is an object goes by its name or id. */
static bool item_name(struct span item, struct span *name) {
    *name = item;
    if (item.bytes[0] == '{' && !json_scan_find(item, "/name", name) &&
        !json_scan_find(item, "/id", name))
        return false;
    return !json_scan_is_container(*name) && !span_is(*name, "null");
}

static bool visit_json_names(struct span list, struct text *scratch, span_fn *visit, void *context,
                             struct problem *problem) {
    struct json_cursor cursor = json_scan_open(list);
    struct span name = list;
    struct span item;
    while (json_scan_next(&cursor, &name, &item)) {
        if (!cursor.is_object && !item_name(item, &name))
            return problem_set(problem, "the list holds `%s`, which has no name",
                               excerpt_of(item).text);
        visit(context, json_scan_text(name, scratch));
    }
    return true;
}

static bool visit_words(struct span text, span_fn *visit, void *context, struct problem *problem) {
    if (text.length > 0 && (text.bytes[0] == '<' || memchr(text.bytes, '\0', text.length)))
        return problem_set(problem, "the reply is not a list: %s", excerpt_of(text).text);
    struct span line;
    while (span_next_line(&text, &line)) {
        const char *end = line.bytes + line.length;
        for (const char *at = line.bytes; at < end && *at != '#'; at++) {
            const char *start = at;
            while (at < end && !strchr(" \t,;", *at)) at++;
            if (at > start) visit(context, span_between(start, at));
        }
    }
    return true;
}

static bool visit_results(struct reply_page *document, span_fn *visit, void *context,
                          struct problem *problem) {
    struct span results;
    struct span first = {0};
    size_t count = 0;
    if (!find_results(document, &results, &first, &count, problem)) return false;
    bool is_one_list = count == 1 && json_scan_is_container(first);
    return visit_json_names(is_one_list ? first : results, &document->scratch, visit, context,
                            problem);
}

bool reading_names(const struct reading *reading, struct reply_page *document, span_fn *visit,
                   void *context, struct problem *problem) {
    if (reading->regex)
        return pattern_search(reading->regex, document->text, SIZE_MAX, visit, context, problem) ==
               PATTERN_FOUND;
    if (reading->call.jq) return visit_results(document, visit, context, problem);
    if (reading->metric) return problem_set(problem, "a metric is a number, not a list of names");
    struct span list = span_trimmed(document->text);
    /* A plain list may begin with an address such as [::1]:80, but then it is not JSON. */
    bool looks_like_json =
        json_scan_is_container(list) && (list.bytes[0] == '{' || list.length < 3 ||
                                         strcspn(list.bytes, ":") > strcspn(list.bytes, "\"]"));
    if (!reading->json && !looks_like_json) return visit_words(list, visit, context, problem);
    if (!find_json(document, reading->json ? reading->json : "", &list, problem)) return false;
    if (json_scan_is_container(list))
        return visit_json_names(list, &document->scratch, visit, context, problem);
    if (list.bytes[0] == '"')
        return visit_words(json_scan_text(list, &document->scratch), visit, context, problem);
    return problem_set(problem, "%s is `%s`, not a list of names", subject_of(reading),
                       excerpt_of(list).text);
}

/* 1 equals 1.0, but only while a double tells whole numbers apart, and 0710 is not 710. */
static bool values_equal(struct span value, struct span wanted) {
    if (span_equal(value, wanted)) return true;
    double left = 0;
    double right = 0;
    if (!span_number(value, &left) || !span_number(wanted, &right)) return false;
    bool is_padded = wanted.length > 1 && wanted.bytes[0] == '0' && wanted.bytes[1] != '.';
    return left == right && fabs(left) < 0x1p53 && !is_padded;
}

enum verdict bounds_judge(const struct bounds *bounds, const char *subject, struct span value,
                          struct problem *problem) {
    if (bounds->equals && !values_equal(value, span_trimmed(span_of(bounds->equals)))) {
        problem_set(problem, "%s is `%s`, not `%s`", subject, excerpt_of(value).text,
                    excerpt_of(span_of(bounds->equals)).text);
        return VERDICT_FAIL;
    }
    if (!bounds->min.given && !bounds->max.given) return VERDICT_PASS;
    double number = 0;
    if (!finite_number(subject, value, &number, problem)) return VERDICT_UNKNOWN;
    if (bounds->min.given && number < bounds->min.value)
        problem_set(problem, "%s is %.10g, under the min of %.10g", subject, number,
                    bounds->min.value);
    else if (bounds->max.given && number > bounds->max.value)
        problem_set(problem, "%s is %.10g, over the max of %.10g", subject, number,
                    bounds->max.value);
    else
        return VERDICT_PASS;
    return VERDICT_FAIL;
}

static bool is_bounded(const struct bounds *bounds) {
    return bounds->equals || bounds->min.given || bounds->max.given;
}

bool reading_takes_value(const struct reading *reading, const struct bounds *bounds) {
    return reading_selector_count(reading) > 0 || is_bounded(bounds);
}

/* A bare regex asks whether the answer says something. */
static enum verdict judge_presence(const struct reading *reading, const struct reply_page *document,
                                   struct problem *problem) {
    struct span value = {0};
    enum pattern_result result =
        pattern_search(reading->regex, document->text, 1, keep_span, &value, problem);
    if (result == PATTERN_FOUND && is_value(reading, span_trimmed(value), problem))
        return VERDICT_PASS;
    bool has_answer = result != PATTERN_UNDECIDED && span_trimmed(document->text).length > 0;
    return has_answer ? VERDICT_FAIL : VERDICT_UNKNOWN;
}

enum verdict reading_judge(const struct reading *reading, const struct bounds *bounds,
                           struct reply_page *document, struct problem *problem) {
    if (!reading_takes_value(reading, bounds)) return VERDICT_PASS;
    struct span value;
    if (reading->regex && !is_bounded(bounds)) return judge_presence(reading, document, problem);
    if (!reading_text(reading, document, &value, problem)) return VERDICT_UNKNOWN;
    if (reading->call.jq && !is_bounded(bounds) && span_is(value, "false")) {
        problem_set(problem, "jq's result is false");
        return VERDICT_FAIL;
    }
    return bounds_judge(bounds, subject_of(reading), value, problem);
}

static bool is_placeholder(struct span value) {
    static const char *const words[] = {"null", "nil",   "none",  "undefined", "unknown", "n/a",
                                        "-",    "false", "error", "{}",        "[]",      "<nil>"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(value, words[i])) return true;
    return false;
}

static bool is_error_page(struct span value) {
    static const char *const phrases[] = {
        "error:",       "\"error\"",         "server error",        "unavailable", "bad gateway",
        "not found",    "timed out",         "gateway time",        "forbidden",   "unauthorized",
        "no such file", "permission denied", "no healthy upstream", "traceback",   "connect error"};
    if (value.bytes[0] == '<' || memchr(value.bytes, '\0', value.length)) return true;
    if (value.length > ERROR_PAGE_START_BYTES) value.length = ERROR_PAGE_START_BYTES;
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (span_mentions(value, phrases[i])) return true;
    return false;
}

bool reading_identity(const struct reading *reading, struct reply_page *document, struct text *out,
                      struct problem *problem) {
    struct span value;
    if (!reading_text(reading, document, &value, problem)) return false;
    if (is_placeholder(value) || is_error_page(value))
        return problem_set(problem, "%s is `%s`, which is no identity", subject_of(reading),
                           excerpt_of(value).text);
    if (value.length <= IDENTITY_BYTES_MAX && !memchr(value.bytes, '\n', value.length))
        text_add_bytes(out, value.bytes, value.length);
    else
        text_add_format(out, "hash:%016" PRIx64, hash_bytes(value.bytes, value.length));
    return true;
}
