/* fields.h: a record's fields, declared once and used both to write and to read it. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "model/keys.h"

enum field_type {
    FIELD_TEXT,      /* const char *; left out when NULL */
    FIELD_TEXT_LIST, /* struct text_list; left out when empty */
    FIELD_BOOL,      /* bool */
    FIELD_SHORT,     /* uint16_t */
    FIELD_COUNT,     /* uint32_t */
    FIELD_MS,        /* int64_t */
    FIELD_TIME,      /* int64_t, written as RFC 3339 */
    FIELD_REAL,      /* double; NaN is null, and the infinities are "inf" and "-inf" */
    FIELD_SEED,      /* uint64_t, written in hex because JSON numbers lose its low bits */
    FIELD_CHOICE,    /* an enum, written as its name */
};

enum field_flag {
    FIELD_REQUIRED = 1 << 0,
    FIELD_SPARSE = 1 << 1,     /* Left out when zero. */
    FIELD_OPEN_ENDED = 1 << 2, /* A choice that later releases may add to without a new format. */
};

struct field {
    const char *name;
    enum field_type type;
    unsigned flags;
    size_t offset;
    const char *const *choices;
};

struct fields LIST_OF(struct field);

enum decoding {
    DECODED,
    DECODED_UNKNOWN, /* From a later release, and safe to pass over. */
    DECODED_DAMAGED,
};

/* Adds ,"name":value for each field of the struct. */
void fields_encode(struct text *out, struct fields fields, const void *source);
/* Absent fields are left as they were. Text is copied into arena. On damage, *bad is the field. */
enum decoding fields_decode(const json_t *record, struct fields fields, void *target,
                            struct arena *arena, const char **bad);

/* Adds {"time":…,"event":… and, to close it, }\n. */
void record_begin(struct text *out, int64_t time_ms, const char *event);
void record_end(struct text *out);
/* Each adds ,"name":value. A NULL value adds nothing. */
void record_add_text(struct text *out, const char *name, const char *value);
void record_add_real(struct text *out, const char *name, double value);
void record_add_list(struct text *out, const char *name, struct text_list list);
/* The object on this line, or NULL when it holds anything else. */
json_t *record_parse(const char *line, size_t length);

/* Initialises a struct fields from an array. */
#define FIELDS(table) \
    { (table), COUNT_OF(table) }
