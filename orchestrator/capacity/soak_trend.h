/* soak_trend.h: tells a steady climb in a host's threads or descriptors from noise and from the
 * rise of a process that takes its first connections. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The start of a soak, and the end of each third of it. */
enum { TREND_POINTS = 4 };

/* A host pays for a peer at some time between its start and when it has surely been noticed. */
struct peer_range {
    uint32_t least, most;
};

struct trend_point {
    bool is_read;
    float least, most; /* Of the readings nearest to this point. */
    struct peer_range peers;
};

/* A zeroed trend is empty and ready. */
struct soak_trend {
    struct trend_point points[TREND_POINTS];
    bool has_missed_reading;
    double room; /* At the last reading. */
};

/* fraction is how much of the soak has passed. */
void soak_trend_note(struct soak_trend *trend, double fraction, double used, double room,
                     struct peer_range peers);
/* Whether readings that failed have left part of the soak unseen. */
bool soak_trend_has_gap(const struct soak_trend *trend);
/* The climb over one soak, net of peers that joined; 0 unless use rose in each third. */
double soak_trend_climb(const struct soak_trend *trend, double per_peer);
