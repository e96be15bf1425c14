/* review.c: whether marking a host down in the plan's file really takes it out of nginx. */
#include <string.h>
#include <uv.h>

#include "adapters/balancer/nginx/loaded.h"
#include "adapters/balancer/nginx/nginx.h"

struct dump {
    bool is_done;
    struct text text;
    char problem[512];
};

static void on_dumped(void *context, const struct reply *reply) {
    struct dump *dump = context;
    dump->is_done = true;
    text_add_bytes(&dump->text, reply->body, reply->length);
    text_format(dump->problem, sizeof dump->problem, "%s", reply->problem);
}

/* nginx may have the file under another folder than the plan. */
static bool is_another_balancers(const struct nginx *nginx, const struct balancer_needs *needs,
                                 const char *path) {
    for (size_t i = 0; i < needs->balancers->count; i++) {
        const struct adapter_use *use = &needs->balancers->items[i];
        if (use->adapter != &nginx_balancer || use->config == nginx->plan) continue;
        const struct nginx_plan *other = use->config;
        struct arena arena = {0};
        struct error ignored;
        const char *file =
            program_fill(other->file, nginx->around, NULL, other->place, &arena, &ignored);
        bool is_same = file && text_equal(other->ssh, nginx->plan->ssh) &&
                       text_equal(basename(file), basename(path));
        arena_free(&arena);
        if (is_same) return true;
    }
    return false;
}

static void review_passes(const struct nginx *nginx, const struct name_table *ours,
                          struct nginx_loaded *loaded, struct findings *findings) {
    for (size_t i = 0; i < loaded->pass_count; i++) {
        host_id host;
        const char *endpoint = nginx_endpoint(loaded->passed_to[i], &loaded->arena);
        if (!name_table_get(ours, endpoint, &host)) continue;
        findings_add(findings, FINDING_WARNING, "balancer", nginx->filled.place,
                     "nginx also passes requests straight to %s, and those will fail while host %s "
                     "restarts",
                     endpoint, nginx->around->fleet->hosts[host].name);
        findings_advise(findings, "pass them to the upstream instead");
        return;
    }
}

/* The ways in which another line may mean the same server: by the host's name or by its address. */
static void add_spellings(struct name_table *ours, const struct host *host, host_id id,
                          const char *endpoint, struct arena *arena) {
    const char *const names[] = {host->name, host->address,
                                 text_equal(host->address, "127.0.0.1") ? "localhost" : host->name};
    name_table_put(ours, endpoint, id);
    for (size_t i = 0; i < COUNT_OF(names) && !text_starts_with(endpoint, "unix:"); i++)
        name_table_put(ours, arena_format(arena, "%s%s", names[i], strrchr(endpoint, ':')), id);
}

/* Another port of a host may be another service's, so only an address of our own file counts. */
static void review_other_files(const struct nginx *nginx, const struct balancer_needs *needs,
                               struct nginx_loaded *loaded, struct findings *findings) {
    struct name_table ours = {0};
    for (size_t i = 0; i < loaded->server_count; i++) {
        const struct nginx_loaded_server *server = &loaded->servers[i];
        host_id host = nginx_find_host(nginx, server->line.address);
        if (!server->is_in_our_file || !balancer_needs_host(needs, host)) continue;
        add_spellings(&ours, &nginx->around->fleet->hosts[host], host,
                      nginx_endpoint(server->line.address, &loaded->arena), &loaded->arena);
    }
    for (size_t i = 0; i < loaded->server_count; i++) {
        const struct nginx_loaded_server *server = &loaded->servers[i];
        host_id host;
        const bool is_known = nginx_find_host(nginx, server->line.address) != NO_HOST;
        if ((server->is_in_our_file && is_known) || server->line.is_down ||
            !name_table_get(&ours, nginx_endpoint(server->line.address, &loaded->arena), &host) ||
            is_another_balancers(nginx, needs, server->path)) {
            continue;
        }
        findings_add(findings, FINDING_FAULT, "balancer", nginx->filled.place,
                     "upstream %.*s also has server %.*s, in %s, and would send to host %s while "
                     "it restarts",
                     SPAN_SHOWN(server->line.upstream), SPAN_SHOWN(server->line.address),
                     server->path, nginx->around->fleet->hosts[host].name);
        if (is_known) {
            findings_advise(findings,
                            "list a second nginx balancer for that file, or move the line");
        } else {
            findings_advise(
                findings,
                "write it as %s, or list a second nginx balancer whose `server` gives that form",
                nginx->servers[host]);
        }
        break;
    }
    review_passes(nginx, &ours, loaded, findings);
    name_table_free(&ours);
}

