#include "tests/support/scenario.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/names.h"

const char *const ailment_words[] = {"good",      "broken",        "latched",     "stopped",
                                     "wrong_map", "hung",          "unreachable", "hangs_green",
                                     "dead",      "fails_clients", NULL};
const char *const quirk_words[] = {"fakes_restart",
                                   "refuses_call",
                                   "fails_call",
                                   "loses_reply",
                                   "drops_first_call",
                                   "crash_loops",
                                   "stays_broken",
                                   "keeps_wrong_map",
                                   "hides_identity",
                                   "hides_headroom",
                                   "leaks",
                                   "keeps_sessions",
                                   "has_straggler",
                                   "cannot_return",
                                   "bad_build",
                                   "lacks_metrics",
                                   "restarts_late",
                                   NULL};
const char *const fault_words[] = {"crash",
                                   "ail",
                                   "take_out",
                                   "reload",
                                   "balancer_outage",
                                   "authority_outage",
                                   "partition",
                                   "guard_fails",
                                   "guard_unknown",
                                   "errors",
                                   "time_gap",
                                   "lie",
                                   "dependency_outage",
                                   "move_slot",
                                   "elect",
                                   "lag",
                                   NULL};
const char *const lie_words[] = {"probes_true", "probes_fail", "probes_turned_away", "probes_pass",
                                 NULL};
/* By the bits of fault.seen_by. */
const char *const watcher_words[] = {"unseen", "probes", "check", "both", NULL};
static const char *const member_quirk_words[] = {
    "leader",      "behind",     "stays_behind", "ignores_handover", "claims_lead",
    "denies_lead", "hides_role", "hides_groups", "hides_position",   "lacks_consent",
    NULL};
_Static_assert(COUNT_OF(member_quirk_words) == MEMBER_QUIRK_COUNT + 1, "a word for each quirk");
static const char *const hook_effect_words[] = {"absent", "warns", "fails_host", "halts", NULL};
_Static_assert(COUNT_OF(ailment_words) == AILMENT_COUNT + 1, "a word for each ailment");
_Static_assert(COUNT_OF(quirk_words) == QUIRK_COUNT + 1, "a word for each quirk");
_Static_assert(COUNT_OF(fault_words) == FAULT_ACT + 1, "a word for each fault");
_Static_assert(COUNT_OF(lie_words) == LIE_COUNT + 1, "a word for each lie");

enum { WORDS_MAX = 16 };

/* The words of a line that are yet to be read. Past the last, each is "". */
struct words {
    const char *items[WORDS_MAX];
    size_t count, next;
};

static const char *take(struct words *words) {
    return words->next < words->count ? words->items[words->next++] : "";
}

static int refuse(const char *word, struct error *err) {
    return error_set(err, ERROR_INPUT, "", "'%s' cannot stand here", word);
}

/* The defaults of a plan with HAProxy and a membership check. */
static void set_defaults(struct scenario *scenario) {
    static const double steps[] = {1, 10, 30, 50, 100};
    scenario->values = (struct scenario_values){
        .settings = {.drain = {.quiet_ms = 2000, .timeout_ms = MS_PER_MINUTE},
                     .warmup = {.timeout_ms = 10 * MS_PER_MINUTE, .max_ms = 2 * MS_PER_HOUR},
                     .pace = {.min_serving = {75, true},
                              .batch = {10, true},
                              .canary = {1, false},
                              .cells_at_once = 1,
                              .soak_ms = MS_PER_MINUTE,
                              .max_error_percent = 1,
                              .stall_ms = 30 * MS_PER_MINUTE,
                              .poll_ms = 1000,
                              .max_looks_per_second = 1000,
                              .sweep_looks_per_second = 50},
                     .balancer = {.is_present = true, .has_hold = true},
                     .cluster = {.at_once = 1},
                     .has_identity = true,
                     .restart_timeout_ms = 5 * MS_PER_MINUTE,
                     .probe_names = {"work"},
                     .probe_count = 1,
                     .has_membership = true,
                     .settle_ms = 30 * MS_PER_SECOND,
                     .min_free = {10, true},
                     .horizon_ms = MS_PER_HOUR},
        .traffic = {.steps = {steps, COUNT_OF(steps)},
                    .hold_ms = 5 * MS_PER_MINUTE,
                    .max_error_percent = 1},
        .guard = {.name = "db"},
        .model = fleet_model_default(),
        .hook = fleet_model_default().hooks[0],
        .host_count = 6,
        .cell_count = 1,
        .limit_ms = MS_PER_DAY,
    };
}

