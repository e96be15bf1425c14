#include "drill/supervisor/up.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "drill/quota.h"
#include "drill/supervisor/account.h"
#include "drill/supervisor/handout.h"
#include "drill/supervisor/haproxy.h"
#include "drill/supervisor/load.h"
#include "drill/supervisor/orders.h"
#include "drill/supervisor/plans.h"
#include "drill/supervisor/ports.h"
#include "drill/supervisor/store.h"
#include "drill/supervisor/supervision.h"
#include "drill/web_client.h"

enum { TICK_MS = 10, TICKS_PER_OBSERVATION = 10, START_TIMEOUT_MS = 90000, START_POLL_MS = 50 };

struct supervisor {
    struct practice fleet;
    struct orders orders;
    uv_timer_t tick;
    uint64_t ticked_ms;
    uint32_t ticks;
};

static volatile sig_atomic_t told_to_end;

static void on_signal(int number) { told_to_end = number; }

static double read_limit(const char *path) {
    struct text text = {0};
    struct error err;
    double limit = file_read(path, 64, &text, &err) == 0 ? strtod(text_string(&text), NULL) : 0;
    text_free(&text);
    return limit;
}

/* Threads grow with the square of the hosts; running out would harm the whole machine. */
static int check_size(const struct options *options, struct error *err) {
    uint32_t hosts = option_count(options, OPTION_HOSTS);
    uint32_t threads = hosts * count_min(hosts, option_count(options, OPTION_PEER_THREADS) + 1);
    if (option_count(options, OPTION_CELLS) > hosts)
        return error_set(err, ERROR_INPUT, "lower --cells", "there are more cells than hosts");
    struct sysinfo machine = {0};
    sysinfo(&machine);
    double limit = read_limit("/proc/sys/kernel/pid_max");
    if (limit <= 0 || threads + machine.procs < limit * 0.75) return 0;
    return error_set(err, ERROR_INPUT, "lower --hosts or --peer-threads",
                     "%u more threads would bring this machine near its kernel.pid_max of %.0f",
                     threads, limit);
}

static int claim_ports(struct practice *fleet, struct error *err) {
    uint16_t *ports[] = {&fleet->balancer_ports[0], &fleet->balancer_ports[1],
                         &fleet->control_port,      &fleet->board->host_port,
                         &fleet->board->etcd_port,  &fleet->etcd_peer_port};
    fleet->balancer_ports[0] = (uint16_t)practice_option(fleet, OPTION_PORT);
    for (size_t index = 0; index < COUNT_OF(ports); index++)
        if (port_claim(ports[index], err) != 0) return -1;
    return 0;
}

enum progress { PROGRESS_WAITING, PROGRESS_READY, PROGRESS_DIED };

static enum progress etcd_progress(struct practice *fleet) {
    if (fleet->etcd == 0) return PROGRESS_DIED;
    int status = web_call_wait(
        (struct web_call){.port = fleet->board->etcd_port, .target = "/health", .timeout_ms = 1000},
        NULL);
    return status == 200 ? PROGRESS_READY : PROGRESS_WAITING;
}

static enum progress hosts_progress(struct practice *fleet) {
    enum progress progress = PROGRESS_READY;
    for (uint32_t index = 0; index < fleet->board->host_count; index++) {
        if (!fleet->board->hosts[index].running) return PROGRESS_DIED;
        if (!fleet->board->hosts[index].warm) progress = PROGRESS_WAITING;
    }
    return progress;
}

static enum progress balancers_progress(struct practice *fleet) {
    for (uint32_t index = 0; index < practice_option(fleet, OPTION_BALANCERS); index++)
        if (fleet->balancers[index] == 0) return PROGRESS_DIED;
    if (!account_observe(fleet)) return PROGRESS_WAITING;
    account_reset(fleet);
    return fleet->account.lowest_serving == fleet->board->host_count ? PROGRESS_READY
                                                                     : PROGRESS_WAITING;
}

/* The log is about to be removed with the folder, so its last line goes into the error. */
static int explain_failure(const struct practice *fleet, const char *what, const char *log,
                           struct error *err) {
    struct text text = {0};
    const char *last = "";
    if (file_read(practice_path(fleet, log).text, 1 << 20, &text, err) == 0)
        for (char *rest = text.bytes; rest && *rest;) last = strsep(&rest, "\n");
    if (text_starts_with(last, FLEET_SPEAKER)) last += strlen(FLEET_SPEAKER);
    error_set(err, ERROR_SYSTEM, "", "%s did not become ready", what);
    error_remedy(err, "%s", *last ? last : "allow more with --thread-limit, or use fewer hosts");
    text_free(&text);
    return -1;
}

