#include "drill/cluster/members.h"

#include <jansson.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/units.h"
#include "drill/web_client.h"

/* An empty etcd is back in a moment, where one with a large log takes its time. */
enum { DOWNTIME_MS = 1500, ASK_TIMEOUT_MS = 10000, HEALTH_TIMEOUT_MS = 1000 };

static int spawn_member(const struct members *members, struct etcd_member *member,
                        struct error *err) {
    struct arena arena = {0};
    struct text peers = {0};
    for (const struct etcd_member *it = members->items; it < members->items + members->count; it++)
        text_add_format(&peers, "%s%s=http://%s:%u", peers.length > 0 ? "," : "", it->name,
                        it->address, members->peer_port);
    const char *client = arena_format(&arena, "http://%s:%u", member->address, members->port);
    const char *peer = arena_format(&arena, "http://%s:%u", member->address, members->peer_port);
    const char *data = arena_format(&arena, "%s/%s", members->folder.text, member->name);
    const char *const *arguments =
        WORDS(members->program.text, "--name", member->name, "--data-dir", data,
              "--listen-client-urls", client, "--advertise-client-urls", client,
              "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
              "--initial-cluster", peers.bytes, "--pre-vote", "--election-timeout=2000");
    const pid_t pid = spawn_child(
        &(struct spawn){.arguments = arguments, .log = arena_format(&arena, "%s.log", data)}, err);
    member->pid = pid > 0 ? pid : 0;
    member->is_wanted = pid > 0;
    text_free(&peers);
    arena_free(&arena);
    return pid > 0 ? 0 : -1;
}

int members_begin(struct members *members, uint32_t count, struct error *err) {
    members->count = count;
    for (uint32_t index = 0; index < count; index++) {
        struct etcd_member *member = &members->items[index];
        text_format(member->name, sizeof member->name, "etcd%u", index + 1);
        text_format(member->address, sizeof member->address, "127.0.0.%u", index + 2);
    }
    spawn_forget_etcd_settings();
    for (uint32_t index = 0; index < count; index++)
        if (spawn_member(members, &members->items[index], err) != 0) return -1;
    return 0;
}

void members_tick(struct members *members) {
    const uint64_t now_ms = uv_now(members->loop);
    for (struct etcd_member *it = members->items; it < members->items + members->count; it++) {
        struct error unused;
        if (it->pid > 0 && waitpid(it->pid, NULL, WNOHANG) == it->pid) {
            it->is_wanted &= it->is_stopping;
            it->pid = 0;
            it->is_stopping = false;
            it->start_ms = now_ms + DOWNTIME_MS;
        }
        if (it->pid == 0 && it->is_wanted && now_ms >= it->start_ms)
            members->starts += spawn_member(members, it, &unused) == 0;
    }
    members->fewest_running = count_min(members->fewest_running, members_running(members));
}

void members_end(struct members *members) {
    for (struct etcd_member *it = members->items; it < members->items + members->count; it++) {
        if (it->pid == 0) continue;
        kill(it->pid, SIGKILL);
        spawn_wait(it->pid);
    }
}

uint32_t members_running(const struct members *members) {
    uint32_t count = 0;
    for (uint32_t index = 0; index < members->count; index++)
        count += member_runs(&members->items[index]);
    return count;
}

bool members_are_healthy(const struct members *members) {
    for (uint32_t index = 0; index < members->count; index++) {
        const struct web_call call = {.address = members->items[index].address,
                                      .port = members->port,
                                      .target = "/health",
                                      .timeout_ms = HEALTH_TIMEOUT_MS};
        if (web_call_wait(call, NULL) != 200) return false;
    }
    return true;
}

struct etcd_member *members_find(struct members *members, const char *name) {
    for (uint32_t index = 0; index < members->count; index++)
        if (text_equal(members->items[index].name, name)) return &members->items[index];
    return NULL;
}

/* Killed, since etcd would otherwise wait out its requests when it has no quorum. */
void member_stop(struct etcd_member *member) {
    member->is_wanted = false;
    member->is_stopping = member->pid > 0 && kill(member->pid, SIGKILL) == 0;
}

void member_start(struct etcd_member *member) { member->is_wanted = true; }

json_t *member_ask(const struct members *members, const struct etcd_member *member,
                   const char *target, const char *body) {
    struct text reply = {0};
    const struct web_call call = {.address = member->address,
                                  .port = members->port,
                                  .target = target,
                                  .body = body,
                                  .timeout_ms = ASK_TIMEOUT_MS};
    json_t *answer =
        web_call_wait(call, &reply) == 200 ? json_loads(text_string(&reply), 0, NULL) : NULL;
    text_free(&reply);
    return answer;
}

int member_hand_over(const struct members *members, const struct etcd_member *leader,
                     const struct etcd_member *successor, struct error *err) {
    json_t *status = member_ask(members, successor, "/v3/maintenance/status", "{}");
    const char *id =
        json_string_value(json_object_get(json_object_get(status, "header"), "member_id"));
    char body[64];
    text_format(body, sizeof body, "{\"targetID\":\"%s\"}", id ? id : "");
    json_t *answer =
        id ? member_ask(members, leader, "/v3/maintenance/transfer-leadership", body) : NULL;
    const bool has_moved = answer != NULL;
    json_decref(answer);
    json_decref(status);
    if (has_moved) return 0;
    return error_set(err, ERROR_INPUT, "name the leader, and a member that is in sync",
                     "%s did not hand over to %s", leader->name, successor->name);
}
