#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/transport/request.h"
#include "adapters/transport/ssh_log.h"
#include "model/secrets.h"

static const struct pair vars[] = {
    {"port", "8080"},
    {"base", "https://example.test:1/api/"},
    {"own", "http://{{address}}:{{port}}"},
    {"loop", "a{{loop}}"},
    {"odd", "a b/'\"$x`"},
    {"lines", "a\nb"},
    {"hidden", "{{env.TEMPLATE_TEST}}"},
};
static struct fleet fleet;
static struct scope scope;

static int set_up(void **state) {
    static const host_id both[] = {0, 1};
    struct error err;
    (void)state;
    fleet_add(&fleet, &(struct host_entry){"fe1", "2001:db8::5", "east", .ssh_port = 2222}, &err);
    fleet_add(&fleet, &(struct host_entry){.name = "0710"}, &err);
    scope = (struct scope){
        {vars, COUNT_OF(vars)}, &fleet, &fleet.hosts[0], .hosts = both, .host_count = 2};
    return setenv("TEMPLATE_TEST", "hunter 2", 1);
}

static int tear_down(void **state) {
    (void)state;
    fleet_free(&fleet);
    return 0;
}

static void values_are_escaped_for_where_they_land(void **state) {
    (void)state;
    const struct {
        enum template_target target;
        const char *source;
        const char *filled;
    } cases[] = {
        {TEMPLATE_PLAIN, "{{ name }}/{{cell}} {{.State.Pid}}", "fe1/east {{.State.Pid}}"},
        {TEMPLATE_URL, "http://{{address}}:{{port}}/{{odd}}",
         "http://[2001:db8::5]:8080/a%20b%2F%27%22%24x%60"},
        {TEMPLATE_URL, "http://[{{address}}]/", "http://[2001:db8::5]/"},
        {TEMPLATE_URL, "{{base}}/{{name}}", "https://example.test:1/api/fe1"},
        {TEMPLATE_URL, "{{own}}/work", "http://[2001:db8::5]:8080/work"},
        {TEMPLATE_URL, "http://u:{{hidden}}@h/?h={{hosts}}", "http://u:hunter%202@h/?h=fe1,0710"},
        {TEMPLATE_DOCUMENT, "{\"a\":\"{{lines}}\",\"p\":{{port}}}", "{\"a\":\"a\\nb\",\"p\":8080}"},
        {TEMPLATE_DOCUMENT, "[{{name}},{{hosts}}]", "[\"fe1\",\"fe1\",\"0710\"]"},
        {TEMPLATE_DOCUMENT, "[\"{{hosts}}\"]", "[\"fe1\",\"0710\"]"},
        {TEMPLATE_DOCUMENT, "{\"h\":\"{{hosts}}\"}", "{\"h\":\"fe1,0710\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text out = {0};
        struct error err;
        assert_int_equal(template_fill(&out, cases[i].source, &scope, cases[i].target, &err), 0);
        assert_string_equal(text_string(&out), cases[i].filled);
        text_free(&out);
    }
}

static void what_cannot_be_filled_is_refused(void **state) {
    (void)state;
    const struct {
        enum template_target target;
        const char *source;
        const char *cause;
    } cases[] = {
        {TEMPLATE_PLAIN, "{{prot}}", "{{prot}} has no value for fe1"},
        {TEMPLATE_PLAIN, "{{env.TEMPLATE_UNSET}}", "TEMPLATE_UNSET is not set"},
        {TEMPLATE_PLAIN, "{{loop}}", "leads back to itself"},
        {TEMPLATE_URL, "http://{{odd}}/", "the host part of a URL"},
        {TEMPLATE_LINE, "{{lines}}", "a header"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text out = {0};
        struct error err;
        assert_int_equal(template_fill(&out, cases[i].source, &scope, cases[i].target, &err), -1);
        assert_non_null(strstr(err.cause, cases[i].cause));
        text_free(&out);
    }
}

static void a_secret_is_blanked_even_where_an_excerpt_ends(void **state) {
    (void)state;
    const char reply[] = "bad\n  token s3%2Fcret, or s3/cret and 7 of 77 more";
    struct text out = {0};
    secrets_remember("env.A", "s3/cret");
    secrets_remember("env.B", "7");
    secrets_excerpt(&out, reply, strlen(reply), 28);
    assert_string_equal(text_string(&out), "bad token {{env.A}}, or {{env.A}}...");
    text_clear(&out);
    text_add(&out, "7 of 77");
    secrets_blank(&out);
    assert_string_equal(text_string(&out), "{{env.B}} of 77");
    text_free(&out);
}

static void ssh_gets_its_options_and_no_secret_as_arguments(void **state) {
    (void)state;
    const char *const options[] = {"-J", "jump", "-i 'my key'", "Compression=yes", "-4"};
    const struct ssh_settings ssh = {.user = "ops", .port = 22, .options = {options, 5}};
    const struct call call = {.ssh = "login {{hidden}}"};
    struct request request;
    struct text shown = {0};
    struct error err;
    assert_int_equal(request_build(&request, &call, &scope, &ssh, &err), 0);
    assert_null(strstr(request.script, "hunter"));
    assert_non_null(strstr(request.input, "hunter 2"));
    request_describe(&shown, &call, &scope, &ssh);
    assert_non_null(strstr(shown.bytes, "ssh -l ops -p 2222 -J jump -i 'my key' -o "));
    assert_non_null(strstr(shown.bytes, "{{env.TEMPLATE_TEST}}"));
    request_free(&request);
    text_free(&shown);
}

static void hosts_become_arguments_of_their_own(void **state) {
    (void)state;
    const char *const command[] = {"drain", "{{hosts}}", "--all={{hosts}}"};
    struct request request;
    struct error err;
    assert_int_equal(
        request_build(&request, &(struct call){.command = {command, 3}}, &scope, NULL, &err), 0);
    assert_int_equal(request.words.count, 4);
    assert_string_equal(request.words.items[2], "0710");
    assert_string_equal(request.words.items[3], "--all=fe1,0710");
    request_free(&request);
}

static void only_a_failure_before_the_login_means_that_nothing_ran(void **state) {
    (void)state;
    const struct {
        const char *log;
        enum ssh_failure failure;
    } cases[] = {
        {"", SSH_MAY_HAVE_RUN},
        {"Authenticated to h.\r\nConnection reset by 127.0.0.1 port 22\r\n", SSH_MAY_HAVE_RUN},
        {"Control socket connect(/tmp/x): Connection refused\r\n", SSH_MAY_HAVE_RUN},
        {"ssh: connect to host h port 22: Connection refused\r\n", SSH_REFUSED},
        {"ssh: connect to host h port 22: No route to host\r\n", SSH_UNREACHABLE},
        {"ops@h: Permission denied (publickey).\r\n", SSH_DENIED},
        {"Host key verification failed.\r\n", SSH_STRANGER},
        {"kex_exchange_identification: read: Connection reset by peer\r\n", SSH_DROPPED},
        {"command-line: line 0: Bad configuration option: x\r\n", SSH_MISCONFIGURED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text reason = {0};
        assert_int_equal(ssh_log_judge(cases[i].log, &reason), cases[i].failure);
        text_free(&reason);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_escaped_for_where_they_land),
        cmocka_unit_test(what_cannot_be_filled_is_refused),
        cmocka_unit_test(a_secret_is_blanked_even_where_an_excerpt_ends),
        cmocka_unit_test(ssh_gets_its_options_and_no_secret_as_arguments),
        cmocka_unit_test(hosts_become_arguments_of_their_own),
        cmocka_unit_test(only_a_failure_before_the_login_means_that_nothing_ran),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
