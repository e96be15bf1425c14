/* read.c: reads every HAProxy, and notices reloads. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <uv.h>

#include "adapters/balancer/haproxy/haproxy.h"
#include "base/units.h"

enum { ANSWER_INFO, ANSWER_STAT, ANSWER_STATE, ANSWER_MAP };

static bool process_exists(uint64_t pid) {
    return pid > 0 && pid <= INT32_MAX && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

static int64_t now_ms(const struct haproxy *haproxy) {
    return (int64_t)uv_now(haproxy->around->loop);
}

static void instance_answered(struct haproxy_instance *instance) {
    struct haproxy *haproxy = instance->owner;
    if (instance->talk.problem[0] != '\0') {
        text_format(haproxy->problem, sizeof haproxy->problem, "%s", instance->talk.problem);
    }
    haproxy_talk_free(&instance->talk);
    if (--haproxy->reads_pending > 0) return;
    if (haproxy->problem[0] != '\0') {
        queue_finish_read(haproxy->queue, &(struct balancer_snapshot){.problem = haproxy->problem});
        return;
    }
    haproxy_sum_up(haproxy);
    struct balancer_snapshot snapshot = {
        .reloaded = haproxy->reloaded, .views = haproxy->views, .traffic = haproxy->traffic};
    haproxy->reloaded = false;
    queue_finish_read(haproxy->queue, &snapshot);
}

static int compare_pairs(const void *left, const void *right) {
    const struct cell_backend *a = left;
    const struct cell_backend *b = right;
    if (a->backend != b->backend) return a->backend < b->backend ? -1 : 1;
    return (a->cell > b->cell) - (a->cell < b->cell);
}

/* A cell's traffic is that of its backends in the share map, or of them all when it has none. */
static void pair_cells_with_backends(struct haproxy_instance *instance) {
    const struct fleet *fleet = instance->owner->around->fleet;
    const struct haproxy_table *table = &instance->table;
    struct cell_backend *pairs = memory_new(table->server_count + 1, sizeof *pairs);
    bool *has_entry = memory_new((size_t)fleet->cell_count + 1, sizeof *has_entry);
    size_t count = 0;
    for (size_t i = 0; i < table->server_count; i++) {
        const struct haproxy_server *server = &table->servers[i];
        if (server->host == NO_HOST) continue;
        struct cell_backend pair = {fleet->hosts[server->host].cell, server->backend};
        has_entry[pair.cell] |= table->backends[pair.backend].has_entry;
        if (count == 0 || compare_pairs(&pairs[count - 1], &pair) != 0) pairs[count++] = pair;
    }
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && compare_pairs(&pairs[kept - 1], &pairs[i]) == 0) continue;
        if (has_entry[pairs[i].cell] != table->backends[pairs[i].backend].has_entry) continue;
        pairs[kept++] = pairs[i];
    }
    free(has_entry);
    free(instance->cell_backends);
    instance->cell_backends = pairs;
    instance->cell_backend_count = kept;
}

/* Any host that the old process could send to may still have a request from it. */
static void begin_lingering(struct haproxy_instance *instance, uint64_t old_pid, int64_t ago_ms) {
    struct haproxy *haproxy = instance->owner;
    bool follows_another = instance->lingers_until_ms != NULL;
    instance->old_pid = follows_another ? 0 : old_pid;
    if (!follows_another) {
        instance->lingers_until_ms = memory_new(haproxy->names.host_count, sizeof(int64_t));
    }
    instance->lingering_ends_ms = now_ms(haproxy) - ago_ms + haproxy->plan->reload_linger_ms;
    for (size_t i = 0; i < instance->table.server_count; i++) {
        const struct haproxy_server *server = &instance->table.servers[i];
        if (server->host == NO_HOST) continue;
        if (server->view.open_servers == 0 && server->view.sessions == 0) continue;
        instance->lingers_until_ms[server->host] = instance->lingering_ends_ms;
    }
}

/* A deploy often reloads HAProxy just before it restarts the hosts. */
static void note_earlier_reload(struct haproxy_instance *instance) {
    const struct haproxy_config *config = &instance->config;
    const int64_t ago_ms = (int64_t)(instance->info.uptime_seconds % UINT32_MAX) * MS_PER_SECOND;
    for (size_t i = 0; i < config->replaced_count; i++) {
        if (ago_ms < instance->owner->plan->reload_linger_ms &&
            process_exists(config->replaced_pids[i]))
            begin_lingering(instance, config->replaced_pids[i], ago_ms);
    }
}

static void end_lingering_if_over(struct haproxy_instance *instance) {
    bool has_exited = instance->old_pid != 0 && !process_exists(instance->old_pid);
    if (!has_exited && now_ms(instance->owner) < instance->lingering_ends_ms) return;
    free(instance->lingers_until_ms);
    instance->lingers_until_ms = NULL;
    instance->old_pid = 0;
}

static bool is_another_process(const struct haproxy_info *before, const struct haproxy_info *now) {
    if (before->pid == 0) return false;
    if (now->pid != before->pid) return true;
    /* In a container each start may get the same PID. */
    if (now->start_time != 0) return now->start_time != before->start_time;
    return now->uptime_seconds < before->uptime_seconds;
}

static void learn_settings(struct haproxy_instance *instance) {
    struct haproxy *haproxy = instance->owner;
    haproxy_config_free(&instance->config);
    if (instance->is_visible) haproxy_config_load(&instance->config, instance->info.pid);
    for (size_t i = 0; i < instance->table.server_count; i++) {
        const struct haproxy_server *server = &instance->table.servers[i];
        if (server->host == NO_HOST) continue;
        const struct haproxy_proxy *proxy =
            haproxy_config_find(&instance->config, instance->table.backends[server->backend].name);
        struct balancer_facts facts = {
            .check_interval_ms = proxy ? proxy->check_interval_ms : 0,
            .check_failures = server->check_fall,
        };
        haproxy->notice_ms = ms_max(haproxy->notice_ms, balancer_facts_notice_ms(&facts));
    }
}

