#include "journal/decode.h"

#include <stdlib.h>

#include "model/names.h"

static int refuse_field(struct error *err, const char *name) {
    return error_set(err, ERROR_INPUT, "", "its \"%s\" is missing or wrong", name);
}

static int take_fields(const json_t *record, struct fields fields, void *target,
                       struct arena *arena, struct error *err) {
    const char *bad = "";
    return fields_decode(record, fields, target, arena, &bad) == DECODED ? 0
                                                                         : refuse_field(err, bad);
}

static const char *text_at(const json_t *record, const char *name) {
    return json_string_value(json_object_get(record, name));
}

static int take_time(const json_t *record, int64_t *time_ms, struct error *err) {
    const char *time = text_at(record, "time");
    return time && time_parse(time, time_ms, err) == 0 ? 0 : refuse_field(err, "time");
}

static int take_controller(const json_t *record, struct journal_controller *controller,
                           struct arena *arena, struct error *err) {
    *controller = (struct journal_controller){
        .operator_name = "", .machine = "", .plan_path = "", .plan_digest = ""};
    if (take_time(record, &controller->time_ms, err) != 0) return -1;
    return take_fields(record, journal_controller_fields, controller, arena, err);
}

static int take_first(struct decoder *decoder, const json_t *record, struct error *err) {
    struct arena *arena = &decoder->lasting;
    if (take_fields(record, journal_header_fields, &decoder->header, arena, err) != 0 ||
        take_fields(record, header_counts_fields, &decoder->expected, arena, err) != 0 ||
        take_controller(record, &decoder->header.controller, arena, err) != 0) {
        return -1;
    }
    const char *origin = text_at(record, "origin");
    if (origin) decoder->fleet.origin = arena_text(arena, origin);
    decoder->has_first_record = true;
    return 0;
}

static int take_labels(json_t *labels, struct pairs *pairs, struct arena *arena,
                       struct error *err) {
    struct pair *items = arena_new(arena, json_object_size(labels) + 1, sizeof *items);
    const char *name = NULL;
    json_t *value = NULL;
    pairs->items = items;
    json_object_foreach(labels, name, value) {
        if (!json_is_string(value)) return refuse_field(err, "labels");
        items[pairs->count++] = (struct pair){name, json_string_value(value)};
    }
    return 0;
}

static int take_entry(struct decoder *decoder, const json_t *record, struct host_entry *entry,
                      struct error *err) {
    if (take_fields(record, host_entry_fields, entry, &decoder->passing, err) != 0) return -1;
    return take_labels(json_object_get(record, "labels"), &entry->labels, &decoder->passing, err);
}

static int take_alias(struct decoder *decoder, const json_t *record, struct error *err) {
    struct host_entry entry = {0};
    const char *name = text_at(record, "of");
    host_id host = name ? fleet_find_host(&decoder->fleet, name) : NO_HOST;
    if (host == NO_HOST) return refuse_field(err, "of");
    if (take_entry(decoder, record, &entry, err) != 0) return -1;
    return fleet_add_alias(&decoder->fleet, host, &entry, err);
}

static int take_host(struct decoder *decoder, const json_t *record, struct error *err) {
    struct fleet *fleet = &decoder->fleet;
    struct host_entry entry = {0};
    struct run_host host = {0};
    uint32_t cells_before = fleet->cell_count;
    if (take_entry(decoder, record, &entry, err) != 0 ||
        take_fields(record, run_host_fields, &host, &decoder->lasting, err) != 0) {
        return -1;
    }
    if (fleet_find_host(fleet, entry.name) != NO_HOST) return refuse_field(err, "host");
    if (fleet_add_known(fleet, &entry, err) != 0) return -1;
    decoder->hosts =
        memory_grow(decoder->hosts, &decoder->host_capacity, fleet->host_count, sizeof host);
    decoder->hosts[fleet->host_count - 1] = host;
    if (fleet->cell_count > cells_before) {
        decoder->cells = memory_grow(decoder->cells, &decoder->cell_capacity, fleet->cell_count,
                                     sizeof *decoder->cells);
        decoder->cells[cells_before] = (struct run_cell){0};
    }
    return 0;
}

static int take_cell(struct decoder *decoder, const json_t *record, struct error *err) {
    const char *name = text_at(record, "cell");
    cell_id cell = name ? fleet_find_cell(&decoder->fleet, name) : NO_CELL;
    if (cell == NO_CELL) return refuse_field(err, "cell");
    if (take_fields(record, run_cell_fields, &decoder->cells[cell], &decoder->passing, err) != 0) {
        return -1;
    }
    if (++decoder->cells_seen == decoder->expected.cells &&
        decoder->fleet.host_count == decoder->expected.hosts) {
        decoder_start(decoder);
    }
    return 0;
}

static int take_resumed(struct decoder *decoder, const json_t *record, struct error *err) {
    struct journal_controller controller;
    if (take_controller(record, &controller, &decoder->passing, err) != 0 ||
        take_fields(record, resumption_fields, &controller, &decoder->passing, err) != 0) {
        return -1;
    }
    if (decoder->visitor.resumed) decoder->visitor.resumed(decoder->visitor.context, &controller);
    return 0;
}

