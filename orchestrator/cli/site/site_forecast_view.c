#include "cli/site/site_forecast_view.h"

#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/views/forecast_view.h"
#include "model/names.h"
#include "report/closing.h"
#include "report/phrase.h"

enum { BAR_COLUMNS = 32 };

struct site_view {
    const struct site_session *session;
    const struct site_forecast *forecast;
    enum run_mode mode;
};

static const char *name_of(const struct site_session *session, uint32_t fleet) {
    return session->members[fleet].entry->name;
}

/* 0 where there is none, as for any run but a recovery. */
static int64_t objective_ms(const struct site_view *view) {
    return objective_limit_ms(view->session->plan->objective, view->mode);
}

static bool misses_objective(const struct site_view *view) {
    return objective_ms(view) > 0 &&
           (view->forecast->outcome != RUN_DONE || view->forecast->p95_ms > objective_ms(view));
}

static uint32_t count_touched(const struct site_session *session,
                              const struct site_forecast *forecast) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < session->count; i++)
        if (forecast->fleets[i].begins) count += forecast->fleets[i].touched_hosts;
    return count;
}

static uint32_t count_guesses(const struct site_session *session,
                              const struct site_forecast *forecast) {
    uint32_t count = 0;
    for (const struct fleet_forecast *own = forecast->fleets;
         own < forecast->fleets + session->count; own++)
        count += own->begins && own->is_guess && own->touched_hosts > 0;
    return count;
}

static void add_verdict(struct text *out, const struct site_session *session,
                        const struct site_forecast *forecast) {
    const uint32_t touched = count_touched(session, forecast);
    if (forecast->outcome == RUN_HALTED) {
        safe_line_add(out, "It would HALT after %s and %u host%s.",
                      rough_duration_text(forecast->p50_ms).text, touched, plural(touched));
    } else if (touched == 0) {
        safe_line_add(out, "It would touch no host.");
    } else {
        safe_line_add(out, "%u host%s would take about %s (p50), or up to %s (p95).", touched,
                      plural(touched), rough_duration_text(forecast->p50_ms).text,
                      rough_duration_text(forecast->p95_ms).text);
    }
    for (uint32_t i = 0; i < session->count; i++) {
        const struct fleet_forecast *own = &forecast->fleets[i];
        const char *fate = own->course.outcome == RUN_FAILED ? "end in trouble" : "halt";
        if (own->reason)
            safe_line_add(out, "%s would %s: %s.", name_of(session, i),
                          own->begins ? fate : "be left untouched", own->reason);
    }
    if (touched == 0) return;
    const uint32_t guesses = count_guesses(session, forecast);
    if (guesses > 0)
        safe_line_add(out, "That is a guess, since no run is on record for %u fleet%s.", guesses,
                      plural(guesses));
    text_add(out, "The critical path is");
    for (size_t i = 0; i < forecast->critical_path.count; i++)
        text_add_format(out, "%s %s", i > 0 ? " ->" : "",
                        name_of(session, forecast->critical_path.items[i]));
    text_add(out, ".\n");
}

void site_forecast_show_briefly(const struct site_session *session,
                                const struct site_forecast *forecast) {
    struct text out = {0};
    add_verdict(&out, session, forecast);
    output_wrapped(stderr, out.bytes);
    text_free(&out);
}

static bool is_critical(const struct site_forecast *forecast, uint32_t fleet) {
    for (size_t i = 0; i < forecast->critical_path.count; i++)
        if (forecast->critical_path.items[i] == fleet) return true;
    return false;
}

static void show_row(const struct site_view *view, uint32_t fleet, int name_width) {
    const struct site_forecast *forecast = view->forecast;
    const struct fleet_slot *slot = &forecast->slots[fleet];
    const int64_t whole_ms = ms_max(forecast->p50_ms, 1);
    const int64_t first = ms_min(slot->start_ms * BAR_COLUMNS / whole_ms, BAR_COLUMNS - 1);
    const int64_t end = ms_max(slot->end_ms * BAR_COLUMNS / whole_ms, first + 1);
    char bar[BAR_COLUMNS + 1] = "";
    memset(bar, ' ', BAR_COLUMNS);
    memset(bar + first, is_critical(forecast, fleet) ? '#' : '=', (size_t)(end - first));
    output_line("  %-*s %6u %8s %8s  |%s|", name_width, name_of(view->session, fleet),
                forecast->fleets[fleet].touched_hosts, rough_duration_text(slot->start_ms).text,
                rough_duration_text(slot->end_ms).text, bar);
}

