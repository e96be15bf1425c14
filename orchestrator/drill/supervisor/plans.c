#include "drill/supervisor/plans.h"

#include "base/text.h"

#define EACH_PLAN(X)                                         \
    X(practice_plan, "practice")                             \
    X(thread_limit_plan, "drill-thread-limit")               \
    X(herd_plan, "drill-herd")                               \
    X(surge_plan, "drill-surge")                             \
    X(no_healthy_upstream_plan, "drill-no-healthy-upstream") \
    X(latched_plan, "drill-latched")                         \
    X(lost_quorum_plan, "drill-lost-quorum")                 \
    X(zero_502_plan, "drill-zero-502")

#define EMBED(symbol, name)                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"plans/" name ".yaml\"\n" \
            ".byte 0\n.popsection");                                               \
    extern const char(symbol)[] __attribute__((visibility("hidden")));
#define ROW(symbol, name) {name, symbol},

EACH_PLAN(EMBED)

const char *plans_find(const char *name, struct error *err) {
    static const struct {
        const char *name;
        const char *text;
    } plans[] = {EACH_PLAN(ROW)};
    for (size_t index = 0; index < COUNT_OF(plans); index++)
        if (text_equal(plans[index].name, name)) return plans[index].text;
    error_set(err, ERROR_INPUT, "give practice, or drill- and the name of a drill",
              "no plan is called %s", name);
    return NULL;
}
