/* consul.c: a service's instances, or the keys under a prefix, as the authority or as the hosts. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/registry/endpoints.h"
#include "adapters/registry/etcd_client.h"
#include "adapters/registry/listing.h"

enum { HTTP_NOT_FOUND = 404 };

enum instance_name { NAME_BY_NODE, NAME_BY_ID };

struct consul_config {
    struct place place;
    struct text_list endpoints;
    const char *token;
    const char *datacenter;
    const struct tls_settings *tls;
    int64_t timeout_ms;
    const char *prefix;
    const char *service;
    const char *tag;
    enum instance_name name_from;
    bool passing;
    const char *cell_from;
};

struct consul {
    const struct consul_config *config;
    struct endpoints endpoints;
    const char *token; /* A template, or NULL. */
    const char *agent; /* The endpoint, where the plan gives none. */
};

struct query {
    const struct consul_config *config;
    char *subject; /* The prefix or the service. */
    bool wants_revision;
    bool has_token;
    listing_fn *done;
    void *context;
};

static const char *text_at(const json_t *object, const char *field) {
    const char *text = json_string_value(json_object_get(object, field));
    return text && *text ? text : NULL;
}

static bool add_key(struct listing *listing, const json_t *item, const char *prefix) {
    const char *key = text_at(item, "Key");
    struct text value = {0};
    /* Consul writes bytes as etcd's gateway does. */
    bool is_sound = key && text_starts_with(key, prefix) && etcd_get_bytes(item, "Value", &value);
    if (is_sound) {
        listing_add(listing, key + strlen(prefix), text_string(&value),
                    json_integer_value(json_object_get(item, "ModifyIndex")));
    }
    text_free(&value);
    return is_sound;
}

/* The instance's value is what a key would hold to describe the same host. */
static bool add_instance(struct listing *listing, const json_t *item, enum instance_name naming) {
    const json_t *node = json_object_get(item, "Node");
    const json_t *service = json_object_get(item, "Service");
    const char *name = naming == NAME_BY_ID ? text_at(service, "ID") : text_at(node, "Node");
    const char *address = text_at(service, "Address");
    if (!name) return false;
    json_t *labels = json_object();
    json_object_update(labels, json_object_get(node, "Meta"));
    json_object_update(labels, json_object_get(service, "Meta"));
    json_object_del(labels, "consul-network-segment");
    json_t *host = json_pack(
        "{s:s*,s:O*,s:s*,s:s*,s:s*,s:o}", "address", address ? address : text_at(node, "Address"),
        "port", json_object_get(service, "Port"), "id", text_at(service, "ID"), "node",
        text_at(node, "Node"), "datacenter", text_at(node, "Datacenter"), "labels", labels);
    char *value = json_dumps(host, JSON_COMPACT);
    REQUIRE(value != NULL);
    listing_add(listing, name, value, json_integer_value(json_object_get(service, "ModifyIndex")));
    free(value);
    json_decref(host);
    return true;
}

static void check_distinct(const struct listing *listing, struct text *problem) {
    struct name_table seen = {0};
    for (size_t i = 0; i < listing->count && problem->length == 0; i++) {
        const char *name = listing->items[i].name;
        if (name_table_get(&seen, name, NULL)) {
            text_add_format(problem, "Consul has two instances named %s; change name_from", name);
        }
        name_table_put(&seen, name, 0);
    }
    name_table_free(&seen);
}

