/* review_cluster.c: whether a cluster's groups can spare a member, and what each member says. */
#include "check/review.h"
#include "live/reads/survey.h"
#include "model/cluster.h"
#include "plan/cluster_plan.h"

static const char TOPIC[] = "cluster";

static bool has_selected_member(const struct review *review, const struct group_view *group) {
    for (uint32_t index = 0; index < group->size; index++) {
        if (review->selected[group->members[index]]) return true;
    }
    return false;
}

/* Says whether every group with a selected member can spare one. */
static bool review_sizes(const struct review *review, const struct cluster_view *view) {
    const struct cluster_settings cluster = plan_cluster_settings(review->plan);
    for (uint32_t at = 0; at < view->group_count; at++) {
        const struct group_view *group = &view->groups[at];
        const uint32_t need = cluster_need(&cluster, group->size);
        if (need < group->size || !has_selected_member(review, group)) continue;
        findings_add(review->findings, FINDING_FAULT, TOPIC, review->plan->cluster->place,
                     "%s has %u member%s and needs %u in sync, so none could ever leave",
                     group_title(&review->findings->arena, group->name), group->size,
                     plural(group->size), need);
        findings_advise(review->findings,
                        group->size > 1 ? "list every member in hosts, or lower cluster.need"
                                        : "list every member in hosts; the only copy of anything "
                                          "is never restarted");
        return false;
    }
    return true;
}

void review_fixed_groups(const struct review *review) {
    const struct plan *plan = review->plan;
    const struct fleet *fleet = review->around->fleet;
    if (!plan->cluster || plan->cluster->groups || !review->selected) return;
    struct arena arena = {0};
    const struct text_list *groups = plan_fixed_groups(plan, fleet, &arena);
    struct member_view *members = arena_new(&arena, fleet->host_count, sizeof *members);
    for (host_id id = 0; id < fleet->host_count; id++) members[id].groups = groups[id];
    const struct cluster_view view = cluster_view_of(fleet, members, &arena);
    const struct cluster_settings cluster = plan_cluster_settings(plan);
    uint32_t least = UINT32_MAX;
    for (uint32_t at = 0; at < view.group_count; at++)
        least = count_min(least, view.groups[at].size);
    if (review_sizes(review, &view))
        findings_add(review->findings, FINDING_OK, TOPIC, NOWHERE,
                     "%u group%s; %u of %u stay in sync%s, and at most %u %s out at once",
                     view.group_count, plural(view.group_count), cluster_need(&cluster, least),
                     least, view.group_count > 1 ? " in the smallest" : "", cluster.at_once,
                     cluster.at_once == 1 ? "is" : "are");
    arena_free(&arena);
}

static void review_probes(const struct review *review) {
    const struct plan *plan = review->plan;
    for (size_t index = 0; index < plan->probes.count; index++) {
        const struct call *call = &plan->probes.items[index].reading.call;
        if (call->http || call->tcp) return;
    }
    findings_add(review->findings, FINDING_WARNING, TOPIC, plan->probes.items[0].place,
                 "no probe can be refused, so a stopped member is taken for a failing one, and a "
                 "lost quorum is not recovered");
    findings_advise(review->findings, "add a tcp or http probe");
}

void review_cluster(const struct review *review) {
    const struct cluster_plan *cluster = review->plan->cluster;
    if (!cluster) return;
    review_fixed_groups(review);
    review_probes(review);
    if (cluster->handover) {
        findings_add(review->findings, FINDING_OK, TOPIC, NOWHERE,
                     "a leader goes last, and is seen to have stepped down before it stops");
    } else if (cluster->leader) {
        review_go_without(review, TOPIC, "a leader goes last, but is stopped while it leads",
                          "add cluster.handover");
    } else {
        review_go_without(review, TOPIC,
                          "a leader may be restarted at any point, and more than once",
                          "add cluster.leader");
    }
    if (!cluster->in_sync)
        review_go_without(review, TOPIC, "a member counts as caught up once its probes pass",
                          "add cluster.in_sync, unless they prove that");
    if (!review->plan->warmup.progress)
        review_go_without(review, TOPIC,
                          "a member that replays its log for long is taken for broken",
                          "add warmup.progress");
}

