#include "adapters/transport/ssh.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "adapters/transport/child.h"
#include "adapters/transport/remote_line.h"
#include "adapters/transport/ssh_denials.h"
#include "adapters/transport/ssh_log.h"
#include "base/file.h"
#include "base/random.h"

enum {
    SSH_FAILED = 255,
    CONNECTIONS_DEFAULT = 128,
    SESSIONS_MAX = 8, /* On one connection; sshd allows ten. */
    HANDSHAKES_MIN = 2,
    HANDSHAKES_MAX = 32,
    HANDSHAKE_PATIENCE_MS = 2000,
    TURN_REST_MS = 25,
    CONNECT_TIMEOUT_MAX_S = 15,
    TRIES_MAX = 8,
    RETRY_FIRST_MS = 200,
    RETRY_BUDGET = 500, /* Each retry spends one, and each call that gets through earns one. */
    LOG_BYTES_MAX = 1 << 20,
    PATH_BYTES = 88, /* A socket's path has 107 at most, and ssh adds 17 while it sets one up. */
};

/* A connection that ssh keeps open behind a control socket. */
struct connection {
    struct chain_link link; /* In none once it is retired. */
    char *key;              /* The destination and its options. */
    char socket_path[PATH_BYTES];
    size_t users;
    uint64_t dialled_ms;
    uint64_t made_ns;
    host_id last_host; /* That its latest call was about. */
};

struct ssh_client {
    struct transport *transport;
    char folder[PATH_BYTES];  /* Empty until the first call. */
    struct chain connections; /* The least recently used first. */
    struct denials denials;
    uint32_t serial;
    uint32_t retry_budget;
    bool has_logged_in;
    /* With ControlPersist ssh discards what a jump host says. So when logins are dropped for no
     * known reason, they go without until one succeeds. */
    bool hears_jump;
    struct random random;
    /* Keeping a connection costs two more processes, which a lone restart never earns back. */
    bool keeps_connections;
};

struct session {
    struct connection *connection;
    struct child *child;
    char log_path[PATH_BYTES];
};

size_t ssh_max_connections(const struct ssh_settings *settings) {
    return settings->max_connections ? settings->max_connections : CONNECTIONS_DEFAULT;
}

static bool is_open(const struct connection *connection) {
    return access(connection->socket_path, F_OK) == 0;
}

/* "stop" lets a command that still runs on the connection finish. */
static void connection_free(struct ssh_client *client, struct connection *connection) {
    const char *const stop[] = {
        "ssh", "-F", "/dev/null", "-O", "stop", "-S", connection->socket_path, "host"};
    if (is_open(connection)) {
        struct words words = {0};
        for (size_t i = 0; i < COUNT_OF(stop); i++) words_add(&words, stop[i]);
        nursery_run_chore(client->transport->nursery, words.items);
        words_free(&words);
    }
    chain_remove(&connection->link);
    free(connection->key);
    free(connection);
}

static struct connection *find_connection(struct ssh_client *client, const struct job *job) {
    struct text key = {0};
    struct connection *unused = NULL;
    uint64_t since_ns = job_hang_ups(job).machine_ns;
    ssh_add_destination(&key, &job->request);
    for (struct chain_link *link = client->connections.last; link; link = link->previous) {
        struct connection *connection = link->item;
        if (strcmp(connection->key, key.bytes) == 0 && connection->users < SESSIONS_MAX &&
            connection->made_ns >= since_ns) {
            text_free(&key);
            client->keeps_connections = true;
            return connection;
        }
        if (connection->users == 0) unused = connection;
    }
    size_t most = ssh_max_connections(client->transport->ssh_settings);
    if (unused && client->connections.count >= most) connection_free(client, unused);
    struct connection *connection = memory_new(1, sizeof *connection);
    connection->key = text_take(&key);
    connection->made_ns = uv_hrtime();
    text_format(connection->socket_path, PATH_BYTES, "%s/%u", client->folder, client->serial++);
    chain_append(&client->connections, &connection->link, connection);
    return connection;
}

static bool make_folder(struct ssh_client *client) {
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", getenv("XDG_RUNTIME_DIR")};
    for (size_t i = 0; i < COUNT_OF(parents) && client->folder[0] == '\0'; i++) {
        const char *parent = parents[i];
        if (!parent || *parent != '/' || strlen(parent) > PATH_BYTES / 2) continue;
        if (strpbrk(parent, "%$")) continue; /* ssh would expand these. */
        text_format(client->folder, PATH_BYTES, "%s/relight-ssh-XXXXXX", parent);
        if (!mkdtemp(client->folder)) client->folder[0] = '\0';
    }
    return client->folder[0] != '\0';
}

static void add_pair(struct words *words, const char *flag, const char *value) {
    words_add(words, flag);
    words_add(words, value);
}

