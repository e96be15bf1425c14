/* pacing.c: the pacer against an oracle that knows the fleet's physics, as JSON lines.
 * The pacer's constants were chosen on the even seeds, so the figures come from the odd ones. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"
#include "forecast/forecast.h"
#include "sim/load.h"
#include "sim/sim.h"

enum { SEEDS = 7, FORECAST_SEEDS = 2, UNSEEN_SEEDS = 20, SOAK_MS = 4000, SOAKS_MAX = 300 };
enum { LARGE_SCALE = 12 };
static const double SWEEP_PRECISION = 1.02, WEAKENED = 0.7;

struct bench {
    const char *name;
    struct fleet fleet;
    struct run_host *hosts;
    struct run_cell cell;
    struct host_model *models;
    struct run_setup setup;
    struct engine_settings settings;
    struct fleet_model model;
};

static void bench_open(struct bench *bench, const char *name, uint32_t hosts, int64_t soak_ms,
                       enum run_mode mode) {
    *bench = (struct bench){.name = name, .cell.floor = (hosts * 3 + 3) / 4};
    bench->hosts = memory_new(hosts, sizeof *bench->hosts);
    bench->models = memory_new(hosts, sizeof *bench->models);
    for (uint32_t host = 0; host < hosts; host++) {
        char host_name[16];
        struct error err;
        text_format(host_name, sizeof host_name, "fe%u", host);
        REQUIRE(fleet_add(&bench->fleet, &(struct host_entry){.name = host_name}, &err) == 0);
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
}

static void bench_close(struct bench *bench) {
    fleet_free(&bench->fleet);
    free(bench->hosts);
    free(bench->models);
}

/* How a fleet departs from the plain one, whose harm comes at once, lasts about a soak, and shows
 * early in the latency of every host. */
enum trait {
    TRAIT_PLAIN,
    TRAIT_LAGS,
    TRAIT_DECAYS,
    TRAIT_BRIEF,
    TRAIT_LASTS,
    TRAIT_GROWS,
    TRAIT_SHRINKS,
    TRAIT_AT_START,
    TRAIT_NOISY,
    TRAIT_TINY,
    TRAIT_LATE,
    TRAIT_ABSENT,
    TRAIT_FEW,
    TRAIT_MIXED, /* One trait of the harm, and one of the latency. */
    TRAIT_COUNT,
};

static const char *const TRAIT_NAMES[TRAIT_COUNT] = {
    "plain",           "harm lags",        "harm decays",
    "harm is brief",   "harm lasts",       "room grows",
    "room shrinks",    "harm is at start", "latency is noisy",
    "latency is tiny", "latency is late",  "latency is absent",
    "few hosts warn",  "two traits"};

static double between(struct random *random, double least, double most) {
    return least * pow(most / least, random_unit(random));
}

static int64_t soaks_between(struct random *random, double least, double most) {
    return llround(SOAK_MS * between(random, least, most));
}

/* The rate that the fleet bears stays as it was. */
static void set_memory(struct strain_model *strain, int64_t memory_ms) {
    strain->limit *= (double)memory_ms / (double)strain->memory_ms;
    strain->memory_ms = memory_ms;
}

static void change_room(struct strain_model *strain, double factor) {
    strain->full_limit = strain->limit * sqrt(factor);
    strain->limit /= sqrt(factor);
}

static void give_trait(struct fleet_model *model, enum trait trait, struct random *random) {
    struct strain_model *strain = &model->strain;
    switch (trait) {
    case TRAIT_LAGS: strain->lag_ms = soaks_between(random, 0.3, 0.7); break;
    case TRAIT_DECAYS: strain->decays = true; break;
    case TRAIT_BRIEF: set_memory(strain, soaks_between(random, 0.35, 0.6)); break;
    case TRAIT_LASTS:
        set_memory(strain, soaks_between(random, 2, 3.2));
        strain->limit /= between(random, 1, 2.5);
        break;
    case TRAIT_GROWS: change_room(strain, between(random, 3, 8)); break;
    case TRAIT_SHRINKS: change_room(strain, 1 / between(random, 2, 4)); break;
    case TRAIT_AT_START: strain->is_at_start = true; break;
    case TRAIT_NOISY: model->probe_noise = between(random, 0.5, 0.9); break;
    case TRAIT_TINY: model->probe_ms = between(random, 0.3, 1.5); break;
    case TRAIT_LATE:
        strain->warning = strain->queues ? between(random, 0.25, 0.4) : between(random, 5, 8);
        strain->warning_power = between(random, 6, 9);
        break;
    case TRAIT_ABSENT: strain->warning = 0; break;
    case TRAIT_FEW: strain->quiet_fraction = between(random, 0.6, 0.75); break;
    default: break;
    }
}

