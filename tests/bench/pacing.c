/* pacing.c: the adaptive pacer against the best fixed rate on modelled fleets, as JSON lines. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "forecast/run_record.h"
#include "sim/sim.h"

enum { SEEDS = 7 };
static const double SWEEP_PRECISION = 1.02, WEAKENED = 0.7;

struct physics {
    const char *name;
    uint32_t hosts;
    int64_t soak_ms;
    double limit; /* Admissions a soak that the weakest host bears. */
    double warning, warning_power;
};

struct bench {
    struct physics physics;
    struct fleet fleet;
    struct run_host *hosts;
    struct run_cell cell;
    struct host_model *models;
    struct run_setup setup;
    struct engine_settings settings;
    struct fleet_model model;
};

static void bench_open(struct bench *bench, struct physics physics, enum run_mode mode) {
    const int64_t soak_ms = physics.soak_ms;
    *bench = (struct bench){.physics = physics, .cell.floor = (physics.hosts * 3 + 3) / 4};
    bench->hosts = memory_new(physics.hosts, sizeof *bench->hosts);
    bench->models = memory_new(physics.hosts, sizeof *bench->models);
    for (uint32_t host = 0; host < physics.hosts; host++) {
        char name[16];
        struct error err;
        text_format(name, sizeof name, "fe%u", host);
        REQUIRE(fleet_add(&bench->fleet, &(struct host_entry){.name = name}, &err) == 0);
        bench->hosts[host].is_selected = true;
        bench->models[host].ailment = mode == MODE_RECOVER ? AILMENT_STOPPED : AILMENT_NONE;
    }
    bench->setup = (struct run_setup){
        .mode = mode, .fleet = &bench->fleet, .hosts = bench->hosts, .cells = &bench->cell};
    bench->settings = (struct engine_settings){
        .drain = {.quiet_ms = soak_ms / 30, .timeout_ms = soak_ms},
        .warmup = {.timeout_ms = 10 * soak_ms, .max_ms = 100 * soak_ms},
        .pace = {.batch = {25, true},
                 .canary = {1, false},
                 .cells_at_once = 1,
                 .soak_ms = soak_ms,
                 .max_failures = {5, true},
                 .stall_ms = 30 * soak_ms,
                 .poll_ms = soak_ms / 20,
                 .max_looks_per_second = 1000,
                 .sweep_looks_per_second = 200.0 * MS_PER_SECOND / (double)soak_ms},
        .balancer = {.is_present = true, .has_hold = true},
        .has_identity = true,
        .restart_timeout_ms = soak_ms,
        .probe_names = {"work"},
        .probe_count = 1,
    };
    struct fleet_model *model = &bench->model;
    *model = fleet_model_default();
    model->hosts = bench->models;
    model->call.median_ms = 2;
    model->drain = model->restart = (struct spread){.median_ms = soak_ms / 50};
    model->warmup = (struct spread){.median_ms = soak_ms / 2, .p95_ms = soak_ms * 3 / 4};
    model->probe_ms = 10;
    model->probe_noise = 0.15;
    model->balancer = (struct balancer_model){
        .check_interval_ms = ms_min(soak_ms / 10, 2 * MS_PER_SECOND), .rise = 2, .fall = 2};
    model->strain = (struct strain_model){.limit = physics.limit,
                                          .memory_ms = soak_ms,
                                          .tolerance = 0.2,
                                          .warning = physics.warning,
                                          .warning_power = physics.warning_power};
}

static void bench_close(struct bench *bench) {
    fleet_free(&bench->fleet);
    free(bench->hosts);
    free(bench->models);
}

static void on_fact(void *context, const struct fact *fact) { run_record_take(context, fact); }

/* fixed_load is in admissions a soak, or 0 for the adaptive pacer. Afterwards *hints is what it
 * learnt. */
static struct sim_result run(struct bench *bench, double fixed_load, uint64_t seed,
                             struct run_hints *hints) {
    struct run_record run_record;
    bench->settings.pace.rate.fixed =
        fixed_load * (double)MS_PER_SECOND / (double)bench->physics.soak_ms;
    bench->model.seed = bench->setup.seed = seed;
    bench->setup.hints = *hints;
    run_record_begin(&run_record, "", &bench->setup, bench->physics.soak_ms);
    const struct sim_result result =
        sim_run(&(struct sim_config){.settings = &bench->settings,
                                     .setup = &bench->setup,
                                     .model = &bench->model,
                                     .limit_ms = 150 * bench->physics.soak_ms,
                                     .on_fact = on_fact,
                                     .context = &run_record});
    run_record_finish(&run_record, &bench->fleet, &bench->fleet);
    *hints = run_record.hints;
    run_record_free(&run_record);
    return result;
}

