/* listing.h: what a registry holds under a prefix, and its two uses: as members and as hosts. */
#pragma once

#include "model/adapter.h"

/* A zeroed listing is empty and ready. */
struct listing {
    struct pair *items; /* Each key without the prefix, and its value. */
    size_t count;
    size_t capacity;
    int64_t revision; /* Of the last change that is known. */
    struct arena arena;
};

void listing_add(struct listing *listing, const char *name, const char *value, int64_t revision);
void listing_free(struct listing *listing);

/* The listing is valid only during the call, and means nothing unless problem is NULL. */
typedef void listing_fn(void *context, const struct listing *listing, const char *problem);

/* A read of an authority, as the context of listing_to_members. */
struct member_request {
    member_list_fn *done;
    void *context;
};

struct member_request *member_request_new(member_list_fn *done, void *context);
/* Answers a struct member_request, and frees it. */
listing_fn listing_to_members;

/* The load of an inventory, as the context of listing_to_hosts. */
struct host_request {
    const struct adapter_context *around;
    struct fleet *fleet;
    struct place place;
    const char *prefix;    /* As the plan has it. */
    const char *cell_from; /* The label that names a host's cell, or NULL. */
    struct error *err;
    bool is_done;
    int rc;
};

/* A key names a host, and its cell too where the prefix holds {{cell}}. A value that is a JSON
 * object may give its address, cell and labels; any other becomes the label "value". */
listing_fn listing_to_hosts;
/* Runs the loop until listing_to_hosts has answered the request, and returns its result. */
int host_request_await(struct host_request *request);

/* The prefix to read, for the caller to free. With no cell it is cut short before {{cell}}. */
char *listing_prefix(const char *source, const struct adapter_context *around, const char *cell);
