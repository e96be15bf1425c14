/* lease.h: the operations of a lock adapter: a lease that several machines can see, with a copy of
 * the journal that only its holder can add to. The rules for callbacks are in adapter.h. */
#pragma once

#include "base/text.h"
#include "model/adapter.h"

enum lease_verdict {
    LEASE_OK,
    LEASE_DENIED,  /* Another has it; or ours has ended. */
    LEASE_UNKNOWN, /* The store gave no good answer. */
    LEASE_REFUSED, /* The store will not do it until somebody mends it, as when it is full. */
};

struct lease_answer {
    enum lease_verdict verdict;
    const char *problem; /* LEASE_UNKNOWN, LEASE_REFUSED */
    int64_t ttl_ms;      /* From acquire and renew: the lease lasts this long from the asking. */
    const char *bytes;   /* The holder's record, when acquire is denied; the journal, from fetch. */
    size_t length;
};

typedef void lease_fn(void *context, const struct lease_answer *answer);

/* The most that one append takes. */
enum { LEASE_APPEND_BYTES_MAX = 512 << 10 };

struct lease_ops {
    /* Touches nothing outside. */
    void *(*open)(const void *config, const struct adapter_context *around, int64_t ttl_ms);
    void (*acquire)(void *self, const char *record, lease_fn *done, void *context);
    /* After acquire was denied: makes that holder's lease the one that the calls below act on. */
    void (*join)(void *self);
    void (*renew)(void *self, lease_fn *done, void *context);
    /* Stores bytes at offset, only while the lease is held. Offset 0 begins a new journal. After
     * LEASE_UNKNOWN, repeat it with the same bytes. */
    void (*append)(void *self, size_t offset, const char *bytes, size_t length, lease_fn *done,
                   void *context);
    /* Of length 0 when no journal is stored. */
    void (*fetch)(void *self, lease_fn *done, void *context);
    /* For one who only watches, and takes nothing. Brings journal, which is as the last call left
     * it, up to date. The answer's bytes are the holder's record, or none if the lease is free. */
    void (*observe)(void *self, struct text *journal, lease_fn *done, void *context);
    void (*release)(void *self, lease_fn *done, void *context);
    void (*close)(void *self);
};
