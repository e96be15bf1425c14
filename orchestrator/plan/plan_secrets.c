#include "plan/plan_secrets.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/unescape.h"
#include "document/node.h"
#include "model/secrets.h"
#include "model/template.h"

enum { PIN_LEAST_DIGITS = 6 };

struct finder {
    struct pairs vars;
    struct name_table vars_seen;
    struct arena arena;
};

/* Such as USE_AUTH=true, TOKEN_TTL=3600 or ssh_key: /etc/keys/ops. */
static bool is_setting(const char *value) {
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off", "none"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0) return true;
    size_t digits = strspn(value, "0123456789");
    return (!value[digits] && digits < PIN_LEAST_DIGITS) ||
           (*value == '/' && access(value, F_OK) == 0);
}

static void remember_url_part(const char *label, const char *bytes, size_t length) {
    struct text part = {0};
    struct text plain = {0};
    size_t *origins = memory_new(length + 1, sizeof *origins);
    text_add_bytes(&part, bytes, length);
    unescape(&plain, origins, UNESCAPE_URL, &part);
    if (length > 0 && !strstr(part.bytes, "{{")) secrets_remember_credential(label, plain.bytes);
    free(origins);
    text_free(&plain);
    text_free(&part);
}

/* The password of scheme://user:password@host, and the values of a query such as ?token=. */
static void search_urls(struct finder *finder, const char *text) {
    for (const char *url = strstr(text, "://"); url; url = strstr(url, "://")) {
        url += strlen("://");
        size_t login = strcspn(url, "@/ ");
        size_t user = strcspn(url, ":@/ ");
        if (url[login] == '@' && user < login)
            remember_url_part("password", url + user + 1, login - user - 1);
        for (url += strcspn(url, "? "); *url == '?' || *url == '&';) {
            size_t name_length = strcspn(++url, "=& ");
            const char *name = arena_bytes(&finder->arena, url, name_length);
            const char *value = url + name_length + (url[name_length] == '=');
            url = value + strcspn(value, "&#'\" ");
            if (secrets_name_says(name) &&
                !is_setting(arena_bytes(&finder->arena, value, (size_t)(url - value))))
                remember_url_part(name, value, (size_t)(url - value));
        }
    }
}

/* A host may echo the token of "Bearer TOKEN" alone, or the password inside "Basic ...". */
static void remember_literal(const char *label, const char *value) {
    const char *space = strchr(value, ' ');
    struct text login = {0};
    secrets_remember_credential(label, value);
    if (strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0 ||
        strncasecmp(value, "Token ", strlen("Token ")) == 0) {
        secrets_remember_credential(label, space + 1);
    } else if (strncasecmp(value, "Basic ", strlen("Basic ")) == 0 &&
               base64_decode(&login, space + 1, strlen(space + 1))) {
        const char *colon = strchr(text_string(&login), ':');
        secrets_remember_credential(label, space + 1);
        if (colon) secrets_remember_credential(label, colon + 1);
    }
    text_free(&login);
}

static const char *environment_value(const char *name) {
    if (!text_starts_with(name, TEMPLATE_ENV_PREFIX)) return NULL;
    return getenv(name + strlen(TEMPLATE_ENV_PREFIX));
}

/* Whatever a credential's text names is one too, but for the server in a URL. */
static void remember_template(struct finder *finder, const char *label, const char *text) {
    struct template_slot slot;
    const char *scheme_end = strstr(text, "://");
    const char *path = scheme_end ? strchrnul(scheme_end + strlen("://"), '/') : text;
    if (!template_next(text, &slot)) remember_literal(label, text);
    for (; template_next(text, &slot); text = slot.end) {
        const char *var = pairs_get(finder->vars, slot.name);
        const char *inherited = environment_value(slot.name);
        if (slot.start < path || *slot.end == ':' || *slot.end == '/') continue;
        if (inherited) remember_literal(slot.name, inherited);
        if (!var || name_table_get(&finder->vars_seen, slot.name, NULL)) continue;
        const char *name = arena_text(&finder->arena, slot.name);
        name_table_put(&finder->vars_seen, name, 0);
        remember_template(finder, name, var);
    }
}

static void search_text(struct finder *finder, const char *text) {
    search_urls(finder, text);
    for (struct template_slot slot; template_next(text, &slot); text = slot.end) {
        const char *value = environment_value(slot.name);
        if (value) secrets_remember(slot.name, value);
    }
}

/* A var is marked as secret on a mere suspicion, so vars are judged by their names alone. */
static void search_node(struct finder *finder, const struct node *node, const char *key,
                        bool is_var) {
    if (node->text && !node_is_blank(node)) {
        bool is_declared = node->is_secret && !is_var;
        bool is_path = !is_var && (text_equal(key, "key") || strstr(key, "_file"));
        if (is_declared || (secrets_name_says(key) && !is_path && !is_setting(node->text)))
            remember_template(finder, key, node->text);
        search_text(finder, node->text);
    }
    for (size_t i = 0; i < node->count; i++) {
        const char *inner = node->members[i].key;
        if (!inner || !*inner || text_equal(inner, "url")) inner = key;
        search_node(finder, node->members[i].value, inner, is_var || text_equal(inner, "vars"));
    }
}

static void search_environment(struct finder *finder) {
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals) continue;
        const char *name = arena_bytes(&finder->arena, *entry, (size_t)(equals - *entry));
        if (secrets_name_says(name) && !is_setting(equals + 1))
            remember_literal(arena_format(&finder->arena, TEMPLATE_ENV_PREFIX "%s", name),
                             equals + 1);
        search_urls(finder, equals + 1);
    }
}

void plan_remember_secrets(const struct plan *plan) {
    struct finder finder = {.vars = plan->vars};
    search_node(&finder, plan->document, "", false);
    search_environment(&finder);
    name_table_free(&finder.vars_seen);
    arena_free(&finder.arena);
}

void plan_remember_label_secrets(const struct plan *plan, const struct fleet *fleet) {
    for (size_t i = 0; i < plan->names_used.count; i++) {
        const char *name = plan->names_used.items[i];
        if (!secrets_name_says(name)) continue;
        for (host_id host = 0; host < fleet->host_count; host++) {
            const char *value = pairs_get(fleet->hosts[host].labels, name);
            if (value && !is_setting(value)) secrets_remember_credential(name, value);
        }
    }
}
