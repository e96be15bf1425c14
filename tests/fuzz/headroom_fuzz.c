/* Copies of /proc and cgroup files, or an exporter's page. No figure that is believed is NaN. */
#include <math.h>

#include "observe/exporter.h"
#include "observe/proc.h"
#include "tests/fuzz/target.h"

static void check_gauges(const struct gauge gauges[RESOURCE_COUNT]) {
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct resource_use use = gauge_result(&gauges[resource]);
        if (use.verdict != VERDICT_PASS) continue;
        inputs_understood++;
        REQUIRE(isfinite(use.used) && use.used >= 1);
        REQUIRE(!isnan(resource_free_percent(&use)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = input_copy(data, size);
    struct span report = {text, size};
    struct gauge gauges[RESOURCE_COUNT] = {0};
    struct cpu_counters cpu = {0};
    proc_read(report, (struct amount){.value = 10, .is_percent = size % 2}, gauges, &cpu);
    check_gauges(gauges);
    for (enum exporter_preset preset = 0; preset <= EXPORTER_NODE; preset++) {
        memset(gauges, 0, sizeof gauges);
        exporter_read(preset, size % 2 ? "edge" : NULL, report, gauges);
        check_gauges(gauges);
    }
    free(text);
    return 0;
}
