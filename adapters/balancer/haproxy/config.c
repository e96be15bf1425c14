#include "adapters/balancer/haproxy/config.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

enum { INTERVAL_DEFAULT_MS = 2000, CONFIG_BYTES_MAX = 64 << 20 };

struct parser {
    struct haproxy_config *config;
    struct haproxy_proxy defaults;
    struct haproxy_proxy inherited; /* What a server line in this section starts from. */
    struct haproxy_proxy *proxy;    /* NULL outside a backend. */
    bool is_in_defaults;
    bool is_in_peers;
    size_t peer_count;
};

/* The value of `inter` among the words, or fallback_ms. A bare number is in milliseconds. */
static int64_t interval_in(struct span words, int64_t fallback_ms) {
    for (struct span word; span_next_word(&words, &word);) {
        if (!span_is(word, "inter") || !span_next_word(&words, &word)) continue;
        uint64_t number;
        char text[32];
        text_format(text, sizeof text, "%.*s%s", SPAN_SHOWN(word),
                    span_whole_number(word, &number) ? "ms" : "");
        struct error err;
        if (duration_parse(text, &fallback_ms, &err) != 0) fallback_ms = 0;
    }
    return fallback_ms;
}

/* A section that says `from` inherits from named defaults, which are not followed. */
static void open_proxy(struct parser *parser, struct span words) {
    struct haproxy_config *config = parser->config;
    struct span name;
    if (!span_next_word(&words, &name) || span_mentions(words, "from")) return;
    config->proxies =
        memory_grow(config->proxies, &config->capacity, config->count + 1, sizeof *config->proxies);
    name_table_put(&config->ids, arena_bytes(&config->arena, name.bytes, name.length),
                   (uint32_t)config->count);
    parser->inherited = parser->defaults;
    parser->proxy = &config->proxies[config->count++];
    *parser->proxy = parser->defaults;
    parser->proxy->check_interval_ms = 0;
}

static bool is_section(struct span word) {
    static const char *const sections[] = {"global",  "defaults",  "frontend",
                                           "backend", "listen",    "peers",
                                           "ring",    "resolvers", "log-forward"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (span_is(word, sections[i])) return true;
    }
    return false;
}

static void parse_other_line(struct parser *parser, struct span keyword, struct span words) {
    struct haproxy_config *config = parser->config;
    struct span path;
    if (parser->is_in_peers && span_is_among(keyword, "peer server")) {
        if (++parser->peer_count > config->peer_count) config->peer_count = parser->peer_count;
    } else if (span_is(keyword, "server-state-file") && span_next_word(&words, &path)) {
        config->state_file = arena_bytes(&config->arena, path.bytes, path.length);
    }
}

static void parse_line(struct parser *parser, struct span keyword, struct span words) {
    if (is_section(keyword)) {
        parser->proxy = NULL;
        parser->is_in_defaults = span_is(keyword, "defaults");
        parser->is_in_peers = span_is(keyword, "peers");
        parser->peer_count = 0;
        if (parser->is_in_defaults) {
            bool inherits = span_mentions(words, " from ");
            parser->defaults =
                (struct haproxy_proxy){.check_interval_ms = inherits ? 0 : INTERVAL_DEFAULT_MS,
                                       .hashes_consistently = inherits,
                                       .loads_state = inherits};
        }
        if (span_is(keyword, "backend") || span_is(keyword, "listen")) open_proxy(parser, words);
        return;
    }
    if (!parser->proxy && !parser->is_in_defaults) {
        parse_other_line(parser, keyword, words);
        return;
    }
    struct haproxy_proxy *own = parser->proxy ? parser->proxy : &parser->defaults;
    bool is_negated = span_is(keyword, "no") && span_next_word(&words, &keyword);
    if (span_is(keyword, "option") && span_is(span_trimmed(words), "persist")) {
        own->persists = !is_negated;
    } else if (span_is(keyword, "load-server-state-from-file")) {
        own->loads_state = span_mentions(words, "local") ||
                           (span_mentions(words, "global") && parser->config->state_file);
    } else if (span_is(keyword, "hash-type")) {
        own->hashes_consistently = !span_mentions(words, "map-based");
    } else if (span_is(keyword, "default-server")) {
        struct haproxy_proxy *base = parser->proxy ? &parser->inherited : &parser->defaults;
        base->check_interval_ms = interval_in(words, base->check_interval_ms);
    } else if (parser->proxy &&
               (span_is(keyword, "server") || span_is(keyword, "server-template"))) {
        int64_t interval_ms = interval_in(words, parser->inherited.check_interval_ms);
        parser->proxy->check_interval_ms = ms_max(parser->proxy->check_interval_ms, interval_ms);
    }
}

void haproxy_config_parse(struct haproxy_config *config, struct span text) {
    struct parser parser = {.config = config, .defaults.check_interval_ms = INTERVAL_DEFAULT_MS};
    for (struct span line; span_next_line(&text, &line);) {
        struct span words = span_cut(&line, '#');
        struct span keyword;
        if (span_next_word(&words, &keyword)) parse_line(&parser, keyword, words);
    }
}

/* Only a plain file: the path may be a pipe that has long been read. */
static bool add_file(struct text *text, const char *path) {
    struct stat status;
    struct error err;
    bool was_read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                    file_read(path, CONFIG_BYTES_MAX, text, &err) == 0;
    text_add_char(text, '\n');
    return was_read;
}

static bool add_file_or_folder(struct text *text, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) return add_file(text, path);
    struct text pattern = {0};
    text_add_format(&pattern, "%s/*.cfg", path);
    glob_t found = {0};
    int rc = glob(pattern.bytes, 0, NULL, &found);
    bool was_read = rc == 0 || rc == GLOB_NOMATCH;
    for (size_t i = 0; was_read && i < found.gl_pathc; i++) {
        was_read = add_file(text, found.gl_pathv[i]);
    }
    globfree(&found);
    text_free(&pattern);
    return was_read;
}

void haproxy_config_load(struct haproxy_config *config, uint64_t pid) {
    struct arena arena = {0};
    struct text command_line = {0};
    struct text files = {0};
    const char *process = arena_format(&arena, "/proc/%llu", (unsigned long long)pid);
    bool is_whole = add_file(&command_line, arena_format(&arena, "%s/cmdline", process));
    struct span arguments = {command_line.bytes, command_line.length};
    is_whole = is_whole && span_mentions(span_cut(&arguments, '\0'), "haproxy");
    while (is_whole && arguments.length > 0) {
        if (!span_is(span_cut(&arguments, '\0'), "-f")) continue;
        const char *path = span_cut(&arguments, '\0').bytes;
        if (path[0] != '/') path = arena_format(&arena, "%s/cwd/%s", process, path);
        is_whole = add_file_or_folder(&files, path);
    }
    if (is_whole) haproxy_config_parse(config, (struct span){files.bytes, files.length});
    if (config->state_file && config->state_file[0] == '/') {
        (void)add_file(&config->saved_state, config->state_file);
    }
    text_free(&files);
    text_free(&command_line);
    arena_free(&arena);
}

const struct haproxy_proxy *haproxy_config_find(const struct haproxy_config *config,
                                                const char *backend) {
    uint32_t id;
    return name_table_get(&config->ids, backend, &id) ? &config->proxies[id] : NULL;
}

void haproxy_config_free(struct haproxy_config *config) {
    free(config->proxies);
    name_table_free(&config->ids);
    text_free(&config->saved_state);
    arena_free(&config->arena);
    *config = (struct haproxy_config){0};
}
