#include "run/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_set.h"
#include "live/reads/start_times.h"
#include "model/match.h"

typedef int match_fn(const struct fleet *fleet, const char *text, bool *marks, struct error *err);

/* One cell, or several with commas between. */
static int match_cells(const struct fleet *fleet, const char *text, bool *marks,
                       struct error *err) {
    if (fleet_find_cell(fleet, text) != NO_CELL || !strchr(text, ','))
        return match_cell(fleet, text, marks, err);
    char *copy = memory_text(text);
    int rc = 0;
    for (char *rest = copy; rest && rc == 0;)
        rc = match_cell(fleet, strsep(&rest, ","), marks, err);
    free(copy);
    return rc;
}

struct filter {
    const char *flag_name;
    struct text_list values;
    match_fn *match;
    bool leaves_out;
};

static bool shares_key(const char *label, const char *other) {
    return strncmp(label, other, strcspn(label, "=") + 1) == 0;
}

/* Narrows the selection by the union of the flag's values; of those with like's key, if given. */
static int narrow(const struct filter *filter, const char *like, const struct fleet *fleet,
                  bool *selected, struct error *err) {
    const struct text_list values = filter->values;
    if (values.count == 0) return 0;
    bool *marks = memory_new(fleet->host_count, sizeof *marks);
    int rc = 0;
    for (size_t i = 0; i < values.count && rc == 0; i++)
        if (!like || shares_key(like, values.items[i]))
            rc = filter->match(fleet, values.items[i], marks, err);
    for (host_id id = 0; id < fleet->host_count; id++)
        if (marks[id] == filter->leaves_out) selected[id] = false;
    free(marks);
    return rc == 0 ? 0 : error_locate(err, (struct place){filter->flag_name, 0});
}

static int apply_names(const struct selection *selection, const struct fleet *fleet, bool *selected,
                       struct error *err) {
    const struct filter filters[] = {{"--hosts", selection->hosts, match_host_set, false},
                                     {"--exclude", selection->excluded, match_host_set, true},
                                     {"--cell", selection->cells, match_cells, false}};
    const struct filter by_label = {"--label", selection->labels, match_label, false};
    for (host_id id = 0; id < fleet->host_count; id++) selected[id] = true;
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (narrow(&filters[i], NULL, fleet, selected, err) != 0) return -1;
    struct text_list labels = selection->labels;
    for (size_t i = 0; i < labels.count; i++)
        if (narrow(&by_label, labels.items[i], fleet, selected, err) != 0) return -1;
    return 0;
}

/* Guessing either way could restart a fresh host, or pass over a stale one. */
static int refuse_unknown_starts(const struct session *session, const int64_t *started_ms,
                                 const struct problem *problem, struct error *err) {
    const char **names = (const char **)memory_new(session->fleet.host_count, sizeof *names);
    size_t count = 0;
    for (host_id id = 0; id < session->fleet.host_count; id++)
        if (session->selected[id] && started_ms[id] == START_UNKNOWN)
            names[count++] = session->fleet.hosts[id].name;
    if (count > 0) {
        struct text set = {0};
        host_set_fold(&set, names, count);
        error_set(
            err, ERROR_INPUT,
            "leave them out with --exclude, or give the plan a `started` reading that answers",
            "--started-before: the start time of %.300s is unknown (%s)", text_string(&set),
            problem->text);
        text_free(&set);
    }
    free((void *)names);
    return count > 0 ? -1 : 0;
}

static int apply_start_times(struct session *session, struct error *err) {
    const struct selection *selection = &session->request->selection;
    if (!selection->has_cutoff) return 0;
    if (session->request->is_offline)
        return error_set(err, ERROR_INPUT, "leave one of the two out",
                         "--started-before must ask the hosts, and --offline reads nothing");
    int64_t *started_ms = memory_new(session->fleet.host_count, sizeof *started_ms);
    struct problem problem = {""};
    int rc = start_times_read(session->plan, &session->around, session->selected, started_ms,
                              &problem, err);
    if (rc == 0) rc = refuse_unknown_starts(session, started_ms, &problem, err);
    for (host_id id = 0; id < session->fleet.host_count; id++)
        if (started_ms[id] >= selection->started_before_ms) session->selected[id] = false;
    free(started_ms);
    return rc;
}

int selection_mark_broken(struct text_list sets, const struct fleet *fleet, const bool *selected,
                          bool *marks, struct error *err) {
    for (size_t i = 0; i < sets.count; i++) {
        if (match_host_set(fleet, sets.items[i], marks, err) != 0)
            return error_locate(err, (struct place){"--broken", 0});
    }
    for (host_id id = 0; id < fleet->host_count; id++) {
        if (!marks[id] || selected[id]) continue;
        return error_set(err, ERROR_INPUT, "name only hosts that the run selects",
                         "--broken names %s, which is not selected, and so would not be restarted",
                         fleet->hosts[id].name);
    }
    return 0;
}

static int mark_assumed_down(struct session *session, struct error *err) {
    const struct fleet *fleet = &session->fleet;
    const struct text_list sets = session->request->assumed_down;
    if (sets.count > 0) session->assumed_down = memory_new(fleet->host_count, sizeof(bool));
    for (size_t i = 0; i < sets.count; i++) {
        if (text_equal(sets.items[i], "all")) {
            for (host_id id = 0; id < fleet->host_count; id++) session->assumed_down[id] = true;
        } else if (match_host_set(fleet, sets.items[i], session->assumed_down, err) != 0) {
            return error_locate(err, (struct place){"--assume-down", 0});
        }
    }
    return 0;
}

int selection_apply(struct session *session, struct error *err) {
    const struct fleet *fleet = &session->fleet;
    session->selected = memory_new(fleet->host_count, sizeof *session->selected);
    if (apply_names(&session->request->selection, fleet, session->selected, err) != 0) return -1;
    for (size_t i = 0; i < session->passed_over.count; i++)
        session->selected[fleet_find_host(fleet, session->passed_over.items[i])] = false;
    if (mark_assumed_down(session, err) != 0 || apply_start_times(session, err) != 0) return -1;
    for (host_id id = 0; id < fleet->host_count; id++)
        session->selected_count += session->selected[id];
    session->broken = memory_new(fleet->host_count, sizeof *session->broken);
    if (session->selected_count > 0)
        return selection_mark_broken(session->request->broken, fleet, session->selected,
                                     session->broken, err);
    return error_set(err, ERROR_INPUT, "widen it; `relight hosts` takes the same flags",
                     "the selection is empty: none of the %u hosts matches all of it",
                     fleet->host_count);
}

bool selection_is_empty(const struct session *session) {
    return session->broken && session->selected_count == 0;
}
