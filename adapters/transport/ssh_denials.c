#include "adapters/transport/ssh_denials.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* By default sshd charges 5 s for a failed login. */
enum { REST_FIRST_MS = 6000, REST_MAX_MS = 30000 };

enum door { DOOR_HOST, DOOR_JUMP, DOOR_COUNT };

struct denial {
    char *door;
    char *problem;
    int64_t rest_ms;
    uint64_t until_ms;
};

void ssh_add_destination(struct text *out, const struct request *request) {
    text_add(out, request->target);
    for (size_t i = 0; i < request->words.count; i++)
        text_add_format(out, "\n%s", request->words.items[i]);
}

/* Adds nothing for a jump host that the options do not name. */
static void add_door(struct text *out, const struct request *request, enum door door) {
    if (door == DOOR_HOST) ssh_add_destination(out, request);
    for (size_t i = 0; door == DOOR_JUMP && i < request->words.count; i++) {
        const char *word = request->words.items[i];
        if (text_equal(word, "-J") && i + 1 < request->words.count)
            text_add_format(out, "\n%s", request->words.items[i + 1]);
        else if (text_starts_with(word, "-J") || strcasestr(word, "ProxyJump") ||
                 strcasestr(word, "ProxyCommand"))
            text_add_format(out, "\n%s", word);
    }
}

static struct denial *denial_at(const struct denials *denials, const struct request *request,
                                enum door door) {
    if (denials->count == 0) return NULL;
    struct text key = {0};
    uint32_t index = 0;
    add_door(&key, request, door);
    bool is_found = name_table_get(&denials->by_door, text_string(&key), &index);
    text_free(&key);
    return is_found ? &denials->items[index] : NULL;
}

void denials_add(struct denials *denials, const struct request *request, bool is_at_jump,
                 const char *problem, uint64_t now_ms) {
    struct text key = {0};
    if (is_at_jump) add_door(&key, request, DOOR_JUMP);
    enum door door = key.length > 0 ? DOOR_JUMP : DOOR_HOST;
    if (door == DOOR_HOST) add_door(&key, request, door);
    struct denial *denial = denial_at(denials, request, door);
    if (!denial) {
        denials->items =
            memory_grow(denials->items, &denials->capacity, denials->count + 1, sizeof *denial);
        denial = &denials->items[denials->count];
        *denial = (struct denial){.door = text_take(&key)};
        name_table_put(&denials->by_door, denial->door, (uint32_t)denials->count++);
    }
    text_free(&key);
    memory_replace(&denial->problem, problem);
    denial->rest_ms = ms_min(denial->rest_ms + REST_FIRST_MS, REST_MAX_MS);
    denial->until_ms = now_ms + (uint64_t)denial->rest_ms;
}

const char *denials_find(const struct denials *denials, const struct request *request,
                         uint64_t now_ms) {
    for (enum door door = 0; door < DOOR_COUNT; door++) {
        const struct denial *denial = denial_at(denials, request, door);
        if (denial && now_ms < denial->until_ms) return denial->problem;
    }
    return NULL;
}

void denials_forget(struct denials *denials, const struct request *request) {
    struct denial *denial = denial_at(denials, request, DOOR_HOST);
    if (!denial) return;
    denial->rest_ms = 0;
    denial->until_ms = 0;
}

void denials_free(struct denials *denials) {
    for (size_t i = 0; i < denials->count; i++) {
        free(denials->items[i].door);
        free(denials->items[i].problem);
    }
    free(denials->items);
    name_table_free(&denials->by_door);
}