static void generate(struct bench *bench, enum trait trait, uint64_t seed, uint32_t scale) {
    struct random random = {seed * TRAIT_COUNT + trait};
    const uint32_t hosts = scale * (uint32_t)between(&random, 96, 300);
    bench_open(bench, TRAIT_NAMES[trait], hosts, SOAK_MS, MODE_RECOVER);
    struct fleet_model *model = &bench->model;
    struct strain_model *strain = &model->strain;
    model->warmup.median_ms = soaks_between(&random, 0.25, 1.2);
    model->warmup.p95_ms = model->warmup.median_ms * 3 / 2;
    model->probe_ms = between(&random, 4, 40);
    model->probe_noise = between(&random, 0.08, 0.25);
    model->balancer.fall = 2 + random_below(&random, 2);
    model->balancer.check_interval_ms = soaks_between(&random, 0.03, 0.12);
    strain->limit = hosts / between(&random, 6, 16);
    strain->memory_ms = SOAK_MS;
    set_memory(strain, soaks_between(&random, 0.75, 1.1));
    strain->tolerance = between(&random, 0.15, 0.4);
    strain->queues = random_below(&random, 2) == 0;
    strain->warning = strain->queues ? 1 : between(&random, 3.5, 7);
    strain->warning_power = between(&random, 1.5, 3);
    give_trait(model, trait, &random);
    if (trait != TRAIT_MIXED) return;
    give_trait(model, TRAIT_LAGS + random_below(&random, TRAIT_NOISY - TRAIT_LAGS), &random);
    give_trait(model, TRAIT_NOISY + random_below(&random, TRAIT_MIXED - TRAIT_NOISY), &random);
}

static struct sim_config config_of(const struct bench *bench) {
    return (struct sim_config){.settings = &bench->settings,
                               .setup = &bench->setup,
                               .model = &bench->model,
                               .limit_ms = SOAKS_MAX * bench->settings.pace.soak_ms};
}

static void on_fact(void *context, const struct fact *fact) { run_record_take(context, fact); }

/* The run starts from what earlier ones have left in the setup's hints, and adds to that. */
static struct sim_result run_on_record(struct bench *bench, uint64_t seed,
                                       struct run_record *run_record) {
    struct sim_config config = config_of(bench);
    config.on_fact = on_fact;
    config.context = run_record;
    bench->model.seed = bench->setup.seed = seed;
    run_record_begin(run_record, "", &bench->setup, bench->settings.pace.soak_ms);
    const struct sim_result result = sim_run(&config);
    run_record_finish(run_record, &bench->fleet, &bench->fleet);
    bench->setup.hints = run_record->hints;
    return result;
}

static struct sim_result run(struct bench *bench, uint64_t seed) {
    struct run_record run_record;
    const struct sim_result result = run_on_record(bench, seed, &run_record);
    run_record_free(&run_record);
    return result;
}

static bool is_done(struct sim_result result) {
    return result.has_ended && result.outcome == RUN_DONE;
}

/* The same engine, told at every moment to admit at the rate that fills this part of the fleet's
 * true room. Where starts cost, it is spared that, and admissions cost as much instead. */
