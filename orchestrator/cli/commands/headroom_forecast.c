#include "cli/commands/headroom_forecast.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/views/growth_view.h"
#include "journal/reader.h"
#include "journal/store.h"

enum { JOURNALS_SEARCHED = 5 };

static void note_sample(void *context, const struct fact *fact) {
    double *each = context;
    for (size_t i = 0; fact->kind == FACT_SAMPLE && i < RESOURCE_COUNT; i++)
        if (fact->sample.per_peer[i] > 0) each[i] = fact->sample.per_peer[i];
}

/* Journals are only a hint here, so one that cannot be read is passed over. */
static void search_journals(struct growth_forecast *forecast) {
    const char *folder = text_string(&forecast->inspection->state_dir);
    const char *name = forecast->inspection->session.plan->name;
    struct run_list runs = {0};
    struct error ignored;
    store_list_runs(folder, name, &runs, &ignored);
    for (size_t i = 0; i < runs.count && i < JOURNALS_SEARCHED; i++) {
        double each[RESOURCE_COUNT] = {0};
        struct text path = {0};
        store_journal_path(&path, folder, name, runs.ids[i]);
        struct journal_reader *reader = journal_reader_new(
            path.bytes, (struct journal_visitor){.context = each, .fact = note_sample},
            JOURNAL_SALVAGE);
        journal_read(reader, &ignored);
        journal_reader_free(reader);
        text_free(&path);
        for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
            struct journaled_cost *cost = &forecast->resources[resource].journaled;
            if (cost->each > 0) continue;
            cost->each = each[resource];
            text_format(cost->run.text, sizeof cost->run.text, "%s", runs.ids[i]);
        }
    }
    run_list_free(&runs);
}

static struct peer_set *peer_set_of(const struct growth_forecast *forecast, host_id host) {
    const struct fleet *fleet = &forecast->inspection->session.fleet;
    return &forecast->peer_sets[forecast->is_per_cell ? fleet->hosts[host].cell : 0];
}

static void count_hosts(struct growth_forecast *forecast) {
    const struct inspection *inspection = forecast->inspection;
    for (host_id host = 0; host < inspection->session.fleet.host_count; host++) {
        if (!inspection->members[host]) continue;
        const char *problem = NULL;
        bool is_running = false;
        for (size_t i = 0; i < RESOURCE_COUNT; i++) {
            const struct resource_use *use = &forecast->survey.looks[host].resources[i];
            is_running |= use->verdict == VERDICT_PASS;
            if (use->verdict == VERDICT_UNKNOWN) problem = use->problem;
        }
        peer_set_of(forecast, host)->listed++;
        peer_set_of(forecast, host)->running += is_running;
        if (problem && inspection->hosts[host] && forecast->unknown_hosts++ == 0) {
            forecast->first_unknown = host;
            forecast->first_problem = problem;
        }
    }
}

static size_t list_uses(const struct growth_forecast *forecast, enum resource resource,
                        struct host_use *host_uses) {
    const struct inspection *inspection = forecast->inspection;
    size_t count = 0;
    for (host_id host = 0; host < inspection->session.fleet.host_count; host++) {
        const struct host_look *look = &forecast->survey.looks[host];
        if (look->resources[resource].verdict != VERDICT_PASS) continue;
        const struct peer_set *peer_set = peer_set_of(forecast, host);
        uint32_t registered = observer_member_count(inspection->observer, host);
        bool knows_map = registered > 0 && look->map.verdict != VERDICT_UNKNOWN;
        uint32_t full_size = count_max(peer_set->listed, registered);
        /* A member that is listed but stopped may cost nothing until it starts. */
        uint32_t running = full_size - (peer_set->listed - peer_set->running);
        uint32_t peers =
            knows_map ? count_min(count_max(look->map.held, 1), running) : peer_set->running;
        host_uses[count++] = (struct host_use){
            .host = host, .use = look->resources[resource], .peers = peers, .full_size = full_size};
    }
    return count;
}

static void forecast_resource(struct growth_forecast *forecast, enum resource resource) {
    const struct inspection *inspection = forecast->inspection;
    struct resource_forecast *result = &forecast->resources[resource];
    struct host_use *host_uses =
        memory_new(inspection->session.fleet.host_count, sizeof *host_uses);
    size_t count = list_uses(forecast, resource, host_uses);
    growth_count_pools(host_uses, count);
    if (count > 0)
        result->cost = growth_peer_cost(
            host_uses, count, forecast->plan->resources[resource].per_peer, result->journaled.each);
    for (size_t i = 0; i < count; i++) {
        if (!inspection->hosts[host_uses[i].host]) continue;
        struct projection projection = growth_project(
            &host_uses[i], result->cost.each, forecast->added_hosts, forecast->plan->min_free);
        result->short_hosts += projection_is_short(&projection);
        if (result->is_made && !projection_is_tighter(&projection, &result->projection)) continue;
        result->is_made = true;
        result->tightest = host_uses[i];
        result->projection = projection;
    }
    free(host_uses);
}

static int conclude(struct growth_forecast *forecast) {
    count_hosts(forecast);
    search_journals(forecast);
    const struct projection *tightest[RESOURCE_COUNT] = {0};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        forecast_resource(forecast, resource);
        if (forecast->resources[resource].is_made)
            tightest[resource] = &forecast->resources[resource].projection;
    }
    const struct growth_verdict verdict = growth_judge(tightest, forecast->unknown_hosts);
    if (forecast->inspection->as_json)
        growth_forecast_print_json(forecast, verdict.binding, verdict.fits);
    else
        growth_forecast_print_text(forecast, verdict.binding);
    return verdict.fits ? EXIT_DONE : EXIT_TROUBLE;
}

int headroom_forecast(struct inspection *inspection, int64_t added_hosts) {
    const struct plan *plan = inspection->session.plan;
    struct growth_forecast forecast = {.inspection = inspection,
                                       .plan = plan->headroom,
                                       .added_hosts = added_hosts,
                                       .is_per_cell =
                                           observer_has_authority_per_cell(inspection->observer)};
    forecast.peer_sets =
        memory_new(inspection->session.fleet.cell_count, sizeof *forecast.peer_sets);
    bool counts_members = plan->membership && plan->membership->compare == COMPARE_MEMBERS;
    /* Unselected hosts are peers too, so all are read. */
    inspection_survey(inspection, inspection->members,
                      LOOK_HEADROOM | (counts_members ? LOOK_MAP_ANYWAY : 0U), NULL,
                      &forecast.survey);
    int status = inspection_is_interrupted() ? EXIT_INTERRUPTED : conclude(&forecast);
    survey_free(&forecast.survey);
    free(forecast.peer_sets);
    return status;
}
