#include "observe/start_time.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

enum { NOISE_SECONDS = 2, TIME_BYTES_MAX = 48 };

/* September 2001, when epoch seconds reached ten digits. Less is a counter or a process id. */
#define EARLIEST_MS 1e12
#define ROUNDING_SECONDS 0.002

static double parse_date(struct span text) {
    char date[TIME_BYTES_MAX];
    struct error unused;
    struct tm fields = {0};
    int64_t time_ms = 0;
    if (text.length >= sizeof date) return NAN;
    text_format(date, sizeof date, "%.*s", SPAN_SHOWN(text));
    if (time_parse(date, &time_ms, &unused) == 0) return (double)time_ms;
    const char *end = strptime(date, "%a %b %d %H:%M:%S %Y", &fields);
    return end && *end == '\0' ? (double)timegm(&fields) * MS_PER_SECOND : NAN;
}

bool start_time_parse(struct span text, double *time_ms) {
    static const double ms_per_unit[] = {1e3, 1, 1e-3, 1e-6};
    double number = 0;
    if (!span_number(text, &number)) number = parse_date(text);
    for (size_t i = 0; i < COUNT_OF(ms_per_unit); i++) {
        *time_ms = number * ms_per_unit[i];
        if (*time_ms >= EARLIEST_MS && *time_ms < 10 * EARLIEST_MS) return true;
    }
    return false;
}

enum start_step start_time_step(struct span before, struct span now) {
    double before_ms = 0;
    double now_ms = 0;
    if (!start_time_parse(before, &before_ms) || !start_time_parse(now, &now_ms))
        return START_OTHER;
    const double seconds = (now_ms - before_ms) / MS_PER_SECOND;
    const double whole = fabs(round(seconds));
    if (whole >= 1 && whole <= NOISE_SECONDS && fabs(fabs(seconds) - whole) < ROUNDING_SECONDS)
        return START_WITHIN_NOISE;
    return seconds < 0 ? START_EARLIER : START_OTHER;
}

bool metric_is_start_time(const char *metric) {
    return metric && (strstr(metric, "start_time_seconds") || strstr(metric, "boot_time_seconds"));
}
