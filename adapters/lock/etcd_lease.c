/* etcd_lease.c: a fleet's lock as a key on an etcd lease, and its journal as keys beside it.
 * The lock key's creation revision is the fencing number. Every request here is safe to repeat. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/registry/etcd_client.h"
#include "model/lease.h"

/* A page of the largest pieces stays under the client's limit on a reply. */
enum { PAGE_KEYS = 64, REQUESTS_PER_TTL = 4 };

struct lease_config {
    struct place place;
    struct etcd_settings connection;
    const char *prefix;
};

struct grip {
    int64_t lease_id;
    int64_t fence;
};

struct etcd_lease {
    struct etcd_settings connection;
    struct etcd_client *client;
    struct text lock_key;
    struct text journal_prefix;
    int64_t ttl_ms;
    struct grip ours;
    struct grip seen;         /* The holder's, when we were last denied. */
    int64_t fetched_revision; /* Of the journal that we last read. */
    int64_t observed_start;   /* The revision at which the observed journal began. */
};

struct operation {
    struct etcd_lease *lease;
    lease_fn *done;
    void *context;
    struct text bytes;
    struct text *journal; /* What pages are added to. */
    int64_t ttl_ms;
    int64_t revision;
};

static struct operation *operation_new(void *self, lease_fn *done, void *context) {
    struct operation *operation = memory_new(1, sizeof *operation);
    *operation = (struct operation){.lease = self, .done = done, .context = context};
    return operation;
}

static void conclude(struct operation *operation, enum lease_verdict verdict, const char *problem) {
    struct lease_answer answer = {verdict, problem, operation->ttl_ms, NULL, 0};
    if (!problem) {
        answer.bytes = operation->bytes.bytes;
        answer.length = operation->bytes.length;
    }
    operation->done(operation->context, &answer);
    text_free(&operation->bytes);
    free(operation);
}

static bool has_failed(struct operation *operation, const struct etcd_reply *reply) {
    if (reply->json) return false;
    conclude(operation, reply->is_lasting ? LEASE_REFUSED : LEASE_UNKNOWN, reply->problem);
    return true;
}

static void post(struct operation *operation, const char *path, json_t *request,
                 etcd_reply_fn *done) {
    etcd_post(operation->lease->client, path, request, EFFECT_READS, done, operation);
}

static json_t *number(int64_t value) { return json_sprintf("%" PRId64, value); }

static json_t *bytes_of(const struct text *text) {
    return etcd_bytes(text_string(text), text->length);
}

static json_t *lease_request(const struct etcd_lease *lease) {
    return json_pack("{s:o}", "ID", number(lease->ours.lease_id));
}

static json_t *lock_was_created_at(const struct etcd_lease *lease, int64_t revision) {
    return json_pack("[{s:o, s:s, s:s, s:o}]", "key", bytes_of(&lease->lock_key), "target",
                     "CREATE", "result", "EQUAL", "create_revision", number(revision));
}

static int64_t revision_of(const struct etcd_reply *reply) {
    return etcd_get_number(json_object_get(reply->json, "header"), "revision");
}

static bool has_succeeded(const struct etcd_reply *reply) {
    return json_is_true(json_object_get(reply->json, "succeeded"));
}

/* The first key that the transaction's range of this index found, or NULL. */
static const json_t *found_by(const struct etcd_reply *reply, size_t index) {
    const json_t *response = json_array_get(json_object_get(reply->json, "responses"), index);
    return json_array_get(json_object_get(json_object_get(response, "response_range"), "kvs"), 0);
}

static void on_unused_lease_revoked(void *context, const struct etcd_reply *reply) {
    (void)reply;
    conclude(context, LEASE_DENIED, NULL);
}

static void on_contested(void *context, const struct etcd_reply *reply) {
    struct operation *operation = context;
    struct etcd_lease *lease = operation->lease;
    if (has_failed(operation, reply)) return;
    const json_t *holder = found_by(reply, 0);
    lease->seen =
        (struct grip){etcd_get_number(holder, "lease"), etcd_get_number(holder, "create_revision")};
    /* The holder is ourselves when a first endpoint took the request and its reply was lost. */
    if (has_succeeded(reply) || lease->seen.lease_id == lease->ours.lease_id) {
        lease->ours.fence = has_succeeded(reply) ? revision_of(reply) : lease->seen.fence;
        conclude(operation, LEASE_OK, NULL);
        return;
    }
    text_clear(&operation->bytes);
    (void)etcd_get_bytes(holder, "value", &operation->bytes);
    post(operation, "lease/revoke", lease_request(lease), on_unused_lease_revoked);
}

