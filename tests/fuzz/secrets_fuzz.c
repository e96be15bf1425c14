/* Two lines of a host's reply, with a secret between them under two layers of escaping. Whatever
 * stands around it, none of it is left. */
#include "base/escape.h"
#include "model/secrets.h"
#include "tests/fuzz/target.h"

#define MIDDLE "Zq7middleKx9"

static const char secret[] = "(&<\"/+\\ %41\xC3\xA9'" MIDDLE "\xF0\x9F\x98\x80\n;";

static void add_escaped(struct text *out, size_t choice) {
    static const enum escape escapes[] = {ESCAPE_NONE, ESCAPE_URL, ESCAPE_JSON, ESCAPE_HTML};
    struct text once = {0};
    escape_add(&once, escapes[choice % COUNT_OF(escapes)], secret);
    escape_add(out, escapes[choice / COUNT_OF(escapes) % COUNT_OF(escapes)], once.bytes);
    text_free(&once);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *before = input_copy(data, size);
    bool has_own_copy = strstr(before, MIDDLE);
    const char *after = input_cut_line(before);
    struct text reply = {0};
    struct text excerpt = {0};
    secrets_remember("token", secret);
    text_add_format(&reply, "%s   ", before);
    add_escaped(&reply, size);
    text_add(&reply, after);
    secrets_excerpt(&excerpt, reply.bytes, reply.length, size);
    secrets_blank(&reply);
    REQUIRE(strstr(reply.bytes, "{{token}}"));
    REQUIRE(has_own_copy ||
            (!strstr(reply.bytes, MIDDLE) && !strstr(text_string(&excerpt), MIDDLE)));
    inputs_understood++;
    text_free(&excerpt);
    text_free(&reply);
    free(before);
    return 0;
}
