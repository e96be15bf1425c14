#include "drill/cluster/writer.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/memory.h"
#include "base/units.h"
#include "drill/web_client.h"

enum { WRITE_GAP_MS = 50, PATIENCE_MS = 1000, TRY_MS = 500 };

/* The keys are "w" and a number, so this range, from "w" to "x", holds them all. */
static const char EVERY_KEY[] = "{\"key\":\"dw==\",\"range_end\":\"eA==\",\"keys_only\":true}";

struct write {
    struct writer *writer;
    size_t number;
    uint64_t deadline_ms;
    uint32_t tries;
};

static void try_write(struct write *write);

static void on_reply(void *context, int status, const char *body) {
    struct write *write = context;
    struct writer *writer = write->writer;
    const struct members *members = writer->members;
    if (status != 200 && uv_now(members->loop) < write->deadline_ms &&
        ++write->tries < members->count) {
        try_write(write);
        return;
    }
    writer->is_acknowledged[write->number] = status == 200;
    writer->ok += status == 200;
    writer->failed += status != 200;
    json_t *reply = status == 200 ? json_loads(body, 0, NULL) : NULL;
    const char *term =
        json_string_value(json_object_get(json_object_get(reply, "header"), "raft_term"));
    if (term) writer->term = count_max(writer->term, (uint32_t)strtoul(term, NULL, 10));
    json_decref(reply);
    free(write);
}

/* As etcd's own clients do, it goes on to the next member when one does not answer. */
static void try_write(struct write *write) {
    const struct members *members = write->writer->members;
    char key[32];
    struct text body = {0};
    text_format(key, sizeof key, "w%zu", write->number);
    text_add(&body, "{\"key\":\"");
    base64_encode(&body, key, strlen(key));
    text_add(&body, "\"}");
    const struct etcd_member *member =
        &members->items[(write->number + write->tries) % members->count];
    web_call_start(members->loop, &(struct web_call){.address = member->address,
                                                     .port = members->port,
                                                     .target = "/v3/kv/put",
                                                     .body = body.bytes,
                                                     .timeout_ms = TRY_MS,
                                                     .done = on_reply,
                                                     .context = write});
    text_free(&body);
}

void writer_tick(struct writer *writer) {
    const uint64_t now_ms = uv_now(writer->members->loop);
    if (now_ms < writer->due_ms) return;
    writer->due_ms = now_ms + WRITE_GAP_MS;
    writer->is_acknowledged =
        memory_grow(writer->is_acknowledged, &writer->capacity, writer->count + 1, sizeof(bool));
    writer->is_acknowledged[writer->count] = false;
    struct write *write = memory_new(1, sizeof *write);
    *write = (struct write){writer, writer->count++, now_ms + PATIENCE_MS, 0};
    try_write(write);
}

static size_t count_missing(const struct writer *writer, const json_t *pairs) {
    size_t missing = 0;
    struct text key = {0};
    for (size_t number = 0; number < writer->count; number++)
        missing += writer->is_acknowledged[number];
    for (size_t index = 0; index < json_array_size(pairs); index++) {
        const char *encoded =
            json_string_value(json_object_get(json_array_get(pairs, index), "key"));
        text_clear(&key);
        if (!encoded || !base64_decode(&key, encoded, strlen(encoded)) || key.length < 2) continue;
        const size_t number = strtoul(key.bytes + 1, NULL, 10);
        missing -= number < writer->count && writer->is_acknowledged[number];
    }
    text_free(&key);
    return missing;
}

int writer_verify(const struct writer *writer, struct error *err) {
    const struct members *members = writer->members;
    for (const struct etcd_member *it = members->items; it < members->items + members->count;
         it++) {
        if (!member_runs(it)) continue;
        json_t *reply = member_ask(members, it, "/v3/kv/range", EVERY_KEY);
        if (!reply)
            return error_set(err, ERROR_INPUT, "bring back the quorum first", "%s gives no keys",
                             it->name);
        const size_t missing = count_missing(writer, json_object_get(reply, "kvs"));
        json_decref(reply);
        if (missing > 0)
            return error_set(err, ERROR_INPUT, "see its log in the fleet's folder",
                             "%s lacks %zu writes that were acknowledged", it->name, missing);
    }
    return 0;
}
