/* backend_book.h: gives each backend that a balancer has shown a lasting number and name. */
#pragma once

#include "model/observation.h"

/* A zeroed book is empty and ready. */
struct backend_book {
    struct name_table ids;
    const char **names;
    size_t capacity;
    struct arena arena;
};

/* A place in the backend of that name, with nothing else filled in. */
struct backend_place backend_book_find(struct backend_book *book, const char *name);
void backend_book_free(struct backend_book *book);
