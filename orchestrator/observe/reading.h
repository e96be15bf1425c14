/* reading.h: from the bytes of a reply to the value that a reading names. Pure.
 * Each function returns false, with *problem set, when the value is unknown: missing, null, empty,
 * NaN, ambiguous or garbled. Selectors and bounds are taken as written: fill in {{names}} first. */
#pragma once

#include "base/text.h"
#include "model/call.h"
#include "model/observation.h"
#include "observe/problem.h"
#include "observe/span.h"

/* One reply, for any number of readings. */
struct reply_page {
    struct span text;
    enum { JSON_UNCHECKED, JSON_SOUND, JSON_UNSOUND } json;
    size_t json_fault;
    struct text recoded; /* Holds text when the reply was not plain UTF-8 with \n line ends. */
    struct text scratch;
};

/* Borrows the bytes, which have a NUL after them. */
struct reply_page document_open(const char *bytes, size_t length);
void document_close(struct reply_page *document);

/* Refuses a malformed pointer, metric, regex or jq program, at the reading's place. */
int reading_check(const struct reading *reading, struct error *err);

/* *value is trimmed, and valid until the document's next use. A JSON string comes without its
 * quotes; any other JSON value, an array or object too, comes as written. */
bool reading_text(const struct reading *reading, struct reply_page *document, struct span *value,
                  struct problem *problem);
/* A finite number. */
bool reading_number(const struct reading *reading, struct reply_page *document, double *number,
                    struct problem *problem);
/* Visits each name of a list: the items of a JSON array, the keys of a JSON object, each match of a
 * regex, or words parted by white space or commas. An empty list is known, and visits nothing. */
bool reading_names(const struct reading *reading, struct reply_page *document, span_fn *visit,
                   void *context, struct problem *problem);
/* False with neither selector nor bounds: then any reply passes. */
bool reading_takes_value(const struct reading *reading, const struct bounds *bounds);
/* For a probe or a guard. */
enum verdict reading_judge(const struct reading *reading, const struct bounds *bounds,
                           struct reply_page *document, struct problem *problem);
/* Adds a short text that differs whenever the value does. An error page is no identity. */
bool reading_identity(const struct reading *reading, struct reply_page *document, struct text *out,
                      struct problem *problem);

/* subject names the value in *problem. */
enum verdict bounds_judge(const struct bounds *bounds, const char *subject, struct span value,
                          struct problem *problem);
