#include "tests/support/site_trial.h"

#include <math.h>
#include <stdlib.h>

#include "sim/load.h"
#include "sim/world.h"

enum { TICK_MS = 1000 };
/* The longest that a fleet may take to see that none of its hosts serves. */
static const int64_t NOTICE_MS = 30 * MS_PER_SECOND, LIMIT_MS = MS_PER_DAY;
static const char *const names[TRIAL_FLEETS_MAX] = {"a", "b", "c", "d", "e", "f", "g", "h"};

struct site_trial *site_trial_new(bool takes_good_hosts) {
    struct site_trial *trial = memory_new(1, sizeof *trial);
    trial->site = (struct site){trial->standings, .takes_good_hosts = takes_good_hosts};
    return trial;
}

uint32_t site_trial_add(struct site_trial *trial, const char *scenario) {
    const uint32_t index = trial->site.count++;
    struct tried_fleet *fleet = &trial->fleets[index];
    const struct scenario_values *values = &fleet->scenario.values;
    struct error err;
    REQUIRE(index < TRIAL_FLEETS_MAX && scenario_parse(&fleet->scenario, scenario, &err) == 0);
    fleet->sim = sim_new(&(struct sim_config){
        .settings = &values->settings, .setup = &values->setup, .model = &values->model});
    fleet->short_since_ms = -1;
    trial->standings[index] = (struct site_fleet){.name = names[index],
                                                  .needs = {fleet->needs, 0},
                                                  .partners = {fleet->partners, 0},
                                                  .patience_ms = values->settings.pace.stall_ms,
                                                  .phase = FLEET_WAITS};
    for (uint32_t other = 0; other < index && trial->shares_pressure; other++) {
        fleet->partners[trial->standings[index].partners.count++] = other;
        trial->fleets[other].partners[trial->standings[other].partners.count++] = index;
    }
    return index;
}

void site_trial_need(struct site_trial *trial, uint32_t fleet, uint32_t needed, double percent) {
    trial->fleets[fleet].needs[trial->standings[fleet].needs.count++] =
        (struct fleet_need){needed, percent == 0, {percent, true}};
}

static void object(struct site_trial *trial, uint32_t fleet, const char *deed, uint32_t other) {
    if (*trial->violation) return;
    text_format(trial->violation, sizeof trial->violation, "at %s, %s %s %s",
                duration_text(trial->now_ms).text, names[fleet], deed, names[other]);
}

static void judge_turns(struct site_trial *trial, uint32_t fleet, uint32_t above) {
    const struct need_list needs = trial->standings[above].needs;
    for (size_t i = 0; i < needs.count; i++) {
        const uint32_t needed = needs.items[i].fleet;
        if (trial->fleets[needed].in_flight > 0)
            object(trial, fleet, "is disturbed together with", needed);
        judge_turns(trial, fleet, needed);
    }
}

static void judge_restart(struct site_trial *trial, uint32_t fleet) {
    const struct need_list needs = trial->standings[fleet].needs;
    for (size_t i = 0; i < needs.count; i++) {
        const struct tried_fleet *needed = &trial->fleets[needs.items[i].fleet];
        const bool has_never_served = needed->short_since_ms == 0;
        if (has_never_served ||
            (needed->short_since_ms > 0 && trial->now_ms > needed->short_since_ms + NOTICE_MS))
            object(trial, fleet, "restarts a host with none serving in", needs.items[i].fleet);
    }
}

static void note_fact(struct site_trial *trial, uint32_t index, const struct fact *fact) {
    struct tried_fleet *fleet = &trial->fleets[index];
    if (fact->kind == FACT_TRANSITION)
        fleet->in_flight += ((BIT(fact->transition.to) & HOSTS_IN_FLIGHT) != 0) -
                            ((BIT(fact->transition.from) & HOSTS_IN_FLIGHT) != 0);
    if (fact->kind != FACT_ENDED) return;
    trial->standings[index].phase = FLEET_HAS_ENDED;
    trial->standings[index].outcome = fact->ended.outcome;
    fleet->ended_ms = trial->now_ms;
    fleet->in_flight = 0;
}

static double sum_pressure(const struct site_trial *trial) {
    double sum = 0;
    for (uint32_t i = 0; i < trial->site.count; i++)
        sum += load_pressure(sim_world(trial->fleets[i].sim));
    return sum;
}

