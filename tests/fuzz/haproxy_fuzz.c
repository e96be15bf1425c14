/* Answers of HAProxy's runtime API. Whatever is read from one lies inside it. */
#include "adapters/balancer/haproxy/reply.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span answer;
    struct haproxy_info info;
    for (struct span rest = {(const char *)data, size}; haproxy_next_answer(&rest, &answer);) {
        haproxy_parse_info(answer, &info);
        read_tables(answer);
        read_maps(answer);
    }
    return 0;
}
