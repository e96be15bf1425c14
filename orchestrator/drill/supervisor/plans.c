#include "drill/supervisor/plans.h"

#include <string.h>

#include "base/text.h"

#define EACH_PLAN(X)                                         \
    X(practice_plan, "practice")                             \
    X(thread_limit_plan, "drill-thread-limit")               \
    X(herd_plan, "drill-herd")                               \
    X(surge_plan, "drill-surge")                             \
    X(no_healthy_upstream_plan, "drill-no-healthy-upstream") \
    X(latched_plan, "drill-latched")                         \
    X(lost_quorum_plan, "drill-lost-quorum")                 \
    X(site_plan, "drill-site")                               \
    X(site_store_plan, "drill-site-store")                   \
    X(site_frontends_plan, "drill-site-frontends")           \
    X(site_producers_plan, "drill-site-producers")           \
    X(zero_502_plan, "drill-zero-502")

#define EMBED(symbol, name)                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"plans/" name ".yaml\"\n" \
            ".byte 0\n.popsection");                                               \
    extern const char(symbol)[] __attribute__((visibility("hidden")));
#define ROW(symbol, name) {name, symbol},

EACH_PLAN(EMBED)

static const struct built_in_plan plans[] = {EACH_PLAN(ROW)};

const char *plans_find(const char *name, struct error *err) {
    for (size_t index = 0; index < COUNT_OF(plans); index++)
        if (text_equal(plans[index].name, name)) return plans[index].text;
    error_set(err, ERROR_INPUT, "give practice, or drill- and the name of a drill",
              "no plan is called %s", name);
    return NULL;
}

const struct built_in_plan *plans_next_fleet(const char *site, const struct built_in_plan *after) {
    for (const struct built_in_plan *plan = after ? after + 1 : plans;
         plan < plans + COUNT_OF(plans); plan++)
        if (text_starts_with(plan->name, site) && plan->name[strlen(site)] == '-') return plan;
    return NULL;
}
