/* gate.c: a pod's readiness gate as its place in the balancer. Every Service and ingress follows
 * the pod's Ready condition, which the kubelet holds false while the gate is. */
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "adapters/kubernetes/rights.h"
#include "adapters/kubernetes/tracker.h"
#include "model/balancer.h"

enum { PATIENCE_MS = 30000 };

struct gate_config {
    struct place place;
    const char *type;
};

struct gate {
    const struct gate_config *config;
    const struct adapter_context *around;
    struct tracker *tracker;
    struct server_view *views;
    /* The budget counts Ready pods, and learns late of a gate that closed. So the gates of Ready
     * pods close one at a time, each when the last has taken effect. */
    const struct gate_order *closing;
};

struct gate_order {
    struct gate *gate;
    host_id host;
    bool wants_open;
    bool is_written;
    int64_t deadline_ms;
    char *pod_name;
    char *uid;
    outcome_fn *done;
    void *context;
};

struct gate_reading {
    struct gate *gate;
    snapshot_fn *done;
    void *context;
};

static bool has_gate(const struct pod *pod, const char *type) {
    for (size_t i = 0; i < pod->gates.count; i++) {
        if (strcmp(pod->gates.items[i], type) == 0) return true;
    }
    return false;
}

static struct server_view view_of(const struct pod *pod, const char *type) {
    struct server_view view = {
        .admin = ADMIN_DRAINED, .check = CHECK_DOWN, .servers = 1, .down_servers = 1};
    if (!pod) return view;
    if (!has_gate(pod, type)) return (struct server_view){0};
    bool is_open = pod_condition_holds(pod, type);
    view.admin = is_open ? ADMIN_OPEN : ADMIN_DRAINED;
    view.open_servers = is_open;
    view.check = pod_condition_holds(pod, "ContainersReady") ? CHECK_UP : CHECK_DOWN;
    view.down_servers = view.check == CHECK_DOWN;
    /* Another gate is closed, or its kubelet is late or lost. */
    if (is_open && view.check == CHECK_UP && !pod_is_ready(pod)) view.withheld_percent = 100;
    /* Until the kubelet has noticed a closed gate, traffic still arrives. */
    view.sessions = !is_open && pod_is_ready(pod) ? 1 : SESSIONS_UNKNOWN;
    return view;
}

static void on_read(void *context, const char *problem) {
    struct gate_reading *reading = context;
    const struct gate *gate = reading->gate;
    for (host_id id = 0; id < gate->around->fleet->host_count; id++) {
        gate->views[id] = view_of(tracker_pod(gate->tracker, id), gate->config->type);
    }
    reading->done(reading->context,
                  &(struct balancer_snapshot){.problem = problem, .views = gate->views});
    free(reading);
}

static void read_gates(void *self, snapshot_fn *done, void *context) {
    struct gate_reading *reading = memory_new(1, sizeof *reading);
    *reading = (struct gate_reading){self, done, context};
    tracker_refresh(reading->gate->tracker, on_read, reading);
}

static void conclude(struct gate_order *order, enum outcome outcome, const char *problem) {
    if (order->gate->closing == order) order->gate->closing = NULL;
    order->done(order->context, outcome, problem);
    free(order->pod_name);
    free(order->uid);
    free(order);
}

static void advance(void *context, const char *problem);

static void look_again(struct gate_order *order, const char *obstacle) {
    if ((int64_t)uv_now(order->gate->around->loop) < order->deadline_ms) {
        tracker_refresh(order->gate->tracker, advance, order);
    } else {
        conclude(order, order->is_written ? OUTCOME_UNKNOWN : OUTCOME_NOT_RUN, obstacle);
    }
}

static void on_written(void *context, const struct api_reply *reply) {
    struct gate_order *order = context;
    order->is_written = true;
    if (reply->outcome == OUTCOME_OK) {
        tracker_refresh(order->gate->tracker, advance, order);
    } else {
        conclude(order, reply->outcome, reply->problem);
    }
}

static void write_gate(struct gate_order *order) {
    const struct gate *gate = order->gate;
    json_t *condition = json_pack("{s:s,s:s,s:s,s:s+}", "type", gate->config->type, "status",
                                  order->wants_open ? "True" : "False", "reason",
                                  order->wants_open ? "Admitted" : "HeldOut", "message", HOST_MARK,
                                  gate->around->fleet->hosts[order->host].name);
    api_set_condition(tracker_api(gate->tracker), order->pod_name, order->uid, condition,
                      on_written, order);
}

static void on_budget_asked(void *context, const struct api_reply *reply) {
    struct gate_order *order = context;
    if (reply->outcome == OUTCOME_OK) {
        write_gate(order);
    } else if (reply->status == HTTP_TOO_MANY_REQUESTS) {
        order->gate->closing = NULL;
        look_again(order, reply->problem);
    } else {
        conclude(order, OUTCOME_NOT_RUN, reply->problem);
    }
}