static void show_timetable(const struct site_view *view) {
    const struct site_session *session = view->session;
    int name_width = (int)strlen("FLEET");
    for (uint32_t i = 0; i < session->count; i++)
        if ((int)strlen(name_of(session, i)) > name_width)
            name_width = (int)strlen(name_of(session, i));
    output_line("%s", "");
    output_line("  %-*s %6s %8s %8s   # is the critical path", name_width, "FLEET", "HOSTS", "FROM",
                "UNTIL");
    for (uint32_t i = 0; i < session->count; i++)
        if (view->forecast->fleets[i].begins) show_row(view, i, name_width);
}

static void show_text(const struct site_view *view) {
    const struct site_session *session = view->session;
    const struct site_forecast *forecast = view->forecast;
    struct text out = {0};
    safe_line_add(&out, "Dry run of %s on the site %s. Nothing was changed.",
                  run_mode_names[view->mode], session->plan->name);
    text_add_char(&out, '\n');
    add_verdict(&out, session, forecast);
    if (objective_ms(view) > 0)
        safe_line_add(&out, "That %s the objective, to recover within %s.",
                      misses_objective(view) ? "MISSES" : "meets",
                      duration_text(objective_ms(view)).text);
    output_wrapped(stdout, out.bytes);
    if (count_touched(session, forecast) > 0) show_timetable(view);
    text_clear(&out);
    text_add(&out, "\nIt assumes that:\n  - each fleet does as its own dry run says, which shows "
                   "its commands and what it rests on; p95 is of a day when all are slow\n");
    for (size_t i = 0; i < forecast->assumptions.count; i++)
        safe_line_add(&out, "  - %s", forecast->assumptions.items[i]);
    if (session->request->assumed_down.count == 0)
        text_add_format(&out, "\nTo run exactly this, add --expect-run %s\n", forecast->run_digest);
    output_wrapped(stdout, out.bytes);
    text_free(&out);
}

static double seconds(int64_t ms) { return (double)ms / (double)MS_PER_SECOND; }

static json_t *list_texts(struct text_list texts) {
    json_t *list = json_array();
    for (size_t i = 0; i < texts.count; i++)
        json_array_append_new(list, output_string(texts.items[i]));
    return list;
}

/* Takes fleets, which has each fleet's own forecast. */
static void show_json(const struct site_view *view, json_t *fleets) {
    const struct site_session *session = view->session;
    const struct site_forecast *forecast = view->forecast;
    json_t *path = json_array(), *order = json_array();
    const char *reason = NULL;
    for (size_t i = 0; i < forecast->critical_path.count; i++)
        json_array_append_new(path,
                              json_string(name_of(session, forecast->critical_path.items[i])));
    for (uint32_t i = 0; i < session->count; i++) {
        json_t *own = json_object_get(fleets, name_of(session, i));
        if (!reason) reason = forecast->fleets[i].reason;
        if (!own) continue;
        json_object_set_new(own, "begins", json_boolean(forecast->fleets[i].begins));
        json_object_set_new(own, "starts_at", json_real(seconds(forecast->slots[i].start_ms)));
        json_object_set_new(own, "ends_at", json_real(seconds(forecast->slots[i].end_ms)));
        if (forecast->fleets[i].begins) json_array_extend(order, json_object_get(own, "order"));
    }
    json_t *fields = json_pack(
        "{ss so s{sf sf} sI so so so so ss ss}", "outcome", run_outcome_names[forecast->outcome],
        "reason", output_string(reason ? reason : "every fleet would be done"), "seconds", "p50",
        seconds(forecast->p50_ms), "p95", seconds(forecast->p95_ms), "hosts",
        (json_int_t)count_touched(session, forecast), "critical_path", path, "order", order,
        "assumptions", list_texts(forecast->assumptions), "fleets", fleets, "plan_digest",
        session->digest, "run_digest", forecast->run_digest);
    json_object_set_new(fields, "is_guess", json_boolean(count_guesses(session, forecast) > 0));
    if (objective_ms(view) > 0)
        json_object_set_new(fields, "within_objective", json_boolean(!misses_objective(view)));
    output_event("forecast", fields);
}

static void keep_json(void *fleets, const struct controller *controller) {
    json_object_set_new(fleets, controller->plan->name, forecast_json(controller));
}

int site_forecast_show(struct site_session *session, enum run_mode mode, bool as_json,
                       struct error *err) {
    struct site_forecast forecast;
    json_t *fleets = as_json ? json_object() : NULL;
    if (site_forecast_make(session, &forecast, as_json ? keep_json : NULL, fleets, err) != 0 ||
        policy_check_run(session->request, forecast.run_digest, err) != 0) {
        json_decref(fleets);
        return -1;
    }
    const struct site_view view = {session, &forecast, mode};
    if (as_json) {
        show_json(&view, fleets);
    } else {
        show_text(&view);
    }
    if (forecast.outcome == RUN_HALTED) return EXIT_HALTED;
    return session->request->assumed_down.count > 0 && misses_objective(&view) ? EXIT_TROUBLE
                                                                               : EXIT_DONE;
}