static void on_reply(void *context, const struct reply *reply) {
    struct query *query = context;
    const struct consul_config *config = query->config;
    struct listing listing = {0};
    struct text problem = {0};
    json_t *items = json_loadb(reply->body, reply->length, 0, NULL);
    bool has_no_keys = config->prefix && reply->status == HTTP_NOT_FOUND && reply->length == 0;
    bool is_sound = json_is_array(items) || has_no_keys;
    for (size_t i = 0; is_sound && i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        is_sound = config->prefix ? add_key(&listing, item, query->subject)
                                  : add_instance(&listing, item, config->name_from);
    }
    /* Unlike the items' own indexes, this one is raised by a deletion too. */
    if (query->wants_revision && reply->header) listing.revision = strtoll(reply->header, NULL, 10);
    if (reply->kind != REPLY_OK && !has_no_keys) {
        text_add_format(&problem, "Consul: %s", reply->problem);
    } else if (!is_sound) {
        text_add(&problem, "Consul: the reply is not a list of keys or instances");
    } else if (!query->wants_revision && text_equal(reply->header, "true")) {
        text_add_format(
            &problem,
            "Consul left out part of %s, which its ACLs hide from this token; give the token %s",
            query->subject,
            config->prefix ? "key:read for the whole prefix"
                           : "service:read, and node:read for every node");
    } else if (listing.count == 0 && !query->has_token && query->done == listing_to_hosts) {
        text_add_format(
            &problem,
            "Consul lists no hosts for %s; if it has ACLs, it hides them until you give a token",
            query->subject);
    } else {
        check_distinct(&listing, &problem);
    }
    query->done(query->context, &listing, problem.bytes);
    json_decref(items);
    listing_free(&listing);
    text_free(&problem);
    free(query->subject);
    free(query);
}

static void add_parameter(struct text *path, const char *name, const char *value) {
    if (!value) return;
    text_add_format(path, "%c%s=", strchr(path->bytes, '?') ? '&' : '?', name);
    escape_add(path, ESCAPE_URL, value);
}

static void ask(struct consul *consul, const char *cell, bool wants_revision, listing_fn *done,
                void *context) {
    const struct consul_config *config = consul->config;
    const char *source = config->prefix ? config->prefix : config->service;
    struct query *query = memory_new(1, sizeof *query);
    /* Consul's keys have no slash in front. */
    *query = (struct query){
        config,         listing_prefix(source + (*source == '/'), consul->endpoints.around, cell),
        wants_revision, consul->token != NULL,
        done,           context};
    struct text path = {0};
    struct error err;
    text_add(&path, config->prefix ? "/v1/kv/" : "/v1/health/service/");
    escape_add(&path, ESCAPE_URL, query->subject);
    add_parameter(&path, "recurse", config->prefix ? "true" : NULL);
    add_parameter(&path, "passing", config->passing ? "true" : NULL);
    add_parameter(&path, "tag", config->tag);
    add_parameter(&path, "dc", config->datacenter);
    char *token = consul->token ? endpoints_fill(&consul->endpoints, consul->token, &err) : NULL;
    const struct pair header = {"X-Consul-Token", token};
    const char *kept_header =
        wants_revision ? "X-Consul-Index" : "X-Consul-Results-Filtered-By-ACLs";
    const struct endpoint_request request = {
        path.bytes, NULL, {&header, token != NULL}, EFFECT_READS, kept_header};
    endpoints_call(&consul->endpoints, &request, on_reply, query);
    free(token);
    text_free(&path);
}

static const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* What the plan leaves out is found as Consul's own commands find it. */
static void *open_consul(const void *config, const struct adapter_context *around) {
    const struct consul_config *settings = config;
    struct consul *consul = memory_new(1, sizeof *consul);
    *consul = (struct consul){settings,
                              {around, settings->endpoints, settings->tls, settings->timeout_ms, 0},
                              settings->token,
                              environment("CONSUL_HTTP_ADDR")};
    if (!consul->token && environment("CONSUL_HTTP_TOKEN"))
        consul->token = "{{env.CONSUL_HTTP_TOKEN}}";
    if (settings->endpoints.count > 0) return consul;
    static const struct tls_settings usual_tls = {0};
    if (!consul->agent) consul->agent = "http://127.0.0.1:8500";
    if (!settings->tls && text_equal(environment("CONSUL_HTTP_SSL"), "true"))
        consul->endpoints.tls = &usual_tls;
    consul->endpoints.urls = (struct text_list){&consul->agent, 1};
    return consul;
}

static bool is_per_cell(const void *config, struct pairs vars) {
    const struct consul_config *settings = config;
    return template_mentions(settings->prefix, vars, "cell") ||
           template_mentions(settings->service, vars, "cell");
}

