#include "run/skip_if.h"

#include <stdlib.h>

#include "base/host_set.h"
#include "live/reads/poll_hosts.h"
#include "live/reads/survey.h"

static void warn_of(const struct session *session, const bool *marks, const char *what) {
    const struct fleet *fleet = &session->fleet;
    const char **names = (const char **)memory_new(fleet->host_count, sizeof *names);
    size_t count = 0;
    for (host_id id = 0; id < fleet->host_count; id++)
        if (marks[id]) names[count++] = fleet->hosts[id].name;
    if (count > 0) {
        struct text set = {0};
        host_set_fold(&set, names, count);
        session->request->warn("%s: %.300s", what, text_string(&set));
        text_free(&set);
    }
    free((void *)names);
}

static void keep_failing(const struct session *session, bool *marks) {
    const struct survey_request request = {.plan = session->plan,
                                           .around = &session->around,
                                           .observer =
                                               observer_new(session->plan, &session->around),
                                           .hosts = marks,
                                           .parts = LOOK_PROBES};
    struct survey survey;
    survey_take(&request, &survey);
    for (host_id id = 0; id < session->fleet.host_count; id++)
        marks[id] = marks[id] && survey.looks[id].probes.verdict != VERDICT_PASS;
    survey_free(&survey);
    observer_free(request.observer);
}

void skip_if_apply(const struct session *session, struct run_host *hosts) {
    const uint32_t count = session->fleet.host_count;
    if (!session->plan->skip_if) return;
    if (session->request->is_offline) {
        session->request->warn("--offline reads nothing, so skip_if is taken to hold on no host");
        return;
    }
    struct arena arena = {0};
    bool *marks = arena_new(&arena, count, sizeof *marks);
    enum verdict *verdicts = arena_new(&arena, count, sizeof *verdicts);
    struct problem problem = {""};
    /* A host that an earlier run holds out is not done, whatever it says. */
    for (host_id id = 0; id < count; id++)
        marks[id] = hosts[id].is_selected && hosts[id].custody == CUSTODY_NONE;
    poll_hosts_test(session->plan->skip_if, &session->around, marks, verdicts, &problem);

    for (host_id id = 0; id < count; id++) marks[id] = verdicts[id] == VERDICT_UNKNOWN;
    const char *why = observer_keep(&arena, problem.text);
    warn_of(session, marks,
            arena_format(&arena, "not passed over, since skip_if is unknown (%s)", why));
    for (host_id id = 0; id < count; id++) {
        marks[id] = verdicts[id] == VERDICT_PASS;
        if (marks[id]) hosts[id].is_selected = false;
    }
    warn_of(session, marks, "passed over, since skip_if holds");
    keep_failing(session, marks);
    warn_of(session, marks, "passed over, but not passing their probes (see `relight diagnose`)");
    arena_free(&arena);
}