/* Hosts h0, h1 and so on fill the cells c0, c1 and so on, in blocks. */
static int build_fleet(struct scenario *scenario, struct error *err) {
    const uint32_t hosts = scenario->values.host_count, cells = scenario->values.cell_count;
    if (scenario->hosts) return 0;
    if (cells == 0 || hosts < cells) return error_set(err, ERROR_INPUT, "", "a cell has no hosts");
    struct arena *arena = &scenario->arena;
    scenario->hosts = arena_new(arena, hosts, sizeof *scenario->hosts);
    scenario->host_models = arena_new(arena, hosts, sizeof *scenario->host_models);
    scenario->cells = arena_new(arena, cells, sizeof *scenario->cells);
    scenario->shares_percent = arena_new(arena, cells, sizeof *scenario->shares_percent);
    for (cell_id id = 0; id < cells; id++) scenario->shares_percent[id] = 100;
    for (host_id id = 0; id < hosts; id++) {
        const struct host_entry entry = {
            .name = arena_format(arena, "h%u", id),
            .cell = arena_format(arena, "c%u", (uint32_t)((uint64_t)id * cells / hosts))};
        if (fleet_add(&scenario->fleet, &entry, err) != 0) return -1;
        scenario->hosts[id].is_selected = true;
    }
    return 0;
}

static int parse_index(const char *word, uint32_t count, uint32_t *index, struct error *err) {
    return count_parse(word, index, err) != 0 || *index >= count ? refuse(word, err) : 0;
}

/* FIRST[-LAST] */
static int parse_range(struct scenario *scenario, const char *word, host_id *first, host_id *last,
                       struct error *err) {
    char *range = arena_text(&scenario->arena, word);
    char *dash = strchr(range, '-');
    if (dash) *dash = '\0';
    if (parse_index(range, scenario->fleet.host_count, first, err) != 0) return -1;
    return parse_index(dash ? dash + 1 : range, scenario->fleet.host_count, last, err);
}

/* One digit for each backend, as in "0,2". 0 for anything else. */
static uint8_t parse_backends(const char *word) {
    unsigned backends = 0;
    for (; *word; word++) {
        if (*word == ',') continue;
        if (*word < '0' || *word >= '0' + BACKENDS_MAX) return 0;
        backends |= BIT((unsigned)(*word - '0'));
    }
    return (uint8_t)backends;
}

static void add_label(struct scenario *scenario, struct host *host, struct words *words) {
    struct pair *items = arena_new(&scenario->arena, host->labels.count + 1, sizeof *items);
    for (size_t index = 0; index < host->labels.count; index++)
        items[index] = host->labels.items[index];
    struct pair *added = &items[host->labels.count++];
    host->labels.items = items;
    added->name = take(words);
    added->value = take(words);
}

static void join_group(struct scenario *scenario, host_id id, const char *name) {
    struct text_list *groups = &scenario->host_models[id].member.groups;
    const char **items =
        (const char **)arena_new(&scenario->arena, groups->count + 1, sizeof *items);
    for (size_t index = 0; index < groups->count; index++) items[index] = groups->items[index];
    items[groups->count++] = name;
    groups->items = items;
}

/* partitions COUNT COPIES: as Kafka places them, with followers at a shift that grows each round.
 */
static int parse_partitions(struct scenario *scenario, struct words *words, struct error *err) {
    const uint32_t hosts = scenario->fleet.host_count;
    uint32_t count = 0, copies = 0;
    if (count_parse(take(words), &count, err) != 0 ||
        parse_index(take(words), hosts + 1, &copies, err) != 0)
        return -1;
    for (uint32_t partition = 0; partition < count; partition++) {
        const char *name = arena_format(&scenario->arena, "p%u", partition);
        for (uint32_t copy = 0; copy < copies; copy++) {
            const uint32_t shift = copy == 0 ? 0 : 1 + (partition / hosts + copy - 1) % (hosts - 1);
            join_group(scenario, (partition + shift) % hosts, name);
        }
    }
    scenario->values.settings.cluster.reads_groups = true;
    return 0;
}

