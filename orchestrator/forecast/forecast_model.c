#include "forecast/forecast_model.h"

#include <stdarg.h>

#include "base/text.h"

void forecast_model_begin(struct forecast_model *forecast_model,
                          const struct engine_settings *settings, const struct run_setup *setup) {
    *forecast_model = (struct forecast_model){
        .settings = settings, .setup = setup, .model = fleet_model_default()};
    forecast_model->hosts =
        arena_new(&forecast_model->arena, setup->fleet->host_count, sizeof *forecast_model->hosts);
    forecast_model->model.hosts = forecast_model->hosts;
    forecast_model->model.faults = forecast_model->faults;
}

void forecast_model_assume(struct forecast_model *forecast_model, const char *format, ...) {
    REQUIRE(forecast_model->assumption_count < ASSUMPTIONS_MAX);
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&line, format, arguments);
    va_end(arguments);
    forecast_model->assumptions[forecast_model->assumption_count++] =
        arena_text(&forecast_model->arena, text_string(&line));
    text_free(&line);
}

void forecast_model_add_fault(struct forecast_model *forecast_model, struct fault fault) {
    fault.duration_ms = FORECAST_MODEL_SPAN_MS;
    if (forecast_model->model.fault_count < FORECAST_MODEL_FAULTS_MAX)
        forecast_model->faults[forecast_model->model.fault_count++] = fault;
}

void forecast_model_free(struct forecast_model *forecast_model) {
    arena_free(&forecast_model->arena);
}
