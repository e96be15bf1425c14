#include "tests/support/seeded_draft.h"

#include <math.h>

#include "base/units.h"

bool chance(struct draft *draft, double probability) {
    return random_unit(&draft->random) < probability;
}
uint32_t below(struct draft *draft, uint32_t bound) { return random_below(&draft->random, bound); }

double between(struct draft *draft, double least, double most) {
    return least * pow(most / least, random_unit(&draft->random));
}

void put_time(struct draft *draft, const char *key, double ms) {
    text_add_format(draft->out, "%s %.0fms\n", key, fmax(1, ms));
}

void put_number(struct draft *draft, const char *key, double value, const char *unit) {
    text_add_format(draft->out, "%s %.*f%s\n", key, value == floor(value) ? 0 : 6, value, unit);
}

bool put_flag(struct draft *draft, const char *key, double probability) {
    const bool is_set = chance(draft, probability);
    text_add_format(draft->out, "%s %s\n", key, is_set ? "yes" : "no");
    return is_set;
}

void put_rate(struct draft *draft, const char *key, double each_soak) {
    put_number(draft, key, each_soak * MS_PER_HOUR / draft->soak_ms, "/h");
}

void put_spread(struct draft *draft, const char *key, double median_ms, double widest) {
    put_time(draft, key, median_ms);
    text_add_format(draft->out, "%s.p95 %.0fms\n", key, median_ms * between(draft, 1, widest));
}

double cell_size(const struct draft *draft) { return floor((double)draft->hosts / draft->cells); }

void put_hosts(struct draft *draft, double fraction, const char *words) {
    const uint32_t count = count_max(1, (uint32_t)(draft->hosts * fraction));
    const uint32_t first = below(draft, draft->hosts - count + 1);
    text_add_format(draft->out, "host %u-%u %s\n", first, first + count - 1, words);
}
