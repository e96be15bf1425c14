#include "drill/supervisor/supervision.h"

#include <sys/wait.h>

#include "base/file.h"
#include "drill/quota.h"
#include "drill/registry.h"
#include "drill/supervisor/account.h"

enum { GRACE_MS = 2000, RESPAWN_MS = 200, HOSTS_PER_SUBNET = 250 };

static int write_inventory(const struct practice *fleet, struct error *err) {
    struct text text = {0};
    text_add(&text, "[frontends]\n");
    for (uint32_t index = 0; index < fleet->board->host_count; index++) {
        const struct board_host *host = &fleet->board->hosts[index];
        text_add_format(&text, "%s ansible_host=%s cell=%c\n", host->name, host->address,
                        'a' + (int)host->cell);
    }
    int rc =
        file_write_atomic(practice_path(fleet, "hosts.ini").text, text.bytes, text.length, err);
    text_free(&text);
    return rc;
}

int supervision_enrol(struct practice *fleet, uint32_t count, struct error *err) {
    struct board *board = fleet->board;
    if (count < 1 || count > FLEET_HOSTS_MAX - board->host_count)
        return error_set(err, ERROR_INPUT, "add at least one, and stay within the limit",
                         "cannot add %u hosts to %u: a practice fleet holds at most %d", count,
                         (uint32_t)board->host_count, FLEET_HOSTS_MAX);
    int digits = practice_option(fleet, OPTION_HOSTS) < 100 ? 2 : 3;
    for (; count > 0; count--) {
        uint32_t index = board->host_count;
        struct board_host *host = &board->hosts[index];
        text_format(host->name, sizeof host->name, "fe%0*u", digits, index + 1);
        text_format(host->address, sizeof host->address, "127.0.%u.%u",
                    10 + index / HOSTS_PER_SUBNET, 1 + index % HOSTS_PER_SUBNET);
        host->cell = index % practice_option(fleet, OPTION_CELLS);
        if (registry_set(board->etcd_port, host->name, host->address, err) != 0) return -1;
        host->running = true;
        board->host_count++;
    }
    return write_inventory(fleet, err);
}

static void end_process(struct practice *fleet, uint32_t host) {
    struct host_process *process = &fleet->processes[host];
    if (process->pid == 0 || process->stopping) return;
    fleet->account.hosts[host].stopped_in_rotation += fleet->board->hosts[host].in_rotation;
    process->stopping = true;
    process->kill_at_ms = uv_now(fleet->loop) + GRACE_MS;
    kill(process->pid, practice_option(fleet, OPTION_STOP) == STOP_ABRUPT ? SIGKILL : SIGTERM);
}

void supervision_start(struct practice *fleet, uint32_t host) {
    fleet->board->hosts[host].running = true;
}

void supervision_stop(struct practice *fleet, uint32_t host) {
    fleet->board->hosts[host].running = false;
    end_process(fleet, host);
}

void supervision_restart(struct practice *fleet, uint32_t host) {
    if (fleet->board->hosts[host].faults.now[FAULT_FAKE_RESTART] > 0) return;
    end_process(fleet, host);
    supervision_start(fleet, host);
}

bool supervision_is_changing(const struct practice *fleet, uint32_t host) {
    const struct board_host *shared = &fleet->board->hosts[host];
    return fleet->processes[host].stopping || (shared->running && !shared->listening);
}

static bool is_first_cell_warm(const struct board *board) {
    for (uint32_t index = 0; index < board->host_count; index++)
        if (board->hosts[index].cell == 0 && board->hosts[index].warm) return true;
    return false;
}

static void launch(struct practice *fleet, uint32_t index) {
    struct board_host *host = &fleet->board->hosts[index];
    for (size_t kind = 0; kind < FAULT_COUNT; kind++)
        host->faults.now[kind] = host->faults.next[kind];
    if (host->faults.now[FAULT_IMPATIENT] > 0 && !is_first_cell_warm(fleet->board))
        host->faults.now[FAULT_LATCHED] = 1;
    struct path program = spawn_own_path();
    struct path log = practice_path(fleet, "frontends.log");
    const char *arguments[] = {program.text, "frontend", host->name, NULL};
    struct error err;
    pid_t pid = spawn_child(
        &(struct spawn){.arguments = arguments, .log = log.text, .board = fleet->board_descriptor},
        &err);
    if (pid < 0) {
        (void)fprintf(stderr, FLEET_SPEAKER "%s\n", err.cause);
        host->running = false;
        return;
    }
    fleet->processes[index].pid = pid;
    account_note_join(fleet, index, JOIN_AT_START);
    fleet->account.hosts[index].starts++;
    fleet->account.hosts[index].started_ms = uv_now(fleet->loop);
    if (host->faults.now[FAULT_THROTTLED] > 0 && quota_apply(fleet->board, host, pid, &err) != 0)
        (void)fprintf(stderr, FLEET_SPEAKER "%s\n", err.cause);
}

static void note_exit(struct practice *fleet, uint32_t index) {
    struct board_host *host = &fleet->board->hosts[index];
    struct host_process *process = &fleet->processes[index];
    if (!process->stopping) {
        fleet->account.hosts[index].crashes++;
        host->running = host->listening && host->faults.next[FAULT_DIES] > 0;
        process->start_at_ms = uv_now(fleet->loop) + RESPAWN_MS;
    }
    host->listening = host->warm = host->rebuilding = false;
    process->pid = 0;
    process->stopping = false;
}

static void reap(struct practice *fleet) {
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        if (pid == fleet->etcd) fleet->etcd = 0;
        for (size_t index = 0; index < FLEET_BALANCERS_MAX; index++)
            if (pid == fleet->balancers[index]) fleet->balancers[index] = 0;
        for (uint32_t index = 0; index < fleet->board->host_count; index++)
            if (pid == fleet->processes[index].pid) note_exit(fleet, index);
    }
}

void supervision_tick(struct practice *fleet) {
    uint64_t now_ms = uv_now(fleet->loop);
    uint32_t running = 0;
    uint32_t rebuilding = 0;
    reap(fleet);
    for (uint32_t index = 0; index < fleet->board->host_count; index++) {
        const struct board_host *host = &fleet->board->hosts[index];
        const struct host_process *process = &fleet->processes[index];
        if (process->stopping && now_ms >= process->kill_at_ms) kill(process->pid, SIGKILL);
        if (host->running && process->pid == 0 && now_ms >= process->start_at_ms)
            launch(fleet, index);
        running += host->running;
        rebuilding += host->rebuilding;
    }
    fleet->board->running_count = running;
    fleet->board->rebuilding_count = rebuilding;
}
