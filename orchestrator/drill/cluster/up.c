#include "drill/cluster/up.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "drill/cluster/writer.h"
#include "drill/supervisor/handout.h"
#include "drill/supervisor/plans.h"
#include "drill/supervisor/ports.h"
#include "drill/supervisor/scratch.h"
#include "drill/web_server.h"

enum { TICK_MS = 10, START_POLL_MS = 100, START_POLLS = 600, ORDERS_WAITING_MAX = 64 };

/* One that is answered once its member has stopped or started. */
struct waiting_order {
    struct web_request *request;
    const struct etcd_member *member;
};

struct cluster {
    struct members members;
    struct writer writer;
    struct scratch scratch;
    struct web_server server;
    uint16_t control_port;
    uv_timer_t tick;
    struct waiting_order waiting[ORDERS_WAITING_MAX];
    size_t waiting_count;
    uint64_t reset_ms;
    uint32_t term_at_reset;
};

static volatile sig_atomic_t told_to_end;

static void on_signal(int number) { told_to_end = number; }

bool cluster_knows_order(const char *verb) {
    return text_equal(verb, "handover") || text_equal(verb, "verify");
}

void cluster_describe_orders(FILE *out) {
    (void)fputs("  handover LEADER SUCCESSOR      moves the lead\n"
                "  verify                         fails if an acknowledged write is missing\n",
                out);
}

static void reset(struct cluster *cluster) {
    cluster->reset_ms = uv_now(cluster->members.loop);
    cluster->term_at_reset = cluster->writer.term;
    cluster->writer.ok = cluster->writer.failed = cluster->members.starts = 0;
    cluster->members.fewest_running = members_running(&cluster->members);
}

static void add_stats(const struct cluster *cluster, struct text *out) {
    const struct members *members = &cluster->members;
    const struct writer *writer = &cluster->writer;
    text_add_format(out,
                    "{\"seconds\":%.3f,\"client\":{\"ok\":%u,\"failed\":%u,\"shed\":0},"
                    "\"running\":%u,\"lowest_serving\":%u,\"starts\":%u,\"elections\":%u}\n",
                    (double)(uv_now(members->loop) - cluster->reset_ms) / 1000, writer->ok,
                    writer->failed, members_running(members), members->fewest_running,
                    members->starts, writer->term - cluster->term_at_reset);
}

/* Sets *member if the answer has to wait for it. */
static int carry_out(struct cluster *cluster, char *words, struct text *answer,
                     struct etcd_member **member, struct error *err) {
    const char *verb = strsep(&words, "/"), *name = strsep(&words, "/");
    struct etcd_member *first = members_find(&cluster->members, name);
    const struct etcd_member *second = members_find(&cluster->members, words);
    const bool stops = text_equal(verb, "stop") || text_equal(verb, "restart");
    const bool starts = text_equal(verb, "start") || text_equal(verb, "restart");
    if (!name && text_equal(verb, "verify")) return writer_verify(&cluster->writer, err);
    if (first && second && text_equal(verb, "handover"))
        return member_hand_over(&cluster->members, first, second, err);
    if (!name && (text_equal(verb, "stats") || text_equal(verb, "reset"))) {
        if (text_equal(verb, "reset")) reset(cluster);
        add_stats(cluster, answer);
        return 0;
    }
    if (!first || words || !(stops || starts) || cluster->waiting_count == ORDERS_WAITING_MAX)
        return error_set(err, ERROR_INPUT,
                         "see relight-fleet --help, and name one member from hosts.ini",
                         "a cluster does not take that order");
    if (stops) member_stop(first);
    if (starts) member_start(first);
    *member = first;
    return 0;
}

static void on_request(void *context, struct web_request *request, char *path) {
    struct cluster *cluster = context;
    struct text answer = {0};
    struct etcd_member *member = NULL;
    struct error err;
    const int rc = web_request_is_post(request)
                       ? carry_out(cluster, path + (*path == '/'), &answer, &member, &err)
                       : error_set(&err, ERROR_INPUT, "POST it", "that is not an order");
    if (rc != 0) text_add_format(&answer, "%s\n%s", err.cause, err.remedy);
    if (member)
        cluster->waiting[cluster->waiting_count++] = (struct waiting_order){request, member};
    else
        web_reply(request, rc == 0 ? 200 : 400, text_string(&answer));
    text_free(&answer);
}

