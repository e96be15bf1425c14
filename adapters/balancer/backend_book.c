#include "adapters/balancer/backend_book.h"

#include <stdlib.h>

struct backend_place backend_book_find(struct backend_book *book, const char *name) {
    uint32_t id;
    if (!name_table_get(&book->ids, name, &id)) {
        id = (uint32_t)book->ids.count;
        book->names = (const char **)memory_grow((void *)book->names, &book->capacity,
                                                 (size_t)id + 1, sizeof *book->names);
        book->names[id] = arena_text(&book->arena, name);
        name_table_put(&book->ids, book->names[id], id);
    }
    return (struct backend_place){.backend = id, .name = book->names[id]};
}

void backend_book_free(struct backend_book *book) {
    name_table_free(&book->ids);
    free((void *)book->names);
    arena_free(&book->arena);
    *book = (struct backend_book){0};
}
