#include "check/turned_away.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/transport/transport.h"
#include "health/condition.h"
#include "live/clock.h"
#include "live/loop.h"
#include "live/reads/balancer_set.h"
#include "live/reads/observer.h"

enum { SAMPLE_SIZE = 31, HOSTS_ASKED_MAX = 8 * SAMPLE_SIZE, TURN_MS = 2 };
/* How long silent hosts may hold up the start. A refusal that comes later halts the run instead. */
enum { PATIENCE_MS = 5000, URGENT_PATIENCE_MS = 750 };

struct candidate {
    uint64_t lot;
    host_id host;
};

struct probe_sample {
    struct observer *observer;
    uint32_t left_out_probes;
    bool has_balancer;
    struct candidate *candidates;
    uint32_t candidate_count, asked, looking;
    uint32_t carrying, turned_away;
    host_id example;
    char *problem; /* The example's. */
    bool is_closed;
};

static uint32_t probes_left_out(const struct plan *plan, struct text_list waivers,
                                uint32_t *tried) {
    uint32_t left_out = 0;
    for (uint32_t probe = 0; probe < plan->probes.count; probe++) {
        const struct probe_plan *own = &plan->probes.items[probe];
        bool is_tried = own->reading.call.http && own->when != PROBE_AFTER_RESTART;
        for (size_t i = 0; i < waivers.count; i++)
            is_tried &= !text_equal(waivers.items[i], own->name);
        if (is_tried)
            ++*tried;
        else
            left_out |= BIT(probe);
    }
    return left_out;
}

static bool gets_traffic(const struct server_view *view) {
    return view->open_servers > 0 && view->check != CHECK_DOWN && view->withheld_percent < 100;
}

static int compare_lots(const void *left, const void *right) {
    const uint64_t a = ((const struct candidate *)left)->lot,
                   b = ((const struct candidate *)right)->lot;
    return (a > b) - (a < b);
}

/* By lot, since an inventory is sorted by the very things that make hosts differ. */
static void draw_candidates(struct probe_sample *sample, const struct fleet *fleet,
                            const struct probe_trial *trial) {
    bool *is_broken = memory_new(fleet->host_count, sizeof *is_broken);
    for (size_t i = 0; i < trial->broken.count; i++)
        is_broken[fleet_find_host(fleet, trial->broken.items[i])] = true;
    sample->candidates = memory_new(fleet->host_count, sizeof *sample->candidates);
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (is_broken[host] || trial->hosts[host].custody == CUSTODY_RETIRED) continue;
        if (sample->has_balancer && !gets_traffic(&trial->balancers->views[host])) continue;
        const char *name = fleet->hosts[host].name;
        const uint64_t lot = hash_bytes(name, strlen(name)) * UINT64_C(0x9e3779b97f4a7c15);
        sample->candidates[sample->candidate_count++] = (struct candidate){lot, host};
    }
    qsort(sample->candidates, sample->candidate_count, sizeof *sample->candidates, compare_lots);
    sample->candidate_count = count_min(sample->candidate_count, HOSTS_ASKED_MAX);
    free(is_broken);
}

static void on_look(void *context, host_id host, const struct host_look *look) {
    struct probe_sample *sample = context;
    sample->looking--;
    if (sample->is_closed) return;
    const enum contact contact = look->probes.contact;
    sample->carrying += look->probes.was_turned_away || contact == CONTACT_ANSWERED ||
                        (sample->has_balancer && contact == CONTACT_SILENT);
    if (!look->probes.was_turned_away || sample->turned_away++ > 0) return;
    sample->example = host;
    sample->problem = memory_text(look->probes.problem);
}

static void take_sample(struct probe_sample *sample, uv_loop_t *loop, bool is_urgent) {
    const int64_t patient_until_ms =
        clock_boot_ms() + (is_urgent ? URGENT_PATIENCE_MS : PATIENCE_MS);
    while (sample->turned_away > 0 || clock_boot_ms() < patient_until_ms) {
        const uint32_t most_carrying =
            count_min(SAMPLE_SIZE,
                      sample->carrying + sample->looking + sample->candidate_count - sample->asked);
        const uint32_t let_in = sample->carrying - sample->turned_away;
        if (sample->carrying == most_carrying || 2 * let_in >= most_carrying) break;
        for (; sample->asked < sample->candidate_count &&
               sample->carrying + sample->looking < SAMPLE_SIZE;
             sample->asked++, sample->looking++) {
            observer_look(sample->observer, sample->candidates[sample->asked].host, LOOK_PROBES,
                          sample->left_out_probes, NULL, on_look, sample);
        }
        loop_run_for(loop, TURN_MS);
    }
    sample->is_closed = true;
}

void review_turned_away(const struct review *review, const struct probe_trial *trial) {
    const struct plan *plan = review->plan;
    uint32_t probes_tried = 0;
    struct probe_sample sample = {.left_out_probes =
                                      probes_left_out(plan, trial->waivers, &probes_tried),
                                  .has_balancer = balancers_traits(trial->balancers).is_present};
    if (probes_tried == 0) return;
    /* A caller of its own, so that the looks which no longer matter can be dropped. */
    struct adapter_context around = *review->around;
    around.caller = transport_open(around.loop, &plan->ssh, plan->folder);
    sample.observer = observer_new(plan, &around);
    draw_candidates(&sample, around.fleet, trial);
    take_sample(&sample, around.loop, trial->is_urgent);
    transport_cancel(around.caller);
    while (sample.looking > 0) loop_run_for(around.loop, TURN_MS);
    if (are_most(sample.turned_away, sample.carrying)) {
        findings_add(review->findings, FINDING_FAULT, "probes", plan_place(plan, "probes"),
                     "a probe is turned away by %u of the %u serving hosts that were asked, so the "
                     "plan is at fault and not the hosts; %s: %s",
                     sample.turned_away, sample.carrying, around.fleet->hosts[sample.example].name,
                     sample.problem);
        findings_advise(review->findings,
                        "correct the probe's path, credentials or tls; or, if the hosts really are "
                        "bad, name them to recover with --broken SET");
    }
    observer_free(sample.observer);
    transport_close(around.caller);
    free(sample.candidates);
    free(sample.problem);
}
