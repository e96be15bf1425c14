#include "adapters/transport/http.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/transport/curl_loop.h"
#include "adapters/transport/http_lane.h"
#include "adapters/transport/resolver.h"
#include "model/secrets.h"
#include "observe/span.h"

/* An idle connection may hold a thread or a descriptor on a host that has few to spare. */
enum { IDLE_MAX_MS = 2500, IDLE_LANES_MAX = 1024, SWEEP_MS = 500 };

struct http_client {
    struct curl_loop *driver; /* NULL until the first call: libcurl is slow to start. */
    struct lanes lanes;
    uv_timer_t *sweep;
};

static bool is_success(const struct request *request, long status) {
    for (size_t i = 0; i < request->status_count; i++) {
        if (request->statuses[i] == status) return true;
    }
    return request->status_count == 0 && status / 100 == 2;
}

static void judge_answer(struct job *job, struct lane *lane) {
    long status = 0;
    curl_easy_getinfo(lane->easy, CURLINFO_RESPONSE_CODE, &status);
    lane->is_reusable =
        job->request.effect == EFFECT_READS && lane->opened_ns >= job_hang_ups(job).service_ns;
    lane->last_host = job->host;
    if (is_success(&job->request, status)) {
        job_succeed(job, (int)status);
        return;
    }
    struct text excerpt = {0};
    secrets_excerpt(&excerpt, text_string(&job->body), job->body.length, EXCERPT_BYTES);
    job_fail(job, REPLY_BAD, (int)status, "HTTP %ld%s%s%s", status,
             status / 100 == 3 ? " (redirects are not followed)" : "", excerpt.length ? ": " : "",
             text_string(&excerpt));
    text_free(&excerpt);
}

static void judge_no_connection(struct job *job, const struct lane *lane) {
    long error_number = 0;
    curl_easy_getinfo(lane->easy, CURLINFO_OS_ERRNO, &error_number);
    /* Over IPv6 the same error more often means that this machine has none. */
    bool lacks_ports =
        error_number == EADDRNOTAVAIL && lane->addresses && !strchr(lane->addresses->data, '[');
    if (lacks_ports) {
        job_run_short(job, EADDRNOTAVAIL);
    } else if (job->request.uses_proxy || error_number == 0) {
        job_fail(job, REPLY_UNREACHABLE, -1, "%s", lane->error);
    } else {
        job_fail(job, error_number == ECONNREFUSED ? REPLY_REFUSED : REPLY_UNREACHABLE, -1,
                 "%s:%u: %s", lane->host, lane->port, strerror((int)error_number));
    }
}

static enum reply_kind kind_of_failure(const struct lane *lane, CURLcode code) {
    switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_OUT_OF_MEMORY: return lane->has_sent ? REPLY_LOST : REPLY_NOT_MADE;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_BAD_CONTENT_ENCODING: return REPLY_BAD;
    default: return lane->has_sent ? REPLY_LOST : REPLY_UNREACHABLE;
    }
}

/* curl has one code for a handshake that was refused and for one that a dying host broke off. Only
 * the TLS library's own words tell them apart. */
static bool failed_in_tls(const struct lane *lane, CURLcode code) {
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CIPHER: return true;
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        return strcasestr(lane->error, "alert") || strstr(lane->error, "wrong version number");
    default: return false;
    }
}

static void on_transfer_done(CURL *easy, CURLcode code) {
    void *owner = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &owner);
    struct job *job = owner;
    struct lane *lane = job->attempt;
    if (code == CURLE_OK) {
        judge_answer(job, lane);
    } else if (lane->is_oversized) {
        job_fail_oversized(job);
    } else if (lane->gives_way) {
        job_give_way(job);
    } else if (is_shortage(lane->socket_error) &&
               (!lane->has_sent || job->request.effect == EFFECT_READS)) {
        job_run_short(job, lane->socket_error);
    } else if (code == CURLE_COULDNT_CONNECT) {
        judge_no_connection(job, lane);
    } else if (code == CURLE_UNSUPPORTED_PROTOCOL) {
        job_fail(job, REPLY_BAD, -1, "%s:%u does not answer in HTTP", lane->host, lane->port);
    } else {
        job->reply.failed_in_tls = failed_in_tls(lane, code);
        job_fail(job, kind_of_failure(lane, code), -1, "%s:%u: %s", lane->host, lane->port,
                 lane->error[0] ? lane->error : curl_easy_strerror(code));
    }
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    struct job *job = context;
    struct lane *lane = job->attempt;
    lane->is_oversized = !job_receive(job, bytes, size * count);
    lane->gives_way = job_must_give_way(job);
    return lane->is_oversized || lane->gives_way ? 0 : size * count;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context) {
    struct job *job = context;
    struct span line = {bytes, size * count};
    if (job->request.kept_header && span_is_among(span_cut(&line, ':'), job->request.kept_header)) {
        line = span_trimmed(line);
        text_clear(&job->header);
        text_add_bytes(&job->header, line.bytes, line.length);
    }
    return size * count;
}

