/* finding.h: what a review of a plan turns up, one line a protection. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/memory.h"

enum finding_level {
    FINDING_OK,
    FINDING_WITHOUT, /* The plan goes without this protection. */
    FINDING_WARNING, /* It may do harm, or it could not be verified. */
    FINDING_FAULT,   /* It cannot work. */
};

struct finding {
    enum finding_level level;
    const char *topic;
    struct place place; /* Its file is NULL when it is about no one line. */
    const char *text;
    const char *remedy; /* May be NULL. */
};

/* A zeroed list is empty and ready. */
struct findings {
    struct finding *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

#define NOWHERE ((struct place){0})

/* Borrows topic and copies the rest. */
void findings_add(struct findings *findings, enum finding_level level, const char *topic,
                  struct place place, const char *format, ...) PRINTF_LIKE(5, 6);
/* Says what to do about the finding added last. */
void findings_advise(struct findings *findings, const char *format, ...) PRINTF_LIKE(2, 3);
void findings_add_error(struct findings *findings, const char *topic, const struct error *err);
/* Keeps the first of those that say the same. */
void findings_drop_repeats(struct findings *findings);
size_t findings_count(const struct findings *findings, enum finding_level level);
/* Returns -1 with the first fault in *err, or 0 when there is none. */
int findings_refuse(const struct findings *findings, struct error *err);
void findings_free(struct findings *findings);
