/* trial_verdict.c: whether a trial went as it had to. */
#include "tests/support/trial.h"

static bool needs_restart(const struct trial *trial, host_id id) {
    const struct scenario *scenario = &trial->scenario;
    const enum run_mode mode = scenario->values.setup.mode;
    if (!scenario->hosts[id].is_selected || mode == MODE_RETIRE) return false;
    return mode == MODE_RESTART || scenario->host_models[id].ailment != AILMENT_NONE;
}

/* Why a fleet with nothing wrong was not seen through, or NULL. */
static const char *find_shortfall(const struct trial *trial) {
    /* With no identity, a call that may or may not have been made cannot be proven. */
    const bool may_fail = trial->kills > 0 && !trial->settings->has_identity;
    if (trial->result.outcome != RUN_DONE && !may_fail) return "the run was not done";
    for (host_id id = 0; id < trial->world->host_count; id++) {
        const struct world_host *host = &trial->world->hosts[id];
        if (host->restarts > needs_restart(trial, id)) return "a host was restarted too often";
        if (trial->result.outcome != RUN_DONE) continue;
        if (host->restarts < needs_restart(trial, id)) return "a host was not restarted";
        const bool is_retired = trial->scenario.values.setup.mode == MODE_RETIRE &&
                                trial->scenario.hosts[id].is_selected;
        const bool is_idle_backup =
            host->server.is_backup && host->works && host->server.admin == ADMIN_OPEN;
        if ((host->is_serving || is_idle_backup) == is_retired)
            return "a host has not ended as it should";
    }
    return NULL;
}

struct violation trial_verdict(const struct trial *trial) {
    struct violation verdict = *trial_violation(trial);
    if (verdict.rule != RULE_NONE || !trial->scenario.values.must_finish) return verdict;
    verdict.kind = find_shortfall(trial);
    if (!verdict.kind) return verdict;
    verdict.rule = RULE_RESULT;
    verdict.time_ms = trial->world->now_ms;
    text_format(verdict.text, sizeof verdict.text, "%s", verdict.kind);
    return verdict;
}
