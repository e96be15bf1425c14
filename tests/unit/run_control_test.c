#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "live/control/control_message.h"
#include "live/lock/custody.h"
#include "live/lock/holder.h"

static void a_request_keeps_hostile_text_as_text(void **state) {
    (void)state;
    const struct control_request sent = {ACT_WAIVE, "a\"\n\\b", "\x1b[2J", "zoë", 1800000, "db"};
    struct control_request read;
    struct text line = {0};
    struct arena arena = {0};
    struct error err;
    control_request_encode(&sent, &line);
    assert_ptr_equal(strchr(line.bytes, '\n'), line.bytes + line.length - 1);
    assert_int_equal(control_request_parse(line.bytes, line.length, &arena, &read, &err), 0);
    assert_int_equal(read.kind, ACT_WAIVE);
    assert_string_equal(read.subject, sent.subject);
    assert_string_equal(read.reason, sent.reason);
    assert_string_equal(read.operator_name, sent.operator_name);
    assert_int_equal(read.for_ms, sent.for_ms);
    for (size_t length = 0; length + 1 < line.length; length++) {
        assert_int_equal(control_request_parse(line.bytes, length, &arena, &read, &err), -1);
    }
    text_free(&line);
    arena_free(&arena);
}

static void a_request_that_lacks_what_its_act_needs_is_refused(void **state) {
    (void)state;
    const char *lines[] = {
        "[]",
        "{\"act\": \"interrupt\"}",
        "{\"act\": \"note\"}",
        "{\"act\": \"note\", \"subject\": 7}",
        "{\"act\": \"skip\", \"subject\": \"\"}",
        "{\"act\": \"waive\", \"subject\": \"work\"}",
        "{\"act\": \"waive\", \"subject\": \"work\", \"for_ms\": 9223372036854775807}",
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct control_request read;
        struct error err;
        assert_int_equal(control_request_parse(lines[i], strlen(lines[i]), &arena, &read, &err),
                         -1);
    }
    arena_free(&arena);
}

static void a_holder_is_read_back_and_garbage_is_nobody(void **state) {
    (void)state;
    struct holder self = holder_self("relight restart", "o\"ps", "two\nlines");
    struct holder read;
    struct text record = {0};
    holder_encode(&self, &record);
    assert_true(holder_decode(record.bytes, &read));
    assert_string_equal(read.operator_name, "o\"ps");
    assert_string_equal(read.token, self.token);
    assert_int_equal(read.since_ms, self.since_ms);
    assert_false(holder_decode("4121\n", &read));
    text_free(&record);
}

static void custody_follows_facts_and_keeps_hosts_of_other_fleets(void **state) {
    (void)state;
    static const char before[] = "{\"format\": 1, \"low_shares\": {}, \"hosts\": {"
                                 "\"gone\": {\"custody\": \"retired\"},"
                                 "\"b\": {\"custody\": \"held\", \"memo\": \"old\"}}}";
    struct fleet fleet = {0};
    struct custody_book *book = NULL;
    struct error err;
    assert_int_equal(fleet_add(&fleet, &(struct host_entry){.name = "a"}, &err), 0);
    assert_int_equal(fleet_add(&fleet, &(struct host_entry){.name = "b"}, &err), 0);
    assert_int_equal(custody_decode("before", before, &book, &err), 0);
    const struct fact facts[] = {
        {.kind = FACT_ABSENCE, .host = 0, .absence = {.by = ABSENCE_HELD, .memo = "weight 40"}},
        {.kind = FACT_ABSENCE, .host = 1, .absence = {.by = ABSENCE_FOREIGN}},
        {.kind = FACT_INTENT, .change = {.kind = CHANGE_SHARE, .percent = 10}},
        {.kind = FACT_OUTCOME, .change = {CHANGE_SHARE, 100, .outcome = OUTCOME_UNKNOWN}},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++) custody_follow_fact(book, &fleet, &facts[i]);
    struct text after = {0};
    custody_encode(book, &after);
    custody_free(book);
    assert_non_null(strstr(after.bytes, "gone"));
    assert_int_equal(custody_decode("after", after.bytes, &book, &err), 0);
    struct run_host hosts[2];
    struct run_cell cell;
    custody_apply(book, &fleet, hosts, &cell);
    assert_int_equal(hosts[0].custody, CUSTODY_HELD);
    assert_string_equal(hosts[0].memo, "weight 40");
    assert_int_equal(hosts[1].custody, CUSTODY_NONE);
    assert_true(cell.holds_share);
    custody_free(book);
    assert_int_equal(custody_decode("new", "{\"format\": 2}", &book, &err), -1);
    assert_non_null(strstr(err.cause, "newer release"));
    text_free(&after);
    fleet_free(&fleet);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_keeps_hostile_text_as_text),
        cmocka_unit_test(a_request_that_lacks_what_its_act_needs_is_refused),
        cmocka_unit_test(a_holder_is_read_back_and_garbage_is_nobody),
        cmocka_unit_test(custody_follows_facts_and_keeps_hosts_of_other_fleets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