static int take_forecast(struct decoder *decoder, const json_t *record, struct error *err) {
    struct journal_forecast forecast = {0};
    if (take_time(record, &forecast.time_ms, err) != 0 ||
        take_fields(record, journal_forecast_fields, &forecast, &decoder->passing, err) != 0) {
        return -1;
    }
    const json_t *steps = json_object_get(record, "done_fraction");
    forecast.step_count = json_array_size(steps);
    float *fractions = arena_new(&decoder->passing, forecast.step_count + 1, sizeof *fractions);
    for (size_t step = 0; step < forecast.step_count; step++) {
        double fraction = json_number_value(json_array_get(steps, step));
        fractions[step] = fraction < 0 ? 0 : fraction > 1 ? 1 : (float)fraction;
    }
    forecast.done_fraction = fractions;
    if (decoder->visitor.forecast) decoder->visitor.forecast(decoder->visitor.context, &forecast);
    return 0;
}

static int take_subject(const struct fleet *fleet, const json_t *record, struct fact *fact,
                        struct error *err) {
    const char *host = text_at(record, "host");
    const char *cell = text_at(record, "cell");
    enum fact_subject subject = fact_subject(fact);
    fact->host = host ? fleet_find_host(fleet, host) : NO_HOST;
    if (fact->host != NO_HOST) {
        fact->cell = fleet->hosts[fact->host].cell;
        return 0;
    }
    if (host || subject == SUBJECT_HOST) return refuse_field(err, "host");
    fact->cell = cell ? fleet_find_cell(fleet, cell) : NO_CELL;
    if (fact->cell == NO_CELL && (cell || subject == SUBJECT_CELL))
        return refuse_field(err, "cell");
    return 0;
}

static int take_fact(struct decoder *decoder, const json_t *record, enum fact_kind kind,
                     struct error *err) {
    /* The sample is the union's largest member, so this zeroes all of them. */
    struct fact fact = {.kind = kind, .reason = text_at(record, "reason"), .sample = {0}};
    const char *bad = "";
    enum decoding decoding =
        fields_decode(record, fact_records[kind].fields, &fact, &decoder->passing, &bad);
    if (decoding == DECODED_UNKNOWN) return 0;
    if (decoding == DECODED_DAMAGED) return refuse_field(err, bad);
    if (take_time(record, &fact.time_ms, err) != 0) return -1;
    if (take_subject(&decoder->fleet, record, &fact, err) != 0) return -1;
    if (decoder->visitor.fact) decoder->visitor.fact(decoder->visitor.context, &fact);
    return 0;
}

bool decoder_is_roster(const json_t *record) {
    const char *event = text_at(record, "event");
    return text_equal(event, EVENT_HOST) || text_equal(event, EVENT_ALIAS) ||
           text_equal(event, EVENT_CELL);
}

int decoder_take(struct decoder *decoder, const json_t *record, struct error *err) {
    const char *event = text_at(record, "event");
    arena_reset(&decoder->passing);
    if (!event) return refuse_field(err, "event");
    bool is_first = text_equal(event, EVENT_RUN_STARTED);
    if (is_first == decoder->has_first_record ||
        (decoder->has_started && decoder_is_roster(record))) {
        return error_set(err, ERROR_INPUT, "", "a \"%s\" record cannot stand here", event);
    }
    if (is_first) return take_first(decoder, record, err);
    if (text_equal(event, EVENT_HOST)) return take_host(decoder, record, err);
    if (text_equal(event, EVENT_ALIAS)) return take_alias(decoder, record, err);
    if (text_equal(event, EVENT_CELL)) return take_cell(decoder, record, err);

    int kind = name_index(fact_kind_names, event);
    bool is_resumed = text_equal(event, EVENT_RUN_RESUMED);
    if (kind < 0 && !is_resumed && !text_equal(event, EVENT_FORECAST)) return 0;
    if (!decoder->has_started) {
        return error_set(err, ERROR_INPUT, "",
                         "the list of hosts and cells before it is not whole");
    }
    if (kind >= 0) return take_fact(decoder, record, (enum fact_kind)kind, err);
    return is_resumed ? take_resumed(decoder, record, err) : take_forecast(decoder, record, err);
}

void decoder_start(struct decoder *decoder) {
    REQUIRE(!decoder->has_started && decoder->fleet.host_count > 0);
    decoder->has_started = true;
    decoder->header.setup.fleet = &decoder->fleet;
    decoder->header.setup.hosts = decoder->hosts;
    decoder->header.setup.cells = decoder->cells;
    if (decoder->visitor.started) {
        decoder->visitor.started(decoder->visitor.context, &decoder->header);
    }
}

void decoder_free(struct decoder *decoder) {
    fleet_free(&decoder->fleet);
    free(decoder->hosts);
    free(decoder->cells);
    arena_free(&decoder->lasting);
    arena_free(&decoder->passing);
}
