#include "model/keys.h"

#include "base/text.h"

int section_finish(const struct section *section, void *value, struct arena *arena,
                   struct error *err) {
    for (size_t i = 0; i < section->key_count; i++) {
        const struct key *key = &section->keys[i];
        if (key->type != KEY_SECTION || !(key->flags & KEY_INLINE)) continue;
        if (section_finish(key->section, (char *)value + key->offset, arena, err) != 0) return -1;
    }
    return section->finish ? section->finish(value, arena, err) : 0;
}

bool text_list_has(struct text_list list, const char *text) {
    for (size_t i = 0; i < list.count; i++)
        if (text_equal(list.items[i], text)) return true;
    return false;
}

struct text_list text_list_join(struct arena *arena, struct text_list first,
                                struct text_list second) {
    size_t count = first.count + second.count;
    const char **items = (const char **)arena_new(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = i < first.count ? first.items[i] : second.items[i - first.count];
    return (struct text_list){items, count};
}