static int await(struct practice *fleet, enum progress (*check)(struct practice *fleet),
                 const char *what, const char *log, struct error *err) {
    uint64_t deadline_ms = uv_now(fleet->loop) + START_TIMEOUT_MS;
    enum progress progress = PROGRESS_WAITING;
    while (!told_to_end && progress == PROGRESS_WAITING && uv_now(fleet->loop) < deadline_ms) {
        supervision_tick(fleet);
        uv_sleep(START_POLL_MS);
        uv_update_time(fleet->loop);
        progress = check(fleet);
    }
    return progress == PROGRESS_READY ? 0 : explain_failure(fleet, what, log, err);
}

static int build(struct practice *fleet, struct error *err) {
    if (claim_ports(fleet, err) != 0) return -1;
    if (store_start(fleet, err) != 0) return -1;
    if (await(fleet, etcd_progress, "etcd", "etcd.log", err) != 0) return -1;
    if (supervision_enrol(fleet, practice_option(fleet, OPTION_HOSTS), err) != 0) return -1;
    if (await(fleet, hosts_progress, "the frontends", "frontends.log", err) != 0) return -1;
    if (practice_haproxy_start(fleet, err) != 0) return -1;
    return await(fleet, balancers_progress, "HAProxy", "haproxy-1.log", err);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    if (told_to_end) uv_stop(timer->loop);
    supervision_tick(&supervisor->fleet);
    orders_tick(&supervisor->orders);
    load_send(&supervisor->fleet, uv_now(timer->loop) - supervisor->ticked_ms);
    supervisor->ticked_ms = uv_now(timer->loop);
    if (++supervisor->ticks % TICKS_PER_OBSERVATION == 0) account_observe(&supervisor->fleet);
}

static int supervise(struct supervisor *supervisor, bool as_json, struct error *err) {
    struct practice *fleet = &supervisor->fleet;
    if (build(fleet, err) != 0 || orders_listen(&supervisor->orders, fleet, err) != 0) return -1;
    fleet->board->ready = true;
    if (handout_publish(fleet, as_json, err) != 0) return -1;
    supervisor->ticked_ms = uv_now(fleet->loop);
    uv_timer_init(fleet->loop, &supervisor->tick);
    supervisor->tick.data = supervisor;
    uv_timer_start(&supervisor->tick, on_tick, TICK_MS, TICK_MS);
    uv_run(fleet->loop, UV_RUN_DEFAULT);
    return 0;
}

/* With its process group, which for HAProxy holds the workers. */
static void end_child(pid_t pid) {
    if (pid <= 0) return;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
}

static void tear_down(struct practice *fleet) {
    end_child(fleet->etcd);
    for (size_t index = 0; index < FLEET_BALANCERS_MAX; index++) end_child(fleet->balancers[index]);
    for (size_t index = 0; index < FLEET_HOSTS_MAX; index++) end_child(fleet->processes[index].pid);
    scratch_remove(&fleet->scratch);
    while (wait(NULL) > 0) continue;
}

static void prepare_process(void) {
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* HAProxy's workers become ours to wait for. */
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);
    (void)signal(SIGHUP, on_signal);
}

int up_run(const struct up_request *request, struct error *err) {
    const struct options *options = &request->options;
    static struct supervisor supervisor;
    struct practice *fleet = &supervisor.fleet;
    if (check_size(options, err) != 0) return -1;
    fleet->plan = plans_find(request->plan, err);
    if (!fleet->plan) return -1;
    fleet->plan_name = request->plan;
    if (spawn_find("haproxy", "haproxy", &fleet->haproxy_program, err) != 0) return -1;
    if (spawn_find("etcd", "etcd-server", &fleet->etcd_program, err) != 0) return -1;
    fleet->board = board_create(&fleet->board_descriptor, err);
    if (!fleet->board) return -1;
    fleet->board->options = *options;
    prepare_process();
    fleet->board->cgroup_prefix = quota_choose_prefix();
    if (scratch_create(&fleet->scratch, request->folder, fleet->board->cgroup_prefix.text, err) !=
        0)
        return -1;
    fleet->loop = uv_default_loop();
    int rc = supervise(&supervisor, request->as_json, err);
    tear_down(fleet);
    return told_to_end ? 0 : rc;
}