/* A host that is out everywhere may be one that the run brings back first. */
static bool has_peer(const struct nginx *nginx, const struct nginx_loaded_server *servers,
                     size_t count, host_id host) {
    for (size_t i = 0; i < count; i++) {
        host_id other = nginx_find_host(nginx, servers[i].line.address);
        bool may_return = other != NO_HOST && nginx->views[other].open_servers == 0;
        if (other != host && (!servers[i].line.is_down || may_return)) return true;
    }
    return false;
}

/* Each file keeps a floor among its own lines. For a line that is alone in its file there is only
 * the cell's, which does if the upstream has that whole cell. */
static bool lacks_floor(const struct nginx *nginx, const struct nginx_loaded_server *servers,
                        size_t count, host_id host) {
    const struct fleet *fleet = nginx->around->fleet;
    const cell_id cell = fleet->hosts[host].cell;
    uint32_t of_cell = 0, elsewhere = 0;
    for (size_t i = 0; i < count; i++) {
        const host_id other = nginx_find_host(nginx, servers[i].line.address);
        if (other == NO_HOST) continue;
        if (other != host && servers[i].is_in_our_file) return false;
        of_cell += fleet->hosts[other].cell == cell;
        elsewhere += other != host;
    }
    return elsewhere > 0 && of_cell < fleet->cells[cell].size;
}

/* Returns whether it added a finding. */
static bool review_upstream(const struct nginx *nginx, const struct balancer_needs *needs,
                            const struct nginx_loaded_server *servers, size_t count,
                            struct findings *findings) {
    for (size_t i = 0; i < count; i++) {
        const struct nginx_server *line = &servers[i].line;
        const host_id host = nginx_find_host(nginx, line->address);
        if (!servers[i].is_in_our_file || line->is_down || host == NO_HOST ||
            !needs->needs_peer[host])
            continue;
        const bool is_sole = !has_peer(nginx, servers, count, host);
        if (!is_sole && !lacks_floor(nginx, servers, count, host)) continue;
        const char *server = arena_format(&findings->arena, "%.*s", SPAN_SHOWN(line->address));
        const char *upstream = arena_format(&findings->arena, "%.*s", SPAN_SHOWN(line->upstream));
        if (is_sole) {
            findings_add_sole_server(findings, nginx->filled.place, server, "upstream", upstream);
            return true;
        }
        findings_add(findings, FINDING_FAULT, "floor", nginx->filled.place,
                     "upstream %s has %s in another file than its other servers, so no floor would "
                     "keep them from being out together",
                     upstream, server);
        findings_advise(findings, "put that upstream's servers in one file, or restart one host at "
                                  "a time with --set pace.min_serving=0 --set pace.batch=1");
        return true;
    }
    return false;
}

static void review_upstreams(const struct nginx *nginx, const struct balancer_needs *needs,
                             const struct nginx_loaded *loaded, struct findings *findings) {
    const struct nginx_loaded_server *servers = loaded->servers;
    for (size_t first = 0, end = 0; first < loaded->server_count; first = end) {
        while (end < loaded->server_count &&
               servers[end].line.upstream_number == servers[first].line.upstream_number) {
            end++;
        }
        if (review_upstream(nginx, needs, servers + first, end - first, findings)) return;
    }
}

