#include "health/condition.h"

#include <string.h>

enum balancer_word balancer_word_of(const struct server_view *view, bool is_drained_by_us) {
    if (!view) return BALANCER_SAYS_NOTHING;
    if (view->check == CHECK_DOWN || (view->open_servers == 0 && !is_drained_by_us))
        return BALANCER_SAYS_DOWN;
    return view->check == CHECK_NONE ? BALANCER_SAYS_NOTHING : BALANCER_SAYS_UP;
}

static enum health_state find_state(const struct testimony *testimony) {
    const bool is_seconded = testimony->balancer == BALANCER_SAYS_DOWN || testimony->witnesses != 0;
    if (testimony->probes == VERDICT_PASS) return HEALTH_GOOD;
    if (!testimony->keeps_failing) return HEALTH_SUSPECT;
    switch (testimony->contact) {
    case CONTACT_NOT_TRIED: return HEALTH_DOUBT;
    case CONTACT_ANSWERED:
        return testimony->probes == VERDICT_FAIL || is_seconded ? HEALTH_BROKEN : HEALTH_DOUBT;
    case CONTACT_REFUSED: {
        /* Where the balancer gets through and we do not, the plan may have the wrong address. */
        const bool is_heard =
            testimony->witnesses & (BIT(WITNESS_OPERATOR) | BIT(WITNESS_REQUESTS));
        return testimony->balancer != BALANCER_SAYS_UP || is_heard ? HEALTH_STOPPED : HEALTH_DOUBT;
    }
    case CONTACT_SILENT: break;
    }
    const bool is_alone = testimony->peers_answer &&
                          (testimony->balancer != BALANCER_SAYS_UP || testimony->balancer_had_time);
    return is_seconded || is_alone ? HEALTH_BROKEN : HEALTH_DOUBT;
}

struct condition condition_judge(const struct testimony *testimony) {
    struct condition condition = {find_state(testimony), testimony->witnesses};
    if (state_is_failing(condition.state)) condition.witnesses |= BIT(WITNESS_PROBES);
    if (condition.state == HEALTH_STOPPED) condition.witnesses |= BIT(WITNESS_PROCESS);
    if (testimony->balancer == BALANCER_SAYS_DOWN) condition.witnesses |= BIT(WITNESS_BALANCER);
    return condition;
}

enum worth condition_worth(struct condition condition) {
    if (!state_is_failing(condition.state)) return WORTH_GOOD;
    return condition.witnesses == BIT(WITNESS_PROBES) ? WORTH_CARRYING : WORTH_NONE;
}

bool symptoms_show_overload(const struct symptoms *symptoms) {
    const bool is_working = symptoms->is_intermittent || symptoms->cpu_cores >= BUSY_CORES;
    return symptoms->is_throttled || symptoms->pleads_load || (symptoms->timed_out && is_working);
}

/* A probe's problem begins with the probe's name; the rest may name the host. */
uint32_t failure_code(const struct host_look *look) {
    const char *problem = look->probes.problem ? look->probes.problem : "";
    const uint64_t kind =
        (uint64_t)look->probes.contact << 2 | (uint64_t)look->probes.was_turned_away << 1;
    return (uint32_t)((hash_bytes(problem, strcspn(problem, ":")) ^ kind) & INT32_MAX) | 1;
}
