/* site_standing.h: where a site's run stands, a line a fleet. Pure. */
#pragma once

#include "journal/site_log.h"
#include "model/site.h"
#include "report/address.h"
#include "report/progress.h"

/* All borrowed. */
struct site_picture {
    const struct site_log *log;
    const struct progress *fleets[FLEETS_MAX]; /* As the log has them; NULL with no journal. */
    bool is_live;
    struct text_list shown; /* The names of the fleets to tell of; all, if it is empty. */
    const struct run_address *address;
};

bool site_shows(const struct site_picture *picture, size_t index);
/* NULL for a fleet whose run has not begun. */
const struct progress *site_fleet_progress(const struct site_picture *picture, size_t index);
/* "running", "paused", "crashed" or the outcome. */
const char *site_state(const struct site_picture *picture);
/* Those, or "waiting", "untouched" or "only read". */
const char *site_fleet_state(const struct site_picture *picture, size_t index);
/* The time of the last record in any of the journals. */
int64_t site_last_ms(const struct site_picture *picture);

/* Phrases, without line ends or escaping. */

/* "web   running  3 of 8 hosts finished, 6 of 8 serving (floor 6); waiting: ..." */
void site_standing_add_fleet(struct text *out, const struct site_picture *picture, size_t index);
/* The same without the name and the state. */
void site_standing_add_news(struct text *out, const struct site_picture *picture, size_t index);
/* How one fleet's run has ended. */
void site_standing_add_ending(struct text *out, const struct progress *progress);
/* "2 of 4 fleets done; halted: web; untouched: edge" */
void site_standing_add_tally(struct text *out, const struct site_log *log);
/* "recover of the site shop (run ID): running, 4m in" */
void site_standing_add_headline(struct text *out, const struct site_picture *picture,
                                int64_t now_ms);
/* Without the fleet's name. Nothing for an entry that goes without saying. */
void site_standing_add_entry(struct text *out, const struct site_log *log,
                             const struct site_entry *entry);

/* Whole lines, safe for a terminal: what each fleet has left failed, out of service or off. */
void site_standing_add_leftovers(struct text *out, const struct site_picture *picture);
/* Likewise: the headline, the fleets, those leftovers and what to type next. */
void site_standing_add_all(struct text *out, const struct site_picture *picture, int64_t now_ms);
/* The members that a site's summary, `status`, `runs` and `report` share. */
void site_standing_add_json(struct text *out, const struct site_picture *picture, int64_t now_ms);
