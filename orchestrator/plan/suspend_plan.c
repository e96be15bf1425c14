#include "plan/suspend_plan.h"

#include "base/text.h"

enum { CALL_TIMEOUT_MS = 60000 };

static const char *const modes[] = {"restart", "recover", "retire", NULL};
static const char *const spans[] = {"run", "host", NULL};

#define SUSPEND(field) offsetof(struct suspend_plan, field)

static const struct key suspend_keys[] = {
    {"name", KEY_TEXT, SUSPEND(name), KEY_REQUIRED,
     .help = "For messages, the journal and `waive`."},
    {"read", KEY_SECTION, SUSPEND(read),
     .help = "Its prior value, which is journaled first and is {{value}} to restore.",
     .section = &reading_section},
    {"set", KEY_SECTION, SUSPEND(set), KEY_REQUIRED | KEY_EMBEDDED | KEY_NO_HOST,
     .help = "Turns it off. Its timeout is 1m unless given.", .section = &call_section,
     .extra_names = EXTRA_NAMES("run", "mode", "operator", "value")},
    {"restore", KEY_SECTION, SUSPEND(restore), KEY_REQUIRED | KEY_EMBEDDED | KEY_NO_HOST,
     .help = "Turns it on again. Its timeout is 1m unless given.", .section = &call_section,
     .extra_names = EXTRA_NAMES("run", "mode", "operator", "value")},
    {"during", KEY_CHOICE, SUSPEND(during), KEY_LIST, .fallback = "restart, recover, retire",
     .help = "The commands that turn it off.", .choices = modes},
    {"around", KEY_CHOICE, SUSPEND(around), .fallback = "run",
     .help = "It is off for the whole run, or only while some host is draining, restarting or "
             "warming.",
     .choices = spans},
};

static int finish_suspend(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    struct suspend_plan *suspend = value;
    if (!*suspend->name)
        return error_at(err, suspend->place, "say what it turns off", "the name is empty");
    if (suspend->set.timeout_ms == 0) suspend->set.timeout_ms = CALL_TIMEOUT_MS;
    if (suspend->restore.timeout_ms == 0) suspend->restore.timeout_ms = CALL_TIMEOUT_MS;
    return 0;
}

const struct section suspend_section = {"suspend", sizeof(struct suspend_plan),
                                        SECTION_KEYS(suspend_keys), .finish = finish_suspend};

/* `waive` takes any of them by its name. */
static bool is_taken(const struct plan *plan, size_t index) {
    const char *name = plan->suspend.items[index].name;
    bool is_same = text_equal(name, "membership") || text_equal(name, "headroom");
    for (size_t i = 0; i < index; i++) is_same |= text_equal(name, plan->suspend.items[i].name);
    for (size_t i = 0; i < plan->probes.count; i++)
        is_same |= text_equal(name, plan->probes.items[i].name);
    for (size_t i = 0; i < plan->all_guards.count; i++)
        is_same |= text_equal(name, plan->guard_rules[i].name);
    return is_same;
}

static struct suspension_rule rule_of(const struct suspend_plan *suspend) {
    struct suspension_rule rule = {
        .name = suspend->name, .span = suspend->around, .has_reading = suspend->read != NULL};
    for (size_t i = 0; i < suspend->during.count; i++) rule.modes |= BIT(suspend->during.items[i]);
    if (rule.modes & BIT(MODE_RETIRE)) rule.modes |= BIT(MODE_UNRETIRE);
    return rule;
}

int suspend_plan_finish(struct plan *plan, struct arena *arena, struct error *err) {
    if (plan->suspend.count > SUSPENSIONS_MAX)
        return error_at(err, plan_place(plan, "suspend"), "fold some into one command",
                        "a plan suspends at most %d things", SUSPENSIONS_MAX);
    struct suspension_rule *rules = arena_new(arena, plan->suspend.count, sizeof *rules);
    for (size_t i = 0; i < plan->suspend.count; i++) {
        const struct suspend_plan *suspend = &plan->suspend.items[i];
        if (is_taken(plan, i))
            return error_at(err, suspend->place, "give it a name of its own",
                            "a gate or another entry of suspend is also named '%s'", suspend->name);
        if (!suspend->read && (call_mentions(&suspend->restore, plan->vars, "value") ||
                               call_mentions(&suspend->set, plan->vars, "value")))
            return error_at(err, suspend->place, "add a read, or write the value out",
                            "%s uses {{value}}, and has no read to give it", suspend->name);
        rules[i] = rule_of(suspend);
    }
    plan->suspension_rules = rules;
    return 0;
}