static struct sim_result run_told(const struct bench *original, double part, bool ends_at_harm) {
    struct bench bench = *original;
    bench.model.strain.is_at_start = false;
    bench.setup.hints = (struct run_hints){0};
    const double each_second = part * MS_PER_SECOND / (double)bench.model.strain.memory_ms;
    double *rate = &bench.settings.pace.rate.fixed;
    *rate = each_second * bench.model.strain.limit;
    const struct sim_config config = config_of(&bench);
    struct sim *sim = sim_new(&config);
    struct engine *engine = engine_new(&bench.settings, &bench.setup);
    const struct world *world = sim_world(sim);
    struct event event;
    for (int64_t deadline_ms = 0; !sim_result(sim).has_ended;
         deadline_ms = engine_deadline_ms(engine)) {
        const double wanted = each_second * load_room(world, &world->cells[0]);
        if (ends_at_harm && world->re_ejections > 0) break;
        if (fabs(wanted / *rate - 1) > SWEEP_PRECISION - 1) {
            *rate = wanted;
            event = (struct event){.kind = EVENT_ACT, .now_ms = world->now_ms};
            event.act.act = (struct act){.kind = ACT_TUNE};
            event.act.settings = &bench.settings;
        } else if (!sim_next_event(sim, deadline_ms, &event)) {
            break;
        }
        const struct actions actions = engine_step(engine, &event);
        for (size_t index = 0; index < actions.count; index++)
            sim_perform(sim, &actions.items[index]);
    }
    const struct sim_result result = sim_result(sim);
    engine_free(engine);
    sim_free(sim);
    return result;
}

/* The oracle: the fastest such run that ejects nobody, to within 2%. Returns its part. */
static double ask_oracle(const struct bench *bench, struct sim_result *best) {
    double safe = 0.5, harmful = 1.6;
    *best = (struct sim_result){.duration_ms = TIME_NEVER};
    while (harmful > safe * SWEEP_PRECISION) {
        const double part = (safe + harmful) / 2;
        const struct sim_result result = run_told(bench, part, true);
        if (is_done(result) && result.duration_ms < best->duration_ms) *best = result;
        *(is_done(result) ? &safe : &harmful) = part;
    }
    /* Just over the limit a run may eject nobody, and yet be slowed by hosts that falter. */
    const double modest = 0.95 * fmin(1, safe);
    const struct sim_result result = run_told(bench, modest, true);
    if (is_done(result) && result.duration_ms < best->duration_ms) *best = result;
    REQUIRE(is_done(*best));
    return safe;
}

static bool is_blind(const struct fleet_model *model) {
    return model->strain.lag_ms > 0 || model->strain.warning == 0;
}

static void print(const struct bench *bench, const char *pace, struct sim_result result,
                  int64_t peer_ms) {
    printf("{\"fleet\":\"%s\",\"hosts\":%u,\"limit\":%g,\"pace\":\"%s\",\"seconds\":%.3f,"
           "\"peer_seconds\":%.3f,\"re_ejections\":%u,\"lowest_serving\":%u,\"floor\":%u,"
           "\"is_blind\":%s,\"done\":%s}\n",
           bench->name, bench->fleet.host_count, bench->model.strain.limit, pace,
           (double)result.duration_ms / 1000, (double)peer_ms / 1000, result.re_ejections,
           result.lowest_serving, bench->cell.floor, is_blind(&bench->model) ? "true" : "false",
           is_done(result) ? "true" : "false");
}

/* A reading that is up to half way to its limit at rest, and reaches it with the fleet. */
static void give_pressure(struct bench *bench, uint64_t seed) {
    static const struct guard_rule database = {.name = "db", .limit = 200};
    bench->settings.guards = &database;
    bench->settings.guard_count = 1;
    bench->setup.hints = (struct run_hints){0};
    bench->model.pressure_at_rest = random_unit(&(struct random){seed}) / 2;
}

static void compare_unseen(void) {
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        for (uint64_t seed = 1; seed < 2 * UNSEEN_SEEDS; seed += 2) {
            struct bench bench;
            struct sim_result best;
            generate(&bench, trait, seed, 1);
            bench.model.seed = bench.setup.seed = seed;
            (void)ask_oracle(&bench, &best);
            print(&bench, "first", run(&bench, seed), best.duration_ms);
            bench.setup.hints = (struct run_hints){0};
            bench.model.spike_fraction = 0.2;
            print(&bench, "spikes", run(&bench, seed), best.duration_ms);
            bench.model.spike_fraction = 0;
            give_pressure(&bench, seed);
            print(&bench, "pressure", run(&bench, seed), best.duration_ms);
            bench_close(&bench);
        }
    }
}

