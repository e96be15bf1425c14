#include "live/reads/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "live/clock.h"
#include "model/cluster.h"
#include "plan/cluster_plan.h"

enum {
    LOOKS_AT_ONCE_LEAST = 48,
    LOOKS_AT_ONCE_MAX = 512,
    BYTES_IN_FLIGHT_MAX = 24 << 20,
    TICK_MS = 10,
    BURST_MS = 100, /* How much of the budget may be spent at once. */
};

/* A map that lacks members can be judged only once it is known which of them are down. */
enum pass { PASS_ASKED, PASS_MISSING_MEMBERS, PASS_SHORT_MAPS, PASS_POSITIONS, PASS_NONE_LEFT };

struct sweep {
    const struct survey_request *request;
    struct survey *survey;
    uv_timer_t timer;
    enum pass pass;
    uint64_t departures; /* Before the first pass. */
    host_id next;
    uint32_t looking;
    uint32_t reading; /* Of the authority and the balancers, and the timer's closing. */
    double allowance; /* Looks that may start now. */
    int64_t allowance_ms;
    int64_t authority_ms;
    bool needs_authority;
    bool has_looked;
    struct name_table live_groups; /* Of a cluster: those in which some member is not stopped. */
};

static const char *keep(struct survey *survey, const char *text) {
    return text ? arena_text(&survey->arena, text) : NULL;
}

static void on_authority(void *context, enum verdict verdict, const char *problem) {
    struct sweep *sweep = context;
    if (verdict != VERDICT_PASS) sweep->survey->authority_problem = keep(sweep->survey, problem);
    if (verdict != VERDICT_PASS) sweep->survey->is_authority_empty = verdict == VERDICT_FAIL;
    sweep->authority_ms = clock_boot_ms();
    sweep->reading--;
}

static void read_authority(struct sweep *sweep) {
    sweep->reading++;
    sweep->authority_ms = TIME_NEVER;
    observer_read_authority(sweep->request->observer, on_authority, sweep);
}

static void *keep_array(struct survey *survey, const void *items, size_t count, size_t size) {
    return items ? memcpy(arena_new(&survey->arena, count, size), items, count * size) : NULL;
}

static void on_balancers(void *context, const struct balancers_reading *reading) {
    struct sweep *sweep = context;
    struct survey *survey = sweep->survey;
    const struct fleet *fleet = sweep->request->around->fleet;
    const struct balancer_snapshot *snapshot = &reading->snapshot;
    sweep->reading--;
    survey->balancer_problem = keep(survey, snapshot->problem);
    if (snapshot->problem) return;
    survey->views = keep_array(survey, snapshot->views, fleet->host_count, sizeof *survey->views);
    survey->traffic =
        keep_array(survey, snapshot->traffic, fleet->cell_count, sizeof *survey->traffic);
    for (host_id host = 0; survey->views && host < fleet->host_count; host++) {
        survey->views[host].memo = keep(survey, survey->views[host].memo);
        server_view_keep_places(&survey->views[host], &survey->arena);
    }
}

static void start_looks(struct sweep *sweep);

static void keep_look(struct sweep *sweep, host_id host, const struct host_look *look) {
    struct host_look *kept = &sweep->survey->looks[host];
    *kept = *look;
    const char **texts[] = {&kept->identity.value, &kept->identity.problem,
                            &kept->probes.problem, &kept->map.problem,
                            &kept->evidence,       &kept->requests_problem};
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = keep(sweep->survey, *texts[i]);
    struct member_look *member = &kept->member;
    struct test_result *results[] = {&member->in_sync, &member->leads,      &member->consent,
                                     &member->health,  &member->has_groups, &member->has_position};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        results[i]->problem = keep(sweep->survey, results[i]->problem);
    if (member->groups.count > 0)
        member->groups = text_list_copy(member->groups, &sweep->survey->arena);
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        kept->resources[i].limit_name = keep(sweep->survey, kept->resources[i].limit_name);
        kept->resources[i].problem = keep(sweep->survey, kept->resources[i].problem);
    }
}

/* Where groups are read, a stopped host does not tell them, so the cluster counts as one. */
static const char *group_to_found(const struct sweep *sweep, host_id host) {
    const struct text_list groups = sweep->survey->looks[host].member.groups;
    return sweep->request->plan->cluster->groups || groups.count == 0 ? WHOLE_CLUSTER
                                                                      : groups.items[0];
}

static bool reads_positions(const struct survey_request *request) {
    return (request->parts & LOOK_POSITION) && request->plan->cluster &&
           request->plan->cluster->position && !request->plan->cluster->promote;
}

static void on_look(void *context, host_id host, const struct host_look *look) {
    struct sweep *sweep = context;
    if (sweep->pass != PASS_MISSING_MEMBERS) keep_look(sweep, host, look);
    if (reads_positions(sweep->request) && member_role_of(look) != MEMBER_STOPPED)
        name_table_put(&sweep->live_groups, group_to_found(sweep, host), 0);
    sweep->looking--;
    sweep->has_looked = true;
    start_looks(sweep);
}

