/* notifier.h: adapters that tell people, or their alerting, about a run. What they report back is
 * only ever a warning: a run does not wait for them and never fails because of them. */
#pragma once

#include "model/adapter.h"

enum news_kind {
    NEWS_STARTED,
    NEWS_RESUMED,
    NEWS_PAUSED,
    NEWS_CELL_DONE,
    NEWS_HOST_FAILED,
    NEWS_NOTE,
    NEWS_HALTED, /* Or interrupted: either way it waits for an operator. */
    NEWS_ENDED,
    NEWS_KIND_COUNT,
};

extern const char *const news_kind_names[];

/* Valid only during the call. */
struct news {
    enum news_kind kind;
    int64_t time_ms;
    const char *text;    /* A paragraph for people. */
    const char *outcome; /* These three are "" where they do not apply. */
    const char *host;
    const char *cell;
};

/* The run that a notifier serves. It outlives the notifier. */
struct notifier_run {
    const struct adapter_context *around;
    const char *id;
    bool is_resumed; /* An earlier controller may have left things behind. */
    void (*warn)(void *context, const char *problem);
    void *context;
};

void notifier_warn(const struct notifier_run *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* How long a run that has ended waits for its notifiers. */
enum { NOTIFIER_PATIENCE_MS = 8000 };

/* Which of a host's alerts the run accounts for. */
enum cover {
    COVER_NONE,
    COVER_IN_FLIGHT,
    COVER_AFTERMATH, /* It is done, but alerts over the last minutes still see its restart. */
};

/* tell and cover may be NULL. */
struct notifier_ops {
    void *(*open)(const void *config, const struct notifier_run *run);
    void (*tell)(void *self, const struct news *news);
    void (*cover)(void *self, host_id host, enum cover cover);
    /* A few times a second. is_closing: undo whatever would outlast the run. */
    void (*tick)(void *self, int64_t now_ms, bool is_closing);
    /* Whether it has a call outstanding or still to make. */
    bool (*is_busy)(const void *self);
    /* Only when no call is outstanding. */
    void (*close)(void *self);
};
