/* gate_keys.c: the keys that say how a host is restarted, and what it must prove afterwards. */
#include "plan/plan.h"
#include "plan/sections.h"

#define INLINE_SECTION (KEY_EMBEDDED | KEY_INLINE)
#define RESTART_TIMEOUT_DEFAULT_MS (5 * MS_PER_MINUTE)

/* Demands a whole reading, unless something named stand_in takes its place. */
static int finish_unless(const char *stand_in, struct reading *reading, struct arena *arena,
                         struct error *err) {
    if (!stand_in) return section_finish(&reading_section, reading, arena, err);
    if (!call_is_given(&reading->call) && reading_selector_count(reading) == 0) return 0;
    return error_at(err, reading->place, "keep one of the two",
                    "%s stands beside a call or a reading", stand_in);
}

static const char *name_of(const struct adapter_use *use) {
    return use ? use->adapter->name : NULL;
}

static const struct key restart_keys[] = {
    {"adapter", KEY_ADAPTER, offsetof(struct command_plan, adapter), KEY_INLINE,
     .adapter_kind = ADAPTER_RESTARTER},
    {"call", KEY_SECTION, offsetof(struct command_plan, call), INLINE_SECTION,
     .section = &optional_call_section},
};

static int finish_restart(void *value, struct arena *arena, struct error *err) {
    struct command_plan *command = value;
    if (command->call.timeout_ms == 0) command->call.timeout_ms = RESTART_TIMEOUT_DEFAULT_MS;
    if (!command->adapter) return section_finish(&call_section, &command->call, arena, err);
    struct reading beside = {.place = command->place, .call = command->call};
    return finish_unless(name_of(command->adapter), &beside, arena, err);
}

const struct section restart_section = {"restart", sizeof(struct command_plan),
                                        SECTION_KEYS(restart_keys), .finish = finish_restart};

static const struct key identity_keys[] = {
    {"none", KEY_BOOL, offsetof(struct identity_plan, is_none),
     .help = "Take each restart on trust.", .word = "none"},
    {"adapter", KEY_ADAPTER, offsetof(struct identity_plan, adapter), KEY_INLINE,
     .adapter_kind = ADAPTER_IDENTIFIER},
    {"reading", KEY_SECTION, offsetof(struct identity_plan, reading), INLINE_SECTION,
     .section = &optional_reading_section},
};

static int finish_identity(void *value, struct arena *arena, struct error *err) {
    struct identity_plan *identity = value;
    if (identity->is_none && identity->adapter)
        return error_at(err, identity->place, "keep one of the two", "none stands beside %s",
                        name_of(identity->adapter));
    return finish_unless(identity->is_none ? "none" : name_of(identity->adapter),
                         &identity->reading, arena, err);
}

const struct section identity_section = {"identity", sizeof(struct identity_plan),
                                         SECTION_KEYS(identity_keys), "none", finish_identity};

static const char *const probe_time_choices[] = {"always", "after_restart", NULL};

static const struct key probe_keys[] = {
    {"name", KEY_TEXT, offsetof(struct probe_plan, name),
     .help = "For messages and for `waive`; probe1, probe2 and so on unless given."},
    {"when", KEY_CHOICE, offsetof(struct probe_plan, when), .fallback = "always",
     .help = "after_restart makes it a gate for the new process, which says nothing of the old.",
     .choices = probe_time_choices},
    {"reading", KEY_SECTION, offsetof(struct probe_plan, reading), INLINE_SECTION,
     .section = &reading_section},
    {"bounds", KEY_SECTION, offsetof(struct probe_plan, bounds), INLINE_SECTION,
     .section = &bounds_section},
};

const struct section probe_section = {"probe", sizeof(struct probe_plan), SECTION_KEYS(probe_keys)};

static const struct key test_keys[] = {
    {"reading", KEY_SECTION, offsetof(struct test_plan, reading), INLINE_SECTION,
     .section = &reading_section},
    {"bounds", KEY_SECTION, offsetof(struct test_plan, bounds), INLINE_SECTION,
     .section = &bounds_section},
};

const struct section test_section = {"test", sizeof(struct test_plan), SECTION_KEYS(test_keys)};

static const char *const guard_effect_choices[] = {"hold", "halt", NULL};
static const char *const held_choices[] = {"starts", "admissions", NULL};
static const char *const slowed_choices[] = {"starts", "admissions", "traffic", NULL};

