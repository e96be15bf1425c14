#include "check/preflight.h"

#include <stdlib.h>

#include "check/programs.h"
#include "engine/run/dead_end.h"
#include "live/reads/balancer_set.h"
#include "live/reads/survey.h"

/* The others are read only if these show a fault. */
enum { HOSTS_TRIED_FIRST = 3 };

static int judge(const struct survey_request *request, const struct survey *survey,
                 struct error *err) {
    const struct plan *plan = request->plan;
    const struct fleet *fleet = request->around->fleet;
    host_id serving = NO_HOST;
    bool has_identity = false;
    bool has_compared_map = false;
    for (host_id host = 0; host < fleet->host_count; host++) {
        const struct host_look *look = &survey->looks[host];
        if (serving == NO_HOST && look->probes.verdict == VERDICT_PASS) serving = host;
        has_identity |= look->identity.verdict == VERDICT_PASS;
        has_compared_map |= look->map.verdict == VERDICT_PASS || look->map.verdict == VERDICT_FAIL;
    }
    if (serving == NO_HOST) return 0;
    const char *name = fleet->hosts[serving].name;
    if (!plan->identity.is_none && !has_identity)
        return error_at(err, plan->identity.place,
                        survey->looks[serving].identity.is_out_of_reach
                            ? REMEDY_OUT_OF_REACH
                            : "correct identity, and try it with `relight check PLAN --live`",
                        "no selected host gives its identity, though %s passes its probes: %s",
                        name, survey->looks[serving].identity.problem);
    if (survey->is_authority_empty && !has_compared_map)
        return error_at(err, plan->membership->authority.place,
                        "correct membership.authority; or, if it is rightly empty, "
                        "add --waive membership",
                        "%s, though %s passes its probes", survey->authority_problem, name);
    return 0;
}

static int try_hosts(struct survey_request request, const struct run_setup *setup, uint32_t most,
                     struct error *err) {
    bool *hosts = memory_new(setup->fleet->host_count, sizeof *hosts);
    for (host_id host = 0; host < setup->fleet->host_count && most > 0; host++) {
        const struct run_host *own = &setup->hosts[host];
        hosts[host] = own->is_selected && own->custody != CUSTODY_RETIRED;
        most -= hosts[host];
    }
    struct survey survey;
    request.hosts = hosts;
    survey_take(&request, &survey);
    int rc = judge(&request, &survey, err);
    survey_free(&survey);
    free(hosts);
    return rc;
}

int preflight_try_readings(const struct preflight *preflight, struct error *err) {
    const struct plan *plan = preflight->plan;
    const struct adapter_context *around = preflight->around;
    const struct run_setup *setup = preflight->setup;
    const struct text_list waivers = preflight->waivers;
    if (setup->mode != MODE_RESTART) return 0;
    bool compares_maps = plan->membership != NULL;
    for (size_t i = 0; i < waivers.count; i++)
        compares_maps &= !text_equal(waivers.items[i], "membership");
    if (plan->identity.is_none && !compares_maps) return 0;
    struct survey_request request = {.plan = plan,
                                     .around = around,
                                     .observer = observer_new(plan, around),
                                     .parts = LOOK_IDENTITY | LOOK_PROBES |
                                              (compares_maps ? LOOK_MAP : 0U)};
    observer_note_run(request.observer, setup);
    int rc = try_hosts(request, setup, HOSTS_TRIED_FIRST, err);
    if (rc != 0) rc = try_hosts(request, setup, UINT32_MAX, err);
    observer_free(request.observer);
    return rc;
}

/* A host that fails its probes may cost the floor nothing, and the balancer may not know of it. */
static int try_retirement(const struct preflight *preflight, const struct engine_settings *settings,
                          struct error *err) {
    const struct run_setup *setup = preflight->setup;
    const struct server_view *views = preflight->balancers->views;
    const uint32_t count = setup->fleet->host_count;
    if (dead_end_refuse(settings, setup, views, NULL, err) == 0) return 0;
    bool *selected = memory_new(count, sizeof *selected), *fails = memory_new(count, sizeof *fails);
    for (host_id host = 0; host < count; host++) selected[host] = setup->hosts[host].is_selected;
    const struct survey_request request = {.plan = preflight->plan,
                                           .around = preflight->around,
                                           .observer =
                                               observer_new(preflight->plan, preflight->around),
                                           .hosts = selected,
                                           .parts = LOOK_PROBES};
    struct survey survey;
    survey_take(&request, &survey);
    for (host_id host = 0; host < count; host++)
        fails[host] = verdict_is_bad(survey.looks[host].probes.verdict);
    const int rc = dead_end_refuse(settings, setup, views, fails, err);
    survey_free(&survey);
    observer_free(request.observer);
    free(selected);
    free(fails);
    return rc;
}

static int try_floors(const struct preflight *preflight, struct error *err) {
    const struct run_setup *setup = preflight->setup;
    const struct balancers *balancers = preflight->balancers;
    struct engine_settings settings = plan_engine_settings(preflight->plan, setup->mode);
    settings.balancer = balancers_traits(balancers);
    if (balancers_set_floors(balancers, setup->mode, setup->hosts, (struct run_cell *)setup->cells,
                             err) != 0)
        return -1;
    if (setup->mode == MODE_RETIRE) return try_retirement(preflight, &settings, err);
    if (!settings.balancer.is_present || balancers->skips_floor) return 0;
    return dead_end_refuse(&settings, setup, balancers->views, NULL, err);
}

static void review_balancers(const struct preflight *preflight, struct findings *findings) {
    const size_t faults = findings_count(findings, FINDING_FAULT);
    balancers_review(preflight->balancers, true, findings);
    struct error err;
    if (findings_count(findings, FINDING_FAULT) == faults && try_floors(preflight, &err) != 0)
        findings_add_error(findings, "floor", &err);
}

void preflight_review(const struct preflight *preflight, struct findings *findings) {
    const struct run_setup *setup = preflight->setup;
    bool *selected = arena_new(&findings->arena, setup->fleet->host_count, sizeof *selected);
    for (host_id host = 0; host < setup->fleet->host_count; host++)
        selected[host] = setup->hosts[host].is_selected;
    const struct review review = {.plan = preflight->plan,
                                  .around = preflight->around,
                                  .selected = selected,
                                  .findings = findings};
    review_placeholders(&review);
    review_balancers(preflight, findings);
    review_local_programs(&review, setup->mode);
    if (setup->mode == MODE_RESTART || setup->mode == MODE_RETIRE) review_fixed_groups(&review);
    review_turned_away(&review, &(struct probe_trial){preflight->balancers, setup->hosts,
                                                      preflight->waivers, preflight->broken,
                                                      .is_urgent = setup->mode == MODE_RECOVER});
    host_id first = 0;
    while (first + 1 < setup->fleet->host_count && !setup->hosts[first].is_selected) first++;
    if (setup->mode == MODE_RETIRE) {
        review_stop(&review, first, setup->mode);
    } else {
        review_restarter(&review);
    }
}
