/* writer.h: a client that writes new keys to a practice cluster, and remembers what it was told. */
#pragma once

#include "drill/cluster/members.h"

/* Zeroed but for its members, it is ready. */
struct writer {
    const struct members *members;
    bool *is_acknowledged; /* By the number of the key. */
    size_t count, capacity;
    uint64_t due_ms;
    uint32_t ok, failed; /* Their owner may reset these. */
    uint32_t term;       /* The highest that a reply has shown. It rises with each election. */
};

void writer_tick(struct writer *writer);
/* Blocks. Fails unless each member that runs holds every key that was acknowledged. */
int writer_verify(const struct writer *writer, struct error *err);
