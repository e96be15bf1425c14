#include "sim/load.h"

#include <math.h>

#include "base/memory.h"
#include "sim/process.h"

enum { STEPS_A_MEMORY = 32 };
static const double FAULT_ERROR_FRACTION = 0.5;
static const double LEAST_SPEED = 0.02;
static const double GOLDEN_RATIO = 1.618033988749895; /* Its multiples scatter evenly. */

static double decay(const struct strain_model *model, int64_t elapsed_ms) {
    return exp(-(double)elapsed_ms / (double)ms_max(1, model->memory_ms));
}

/* The returns that weigh on the serving hosts now. */
static double burden(const struct world *world, struct world_strain *strain) {
    const struct strain_model *model = &world->model->strain;
    const int64_t felt_ms = world->now_ms - model->lag_ms;
    if (model->decays) {
        strain->decayed *= decay(model, world->now_ms - strain->updated_ms);
        strain->updated_ms = world->now_ms;
        for (; strain->first < strain->count && strain->times_ms[strain->first] <= felt_ms;
             strain->first++)
            strain->decayed += decay(model, felt_ms - strain->times_ms[strain->first]);
        return strain->decayed;
    }
    while (strain->felt < strain->count && strain->times_ms[strain->felt] <= felt_ms)
        strain->felt++;
    while (strain->first < strain->felt &&
           strain->times_ms[strain->first] + model->memory_ms <= felt_ms)
        strain->first++;
    return (double)(strain->felt - strain->first);
}

double load_room(const struct world *world, const struct world_cell *cell) {
    const struct strain_model *model = &world->model->strain;
    if (model->full_limit <= 0) return model->limit;
    return model->limit + (model->full_limit - model->limit) * cell->receiving / cell->size;
}

double load_strain(const struct world *world, const struct world_cell *cell) {
    if (world->model->strain.limit <= 0) return 0;
    return burden(world, cell->strain) / load_room(world, cell);
}

double load_pressure(const struct world *world) {
    const double at_rest = world->model->pressure_at_rest;
    double strain = 0;
    for (cell_id id = 0; world->model->strain.limit > 0 && id < world->cell_count; id++)
        strain = fmax(strain, load_strain(world, &world->cells[id]));
    return at_rest + fmax(0, 1 - at_rest) * strain;
}

static void note_return(struct world *world, struct world_cell *cell) {
    struct world_strain *strain = cell->strain;
    if (world->model->strain.limit <= 0) return;
    strain->times_ms = memory_grow(strain->times_ms, &strain->capacity, strain->count + 1,
                                   sizeof *strain->times_ms);
    strain->times_ms[strain->count++] = world->now_ms;
    world->peak_strain = fmax(world->peak_strain, load_strain(world, cell));
}

void load_note_admission(struct world *world, struct world_cell *cell) {
    if (!world->model->strain.is_at_start) note_return(world, cell);
}

void load_note_start(struct world *world, struct world_cell *cell) {
    if (world->model->strain.is_at_start) note_return(world, cell);
}

static double warning_of(const struct world *world, const struct world_host *host) {
    const struct strain_model *model = &world->model->strain;
    if (model->warning <= 0 || fmod(host->id * GOLDEN_RATIO, 1) < model->quiet_fraction) return 1;
    const double strain = load_strain(world, host->cell);
    if (!model->queues) return 1 + model->warning * pow(strain, fmax(model->warning_power, 1));
    return fmax(1, model->warning / fmax(1 - strain / host->tolerance, LEAST_SPEED));
}

double load_slowness(struct world *world, const struct world_host *host) {
    if (!host->gets_traffic) return 1;
    return fmax(1, host->cell->load * host->traffic_weight) * warning_of(world, host);
}

int64_t load_next_ms(const struct world *world) {
    const struct fleet_model *model = world->model;
    if (model->strain.limit <= 0 && model->traffic.demand <= 0) return TIME_NEVER;
    int64_t step_ms = world->settings->pace.poll_ms / 2;
    if (model->strain.limit > 0)
        step_ms = ms_min(step_ms, model->strain.memory_ms / STEPS_A_MEMORY);
    return world->load_ms + ms_max(ms_max(1, step_ms), world->stride_ms);
}

static void count_requests(struct world *world, struct world_cell *cell, double seconds) {
    const struct traffic_model *model = &world->model->traffic;
    const double offered =
        model->demand * cell->size * (1 + cell->surge) * cell->share_percent / 100;
    cell->load = cell->receiving > 0 ? offered / fmax(cell->weight_sum, 1e-6) : 0;
    double carried = cell->receiving > 0 ? (double)cell->serving / cell->receiving : 0;
    carried /= fmax(1, cell->load);
    if (world->now_ms < cell->errors_until_ms) carried *= 1 - FAULT_ERROR_FRACTION;
    cell->error_fraction = offered > 0 ? 1 - carried : 0;

    const double requests = offered * model->requests_per_second * seconds;
    cell->requests += requests;
    cell->errors += requests * cell->error_fraction;
    world->requests += requests;
    world->errors += requests * cell->error_fraction;
    if (offered > 0 && model->surge_ms > 0)
        cell->surge *= exp(-carried * seconds * MS_PER_SECOND / (double)model->surge_ms);
}

static bool exceeds(double load, double limit) { return limit > 0 && load > limit; }

static void bear_load(struct world *world, struct world_host *host, double strain) {
    const struct traffic_model *model = &world->model->traffic;
    const double load = host->cell->load * host->traffic_weight;
    if (host->phase == PROCESS_DOWN) return;
    if (exceeds(load, model->crash_load)) {
        process_crash(world, host, TIME_NEVER);
        return;
    }
    const bool is_crushed = exceeds(load, model->crush_load);
    if (is_crushed) host->relieved_ms = world->now_ms + model->recovery_ms;
    const bool is_overloaded = is_crushed || (host->gets_traffic && strain > host->tolerance) ||
                               (host->is_overloaded && world->now_ms < host->relieved_ms);
    if (is_overloaded == host->is_overloaded) return;
    host->cell->overloaded += (uint32_t)is_overloaded - host->is_overloaded;
    host->is_overloaded = is_overloaded;
    world_refresh(world, host);
}

void load_advance(struct world *world) {
    const struct traffic_model *model = &world->model->traffic;
    const double seconds = (double)(world->now_ms - world->load_ms) / MS_PER_SECOND;
    world->load_ms = world->now_ms;
    for (cell_id id = 0; id < world->cell_count; id++) {
        struct world_cell *cell = &world->cells[id];
        const double strain = load_strain(world, cell);
        world->peak_strain = fmax(world->peak_strain, strain);
        count_requests(world, cell, seconds);
        if (strain <= 1 && cell->overloaded == 0 && !exceeds(cell->load, model->crush_load) &&
            !exceeds(cell->load, model->crash_load))
            continue;
        for (uint32_t index = 0; index < cell->size; index++)
            bear_load(world, cell->hosts[index], strain);
    }
}