/* The words for where a host stands among the others. Says whether this is one, and well formed. */
static bool place_host(struct scenario *scenario, host_id id, const char *word,
                       struct words *words) {
    struct host_model *model = &scenario->host_models[id];
    if (text_equal(word, "label")) {
        add_label(scenario, &scenario->fleet.hosts[id], words);
    } else if (text_equal(word, "machine")) {
        scenario->fleet.hosts[id].machine = take(words);
    } else if (text_equal(word, "leads")) {
        model->leads = true;
    } else if (text_equal(word, "group")) {
        join_group(scenario, id, take(words));
    } else if (name_index(member_quirk_words, word) >= 0) {
        model->member.quirks |= BIT((unsigned)name_index(member_quirk_words, word));
    } else if (text_equal(word, "backup")) {
        model->is_backup = true;
    } else if (text_equal(word, "backends")) {
        model->backends = parse_backends(take(words));
        return model->backends != 0;
    } else if (text_equal(word, "down_in")) {
        model->down_in = parse_backends(take(words));
        return model->down_in != 0 && (model->backends & ~model->down_in) != 0;
    } else {
        return false;
    }
    return true;
}

static int describe_host(struct scenario *scenario, host_id id, struct words words,
                         struct error *err) {
    struct host_model *model = &scenario->host_models[id];
    for (const char *word = take(&words); *word; word = take(&words)) {
        double number = 0;
        if (name_index(ailment_words, word) >= 0) {
            model->ailment = (enum ailment)name_index(ailment_words, word);
        } else if (name_index(quirk_words, word) >= 0) {
            model->quirks |= BIT((unsigned)name_index(quirk_words, word));
        } else if (name_index(lie_words, word) >= 0) {
            model->lie = (enum lie)name_index(lie_words, word);
        } else if (place_host(scenario, id, word, &words)) {
            scenario->values.model.balancer.shows_backends |=
                model->backends != 0 || model->is_backup;
        } else if (name_index(custody_names, word) > 0) {
            scenario->hosts[id].custody = (enum custody)name_index(custody_names, word);
            model->is_out = true;
        } else if (text_equal(word, "out")) {
            model->is_out = true;
        } else if (text_equal(word, "unselected")) {
            scenario->hosts[id].is_selected = false;
        } else if (text_equal(word, "weight") && number_parse(take(&words), &number, err) == 0) {
            model->weight = (uint16_t)number;
        } else if (text_equal(word, "writes") && number_parse(take(&words), &number, err) == 0) {
            model->member.writes = (int64_t)number;
        } else if (text_equal(word, "slower") && number_parse(take(&words), &number, err) == 0) {
            model->warmup_factor = (float)number;
        } else if (!text_equal(word, "rank") ||
                   count_parse(take(&words), &scenario->hosts[id].rank, err) != 0) {
            return refuse(word, err);
        }
    }
    return 0;
}

/* host FIRST[-LAST] WORD... */
static int parse_host(struct scenario *scenario, struct words *words, struct error *err) {
    host_id first = 0, last = 0;
    if (parse_range(scenario, take(words), &first, &last, err) != 0) return -1;
    for (host_id id = first; id <= last; id++) {
        if (describe_host(scenario, id, *words, err) != 0) return -1;
    }
    return 0;
}

/* cell INDEX WORD... */
static int parse_cell(struct scenario *scenario, struct words *words, struct error *err) {
    cell_id id = 0;
    if (parse_index(take(words), scenario->fleet.cell_count, &id, err) != 0) return -1;
    struct run_cell *cell = &scenario->cells[id];
    for (const char *word = take(words); *word; word = take(words)) {
        bool *flag = text_equal(word, "last") ? &cell->is_last : NULL;
        if (text_equal(word, "pause_after")) flag = &cell->pauses_after;
        if (text_equal(word, "held")) flag = &cell->holds_share;
        uint32_t *count = text_equal(word, "rank") ? &cell->rank : NULL;
        if (text_equal(word, "share")) count = &scenario->shares_percent[id];
        if (flag) {
            *flag = true;
        } else if (!count || count_parse(take(words), count, err) != 0) {
            return refuse(word, err);
        }
    }
    return 0;
}

