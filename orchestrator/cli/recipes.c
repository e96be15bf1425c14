#include "cli/recipes.h"

#include <string.h>

#include "base/text.h"

/* The Makefile defines EACH_RECIPE as RECIPE("NAME") for each file. The result is a name and a
 * text for each, all ended by NULs, and then an empty name. */
#define RECIPE(name) ".asciz \"" name "\"\n.incbin \"plans/recipes/" name ".yaml\"\n.byte 0\n"
__asm__(".pushsection .rodata\npacked_recipes:\n" EACH_RECIPE ".byte 0\n.popsection");
extern const char packed_recipes[] __attribute__((visibility("hidden")));

static const char *after(const char *string) { return string + strlen(string) + 1; }

/* The rest of the line at *at, which begins with lead. Moves *at to the next line. */
static const char *take_comment(struct arena *arena, const char **at, const char *lead) {
    REQUIRE(text_starts_with(*at, lead));
    const char *words = *at + strlen(lead);
    size_t length = strcspn(words, "\n");
    *at = words + length + 1;
    return arena_bytes(arena, words, length);
}

struct recipe_list recipes_list(struct arena *arena) {
    size_t count = 0;
    for (const char *name = packed_recipes; *name; name = after(after(name))) count++;
    struct recipe *items = arena_new(arena, count, sizeof *items);
    const char *name = packed_recipes;
    for (size_t i = 0; i < count; i++, name = after(after(name))) {
        const char *line = after(name);
        items[i] = (struct recipe){.name = name, .text = line};
        items[i].summary = take_comment(arena, &line, "# ");
        items[i].tested_against = take_comment(arena, &line, "# Tested against ");
    }
    return (struct recipe_list){items, count};
}

const struct recipe *recipes_find(struct arena *arena, const char *name, struct error *err) {
    const struct recipe_list all = recipes_list(arena);
    const char **names = arena_new(arena, all.count, sizeof *names);
    for (size_t i = 0; i < all.count; i++) {
        if (text_equal(all.items[i].name, name)) return &all.items[i];
        names[i] = all.items[i].name;
    }
    const char *nearest = text_nearest(name, names, all.count);
    error_set(err, ERROR_INPUT,
              nearest
                  ? arena_format(arena, "did you mean %s?", nearest)
                  : "`relight init --for list` names them; with no --for, init fits any service",
              "no recipe is called \"%s\"", name);
    return NULL;
}
