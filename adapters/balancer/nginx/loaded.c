#include "adapters/balancer/nginx/loaded.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { INCLUDES_DEEP_MAX = 16 };

struct dumped_file {
    const char *path;
    struct span text;
    bool is_ours;
    bool was_walked;     /* Outside any upstream. */
    uint32_t walked_for; /* The last upstream that included it. */
};

struct walk {
    struct nginx_loaded *loaded;
    struct dumped_file *files;
    size_t capacity;
    struct span folder; /* Of the main file, to which includes are relative. */
    struct nginx_reader reader;
};

static void split_files(struct walk *walk, struct span dump) {
    struct nginx_loaded *loaded = walk->loaded;
    for (struct span line; span_next_line(&dump, &line);) {
        if (span_skip(&line, "# configuration file ") && line.length > 0) {
            walk->files = memory_grow(walk->files, &walk->capacity, loaded->file_count + 1,
                                      sizeof *walk->files);
            walk->files[loaded->file_count++] = (struct dumped_file){
                .path = arena_bytes(&loaded->arena, line.bytes, line.length - 1),
                .text = {dump.bytes, 0}};
        } else if (walk->files) {
            struct span *text = &walk->files[loaded->file_count - 1].text;
            *text = span_between(text->bytes, line.bytes + line.length);
        }
    }
}

static void add_server(struct walk *walk, const struct dumped_file *file,
                       const struct nginx_server *line) {
    struct nginx_loaded *loaded = walk->loaded;
    loaded->servers = memory_grow(loaded->servers, &loaded->server_capacity,
                                  loaded->server_count + 1, sizeof *loaded->servers);
    loaded->servers[loaded->server_count++] =
        (struct nginx_loaded_server){*line, file->path, file->is_ours};
}

static void add_pass(struct nginx_loaded *loaded, struct span target) {
    struct span rest = target;
    (void)span_cut(&rest, ':');
    if (span_skip(&rest, "//")) target = span_cut(&rest, '/');
    loaded->passed_to = memory_grow(loaded->passed_to, &loaded->pass_capacity,
                                    loaded->pass_count + 1, sizeof target);
    loaded->passed_to[loaded->pass_count++] = target;
}

static void note_setting(struct nginx_loaded *loaded, const struct nginx_statement *statement) {
    if (span_is_among(statement->name, "proxy_pass fastcgi_pass uwsgi_pass scgi_pass grpc_pass")) {
        add_pass(loaded, statement->value);
    }
    if (span_is(statement->name, "worker_shutdown_timeout")) {
        loaded->shutdown_timeout = statement->value;
    }
    loaded->spares_idle_clients |=
        span_is(statement->name, "keepalive_min_timeout") ||
        (span_is(statement->name, "keepalive_timeout") && span_is(statement->value, "0"));
}

/* A file has something new to say once in each upstream, and once outside them. */
static bool claim_walk(struct dumped_file *file, uint32_t upstream) {
    bool is_new = upstream == 0 ? !file->was_walked : file->walked_for != upstream;
    file->was_walked |= upstream == 0;
    if (upstream != 0) file->walked_for = upstream;
    return is_new;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than INCLUDES_DEEP_MAX. */
static void walk_file(struct walk *walk, struct dumped_file *file, uint32_t included_in,
                      unsigned depth) {
    if (!claim_walk(file, included_in)) return;
    walk->reader.rest = file->text;
    for (struct nginx_statement statement; nginx_next_statement(&walk->reader, &statement);) {
        struct nginx_server line;
        if (nginx_read_server(&walk->reader, &statement, &line)) add_server(walk, file, &line);
        note_setting(walk->loaded, &statement);
        if (!span_is(statement.name, "include") || statement.value.length == 0 ||
            depth == INCLUDES_DEEP_MAX) {
            continue;
        }
        struct span rest = walk->reader.rest;
        bool is_in_own_upstream = included_in == 0 && walk->reader.upstream_depth > 0;
        uint32_t upstream = is_in_own_upstream ? walk->reader.upstream_count : included_in;
        struct text pattern = {0};
        if (statement.value.bytes[0] != '/') {
            text_add_bytes(&pattern, walk->folder.bytes, walk->folder.length);
        }
        text_add_bytes(&pattern, statement.value.bytes, statement.value.length);
        for (size_t i = 1; i < walk->loaded->file_count; i++) {
            if (fnmatch(pattern.bytes, walk->files[i].path, FNM_PATHNAME) != 0) continue;
            walk_file(walk, &walk->files[i], upstream, depth + 1);
        }
        text_free(&pattern);
        walk->reader.rest = rest;
    }
}

void nginx_loaded_parse(struct nginx_loaded *loaded, struct span dump, struct span our_file) {
    struct walk walk = {.loaded = loaded};
    split_files(&walk, dump);
    if (!walk.files) return;
    for (size_t i = 0; i < loaded->file_count; i++) {
        struct dumped_file *file = &walk.files[i];
        file->is_ours = span_equal(span_trimmed(file->text), span_trimmed(our_file));
        loaded->has_our_file |= file->is_ours;
    }
    const char *main_path = walk.files[0].path;
    const char *slash = strrchr(main_path, '/');
    walk.folder = span_between(main_path, slash ? slash + 1 : main_path);
    walk_file(&walk, &walk.files[0], 0, 0);
    free(walk.files);
}

void nginx_loaded_free(struct nginx_loaded *loaded) {
    free(loaded->servers);
    free(loaded->passed_to);
    arena_free(&loaded->arena);
    *loaded = (struct nginx_loaded){0};
}
