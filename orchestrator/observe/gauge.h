/* gauge.h: gathers what several sources say of one process's threads or descriptors, and finds the
 * limit that leaves the least room. A zeroed gauge is empty and ready. Pure. */
#pragma once

#include "model/observation.h"
#include "observe/reading.h"

/* Where sources disagree on the use, the later in this list is believed. */
enum use_source { USE_UNREAD, USE_OF_MACHINE, USE_FROM_EXPORTER, USE_FROM_KERNEL, USE_FROM_PLAN };

struct ceiling {
    bool is_set;
    double size;
    double room;
    uint64_t pool;
    char name[200];
};

struct gauge {
    const char *machine; /* As the plan states it, or NULL. */
    enum use_source source;
    double used;
    struct ceiling on_use;    /* The lowest limit on the process's use itself. */
    struct ceiling tightest;  /* Of the limits whose room came with them. */
    const char *default_name; /* A runtime's own limit, which a program may change; or NULL. */
    double default_size;
    bool is_unknown;
    struct problem problem;
};

/* `unlimited`, `max`, `infinity`, -1 and anything near 2^63 or over are INFINITY. */
bool limit_parse(struct span text, double *limit);

/* A live process has at least one of each, so less makes the gauge unknown. */
void gauge_use(struct gauge *gauge, enum use_source source, double used);
/* A limit on the use that some source gives. */
void gauge_cap(struct gauge *gauge, const char *name, double size);
/* Makes a cap of the runtime's own limit, if there is one. For plans that state no limit. */
void gauge_apply_default(struct gauge *gauge);
/* A limit of which taken is used up, by this process and perhaps others. */
void gauge_limit(struct gauge *gauge, const char *name, double size, double taken, uint64_t pool);
/* One limit unread may be the one that binds, so the whole gauge becomes unknown. */
void gauge_fail(struct gauge *gauge, const char *problem);
/* Its text is borrowed from the gauge. */
struct resource_use gauge_result(const struct gauge *gauge);

/* Of the binding limit; 100 with none. Only for a use that was read, as is the next. */
double resource_free_percent(const struct resource_use *use);