static void review_reloads(const struct nginx *nginx, const struct nginx_loaded *loaded,
                           struct findings *findings) {
    if (loaded->shutdown_timeout.length > 0) {
        findings_add(findings, FINDING_WARNING, "reload", nginx->filled.place,
                     "worker_shutdown_timeout cuts every request that is still open %.*s after a "
                     "reload, whichever host it goes to, and each batch takes two reloads",
                     SPAN_SHOWN(loaded->shutdown_timeout));
        findings_advise(findings, "keep it above the longest request on the whole proxy");
    }
    if (loaded->spares_idle_clients) return;
    findings_add(findings, FINDING_WITHOUT, "reload", NOWHERE,
                 "each reload closes nginx's idle keep-alive connections, which can lose a request "
                 "that is just being sent");
    findings_advise(findings, "set keepalive_min_timeout (nginx 1.27.4), and use large batches");
}

static void review_dump(const struct nginx *nginx, const struct balancer_needs *needs,
                        const struct dump *dump, struct findings *findings) {
    struct nginx_loaded loaded = {0};
    nginx_loaded_parse(&loaded, span_of(text_string(&dump->text)), nginx->file);
    if (dump->problem[0] != '\0' || loaded.file_count == 0) {
        findings_add(findings, FINDING_FAULT, "balancer", nginx->filled.place,
                     "cannot tell whether nginx loads %s: `%s` %s%s", nginx->label,
                     nginx->filled.dump, dump->problem[0] ? "failed: " : "printed no configuration",
                     dump->problem);
        findings_advise(findings, "mend nginx's configuration, or set `dump` to a command that "
                                  "prints it as `nginx -T` does");
    } else if (!loaded.has_our_file) {
        findings_add(findings, FINDING_FAULT, "balancer", nginx->filled.place,
                     "nginx loads no file with the text of %s, so a host marked down there would "
                     "still get traffic",
                     nginx->label);
        findings_advise(findings, "name the file that nginx includes; if that one is mounted into "
                                  "a container and has since been replaced, mount it again");
    } else {
        findings_add(findings, FINDING_OK, "balancer", NOWHERE,
                     "nginx runs and loads %s, which can be rewritten", nginx->label);
        review_other_files(nginx, needs, &loaded, findings);
        review_upstreams(nginx, needs, &loaded, findings);
        review_reloads(nginx, &loaded, findings);
    }
    nginx_loaded_free(&loaded);
}

static bool needs_any_host(const struct nginx *nginx, const struct balancer_needs *needs) {
    for (host_id host = 0; host < nginx->around->fleet->host_count; host++) {
        if (balancer_needs_host(needs, host)) return true;
    }
    return false;
}

void nginx_review(const void *self, const struct balancer_needs *needs, struct findings *findings) {
    const struct nginx *nginx = self;
    if (!needs->was_read) return;
    if (!nginx->is_writable) {
        findings_add(findings, FINDING_FAULT, "balancer", nginx->filled.place,
                     "%s cannot be written", nginx->label);
        findings_advise(findings, "set sudo: true, or give this user the file");
        return;
    }
    if (!needs_any_host(nginx, needs)) return;
    struct dump dump = {0};
    nginx_dump(nginx, on_dumped, &dump);
    while (!dump.is_done) uv_run(nginx->around->loop, UV_RUN_ONCE);
    review_dump(nginx, needs, &dump, findings);
    text_free(&dump.text);
}

void nginx_explain_absence(const void *self, host_id host, struct findings *findings) {
    const struct nginx *nginx = self;
    findings_add(findings, FINDING_FAULT, "balancer", nginx->filled.place,
                 "%s has no line `server %s`, for host %s", nginx->label, nginx->servers[host],
                 nginx->around->fleet->hosts[host].name);
    struct nginx_reader reader = {.rest = nginx->file};
    struct nginx_server first;
    if (nginx_next_server(&reader, &first)) {
        findings_advise(findings, "add one, or set `server` to give addresses like %.*s",
                        SPAN_SHOWN(first.address));
    } else {
        findings_advise(findings, "name the file that holds the upstream's `server` lines");
    }
}
