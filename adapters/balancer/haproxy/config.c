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
    struct haproxy_proxy *defaults;   /* The latest section of them. */
    struct name_table named_defaults; /* Their places in all_defaults. */
    struct haproxy_proxy *all_defaults;
    size_t defaults_count, defaults_capacity;
    struct span section_name;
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

/* What follows a section's name may be `from` and the name of some defaults. False if those are
 * unknown. */
static bool follow_from(const struct parser *parser, struct span words,
                        struct haproxy_proxy *settings) {
    struct span word;
    uint32_t id;
    if (!span_next_word(&words, &word) || !span_is(word, "from")) return true;
    if (!span_next_word(&words, &word) ||
        !name_table_get_bytes(&parser->named_defaults, word.bytes, word.length, &id) ||
        id >= parser->defaults_count)
        return false;
    *settings = parser->all_defaults[id];
    return true;
}

static void open_defaults(struct parser *parser, struct span words) {
    struct haproxy_proxy settings = {.check_interval_ms = INTERVAL_DEFAULT_MS};
    struct span rest = words, name;
    const bool is_named = span_next_word(&rest, &name) && !span_is(name, "from");
    if (!follow_from(parser, is_named ? rest : words, &settings))
        settings = (struct haproxy_proxy){.hashes_consistently = true, .loads_state = true};
    if (is_named)
        name_table_put(&parser->named_defaults,
                       arena_bytes(&parser->config->arena, name.bytes, name.length),
                       (uint32_t)parser->defaults_count);
    parser->all_defaults = memory_grow(parser->all_defaults, &parser->defaults_capacity,
                                       parser->defaults_count + 1, sizeof settings);
    parser->defaults = &parser->all_defaults[parser->defaults_count++];
    *parser->defaults = settings;
}

static void open_proxy(struct parser *parser, struct span words) {
    struct haproxy_config *config = parser->config;
    struct span name;
    parser->inherited = *parser->defaults;
    if (!span_next_word(&words, &name) || !follow_from(parser, words, &parser->inherited)) return;
    config->proxies =
        memory_grow(config->proxies, &config->capacity, config->count + 1, sizeof *config->proxies);
    name_table_put(&config->ids, arena_bytes(&config->arena, name.bytes, name.length),
                   (uint32_t)config->count);
    parser->section_name = name;
    parser->proxy = &config->proxies[config->count++];
    *parser->proxy = parser->inherited;
    parser->proxy->check_interval_ms = 0;
}

/* Of a comparison such as `lt 2`: the least count that is on the same side as any larger one. */
static uint32_t threshold_of(struct span words) {
    struct span word = {0};
    bool includes_bound = true;
    uint64_t bound;
    while (span_next_word(&words, &word) && span_is_among(word, "-m int lt le gt ge eq"))
        includes_bound = !span_is_among(word, "lt ge");
    if (!span_whole_number(word, &bound) || bound >= UINT16_MAX) return 0;
    return (uint32_t)bound + includes_bound;
}

static void note_server_counts(struct parser *parser, struct span words) {
    struct haproxy_config *config = parser->config;
    for (struct span word; span_next_word(&words, &word);) {
        struct span backend = parser->section_name;
        if (span_skip(&word, "nbsrv(")) {
            backend = word.length > 1 ? span_cut(&word, ')') : backend;
        } else if (!span_is(word, "nbsrv")) {
            continue;
        }
        uint32_t known = 0;
        const uint32_t least = threshold_of(words);
        if (backend.length == 0) continue;
        (void)name_table_get_bytes(&config->least_servers, backend.bytes, backend.length, &known);
        if (least > known)
            name_table_put(&config->least_servers,
                           arena_bytes(&config->arena, backend.bytes, backend.length), least);
    }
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
        parser->section_name = (struct span){0};
        if (parser->is_in_defaults) open_defaults(parser, words);
        if (span_is(keyword, "backend") || span_is(keyword, "listen")) open_proxy(parser, words);
        return;
    }
    note_server_counts(parser, words);
    if (!parser->proxy && !parser->is_in_defaults) {
        parse_other_line(parser, keyword, words);
        return;
    }
    struct haproxy_proxy *own = parser->proxy ? parser->proxy : parser->defaults;
    bool is_negated = span_is(keyword, "no") && span_next_word(&words, &keyword);
    if (span_is(keyword, "option") && span_is(span_trimmed(words), "persist")) {
        own->persists = !is_negated;
    } else if (span_is(keyword, "load-server-state-from-file")) {
        own->loads_state = span_mentions(words, "local") ||
                           (span_mentions(words, "global") && parser->config->state_file);
    } else if (span_is(keyword, "hash-type")) {
        own->hashes_consistently = !span_mentions(words, "map-based");
    } else if (span_is(keyword, "default-server")) {
        struct haproxy_proxy *base = parser->proxy ? &parser->inherited : parser->defaults;
        base->check_interval_ms = interval_in(words, base->check_interval_ms);
    } else if (parser->proxy &&
               (span_is(keyword, "server") || span_is(keyword, "server-template"))) {
        int64_t interval_ms = interval_in(words, parser->inherited.check_interval_ms);
        parser->proxy->check_interval_ms = ms_max(parser->proxy->check_interval_ms, interval_ms);
    }
}

void haproxy_config_parse(struct haproxy_config *config, struct span text) {
    struct parser parser = {.config = config};
    open_defaults(&parser, span_of(""));
    for (struct span line; span_next_line(&text, &line);) {
        struct span words = span_cut(&line, '#');
        struct span keyword;
        if (span_next_word(&words, &keyword)) parse_line(&parser, keyword, words);
    }
    name_table_free(&parser.named_defaults);
    free(parser.all_defaults);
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

static void note_replaced(struct haproxy_config *config, struct span arguments) {
    config->replaced_pids = arena_new(&config->arena, arguments.length, sizeof(uint64_t));
    for (bool is_in_list = false; arguments.length > 0;) {
        const struct span word = span_cut(&arguments, '\0');
        uint64_t pid = 0;
        if (is_in_list && span_whole_number(word, &pid)) {
            config->replaced_pids[config->replaced_count++] = pid;
        } else {
            is_in_list = span_is(word, "-sf");
        }
    }
}

void haproxy_config_load(struct haproxy_config *config, uint64_t pid) {
    struct arena arena = {0};
    struct text command_line = {0};
    struct text files = {0};
    const char *process = arena_format(&arena, "/proc/%llu", (unsigned long long)pid);
    bool is_whole = add_file(&command_line, arena_format(&arena, "%s/cmdline", process));
    struct span arguments = {command_line.bytes, command_line.length};
    is_whole = is_whole && span_mentions(span_cut(&arguments, '\0'), "haproxy");
    if (is_whole) note_replaced(config, arguments);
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
    name_table_free(&config->least_servers);
    text_free(&config->saved_state);
    arena_free(&config->arena);
    *config = (struct haproxy_config){0};
}
