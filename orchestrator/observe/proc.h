/* proc.h: the threads and descriptors of a service's processes, against every limit of Linux's.
 * proc_script copies the kernel's files in one go, and all the arithmetic is done here. Pure. */
#pragma once

#include "observe/gauge.h"
#include "observe/symptom_history.h"

/* Adds the script, for `sh -s -- ROOT HOW TARGET`. HOW is unit, user-unit, pidfile or pid. */
void proc_script(struct text *out);
/* report is what the script printed. Of a limit that each process has to itself, the one that
 * is nearest to min_free speaks for all. */
void proc_read(struct span report, struct amount min_free, struct gauge gauges[RESOURCE_COUNT],
               struct cpu_counters *cpu);

/* From /proc/PID/stat, whatever the process's name holds. */
struct proc_stat {
    char state;
    double threads;
    double cpu_seconds;
    double start_seconds; /* Since the boot. */
};

bool proc_parse_stat(struct span text, struct proc_stat *stat);
/* The first number after label at the start of a line, as in status, limits and cpu.stat. */
bool proc_parse_field(struct span text, const char *label, double *value);