static void read_members(void *self, const char *cell, bool wants_revision, member_list_fn *done,
                         void *context) {
    ask(self, cell, wants_revision, listing_to_members, member_request_new(done, context));
}

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    const struct consul_config *settings = config;
    struct host_request request = {around,
                                   fleet,
                                   settings->place,
                                   settings->prefix ? settings->prefix : "",
                                   settings->cell_from,
                                   .err = err};
    (void)wanted;
    if (template_mentions(settings->service, around->vars, "cell")) {
        return error_at(err, settings->place, "name one service, and give cell_from",
                        "the hosts' service cannot depend on {{cell}}");
    }
    struct consul *consul = open_consul(config, around);
    ask(consul, NULL, false, listing_to_hosts, &request);
    int rc = host_request_await(&request);
    free(consul);
    return rc;
}

static const char *const name_choices[] = {"node", "id", NULL};

/* The inventory takes all but the first, and the authority all but the last. */
static const struct key keys[] = {
    {"passing", KEY_BOOL, offsetof(struct consul_config, passing),
     .help = "Count only the instances whose checks pass."},
    {"endpoints", KEY_TEXT, offsetof(struct consul_config, endpoints),
     KEY_LIST | KEY_TEMPLATE | KEY_NO_HOST,
     .aliases = ALIASES("endpoint", "address", "url", "server"),
     .help = "The URLs of Consul agents, tried in turn. By default CONSUL_HTTP_ADDR, or else "
             "http://127.0.0.1:8500."},
    {"token", KEY_TEXT, offsetof(struct consul_config, token),
     KEY_TEMPLATE | KEY_SECRET | KEY_NO_HOST,
     .help = "An ACL token, best as {{env.NAME}}. By default CONSUL_HTTP_TOKEN."},
    {"datacenter", KEY_TEXT, offsetof(struct consul_config, datacenter), .aliases = ALIASES("dc"),
     .help = "In place of the agent's own."},
    {"tls", KEY_SECTION, offsetof(struct consul_config, tls), KEY_NO_HOST, .section = &tls_section,
     .help = "Certificates for https."},
    {"timeout", KEY_DURATION, offsetof(struct consul_config, timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long each endpoint has to answer."},
    {"prefix", KEY_TEXT, offsetof(struct consul_config, prefix), KEY_TEMPLATE | KEY_NO_HOST,
     .help = "Read the keys under this prefix, which may hold {{cell}}.",
     .extra_names = EXTRA_NAMES("cell")},
    {"service", KEY_TEXT, offsetof(struct consul_config, service), KEY_TEMPLATE | KEY_NO_HOST,
     .help = "Read the instances of this service.", .extra_names = EXTRA_NAMES("cell")},
    {"tag", KEY_TEXT, offsetof(struct consul_config, tag),
     .help = "Only the instances that have this tag."},
    {"name_from", KEY_CHOICE, offsetof(struct consul_config, name_from), 0, "node",
     .help = "What names an instance: its node, or its service ID.", .choices = name_choices},
    {"cell_from", KEY_TEXT, offsetof(struct consul_config, cell_from),
     .help = "The metadata key, or the field of a JSON value, that names a host's cell."},
};

static int finish(void *value, struct arena *arena, struct error *err) {
    const struct consul_config *config = value;
    (void)arena;
    if ((config->prefix == NULL) == (config->service == NULL)) {
        return error_at(err, config->place, "give one, such as service: web",
                        "consul needs exactly one of service and prefix");
    }
    if (config->prefix && (config->tag || config->passing)) {
        return error_at(err, config->place, "remove them, or read a service",
                        "tag and passing mean nothing for a prefix");
    }
    if (config->endpoints.count == 0) return 0;
    return endpoints_check(config->endpoints, config->place, err);
}

static const struct section authority_section = {"consul authority", sizeof(struct consul_config),
                                                 keys, COUNT_OF(keys) - 1, .finish = finish};
static const struct section inventory_section = {"consul inventory", sizeof(struct consul_config),
                                                 keys + 1, COUNT_OF(keys) - 1, .finish = finish};
static const struct authority_ops authority_ops = {
    .open = open_consul, .is_per_cell = is_per_cell, .read = read_members, .close = free};
static const struct inventory_ops inventory_ops = {.departure = DEPARTS_AT_DEATH, .load = load};

const struct adapter consul_authority = {ADAPTER_AUTHORITY, "consul",
                                         "A service's instances, or keys, in Consul.",
                                         &authority_section, &authority_ops};
const struct adapter consul_inventory = {ADAPTER_INVENTORY, "consul",
                                         "A service's instances, or keys, in Consul.",
                                         &inventory_section, &inventory_ops};
