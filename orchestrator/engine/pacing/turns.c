#include "engine/pacing/turns.h"

#include "base/units.h"

void turns_add(struct turns *turns) { turns->counts[turns->newest]++; }

void turns_age(struct turns *turns, int64_t slices) {
    for (int64_t left = ms_min(slices, SLICES_KEPT); left > 0; left--) {
        turns->newest = (turns->newest + 1) % SLICES_KEPT;
        turns->counts[turns->newest] = 0;
    }
}

static uint32_t in_slice(const struct turns *turns, uint32_t slices_ago) {
    return turns->counts[(turns->newest + SLICES_KEPT - slices_ago) % SLICES_KEPT];
}

static uint32_t sum(const struct turns *turns, uint32_t slices_ago, uint32_t slices) {
    uint32_t total = 0;
    for (uint32_t age = slices_ago; age < slices_ago + slices; age++) total += in_slice(turns, age);
    return total;
}

uint32_t turns_in_soak(const struct turns *turns, uint32_t slices_ago) {
    return sum(turns, slices_ago, SLICES_A_SOAK);
}

uint32_t turns_peak(const struct turns *turns) {
    uint32_t total = turns_in_soak(turns, 0), most = total;
    for (uint32_t ago = 1; ago < SLICES_A_SOAK; ago++) {
        total = total + in_slice(turns, ago + SLICES_A_SOAK - 1) - in_slice(turns, ago - 1);
        most = count_max(most, total);
    }
    return most;
}

uint32_t turns_kept(const struct turns *turns) { return sum(turns, 0, SLICES_KEPT); }
