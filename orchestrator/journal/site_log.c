#include "journal/site_log.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "journal/records.h"
#include "model/names.h"
#include "model/site.h"

enum { LOG_BYTES_MAX = 512 << 20 };

static const char *const event_names[] = {"site_started",  EVENT_RUN_RESUMED, "fleet",
                                          "fleet_waiting", "fleet_started",   "fleet_ended",
                                          "act",           "run_ended",       NULL};

#define AT(member) offsetof(struct site_entry, member)
static const struct field common[] = {
    {"time", FIELD_TIME, FIELD_REQUIRED, AT(time_ms), NULL},
    {"fleet", FIELD_TEXT, 0, AT(fleet), NULL},
    {"reason", FIELD_TEXT, 0, AT(reason), NULL},
};
static const struct field started[] = {
    {"run", FIELD_TEXT, FIELD_REQUIRED, AT(header.run_id), NULL},
    {"plan", FIELD_TEXT, FIELD_REQUIRED, AT(header.plan_name), NULL},
    {"mode", FIELD_CHOICE, FIELD_REQUIRED, AT(header.mode), run_mode_names},
    {"only_stopped", FIELD_BOOL, FIELD_SPARSE, AT(header.only_stopped), NULL},
    {"started_before", FIELD_TIME, FIELD_SPARSE, AT(header.started_before_ms), NULL},
    {"command_digest", FIELD_TEXT, 0, AT(header.command_digest), NULL},
};
static const struct field order[] = {
    {"plan_path", FIELD_TEXT, FIELD_REQUIRED, AT(order.plan_path), NULL},
    {"state_dir", FIELD_TEXT, FIELD_REQUIRED, AT(order.state_dir), NULL},
    {"needs", FIELD_TEXT_LIST, 0, AT(order.needs), NULL},
    {"chosen", FIELD_BOOL, FIELD_REQUIRED, AT(order.is_chosen), NULL},
    {"selected", FIELD_TEXT_LIST, 0, AT(order.selected), NULL},
    {"hosts", FIELD_TEXT_LIST, 0, AT(order.hosts), NULL},
    {"excluded", FIELD_TEXT_LIST, 0, AT(order.excluded), NULL},
    {"cells", FIELD_TEXT_LIST, 0, AT(order.cells), NULL},
    {"labels", FIELD_TEXT_LIST, 0, AT(order.labels), NULL},
    {"broken", FIELD_TEXT_LIST, 0, AT(order.broken), NULL},
    {"waivers", FIELD_TEXT_LIST, 0, AT(order.waivers), NULL},
};
static const struct field begun[] = {{"run", FIELD_TEXT, FIELD_REQUIRED, AT(run_id), NULL}};
static const struct field ended[] = {
    {"outcome", FIELD_CHOICE, FIELD_REQUIRED, AT(outcome), run_outcome_names}};
static const struct field act[] = {
    {"act", FIELD_CHOICE, FIELD_REQUIRED, AT(act.kind), act_kind_names},
    {"who", FIELD_TEXT, 0, AT(act.who), NULL},
    {"subject", FIELD_TEXT, 0, AT(act.subject), NULL},
    {"until", FIELD_TIME, FIELD_SPARSE, AT(act.until_ms), NULL},
};

static const struct fields own_fields[SITE_EVENT_COUNT] = {
    [SITE_STARTED] = FIELDS(started),
    [SITE_FLEET] = FIELDS(order),
    [SITE_FLEET_STARTED] = FIELDS(begun),
    [SITE_FLEET_ENDED] = FIELDS(ended),
    [SITE_ACT] = FIELDS(act),
    [SITE_ENDED] = FIELDS(ended),
};

static bool has_controller(enum site_event event) { return event <= SITE_RESUMED; }

void site_entry_encode(struct text *out, const struct site_entry *entry) {
    record_begin(out, entry->time_ms, event_names[entry->event]);
    if (entry->event == SITE_STARTED) record_add_real(out, "format", JOURNAL_FORMAT);
    record_add_text(out, "fleet", entry->fleet);
    fields_encode(out, own_fields[entry->event], entry);
    if (has_controller(entry->event)) {
        fields_encode(out, journal_controller_fields, &entry->controller);
        fields_encode(out, resumption_fields, &entry->controller);
    } else {
        record_add_text(out, "reason", entry->reason);
    }
    record_end(out);
}

static bool decode(const json_t *record, struct site_entry *entry, struct arena *arena) {
    const char *bad = NULL;
    if (fields_decode(record, (struct fields)FIELDS(common), entry, arena, &bad) != DECODED ||
        fields_decode(record, own_fields[entry->event], entry, arena, &bad) != DECODED)
        return false;
    if (!has_controller(entry->event)) return true;
    struct journal_controller *controller = &entry->controller;
    *controller = (struct journal_controller){entry->time_ms, .operator_name = "", .machine = "",
                                              .plan_path = "", .plan_digest = ""};
    return fields_decode(record, journal_controller_fields, controller, arena, &bad) == DECODED &&
           fields_decode(record, resumption_fields, controller, arena, &bad) == DECODED;
}

static struct logged_fleet *find(const struct site_log *log, const char *name) {
    for (size_t i = 0; i < log->fleet_count; i++)
        if (text_equal(log->fleets[i].name, name)) return &log->fleets[i];
    return NULL;
}

const struct logged_fleet *site_log_fleet(const struct site_log *log, const char *name) {
    return find(log, name);
}

