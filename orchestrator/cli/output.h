/* output.h: how commands write. A reader that has gone away is never an error. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "report/address.h"

/* Whether stdout is a terminal that can move its cursor; and whether it also wants colour. */
bool output_is_terminal(void);
bool output_has_colour(void);

/* From now on, "relight COMMAND PLAN" in advice, a warning or a remedy is shown ready to type.
 * Borrows address. */
void output_set_address(const struct run_address *address);

/* In a site: from now on each JSON event names this fleet, or with NULL none. Borrows name. */
void output_set_fleet(const char *name);
const char *output_fleet(void);

/* As output_prose, for a line that tells what to type next. */
void output_advice(const char *format, ...) PRINTF_LIKE(1, 2);
/* One line on stdout, made safe for a terminal and never wrapped: a row of a table. */
void output_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same for prose, or a warning on stderr. A terminal gets it wrapped to its width. */
void output_prose(const char *format, ...) PRINTF_LIKE(1, 2);
void output_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Lines that are already escaped, on stdout or stderr. A terminal gets them wrapped. */
void output_wrapped(FILE *stream, const char *lines);
/* Bytes on stdout as they are, for text that is already escaped. */
void output_bytes(const char *bytes, size_t length);
/* Whether a write has found that nobody reads stdout any more. */
bool output_reader_is_gone(void);
/* The errno with which stdout lost output that someone still wanted (a full disk), or 0. */
int output_failure(void);

/* A JSON string of any bytes; JSON null for NULL. */
json_t *output_string(const char *text);
/* Writes fields as one line, led by the time and the event. Takes the reference; fields may be
 * NULL. */
void output_event(const char *event, json_t *fields);
/* Cause and remedy on stderr; with as_json, an "error" event on stdout too. */
void output_error(const struct error *err, bool as_json);
