#include "live/control/steering.h"

#include <stdlib.h>

#include "base/host_set.h"
#include "plan/suspend_plan.h"

struct named_hosts {
    const struct run_setup *setup;
    host_id *items;
    size_t count;
    size_t capacity;
};

static int add_named(void *context, const char *name, struct error *err) {
    struct named_hosts *hosts = context;
    host_id host = fleet_find_host(hosts->setup->fleet, name);
    if (host == NO_HOST) {
        return error_set(err, ERROR_INPUT, "see `relight hosts PLAN`; nothing was changed",
                         "the run has no host named %s", name);
    }
    if (!hosts->setup->hosts[host].is_selected) return 0;
    hosts->items = memory_grow(hosts->items, &hosts->capacity, hosts->count + 1, sizeof host);
    hosts->items[hosts->count++] = host;
    return 0;
}

static int find_named(const char *set, struct named_hosts *hosts, struct error *err) {
    if (host_set_expand(set, add_named, hosts, err) != 0) return -1;
    if (hosts->count > 0) return 0;
    return error_set(err, ERROR_INPUT, "`relight status PLAN` shows the run",
                     "the run has selected none of %s", set);
}

/* Adds the gate to the list of them, and says whether it has this name. */
static bool list_gate(struct text *known, const char *gate, const char *name) {
    text_add_format(known, "%s%s", known->length > 0 ? ", " : "", gate);
    return text_equal(gate, name);
}

static int check_waiver(const struct plan *plan, const char *name, struct error *err) {
    struct text known = {0};
    bool is_known = false;
    for (size_t i = 0; i < plan->probes.count; i++)
        is_known |= list_gate(&known, plan->probes.items[i].name, name);
    for (size_t i = 0; i < plan->all_guards.count; i++)
        is_known |= list_gate(&known, plan->all_guards.items[i].rule.name, name);
    for (size_t i = 0; i < plan->suspend.count; i++)
        is_known |= list_gate(&known, plan->suspend.items[i].name, name);
    if (plan->membership) is_known |= list_gate(&known, "membership", name);
    if (plan->headroom) is_known |= list_gate(&known, "headroom", name);
    if (!is_known) {
        error_set(err, ERROR_INPUT, "", "the plan has no gate named '%s' to waive", name);
        error_remedy(err, "name one of: %s", text_string(&known));
    }
    text_free(&known);
    return is_known ? 0 : -1;
}

int steering_check(const struct steering *steering, const struct control_request *request,
                   struct error *err) {
    if (request->kind == ACT_WAIVE) return check_waiver(steering->plan, request->subject, err);
    if (request->kind != ACT_SKIP && request->kind != ACT_BROKEN) return 0;
    struct named_hosts hosts = {.setup = &steering->header->setup};
    int status = find_named(request->subject, &hosts, err);
    free(hosts.items);
    return status;
}

void steering_describe(const struct act *act, struct text *message) {
    switch (act->kind) {
    case ACT_PAUSE:
        text_add(message, "paused; no further host starts, and those in flight finish");
        break;
    case ACT_RESUME: text_add(message, "resumed in the process that was paused"); break;
    case ACT_ABORT:
    case ACT_INTERRUPT: text_add(message, "ending; it puts back what it safely can"); break;
    case ACT_TUNE: text_add_format(message, "now has %s", act->subject); break;
    case ACT_SKIP: text_add(message, "passes over those hosts, unless they are done"); break;
    case ACT_WAIVE:
        text_add_format(message, "waives %s until %s", act->subject,
                        act->until_ms < TIME_NEVER ? time_text(act->until_ms).text : "it ends");
        break;
    case ACT_BROKEN: text_add(message, "takes your word that those hosts are broken"); break;
    case ACT_NOTE: text_add(message, "has the note in its journal"); break;
    }
}

/* So that the journal names each host, and a replay has no set to expand. */
static void act_for_each_host(const struct steering *steering, const struct event *all) {
    for (size_t i = 0; i < all->act.host_count; i++) {
        struct event one = *all;
        one.act.hosts = &all->act.hosts[i];
        one.act.host_count = 1;
        one.act.act.subject = steering->header->setup.fleet->hosts[all->act.hosts[i]].name;
        driver_act(steering->driver, &one);
    }
}

int steering_obey(struct steering *steering, const struct control_request *request, const char *who,
                  struct text *message, struct error *err) {
    if (driver_is_ending(steering->driver)) {
        return error_set(err, ERROR_BUSY, "see `relight status PLAN`", "the run is just ending");
    }
    if (request->kind == ACT_RESUME && steering->progress->paused_at_ms == 0) {
        return error_set(err, ERROR_BUSY, "follow it with `relight status PLAN --watch`",
                         "run %s is alive and is not paused", steering->header->run_id);
    }
    struct event event = {.problem = request->reason};
    struct named_hosts hosts = {.setup = &steering->header->setup};
    event.act.act = (struct act){.kind = request->kind, .who = who, .subject = request->subject};
    int status = 0;
    if (request->kind == ACT_WAIVE) {
        status = check_waiver(steering->plan, request->subject, err);
        event.act.act.until_ms =
            ms_min(driver_now_ms(steering->driver) + request->for_ms, TIME_NEVER);
    } else if (request->kind == ACT_SKIP || request->kind == ACT_BROKEN) {
        status = find_named(request->subject, &hosts, err);
        event.act.hosts = hosts.items;
        event.act.host_count = hosts.count;
    } else if (request->kind == ACT_TUNE) {
        status = tuning_apply(steering->tuning, request->subject, err);
        event.act.settings = tuning_settings(steering->tuning);
    }
    if (status == 0) {
        if (request->kind == ACT_BROKEN)
            act_for_each_host(steering, &event);
        else
            driver_act(steering->driver, &event);
        steering_describe(&event.act.act, message);
    }
    free(hosts.items);
    return status;
}

static int obey(void *steering, const struct control_request *request, const char *who,
                struct text *message, struct error *err) {
    return steering_obey(steering, request, who, message, err);
}

static uint64_t recorded(void *steering) {
    return driver_recorded(((struct steering *)steering)->driver);
}

static bool has_saved(void *steering, uint64_t mark) {
    return driver_has_saved(((struct steering *)steering)->driver, mark);
}

struct control_target steering_target(struct steering *steering) {
    return (struct control_target){steering->header->run_id, obey, recorded, has_saved, steering};
}
