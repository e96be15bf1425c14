#include "sim/clients.h"

#include <math.h>

enum { EXACT_MEAN_MAX = 30 };

/* Poisson; for a large mean, the normal distribution that it approaches. */
static uint64_t draw_arrivals(double mean, struct random *random) {
    if (mean <= 0) return 0;
    if (mean > EXACT_MEAN_MAX)
        return (uint64_t)fmax(0, round(mean + sqrt(mean) * log(noise_draw(1, random))));
    const double least = exp(-mean);
    uint64_t count = 0;
    double product = random_unit(random);
    for (; product > least; count++) product *= random_unit(random);
    return count;
}

void clients_count(struct world *world, struct world_host *host) {
    const struct client_model *model = &world->model->clients;
    struct world_clients *clients = &host->clients;
    if (!world_has_clients(world) || world->now_ms <= clients->counted_ms) return;
    const double seconds = (double)(world->now_ms - clients->counted_ms) / MS_PER_SECOND;
    const double mean = model->requests_per_second * seconds * host->traffic_weight *
                        host->cell->share_percent / 100;
    const double good = host->good_fraction * (1 - model->failing);
    const uint64_t failed = draw_arrivals(mean * (1 - good), &world->client_random);
    clients->counts.failed += failed;
    clients->counts.total += failed + draw_arrivals(mean * good, &world->client_random);
    clients->counted_ms = world->now_ms;
    if (failed == 0 || host->good_fraction == 1) return;
    clients->spoilt_ms = world->now_ms;
    clients->spoilt_total = clients->counts.total;
}

struct request_counts clients_since(struct world *world, struct world_host *host,
                                    const struct request_counts *zero_point) {
    clients_count(world, host);
    return (struct request_counts){.is_known = true,
                                   .total = host->clients.counts.total - zero_point->total,
                                   .failed = host->clients.counts.failed - zero_point->failed};
}
