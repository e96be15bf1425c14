/* child.h: a command that runs beside us. It and all that it starts end when we do, however we
 * end; relight alone would outlive us, as it does its terminal. */
#pragma once

#include "base/text.h"
#include "drill/spawn.h"

enum child_output {
    OUTPUT_DIRECT, /* It writes to our stdout and stderr itself, and so can draw on a terminal. */
    OUTPUT_COPIED, /* What it writes is kept, and copied to our stdout. */
    OUTPUT_KEPT,
};

/* A zeroed child has ended. */
struct child {
    pid_t keeper; /* Leads its process group. 0 once it has ended. */
    int pipe;     /* 0 for none. */
    enum child_output output;
    int status;
    struct text said;
};

/* Ends and replaces whatever *child ran before. */
int child_start(struct child *child, const char *const *arguments, enum child_output output,
                struct error *err);
/* Takes what it has written. Never blocks. Once it is false, status and said are complete. */
bool child_is_running(struct child *child);
/* Kills it if it runs, and leaves it zeroed. */
void child_free(struct child *child);