static void take_order(struct site_log *log, const struct site_entry *entry) {
    struct logged_fleet *fleet = find(log, entry->fleet);
    if (!fleet) {
        log->fleets =
            memory_grow(log->fleets, &log->fleet_capacity, log->fleet_count + 1, sizeof *fleet);
        fleet = &log->fleets[log->fleet_count++];
        *fleet = (struct logged_fleet){.name = entry->fleet, .stage = SITE_FLEET};
    }
    fleet->order = entry->order;
}

static void take_act(struct site_log *log, const struct site_entry *entry) {
    struct logged_fleet *fleet = find(log, entry->fleet);
    const enum act_kind kind = entry->act.kind;
    log->is_aborted |= kind == ACT_ABORT && !fleet;
    if (kind != ACT_PAUSE && kind != ACT_RESUME) return;
    *(fleet ? &fleet->is_paused : &log->is_paused) = kind == ACT_PAUSE;
    for (size_t i = 0; i < log->fleet_count && !fleet && kind == ACT_RESUME; i++)
        log->fleets[i].is_paused = false;
}

static void take_stage(struct logged_fleet *fleet, const struct site_entry *entry) {
    fleet->stage = entry->event;
    fleet->stage_ms = entry->time_ms;
    fleet->reason = entry->reason;
    if (entry->event == SITE_FLEET_STARTED) fleet->run_id = entry->run_id;
    if (entry->event == SITE_FLEET_ENDED) fleet->outcome = entry->outcome;
}

static void apply(struct site_log *log, const struct site_entry *entry) {
    if (entry->event != SITE_ACT || entry->act.kind != ACT_NOTE)
        log->last_ms = ms_max(log->last_ms, entry->time_ms);
    if (entry->event == SITE_STARTED) {
        log->header = entry->header;
        log->first = entry->controller;
    }
    if (has_controller(entry->event)) {
        log->controller = entry->controller;
        log->is_aborted |= entry->controller.aborts;
        log->has_ended = false;
    } else if (entry->event == SITE_FLEET) {
        take_order(log, entry);
    } else if (entry->event == SITE_ACT) {
        take_act(log, entry);
    } else if (entry->event == SITE_ENDED) {
        log->has_ended = true;
        log->outcome = entry->outcome;
        log->end_reason = entry->reason;
    } else {
        take_stage(find(log, entry->fleet), entry);
    }
}

/* A run's id becomes part of a path. */
static bool fits(const struct site_log *log, const struct site_entry *entry) {
    if ((entry->event == SITE_STARTED) != (log->entry_count == 0)) return false;
    if (entry->event == SITE_FLEET)
        return entry->fleet && !strchr(entry->fleet, '/') &&
               (log->fleet_count < FLEETS_MAX || find(log, entry->fleet));
    if (entry->event == SITE_FLEET_STARTED && strchr(entry->run_id, '/')) return false;
    const bool is_of_fleet = entry->event > SITE_FLEET && entry->event < SITE_ACT;
    return entry->fleet ? find(log, entry->fleet) != NULL : !is_of_fleet;
}

/* An event of a later release is passed over. Returns false for damage. */
static bool take_line(struct site_log *log, const char *line, size_t length) {
    json_t *record = record_parse(line, length);
    const char *name = json_string_value(json_object_get(record, "event"));
    const int event = name ? name_index(event_names, name) : -1;
    struct site_entry entry;
    memset(&entry, 0, sizeof entry);
    entry.event = (enum site_event)(event < 0 ? 0 : event);
    const bool is_taken = event >= 0 && decode(record, &entry, &log->arena) && fits(log, &entry);
    const bool is_sound = is_taken || (name && event < 0 && log->entry_count > 0);
    json_decref(record);
    if (!is_taken) return is_sound;
    log->entries =
        memory_grow(log->entries, &log->entry_capacity, log->entry_count + 1, sizeof entry);
    log->entries[log->entry_count++] = entry;
    apply(log, &entry);
    return true;
}

void site_log_add(struct site_log *log, const struct site_entry *entry, struct text *out) {
    const size_t start = out->length;
    site_entry_encode(out, entry);
    REQUIRE(take_line(log, out->bytes + start, out->length - start - 1));
}

static int refuse_damage(const char *path, const struct text *whole, size_t at, struct error *err) {
    uint32_t line = 1;
    for (size_t i = 0; i < at && i < whole->length; i++) line += whole->bytes[i] == '\n';
    return error_at(err, (struct place){path, line},
                    line > 1 ? "`relight abort PLAN` closes the run all the same"
                             : "move the file out of that folder, and resume or abort each fleet "
                               "by its own plan",
                    "the site's journal is damaged here");
}

int site_log_read(struct site_log *log, const char *path, bool salvages, struct error *err) {
    struct text whole = {0};
    int rc = file_read(path, LOG_BYTES_MAX, &whole, err);
    while (rc == 0 && log->bytes_read < whole.length) {
        const char *line = whole.bytes + log->bytes_read;
        const char *end = memchr(line, '\n', whole.length - log->bytes_read);
        if (!end) break;
        if (take_line(log, line, (size_t)(end - line)) || (salvages && log->entry_count > 0)) {
            log->bytes_read += (size_t)(end + 1 - line);
        } else {
            rc = refuse_damage(path, &whole, log->bytes_read, err);
        }
    }
    if (rc == 0 && log->entry_count == 0) rc = refuse_damage(path, &whole, 0, err);
    text_free(&whole);
    return rc;
}

void site_log_free(struct site_log *log) {
    free(log->entries);
    free(log->fleets);
    arena_free(&log->arena);
    *log = (struct site_log){0};
}
