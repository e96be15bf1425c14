/* schema.c: `relight schema`, which describes every key of a plan. */
#include <stdlib.h>

#include "adapters/table.h"
#include "cli/command.h"
#include "cli/output.h"
#include "plan/catalogue.h"

enum format { FORMAT_JSON, FORMAT_MARKDOWN };

static const char *const formats[] = {"json", "md", NULL};

static int run(const struct options *options, struct error *err) {
    (void)err;
    struct catalogue *catalogue = memory_new(1, sizeof *catalogue);
    struct text page = {0};
    catalogue_build(catalogue, adapters_all());
    if (options->choices[FLAG_FORMAT] == FORMAT_MARKDOWN)
        plan_add_reference(&page, catalogue);
    else
        plan_add_schema(&page, catalogue);
    output_bytes(page.bytes, page.length);
    text_free(&page);
    free(catalogue);
    return EXIT_DONE;
}

const struct command schema_command = {
    .name = "schema",
    .summary = "Describe every key of a plan.",
    .details = "Writes the plan's JSON Schema, which gives editors completion; or, with --format "
               "md, the reference page.",
    .example = "relight schema > plan.schema.json",
    .formats = formats,
    .flags = FLAG_BIT(FLAG_FORMAT),
    .run = run,
};