static void on_granted(void *context, const struct etcd_reply *reply) {
    struct operation *operation = context;
    struct etcd_lease *lease = operation->lease;
    if (has_failed(operation, reply)) return;
    lease->ours.lease_id = etcd_get_number(reply->json, "ID");
    operation->ttl_ms = etcd_get_number(reply->json, "TTL") * MS_PER_SECOND;
    if (lease->ours.lease_id == 0) {
        conclude(operation, LEASE_UNKNOWN, "etcd granted no lease");
        return;
    }
    post(operation, "kv/txn",
         json_pack("{s:o, s:[{s:{s:o, s:o, s:o}}], s:[{s:{s:o}}]}", "compare",
                   lock_was_created_at(lease, 0), "success", "request_put", "key",
                   bytes_of(&lease->lock_key), "value", bytes_of(&operation->bytes), "lease",
                   number(lease->ours.lease_id), "failure", "request_range", "key",
                   bytes_of(&lease->lock_key)),
         on_contested);
}

static void acquire(void *self, const char *record, lease_fn *done, void *context) {
    struct operation *operation = operation_new(self, done, context);
    int64_t seconds = (operation->lease->ttl_ms + MS_PER_SECOND - 1) / MS_PER_SECOND;
    text_add(&operation->bytes, record);
    post(operation, "lease/grant", json_pack("{s:o}", "TTL", number(seconds)), on_granted);
}

static void join(void *self) {
    struct etcd_lease *lease = self;
    lease->ours = lease->seen;
}

/* A lease that has run out is still answered with 200, only without a TTL. */
static void on_kept_alive(void *context, const struct etcd_reply *reply) {
    struct operation *operation = context;
    if (has_failed(operation, reply)) return;
    operation->ttl_ms =
        etcd_get_number(json_object_get(reply->json, "result"), "TTL") * MS_PER_SECOND;
    conclude(operation, operation->ttl_ms > 0 ? LEASE_OK : LEASE_DENIED, NULL);
}

static void renew(void *self, lease_fn *done, void *context) {
    post(operation_new(self, done, context), "lease/keepalive", lease_request(self), on_kept_alive);
}

/* Padded, so that the keys sort in the journal's order. */
static json_t *piece_key(const struct etcd_lease *lease, size_t offset) {
    struct text key = {0};
    text_add_format(&key, "%s%012zu", lease->journal_prefix.bytes, offset);
    json_t *encoded = bytes_of(&key);
    text_free(&key);
    return encoded;
}

static json_t *pieces_from(const struct etcd_lease *lease, size_t offset) {
    json_t *range = etcd_prefix_request(lease->journal_prefix.bytes);
    json_object_set_new(range, "key", piece_key(lease, offset));
    return range;
}

/* Conditional, so that a late repeat cannot clear away the new journal's own pieces. */
static json_t *replace_journal(const struct etcd_lease *lease, json_t *put) {
    return json_pack("{s:{s:[{s:o, s:s, s:s, s:o}], s:[{s:o}, o]}}", "request_txn", "compare",
                     "key", piece_key(lease, 0), "target", "MOD", "result", "LESS", "mod_revision",
                     number(lease->fetched_revision + 1), "success", "request_delete_range",
                     pieces_from(lease, 1), put);
}

static void on_appended(void *context, const struct etcd_reply *reply) {
    if (has_failed(context, reply)) return;
    conclude(context, has_succeeded(reply) ? LEASE_OK : LEASE_DENIED, NULL);
}

static void append(void *self, size_t offset, const char *bytes, size_t length, lease_fn *done,
                   void *context) {
    const struct etcd_lease *lease = self;
    json_t *put = json_pack("{s:{s:o, s:o}}", "request_put", "key", piece_key(lease, offset),
                            "value", etcd_bytes(bytes, length));
    post(operation_new(self, done, context), "kv/txn",
         json_pack("{s:o, s:[o]}", "compare", lock_was_created_at(lease, lease->ours.fence),
                   "success", offset == 0 ? replace_journal(lease, put) : put),
         on_appended);
}

static void fetch_page(struct operation *operation);