struct herd_kind {
    const char *name;
    double warning, warning_power;
};

static const struct herd_kind HERDS[] = {
    {"early warning", 4, 2}, {"late warning", 6, 8}, {"faint warning", 3, 2}, {"no warning", 0, 0}};
static const struct herd_size {
    uint32_t hosts;
    double limit;
} HERD_SIZES[] = {{120, 8}, {120, 16}, {600, 40}};

static void open_herd(struct bench *bench, struct herd_kind herd, struct herd_size size,
                      int64_t soak_ms) {
    bench_open(bench, herd.name, size.hosts, soak_ms, MODE_RECOVER);
    bench->model.strain = (struct strain_model){.limit = size.limit,
                                                .memory_ms = soak_ms,
                                                .tolerance = 0.2,
                                                .warning = herd.warning,
                                                .warning_power = herd.warning_power};
}

static void compare_herd(struct herd_kind herd, struct herd_size size) {
    struct bench bench;
    struct sim_result best;
    open_herd(&bench, herd, size, SOAK_MS);
    (void)ask_oracle(&bench, &best);
    for (uint64_t seed = 1; seed < 2 * SEEDS; seed += 2) {
        bench.setup.hints = (struct run_hints){0};
        print(&bench, "first", run(&bench, seed), best.duration_ms);
        print(&bench, "second", run(&bench, seed), best.duration_ms);
        bench.model.strain.limit = size.limit * WEAKENED;
        const struct sim_result weakened = run(&bench, seed);
        bench.model.strain.limit = size.limit;
        print(&bench, "weakened", weakened, 0);
    }
    bench_close(&bench);
}

static void compare_herds(void) {
    for (size_t herd = 0; herd < COUNT_OF(HERDS); herd++) {
        for (size_t size = 0; size < COUNT_OF(HERD_SIZES); size++)
            compare_herd(HERDS[herd], HERD_SIZES[size]);
    }
}

static void compare_large(void) {
    struct bench bench;
    struct sim_result best;
    open_herd(&bench, HERDS[0], (struct herd_size){3000, 60}, 5 * MS_PER_MINUTE);
    const double part = ask_oracle(&bench, &best);
    print(&bench, "first", run(&bench, 1), best.duration_ms);
    print(&bench, "second", run(&bench, 1), best.duration_ms);
    print(&bench, "half the best rate", run_told(&bench, part / 2, false), best.duration_ms);
    print(&bench, "twice the best rate", run_told(&bench, part * 2, false), best.duration_ms);
    bench_close(&bench);
}

/* The peer has no limit on its rate, so only the floor, the warm-up and the soak hold it. */
static void compare_restarts(void) {
    static const uint32_t sizes[] = {24, 120};
    for (size_t size = 0; size < COUNT_OF(sizes); size++) {
        struct bench bench;
        bench_open(&bench, "healthy and noisy", sizes[size], SOAK_MS, MODE_RESTART);
        bench.model.probe_noise = 0.8;
        bench.model.warmup = (struct spread){.median_ms = SOAK_MS, .p95_ms = SOAK_MS * 3 / 2};
        for (uint64_t seed = 1; seed < 2 * SEEDS; seed += 2) {
            bench.settings.pace.rate.fixed = 1e6;
            const int64_t unlimited_ms = run(&bench, seed).duration_ms;
            bench.settings.pace.rate.fixed = 0;
            bench.setup.hints = (struct run_hints){0};
            print(&bench, "first", run(&bench, seed), unlimited_ms);
            print(&bench, "second", run(&bench, seed), unlimited_ms);
        }
        bench_close(&bench);
    }
}

