/* median.h: the middle of a few values. */
#pragma once

#include <stddef.h>

/* Sorts values, and returns the lower middle one; 0 when count is 0. */
double median(double *values, size_t count);
