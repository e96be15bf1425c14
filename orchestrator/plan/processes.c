/* processes.c: finds the inventory's entries that are one process, and makes one host of them. */
#include <ctype.h>
#include <stdlib.h>

#include "model/wording.h"
#include "plan/plan.h"

/* To DNS, Web1 and web1 are one address. */
static struct host with_small_address(struct host host, struct arena *arena) {
    char *address = arena_text(arena, host.address);
    for (char *at = address; *at; at++) *at = (char)tolower((unsigned char)*at);
    host.address = address;
    return host;
}

/* Whether the restart would read the same for no host at all, as `docker compose restart` does. */
static bool is_for_anyone(const struct plan *plan, const struct scope *scope, const char *wording) {
    const struct scope nobody = {.vars = plan->vars,
                                 .cell = fleet_cell_name(scope->fleet, scope->host)};
    struct text general = {0};
    wording_add_call(&general, &plan->restart.call, &plan->ssh, &nobody);
    bool is_same = text_equal(text_string(&general), wording);
    text_free(&general);
    return is_same;
}

/* Gives a text that is equal for the entries of one process, or false if nothing can show that. A
 * restart that says nothing of the host does not tell which process it is; its identity does. */
static bool describe_process(const struct plan *plan, const struct scope *scope, struct text *out) {
    wording_add_call(out, &plan->restart.call, &plan->ssh, scope);
    if (is_for_anyone(plan, scope, text_string(out))) {
        if (!call_is_given(&plan->identity.reading.call)) return false;
        wording_add_reading(out, &plan->identity.reading, &plan->ssh, scope);
    }
    text_add(out, scope->host->machine ? scope->host->machine : scope->host->address);
    return true;
}

bool plan_describe_process(const struct plan *plan, const struct fleet *fleet, host_id id,
                           struct text *out) {
    struct arena arena = {0};
    const struct host host = with_small_address(fleet->hosts[id], &arena);
    const bool is_known = describe_process(
        plan, &(struct scope){.vars = plan->vars, .fleet = fleet, .host = &host}, out);
    arena_free(&arena);
    return is_known;
}

/* Sets firsts[id] to the first entry of the same process. Returns whether any is not its own. */
static bool find_firsts(const struct plan *plan, const struct fleet *fleet, host_id *firsts) {
    struct name_table processes = {0};
    struct arena arena = {0};
    struct text process = {0};
    bool has_aliases = false;
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct host host = with_small_address(fleet->hosts[id], &arena);
        const struct scope scope = {.vars = plan->vars, .fleet = fleet, .host = &host};
        firsts[id] = id;
        text_clear(&process);
        if (!describe_process(plan, &scope, &process)) continue;
        if (name_table_get(&processes, process.bytes, &firsts[id]))
            has_aliases = true;
        else
            name_table_put(&processes, arena_text(&arena, process.bytes), id);
    }
    text_free(&process);
    name_table_free(&processes);
    arena_free(&arena);
    return has_aliases;
}

/* A process stands in the rack that any of its entries names. */
static int inherit_labels(struct fleet *fleet, host_id id, struct pairs labels,
                          struct label_limits limits, struct error *err) {
    for (size_t i = 0; i < limits.count; i++) {
        const struct pair label = {limits.items[i].label, pairs_get(labels, limits.items[i].label)};
        const struct host_entry more = {.name = fleet->hosts[id].name, .labels = {&label, 1}};
        if (!label.value || pairs_get(fleet->hosts[id].labels, label.name)) continue;
        if (fleet_add_known(fleet, &more, err) != 0) return -1;
    }
    return 0;
}

static int add_folded(const struct plan *plan, const struct fleet *listed, const host_id *firsts,
                      struct fleet *folded, struct error *err) {
    for (host_id id = 0; id < listed->host_count; id++) {
        const struct host_entry entry = fleet_entry(listed, &listed->hosts[id]);
        if (firsts[id] == id) {
            if (fleet_add_known(folded, &entry, err) != 0) return -1;
            continue;
        }
        host_id host = fleet_find_host(folded, listed->hosts[firsts[id]].name);
        if (fleet_add_alias(folded, host, &entry, err) != 0 ||
            inherit_labels(folded, host, entry.labels, plan->pace.per_label, err) != 0 ||
            inherit_labels(folded, host, entry.labels, plan->recover.per_label, err) != 0)
            return -1;
    }
    return plan_name_machines(plan, folded, &folded->arena, err);
}

int plan_fold_processes(const struct plan *plan, struct fleet *fleet, struct error *err) {
    /* An adapter restarts each host by its name, as does a call for many. */
    if (plan->restart.adapter || call_mentions(&plan->restart.call, plan->vars, "hosts")) return 0;
    host_id *firsts = memory_new(fleet->host_count, sizeof *firsts);
    int rc = 0;
    if (find_firsts(plan, fleet, firsts)) {
        struct fleet listed = *fleet;
        *fleet = (struct fleet){0};
        if (listed.origin) fleet->origin = arena_text(&fleet->arena, listed.origin);
        rc = add_folded(plan, &listed, firsts, fleet, err);
        fleet_free(&listed);
    }
    free(firsts);
    return rc;
}
