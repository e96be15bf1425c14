#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "adapters/balancer/calls/host_states.h"
#include "adapters/balancer/haproxy/config.h"
#include "adapters/balancer/haproxy/memo.h"
#include "adapters/balancer/haproxy/slots.h"
#include "adapters/balancer/nginx/file.h"

#define STAT_HEAD \
    "# pxname,svname,note,type,status,scur,check_status,econ,eresp,hrsp_2xx,hrsp_5xx,dreq,mode,\n"
#define STATE_HEAD "1\n# be_name srv_name srv_addr srv_admin_state srv_uweight srv_iweight\n"

static int build(struct haproxy_table *table, const char *stat, const char *state,
                 const char *map) {
    struct haproxy_names names = {0};
    haproxy_names_begin(&names, 1, false);
    name_table_put(&names.hosts, "s1", 0);
    struct error err;
    int rc = haproxy_table_build(table, &names, span_of(stat), span_of(state), span_of(map), &err);
    struct haproxy_slots slots = {0};
    if (rc == 0) haproxy_slots_follow(&slots, table, &names, false);
    haproxy_slots_free(&slots);
    haproxy_names_free(&names);
    return rc;
}

static void every_haproxy_status_is_understood(void **state) {
    (void)state;
    static const struct {
        const char *status;
        int mask;
        enum server_admin admin;
        enum server_check health;
    } forms[] = {
        {"UP", 0, ADMIN_OPEN, CHECK_UP},
        {"UP", 4, ADMIN_OPEN, CHECK_UP},
        {"UP 2/3", 0, ADMIN_OPEN, CHECK_SHAKY},
        {"DOWN", 0, ADMIN_OPEN, CHECK_DOWN},
        {"DOWN 1/2", 0, ADMIN_OPEN, CHECK_DOWN},
        {"DOWN", 8, ADMIN_DRAINED, CHECK_DOWN},
        {"NOLB", 0, ADMIN_DRAINED, CHECK_UP},
        {"NOLB", 8, ADMIN_DRAINED, CHECK_DOWN},
        {"no check", 0, ADMIN_OPEN, CHECK_NONE},
        {"DRAIN", 8, ADMIN_DRAINED, CHECK_UP},
        {"DRAIN 1/3", 16, ADMIN_DRAINED, CHECK_SHAKY},
        {"MAINT", 1, ADMIN_HELD, CHECK_NONE},
        {"MAINT (via pool/a)", 2, ADMIN_HELD, CHECK_NONE},
        {"MAINT (resolution)", 32, ADMIN_OPEN, CHECK_DOWN},
        {"MAINT (resolution)", 40, ADMIN_DRAINED, CHECK_DOWN},
        {"MAINT (resolution)", 33, ADMIN_HELD, CHECK_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char stat[256];
        char states[256];
        text_format(stat, sizeof stat, STAT_HEAD "web,s1,\"a,b\",2,%s,3,L7OK,,,,,,http,\n",
                    forms[i].status);
        text_format(states, sizeof states, STATE_HEAD "web s1 127.0.0.1 %d 5 5\n", forms[i].mask);
        struct haproxy_table table = {0};
        assert_int_equal(build(&table, stat, states, ""), 0);
        const struct server_view *view = &haproxy_first_server(&table, 0)->view;
        assert_int_equal(view->admin, forms[i].admin);
        assert_int_equal(view->check, forms[i].health);
        assert_int_equal(view->sessions, 3);
        haproxy_table_free(&table);
    }
}

static void a_garbled_haproxy_answer_is_no_reading(void **state) {
    (void)state;
    static const char *const stats[] = {
        "Unknown command.\n",
        STAT_HEAD "web,s1,,2,UP\n",
        STAT_HEAD "web,s1,,2,SIDEWAYS,0,,,,,,,,\n",
        STAT_HEAD "web,s1,,2,UP,many,,,,,,,,\n",
        STAT_HEAD "web;help,s1,,2,UP,0,,,,,,,,\n",
        STAT_HEAD "api,s1,,2,UP,0,,,,,,,,\n",
    };
    for (size_t i = 0; i < COUNT_OF(stats); i++) {
        struct haproxy_table table = {0};
        assert_int_equal(build(&table, stats[i], STATE_HEAD "web s1 127.0.0.1 0 1 1\n", ""), -1);
        haproxy_table_free(&table);
    }
}

static void shed_requests_are_not_errors_and_the_first_map_entry_wins(void **state) {
    (void)state;
    struct haproxy_table table = {0};
    const char *stat = STAT_HEAD "web,s1,,2,UP,0,,0,0,90,4,,http,\n"
                                 "web,BACKEND,,1,UP,0,,5,1,90,510,500,http,\n";
    const char *map = "0x1 web 30\n0x2 web 100\n";
    assert_int_equal(build(&table, stat, STATE_HEAD "web s1 127.0.0.1 0 1 1\n", map), 0);
    assert_int_equal(table.backends[0].traffic.requests, 100);
    assert_int_equal(table.backends[0].traffic.errors, 10);
    assert_int_equal(table.backends[0].traffic.share_percent, 30);
    haproxy_table_free(&table);
}

static void only_the_backups_that_haproxy_uses_carry(void **state) {
    (void)state;
    static const struct {
        const char *ordinary;
        int backend_weight;
        bool is_first_idle, is_second_idle;
    } cases[] = {{"UP", 5, true, true}, {"DOWN", 5, false, true}, {"DOWN", 10, false, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char stat[256];
        text_format(stat, sizeof stat,
                    "# pxname,svname,type,status,scur,bck,weight,\nweb,b1,2,UP,0,1,5,\n"
                    "web,s1,2,%s,0,0,5,\nweb,b2,2,UP,0,1,5,\nweb,BACKEND,1,UP,0,2,%d,\n",
                    cases[i].ordinary, cases[i].backend_weight);
        const char *states = STATE_HEAD "web b1 ::1 0 5 5\nweb s1 ::2 0 5 5\nweb b2 ::3 0 5 5\n";
        struct haproxy_table table = {0};
        assert_int_equal(build(&table, stat, states, ""), 0);
        assert_int_equal(table.servers[0].view.is_idle_backup, cases[i].is_first_idle);
        assert_int_equal(table.servers[2].view.is_idle_backup, cases[i].is_second_idle);
        haproxy_table_free(&table);
    }
}

static void a_hosts_requests_outlast_a_reload_and_follow_its_address(void **state) {
    (void)state;
    static const struct {
        const char *first, *second; /* The slots' addresses. */
        bool was_reloaded;
        int good, bad; /* At the first slot. */
        uint64_t total, failed;
    } readings[] = {
        {"::1", "::2", false, 90, 10, 100, 10},
        {"::1", "::2", true, 95, 15, 210, 25},
        {"::2", "::1", false, 500, 500, 210, 25},
    };
    struct haproxy_names names = {0};
    struct haproxy_slots slots = {0};
    haproxy_names_begin(&names, 2, false);
    name_table_put(&names.hosts, "s1", 0);
    name_table_put(&names.hosts, "s2", 1);
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        struct haproxy_table table = {0};
        struct error err;
        const char *stat = arena_format(
            &names.arena,
            STAT_HEAD "web,s1,,2,UP,0,,0,0,%d,%d,,http,\nweb,s2,,2,UP,0,,0,0,0,0,,http,\n",
            readings[i].good, readings[i].bad);
        const char *states =
            arena_format(&names.arena, STATE_HEAD "web s1 %s 0 1 1\nweb s2 %s 0 1 1\n",
                         readings[i].first, readings[i].second);
        assert_int_equal(
            haproxy_table_build(&table, &names, span_of(stat), span_of(states), span_of(""), &err),
            0);
        assert_int_equal(haproxy_slots_follow(&slots, &table, &names, readings[i].was_reloaded),
                         i == 2);
        assert_int_equal(slots.requests[0].total, readings[i].total);
        assert_int_equal(slots.requests[0].failed, readings[i].failed);
        haproxy_table_free(&table);
    }
    haproxy_slots_free(&slots);
    haproxy_names_free(&names);
}

static void an_order_follows_the_memo(void **state) {
    (void)state;
    static const struct {
        const char *memo;
        enum server_want want;
        uint32_t percent;
        struct server_target target;
    } orders[] = {
        {"web@a=ready,40", WANT_HOLD, 100, {SERVER_MAINT, 40, false}},
        {"web@a=ready,40", WANT_STANDBY, 100, {SERVER_DRAIN, 40, false}},
        {"web@a=ready,40", WANT_SERVE, 10, {SERVER_READY, 4, false}},
        {"web@a=ready,2", WANT_SERVE, 1, {SERVER_READY, 1, false}},
        {"web@b=ready,9 web@a=drain,40", WANT_HOLD, 100, {SERVER_MAINT, 40, false}},
        {"web@b=ready,9 web@a=drain,40", WANT_SERVE, 100, {SERVER_DRAIN, 40, false}},
        {"web@a=maint,40 web@b=ready,9", WANT_SERVE, 10, {SERVER_MAINT, 40, false}},
        {"web@moved=ready,7", WANT_SERVE, 100, {SERVER_READY, 7, false}},
        {"web@a=maint,40", WANT_DRAIN, 100, {SERVER_MAINT, 40, false}},
        {"web@a=maint,40 api@a=via,1", WANT_STANDBY, 100, {SERVER_DRAIN, 40, false}},
        {"web@a=ready,0", WANT_SERVE, 100, {SERVER_READY, 100, false}},
        {"web@a=ready,9,s2 web@a=ready,40,s1,agent", WANT_SERVE, 100, {SERVER_READY, 40, true}},
        {"web@a=ready,40,s1,agent", WANT_SERVE, 50, {SERVER_READY, 20, false}},
        {"web@a=ready,40,s2,agent", WANT_SERVE, 100, {SERVER_READY, 40, false}},
        {NULL, WANT_SERVE, 100, {SERVER_READY, 100, false}},
        {NULL, WANT_DRAIN, 100, {SERVER_DRAIN, WEIGHT_KEEP, false}},
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct server_order order = {0, orders[i].want, orders[i].percent, orders[i].memo, false};
        struct server_target target =
            haproxy_server_target(&order, (struct server_key){"web", "a", "s1"}, 100, false);
        assert_int_equal(target.has_agent, orders[i].target.has_agent);
        assert_int_equal(target.state, orders[i].target.state);
        assert_int_equal(target.weight, orders[i].target.weight);
    }
}

static void the_check_interval_is_inherited_as_haproxy_does(void **state) {
    (void)state;
    struct haproxy_config config = {0};
    haproxy_config_parse(&config, span_of("backend plain\n server a b check # inter 9s\n"
                                          "defaults\n default-server inter 500\n"
                                          "listen quick\n server a b check\n"
                                          "backend mixed\n server a b inter 3s\n server c d\n"
                                          "backend other from named\n server a b\n"));
    assert_int_equal(haproxy_config_find(&config, "plain")->check_interval_ms, 2000);
    assert_int_equal(haproxy_config_find(&config, "quick")->check_interval_ms, 500);
    assert_int_equal(haproxy_config_find(&config, "mixed")->check_interval_ms, 3000);
    assert_null(haproxy_config_find(&config, "other"));
    haproxy_config_free(&config);
    haproxy_config_parse(&config, span_of("defaults base\n default-server inter 700\n"
                                          "defaults sticky from base\n option persist\n"
                                          "defaults\nbackend web from sticky\n server a b\n"
                                          "backend api\n server a b\n"));
    assert_int_equal(haproxy_config_find(&config, "web")->check_interval_ms, 700);
    assert_true(haproxy_config_find(&config, "web")->persists);
    assert_false(haproxy_config_find(&config, "api")->persists);
    haproxy_config_free(&config);
}

static void each_way_to_count_servers_gives_the_fewest_that_must_stay(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t least;
    } rules[] = {
        {"frontend in\n acl dead nbsrv(web) lt 3", 3},
        {"frontend in\n monitor fail if { nbsrv(web) le 3 } || { nbsrv(api) lt 9 }", 4},
        {"frontend in\n use_backend web if { nbsrv(web) -m int ge 2 }", 2},
        {"listen web\n acl fine nbsrv gt 4\n acl dead nbsrv() eq 0", 5},
        {"frontend in\n acl dead nbsrv(web) 0", 1},
        {"frontend in\n log-format %[nbsrv(web)] 7\n acl odd nbsrv(web) lt\n acl bare nbsrv 3", 0},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct haproxy_config config = {0};
        uint32_t least = 0;
        haproxy_config_parse(&config, span_of(rules[i].text));
        (void)name_table_get(&config.least_servers, "web", &least);
        assert_int_equal(least, rules[i].least);
        haproxy_config_free(&config);
    }
}

