/* seeded.h: makes up a scenario from a seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

enum seeded_kind {
    SEEDED_CALM,       /* Nothing goes wrong, so the run has to finish. */
    SEEDED_STORMY,     /* Anything may, so it has only to obey the rules and end. */
    SEEDED_SHAPED,     /* Calm, with clients, backends, backups, slow starts, racks and machines. */
    SEEDED_MISLEADING, /* Of those shapes, with witnesses that disagree, and at times stormy too. */
    SEEDED_KIND_COUNT,
};

/* Adds the scenario's text, for a fleet of at most most_hosts. */
void seeded_scenario(uint32_t seed, enum seeded_kind kind, uint32_t most_hosts, struct text *out);
/* The same for a cluster. With no faults, its run has to finish. */
void seeded_cluster(uint32_t seed, bool has_faults, struct text *out);
