/* views.c: what nginx's file and workers say of each host. */
#include <stdlib.h>
#include <string.h>

#include "adapters/balancer/nginx/nginx.h"

host_id nginx_find_host(const struct nginx *nginx, struct span address) {
    struct span bare = nginx_address_host(address);
    char with_port[512];
    text_format(with_port, sizeof with_port, "%.*s:80", SPAN_SHOWN(address));
    host_id host;
    bool is_known = name_table_get_bytes(&nginx->hosts, address.bytes, address.length, &host) ||
                    name_table_get(&nginx->hosts, with_port, &host) ||
                    name_table_get_bytes(&nginx->hosts, bare.bytes, bare.length, &host);
    return is_known ? host : NO_HOST;
}

bool nginx_has_older_worker(const struct nginx *nginx, host_id host, bool counts_finishing) {
    for (size_t i = 0; i < nginx->worker_count; i++) {
        const struct nginx_worker *worker = &nginx->workers[i];
        if (worker->is_finishing && !counts_finishing) continue;
        if (worker->born_by_look < nginx->down_by_look[host]) return true;
    }
    return false;
}

struct upstream {
    struct backend_place place;
    bool needs_no_backup;
};

/* Lines outside any block are of the upstream that includes the file. One in `http` and one in
 * `stream` may have the same name. */
static struct backend_place name_upstream(struct nginx *nginx, struct span name,
                                          struct name_table *taken) {
    const char *own = name.length > 0 ? arena_bytes(&nginx->seen, name.bytes, name.length)
                                      : basename(nginx->label);
    uint32_t namesakes = 0;
    (void)name_table_get(taken, own, &namesakes);
    name_table_put(taken, own, namesakes + 1);
    if (namesakes > 0) own = arena_format(&nginx->seen, "%s (%u)", own, namesakes + 1);
    return backend_book_find(&nginx->backend_book, own);
}

/* By upstream_number. It also counts each host's lines. */
static struct upstream *find_upstreams(struct nginx *nginx, uint32_t *line_counts) {
    struct upstream *upstreams = NULL;
    size_t capacity = 0;
    size_t count = 0;
    struct name_table taken = {0};
    struct nginx_reader reader = {.rest = nginx->file};
    for (struct nginx_server line; nginx_next_server(&reader, &line);) {
        upstreams =
            memory_grow(upstreams, &capacity, (size_t)line.upstream_number + 1, sizeof *upstreams);
        while (count <= line.upstream_number) upstreams[count++] = (struct upstream){0};
        struct upstream *upstream = &upstreams[line.upstream_number];
        if (!upstream->place.name) upstream->place = name_upstream(nginx, line.upstream, &taken);
        upstream->needs_no_backup |= !line.is_down && !line.is_backup;
        host_id host = nginx_find_host(nginx, line.address);
        if (host != NO_HOST) line_counts[host]++;
    }
    name_table_free(&taken);
    return upstreams;
}

static void add_line(struct nginx *nginx, struct server_view *view, const struct nginx_server *line,
                     const struct upstream *upstream) {
    bool is_idle = !line->is_down && line->is_backup && upstream->needs_no_backup;
    server_view_add(view, &(struct server_view){
                              .admin = line->is_down ? ADMIN_DRAINED : ADMIN_OPEN,
                              .servers = 1,
                              .open_servers = !line->is_down,
                              .withheld_percent = is_idle ? 100 : 0,
                              .is_idle_backup = is_idle,
                          });
    struct backend_place place = upstream->place;
    place.weight = line->weight;
    place.is_backup = line->is_backup;
    place.is_closed = line->is_down;
    place.carried_percent = line->is_down || is_idle ? 0 : 100;
    backend_places_add((struct backend_place *)view->places, &view->place_count, place);
    view->memo =
        arena_format(&nginx->seen, "%s%c", view->memo ? view->memo : "", line->is_down ? 'd' : 'u');
}

static void count_sessions(struct nginx *nginx, host_id host) {
    struct server_view *view = &nginx->views[host];
    if (view->open_servers > 0) {
        nginx->down_by_look[host] = 0;
        view->sessions = SESSIONS_UNKNOWN;
    } else if (view->servers > 0) {
        if (nginx->down_by_look[host] == 0) nginx->down_by_look[host] = nginx->looks;
        view->sessions = nginx_has_older_worker(nginx, host, true);
    }
}

void nginx_update_views(struct nginx *nginx) {
    uint32_t host_count = nginx->around->fleet->host_count;
    uint32_t *line_counts = arena_new(&nginx->seen, host_count, sizeof *line_counts);
    struct upstream *upstreams = find_upstreams(nginx, line_counts);
    for (host_id host = 0; host < host_count; host++) {
        nginx->views[host] = (struct server_view){
            .places = arena_new(&nginx->seen, line_counts[host], sizeof(struct backend_place))};
    }
    struct nginx_reader reader = {.rest = nginx->file};
    for (struct nginx_server line; upstreams && nginx_next_server(&reader, &line);) {
        host_id host = nginx_find_host(nginx, line.address);
        if (host == NO_HOST) continue;
        add_line(nginx, &nginx->views[host], &line, &upstreams[line.upstream_number]);
    }
    free(upstreams);
    for (host_id host = 0; host < host_count; host++) count_sessions(nginx, host);
}