static void on_tick(uv_timer_t *timer) {
    struct cluster *cluster = timer->data;
    if (told_to_end) uv_stop(timer->loop);
    members_tick(&cluster->members);
    writer_tick(&cluster->writer);
    for (size_t index = cluster->waiting_count; index-- > 0;) {
        if (member_is_changing(cluster->waiting[index].member)) continue;
        web_reply(cluster->waiting[index].request, 200, "");
        cluster->waiting[index] = cluster->waiting[--cluster->waiting_count];
    }
}

static int await_health(struct members *members, struct error *err) {
    for (int poll = 0; poll < START_POLLS && !told_to_end; poll++) {
        members_tick(members);
        if (members_running(members) < members->count) break;
        if (members_are_healthy(members)) return 0;
        uv_sleep(START_POLL_MS);
    }
    return error_set(err, ERROR_SYSTEM, "see that etcd runs here, and that TMPDIR has 1 GB free",
                     "etcd did not become ready");
}

static int publish(const struct cluster *cluster, const char *plan, bool as_json,
                   struct error *err) {
    const struct members *members = &cluster->members;
    const char *folder = members->folder.text;
    struct text hosts = {0};
    for (const struct etcd_member *it = members->items; it < members->items + members->count; it++)
        text_add_format(&hosts, "%s ansible_host=%s\n", it->name, it->address);
    json_t *description =
        json_pack("{ss ss si si}", "folder", folder, "plan", path_join(folder, "plan.yaml").text,
                  "control_port", cluster->control_port, "etcd_port", members->port);
    int rc = file_write_atomic(path_join(folder, "hosts.ini").text, hosts.bytes, hosts.length, err);
    if (rc == 0) rc = handout_write(folder, plan, description, as_json, err);
    if (rc == 0 && !as_json)
        printf("%u members run. In another terminal, try:\n\n  export RELIGHT_FLEET_DIR=%s\n"
               "  relight restart %s/plan.yaml\n  relight-fleet stats\n\n"
               "Ctrl-C stops them and removes their folder.\n",
               members->count, folder, folder);
    (void)fflush(stdout);
    json_decref(description);
    text_free(&hosts);
    return rc;
}

static int supervise(struct cluster *cluster, const struct up_request *request, const char *plan,
                     struct error *err) {
    struct members *members = &cluster->members;
    if (port_claim(&members->port, err) != 0 || port_claim(&members->peer_port, err) != 0 ||
        port_claim(&cluster->control_port, err) != 0 ||
        members_begin(members, option_count(&request->options, OPTION_HOSTS), err) != 0 ||
        await_health(members, err) != 0 ||
        web_server_listen(&cluster->server, members->loop, "127.0.0.1", cluster->control_port,
                          err) != 0 ||
        publish(cluster, plan, request->as_json, err) != 0)
        return -1;
    uv_update_time(members->loop);
    reset(cluster);
    uv_timer_init(members->loop, &cluster->tick);
    cluster->tick.data = cluster;
    uv_timer_start(&cluster->tick, on_tick, 0, TICK_MS);
    uv_run(members->loop, UV_RUN_DEFAULT);
    return 0;
}

int cluster_up_run(const struct up_request *request, struct error *err) {
    static struct cluster cluster;
    const uint32_t count = option_count(&request->options, OPTION_HOSTS);
    if (count < MEMBERS_LEAST || count > MEMBERS_MAX)
        return error_set(err, ERROR_INPUT, "give --hosts a number from 3 to 7",
                         "a practice cluster cannot have %u members", count);
    const char *plan = plans_find(request->plan, err);
    if (!plan || spawn_find("etcd", "etcd-server", &cluster.members.program, err) != 0) return -1;
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);
    (void)signal(SIGHUP, on_signal);
    if (scratch_create(&cluster.scratch, request->folder, "", err) != 0) return -1;
    cluster.members.loop = uv_default_loop();
    cluster.members.folder = cluster.scratch.folder;
    cluster.writer.members = &cluster.members;
    cluster.server = (struct web_server){.handler = on_request, .context = &cluster};
    const int rc = supervise(&cluster, request, plan, err);
    members_end(&cluster.members);
    scratch_remove(&cluster.scratch);
    return told_to_end ? 0 : rc;
}