static void start_writing(struct gate_order *order, const struct pod *pod) {
    struct gate *gate = order->gate;
    memory_replace(&order->pod_name, pod->name);
    memory_replace(&order->uid, pod->uid);
    if (order->wants_open || !pod_is_ready(pod)) {
        write_gate(order);
    } else if (gate->closing) {
        look_again(order, "another pod's gate is still closing");
    } else {
        gate->closing = order;
        api_evict(tracker_api(gate->tracker), pod->name, pod->uid, true, on_budget_asked, order);
    }
}

static void advance(void *context, const char *problem) {
    struct gate_order *order = context;
    const struct pod *pod = tracker_pod(order->gate->tracker, order->host);
    if (problem) {
        conclude(order, order->is_written ? OUTCOME_UNKNOWN : OUTCOME_NOT_RUN, problem);
    } else if (!pod) {
        conclude(order, order->wants_open ? OUTCOME_FAILED : OUTCOME_OK,
                 order->wants_open ? "the host has no pod" : NULL);
    } else if (pod_condition_holds(pod, order->gate->config->type) != order->wants_open) {
        if (order->is_written) {
            conclude(order, OUTCOME_FAILED, "something else changed the pod's readiness gate");
        } else {
            start_writing(order, pod);
        }
    } else if (!order->wants_open && pod_is_ready(pod)) {
        look_again(order, "the pod is still Ready with its gate closed; is its kubelet running?");
    } else {
        conclude(order, OUTCOME_OK, NULL);
    }
}

static void set_server(void *self, const struct server_order *wish, outcome_fn *done,
                       void *context) {
    struct gate *gate = self;
    struct gate_order *order = memory_new(1, sizeof *order);
    *order = (struct gate_order){.gate = gate,
                                 .host = wish->host,
                                 .wants_open = wish->want == WANT_SERVE,
                                 .deadline_ms = (int64_t)uv_now(gate->around->loop) + PATIENCE_MS,
                                 .done = done,
                                 .context = context};
    tracker_refresh(gate->tracker, advance, order);
}

static void describe(const void *self, const struct server_order *order, struct text *out) {
    const struct gate *gate = self;
    text_add_format(out, "set %s=%s on pod %s", gate->config->type,
                    order->want == WANT_SERVE ? "True" : "False",
                    gate->around->fleet->hosts[order->host].name);
}

static void review(const void *self, const struct balancer_needs *needs,
                   struct findings *findings) {
    const struct gate *gate = self;
    const struct right rights[] = {{"patch", "status", "balancer", gate->config->place},
                                   {"create", "eviction", "balancer", gate->config->place}};
    for (size_t i = 0; i < COUNT_OF(rights) && needs->was_read; i++) {
        right_review(&rights[i], gate->around, findings);
    }
}

static void explain_absence(const void *self, host_id host, struct findings *findings) {
    const struct gate *gate = self;
    findings_add(findings, FINDING_FAULT, "balancer", gate->config->place,
                 "pod %s has no readiness gate %s", gate->around->fleet->hosts[host].name,
                 gate->config->type);
    findings_advise(findings,
                    "add it to spec.readinessGates in the pod template, and roll that out");
}

static struct balancer_traits traits(const void *self) {
    (void)self;
    return (struct balancer_traits){.is_present = true};
}

static void *open_gate(const void *config, const struct adapter_context *around,
                       struct error *err) {
    const struct gate_config *settings = config;
    struct tracker *tracker = tracker_of(around);
    if (tracker_fault(tracker)) {
        *err = *tracker_fault(tracker);
        return NULL;
    }
    struct gate *gate = memory_new(1, sizeof *gate);
    *gate = (struct gate){settings, around, tracker,
                          .views = memory_new(around->fleet->host_count, sizeof *gate->views)};
    return gate;
}

static void close_gate(void *self) {
    struct gate *gate = self;
    free(gate->views);
    free(gate);
}

static const struct key keys[] = {
    {"gate", KEY_TEXT, offsetof(struct gate_config, type), KEY_REQUIRED,
     .aliases = ALIASES("readiness_gate"),
     .help = "The conditionType of the pods' readiness gate, such as example.net/warm."},
};

static const struct section section = {"kubernetes balancer", sizeof(struct gate_config),
                                       SECTION_KEYS(keys), .shorthand = "gate",
                                       .needs_inventory = "kubernetes"};
static const struct balancer_ops ops = {.open = open_gate,
                                        .traits = traits,
                                        .read = read_gates,
                                        .set_server = set_server,
                                        .describe = describe,
                                        .close = close_gate,
                                        .review = review,
                                        .explain_absence = explain_absence};

const struct adapter kubernetes_balancer = {ADAPTER_BALANCER, "kubernetes",
                                            "A readiness gate on each pod.", &section, &ops};
