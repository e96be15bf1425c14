/* file.h: finds the `server` lines of an nginx upstream file, and marks them down or not.
 * Pure; any bytes are safe to pass. */
#pragma once

#include "base/text.h"
#include "observe/span.h"

/* Its spans point into the file. */
struct nginx_server {
    struct span address;
    bool is_down;
    /* The word `down` with the blank before it; or, empty, the place where it would go. */
    struct span mark;
};

/* Takes the text up to the end of the next `server ADDRESS ...;` off the front of *rest. */
bool nginx_next_server(struct span *rest, struct nginx_server *server);
/* The address without its port or an IPv6 address's brackets. */
struct span nginx_address_host(struct span address);

/* A copy of a file in the making. Marking a server down and up again gives the same bytes. */
struct nginx_edit {
    struct span rest; /* Of the original, not yet copied. */
    struct text result;
};

/* Servers must come in the file's order. */
void nginx_edit_mark(struct nginx_edit *edit, const struct nginx_server *server, bool is_down);
void nginx_edit_finish(struct nginx_edit *edit);
