/* exporter.h: reads threads and descriptors from the metrics pages of well-known exporters. */
#pragma once

#include "observe/gauge.h"

/* group picks one of process-exporter's groups, and may be NULL. */
void exporter_read(enum exporter_preset preset, const char *group, struct span page,
                   struct gauge gauges[RESOURCE_COUNT]);
/* Notes the limit that a count of threads implies, by the runtime that names it so. */
void exporter_note_runtime(const char *metric, double threads, struct gauge *gauge);
