#include "forecast/forecast_model.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"

void forecast_model_begin(struct forecast_model *assumed, const struct engine_settings *settings,
                          const struct run_setup *setup) {
    *assumed = (struct forecast_model){
        .settings = settings, .setup = setup, .model = fleet_model_default()};
    assumed->hosts = arena_new(&assumed->arena, setup->fleet->host_count, sizeof *assumed->hosts);
    assumed->model.hosts = assumed->hosts;
}

void forecast_model_assume(struct forecast_model *assumed, const char *format, ...) {
    REQUIRE(assumed->assumption_count < ASSUMPTIONS_MAX);
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&line, format, arguments);
    va_end(arguments);
    assumed->assumptions[assumed->assumption_count++] =
        arena_text(&assumed->arena, text_string(&line));
    text_free(&line);
}

void forecast_model_add_fault(struct forecast_model *assumed, struct fault fault) {
    fault.duration_ms = FORECAST_MODEL_SPAN_MS;
    assumed->faults = memory_grow(assumed->faults, &assumed->fault_capacity,
                                  assumed->model.fault_count + 1, sizeof fault);
    assumed->model.faults = assumed->faults;

    assumed->faults[assumed->model.fault_count++] = fault;
}

void forecast_model_assume_outage(struct forecast_model *assumed) {
    uint32_t count = 0;
    for (host_id host = 0; assumed->assumed_down && host < assumed->setup->fleet->host_count;
         host++) {
        if (!assumed->assumed_down[host]) continue;
        assumed->hosts[host].ailment = AILMENT_STOPPED;
        count++;
    }
    if (count > 0)
        forecast_model_assume(assumed, "but %u host%s stopped (--assume-down)", count,
                              count == 1 ? " has" : "s have");
}

void forecast_model_free(struct forecast_model *assumed) {
    free(assumed->faults);
    arena_free(&assumed->arena);
}
