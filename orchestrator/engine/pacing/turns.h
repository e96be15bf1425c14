/* turns.h: how many turns were taken in each slice of the last few soaks. Pure. */
#pragma once

#include <stdint.h>

enum { SLICES_A_SOAK = 16, SLICES_KEPT = 3 * SLICES_A_SOAK };

/* A zeroed one is empty. */
struct turns {
    uint32_t counts[SLICES_KEPT];
    uint32_t newest;
};

void turns_add(struct turns *turns);
void turns_age(struct turns *turns, int64_t slices);
/* In the soak that ended so many slices ago. */
uint32_t turns_in_soak(const struct turns *turns, uint32_t slices_ago);
/* The most in any soak that ended within the last one. */
uint32_t turns_peak(const struct turns *turns);
uint32_t turns_kept(const struct turns *turns);
