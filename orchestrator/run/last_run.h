/* last_run.h: finds the run that was last begun on a fleet, on this machine or on another. */
#pragma once

#include "journal/store.h"
#include "run/fleet_lock.h"

enum { JOURNAL_BYTES_MAX = 2000 << 20 };

/* A zeroed one stands for no run. */
struct last_run {
    struct short_text id;
    struct text path; /* Of its journal in the state folder. */
    struct run_ending ending;
    bool was_taken_over; /* By this command, from a controller that may have calls under way. */
    bool has_left;       /* Another controller took it from here; departure says who. */
    struct error departure;
};

/* For the holder of the fleet. With --take-over it first brings that journal here. A journal in
 * the lease's store that another machine finished is brought here too, with its custody; one that
 * is unfinished is refused with ERROR_UNFINISHED. */
int last_run_find(struct fleet_lock *fleet_lock, struct last_run *last, struct error *err);
/* Looks only in the state folder, changes nothing and needs no lock. */
int last_run_find_here(const struct fleet_lock *fleet_lock, struct last_run *last,
                       struct error *err);
/* Fills *err with ERROR_UNFINISHED, and the commands that deal with the run. Returns -1. */
int last_run_refuse(const struct last_run *last, struct error *err);
/* Refuses when there is no unfinished run here to take up. */
int last_run_require_unfinished(const struct fleet_lock *fleet_lock, const struct last_run *last,
                                struct error *err);
void last_run_free(struct last_run *last);

/* Whether whole begins with the bytes of start. */
bool journal_continues(const struct text *whole, const struct text *start);
