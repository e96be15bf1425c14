/* nginx.c: the nginx balancer's keys, and what it tells the operator. */
#include "adapters/balancer/nginx/nginx.h"
#include "model/shell_line.h"

#include <stdlib.h>

#define FLEET_WIDE (KEY_TEMPLATE | KEY_NO_HOST)

static const struct key keys[] = {
    {"file", KEY_PATH, offsetof(struct nginx_plan, file), KEY_REQUIRED | FLEET_WIDE,
     .help = "The file with the upstream's `server` lines. Only the word `down` is ever changed."},
    {"server", KEY_TEXT, offsetof(struct nginx_plan, server), KEY_TEMPLATE, "{{address}}",
     .help = "A host's address in that file. Without a port it matches every port."},
    {"pidfile", KEY_PATH, offsetof(struct nginx_plan, pidfile), FLEET_WIDE, "/run/nginx.pid",
     .help = "Holds the PID of nginx's master process."},
    {"test", KEY_TEXT, offsetof(struct nginx_plan, test), FLEET_WIDE, "nginx -t -q",
     .help = "The shell command that validates the configuration."},
    {"dump", KEY_TEXT, offsetof(struct nginx_plan, dump), FLEET_WIDE,
     .help = "The shell command that prints all that nginx loads. By default, `test` with -T."},
    {"reload", KEY_TEXT, offsetof(struct nginx_plan, reload), FLEET_WIDE, "nginx -s reload",
     .help = "The shell command that reloads it."},
    {"ssh", KEY_TEXT, offsetof(struct nginx_plan, ssh), FLEET_WIDE,
     .help = "The machine that runs nginx, when it is not this one."},
    {"sudo", KEY_BOOL, offsetof(struct nginx_plan, sudo), .help = "Do all of it through sudo."},
    {"timeout", KEY_DURATION, offsetof(struct nginx_plan, timeout_ms), KEY_POSITIVE, "10s",
     .help = "How long new workers may take to appear after a reload."},
    {"facts", KEY_SECTION, offsetof(struct nginx_plan, facts), KEY_EMBEDDED | KEY_INLINE,
     .section = &balancer_facts_section},
};

static const struct section section = {
    .name = "nginx balancer", .size = sizeof(struct nginx_plan), SECTION_KEYS(keys)};

static int fill_plan(struct nginx *nginx, const struct nginx_plan *plan, struct error *err) {
    const struct adapter_context *around = nginx->around;
    struct nginx_plan *filled = &nginx->filled;
    struct scope scope = {.vars = around->vars};
    *filled = *plan;
    if (!plan->dump) {
        struct span test = span_trimmed(span_of(plan->test));
        filled->dump = arena_format(&nginx->arena, "%.*s -T", (int)test.length, test.bytes);
    }
    const char **paths[] = {&filled->file, &filled->pidfile};
    const char **commands[] = {&filled->test, &filled->dump, &filled->reload};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        *paths[i] = program_fill(*paths[i], around, NULL, plan->place, &nginx->arena, err);
        if (!*paths[i]) return -1;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (template_holds_secret(*commands[i], around->vars)) {
            return error_at(err, plan->place, "write $NAME, or move the command into a script",
                            "test and reload cannot hold {{env.NAME}}, as `ps` would show it");
        }
        struct shell_line line;
        int rc = shell_line_fill(&line, *commands[i], &scope, err);
        *commands[i] = arena_text(&nginx->arena, text_string(&line.script));
        text_free(&line.script);
        if (rc != 0) return error_locate(err, plan->place);
    }
    nginx->label = program_shown(plan->file, filled->file, around);
    if (!plan->ssh) return 0;
    filled->ssh = program_fill_ssh_host(plan->ssh, around, plan->place, &nginx->arena, err);
    if (!filled->ssh) return -1;
    nginx->label = arena_format(&nginx->arena, "%s:%s",
                                program_shown(plan->ssh, filled->ssh, around), nginx->label);
    return 0;
}

static int claim_address(struct nginx *nginx, const char *server, host_id host, struct error *err) {
    const struct host *hosts = nginx->around->fleet->hosts;
    host_id other;
    if (name_table_get(&nginx->hosts, server, &other) && other != host) {
        return error_at(err, nginx->filled.place,
                        "tell them apart, as in server: \"{{address}}:{{port}}\"",
                        "%s and %s would both be nginx's server %s", hosts[other].name,
                        hosts[host].name, server);
    }
    name_table_put(&nginx->hosts, server, host);
    return 0;
}

/* An alias for which the plan gives no address, such as an exporter's target, has no server. */
static int name_hosts(struct nginx *nginx, struct error *err) {
    const struct fleet *fleet = nginx->around->fleet;
    nginx->servers = arena_new(&nginx->arena, fleet->host_count, sizeof(const char *));
    for (host_id host = 0; host < fleet->host_count; host++) {
        for (uint32_t i = 0; i <= fleet->hosts[host].alias_count; i++) {
            const char *server = program_fill(nginx->filled.server, nginx->around,
                                              host_listing(&fleet->hosts[host], i),
                                              nginx->filled.place, &nginx->arena, err);
            if (i == 0) nginx->servers[host] = server;
            if (server ? claim_address(nginx, server, host, err) != 0 : i == 0) return -1;
        }
    }
    return 0;
}

static void nginx_close(void *self) {
    struct nginx *nginx = self;
    queue_close(nginx->queue);
    name_table_free(&nginx->hosts);
    backend_book_free(&nginx->backend_book);
    arena_free(&nginx->seen);
    arena_free(&nginx->arena);
    free(nginx);
}

static void *nginx_open(const void *config, const struct adapter_context *around,
                        struct error *err) {
    static const struct balancer_worker worker = {.read = nginx_read, .apply = nginx_apply};
    struct nginx *nginx = memory_new(1, sizeof *nginx);
    nginx->plan = config;
    nginx->around = around;
    if (fill_plan(nginx, config, err) != 0 || name_hosts(nginx, err) != 0) {
        nginx_close(nginx);
        return NULL;
    }
    uint32_t count = around->fleet->host_count;
    nginx->views = arena_new(&nginx->arena, count, sizeof *nginx->views);
    nginx->down_by_look = arena_new(&nginx->arena, count, sizeof *nginx->down_by_look);
    nginx->queue = queue_open(around->loop, &worker, nginx);
    return nginx;
}

static const struct balancer_facts *nginx_facts(const void *self) {
    return &((const struct nginx *)self)->filled.facts;
}

static struct balancer_traits nginx_traits(const void *self) {
    return (struct balancer_traits){.is_present = true,
                                    .notice_ms = balancer_facts_notice_ms(nginx_facts(self))};
}

static void nginx_describe(const void *self, const struct server_order *order, struct text *out) {
    const struct nginx *nginx = self;
    text_add_format(out, "nginx %s: %s server %s; %s; %s", nginx->label,
                    order->want == WANT_SERVE ? "take `down` off" : "add `down` to",
                    nginx->servers[order->host], nginx->filled.test, nginx->filled.reload);
}

static const struct balancer_ops ops = {
    .open = nginx_open,
    .traits = nginx_traits,
    .read = queued_read,
    .set_server = queued_set_server,
    .describe = nginx_describe,
    .close = nginx_close,
    .facts = nginx_facts,
    .review = nginx_review,
    .explain_absence = nginx_explain_absence,
};

const struct adapter nginx_balancer = {
    .kind = ADAPTER_BALANCER,
    .name = "nginx",
    .help = "An nginx upstream, through its file and a reload.",
    .section = &section,
    .ops = &ops,
};