static void on_page(void *context, const struct etcd_reply *reply) {
    struct operation *operation = context;
    if (has_failed(operation, reply)) return;
    if (operation->revision == 0) operation->revision = revision_of(reply);
    const json_t *pieces = json_object_get(reply->json, "kvs");
    bool is_whole = true;
    for (size_t i = 0; i < json_array_size(pieces) && is_whole; i++) {
        const json_t *piece = json_array_get(pieces, i);
        size_t offset = operation->journal->length;
        json_t *expected = piece_key(operation->lease, offset);
        is_whole = json_equal(expected, json_object_get(piece, "key")) &&
                   etcd_get_bytes(piece, "value", operation->journal) &&
                   operation->journal->length > offset;
        json_decref(expected);
    }
    if (!is_whole) {
        conclude(operation, LEASE_UNKNOWN,
                 "a piece of the journal is missing from etcd; delete the rest of it there");
    } else if (json_is_true(json_object_get(reply->json, "more")) && json_array_size(pieces) > 0) {
        fetch_page(operation);
    } else {
        operation->lease->fetched_revision = operation->revision;
        conclude(operation, LEASE_OK, NULL);
    }
}

static void fetch_page(struct operation *operation) {
    json_t *range = pieces_from(operation->lease, operation->journal->length);
    json_object_set_new(range, "limit", number(PAGE_KEYS));
    json_object_set_new(range, "revision", number(operation->revision));
    post(operation, "kv/range", range, on_page);
}

static void fetch(void *self, lease_fn *done, void *context) {
    struct operation *operation = operation_new(self, done, context);
    operation->journal = &operation->bytes;
    fetch_page(operation);
}

/* Only the new pieces are asked for, unless the first has been written again. */
static void on_observed(void *context, const struct etcd_reply *reply) {
    struct operation *operation = context;
    if (has_failed(operation, reply)) return;
    const int64_t start = etcd_get_number(found_by(reply, 1), "mod_revision");
    if (start != operation->lease->observed_start) text_clear(operation->journal);
    operation->lease->observed_start = start;
    operation->revision = revision_of(reply);
    (void)etcd_get_bytes(found_by(reply, 0), "value", &operation->bytes);
    fetch_page(operation);
}

static void observe(void *self, struct text *journal, lease_fn *done, void *context) {
    const struct etcd_lease *lease = self;
    struct operation *operation = operation_new(self, done, context);
    operation->journal = journal;
    post(operation, "kv/txn",
         json_pack("{s:[{s:{s:o}}, {s:{s:o, s:b}}]}", "success", "request_range", "key",
                   bytes_of(&lease->lock_key), "request_range", "key", piece_key(lease, 0),
                   "keys_only", true),
         on_observed);
}

static void on_revoked(void *context, const struct etcd_reply *reply) {
    if (!has_failed(context, reply)) conclude(context, LEASE_OK, NULL);
}

static void release(void *self, lease_fn *done, void *context) {
    post(operation_new(self, done, context), "lease/revoke", lease_request(self), on_revoked);
}

static void *open_lease(const void *config, const struct adapter_context *around, int64_t ttl_ms) {
    const struct lease_config *settings = config;
    struct etcd_lease *lease = memory_new(1, sizeof *lease);
    lease->ttl_ms = ttl_ms;
    lease->connection = settings->connection;
    /* One silent member must leave time to renew through another. */
    lease->connection.timeout_ms = ms_min(lease->connection.timeout_ms, ttl_ms / REQUESTS_PER_TTL);
    lease->client = etcd_open(&lease->connection, around);
    text_add_format(&lease->lock_key, "%s%s/lock", settings->prefix, around->plan_name);
    text_add_format(&lease->journal_prefix, "%s%s/journal/", settings->prefix, around->plan_name);
    return lease;
}

static void close_lease(void *self) {
    struct etcd_lease *lease = self;
    etcd_close(lease->client);
    text_free(&lease->lock_key);
    text_free(&lease->journal_prefix);
    free(lease);
}

static const struct key keys[] = {
    {"connection", KEY_SECTION, offsetof(struct lease_config, connection),
     KEY_EMBEDDED | KEY_INLINE, .section = &etcd_settings_section},
    {"prefix", KEY_TEXT, offsetof(struct lease_config, prefix), .fallback = "/relight/",
     .help = "The lock and the journal are kept under it, and then the plan's name."},
};

static const struct section section = {"etcd lease", sizeof(struct lease_config),
                                       SECTION_KEYS(keys)};
static const struct lease_ops ops = {open_lease, acquire, join,    renew,      append,
                                     fetch,      observe, release, close_lease};

const struct adapter etcd_lock = {ADAPTER_LOCK, "etcd",
                                  "A lease in etcd, with a copy of the journal.", &section, &ops};