#define GUARD(field) offsetof(struct guard_plan, field)
#define QUERY_KEYS                                                                                  \
    {"promql", KEY_TEXT, GUARD(promql), KEY_TEMPLATE,                                               \
     .help = "A query that gives one series, in place of a reading."},                              \
        {"server", KEY_SECTION, GUARD(server), .help = "The Prometheus that answers the query.",    \
         .section = &http_section},                                                                 \
        {"max_age",    KEY_DURATION, GUARD(max_age_ms),                                             \
         KEY_POSITIVE, "5m",         .help = "An answer from samples older than this is unknown."}, \
    {                                                                                               \
        "accept_warnings", KEY_TEXT, GUARD(accept_warnings), KEY_LIST,                              \
            .help = "An answer with a warning is unknown, unless the warning holds one of these "   \
                    "texts."                                                                        \
    }

static const struct key guard_keys[] = {
    {"name", KEY_TEXT, GUARD(rule.name),
     .help = "For messages and for `waive`; guard1, guard2 and so on unless given."},
    QUERY_KEYS,
    {"holds", KEY_CHOICE, GUARD(flows), KEY_LIST, "starts, admissions",
     .help = "What waits for it. The traffic ramp always does.", .choices = held_choices},
    {"on_failure", KEY_CHOICE, GUARD(rule.on_failure), .fallback = "hold",
     .help = "Whether the run waits for the guard to hold again, or halts.",
     .choices = guard_effect_choices},
    {"deadline", KEY_DURATION, GUARD(rule.deadline_ms), KEY_POSITIVE,
     .help = "The run halts once it has failed or been unknown for this long; pace.stall unless "
             "given."},
    {"reading", KEY_SECTION, GUARD(reading), INLINE_SECTION, .section = &optional_reading_section},
    {"bounds", KEY_SECTION, GUARD(bounds), INLINE_SECTION, .section = &bounds_section},
};

static const struct key pressure_keys[] = {
    {"name", KEY_TEXT, GUARD(rule.name),
     .help = "For messages and for `waive`; pressure1, pressure2 and so on unless given."},
    {"limit", KEY_NUMBER, GUARD(limit), KEY_REQUIRED | KEY_POSITIVE,
     .help = "The pace is steered to keep the value under this."},
    {"slows", KEY_CHOICE, GUARD(flows), KEY_LIST, "starts, admissions, traffic",
     .help = "What adds to it.", .choices = slowed_choices},
    QUERY_KEYS,
    {"reading", KEY_SECTION, GUARD(reading), INLINE_SECTION, .section = &optional_reading_section},
};

static int finish_watch(struct guard_plan *guard, const char *noun, const char *verb,
                        struct arena *arena, struct error *err) {
    if (!guard->promql != !guard->server)
        return error_at(err, guard->place, "give both, as in {promql: QUERY, server: URL}",
                        "a %s has %s but no %s", noun, guard->promql ? "promql" : "a server",
                        guard->promql ? "server" : "promql");
    if (guard->flows.count == 0)
        return error_at(err, guard->place, "name starts or admissions, or leave the key out",
                        "this %s %s nothing", noun, verb);
    guard->rule.spares = BIT(FLOW_COUNT) - 1;
    for (size_t i = 0; i < guard->flows.count; i++)
        guard->rule.spares &= ~BIT(guard->flows.items[i]);
    return finish_unless(guard->promql ? "promql" : NULL, &guard->reading, arena, err);
}

static int finish_guard(void *value, struct arena *arena, struct error *err) {
    struct guard_plan *guard = value;
    if (finish_watch(guard, "guard", "holds", arena, err) != 0) return -1;
    guard->rule.spares &= ~BIT(FLOW_TRAFFIC);
    return 0;
}

static int finish_pressure(void *value, struct arena *arena, struct error *err) {
    struct guard_plan *pressure = value;
    pressure->rule.limit = pressure->limit.value;
    if (pressure->rule.limit <= 0)
        return error_at(err, pressure->place, "use a reading that rises from 0 with the load",
                        "a pressure's limit must be above 0");
    return finish_watch(pressure, "pressure", "slows", arena, err);
}

const struct section guard_section = {"guard", sizeof(struct guard_plan), SECTION_KEYS(guard_keys),
                                      .finish = finish_guard};