static int take_reading(struct haproxy_instance *instance, struct error *err) {
    const struct span *answers = instance->talk.answers;
    struct haproxy_info info;
    if (!haproxy_parse_info(answers[ANSWER_INFO], &info)) {
        return error_set(err, ERROR_SYSTEM, "", "`show info` was answered with \"%.*s\"",
                         SPAN_SHOWN(span_first_line(answers[ANSWER_INFO])));
    }
    if (info.is_stopping) return error_set(err, ERROR_SYSTEM, "", "it is stopping or reloading");
    struct haproxy_table table = {0};
    if (haproxy_table_build(&table, &instance->owner->names, answers[ANSWER_STAT],
                            answers[ANSWER_STATE],
                            instance->map ? answers[ANSWER_MAP] : span_of(""), err) != 0) {
        haproxy_table_free(&table);
        instance->was_greeted = false; /* A reload may have renamed the map. */
        return -1;
    }
    bool was_reloaded = is_another_process(&instance->info, &info);
    if (was_reloaded) begin_lingering(instance, instance->is_visible ? instance->info.pid : 0, 0);
    instance->owner->reloaded |= was_reloaded;
    /* A host in another slot has lost our orders, just as in a reload. */
    instance->owner->reloaded |=
        haproxy_slots_follow(&instance->slots, &table, &instance->owner->names, was_reloaded);
    end_lingering_if_over(instance);
    bool is_first = instance->info.pid == 0;
    instance->info = info;
    instance->is_visible = instance->socket.is_local && process_exists(info.pid);
    haproxy_table_free(&instance->table);
    instance->table = table;
    pair_cells_with_backends(instance);
    if (is_first || was_reloaded) learn_settings(instance);
    if (is_first) note_earlier_reload(instance);
    return 0;
}

static void on_polled(void *context) {
    struct haproxy_instance *instance = context;
    struct haproxy_talk *talk = &instance->talk;
    struct error err;
    if (talk->problem[0] == '\0' && take_reading(instance, &err) != 0) {
        text_format(talk->problem, sizeof talk->problem, "HAProxy at %s: %s",
                    instance->socket.label, err.cause);
    }
    instance_answered(instance);
}

static void poll_instance(struct haproxy_instance *instance) {
    haproxy_talk_add(&instance->talk, "show info");
    haproxy_talk_add(&instance->talk, "show stat -1 6 -1"); /* Backends and servers. */
    haproxy_talk_add(&instance->talk, "show servers state");
    if (instance->map) haproxy_talk_add(&instance->talk, "show map %s", instance->map);
    haproxy_talk_start(&instance->talk, &instance->socket, on_polled, instance);
}

/* HAProxy knows a map by the text in its own file, which may be relative or lead through a link. */
static bool is_same_map(const struct haproxy_instance *instance, const char *theirs) {
    const char *ours = instance->owner->share_map;
    if (theirs[0] != '/') {
        if (text_starts_with(theirs, "./")) theirs += 2;
        size_t extra = strlen(ours) - strlen(theirs);
        return strlen(ours) > strlen(theirs) && ours[extra - 1] == '/' &&
               strcmp(ours + extra, theirs) == 0;
    }
    struct stat our_file;
    struct stat their_file;
    return !instance->socket.call.ssh && stat(ours, &our_file) == 0 &&
           stat(theirs, &their_file) == 0 && our_file.st_dev == their_file.st_dev &&
           our_file.st_ino == their_file.st_ino;
}

static void find_map(struct haproxy_instance *instance, struct span listing) {
    struct haproxy *haproxy = instance->owner;
    struct text all = {0};
    instance->map = NULL;
    for (struct span name; haproxy_next_map(&listing, &name);) {
        if (all.length > 0) text_add(&all, ", ");
        size_t start = all.length;
        text_add_bytes(&all, name.bytes, name.length);
        if (span_is(name, haproxy->share_map) ||
            (!instance->map && is_same_map(instance, text_string(&all) + start))) {
            instance->map = haproxy_escape(&haproxy->arena, name);
        }
    }
    instance->other_maps = arena_text(&haproxy->arena, all.length > 0 ? all.bytes : "none");
    text_free(&all);
}

static void on_greeted(void *context) {
    struct haproxy_instance *instance = context;
    if (instance->talk.problem[0] != '\0') {
        instance_answered(instance);
        return;
    }
    instance->was_greeted = true;
    text_format(instance->level, sizeof instance->level, "%.*s",
                SPAN_SHOWN(haproxy_message(instance->talk.answers[0])));
    if (instance->owner->share_map) find_map(instance, instance->talk.answers[1]);
    haproxy_talk_free(&instance->talk);
    poll_instance(instance);
}

void haproxy_read(void *self) {
    struct haproxy *haproxy = self;
    haproxy->problem[0] = '\0';
    haproxy->reads_pending = haproxy->instance_count;
    for (size_t i = 0; i < haproxy->instance_count; i++) {
        struct haproxy_instance *instance = &haproxy->instances[i];
        if (instance->was_greeted) {
            poll_instance(instance);
            continue;
        }
        haproxy_talk_add(&instance->talk, "show cli level");
        if (haproxy->share_map) haproxy_talk_add(&instance->talk, "show map");
        haproxy_talk_start(&instance->talk, &instance->socket, on_greeted, instance);
    }
}
