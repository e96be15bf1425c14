/* etcd.c: the keys under a prefix in etcd, as the membership authority or as the hosts. */
#include <stdlib.h>
#include <string.h>

#include "adapters/registry/etcd_history.h"
#include "adapters/registry/listing.h"
#include "base/host_set.h"

enum { PAGE_KEYS = 2000, FRESH_STARTS_MAX = 2 };

struct etcd_config {
    struct place place;
    struct etcd_settings connection;
    const char *prefix;
    const char *key;
    const char *cell_from;
};

/* A read of one prefix, a page at a time, all at the first page's revision. */
struct range {
    struct etcd_client *client;
    char *prefix;
    bool is_one_key;
    bool wants_values;
    struct prefix_state *known; /* NULL unless deletions must show in the revision. */
    int64_t revision;
    struct text next_key;
    unsigned fresh_starts;
    struct listing listing;
    listing_fn *done;
    void *context;
};

static void read_page(struct range *range);

static void start_over(struct range *range) {
    listing_free(&range->listing);
    text_clear(&range->next_key);
    range->revision = 0;
    read_page(range);
}

static void conclude(struct range *range, const char *problem) {
    range->done(range->context, &range->listing, problem);
    listing_free(&range->listing);
    text_free(&range->next_key);
    free(range->prefix);
    free(range);
}

static void on_history(void *context, const char *problem) {
    struct range *range = context;
    range->listing.revision = range->known->changed_revision;
    conclude(range, problem);
}

static void look_for_deletions(struct range *range) {
    struct prefix_state listed = {.listed_revision = range->revision,
                                  .changed_revision = range->listing.revision,
                                  .key_count = (int64_t)range->listing.count};
    etcd_history_update(range->client, range->prefix, listed, range->known, on_history, range);
}

static bool take_page(struct range *range, const json_t *pairs) {
    struct text value = {0};
    struct text *key = &range->next_key;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        text_clear(key);
        text_clear(&value);
        is_sound = etcd_get_bytes(pair, "key", key) && etcd_get_bytes(pair, "value", &value) &&
                   text_starts_with(text_string(key), range->prefix);
        if (!is_sound) break;
        listing_add(&range->listing, text_string(key) + strlen(range->prefix), text_string(&value),
                    etcd_get_number(pair, "mod_revision"));
    }
    text_add_char(key, '\0');
    text_free(&value);
    return is_sound;
}

static void on_page(void *context, const struct etcd_reply *reply) {
    struct range *range = context;
    const json_t *pairs = json_object_get(reply->json, "kvs");
    bool has_more = json_is_true(json_object_get(reply->json, "more"));
    if (range->revision == 0) {
        range->revision = etcd_get_number(json_object_get(reply->json, "header"), "revision");
    }
    if (reply->code == GRPC_OUT_OF_RANGE && range->fresh_starts++ < FRESH_STARTS_MAX) {
        start_over(range); /* The revision was compacted between two pages. */
    } else if (reply->problem) {
        conclude(range, reply->problem);
    } else if (!take_page(range, pairs) || (has_more && json_array_size(pairs) == 0)) {
        conclude(range, "etcd: its reply to kv/range is malformed");
    } else if (range->listing.count > HOST_SET_MAX) {
        conclude(range, "etcd: more than a million keys lie under the prefix");
    } else if (has_more) {
        read_page(range);
    } else if (range->known && range->listing.count > 0) {
        look_for_deletions(range);
    } else if (range->listing.count == 1 && !range->wants_values) {
        range->wants_values = true; /* For compare: value. */
        start_over(range);
    } else {
        conclude(range, NULL);
    }
}

static void read_page(struct range *range) {
    json_t *request = etcd_prefix_request(range->prefix);
    if (range->is_one_key) json_object_del(request, "range_end");
    json_object_set_new(request, "limit", json_integer(PAGE_KEYS));
    json_object_set_new(request, "keys_only", json_boolean(!range->wants_values));
    if (range->next_key.length > 0) {
        json_object_set_new(request, "revision", json_integer(range->revision));
        json_object_set_new(request, "key",
                            etcd_bytes(range->next_key.bytes, range->next_key.length));
    }
    etcd_post(range->client, "kv/range", request, EFFECT_READS, on_page, range);
}

static void read_range(struct range order) {
    struct range *range = memory_new(1, sizeof *range);
    *range = order;
    read_page(range);
}

struct authority {
    const struct etcd_config *config;
    const struct adapter_context *around;
    struct etcd_client *client;
    struct prefix_state *states; /* By cell_id; only the first, unless each cell has a prefix. */
};