/* ssh takes the first value that it is given, so the plan's options beat those after them. */
static void add_arguments(struct words *words, const struct job *job) {
    const struct session *session = job->attempt;
    const struct request *request = &job->request;
    char setting[2 * PATH_BYTES];
    add_pair(words, "ssh", "-T");
    add_pair(words, "-E", session->log_path);
    add_pair(words, "-o", "LogLevel=VERBOSE");
    add_pair(words, "-o", "BatchMode=yes");
    for (size_t i = 0; i < request->words.count; i++) words_add(words, request->words.items[i]);
    text_format(setting, sizeof setting, "ConnectTimeout=%d",
                (int)ms_min(request->timeout_ms / MS_PER_SECOND + 1, CONNECT_TIMEOUT_MAX_S));
    add_pair(words, "-o", setting);
    add_pair(words, "-o", "ServerAliveInterval=5");
    add_pair(words, "-o", "ServerAliveCountMax=3");
    const struct ssh_client *client = job->transport->ssh;
    add_pair(words, "-o",
             client->keeps_connections && !client->hears_jump ? "ControlMaster=auto"
                                                              : "ControlMaster=no");
    add_pair(words, "-o", client->hears_jump ? "ControlPersist=no" : "ControlPersist=60");
    text_format(setting, sizeof setting, "ControlPath=\"%s\"", session->connection->socket_path);
    add_pair(words, "-o", setting);
    add_pair(words, "--", request->target);
    words_add(words, request->script);
}

static bool retry_dropped(struct job *job) {
    struct ssh_client *client = job->transport->ssh;
    struct pool *pool = job->pool;
    client->hears_jump |= !client->has_logged_in || job->tries >= TRIES_MAX / 4;
    pool->young_capacity /= 2;
    if (pool->young_capacity < HANDSHAKES_MIN) pool->young_capacity = HANDSHAKES_MIN;
    int64_t delay_ms = random_jitter_ms(&client->random, (int64_t)RETRY_FIRST_MS << job->tries);
    int64_t left_ms = (int64_t)job->deadline_ms - (int64_t)uv_now(job->transport->loop);
    delay_ms = ms_min(delay_ms, left_ms / 4);
    if (++job->tries >= TRIES_MAX || client->retry_budget == 0 || delay_ms < RETRY_FIRST_MS / 2) {
        return false;
    }
    client->retry_budget--;
    job->spent_ms = job->request.timeout_ms - left_ms + delay_ms;
    job_rest(job, delay_ms);
    return true;
}

static const char *advice_on(enum ssh_failure failure) {
    if (failure == SSH_STRANGER)
        return " (known_hosts lacks its key, or has another; ssh to it once by hand)";
    return failure == SSH_DROPPED ? " (sshd may be turning logins away: see its MaxStartups and "
                                    "PerSourcePenaltyExemptList)"
                                  : "";
}

static bool is_denial(enum ssh_failure failure) {
    return failure == SSH_DENIED || failure == SSH_STRANGER;
}

static void judge_255(struct job *job, const struct text *errors) {
    static const enum reply_kind kinds[] = {
        [SSH_REFUSED] = REPLY_REFUSED,     [SSH_UNREACHABLE] = REPLY_UNREACHABLE,
        [SSH_DENIED] = REPLY_UNREACHABLE,  [SSH_STRANGER] = REPLY_UNREACHABLE,
        [SSH_DROPPED] = REPLY_UNREACHABLE, [SSH_MISCONFIGURED] = REPLY_NOT_MADE};
    struct denials *denials = &job->transport->ssh->denials;
    struct session *session = job->attempt;
    struct text log = {0};
    struct text reason = {0};
    struct error err;
    /* With no log it gave up over its arguments, and stderr is all its own. */
    bool has_log = file_read(session->log_path, LOG_BYTES_MAX, &log, &err) == 0;
    enum ssh_failure failure = ssh_log_judge(text_string(has_log ? &log : errors), &reason);
    /* To the log, a jump host's denial is only a connection that closed. */
    struct text jump_reason = {0};
    enum ssh_failure at_jump = ssh_log_judge(text_string(errors), &jump_reason);
    bool is_at_jump = failure == SSH_DROPPED && is_denial(at_jump);
    if (is_at_jump) failure = at_jump;
    const char *said = text_string(is_at_jump ? &jump_reason : &reason);
    char problem[512];
    text_format(problem, sizeof problem, "%s%s%s",
                text_starts_with(said, "ssh: ") ? "" : "ssh: ", said, advice_on(failure));
    if (is_denial(failure))
        denials_add(denials, &job->request, is_at_jump, problem, uv_now(job->transport->loop));
    if (failure == SSH_MAY_HAVE_RUN) {
        chain_remove(&session->connection->link);
        job_fail(job, REPLY_LOST, SSH_FAILED, "ssh exited 255, so the command may have run%s%s",
                 errors->length > 0 ? ": " : "", text_string(errors));
    } else if (failure != SSH_DROPPED || !retry_dropped(job)) {
        job_fail(job, kinds[failure], SSH_FAILED, "%s", problem);
    }
    text_free(&log);
    text_free(&reason);
    text_free(&jump_reason);
}

