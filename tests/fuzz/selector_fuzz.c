/* A regex on the first line, then a reply: a search ends, and what it yields lies in the reply.
 * The reply also goes through jq, whose answer must be a value or a reason. */
#include <sanitizer/lsan_interface.h>

#include "observe/jq.h"
#include "observe/pattern.h"
#include "observe/reading.h"
#include "tests/fuzz/target.h"

static void check_yield(void *context, struct span yield) {
    const struct span *reply = context;
    REQUIRE(yield.bytes >= reply->bytes && yield.length <= reply->length);
    REQUIRE(yield.bytes + yield.length <= reply->bytes + reply->length);
}

static void search(const char *pattern, struct span reply) {
    struct problem problem = {{0}};
    bool is_found =
        pattern_search(pattern, reply, SIZE_MAX, check_yield, &reply, &problem) == PATTERN_FOUND;
    REQUIRE(is_found || problem.text[0] != '\0');
    inputs_understood += is_found;
    pattern_forget_all();
}

static void ignore_name(void *context, struct span name) { (void)context, (void)name; }

/* The programs are fixed, since others may never end. */
static void ask_jq(const char *program, struct span reply) {
    static struct jq_programs programs;
    const struct reading reading = {.call.jq = program};
    struct text answer = {0};
    struct problem problem = {{0}};
    struct span value;
    __lsan_disable(); /* libjq keeps its stack by a pointer past the end, which looks like a leak.
                       */
    jq_answer(&programs, program, "[\"fe1\"]", reply, &answer);
    __lsan_enable();
    struct reply_page page = document_open(answer.bytes, answer.length);
    REQUIRE(reading_text(&reading, &page, &value, &problem) || problem.text[0] != '\0');
    REQUIRE(reading_names(&reading, &page, ignore_name, NULL, &problem) || problem.text[0] != '\0');
    document_close(&page);
    text_free(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *pattern = input_copy(data, size);
    struct span reply = span_between(input_cut_line(pattern), pattern + size);
    search(pattern, reply);
    ask_jq(".", reply);
    ask_jq(".members[] | select(.name != {{name}})", reply);
    free(pattern);
    return 0;
}
