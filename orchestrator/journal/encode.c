#include "journal/encode.h"

#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "journal/records.h"
#include "model/names.h"

static void add_labels(struct text *out, struct pairs labels, const struct name_table *left_out) {
    bool is_open = false;
    for (size_t index = 0; index < labels.count; index++) {
        if (name_table_get(left_out, labels.items[index].name, NULL)) continue;
        text_add(out, is_open ? "," : ",\"labels\":{");
        is_open = true;
        escape_add_quoted(out, ESCAPE_JSON, labels.items[index].name);
        text_add_char(out, ':');
        escape_add_quoted(out, ESCAPE_JSON, labels.items[index].value);
    }
    if (is_open) text_add_char(out, '}');
}

/* Each alias is a record of its own, right after its host's. */
static void encode_aliases(struct text *out, const struct journal_header *header,
                           const struct host *host, const struct name_table *left_out) {
    for (uint32_t index = 0; index < host->alias_count; index++) {
        const struct host_entry entry = fleet_entry(header->setup.fleet, &host->aliases[index]);
        record_begin(out, header->controller.time_ms, EVENT_ALIAS);
        fields_encode(out, host_entry_fields, &entry);
        record_add_text(out, "of", host->name);
        add_labels(out, entry.labels, left_out);
        record_end(out);
    }
}

static void encode_host(struct text *out, const struct journal_header *header, host_id id,
                        const struct name_table *left_out) {
    const struct fleet *fleet = header->setup.fleet;
    const struct host *host = &fleet->hosts[id];
    const struct host_entry entry = fleet_entry(fleet, host);
    record_begin(out, header->controller.time_ms, EVENT_HOST);
    fields_encode(out, host_entry_fields, &entry);
    fields_encode(out, run_host_fields, &header->setup.hosts[id]);
    add_labels(out, host->labels, left_out);
    record_end(out);
    encode_aliases(out, header, host, left_out);
}

void journal_encode_header(struct text *out, const struct journal_header *header) {
    const struct fleet *fleet = header->setup.fleet;
    struct header_counts counts = {fleet->host_count, fleet->cell_count};
    record_begin(out, header->controller.time_ms, EVENT_RUN_STARTED);
    record_add_real(out, "format", JOURNAL_FORMAT);
    fields_encode(out, journal_header_fields, header);
    if (fleet->origin) record_add_text(out, "origin", fleet->origin);
    fields_encode(out, header_counts_fields, &counts);
    fields_encode(out, journal_controller_fields, &header->controller);
    record_end(out);
    struct name_table left_out = {0};
    for (size_t index = 0; index < header->labels_left_out.count; index++)
        name_table_put(&left_out, header->labels_left_out.items[index], 0);
    for (host_id host = 0; host < fleet->host_count; host++)
        encode_host(out, header, host, &left_out);
    name_table_free(&left_out);
    for (cell_id cell = 0; cell < fleet->cell_count; cell++) {
        record_begin(out, header->controller.time_ms, EVENT_CELL);
        record_add_text(out, "cell", fleet->cells[cell].name);
        fields_encode(out, run_cell_fields, &header->setup.cells[cell]);
        record_end(out);
    }
}

void journal_encode_controller(struct text *out, const struct journal_controller *controller) {
    record_begin(out, controller->time_ms, EVENT_RUN_RESUMED);
    fields_encode(out, journal_controller_fields, controller);
    fields_encode(out, resumption_fields, controller);
    record_end(out);
}

void journal_encode_forecast(struct text *out, const struct journal_forecast *forecast) {
    record_begin(out, forecast->time_ms, EVENT_FORECAST);
    fields_encode(out, journal_forecast_fields, forecast);
    text_add(out, ",\"done_fraction\":[");
    for (size_t step = 0; step < forecast->step_count; step++) {
        double fraction = forecast->done_fraction[step];
        text_add_format(out, "%s%.4g", step > 0 ? "," : "", isfinite(fraction) ? fraction : 0);
    }
    text_add_char(out, ']');
    record_end(out);
}

void journal_encode_fact(struct text *out, const struct fleet *fleet, const struct fact *fact) {
    record_begin(out, fact->time_ms, fact_kind_names[fact->kind]);
    if (fact->host != NO_HOST) record_add_text(out, "host", fleet->hosts[fact->host].name);
    if (fact->cell != NO_CELL) record_add_text(out, "cell", fleet->cells[fact->cell].name);
    fields_encode(out, fact_records[fact->kind].fields, fact);
    record_add_text(out, "reason", fact->reason);
    record_end(out);
}