static void set_method(CURL *easy, const struct request *request) {
    bool is_head = strcmp(request->method, "HEAD") == 0;
    bool is_get = strcmp(request->method, "GET") == 0;
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST,
                     is_get && !request->input ? NULL : request->method);
    if (is_head) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (request->input || !is_get) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->input ? request->input : "");
    }
}

static void send_request(struct job *job) {
    struct lane *lane = job->attempt;
    const struct request *request = &job->request;
    curl_slist_free_all(lane->headers);
    lane->headers = request->input ? curl_slist_append(NULL, "Expect:") : NULL;
    for (size_t i = 0; i < request->words.count; i++) {
        lane->headers = curl_slist_append(lane->headers, request->words.items[i]);
    }
    curl_easy_setopt(lane->easy, CURLOPT_HTTPHEADER, lane->headers);
    curl_easy_setopt(lane->easy, CURLOPT_URL, request->target);
    curl_easy_setopt(lane->easy, CURLOPT_PRIVATE, job);
    curl_easy_setopt(lane->easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(lane->easy, CURLOPT_WRITEDATA, job);
    curl_easy_setopt(lane->easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(lane->easy, CURLOPT_HEADERDATA, job);
    set_method(lane->easy, request);
    lane->is_added = true;
    curl_loop_add(job->transport->http->driver, lane->easy);
}

static void on_resolved(struct job *job, const char *addresses) {
    struct lane *lane = job->attempt;
    struct text entry = {0};
    text_add_format(&entry, "%s:%u:%s", lane->host, lane->port, addresses);
    lane->addresses = curl_slist_append(NULL, text_string(&entry));
    curl_easy_setopt(lane->easy, CURLOPT_RESOLVE, lane->addresses);
    text_free(&entry);
    send_request(job);
}

static void begin(struct job *job) {
    struct http_client *client = job->transport->http;
    if (!client->driver) client->driver = curl_loop_open(job->transport, on_transfer_done);
    if (!client->driver) {
        job_run_short(job, errno);
        return;
    }
    struct lane *lane = lanes_take(&client->lanes, &job->request, job_hang_ups(job).service_ns);
    job->attempt = lane;
    if (!lane) {
        job_fail(job, REPLY_NOT_MADE, -1, "'%s' is not an http or https URL", job->request.target);
    } else if (lane->addresses || lane->host[0] == '[' || job->request.uses_proxy) {
        send_request(job);
    } else {
        job->on_resolved = on_resolved;
        resolver_find(job, lane->host);
    }
}

static void expire(struct job *job) {
    const struct lane *lane = job->attempt;
    if (resolver_expire(job)) return;
    job_fail(job, lane->has_sent ? REPLY_LOST : REPLY_UNREACHABLE, -1,
             "%s:%u: timed out after %s with no %s", lane->host, lane->port,
             duration_text(job->request.timeout_ms).text,
             lane->has_sent ? "complete reply" : "connection");
}

static void on_sweep(uv_timer_t *sweep) {
    struct http_client *client = sweep->data;
    lanes_trim(&client->lanes, IDLE_LANES_MAX, uv_now(sweep->loop) - IDLE_MAX_MS);
    if (client->lanes.idle.count == 0) uv_timer_stop(sweep);
}

static void release(struct job *job) {
    struct http_client *client = job->transport->http;
    struct lane *lane = job->attempt;
    if (lane->is_added) curl_loop_remove(client->driver, lane->easy);
    lane->is_added = false;
    lanes_give_back(&client->lanes, lane, uv_now(job->transport->loop));
    if (!uv_is_active((uv_handle_t *)client->sweep)) {
        uv_timer_start(client->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    }
}

const struct way http_way = {POOL_SOCKETS, begin, expire, release};

struct http_client *http_open(struct transport *transport) {
    struct http_client *client = memory_new(1, sizeof *client);
    client->sweep = transport_handle(transport);
    uv_timer_init(transport->loop, client->sweep);
    client->sweep->data = client;
    uv_unref((uv_handle_t *)client->sweep);
    return client;
}

void http_keep_at_most(struct http_client *client, size_t count) {
    lanes_trim(&client->lanes, count < IDLE_LANES_MAX ? count : IDLE_LANES_MAX, 0);
}

void http_hang_up(struct http_client *client, host_id host) {
    lanes_close_for(&client->lanes, host);
}

bool http_share_origin(const struct request *one, const struct request *other) {
    if (one->way != WAY_HTTP || other->way != WAY_HTTP) return false;
    size_t length = url_origin_length(one->target);
    return length == url_origin_length(other->target) &&
           memcmp(one->target, other->target, length) == 0;
}

void http_close(struct http_client *client) {
    lanes_trim(&client->lanes, 0, 0);
    curl_loop_close(client->driver);
    transport_discard(client->sweep);
    free(client);
}
