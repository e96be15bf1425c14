#include "engine/startup.h"

#include "engine/timers.h"

/* How long progress that has never been seen to move is watched. */
enum { STILL_POLLS = 30 };

static void note_move(struct engine *engine, struct host_run *host) {
    host->startup.moved_ms = engine->now_ms;
    if (engine->now_ms > host->startup.since_ms + engine->settings->warmup.max_ms) return;
    if (is_in(host, HOSTS_OUT)) host->progress_ms = ms_max(host->progress_ms, engine->now_ms);
    if (host->setup->is_selected && !is_in(host, HOSTS_DROPPED))
        note_progress(engine, engine->now_ms);
}

void startup_note_look(struct engine *engine, struct host_run *host, const struct host_look *look) {
    struct startup_watch *startup = &host->startup;
    if (look->progress.verdict == VERDICT_UNREAD || member_is_in_sync(host)) {
        *startup = (struct startup_watch){0};
        return;
    }
    startup->was_asked = true;
    if (look->progress.verdict == VERDICT_PASS) {
        if (startup->since_ms == 0) {
            startup->since_ms = engine->now_ms;
        } else if (look->progress.mark != startup->mark) {
            note_move(engine, host);
        }
        startup->mark = look->progress.mark;
        startup->lost_looks = 0;
    } else if (host->health.contact == CONTACT_REFUSED && !host->health.has_identity &&
               ++startup->lost_looks >= LOOKS_IN_A_ROW) {
        *startup = (struct startup_watch){.was_asked = true};
    }
    startup->is_moving = startup->moved_ms > 0 &&
                         engine->now_ms < startup->moved_ms + engine->settings->warmup.timeout_ms;
}

bool startup_may_go_on(const struct engine *engine, const struct host_run *host) {
    const struct startup_watch *startup = &host->startup;
    if (!engine->settings->has_progress || member_is_in_sync(host) || host->kept->is_called_broken)
        return false;
    if (startup->is_moving || host->kept->state == HOST_RESTARTING) return startup->is_moving;
    const int64_t still_ms =
        ms_min(engine->settings->warmup.timeout_ms, STILL_POLLS * poll_ms(engine));
    return !startup->was_asked ||
           (startup->since_ms > 0 && host->health.at_ms < startup->since_ms + still_ms);
}
