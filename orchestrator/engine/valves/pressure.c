#include "engine/valves/pressure.h"

#include <math.h>

#include "engine/outbox.h"

static bool is_slowing(const struct engine *engine, uint32_t guard, enum flow flow) {
    return engine->settings->guards[guard].limit > 0 && guard_applies(engine, guard, flow);
}

double pressure_limit(const struct engine *engine, uint32_t guard) {
    return engine->site_limits ? engine->site_limits[guard] : engine->settings->guards[guard].limit;
}

static double fraction_of(const struct engine *engine, uint32_t guard) {
    return engine->guards[guard].pressure / pressure_limit(engine, guard);
}

struct pressure pressure_on(const struct engine *engine, enum flow flow) {
    struct pressure pressure = {PRESSURE_NONE, 0};
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++) {
        if (!is_slowing(engine, guard, flow)) continue;
        pressure.fraction = fmax(pressure.fraction, fraction_of(engine, guard));
        if (pressure.state != PRESSURE_UNKNOWN)
            pressure.state =
                engine->guards[guard].verdict == VERDICT_PASS ? PRESSURE_KNOWN : PRESSURE_UNKNOWN;
    }
    return pressure;
}

const char *pressure_problem(struct engine *engine, enum flow flow) {
    const double highest = pressure_on(engine, flow).fraction;
    const char *unknown = NULL;
    for (uint32_t guard = 0; guard < engine->settings->guard_count; guard++) {
        const struct guard_rule *rule = &engine->settings->guards[guard];
        const struct poll *poll = &engine->guards[guard];
        if (!is_slowing(engine, guard, flow)) continue;
        if (poll->verdict != VERDICT_PASS) {
            unknown = SAY(engine, "pressure %s is unknown: %s", rule->name,
                          poll->problem ? poll->problem : "no reading yet");
        } else if (highest >= PRESSURE_TARGET && fraction_of(engine, guard) == highest) {
            return SAY(engine, "pressure %s is at %g, and its limit is %g", rule->name,
                       poll->pressure, pressure_limit(engine, guard));
        }
    }
    return unknown;
}
