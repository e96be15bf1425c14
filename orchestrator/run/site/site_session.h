/* site_session.h: what a command on a site begins with: its plan, and a job for each fleet. */
#pragma once

#include "plan/site_plan.h"
#include "run/job.h"
#include "site/site.h"

struct member_fleet {
    const struct fleet_entry *entry;
    bool is_chosen;
    struct run_request request; /* The site's, with only what is for this fleet. */
    struct job job;
    bool has_hosts; /* Its inventory has been read. */
};

/* A macro, so that the session is const just when the member is. */
#define SESSION_OF(member) (&(member)->job.fleet_lock.session)

/* Whose inventory may be unreadable for now. One that is a list or a file never may. */
enum excuse_for { EXCUSE_NO_FLEET, EXCUSE_DEPENDENTS, EXCUSE_ANY_FLEET };

struct inventory_wish {
    bool reaches_out; /* If not, only lists and files are read. */
    bool is_for_run, recovers;
    enum excuse_for excused;
};

/* A zeroed one is ready to be opened, and must not move afterwards. */
struct site_session {
    const struct run_request *request;
    struct fleet_lock lock; /* The site's. Its plan has only a name and a state_dir. */
    struct site_plan *plan;
    struct member_fleet *members; /* In the plan's order, as are the site's fleets. */
    uint32_t count;
    struct site site;
    const char *digest; /* Of the site's plan and all of its fleets'. */
    struct arena arena;
};

/* Only finds the site's name and state folder, which works while someone edits its plans. Close it
 * whether or not this succeeds. */
int site_session_open(struct site_session *session, const struct run_request *request,
                      const char *command, struct error *err);
/* Loads every plan, and chooses the fleets that names lists; all, if it is empty. */
int site_session_load_plans(struct site_session *session, struct text_list names,
                            struct text_list overrides, const char *command, struct error *err);
/* Reads the chosen fleets' inventories, refuses two fleets with one process, and gives each fleet
 * its part of the flags that name hosts or gates. One that they select nothing of is not chosen. */
int site_session_load_hosts(struct site_session *session, struct inventory_wish wish,
                            struct error *err);
/* For a fleet whose inventory could not be read before. */
int site_session_load_late(struct site_session *session, struct member_fleet *member,
                           enum run_mode mode, struct error *err);
/* Makes session->site, in which each chosen fleet waits. */
void site_session_arrange(struct site_session *session, enum run_mode mode);
/* Until the next call, warnings are about this fleet; NULL for the site. */
void site_session_turn_to(const struct site_session *session, const struct member_fleet *member);
/* Puts the fleet's name before the cause. Returns -1. */
int member_blame(const struct member_fleet *member, struct error *err);
void site_session_close(struct site_session *session);
