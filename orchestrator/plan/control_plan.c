#include "plan/control_plan.h"
#include "model/adapter.h"
#include "plan/suspend_plan.h"

enum { HOOK_TIMEOUT_DEFAULT_MS = 60000, LEASE_TTL_MIN_MS = 2000 };

static const char *const failure_names[] = {"halt", "fail", "warn", "default", NULL};

static const struct key hook_keys[] = {
    {"call", KEY_SECTION, offsetof(struct hook_plan, call), KEY_EMBEDDED | KEY_INLINE,
     .section = &call_section},
    {"on_failure", KEY_CHOICE, offsetof(struct hook_plan, on_failure), .fallback = "default",
     .help =
         "Halt the run, fail the host, or only warn. By default a hook that comes before a run "
         "or a cell halts, one after it or after a failure warns, and any other fails its host.",
     .choices = failure_names},
};

static int finish_hook(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    (void)err;
    struct hook_plan *hook = value;
    if (hook->call.timeout_ms == 0) hook->call.timeout_ms = HOOK_TIMEOUT_DEFAULT_MS;
    return 0;
}

static const struct section hook_section = {"hook", sizeof(struct hook_plan),
                                            SECTION_KEYS(hook_keys), .finish = finish_hook};

static const char *const run_names[] = {"run", "mode", "operator", NULL};
static const char *const cell_names[] = {"run", "mode", "operator", "cell", NULL};

#define HOOK_KEY(name, point, flags, names, text)                                      \
    {                                                                                  \
        name, KEY_SECTION, offsetof(struct hooks_plan, at[point]), flags,              \
            .help = text " Its timeout is 1m unless given.", .section = &hook_section, \
            .extra_names = (names)                                                     \
    }

static const struct key hooks_keys[] = {
    HOOK_KEY("before_run", HOOK_BEFORE_RUN, KEY_NO_HOST, run_names, "Before anything is changed."),
    HOOK_KEY("after_run", HOOK_AFTER_RUN, KEY_NO_HOST, run_names, "When the run is over."),
    HOOK_KEY("before_cell", HOOK_BEFORE_CELL, KEY_NO_HOST, cell_names,
             "Before a cell's first host."),
    HOOK_KEY("after_cell", HOOK_AFTER_CELL, KEY_NO_HOST, cell_names, "After a cell's last host."),
    HOOK_KEY("before_host", HOOK_BEFORE_HOST, 0, run_names, "Before a host is drained."),
    HOOK_KEY("after_host", HOOK_AFTER_HOST, 0, run_names, "When a host is back, or has failed."),
    HOOK_KEY("host_failed", HOOK_HOST_FAILED, 0, run_names,
             "When a host has failed: roll it back, or gather evidence. Its output is kept for the "
             "report."),
    HOOK_KEY("retire", HOOK_RETIRE, 0, run_names,
             "When a retired host has stopped: remove it from the authority."),
    HOOK_KEY("unretire", HOOK_UNRETIRE, 0, run_names, "Before a retired host starts again."),
};

const struct section hooks_section = {"hooks", sizeof(struct hooks_plan), SECTION_KEYS(hooks_keys)};

static const struct key lock_keys[] = {
    {"store", KEY_ADAPTER, offsetof(struct lock_plan, store), KEY_INLINE | KEY_REQUIRED,
     .adapter_kind = ADAPTER_LOCK},
    {"ttl", KEY_DURATION, offsetof(struct lock_plan, ttl_ms), .fallback = "30s",
     .help = "How long the lease outlives a controller that has gone silent."},
};

static int finish_lock(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct lock_plan *lock = value;
    if (lock->ttl_ms >= LEASE_TTL_MIN_MS) return 0;
    return error_at(err, lock->place, "give 2s or more, and several times an election's length",
                    "a lease of %s is too short to keep", duration_text(lock->ttl_ms).text);
}

const struct section lock_section = {"lock", sizeof(struct lock_plan), SECTION_KEYS(lock_keys),
                                     .finish = finish_lock};

static const struct key journal_keys[] = {
    {"mirror", KEY_PATH, offsetof(struct journal_plan, mirror),
     .help = "A folder, such as a network share, that gets each record before its change is made."},
    {"keep", KEY_COUNT, offsetof(struct journal_plan, keep), KEY_POSITIVE,
     .help = "Remove all but this many journals when a run starts. By default none is removed."},
};

const struct section journal_section = {"journal", sizeof(struct journal_plan),
                                        SECTION_KEYS(journal_keys)};

const struct hook_plan *plan_hook(const struct plan *plan, enum hook_point point) {
    return plan->hooks ? plan->hooks->at[point] : NULL;
}

enum hook_effect plan_hook_effect(const struct plan *plan, enum hook_point point) {
    const struct hook_plan *hook = plan_hook(plan, point);
    if (!hook) return HOOK_ABSENT;
    switch (hook->on_failure) {
    case FAILURE_HALTS: return HOOK_HALTS;
    case FAILURE_FAILS_HOST: return HOOK_FAILS_HOST;
    case FAILURE_WARNS: return HOOK_WARNS;
    case FAILURE_BY_DEFAULT: break;
    }
    bool is_afterwards =
        point == HOOK_AFTER_RUN || point == HOOK_AFTER_CELL || point == HOOK_HOST_FAILED;
    return is_afterwards ? HOOK_WARNS : HOOK_FAILS_HOST;
}

static int64_t longest_own_call_ms(const struct adapter_use *use) {
    const struct section *section = use->adapter->section;
    int64_t longest_ms = 0;
    for (size_t index = 0; index < section->key_count; index++) {
        const struct key *key = &section->keys[index];
        if (key->section != &call_section) continue;
        REQUIRE(!(key->flags & (KEY_LIST | KEY_EMBEDDED)));
        const void *field = (const char *)use->config + key->offset;
        const struct call *call = *(const struct call *const *)field;
        if (call) longest_ms = ms_max(longest_ms, call->timeout_ms);
    }
    return longest_ms;
}

int64_t plan_longest_call_ms(const struct plan *plan, enum run_mode mode) {
    /* A balancer whose calls the plan does not spell out has the default timeout. */
    int64_t longest_ms =
        ms_max(plan_engine_settings(plan, mode).restart_timeout_ms, CALL_TIMEOUT_DEFAULT_MS);
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++) {
        const struct hook_plan *hook = plan_hook(plan, point);
        if (hook) longest_ms = ms_max(longest_ms, hook->call.timeout_ms);
    }
    for (size_t index = 0; index < plan->suspend.count; index++) {
        const struct suspend_plan *suspend = &plan->suspend.items[index];
        longest_ms =
            ms_max(longest_ms, ms_max(suspend->set.timeout_ms, suspend->restore.timeout_ms));
    }
    for (size_t index = 0; index < plan->balancers.count; index++)
        longest_ms = ms_max(longest_ms, longest_own_call_ms(&plan->balancers.items[index]));
    return longest_ms;
}