static void top_up_allowance(struct sweep *sweep, int64_t now_ms) {
    double per_ms = sweep->request->plan->pace.max_looks_per_second / MS_PER_SECOND;
    double earned = per_ms * (double)(now_ms - sweep->allowance_ms);
    sweep->allowance = fmin(sweep->allowance + earned, 1 + per_ms * BURST_MS);
    sweep->allowance_ms = now_ms;
}

/* Until a look has ended, replies may be of any size. */
static size_t looks_at_once(const struct sweep *sweep) {
    if (!sweep->has_looked) return LOOKS_AT_ONCE_LEAST;
    size_t fitting =
        BYTES_IN_FLIGHT_MAX / (observer_largest_reply_bytes(sweep->request->observer) + 1);
    return count_max(LOOKS_AT_ONCE_LEAST, count_min((uint32_t)fitting, LOOKS_AT_ONCE_MAX));
}

static bool is_due(const struct sweep *sweep, host_id host) {
    const struct survey_request *request = sweep->request;
    const struct host_look *look = &sweep->survey->looks[host];
    if (request->is_called_off && request->is_called_off()) return false;
    if (sweep->pass == PASS_ASKED) return !request->hosts || request->hosts[host];
    /* As in a run, a member's files are opened only while its whole group is stopped. */
    if (sweep->pass == PASS_POSITIONS)
        return reads_positions(request) && member_role_of(look) == MEMBER_STOPPED &&
               !name_table_get(&sweep->live_groups, group_to_found(sweep, host), NULL);
    if (!sweep->needs_authority) return false;
    if (sweep->pass == PASS_MISSING_MEMBERS) return observer_is_sought(request->observer, host);
    return look->map.verdict == VERDICT_FAIL && look->map.missing > 0 &&
           observer_departures(request->observer) > sweep->departures;
}

static void start_looks(struct sweep *sweep) {
    const struct survey_request *request = sweep->request;
    top_up_allowance(sweep, clock_boot_ms());
    for (; sweep->pass < PASS_NONE_LEFT; sweep->pass++, sweep->next = 0) {
        unsigned parts =
            sweep->pass == PASS_MISSING_MEMBERS ? LOOK_IDENTITY | LOOK_PROBES : request->parts;
        if (sweep->pass != PASS_POSITIONS && reads_positions(sweep->request))
            parts &= ~(unsigned)LOOK_POSITION;
        for (; sweep->next < request->around->fleet->host_count; sweep->next++) {
            if (!is_due(sweep, sweep->next)) continue;
            if (sweep->allowance < 1 || sweep->looking >= looks_at_once(sweep)) return;
            sweep->allowance--;
            sweep->looking++;
            observer_look(request->observer, sweep->next, parts, 0, NULL, on_look, sweep);
        }
        if (sweep->looking > 0) return;
    }
}

static void on_tick(uv_timer_t *timer) {
    struct sweep *sweep = timer->data;
    if (sweep->needs_authority && clock_boot_ms() - sweep->authority_ms >= AUTHORITY_REFRESH_MS)
        read_authority(sweep);
    start_looks(sweep);
}

static void on_timer_closed(uv_handle_t *timer) { ((struct sweep *)timer->data)->reading--; }

void survey_take(const struct survey_request *request, struct survey *survey) {
    uv_loop_t *loop = request->around->loop;
    uint32_t host_count = request->around->fleet->host_count;
    *survey = (struct survey){0};
    survey->looks = arena_new(&survey->arena, host_count, sizeof *survey->looks);
    struct sweep sweep = {.request = request, .survey = survey, .allowance = INFINITY};
    sweep.departures = observer_departures(request->observer);
    sweep.needs_authority =
        request->plan->membership && (request->parts & (LOOK_MAP | LOOK_MAP_ANYWAY));

    if (sweep.needs_authority) read_authority(&sweep);
    while (sweep.reading > 0) uv_run(loop, UV_RUN_ONCE);
    if (request->balancers && balancers_traits(request->balancers).is_present) {
        sweep.reading++;
        balancers_read(request->balancers, on_balancers, &sweep);
    }

    uv_timer_init(loop, &sweep.timer);
    sweep.timer.data = &sweep;
    uv_timer_start(&sweep.timer, on_tick, TICK_MS, TICK_MS);
    start_looks(&sweep);
    while (sweep.pass < PASS_NONE_LEFT) uv_run(loop, UV_RUN_ONCE);
    sweep.reading++;
    name_table_free(&sweep.live_groups);
    uv_close((uv_handle_t *)&sweep.timer, on_timer_closed);
    while (sweep.reading > 0) uv_run(loop, UV_RUN_ONCE);
}

void survey_free(struct survey *survey) {
    arena_free(&survey->arena);
    *survey = (struct survey){0};
}
