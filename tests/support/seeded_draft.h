/* seeded_draft.h: a scenario that is being made up, and the ways to draw and write its lines. */
#pragma once

#include "base/random.h"
#include "base/text.h"
#include "model/run.h"

/* Times are drawn in soaks or polls, so that every scale gets the same variety. */
struct draft {
    struct random random;
    struct text *out;
    enum run_mode mode;
    uint32_t hosts, cells;
    double soak_ms, poll_ms, span_ms;
    bool has_balancer, has_ramp, has_membership, has_identity, has_limits, has_wrong_maps;
    bool may_stall; /* Or halt: with no fault at all, and rightly. */
};

bool chance(struct draft *draft, double probability);
uint32_t below(struct draft *draft, uint32_t bound);
/* Evenly spread over the orders of magnitude. */
double between(struct draft *draft, double least, double most);
void put_time(struct draft *draft, const char *key, double ms);
void put_number(struct draft *draft, const char *key, double value, const char *unit);
bool put_flag(struct draft *draft, const char *key, double probability);
void put_rate(struct draft *draft, const char *key, double each_soak);
void put_spread(struct draft *draft, const char *key, double median_ms, double widest);
double cell_size(const struct draft *draft);
void put_hosts(struct draft *draft, double fraction, const char *words);

/* Clients, backends, backups, slow starts, racks and machines, none of which should stop a run. */
void draw_shape(struct draft *draft);
/* Faults that make one witness disagree with another. */
void draw_misleading_faults(struct draft *draft);
