/* file.h: finds the `server` lines of an nginx upstream file, and marks them down or not.
 * Pure; any bytes are safe to pass. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "observe/span.h"

/* Set rest to a file's text, and leave the others zero. Spans below point into that text. */
struct nginx_reader {
    struct span rest;
    unsigned depth;          /* Of blocks. */
    unsigned upstream_depth; /* Inside the upstream block; 0 outside any. */
    struct span upstream;
    uint32_t upstream_count;
};

struct nginx_statement {
    struct span name;
    struct span value;   /* The next word, unquoted. */
    struct span options; /* From there to the semicolon. */
};

struct nginx_server {
    struct span address;
    struct span upstream;     /* Empty in a file that is included inside one. */
    uint32_t upstream_number; /* From 1 in the order of the blocks; 0 outside any. */
    uint16_t weight;
    bool is_backup;
    bool is_down;
    /* The word `down` with the blank before it; or, empty, the place where it would go. */
    struct span mark;
};

/* The next that ends in a semicolon. */
bool nginx_next_statement(struct nginx_reader *reader, struct nginx_statement *statement);
/* Whether the statement just read is an upstream's `server ADDRESS ...;`. */
bool nginx_read_server(const struct nginx_reader *reader, const struct nginx_statement *statement,
                       struct nginx_server *server);
bool nginx_next_server(struct nginx_reader *reader, struct nginx_server *server);
/* The address with its port, which is 80 where it has none. */
const char *nginx_endpoint(struct span address, struct arena *arena);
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