/* run_hook POINT EFFECT [failing] */
static int parse_hook(struct scenario *scenario, struct words *words, struct error *err) {
    const int point = name_index(hook_point_names, take(words));
    const int effect = name_index(hook_effect_words, take(words));
    if (point < 0 || effect < 0) return refuse(words->items[words->next - 1], err);
    scenario->values.settings.hooks[point] = (enum hook_effect)effect;
    if (text_equal(take(words), "failing"))
        scenario->values.model.failing_hooks |= BIT((unsigned)point);
    return 0;
}

/* pace.per_label LABEL COUNT */
static int parse_label_limit(struct scenario *scenario, struct words *words, struct error *err) {
    struct label_limits *limits = &scenario->values.settings.pace.per_label;
    struct label_limit *items = arena_new(&scenario->arena, limits->count + 1, sizeof *items);
    for (size_t index = 0; index < limits->count; index++) items[index] = limits->items[index];
    struct label_limit *added = &items[limits->count++];
    limits->items = items;
    added->label = take(words);
    return count_parse(take(words), &added->most_out, err);
}

static bool is_about_hosts(const struct fault *fault) {
    if (fault->kind == FAULT_ACT)
        return fault->act.kind == ACT_SKIP || fault->act.kind == ACT_BROKEN;
    return fault->kind <= FAULT_TAKE_OUT || fault->kind == FAULT_ERRORS ||
           fault->kind == FAULT_LIE || fault->kind == FAULT_MOVE_SLOT ||
           fault->kind == FAULT_ELECT || fault->kind == FAULT_LAG;
}

static int parse_argument(struct fault *fault, struct words *words, struct error *err) {
    int index = 0;
    if (fault->kind == FAULT_AILMENT) {
        index = name_index(ailment_words, take(words));
        fault->ailment = (enum ailment)index;
    } else if (fault->kind == FAULT_LIE) {
        index = name_index(lie_words, take(words));
        fault->lie = (enum lie)index;
    } else if (fault->kind == FAULT_DEPENDENCY) {
        index = name_index(watcher_words, take(words));
        fault->seen_by = (unsigned)index;
    }
    if (fault->act.kind == ACT_WAIVE || fault->act.kind == ACT_TUNE)
        fault->act.subject = take(words);
    if (fault->act.kind == ACT_TUNE) fault->act.who = take(words); /* Until finish applies it. */
    return index < 0 ? refuse(words->items[words->next - 1], err) : 0;
}

/* at TIME FAULT|ACT [FIRST[-LAST]] [ARGUMENT...] [for DURATION] */
static int parse_fault(struct scenario *scenario, struct words *words, struct error *err) {
    struct fault fault = {0};
    if (duration_parse(take(words), &fault.at_ms, err) != 0) return -1;
    const char *word = take(words);
    const int kind = name_index(fault_words, word), act = name_index(act_kind_names, word);
    if (kind < 0 && act < 0) return refuse(word, err);
    fault.kind = kind < 0 ? FAULT_ACT : (enum fault_kind)kind;
    fault.act.kind = act < 0 ? ACT_NOTE : (enum act_kind)act;
    host_id last = 0;
    if (is_about_hosts(&fault) && parse_range(scenario, take(words), &fault.host, &last, err) != 0)
        return -1;
    if (parse_argument(&fault, words, err) != 0) return -1;
    if (words->next < words->count && !text_equal(take(words), "for")) return refuse(word, err);
    if (words->next < words->count && duration_parse(take(words), &fault.duration_ms, err) != 0)
        return -1;

    size_t *count = &scenario->values.model.fault_count;
    for (; fault.host <= last; fault.host++) {
        scenario->faults =
            memory_grow(scenario->faults, &scenario->fault_capacity, *count + 1, sizeof fault);
        scenario->faults[(*count)++] = fault;
    }
    return 0;
}

