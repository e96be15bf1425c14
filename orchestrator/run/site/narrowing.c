#include "run/site/narrowing.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_set.h"
#include "model/match.h"

struct gathering {
    const struct fleet *fleet;
    const char **names;
    size_t count, capacity;
};

static int gather(void *context, const char *name, struct error *err) {
    (void)err;
    struct gathering *own = context;
    const host_id host = fleet_find_host(own->fleet, name);
    if (host == NO_HOST) return 0;
    own->names = (const char **)memory_grow((void *)own->names, &own->capacity, own->count + 1,
                                            sizeof *own->names);
    own->names[own->count++] = own->fleet->hosts[host].name;
    return 0;
}

/* A name such as [2001:db8::5]:9100 is no set. */
void narrowing_add_own_hosts(const struct fleet *fleet, const char *set, struct text *out) {
    struct gathering own = {.fleet = fleet};
    struct error ignored;
    if (fleet_find_host(fleet, set) != NO_HOST) {
        text_add(out, set);
    } else if (host_set_expand(set, gather, &own, &ignored) == 0 && own.count > 0) {
        host_set_fold(out, own.names, own.count);
    }
    free((void *)own.names);
}

static int require_known(void *context, const char *name, struct error *err) {
    const struct site_session *session = context;
    for (uint32_t i = 0; i < session->count; i++) {
        const struct member_fleet *member = &session->members[i];
        if (member->is_chosen && fleet_find_host(&SESSION_OF(member)->fleet, name) != NO_HOST)
            return 0;
    }
    return error_set(err, ERROR_INPUT, "`relight hosts PLAN` lists the hosts and their fleets",
                     "none of the fleets has a host named '%s'", name);
}

int narrowing_check_hosts(const struct site_session *session, const char *set, struct error *err) {
    if (require_known((void *)session, set, err) == 0) return 0;
    return host_set_expand(set, require_known, (void *)session, err);
}

/* Adds the part of a flag's value that is for this fleet. */
typedef void part_fn(const struct session *own, const char *value, struct text *out);

static void add_hosts(const struct session *own, const char *value, struct text *out) {
    narrowing_add_own_hosts(&own->fleet, value, out);
}

static void add_assumed(const struct session *own, const char *value, struct text *out) {
    if (text_equal(value, "all")) {
        text_add(out, value);
    } else {
        add_hosts(own, value, out);
    }
}

static void add_cell(const struct session *own, const char *value, struct text *out) {
    if (fleet_find_cell(&own->fleet, value) != NO_CELL) text_add(out, value);
}

static void add_label(const struct session *own, const char *value, struct text *out) {
    bool *marks = memory_new(own->fleet.host_count, sizeof *marks);
    struct error ignored;
    if (match_label(&own->fleet, value, marks, &ignored) == 0) text_add(out, value);
    free(marks);
}

static void add_gate(const struct session *own, const char *value, struct text *out) {
    const struct control_request waiver = {.kind = ACT_WAIVE, .subject = value};
    struct error ignored;
    if (steering_check(&(struct steering){.plan = own->plan}, &waiver, &ignored) == 0)
        text_add(out, value);
}

struct shared_flag {
    const char *name;
    size_t offset; /* Of its list in a request. */
    part_fn *add_part;
    bool selects; /* A fleet that has no part of it has no selected host. */
};

#define AT(member) offsetof(struct run_request, member)
static const struct shared_flag shared_flags[] = {
    {"--exclude", AT(selection.excluded), add_hosts, false},
    {"--broken", AT(broken), add_hosts, false},
    {"--assume-down", AT(assumed_down), add_assumed, false},
    {"--waive", AT(waivers), add_gate, false},
    {"--hosts", AT(selection.hosts), add_hosts, true},
    {"--cell", AT(selection.cells), add_cell, true},
    {"--label", AT(selection.labels), add_label, true},
};

static struct text_list values_in(const struct run_request *request,
                                  const struct shared_flag *flag) {
    return *(const struct text_list *)(const void *)((const char *)request + flag->offset);
}

static int check_value(const struct site_session *session, const struct shared_flag *flag,
                       const char *value, struct error *err) {
    const bool names_hosts =
        flag->add_part == add_hosts || (flag->add_part == add_assumed && !text_equal(value, "all"));
    const bool needs_hosts = names_hosts || flag->selects;
    struct text part = {0};
    for (uint32_t i = 0; i < session->count; i++) {
        const struct member_fleet *member = &session->members[i];
        if (member->is_chosen && needs_hosts && !member->has_hosts) {
            text_free(&part);
            return error_set(err, ERROR_INPUT, "choose one fleet with --fleet",
                             "the hosts of %s are not known, so it may be among them",
                             member->entry->name);
        }
        if (member->is_chosen) flag->add_part(SESSION_OF(member), value, &part);
    }
    const bool is_taken = part.length > 0;
    text_free(&part);
    if (names_hosts) return narrowing_check_hosts(session, value, err);
    if (is_taken) return 0;
    return error_set(err, ERROR_INPUT, "correct it; with one --fleet the error names what there is",
                     "none of the fleets has '%s'", value);
}

static void narrow(struct site_session *session, struct member_fleet *member,
                   const struct shared_flag *flag) {
    const struct text_list all = values_in(session->request, flag);
    const char **parts = (const char **)arena_new(&session->arena, all.count, sizeof *parts);
    struct text part = {0};
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        text_clear(&part);
        flag->add_part(SESSION_OF(member), all.items[i], &part);
        if (part.length > 0) parts[count++] = arena_text(&session->arena, part.bytes);
    }
    text_free(&part);
    *(struct text_list *)(void *)((char *)&member->request + flag->offset) =
        (struct text_list){parts, count};
    if (flag->selects && all.count > 0 && count == 0) member->is_chosen = false;
}

/* A host must match each key, so a fleet that lacks one of them has none. */
static bool has_every_key(struct text_list all, struct text_list own) {
    for (size_t i = 0; i < all.count; i++) {
        const size_t length = strcspn(all.items[i], "=") + 1;
        size_t at = 0;
        while (at < own.count && strncmp(all.items[i], own.items[at], length) != 0) at++;
        if (at == own.count) return false;
    }
    return true;
}

static uint32_t count_chosen(const struct site_session *session) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < session->count; i++) count += session->members[i].is_chosen;
    return count;
}

int narrowing_apply(struct site_session *session, struct error *err) {
    if (count_chosen(session) == 1) return 0;
    const struct shared_flag *const end = shared_flags + COUNT_OF(shared_flags);
    for (const struct shared_flag *flag = shared_flags; flag < end; flag++) {
        const struct text_list values = values_in(session->request, flag);
        for (size_t i = 0; i < values.count; i++)
            if (check_value(session, flag, values.items[i], err) != 0)
                return error_locate(err, (struct place){flag->name, 0});
    }
    for (uint32_t i = 0; i < session->count; i++) {
        struct member_fleet *member = &session->members[i];
        for (const struct shared_flag *flag = shared_flags; flag < end && member->is_chosen; flag++)
            narrow(session, member, flag);
        member->is_chosen &=
            has_every_key(session->request->selection.labels, member->request.selection.labels);
    }
    if (count_chosen(session) > 0) return 0;
    return error_set(err, ERROR_INPUT, "widen it; `relight hosts` takes the same flags",
                     "the selection is empty: no fleet matches all of it");
}
