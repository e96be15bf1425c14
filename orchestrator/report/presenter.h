/* presenter.h: shows a run as its records arrive.
 * The terminal's modes and cursor are never changed, so even a kill leaves it sane. */
#pragma once

#include "report/closing.h"
#include "report/view.h"

enum presenter_form {
    PRESENT_VIEW,  /* Redrawn in place, on a terminal. */
    PRESENT_LINES, /* Timestamped lines. */
    PRESENT_JSON,
};

struct presenter_options {
    enum presenter_form form;
    bool has_colour;
    /* The records begin with the run's past: fold but do not show them until presenter_catch_up. */
    bool starts_in_past;
    struct run_address address; /* Borrowed. */
    /* Takes the output, a whole line or frame at a time. */
    void (*write)(void *context, const char *bytes, size_t length);
    void *write_context;
    /* In a site: the fleet's name, which leads each line, and the view that has its events. */
    const char *fleet;
    struct view *shared_view;
};

enum { PRESENTER_TICK_MS = 250 };

struct presenter;

struct presenter *presenter_new(const struct presenter_options *options);
/* The header given to it must outlive the presenter. */
struct journal_visitor presenter_visitor(struct presenter *presenter);
/* The past has been replayed: show what follows. */
void presenter_catch_up(struct presenter *presenter);
/* Call every PRESENTER_TICK_MS: redraws, and follows a resize of stdout. */
void presenter_tick(struct presenter *presenter, int64_t now_ms);
/* A message that is no fact, such as a warning. Use it in place of printing over the view.
 * Nothing may follow the summary, so in JSON a later one is dropped. */
void presenter_say(struct presenter *presenter, int64_t now_ms, const char *message);
/* If no FACT_ENDED came, as at a second signal, a lost lock or a full disk, takes the run to have
 * ended with this outcome and reason. Shows nothing. */
void presenter_conclude(struct presenter *presenter, int64_t now_ms, enum run_outcome outcome,
                        const char *reason);
/* Concludes, then writes the closing message or the summary line. Harmless when repeated. */
void presenter_finish(struct presenter *presenter, int64_t now_ms, enum run_outcome outcome,
                      const char *reason);
/* The size of stdout now. */
struct screen presenter_screen(bool has_colour);
const struct progress *presenter_progress(const struct presenter *presenter);
const struct run_address *presenter_address(const struct presenter *presenter);
/* Accepts NULL. */
void presenter_free(struct presenter *presenter);