static void *open_authority(const void *config, const struct adapter_context *around) {
    const struct etcd_config *etcd = config;
    struct authority *authority = memory_new(1, sizeof *authority);
    *authority =
        (struct authority){etcd, around, etcd_open(&etcd->connection, around),
                           memory_new(around->fleet->cell_count, sizeof *authority->states)};
    return authority;
}

static const char *source_of(const struct etcd_config *etcd) {
    return etcd->key ? etcd->key : etcd->prefix;
}

static bool is_per_cell(const void *config, struct pairs vars) {
    return template_mentions(source_of(config), vars, "cell");
}

static void read_members(void *self, const char *cell, bool wants_revision, member_list_fn *done,
                         void *context) {
    const struct authority *authority = self;
    const struct etcd_config *etcd = authority->config;
    cell_id id = cell ? fleet_find_cell(authority->around->fleet, cell) : 0;
    read_range((struct range){.client = authority->client,
                              .prefix = listing_prefix(source_of(etcd), authority->around, cell),
                              .is_one_key = etcd->key != NULL,
                              .wants_values = etcd->key != NULL,
                              .known = wants_revision && !etcd->key ? &authority->states[id] : NULL,
                              .done = listing_to_members,
                              .context = member_request_new(done, context)});
}

static void close_authority(void *self) {
    struct authority *authority = self;
    etcd_close(authority->client);
    free(authority->states);
    free(authority);
}

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    const struct etcd_config *etcd = config;
    struct host_request request = {around,       fleet,           etcd->place,
                                   etcd->prefix, etcd->cell_from, .err = err};
    struct etcd_client *client = etcd_open(&etcd->connection, around);
    (void)wanted;
    read_range((struct range){.client = client,
                              .prefix = listing_prefix(etcd->prefix, around, NULL),
                              .wants_values = true,
                              .done = listing_to_hosts,
                              .context = &request});
    int rc = host_request_await(&request);
    etcd_close(client);
    return rc;
}

#define CONNECTION_KEY                                                       \
    {                                                                        \
        "connection", KEY_SECTION, offsetof(struct etcd_config, connection), \
            KEY_EMBEDDED | KEY_INLINE, .section = &etcd_settings_section,    \
                                       .help = "How to reach etcd."          \
    }

static const struct key authority_keys[] = {
    CONNECTION_KEY,
    {"prefix", KEY_TEXT, offsetof(struct etcd_config, prefix), KEY_TEMPLATE | KEY_NO_HOST,
     .help = "The members are the keys under it. With {{cell}}, each cell has its own.",
     .extra_names = EXTRA_NAMES("cell")},
    {"key", KEY_TEXT, offsetof(struct etcd_config, key), KEY_TEMPLATE | KEY_NO_HOST,
     .help = "One key in place of a prefix, for compare: value or revision.",
     .extra_names = EXTRA_NAMES("cell")},
};

static int authority_finish(void *value, struct arena *arena, struct error *err) {
    const struct etcd_config *etcd = value;
    (void)arena;
    if ((etcd->prefix == NULL) != (etcd->key == NULL)) return 0;
    return error_at(err, etcd->place, "give one, such as prefix: /edge/members/",
                    "etcd needs exactly one of prefix and key");
}

static const struct key inventory_keys[] = {
    CONNECTION_KEY,
    {"prefix", KEY_TEXT, offsetof(struct etcd_config, prefix),
     KEY_REQUIRED | KEY_TEMPLATE | KEY_NO_HOST,
     .help = "Each key under it is a host. {{cell}} in it matches any cell's name.",
     .extra_names = EXTRA_NAMES("cell")},
    {"cell_from", KEY_TEXT, offsetof(struct etcd_config, cell_from),
     .help = "The field of a key's JSON value that names the host's cell."},
};

static const struct section authority_section = {"etcd authority", sizeof(struct etcd_config),
                                                 SECTION_KEYS(authority_keys),
                                                 .finish = authority_finish};
static const struct section inventory_section = {"etcd inventory", sizeof(struct etcd_config),
                                                 SECTION_KEYS(inventory_keys)};
static const struct authority_ops authority_ops = {.open = open_authority,
                                                   .is_per_cell = is_per_cell,
                                                   .read = read_members,
                                                   .close = close_authority};
static const struct inventory_ops inventory_ops = {.departure = DEPARTS_AT_DEATH, .load = load};

const struct adapter etcd_authority = {ADAPTER_AUTHORITY, "etcd",
                                       "The keys under a prefix in etcd.", &authority_section,
                                       &authority_ops};
const struct adapter etcd_inventory = {ADAPTER_INVENTORY, "etcd",
                                       "The keys under a prefix in etcd.", &inventory_section,
                                       &inventory_ops};
