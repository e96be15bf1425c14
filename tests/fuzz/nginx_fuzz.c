/* nginx's files and its dump of them. Marking a file's servers down changes nothing else. */
#include "adapters/balancer/nginx/loaded.h"
#include "tests/fuzz/target.h"

static void mark_all_down(struct span file) {
    struct nginx_edit edit = {.rest = file};
    struct nginx_reader reader = {.rest = file};
    size_t count = 0;
    for (struct nginx_server server; nginx_next_server(&reader, &server); count++) {
        nginx_edit_mark(&edit, &server, true);
    }
    nginx_edit_finish(&edit);
    reader = (struct nginx_reader){.rest = {text_string(&edit.result), edit.result.length}};
    for (struct nginx_server server; nginx_next_server(&reader, &server); count--) {
        REQUIRE(server.is_down);
        inputs_understood++;
    }
    REQUIRE(count == 0);
    text_free(&edit.result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span input = {(const char *)data, size};
    mark_all_down(input);
    struct nginx_loaded loaded = {0};
    nginx_loaded_parse(&loaded, input, span_of("server a;"));
    for (size_t i = 0; i < loaded.server_count; i++) {
        (void)nginx_endpoint(loaded.servers[i].line.address, &loaded.arena);
    }
    nginx_loaded_free(&loaded);
    return 0;
}