static void assert_marked(const char *file, bool is_down, const char *expected) {
    struct nginx_edit edit = {.rest = span_of(file)};
    struct nginx_reader reader = {.rest = edit.rest};
    for (struct nginx_server server; nginx_next_server(&reader, &server);) {
        nginx_edit_mark(&edit, &server, is_down);
    }
    nginx_edit_finish(&edit);
    assert_string_equal(text_string(&edit.result), expected);
    text_free(&edit.result);
}

static void an_nginx_file_changes_by_one_word_and_changes_back(void **state) {
    (void)state;
    const char *up = "upstream u {\r\n#server x;\r\n server a:1 backup # down\r\n; server \"b\";}\n"
                     "server { return 200 'server c; down'; }";
    const char *down = "upstream u {\r\n#server x;\r\n server a:1 backup down # down\r\n; server "
                       "\"b\" down;}\nserver { return 200 'server c; down'; }";
    assert_marked(up, true, down);
    assert_marked(down, true, down);
    assert_marked(down, false, up);
}

static void list_state(void *context, const struct stated_host *host) {
    struct server_view view;
    if (host_state_view(host, (struct pairs){0}, &view)) {
        text_add_format(context, "%.*s %u %d;", SPAN_SHOWN(host->name), view.open_servers,
                        view.sessions);
    }
}

