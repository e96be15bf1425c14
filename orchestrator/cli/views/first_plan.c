#include "cli/views/first_plan.h"

#include <string.h>

#include "base/escape.h"
#include "check/review.h"

/* Adds nothing when value is NULL. */
static void add_line(struct text *out, const char *lead, const char *value, const char *tail) {
    if (!value) return;
    text_add(out, lead);
    escape_add_quoted(out, ESCAPE_JSON, value);
    text_add_format(out, "%s\n", tail);
}

static void add_name(struct text *out, const struct first_plan *plan) {
    add_line(out, "name: ", plan->name, "   # names the fleet's lock and its journals");
}

static void add_sockets(struct text *out, const struct first_plan *plan) {
    add_line(out, "    sockets: [", plan->haproxy_socket, "]");
    add_line(out, "    backends: [", plan->backend, "]");
}

static void add_haproxy(struct text *out, const struct first_plan *plan) {
    text_add(out, "  haproxy:\n");
    add_sockets(out, plan);
}

static void add_named_hosts(struct text *out, const struct first_plan *plan) {
    add_line(out, "  list: [", plan->host_set, "]");
    add_line(out, "  file: ", plan->inventory, "");
    add_line(out, "  group: ", plan->group, "");
}

static void add_hosts(struct text *out, const struct first_plan *plan) {
    text_add(out, "\nhosts:\n");
    if (plan->host_set) {
        add_named_hosts(out, plan);
    } else if (plan->inventory) {
        add_named_hosts(out, plan);
        text_add(out, "  # cell_from: zone      # the variable that parts the fleet into cells\n");
    } else if (plan->selector) {
        text_add(out, "  kubernetes:\n");
        add_line(out, "    selector: ", plan->selector, "");
        add_line(out, "    namespace: ", plan->namespace, "");
    } else if (plan->haproxy_socket) {
        add_haproxy(out, plan);
    } else {
        text_add(out, "  list: [\"fe[01-04].invalid\"]   # " FILL_IN "your hosts\n");
    }
}

static void add_balancer(struct text *out, const struct first_plan *plan) {
    text_add(out, "\n# A balancer drains each host first, and keeps it out until it is warm.\n");
    if (plan->haproxy_socket) {
        text_add(out, "balancer:\n");
        add_haproxy(out, plan);
        text_add(out, "    server: \"{{name}}\"   # a host's name in HAProxy\n");
    } else if (plan->selector) {
        text_add(out, "# balancer: {kubernetes: example.net/warm}   # the pods' readiness gate\n");
    } else {
        text_add(out, "# balancer: {haproxy: {sockets: [/run/haproxy/admin.sock]}}\n");
    }
}

static const char pod_restart[] = "\nrestart: {kubernetes: evict}   # obeys disruption budgets\n"
                                  "identity: {kubernetes: uid}    # a new UID proves a restart\n";

static const char unit_restart[] =
    "\n# Without ssh or systemd, any call will do: {command: [my-tool, restart, \"{{name}}\"]}\n"
    "restart: {ssh: \"sudo systemctl restart {{unit}}\"}\n"
    "# Something that changes with each start, to prove the restart. A status page works too:\n"
    "# {http: \"http://{{address}}:{{port}}/status\", json: /boot}\n"
    "identity: {systemd: \"{{unit}}\"}\n";

static const char probes[] =
    "\nprobes:\n"
    "  - name: work\n"
    "    http: \"http://{{address}}:{{port}}/\"   # " FILL_IN "a path that does real work\n";

static const char pace[] = "\npace:\n"
                           "  # min_serving: 75%     # the hosts that must keep serving\n"
                           "  batch: 10%             # the most hosts out at once\n"
                           "  soak: 60s              # how long a bad host takes to show it\n"
                           "\n# Worth adding next: membership and headroom. `relight schema "
                           "--format md` lists every key.\n";

/* The line that follows these headings and begins so, or NULL. */
static const char *find_line(const char *recipe, const char *headings, const char *start) {
    const char *found = strstr(recipe, headings);
    const char *line = found ? found + strlen(headings) : NULL;
    return line && text_starts_with(line, start) ? line : NULL;
}

static const char *host_list_in(const char *recipe) {
    return find_line(recipe, "\nhosts:\n", "  list: [");
}

static const char *sockets_in(const char *recipe) {
    return find_line(recipe, "\nbalancer:\n  haproxy:\n", "    sockets: [");
}

bool recipe_asks_for_hosts(const char *recipe) { return host_list_in(recipe) != NULL; }

bool recipe_asks_for_haproxy(const char *recipe) { return sockets_in(recipe) != NULL; }

static void add_recipe(struct text *out, const struct first_plan *plan) {
    const char *host_list = host_list_in(plan->recipe), *sockets = sockets_in(plan->recipe);
    for (const char *line = plan->recipe; *line;) {
        const char *next = strchr(line, '\n') + 1;
        if (text_starts_with(line, "name: "))
            add_name(out, plan);
        else if (line == host_list && (plan->host_set || plan->inventory))
            add_named_hosts(out, plan);
        else if (line == sockets && plan->haproxy_socket)
            add_sockets(out, plan);
        else
            text_add_bytes(out, line, (size_t)(next - line));
        line = next;
    }
}

static void add_general_plan(struct text *out, const struct first_plan *plan) {
    text_add(out, "# A relight plan. It runs commands, so review it as you would a script.\n"
                  "version: 1\n");
    add_name(out, plan);
    text_add(out, "vars:\n");
    /* HAProxy knows each server's port, and that label would win over a var. */
    if (plan->host_set || plan->inventory || plan->selector || !plan->haproxy_socket)
        text_add(out,
                 "  port: 8080             # " FILL_IN "the port that the service listens on\n");
    if (!plan->selector)
        text_add(out, "  unit: " PLACEHOLDER ".service  # " FILL_IN "the service's systemd unit\n");
    add_hosts(out, plan);
    text_add(out, plan->selector ? pod_restart : unit_restart);
    text_add(out, probes);
    add_balancer(out, plan);
    text_add(out, pace);
}

void first_plan_add(struct text *out, const struct first_plan *plan) {
    if (plan->recipe)
        add_recipe(out, plan);
    else
        add_general_plan(out, plan);
}
