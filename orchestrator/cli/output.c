#include "cli/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/units.h"
#include "base/utf8.h"
#include "live/clock.h"
#include "report/wrap.h"

static int stdout_failure;
static bool reader_is_gone;
static const struct run_address *plan_address;
static const char *fleet_name;

bool output_is_terminal(void) {
    return isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

bool output_has_colour(void) {
    const char *no_colour = getenv("NO_COLOR");
    return output_is_terminal() && !(no_colour && *no_colour);
}

void output_bytes(const char *bytes, size_t length) {
    if (fwrite(bytes, 1, length, stdout) == length && fflush(stdout) == 0) return;
    reader_is_gone = errno == EPIPE || errno == EIO || errno == ECONNRESET;
    if (!reader_is_gone) stdout_failure = errno;
}

bool output_reader_is_gone(void) { return reader_is_gone; }

int output_failure(void) { return stdout_failure; }

void output_set_address(const struct run_address *address) { plan_address = address; }

void output_set_fleet(const char *name) { fleet_name = name; }

const char *output_fleet(void) { return fleet_name; }

static void fill_in_plan(struct text *words) {
    if (!plan_address) return;
    char *unfilled = text_take(words);
    address_fill(words, plan_address, unfilled);
    free(unfilled);
}

void output_wrapped(FILE *stream, const char *lines) {
    struct text wrapped = {0};
    wrap_add(&wrapped, lines, wrap_columns(fileno(stream)));
    if (stream == stdout)
        output_bytes(text_string(&wrapped), wrapped.length);
    else
        (void)fputs(text_string(&wrapped), stream);
    text_free(&wrapped);
}

static void write_line(FILE *stream, const char *lead, const char *message) {
    struct text line = {0};
    text_add(&line, lead);
    escape_add(&line, ESCAPE_TERMINAL, message);
    text_add_char(&line, '\n');
    output_wrapped(stream, line.bytes);
    text_free(&line);
}

PRINTF_LIKE(4, 0)
static void write_formatted(FILE *stream, const char *lead, bool advises, const char *format,
                            va_list arguments) {
    struct text message = {0};
    text_add_format_list(&message, format, arguments);
    if (advises) fill_in_plan(&message);
    write_line(stream, lead, text_string(&message));
    text_free(&message);
}

void output_line(const char *format, ...) {
    struct text message = {0};
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&message, format, arguments);
    va_end(arguments);
    escape_add(&line, ESCAPE_TERMINAL, text_string(&message));
    text_add_char(&line, '\n');
    output_bytes(line.bytes, line.length);
    text_free(&line);
    text_free(&message);
}

void output_prose(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stdout, "", false, format, arguments);
    va_end(arguments);
}

void output_advice(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stdout, "", true, format, arguments);
    va_end(arguments);
}

void output_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stderr, "relight: warning: ", true, format, arguments);
    va_end(arguments);
}

json_t *output_string(const char *text) {
    if (!text) return json_null();
    if (utf8_is_valid(text, strlen(text))) return json_string(text);
    struct text visible = {0};
    escape_add(&visible, ESCAPE_TERMINAL, text);
    json_t *string = json_string(text_string(&visible));
    text_free(&visible);
    return string;
}

static int add_to_text(const char *bytes, size_t length, void *text) {
    text_add_bytes(text, bytes, length);
    return 0;
}

void output_event(const char *event, json_t *fields) {
    json_t *object =
        json_pack("{s:s, s:s}", "time", time_text(clock_wall_ms()).text, "event", event);
    if (fleet_name) json_object_set_new(object, "fleet", json_string(fleet_name));
    if (fields) json_object_update(object, fields);
    struct text line = {0};
    /* ASCII, so that no control character in a value reaches a terminal. */
    size_t style = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    REQUIRE(json_dump_callback(object, add_to_text, &line, style) == 0);
    text_add_char(&line, '\n');
    output_bytes(line.bytes, line.length);
    text_free(&line);
    json_decref(object);
    json_decref(fields);
}

void output_error(const struct error *err, bool as_json) {
    struct text remedy = {0};
    text_add(&remedy, err->remedy);
    fill_in_plan(&remedy);
    write_line(stderr, "relight: ", err->cause);
    if (remedy.length > 0) write_line(stderr, "  ", remedy.bytes);
    if (as_json)
        output_event("error", json_pack("{s:o, s:o}", "reason", output_string(err->cause), "remedy",
                                        output_string(text_string(&remedy))));
    text_free(&remedy);
}