/* Names the first member in sync for which the reading at offset is as bad as verdict. */
static void review_reading(const struct review *review, const struct host_look *looks,
                           size_t offset, enum verdict verdict, enum finding_level level,
                           const char *remedy) {
    const struct fleet *fleet = review->around->fleet;
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct test_result *result = (const void *)((const char *)&looks[id].member + offset);
        if (result->verdict != verdict || looks[id].probes.verdict != VERDICT_PASS) continue;
        findings_add(review->findings, level, TOPIC, review->plan->cluster->place, "%s: %s",
                     fleet->hosts[id].name, result->problem);
        findings_advise(review->findings, "%s", remedy);
        return;
    }
}

static void review_readings_of(const struct review *review, const struct host_look *looks) {
    static const char unreadable[] =
        "correct the reading; a run stops no member while it is unknown";
    static const char waits[] = "a run would wait until that holds";
#define AT(field) offsetof(struct member_look, field)
    review_reading(review, looks, AT(has_groups), VERDICT_UNKNOWN, FINDING_FAULT, unreadable);
    review_reading(review, looks, AT(leads), VERDICT_UNKNOWN, FINDING_FAULT, unreadable);
    review_reading(review, looks, AT(in_sync), VERDICT_UNKNOWN, FINDING_FAULT, unreadable);
    review_reading(review, looks, AT(consent), VERDICT_UNKNOWN, FINDING_FAULT, unreadable);
    review_reading(review, looks, AT(has_position), VERDICT_UNKNOWN, FINDING_FAULT,
                   "correct the reading");
    review_reading(review, looks, AT(in_sync), VERDICT_FAIL, FINDING_WARNING, "let it catch up");
    review_reading(review, looks, AT(consent), VERDICT_FAIL, FINDING_WARNING, waits);
}

static void review_leaders(const struct review *review, const struct cluster_view *view) {
    const struct cluster_plan *cluster = review->plan->cluster;
    for (uint32_t at = 0; cluster->leader && !cluster->groups && at < view->group_count; at++) {
        const struct group_view *group = &view->groups[at];
        const uint32_t leaders = group->count[MEMBER_LEADER];
        if (leaders == 1 || (leaders == 0 && group->count[MEMBER_IN_SYNC] < group->size)) continue;
        findings_add(review->findings, FINDING_FAULT, TOPIC, cluster->leader->reading.place,
                     "%s has %u leaders", group_title(&review->findings->arena, group->name),
                     leaders);
        findings_advise(review->findings, "make cluster.leader hold on exactly one member of each "
                                          "group; if it is right, mend the cluster first");
        return;
    }
}

void review_members(const struct review *review, struct observer *observer) {
    const struct fleet *fleet = review->around->fleet;
    const struct cluster_settings cluster = plan_cluster_settings(review->plan);
    struct survey survey;
    if (!cluster.is_present) return;
    survey_take(&(struct survey_request){.plan = review->plan,
                                         .around = review->around,
                                         .observer = observer,
                                         .parts = LOOK_IDENTITY | LOOK_PROBES | LOOK_CLUSTER},
                &survey);
    const struct cluster_view view = cluster_view_of_looks(fleet, survey.looks, &survey.arena);
    const struct text_list lines = cluster_view_lines(&view, &cluster, &survey.arena);
    for (size_t index = 0; index < lines.count; index++) {
        const bool holds = group_view_holds(&view.groups[index], &cluster);
        findings_add(review->findings, holds ? FINDING_WARNING : FINDING_OK, TOPIC, NOWHERE, "%s",
                     lines.items[index]);
    }
    bool is_whole = cluster.reads_groups;
    for (host_id id = 0; id < fleet->host_count; id++)
        is_whole &= survey.looks[id].member.has_groups.verdict == VERDICT_PASS;
    if (is_whole) (void)review_sizes(review, &view);
    review_readings_of(review, survey.looks);
    review_leaders(review, &view);
    survey_free(&survey);
}