static void print(const struct bench *bench, const char *pace, struct sim_result result,
                  double peer_ms) {
    printf("{\"fleet\":\"%s\",\"hosts\":%u,\"limit\":%g,\"pace\":\"%s\",\"seconds\":%.3f,\"peer_"
           "seconds\":%.3f,\"re_ejections\":%u,\"done\":%s}\n",
           bench->physics.name, bench->physics.hosts, bench->physics.limit, pace,
           (double)result.duration_ms / 1000, peer_ms / 1000, result.re_ejections,
           result.has_ended && result.outcome == RUN_DONE ? "true" : "false");
}

/* The fastest fixed rate that ejects nobody, to within 2%. */
static double sweep(struct bench *bench, struct sim_result *best) {
    double safe = bench->physics.limit * 0.9, harmful = bench->physics.limit * 1.4;
    *best = run(bench, safe, 0, &(struct run_hints){0});
    REQUIRE(best->re_ejections == 0);
    while (harmful > safe * SWEEP_PRECISION) {
        const double load = (safe + harmful) / 2;
        const struct sim_result result = run(bench, load, 0, &(struct run_hints){0});
        if (result.re_ejections == 0 && result.outcome == RUN_DONE &&
            result.duration_ms < best->duration_ms)
            *best = result;
        *(result.re_ejections == 0 ? &safe : &harmful) = load;
    }
    return safe;
}

static void compare_recoveries(struct physics physics, uint64_t seeds) {
    struct bench bench;
    bench_open(&bench, physics, MODE_RECOVER);
    struct sim_result best;
    const double load = sweep(&bench, &best);
    for (uint64_t seed = 0; seed < seeds; seed++) {
        struct run_hints hints = {0};
        print(&bench, "first", run(&bench, 0, seed, &hints), (double)best.duration_ms);
        print(&bench, "second", run(&bench, 0, seed, &hints), (double)best.duration_ms);
        if (seeds > 1) {
            bench.model.strain.limit = physics.limit * WEAKENED;
            print(&bench, "weakened", run(&bench, 0, seed, &hints), 0);
            bench.model.strain.limit = physics.limit;
            continue;
        }
        print(&bench, "half the best", run(&bench, load / 2, seed, &(struct run_hints){0}),
              (double)best.duration_ms);
        print(&bench, "the best", best, (double)best.duration_ms);
        print(&bench, "twice the best", run(&bench, load * 2, seed, &(struct run_hints){0}),
              (double)best.duration_ms);
    }
    bench_close(&bench);
}

/* The peer has no limit on its rate, so only the floor, the warm-up and the soak hold it. */
static void compare_restarts(struct physics physics) {
    struct bench bench;
    bench_open(&bench, physics, MODE_RESTART);
    bench.model.probe_noise = 0.8;
    bench.model.warmup =
        (struct spread){.median_ms = physics.soak_ms, .p95_ms = physics.soak_ms * 3 / 2};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const struct sim_result unlimited = run(&bench, 1e6, seed, &(struct run_hints){0});
        struct run_hints hints = {0};
        print(&bench, "first", run(&bench, 0, seed, &hints), (double)unlimited.duration_ms);
        print(&bench, "second", run(&bench, 0, seed, &hints), (double)unlimited.duration_ms);
    }
    bench_close(&bench);
}

int main(void) {
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    static const struct physics warnings[] = {{"early warning", .warning = 4, .warning_power = 2},
                                              {"late warning", .warning = 6, .warning_power = 8},
                                              {"faint warning", .warning = 3, .warning_power = 2},
                                              {"no warning", .warning = 0}};
    static const struct physics sizes[] = {
        {.hosts = 120, .limit = 8}, {.hosts = 120, .limit = 16}, {.hosts = 600, .limit = 40}};
    for (size_t warning = 0; warning < COUNT_OF(warnings); warning++) {
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            struct physics physics = warnings[warning];
            physics.hosts = sizes[size].hosts;
            physics.limit = sizes[size].limit;
            physics.soak_ms = 4 * MS_PER_SECOND;
            compare_recoveries(physics, SEEDS);
        }
    }
    compare_restarts(
        (struct physics){"healthy and noisy", .hosts = 24, .soak_ms = 4 * MS_PER_SECOND});
    compare_restarts(
        (struct physics){"healthy and noisy", .hosts = 120, .soak_ms = 4 * MS_PER_SECOND});
    compare_recoveries((struct physics){"5 minute soak", 3000, 5 * MS_PER_MINUTE, 60, 4, 2}, 1);
    return 0;
}