const struct section pressure_section = {"pressure", sizeof(struct guard_plan),
                                         SECTION_KEYS(pressure_keys), .finish = finish_pressure};

static const struct key authority_keys[] = {
    {"inventory", KEY_TEXT, offsetof(struct authority_plan, inventory),
     KEY_TEMPLATE | KEY_EACH_HOST,
     .help =
         "The plan's own hosts, less the retired, each as a map calls it: {{address}}:7946, say. "
         "`authority: inventory` means {{name}}."},
    {"adapter", KEY_ADAPTER, offsetof(struct authority_plan, adapter), KEY_INLINE,
     .adapter_kind = ADAPTER_AUTHORITY},
    {"reading", KEY_SECTION, offsetof(struct authority_plan, reading), INLINE_SECTION,
     .section = &optional_reading_section},
};

static int finish_authority(void *value, struct arena *arena, struct error *err) {
    struct authority_plan *authority = value;
    struct template_slot slot;
    if (!authority->inventory)
        return finish_unless(name_of(authority->adapter), &authority->reading, arena, err);
    if (authority->adapter)
        return error_at(err, authority->place, "keep one of the two", "inventory stands beside %s",
                        name_of(authority->adapter));
    if (text_equal(authority->inventory, "inventory")) authority->inventory = "{{name}}";
    if (!template_next(authority->inventory, &slot))
        return error_at(err, authority->place,
                        "write `inventory`, {inventory: \"{{address}}:PORT\"}, or a reading",
                        "'%s' is not an authority", authority->inventory);
    return finish_unless("inventory", &authority->reading, arena, err);
}

static const struct section authority_section = {"authority", sizeof(struct authority_plan),
                                                 SECTION_KEYS(authority_keys), "inventory",
                                                 .finish = finish_authority};

static const char *const comparison_choices[] = {"members", "revision", "value", NULL};

#define MEMBERSHIP(field) offsetof(struct membership_plan, field)
static const struct key membership_keys[] = {
    {"authority", KEY_SECTION, MEMBERSHIP(authority), KEY_REQUIRED | KEY_EMBEDDED | KEY_NO_HOST,
     .help = "Where the true list of members is kept.", .section = &authority_section,
     .extra_names = EXTRA_NAMES("cell")},
    {"host", KEY_SECTION, MEMBERSHIP(host), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "The map as one host holds it.", .section = &reading_section},
    {"compare", KEY_CHOICE, MEMBERSHIP(compare), .fallback = "members",
     .help = "What the two must agree on.", .choices = comparison_choices},
    {"settle", KEY_DURATION, MEMBERSHIP(settle_ms), .fallback = "30s",
     .help = "How long a change at the authority may take to reach a host."},
    {"may_lack", KEY_AMOUNT, MEMBERSHIP(may_lack), .fallback = "0",
     .help = "How many members a right map may miss, beside those known to be down or retired."},
    {"member", KEY_TEXT, MEMBERSHIP(member), KEY_TEMPLATE,
     .help = "What a map calls a host, if not its name or address, with or without a port."},
};

static int finish_membership(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct membership_plan *membership = value;
    const char *inventory = membership->authority.inventory;
    if (inventory && membership->member)
        return error_at(err, membership->place, "write it as authority: {inventory: TEMPLATE}",
                        "member stands beside an authority that is the inventory");
    if (membership->compare == COMPARE_MEMBERS ||
        !(inventory || membership->member || membership->may_lack.value > 0))
        return 0;
    return error_at(err, membership->place, "take it out, or set compare: members",
                    "%s needs maps that are lists of members",
                    inventory            ? "authority: inventory"
                    : membership->member ? "member"
                                         : "may_lack");
}

const struct section membership_section = {"membership", sizeof(struct membership_plan),
                                           SECTION_KEYS(membership_keys),
                                           .finish = finish_membership};

static const struct key errors_keys[] = {
    {"failed", KEY_SECTION, offsetof(struct errors_plan, failed), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "How many real requests the host has failed so far.", .section = &reading_section},
    {"total", KEY_SECTION, offsetof(struct errors_plan, total), KEY_REQUIRED | KEY_EMBEDDED,
     .help = "How many it has had, failed or not.", .section = &reading_section},
};

const struct section errors_section = {"errors", sizeof(struct errors_plan),
                                       SECTION_KEYS(errors_keys)};