static void step(struct site_trial *trial, uint32_t index, struct event *event) {
    struct tried_fleet *fleet = &trial->fleets[index];
    if (event->kind == EVENT_GUARD_READ && trial->shares_pressure)
        event->pressure = sum_pressure(trial) * fleet->scenario.values.guard.limit;
    const struct actions actions = engine_step(fleet->engine, event);
    for (const struct action *it = actions.items; it < actions.items + actions.count; it++) {
        if (it->ticket.kind == ACTION_RECORD) note_fact(trial, index, it->fact);
        if (it->ticket.kind == ACTION_RESTART) judge_restart(trial, index);
        sim_perform(fleet->sim, it);
    }
}

/* With no engine, the model's own count stands in for a watch. */
static struct service service_of(const struct tried_fleet *fleet, bool moves) {
    const struct world *world = sim_world(fleet->sim);
    if (moves) return engine_service(fleet->engine);
    return (struct service){true, world->serving, world->host_count,
                            world->serving >= fleet->scenario.cells[0].floor, false};
}

static void advance(struct site_trial *trial, uint32_t index) {
    struct tried_fleet *fleet = &trial->fleets[index];
    struct site_fleet *standing = &trial->standings[index];
    const struct world *world = sim_world(fleet->sim);
    const int64_t until_ms = world->start_ms + trial->now_ms;
    struct event event;
    while (standing->phase == FLEET_MOVES && world->now_ms < until_ms) {
        REQUIRE(sim_next_event(fleet->sim, ms_min(engine_deadline_ms(fleet->engine), until_ms),
                               &event));
        step(trial, index, &event);
    }
    if (standing->phase != FLEET_MOVES) sim_leave_alone(fleet->sim, until_ms);
    standing->service = service_of(fleet, standing->phase == FLEET_MOVES);
    if (world->serving > 0) fleet->short_since_ms = -1;
    if (world->serving == 0 && fleet->short_since_ms < 0) fleet->short_since_ms = trial->now_ms;
}

static void obey(struct site_trial *trial, uint32_t index) {
    struct tried_fleet *fleet = &trial->fleets[index];
    struct site_fleet *standing = &trial->standings[index];
    const struct scenario_values *values = &fleet->scenario.values;
    const int64_t now_ms = sim_world(fleet->sim)->now_ms;
    const enum site_verdict verdict = trial->ignores_site ? SITE_GO : standing->ruling.verdict;
    if (standing->phase == FLEET_WAITS && verdict == SITE_GIVE_UP) {
        standing->phase = FLEET_HAS_ENDED;
        standing->outcome = RUN_HALTED;
    } else if (standing->phase == FLEET_WAITS && verdict == SITE_GO) {
        standing->phase = FLEET_MOVES;
        standing->has_begun = true;
        fleet->began_ms = trial->now_ms;
        fleet->engine = engine_new(&values->settings, &values->setup);
        step(trial, index, &(struct event){.kind = EVENT_TICK, .now_ms = now_ms});
    }
    if (standing->phase != FLEET_MOVES || trial->ignores_site) return;
    const struct site_word word = site_word_for(&trial->site, index, "a need");
    if (word.hold == fleet->told.hold && word.is_final == fleet->told.is_final &&
        word.sharers == fleet->told.sharers)
        return;
    fleet->told = word;
    step(trial, index, &(struct event){.kind = EVENT_SITE, .now_ms = now_ms, .site = word});
}

void site_trial_run(struct site_trial *trial) {
    for (; !site_is_over(&trial->site); trial->now_ms += TICK_MS) {
        for (uint32_t i = 0; i < trial->site.count; i++) advance(trial, i);
        site_review(&trial->site, 1 + trial->now_ms);
        for (uint32_t i = 0; i < trial->site.count; i++) {
            obey(trial, i);
            if (trial->site.takes_good_hosts && trial->fleets[i].in_flight > 0)
                judge_turns(trial, i, i);
        }
        trial->peak_pressure = fmax(trial->peak_pressure, sum_pressure(trial));
        if (trial->now_ms < LIMIT_MS) continue;
        object(trial, 0, "or another has not ended, up to", trial->site.count - 1);
        return;
    }
}

void site_trial_free(struct site_trial *trial) {
    for (uint32_t i = 0; i < trial->site.count; i++) {
        if (trial->fleets[i].engine) engine_free(trial->fleets[i].engine);
        sim_free(trial->fleets[i].sim);
        scenario_free(&trial->fleets[i].scenario);
    }
    free(trial);
}
