#include "engine/pools.h"

#include <math.h>
#include <stdlib.h>

struct drawing {
    uint64_t pool;
    struct usage *usage;
};

static int by_pool(const void *left, const void *right) {
    const struct drawing *first = left, *second = right;
    return (first->pool > second->pool) - (first->pool < second->pool);
}

uint32_t pools_count(struct engine *engine, enum resource resource) {
    struct drawing *drawings = memory_new(engine->host_count, sizeof *drawings);
    uint32_t count = 0, read = 0;
    for (host_id id = 0; id < engine->host_count; id++) {
        struct usage *usage = &engine->hosts[id].usage[resource];
        read += usage->is_read;
        usage->pool_hosts = 0;
        if (usage->pool != 0) drawings[count++] = (struct drawing){usage->pool, usage};
    }
    qsort(drawings, count, sizeof *drawings, by_pool);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        while (end < count && drawings[end].pool == drawings[start].pool) end++;
        for (uint32_t index = start; index < end; index++)
            drawings[index].usage->pool_hosts = end - start;
    }
    free(drawings);
    return read;
}

double pools_room(const struct usage *usage, double cost_each) {
    if (usage->spare < 0) return -1;
    if (isinf(usage->spare)) return INFINITY;
    /* The root of cost_each * n * n + first * n = spare, in the form that allows a cost of 0. */
    const double first = usage->pool_hosts * cost_each + fmax(usage->used, 1);
    const double root = sqrt(first * first + 4 * cost_each * usage->spare);
    return floor(2 * usage->spare / (first + root) + 1e-9);
}
