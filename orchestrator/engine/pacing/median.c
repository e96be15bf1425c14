#include "engine/pacing/median.h"

double median(double *values, size_t count) {
    for (size_t sorted = 1; sorted < count; sorted++) {
        const double value = values[sorted];
        size_t slot = sorted;
        for (; slot > 0 && values[slot - 1] > value; slot--) values[slot] = values[slot - 1];
        values[slot] = value;
    }
    return count > 0 ? values[(count - 1) / 2] : 0;
}
