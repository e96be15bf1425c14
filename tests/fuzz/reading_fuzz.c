/* A JSON pointer or a metric selector on the first line, then a host's or Prometheus's reply.
 * A value is finite or is unknown for a reason, and JSON that jansson takes is taken here too. */
#include <jansson.h>
#include <math.h>

#include "observe/json_scan.h"
#include "observe/promql.h"
#include "observe/roster.h"
#include "tests/fuzz/target.h"

static void match_map(const struct reading *reading, struct reply_page *document) {
    struct roster *roster = roster_new(1000);
    struct problem problem;
    struct map_match match = {0};
    roster_begin(roster);
    if (reading_names(reading, document, roster_add, roster, &problem) &&
        roster_commit(roster, 0)) {
        roster_match_members(roster, &(struct map_question){reading, document, .now_ms = 0},
                             &match);
        REQUIRE(match.verdict == VERDICT_PASS);
    }
    roster_free(roster);
}

static void match_value(const struct reading *reading, struct reply_page *document,
                        struct span value) {
    struct roster *roster = roster_new(1000);
    struct map_match match = {0};
    roster_begin(roster);
    roster_add_value(roster, value);
    if (roster_commit(roster, 0)) {
        roster_match_value(roster, &(struct map_question){reading, document, .now_ms = 0}, &match);
        roster_match_revision(roster, &(struct map_question){reading, document, .now_ms = 0},
                              &match);
    }
    roster_free(roster);
}

static void read_value(const struct reading *reading, struct span reply) {
    struct error err = {0};
    if (!accepted(reading_check(reading, &err), &err)) return;
    struct reply_page document = document_open(reply.bytes, reply.length);
    struct problem problem = {{0}};
    struct text identity = {0};
    struct span value;
    double number = 0;
    bool is_known = reading_number(reading, &document, &number, &problem);
    REQUIRE(is_known ? isfinite(number) : problem.text[0] != '\0');
    struct bounds bounds = {.max = {true, INFINITY}};
    REQUIRE(is_known || reading_judge(reading, &bounds, &document, &problem) != VERDICT_PASS);
    if (reading_identity(reading, &document, &identity, &problem)) REQUIRE(identity.length > 0);
    if (reading_text(reading, &document, &value, &problem)) match_value(reading, &document, value);
    match_map(reading, &document);
    text_free(&identity);
    document_close(&document);
}

static void compare_with_jansson(struct span reply) {
    size_t fault = 0;
    if (reply.length > JSON_SCAN_DEPTH_MAX || memchr(reply.bytes, '\0', reply.length)) return;
    json_t *tree = json_loadb(reply.bytes, reply.length, JSON_DECODE_ANY, NULL);
    REQUIRE(json_scan_check(span_trimmed(reply), &fault) || !tree);
    json_decref(tree);
}

static void read_query_answer(const char *query, struct span answer) {
    struct problem problem;
    struct text ages = {0};
    double number = 0;
    promql_is_whole(answer, (struct text_list){&query, 1}, &problem);
    if (promql_number(answer, &number, &problem)) REQUIRE(isfinite(number));
    promql_error(answer, &problem);
    if (promql_age_query(query, &ages)) promql_is_fresh(query, answer, 60000, &problem);
    text_free(&ages);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *selector = input_copy(data, size);
    struct span reply = span_between(input_cut_line(selector), selector + size);
    read_value(&(struct reading){.json = selector}, reply);
    read_value(&(struct reading){.metric = selector}, reply);
    read_value(&(struct reading){.regex = "boot=(\\w+)"}, reply);
    read_value(&(struct reading){0}, reply);
    read_query_answer(selector, reply);
    compare_with_jansson(reply);
    free(selector);
    return 0;
}
