/* driver.h: runs the engine against the real fleet.
 * A change is made only once every fact before it is safe in the journal, and only while this
 * controller holds the fleet. If either fails, the run stops and changes nothing more. */
#pragma once

#include "engine/engine.h"
#include "journal/journal.h"
#include "live/clock.h"
#include "live/driver/recorder.h"
#include "live/lock/custody.h"
#include "live/lock/file_lock.h"
#include "live/reads/balancers.h"
#include "live/reads/observer.h"

enum { DRIVER_TICK_MS = 250 };

struct run_end {
    enum run_outcome outcome;
    const char *reason; /* NULL when the engine ended the run; else why it was cut short. */
};

/* All borrowed. */
struct driver_setup {
    const struct plan *plan;
    const struct adapter_context *around;
    const struct journal_header *header;
    const char *operator_name;
    struct engine *engine; /* NULL: at an abort, only restore what is suspended, and end. */
    struct balancers *balancers;
    struct observer *observer; /* The driver tells it each new fact. */
    struct run_clock clock;

    const char *state_dir;
    const char *journal_path;
    struct recorder_setup recording; /* The driver fills in its callback. */
    struct file_lock *lock;
    struct custody_book *custody;

    void (*tell)(void *context,
                 const struct fact *fact); /* Each new one; the end once it is safe. */
    /* Each look at a host, before the engine has it. */
    void (*looked)(void *context, host_id host, const struct host_look *look);
    void (*tick)(void *context, int64_t now_ms);      /* Every DRIVER_TICK_MS. */
    void (*saved)(void *context);                     /* More of the journal has become safe. */
    void (*ended)(void *context, struct run_end end); /* Once; also when it was cut short. */
    void *context;
};

struct driver;

struct driver *driver_new(const struct driver_setup *setup);
/* Gives the engine an EVENT_ACT, which lacks only its time; also before driver_start. */
void driver_act(struct driver *driver, struct event *event);
void driver_tell(struct driver *driver, const struct site_word *word);
/* These three journal what the engine cannot know. */
void driver_notice(struct driver *driver, const char *text);
void driver_warning(struct driver *driver, const char *text);
void driver_forecast(struct driver *driver, const struct journal_forecast *forecast);
/* From now on the run goes on whenever the loop runs. */
void driver_start(struct driver *driver);
/* Ends the run without waiting for anything. */
void driver_abandon(struct driver *driver, const char *reason);

/* NULL while calls may be made. Cheap enough to ask before each one. */
const char *driver_objection(const struct driver *driver);
int64_t driver_now_ms(const struct driver *driver);
bool driver_is_ending(const struct driver *driver);
/* As recorder_added and recorder_safe. */
uint64_t driver_recorded(const struct driver *driver);
bool driver_has_saved(const struct driver *driver, uint64_t recorded);

/* Cancel the caller's outstanding calls first. Accepts NULL. */
void driver_free(struct driver *driver);