static void each_form_of_states_gives_the_same_hosts(void **state) {
    (void)state;
    static const char *const forms[] = {
        "a UP\nb drained 2\nc nonsense",
        "a: healthy\r\n\r\nb,out,2",
        "{\"a\": true, \"b\": {\"status\": \"disabled\", \"connections\": 2}}",
        "[{\"name\": \"a\", \"state\": \"up\"}, [\"b\", \"draining\", 2]]",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct text seen = {0};
        assert_true(host_states_each(span_of(forms[i]), list_state, &seen));
        assert_string_equal(text_string(&seen), "a 1 -1;b 0 2;");
        text_free(&seen);
    }
    assert_false(host_states_each(span_of("{\"a\": "), list_state, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_haproxy_status_is_understood),
        cmocka_unit_test(a_garbled_haproxy_answer_is_no_reading),
        cmocka_unit_test(shed_requests_are_not_errors_and_the_first_map_entry_wins),
        cmocka_unit_test(only_the_backups_that_haproxy_uses_carry),
        cmocka_unit_test(a_hosts_requests_outlast_a_reload_and_follow_its_address),
        cmocka_unit_test(an_order_follows_the_memo),
        cmocka_unit_test(the_check_interval_is_inherited_as_haproxy_does),
        cmocka_unit_test(each_way_to_count_servers_gives_the_fewest_that_must_stay),
        cmocka_unit_test(an_nginx_file_changes_by_one_word_and_changes_back),
        cmocka_unit_test(each_form_of_states_gives_the_same_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
