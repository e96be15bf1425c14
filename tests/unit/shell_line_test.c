/* Values go through real shells, and must come out as they went in. SEED=N tries other lines. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/transport/request.h"
#include "base/random.h"
#include "model/shell_line.h"

enum { LINE_COUNT = 150, STATEMENTS_MAX = 4, PIECES_MAX = 5 };

/* Each prints <VALUE> and a newline, with the value in place of the @. */
static const char *const statements[] = {
    "printf '<%s>\\n' @",
    "printf '<%s>\\n' '@'",
    "printf '%s\\n' \"<@>\"",
    "printf '%s\\n' \\<@'>'",
    "x=@; printf '<%s>\\n' \"$x\"",
    "printf '%s\\n' \"$(printf '<%s>' @)\"",
    "printf '%s\\n' \"$(printf %s \"$(printf %s '<@>')\")\"",
    "printf '%s\\n' \"`printf '<%s>' @`\"",
    "printf '%s\\n' \"`printf %s \\\"<@>\\\"`\"",
    "x=`printf %s '<@>'`; printf '%s\\n' \"$x\"",
    "printf '<%s>\\n' \"${unset:-@}\"",
    "printf '<%s>\\n' ${unset:-@}",
    "cat <<END\n<@>\nEND",
    "cat <<'END'\n<@>\nEND",
    "cat <<-\"END\"\n\t<@>\n\tEND",
    "cat <<END\n$(printf '<%s>' @)\nEND",
    "x=$(cat <<'END'\n<@>\nEND\n); printf '%s\\n' \"$x\"",
    "x=$(case a in a) printf '<%s>' @;; esac); printf '%s\\n' \"$x\"",
    "f() { printf '<%s>\\n' \"$1\"; }; f @",
    "sh -c 'printf \"<%s>\\n\" @'",
    "sh -ec \"printf '%s\\n' '<@>'\"",
    "env -i /bin/sh -c 'printf \"%s\\n\" \"<@>\"'",
    "sh -c 'printf \"<%s>\\n\" \"$1\"' sh @",
    "sh <<'END'\nprintf '<%s>\\n' @\nEND",
    "sh <<END\nprintf '<%s>\\n' '@'\nEND",
};

/* These print nothing, but can lead a reader astray. */
static const char *const asides[] = {
    "# don't stop it",   "# \"@",      ": \\' \\\"",         ": a#b '#' $# ${#x}",
    ": $((1 << 2))",     ": \"it's\"", ": <<'X'\nit's `\nX", ": <<X\n\"it's\nX",
    "case a in a) esac", ": `: # it`", ": \\\n  more",
};

static const char *const pieces[] = {
    "a",          "7",           " ",          "\t",       "\n",        "'",
    "\"",         "\\",          "`",          "$",        "$x",        "*",
    "~",          "#",           "!",          ";",        "&",         "|",
    "<",          ">",           "(",          ")",        "{",         "}",
    "=",          "-n",          "%s",         "\xc3\xa9", "\r",        "\xff",
    "END",        "\nEND\n",     "\\\n",       "{{v}}",    "relight_1", "\nrelight_end0\n",
    "; echo ran", "$(echo ran)", "`echo ran`",
};

static const char *pick(struct random *random, const char *const *items, size_t count) {
    return items[random_below(random, (uint32_t)count)];
}

static void add_with_name(struct text *line, const char *form, const char *name) {
    for (; *form; form++) text_add(line, *form == '@' ? name : (const char[]){*form, '\0'});
}

static void add_output(struct text *out, const char *const *words) {
    struct text command = {0};
    for (; *words; words++) {
        escape_add(&command, ESCAPE_SHELL, *words);
        text_add_char(&command, ' ');
    }
    text_add(&command, "2>&1");
    FILE *output = popen(command.bytes, "r"); // NOLINT(cert-env33-c): shells are under test
    assert_non_null(output);
    for (int byte = fgetc(output); byte != EOF; byte = fgetc(output))
        text_add_char(out, (char)byte);
    pclose(output);
    text_free(&command);
}

static void assert_prints(const char *const *words, const char *wanted, const char *source) {
    struct text out = {0};
    add_output(&out, words);
    if (!text_equal(text_string(&out), wanted))
        fail_msg("%s\nbecame, for %s,\n%s\nand printed\n%s\nnot\n%s", source, words[0], words[2],
                 text_string(&out), wanted);
    text_free(&out);
}

static void assert_arrives(const char *source, struct pairs labels, const char *wanted) {
    const struct host host = {.name = "fe1", .address = "fe1", .labels = labels};
    const struct scope scope = {.host = &host};
    static const char *const shells[] = {"dash", "bash"};
    struct request request;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        const char *const command[] = {shells[i], "-c", source};
        if (request_build(&request, &(struct call){.command = {command, 3}}, &scope, NULL, &err) !=
            0)
            fail_msg("%s\n%s", source, err.cause);
        assert_prints((const char *const *)request.words.items, wanted, source);
        request_free(&request);
    }
    /* As sshd hands it to a login shell. */
    const struct call call = {.ssh = source, .effect = EFFECT_CHANGES};
    assert_int_equal(request_build(&request, &call, &scope, &(struct ssh_settings){0}, &err), 0);
    assert_prints((const char *const[]){"dash", "-c", request.script, NULL}, wanted, source);
    request_free(&request);
}

