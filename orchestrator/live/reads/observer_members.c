/* Knows which host each member of a map is, and whether a map may lack it. */
#include <stdlib.h>
#include <string.h>

#include "live/clock.h"
#include "live/reads/observer_parts.h"

/* A survey looks again at a missing member that it saw longer ago than this. */
enum { PRESENCE_GOOD_FOR_MS = 15000 };

struct members {
    struct name_table hosts; /* From each name that a map may use; NO_HOST if it fits several. */
    const char **names;      /* By host_id, where the plan says what a map calls a host. */
    bool *is_sought;         /* By host_id. */
    struct arena arena;
};

static void add_name(struct members *members, const char *name, host_id host) {
    uint32_t other = host;
    if (!name) return;
    name_table_get(&members->hosts, name, &other);
    name_table_put(&members->hosts, name, other == host ? host : NO_HOST);
}

static const char *filled(struct members *members, const char *source, const struct scope *scope) {
    struct problem ignored;
    return observer_fill(source, scope, &members->arena, &ignored);
}

static void add_names(const struct observer *observer, struct members *members, host_id id) {
    const struct membership_plan *plan = observer->plan->membership;
    const char *stated = plan->authority.inventory ? plan->authority.inventory : plan->member;
    const struct host *host = &observer->around->fleet->hosts[id];
    struct scope scope = observer_scope(observer, id, NO_CELL);
    if (stated) members->names[id] = filled(members, stated, &scope);
    for (uint32_t i = 0; i <= host->alias_count; i++) {
        scope.host = host_listing(host, i);
        if (stated) {
            add_name(members, filled(members, stated, &scope), id);
            continue;
        }
        add_name(members, scope.host->name, id);
        add_name(members, scope.host->address, id);
        add_name(members, filled(members, "{{address}}:{{port}}", &scope), id);
    }
}

struct members *members_open(const struct observer *observer) {
    const uint32_t count = observer->around->fleet->host_count;
    struct members *members = memory_new(1, sizeof *members);
    members->names = (const char **)arena_new(&members->arena, count, sizeof *members->names);
    members->is_sought = arena_new(&members->arena, count, sizeof *members->is_sought);
    for (host_id id = 0; id < count; id++) add_names(observer, members, id);
    return members;
}

void members_close(struct members *members) {
    if (!members) return;
    name_table_free(&members->hosts);
    arena_free(&members->arena);
    free(members);
}

void members_list_inventory(const struct observer *observer, struct roster *roster) {
    for (host_id id = 0; id < observer->around->fleet->host_count; id++) {
        const char *name = observer->members->names[id];
        if (name && !observer->acquaintances[id].is_retired) roster_add(roster, span_of(name));
    }
}

/* Peers often talk on another port than the plan knows of. */
static host_id find_host(const struct members *members, struct span name) {
    uint32_t host = NO_HOST;
    if (name_table_get_bytes(&members->hosts, name.bytes, name.length, &host)) return host;
    const char *colon = memrchr(name.bytes, ':', name.length);
    if (colon)
        name_table_get_bytes(&members->hosts, name.bytes, (size_t)(colon - name.bytes), &host);
    return host;
}

enum excuse members_excuse(const struct observer *observer, host_id holder, struct span name,
                           int64_t now_ms) {
    const host_id host = find_host(observer->members, name);
    if (host == NO_HOST) return EXCUSE_NONE;
    const struct acquaintance *member = &observer->acquaintances[host];
    if (!member->is_retired &&
        (member->presence == PRESENCE_UNSEEN || now_ms - member->seen_ms > PRESENCE_GOOD_FOR_MS))
        observer->members->is_sought[host] = true;
    return acquaintance_excuse(member, &observer->acquaintances[holder],
                               now_ms - observer->plan->membership->settle_ms);
}

void members_note_presence(struct observer *observer, host_id host, enum presence presence) {
    struct acquaintance *known = &observer->acquaintances[host];
    observer->departures += presence > PRESENCE_ALIVE && presence != known->presence;
    acquaintance_note_presence(known, presence, clock_boot_ms());
    if (observer->members) observer->members->is_sought[host] = false;
}

bool observer_is_sought(const struct observer *observer, host_id host) {
    return observer->members && observer->members->is_sought[host];
}

uint64_t observer_departures(const struct observer *observer) { return observer->departures; }

void observer_note_custody(struct observer *observer, const struct run_host *hosts) {
    for (host_id id = 0; id < observer->around->fleet->host_count; id++)
        acquaintance_note_custody(&observer->acquaintances[id], hosts[id].custody);
}

void observer_note_run(struct observer *observer, const struct run_setup *setup) {
    observer_note_custody(observer, setup->hosts);
    for (host_id id = 0; id < setup->fleet->host_count; id++)
        if (setup->hosts[id].is_selected)
            acquaintance_note_selection(&observer->acquaintances[id], setup->mode);
}

void observer_note_fact(struct observer *observer, const struct fact *fact) {
    if (fact->host != NO_HOST)
        acquaintance_note_fact(&observer->acquaintances[fact->host], fact, clock_boot_ms());
}
