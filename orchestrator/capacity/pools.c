#include "capacity/pools.h"

#include <math.h>
#include <stdlib.h>

static int by_pool(const void *left, const void *right) {
    const struct pool_use *const *first = left, *const *second = right;
    return ((*first)->id > (*second)->id) - ((*first)->id < (*second)->id);
}

void pools_count(struct pool_use **uses, size_t count) {
    qsort((void *)uses, count, sizeof(struct pool_use *), by_pool);
    for (size_t start = 0, end = 0; start < count; start = end) {
        bool is_on_one_machine = uses[start]->machine != NULL;
        for (; end < count && uses[end]->id == uses[start]->id; end++)
            is_on_one_machine = is_on_one_machine && uses[end]->machine == uses[start]->machine;
        for (size_t index = start; index < end; index++) {
            uses[index]->hosts = uses[start]->id != 0 ? (uint32_t)(end - start) : 0;
            uses[index]->is_on_one_machine = is_on_one_machine;
        }
    }
}

double pools_room(struct pool_use pool, double used, double spare, double cost_each) {
    if (spare < 0) return -1;
    if (isinf(spare)) return INFINITY;
    /* The root of cost_each * n * n + first * n = spare, in the form that allows a cost of 0. */
    const double first = pool.hosts * cost_each + fmax(used, 1);
    const double root = sqrt(first * first + 4 * cost_each * spare);
    return floor(2 * spare / (first + root) + 1e-9);
}
