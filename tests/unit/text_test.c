#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/base64.h"
#include "base/escape.h"
#include "base/file.h"

static void outside_text_stays_text(void **state) {
    (void)state;
    const struct {
        enum escape escape;
        const char *raw;
        const char *safe;
    } cases[] = {{ESCAPE_TERMINAL, "é\x1b[\xff", "é\\x1b[\\xff"},
                 {ESCAPE_SHELL, "it's $x", "'it'\\''s $x'"},
                 {ESCAPE_SHELL, "", "''"},
                 {ESCAPE_SHELL, "fe01.net", "fe01.net"},
                 {ESCAPE_URL, "a/é", "a%2F%C3%A9"},
                 {ESCAPE_JSON, "\"\n\x01\xff", "\\\"\\n\\u0001\uFFFD"},
                 {ESCAPE_HTML, "<a'&", "&lt;a&#39;&amp;"},
                 {ESCAPE_MARKDOWN, "a|*\n<", "a\\|\\* &lt;"},
                 {ESCAPE_PROMETHEUS, "\\\n", "\\\\\\n"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text out = {0};
        escape_add(&out, cases[i].escape, cases[i].raw);
        assert_string_equal(text_string(&out), cases[i].safe);
        text_free(&out);
    }
}

static void a_cut_message_ends_on_a_whole_character(void **state) {
    (void)state;
    char out[4];
    text_format(out, sizeof out, "%s", "abé");
    assert_string_equal(out, "ab");
    text_format(out, sizeof out, "%s", "aéb");
    assert_string_equal(out, "aé");
}

static void base64_pads_and_reads_back(void **state) {
    (void)state;
    const char *encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg=="};
    struct text out = {0};
    for (size_t length = 0; length < COUNT_OF(encoded); length++) {
        base64_encode(&out, "foob", length);
        assert_string_equal(text_string(&out), encoded[length]);
        text_clear(&out);
        assert_true(base64_decode(&out, encoded[length], strlen(encoded[length])));
        assert_int_equal(out.length, length);
        assert_memory_equal(text_string(&out), "foob", length);
        text_clear(&out);
    }
    assert_false(base64_decode(&out, "Z===", 4));
    text_free(&out);
}

static void every_way_of_saving_gives_the_same_text(void **state) {
    (void)state;
    const struct {
        const char *bytes;
        size_t length;
    } saved[] = {{"\xEF\xBB\xBF€\r\n", 8},
                 {"€\r\x1A", 5},
                 {"\xFF\xFE\xAC\x20\r\0\n\0", 8},
                 {"\xFE\xFF\x20\xAC\0\n", 6}};
    struct text text = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        text_add_bytes(&text, saved[i].bytes, saved[i].length);
        assert_int_equal(file_decode("hosts", &text, &err), 0);
        assert_string_equal(text.bytes, "€\n");
        text_clear(&text);
    }
    text_add_bytes(&text, "a\nb\0", 4);
    assert_int_equal(file_decode("hosts", &text, &err), -1);
    assert_true(text_starts_with(err.cause, "hosts:2: "));
    text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outside_text_stays_text),
        cmocka_unit_test(a_cut_message_ends_on_a_whole_character),
        cmocka_unit_test(base64_pads_and_reads_back),
        cmocka_unit_test(every_way_of_saving_gives_the_same_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
