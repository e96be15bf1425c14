#include "adapters/transport/http_lane.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <uv.h>

/* A host that has stopped accepting connections must not pass its probes on an old one for long. */
static const uint64_t LANE_LIFE_NS = 10 * UINT64_C(1000000000);

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    struct lane *lane = context;
    (void)purpose;
    int descriptor = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    if (descriptor < 0) lane->socket_error = errno;
    return descriptor;
}

static int note_sending(void *context, char *address, char *own_address, // NOLINT: libcurl's type
                        int port, int own_port) {
    (void)address, (void)own_address, (void)port, (void)own_port;
    ((struct lane *)context)->has_sent = true;
    return CURL_PREREQFUNC_OK;
}

static void set_tls(CURL *easy, const struct request_tls *tls) {
    static const CURLoption file_options[] = {CURLOPT_CAINFO, CURLOPT_SSLCERT, CURLOPT_SSLKEY};
    static const CURLoption pem_options[] = {CURLOPT_CAINFO_BLOB, CURLOPT_SSLCERT_BLOB,
                                             CURLOPT_SSLKEY_BLOB};
    for (size_t i = 0; i < TLS_PART_COUNT; i++) {
        if (tls->files[i] || tls->pems[i]) curl_easy_setopt(easy, file_options[i], tls->files[i]);
        if (!tls->pems[i]) continue;
        struct curl_blob pem = {tls->pems[i], strlen(tls->pems[i]), CURL_BLOB_COPY};
        curl_easy_setopt(easy, pem_options[i], &pem);
    }
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, tls->is_insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, tls->is_insecure ? 0L : 2L);
}

static void set_lasting_options(struct lane *lane, const struct request *request) {
    CURL *easy = lane->easy;
    curl_share_setopt(lane->caches, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(lane->caches, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS);
    curl_easy_setopt(easy, CURLOPT_SHARE, lane->caches);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "relight");
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, lane->error);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, lane);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, lane);
    /* With a folder of authorities libcurl parses the whole bundle again for each connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Never wait for a proxy's name. */
#endif
    if (!request->uses_proxy) curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (request->tls) set_tls(easy, request->tls);
}

static bool find_host(struct lane *lane, const char *url) {
    CURLU *parts = curl_url();
    char *host = NULL;
    char *port = NULL;
    bool is_found = parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    if (is_found) {
        lane->host = memory_text(host);
        lane->port = (uint16_t)strtoul(port, NULL, 10);
    }
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return is_found;
}

static void lane_free(struct lane *lane) {
    chain_remove(&lane->bucket_link);
    chain_remove(&lane->idle_link);
    curl_easy_cleanup(lane->easy);
    if (lane->caches) curl_share_cleanup(lane->caches);
    curl_slist_free_all(lane->addresses);
    curl_slist_free_all(lane->headers);
    free(lane->key);
    free(lane->host);
    free(lane);
}

static struct lane *lane_open(const struct request *request, char *key) {
    struct lane *lane = memory_new(1, sizeof *lane);
    lane->key = key;
    lane->opened_ns = uv_hrtime();
    if (!find_host(lane, request->target)) {
        lane_free(lane);
        return NULL;
    }
    lane->easy = curl_easy_init();
    lane->caches = curl_share_init();
    REQUIRE(lane->easy && lane->caches);
    set_lasting_options(lane, request);
    return lane;
}

size_t url_origin_length(const char *url) {
    size_t scheme = strncasecmp(url, "https", strlen("https")) == 0 ? 5 : 4;
    if (strncasecmp(url, "http", 4) != 0 || !text_starts_with(url + scheme, "://")) return 0;
    return scheme + 3 + strcspn(url + scheme + 3, "/?#");
}

/* NULL when the URL is not http or https. */
static char *key_of(const struct request *request) {
    const char *url = request->target;
    const struct request_tls *tls = request->tls;
    struct text key = {0};
    size_t origin_length = url_origin_length(url);
    if (origin_length == 0) return NULL;
    text_add_bytes(&key, url, origin_length);
    if (request->uses_proxy) text_add(&key, " proxy");
    if (tls && tls->is_insecure) text_add(&key, " insecure");
    for (size_t i = 0; tls && i < TLS_PART_COUNT; i++) {
        text_add_format(&key, "\n%s\n%s", tls->files[i] ? tls->files[i] : "",
                        tls->pems[i] ? tls->pems[i] : "");
    }
    return text_take(&key);
}

static struct chain *bucket_of(struct lanes *lanes, const char *key) {
    return &lanes->buckets[hash_bytes(key, strlen(key)) % LANE_BUCKETS];
}

struct lane *lanes_take(struct lanes *lanes, const struct request *request, uint64_t since_ns) {
    char *key = key_of(request);
    if (!key) return NULL;
    /* When a used connection dies before any reply, libcurl sends the request again. That hides a
     * stale connection from a read, and would repeat a restart. */
    struct chain_link *link = request->effect == EFFECT_READS ? bucket_of(lanes, key)->last : NULL;
    for (; link; link = link->previous) {
        struct lane *lane = link->item;
        if (lane->opened_ns < since_ns || strcmp(lane->key, key) != 0) continue;
        chain_remove(&lane->bucket_link);
        chain_remove(&lane->idle_link);
        free(key);
        return lane;
    }
    return lane_open(request, key);
}

void lanes_give_back(struct lanes *lanes, struct lane *lane, uint64_t now_ms) {
    if (!lane->is_reusable || uv_hrtime() - lane->opened_ns > LANE_LIFE_NS) {
        lane_free(lane);
        return;
    }
    lane->is_reusable = false;
    lane->has_sent = false;
    lane->socket_error = 0;
    lane->idle_since_ms = now_ms;
    chain_append(bucket_of(lanes, lane->key), &lane->bucket_link, lane);
    chain_append(&lanes->idle, &lane->idle_link, lane);
}

void lanes_close_for(struct lanes *lanes, host_id host) {
    for (struct chain_link *link = lanes->idle.first; link;) {
        struct lane *lane = link->item;
        link = link->next;
        if (lane->last_host == host) lane_free(lane);
    }
}

void lanes_trim(struct lanes *lanes, size_t count, uint64_t since_ms) {
    for (struct lane *lane = chain_first(&lanes->idle);
         lane && (lanes->idle.count > count || lane->idle_since_ms < since_ms);
         lane = chain_first(&lanes->idle)) {
        lane_free(lane);
    }
}
