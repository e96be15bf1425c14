/* Answers of HAProxy's runtime API. Whatever is read from one lies inside it. */
#include "adapters/balancer/haproxy/config.h"
#include "adapters/balancer/haproxy/slots.h"
#include "tests/fuzz/target.h"

static void require_inside(struct span part, struct span whole) {
    REQUIRE(part.length == 0 ||
            (part.bytes >= whole.bytes && part.bytes + part.length <= whole.bytes + whole.length));
}

static void read_tables(struct span answer) {
    struct haproxy_rows rows;
    struct haproxy_stat stat;
    struct haproxy_state state;
    for (bool begun = haproxy_stat_begin(&rows, answer);
         begun && haproxy_stat_next(&rows, &stat);) {
        inputs_understood++;
        require_inside(stat.backend, answer);
        require_inside(stat.server, answer);
    }
    for (bool begun = haproxy_state_begin(&rows, answer);
         begun && haproxy_state_next(&rows, &state);) {
        require_inside(state.server, answer);
        require_inside(state.address, answer);
        REQUIRE(state.own <= SERVER_MAINT && state.effective <= SERVER_MAINT);
    }
}

static void read_maps(struct span answer) {
    struct span key, value;
    for (struct span rest = answer; haproxy_next_map(&rest, &key);) require_inside(key, answer);
    for (struct span rest = answer; haproxy_next_entry(&rest, &key, &value);) {
        int32_t share = haproxy_parse_share(value);
        REQUIRE(share == SHARE_UNKNOWN || (share >= 0 && share <= 100));
        if (haproxy_is_name(key)) REQUIRE(!memchr(key.bytes, ';', key.length));
    }
}

/* Each pair of answers is taken for a reading. */
static void follow_readings(struct span rest) {
    struct haproxy_names names = {0};
    struct haproxy_slots slots = {0};
    haproxy_names_begin(&names, 2, false);
    name_table_put(&names.hosts, "s1", 0);
    name_table_put(&names.hosts, "s2", 1);
    haproxy_names_add_address(&names, 0, &(struct host){.address = "127.0.0.1"});
    for (struct span stat, state;
         haproxy_next_answer(&rest, &stat) && haproxy_next_answer(&rest, &state);) {
        struct haproxy_table table = {0};
        struct error err;
        if (haproxy_table_build(&table, &names, stat, state, span_of(""), &err) == 0) {
            (void)haproxy_slots_follow(&slots, &table, &names, false);
            FOR_EACH_SERVER(server, &table, 0) REQUIRE(server->host == 0);
        }
        haproxy_table_free(&table);
    }
    haproxy_slots_free(&slots);
    haproxy_names_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct haproxy_config config = {0};
    haproxy_config_parse(&config, (struct span){(const char *)data, size});
    haproxy_config_free(&config);
    follow_readings((struct span){(const char *)data, size});
    struct span answer;
    struct haproxy_info info;
    for (struct span rest = {(const char *)data, size}; haproxy_next_answer(&rest, &answer);) {
        haproxy_parse_info(answer, &info);
        read_tables(answer);
        read_maps(answer);
    }
    return 0;
}