static void try_random_line(struct random *random) {
    static const char *const names[STATEMENTS_MAX] = {"v", "w", "x", "y"};
    struct arena arena = {0};
    struct pair labels[STATEMENTS_MAX];
    struct text line = {0};
    struct text wanted = {0};
    size_t count = 1 + random_below(random, STATEMENTS_MAX);
    text_add(&line, ":");
    for (size_t i = 0; i < count; i++) {
        const char *name = arena_format(&arena, "{{%s}}", names[i]);
        const char *value = "";
        for (uint64_t n = random_below(random, PIECES_MAX + 1); n > 0; n--)
            value = arena_format(&arena, "%s%s", value, pick(random, pieces, COUNT_OF(pieces)));
        labels[i] = (struct pair){names[i], value};
        if (random_below(random, 2) == 0) {
            text_add_char(&line, '\n');
            add_with_name(&line, pick(random, asides, COUNT_OF(asides)), name);
        }
        text_add_char(&line, '\n');
        add_with_name(&line, pick(random, statements, COUNT_OF(statements)), name);
        text_add_format(&wanted, "<%s>\n", value);
    }
    assert_arrives(line.bytes, (struct pairs){labels, count}, wanted.bytes);
    text_free(&line);
    text_free(&wanted);
    arena_free(&arena);
}

static void random_values_arrive_as_text_through_random_lines(void **state) {
    (void)state;
    const char *seed = getenv("SEED");
    struct random random = {seed ? strtoull(seed, NULL, 10) : 1};
    for (int i = 0; i < LINE_COUNT; i++) try_random_line(&random);
}

static void each_piece_arrives_through_a_flat_line(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        const char *value = pieces[i];
        struct text wanted = {0};
        text_add_format(&wanted, "%s:%s:%s:%s:", value, value, value, value);
        assert_arrives("printf %s: {{v}} '{{v}}' \"{{v}}\"; sh -c 'printf %s: {{v}}'",
                       (struct pairs){&(struct pair){"v", value}, 1}, wanted.bytes);
        text_free(&wanted);
    }
}

static int fill_with(const char *source, const char *value, struct shell_line *line) {
    struct error err;
    return shell_line_fill(line, source, &(struct scope){.extra = {&(struct pair){"v", value}, 1}},
                           &err);
}

static void a_plain_value_stands_in_the_line_as_an_operator_would_type_it(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"systemctl restart web@{{v}}", "fe1.east", "systemctl restart web@fe1.east"},
        {"logger {{v}} \"is {{v}}\"", "rack 7", "logger 'rack 7' \"is rack 7\""},
        {"sleep $(({{v}} * 2))", "30", "sleep $((30 * 2))"},
        {"sudo sh -c {{v}}", "stop web", "sudo sh -c 'stop web'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_line line;
        assert_int_equal(fill_with(cases[i][0], cases[i][1], &line), 0);
        assert_string_equal(line.script.bytes, cases[i][2]);
        text_free(&line.script);
    }
}

static void a_value_is_refused_where_a_shell_would_evaluate_even_a_variable(void **state) {
    (void)state;
    const char *const sources[] = {
        "echo $(({{v}}))",
        "[[ '{{v}}' -gt 1 ]]",
        "let n={{v}}",
        "echo ${x:{{v}}}",
        "a[{{v}}]=1",
        "echo \\{{v}}",
        "sh -c 'echo $(({{v}}))'",
        "sh -c \"sh -c 'echo {{v}}'\"",
        "sh -c \"$(echo echo {{v}})\"",
        "sh <<END\necho $(echo {{v}})\nEND",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct shell_line line;
        if (fill_with(sources[i], "a[$(echo ran)]", &line) == 0) fail_msg("%s", line.script.bytes);
        assert_true(shell_line_can_refuse(sources[i]));
        text_free(&line.script);
    }
}

static void a_var_that_is_a_whole_script_is_a_shell_line_too(void **state) {
    (void)state;
    const struct pair vars[] = {{"script", "printf %s {{note}}; echo"}};
    const struct scope scope = {.vars = {vars, 1}, .extra = {&(struct pair){"note", "a; b"}, 1}};
    const char *const command[] = {"sh", "-c", "{{script}}"};
    struct request request;
    struct error err;
    assert_int_equal(
        request_build(&request, &(struct call){.command = {command, 3}}, &scope, NULL, &err), 0);
    assert_prints((const char *const *)request.words.items, "a; b\n", vars[0].value);
    request_free(&request);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_values_arrive_as_text_through_random_lines),
        cmocka_unit_test(each_piece_arrives_through_a_flat_line),
        cmocka_unit_test(a_plain_value_stands_in_the_line_as_an_operator_would_type_it),
        cmocka_unit_test(a_value_is_refused_where_a_shell_would_evaluate_even_a_variable),
        cmocka_unit_test(a_var_that_is_a_whole_script_is_a_shell_line_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
