/* proc_family.h: the processes of one service, as proc_script reports them. Pure. */
#pragma once

#include "observe/span.h"

/* A figure that the report lacks is NaN, and a limit that is not set is INFINITY. */
struct process {
    struct span pid;
    struct span name;
    struct span parent_pid;
    double uid;
    double threads;
    double size_kb; /* One that has ended has none. */
    double fds;
    double maps;
    double max_user_threads;
    double max_fds;
    double max_size_bytes;
    double max_stack_bytes;
};

/* The main process comes first. */
struct family {
    struct process *processes;
    size_t count;
};

/* Borrows from the sections family, fds and maps of a report. Free processes afterwards. */
struct family family_read(struct span lines, struct span fds, struct span maps);
/* The name of the container client that is all that the family runs, or NULL. */
const char *family_container_client(struct family family);