/* The forecast knows only the plan and the record, which may be empty. The run replaces that. */
static void forecast_and_run(struct bench *bench, uint64_t seed, bool is_brief, const char *basis,
                             struct run_record *run_record) {
    const struct run_record *known = run_record->host_count > 0 ? run_record : NULL;
    const bool is_alike = known && known->mode == bench->setup.mode;
    struct forecast_model assumed;
    struct forecast forecast;
    if (!is_alike) bench->setup.hints = (struct run_hints){0};
    forecast_model_begin(&assumed, &bench->settings, &bench->setup);
    forecast_model_assume_hosts(&assumed);
    forecast_model_calibrate(&assumed, known, is_alike ? known : NULL, NULL);
    forecast_make(&assumed, MS_PER_DAY, is_brief, &forecast);
    forecast_model_free(&assumed);
    run_record_free(run_record);
    const struct sim_result result = run_on_record(bench, seed, run_record);
    printf("{\"fleet\":\"%s\",\"hosts\":%u,\"basis\":\"%s\",\"p50\":%.3f,\"p95\":%.3f,\"seconds\":%"
           ".3f,\"done\":"
           "%s}\n",
           bench->name, bench->fleet.host_count, basis, (double)forecast.p50_ms / 1000,
           (double)forecast.p95_ms / 1000, (double)result.duration_ms / 1000,
           is_done(result) ? "true" : "false");
}

static void set_mode(struct bench *bench, enum run_mode mode) {
    bench->setup.mode = mode;
    for (host_id host = 0; host < bench->fleet.host_count; host++)
        bench->models[host].ailment = mode == MODE_RECOVER ? AILMENT_STOPPED : AILMENT_NONE;
}

static void forecast_four_runs(enum trait trait, uint64_t seed, uint32_t scale, bool is_brief) {
    struct bench bench;
    struct run_record run_record = {0};
    generate(&bench, trait, seed, scale);
    set_mode(&bench, MODE_RESTART);
    forecast_and_run(&bench, seed, is_brief, "restart, no record", &run_record);
    forecast_and_run(&bench, seed + 100, is_brief, "restart, one on record", &run_record);
    set_mode(&bench, MODE_RECOVER);
    forecast_and_run(&bench, seed + 200, is_brief, "cold start, a restart on record", &run_record);
    forecast_and_run(&bench, seed + 300, is_brief, "cold start, one on record", &run_record);
    run_record_free(&run_record);
    bench_close(&bench);
}

/* Fleets take turns between a dry run's forecast and the brief one that is made beside a run. */
static void compare_forecasts(void) {
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        for (uint64_t seed = 1; seed < 2 * FORECAST_SEEDS; seed += 2)
            forecast_four_runs(trait, seed, 1, seed % 4 == 3);
    }
}

/* These are too large for many trials, so their p95 is found in other ways. */
static void compare_large_forecasts(void) {
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        forecast_four_runs(trait, 3, LARGE_SCALE, trait % 2 == 1);
}

/* A routine restart of the fleets of unseen physics: told nothing, with that run on record, and
 * with a pressure instead. */
static void roll_unseen(void) {
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        for (uint64_t seed = 1; seed < 2 * SEEDS; seed += 2) {
            struct bench bench;
            generate(&bench, trait, seed, 1);
            set_mode(&bench, MODE_RESTART);
            print(&bench, "first", run(&bench, seed), 0);
            print(&bench, "second", run(&bench, seed), 0);
            give_pressure(&bench, seed);
            print(&bench, "pressure", run(&bench, seed), 0);
            bench_close(&bench);
        }
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*compare)(void);
    } parts[] = {{"unseen", compare_unseen},
                 {"herds", compare_herds},
                 {"large", compare_large},
                 {"restarts", compare_restarts},
                 {"rolls", roll_unseen},
                 {"forecasts", compare_forecasts},
                 {"large_forecasts", compare_large_forecasts}};
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t part = 0; part < COUNT_OF(parts) && argc == 2; part++) {
        if (!text_equal(argv[1], parts[part].name)) continue;
        parts[part].compare();
        return 0;
    }
    (void)fputs("usage: pacing unseen|herds|large|restarts|rolls|forecasts|large_forecasts\n",
                stderr);
    return 2;
}