static int parse_line(struct scenario *scenario, char *line, struct error *err) {
    struct words words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (words.count == WORDS_MAX) return refuse(word, err);
        words.items[words.count++] = word;
    }
    const char *key = take(&words);
    int (*parse)(struct scenario *, struct words *, struct error *) = NULL;
    if (text_equal(key, "host")) parse = parse_host;
    if (text_equal(key, "cell")) parse = parse_cell;
    if (text_equal(key, "run_hook")) parse = parse_hook;
    if (text_equal(key, "pace.per_label")) parse = parse_label_limit;
    if (text_equal(key, "partitions")) parse = parse_partitions;
    if (text_equal(key, "at")) parse = parse_fault;
    if (parse) return build_fleet(scenario, err) != 0 ? -1 : parse(scenario, &words, err);
    return *key ? scenario_set(&scenario->values, key, take(&words), err) : 0;
}

void scenario_set_floors(struct scenario *scenario) {
    const struct pace_settings *pace = &scenario->values.settings.pace;
    for (cell_id cell = 0; cell < scenario->fleet.cell_count; cell++) {
        uint32_t members = 0;
        for (host_id id = 0; id < scenario->fleet.host_count; id++) {
            const struct run_host *host = &scenario->hosts[id];
            const bool returns = scenario->values.setup.mode == MODE_UNRETIRE && host->is_selected;
            members += scenario->fleet.hosts[id].cell == cell &&
                       !scenario->host_models[id].is_backup &&
                       (host->custody != CUSTODY_RETIRED || returns);
        }
        const uint32_t floor = amount_round_up(pace->min_serving, members);
        scenario->cells[cell].floor =
            pace->min_serving_given ? floor : count_min(floor, count_max(members, 1) - 1);
    }
}

/* Each tune starts from the settings that the run began with. */
static int apply_tunes(struct scenario *scenario, struct error *err) {
    for (size_t index = 0; index < scenario->values.model.fault_count; index++) {
        struct fault *fault = &scenario->faults[index];
        if (fault->act.kind != ACT_TUNE) continue;
        struct scenario_values *tuned = arena_new(&scenario->arena, 1, sizeof *tuned);
        *tuned = scenario->values;
        if (scenario_set(tuned, fault->act.subject, fault->act.who, err) != 0) return -1;
        fault->act.subject =
            arena_format(&scenario->arena, "%s=%s", fault->act.subject, fault->act.who);
        fault->act.who = NULL;
        fault->settings = &tuned->settings;
    }
    return 0;
}

static int finish(struct scenario *scenario, struct error *err) {
    if (build_fleet(scenario, err) != 0) return -1;
    struct scenario_values *values = &scenario->values;
    struct balancer_traits *balancer = &values->settings.balancer;
    balancer->has_weights = balancer->is_present;
    balancer->has_share = balancer->is_present && values->has_ramp;
    balancer->notice_ms = balancer->is_present ? values->model.balancer.check_interval_ms *
                                                     values->model.balancer.fall
                                               : 0;
    values->settings.traffic = values->has_ramp ? &values->traffic : NULL;
    values->settings.guards = &values->guard;
    values->settings.guard_count = values->has_guard;
    values->setup.fleet = &scenario->fleet;
    values->setup.hosts = scenario->hosts;
    values->setup.cells = scenario->cells;
    values->setup.seed = values->model.seed;
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++)
        values->model.hooks[point] = values->hook;
    values->model.hosts = scenario->host_models;
    values->model.shares_percent = scenario->shares_percent;
    values->model.faults = scenario->faults;
    scenario_set_floors(scenario);
    return apply_tunes(scenario, err);
}

int scenario_parse(struct scenario *scenario, const char *text, struct error *err) {
    *scenario = (struct scenario){0};
    set_defaults(scenario);
    char *lines = arena_text(&scenario->arena, text);
    for (uint32_t number = 1; lines; number++) {
        char *line = strsep(&lines, "\n");
        line[strcspn(line, "#")] = '\0';
        while (line) {
            if (parse_line(scenario, strsep(&line, ";"), err) != 0)
                return error_locate(err, (struct place){"scenario", number});
        }
    }
    return finish(scenario, err);
}

void scenario_free(struct scenario *scenario) {
    fleet_free(&scenario->fleet);
    free(scenario->faults);
    arena_free(&scenario->arena);
}
