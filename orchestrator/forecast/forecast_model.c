#include "forecast/forecast_model.h"

#include <stdarg.h>

#include "base/text.h"

void forecast_model_begin(struct forecast_model *assumed, const struct engine_settings *settings,
                          const struct run_setup *setup) {
    *assumed = (struct forecast_model){
        .settings = settings, .setup = setup, .model = fleet_model_default()};
    assumed->hosts = arena_new(&assumed->arena, setup->fleet->host_count, sizeof *assumed->hosts);
    assumed->model.hosts = assumed->hosts;
    assumed->model.faults = assumed->faults;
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
    if (assumed->model.fault_count < FORECAST_MODEL_FAULTS_MAX)
        assumed->faults[assumed->model.fault_count++] = fault;
}

void forecast_model_free(struct forecast_model *assumed) { arena_free(&assumed->arena); }