static void conclude_wrapped(struct job *job, int wait_status, const struct text *errors) {
    struct text own = {0};
    text_add_bytes(&own, text_string(errors), errors->length);
    if (!remote_line_take_receipt(&own) && WIFEXITED(wait_status) &&
        WEXITSTATUS(wait_status) != 0) {
        while (own.length > 0 && own.bytes[own.length - 1] == '\n') own.bytes[--own.length] = '\0';
        text_add(&own, " (for a forced command, or a host with no /bin/sh, set ssh.verbatim)");
    }
    child_conclude(job, wait_status, &own);
    text_free(&own);
}

static void on_exit_of_ssh(struct job *job, int wait_status, const struct text *errors) {
    struct ssh_client *client = job->transport->ssh;
    if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == SSH_FAILED) {
        judge_255(job, errors);
        return;
    }
    if (client->retry_budget < RETRY_BUDGET) client->retry_budget++;
    /* Only a handshake that ended while it was young shows that there is room for more. */
    if (job->link.chain == &job->pool->young && job->pool->young_capacity < HANDSHAKES_MAX &&
        random_below(&client->random, 2) == 0) {
        job->pool->young_capacity++;
    }
    client->has_logged_in = true;
    client->hears_jump = false;
    denials_forget(&client->denials, &job->request);
    (job->request.gives_receipt ? conclude_wrapped : child_conclude)(job, wait_status, errors);
}

static void begin(struct job *job) {
    struct ssh_client *client = job->transport->ssh;
    uint64_t now_ms = uv_now(job->transport->loop);
    if (!make_folder(client)) {
        job_fail(job, REPLY_NOT_MADE, -1, "cannot make a folder in /tmp for ssh: %s",
                 strerror(errno));
        return;
    }
    struct connection *connection = find_connection(client, job);
    connection->last_host = job->host;
    uint64_t patience_ms = (uint64_t)ms_max(HANDSHAKE_PATIENCE_MS, job->request.timeout_ms / 2);
    if (job->request.effect != EFFECT_CHANGES) client->keeps_connections = true;
    const char *denial = denials_find(&client->denials, &job->request, now_ms);
    if (is_open(connection)) {
        job_grow_old(job);
    } else if (denial && job->request.effect != EFFECT_CHANGES) {
        job_fail(job, REPLY_UNREACHABLE, SSH_FAILED, "%s", denial);
        return;
    } else if (connection->users == 0) {
        connection->dialled_ms = client->keeps_connections ? now_ms : 0;
    } else if (connection->dialled_ms > 0 && now_ms - connection->dialled_ms < patience_ms) {
        job_rest(job, TURN_REST_MS); /* Share the handshake that is under way. */
        return;
    }
    struct session *session = memory_new(1, sizeof *session);
    session->connection = connection;
    connection->users++;
    chain_append(&client->connections, &connection->link, connection);
    text_format(session->log_path, PATH_BYTES, "%s/%u.log", client->folder, client->serial++);
    job->attempt = session;

    struct words words = {0};
    add_arguments(&words, job);
    struct child *child = child_start(job, words.items, on_exit_of_ssh);
    if (child) session->child = child; /* Otherwise the session has been released. */
    words_free(&words);
}

static void expire(struct job *job) {
    struct session *session = job->attempt;
    /* The host may be gone without a word, and the connection with it. */
    chain_remove(&session->connection->link);
    job_fail(job, REPLY_LOST, -1, "ssh to %s timed out after %s", job->request.target,
             duration_text(job->request.timeout_ms).text);
}

static void release(struct job *job) {
    struct session *session = job->attempt;
    struct connection *connection = session->connection;
    child_release(session->child);
    unlink(session->log_path);
    if (--connection->users == 0 && !connection->link.chain) {
        connection_free(job->transport->ssh, connection);
    }
    free(session);
}

const struct way ssh_way = {POOL_SSH, begin, expire, release};

struct ssh_client *ssh_open(struct transport *transport) {
    struct ssh_client *client = memory_new(1, sizeof *client);
    client->transport = transport;
    client->retry_budget = RETRY_BUDGET;
    client->random.state = uv_hrtime();
    return client;
}

void ssh_hang_up(struct ssh_client *client, host_id host) {
    for (struct chain_link *link = client->connections.first; link;) {
        struct connection *connection = link->item;
        link = link->next;
        if (connection->last_host != host) continue;
        chain_remove(&connection->link);
        if (connection->users == 0) connection_free(client, connection);
    }
}

static void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (entry->d_name[0] != '.') unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    rmdir(path);
}

void ssh_close(struct ssh_client *client) {
    while (client->connections.count > 0) {
        connection_free(client, chain_first(&client->connections));
    }
    nursery_await_chores(client->transport->nursery);
    if (client->folder[0] != '\0') remove_folder(client->folder);
    denials_free(&client->denials);
    free(client);
}
