#include "cli/resumed_run.h"

#include <stdio.h>

#include "adapters/table.h"
#include "cli/consent.h"
#include "cli/new_run.h"
#include "cli/output.h"
#include "live/loop.h"
#include "plan/control_plan.h"

/* How far two machines' clocks are taken to differ, at most. */
#define CLOCK_SKEW_MS (5 * MS_PER_MINUTE)

struct resumption {
    struct fleet_lock *fleet_lock;
    const struct last_run *last;
    struct past_run past;
    struct plan *plan;  /* With the run's own --set. */
    struct fleet fleet; /* The journal's; it owns nothing. */
    struct controller controller;
};

static int read_past(struct resumption *it, enum journal_rigour rigour, struct error *err) {
    past_run_free(&it->past);
    if (!it->controller.custody &&
        custody_load(fleet_lock_dir(it->fleet_lock), fleet_lock_name(it->fleet_lock),
                     &it->controller.custody, err) != 0) {
        return -1;
    }
    it->past.custody = it->controller.custody;
    if (past_run_read(&it->past, it->last->path.bytes, NULL, rigour, err) != 0) return -1;
    it->fleet = *it->past.header->setup.fleet;
    it->controller.past = &it->past;
    it->controller.header = *it->past.header;
    it->controller.header.setup.fleet = &it->fleet;
    it->controller.header.setup.finish_by_ms = it->past.controller.finish_by_ms;
    it->controller.header.setup.adopts = it->past.controller.adopts;
    return 0;
}

static int load_plan(struct resumption *it, struct error *err) {
    const struct options *options = it->fleet_lock->session.options;
    struct text_list inherited = it->past.controller.overrides;
    struct text_list own = options->flags[FLAG_SET];
    size_t count = inherited.count + own.count;
    const char **items = (const char **)arena_new(&it->controller.arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = i < inherited.count ? inherited.items[i] : own.items[i - inherited.count];
    }
    /* A command line that is typed again, as relight's own advice is, brings nothing new. */
    size_t kept = inherited.count;
    for (size_t i = inherited.count; i < count; i++) {
        const char *latest = NULL;
        for (size_t j = 0; j < kept; j++) {
            if (tuning_keys_match(items[j], items[i])) latest = items[j];
        }
        if (!text_equal(latest, items[i])) items[kept++] = items[i];
    }
    past_run_override(&it->past,
                      (struct text_list){items + inherited.count, kept - inherited.count});
    struct text_list overrides = {items, kept};
    if (plan_load(options->plan_path, overrides, adapters_all(), &it->plan, err) != 0) return -1;
    if (it->plan->lock && !it->fleet_lock->session.plan->lock) {
        return error_set(err, ERROR_INPUT, "give the same --set for lock again",
                         "the run's lease was configured on its command line");
    }
    controller_open(&it->controller, it->fleet_lock, it->plan, overrides, &it->fleet);
    return 0;
}

static void take_listed_labels(struct host *host, const struct fleet *inventory,
                               struct arena *arena) {
    const struct host *listing = fleet_find_listing(inventory, host->name);
    if (listing) host->labels = listing->labels;
    if (host->alias_count == 0) return;
    struct host *aliases = arena_new(arena, host->alias_count, sizeof *aliases);
    for (uint32_t i = 0; i < host->alias_count; i++) {
        aliases[i] = host->aliases[i];
        take_listed_labels(&aliases[i], inventory, arena);
    }
    host->aliases = aliases;
}

/* The inventory may be down, so it is asked only for labels that the journal lacks. */
static int complete_labels(struct resumption *it, struct error *err) {
    if (plan_check_names(it->plan, &it->fleet, err) == 0) return 0;
    struct session *session = &it->fleet_lock->session;
    struct options unselective = *session->options;
    const struct options *options = session->options;
    unselective.flags[FLAG_EXCLUDE].count = 0;
    session->options = &unselective;
    int status = session->selected ? 0 : session_load_fleet(session, err);
    session->options = options;
    if (status != 0) return -1;
    struct host *hosts = arena_new(&it->controller.arena, it->fleet.host_count, sizeof *hosts);
    for (host_id host = 0; host < it->fleet.host_count; host++) {
        hosts[host] = it->fleet.hosts[host];
        take_listed_labels(&hosts[host], &session->fleet, &it->controller.arena);
    }
    it->fleet.hosts = hosts;
    return plan_check_names(it->plan, &it->fleet, err);
}

/* What the operator has just typed with --set needs no further consent. */
static bool has_file_changed(const struct resumption *it) {
    const struct journal_controller *before = &it->past.controller;
    if (text_equal(it->plan->digest, before->plan_digest)) return false;
    struct plan *plan = NULL;
    struct error err;
    bool is_same = plan_load(it->plan->path, before->overrides, adapters_all(), &plan, &err) == 0 &&
                   text_equal(plan->digest, before->plan_digest);
    plan_free(plan);
    return !is_same;
}

static int agree_on_plan(struct resumption *it, struct error *err) {
    struct session *session = &it->fleet_lock->session;
    if (!text_equal(it->plan->digest, it->past.controller.plan_digest)) {
        consent_show_change(&it->past.controller, it->plan);
    }
    if (has_file_changed(it)) return consent_to_change(session, it->plan, err);
    return consent_check_digest(session->options, it->plan->digest, err);
}

/* The controller before may have begun a call at the last moment that it could. */
static void wait_out_calls(struct resumption *it) {
    if (!it->last->was_taken_over) return;
    it->controller.notice =
        arena_format(&it->controller.arena, "taken over from %s on %s",
                     it->past.controller.operator_name, it->past.controller.machine);
    if (it->past.ending.has_ended) return;
    const struct plan *plan = it->controller.plan;
    int64_t longest_ms = plan_longest_call_ms(plan, it->controller.header.setup.mode);
    int64_t quiet_by_ms =
        it->past.last_ms + (plan->lock ? plan->lock->ttl_ms : 0) + longest_ms + CLOCK_SKEW_MS;
    int64_t wait_ms = ms_min(quiet_by_ms - clock_wall_ms(), longest_ms);
    if (wait_ms <= 0) return;
    output_warning("waiting %s, the plan's longest call, for whatever %s may have begun",
                   duration_text(wait_ms).text, it->past.controller.machine);
    loop_run_for(it->controller.around.loop, wait_ms);
}

static int check_stop(const struct resumption *it, struct error *err) {
    if (it->controller.header.setup.mode != MODE_RETIRE || it->plan->stop) return 0;
    return error_at(err, it->plan->place, "put its stop call back",
                    "the plan no longer says how to stop a host");
}

static int prepare(struct resumption *it, struct error *err) {
    if (read_past(it, JOURNAL_STRICT, err) != 0) return -1;
    if (load_plan(it, err) != 0 || check_stop(it, err) != 0) return -1;
    if (complete_labels(it, err) != 0) return -1;
    return plan_name_machines(it->plan, &it->fleet, &it->controller.arena, err);
}

static int finish(struct resumption *it, struct error *err) {
    const struct options *options = it->fleet_lock->session.options;
    struct run_setup *setup = &it->controller.header.setup;
    /* A deadline that has passed is why the run stopped; to resume is to set it aside. */
    if (it->past.ending.has_ended || setup->finish_by_ms <= clock_wall_ms())
        setup->finish_by_ms = 0;
    if (finish_by_parse(options, &setup->finish_by_ms, err) != 0) return -1;
    setup->adopts = setup->adopts || option_given(options, FLAG_ADOPT);
    it->controller.retries_failed = option_given(options, FLAG_RETRY_FAILED);
    if (controller_check_flags(&it->controller, err) != 0 || agree_on_plan(it, err) != 0) return -1;
    if (controller_preflight(&it->controller, err) != 0) return -1;
    wait_out_calls(it);
    return controller_work(&it->controller, err);
}

static int end(struct resumption *it, int status) {
    controller_close(&it->controller);
    plan_free(it->plan);
    past_run_free(&it->past);
    return status;
}

int resumed_run(struct fleet_lock *fleet_lock, const struct last_run *last, struct error *err) {
    struct resumption it = {.fleet_lock = fleet_lock, .last = last};
    it.controller.skips_excluded = true;
    return end(&it, prepare(&it, err) == 0 ? finish(&it, err) : -1);
}

static void unselect_shared_hosts(struct session *session, const struct run_setup *setup) {
    for (host_id host = 0; host < session->fleet.host_count; host++) {
        host_id same = fleet_find_host(setup->fleet, session->fleet.hosts[host].name);
        if (!session->selected[host] || same == NO_HOST || !setup->hosts[same].is_selected)
            continue;
        session->selected[host] = false;
        session->selected_count--;
    }
}

int resumed_run_before(struct fleet_lock *fleet_lock, const struct last_run *last,
                       enum run_mode mode, struct error *err) {
    struct resumption it = {.fleet_lock = fleet_lock, .last = last};
    if (prepare(&it, err) != 0) return end(&it, -1);
    const struct run_setup *setup = &it.controller.header.setup;
    if (setup->mode == mode) unselect_shared_hosts(&fleet_lock->session, setup);
    it.controller.keeps_fleet_lock = fleet_lock->session.selected_count > 0;
    return end(&it, finish(&it, err));
}

/* With no first line there is no run to close, so the file is only put out of the way. */
static int set_aside(const struct resumption *it, struct error *err) {
    struct text aside = {0};
    text_add_format(&aside, "%s.damaged", it->last->path.bytes);
    int status = rename(it->last->path.bytes, aside.bytes) == 0 ? EXIT_ABORTED : -1;
    if (status == EXIT_ABORTED) {
        output_warning("%s; it is now %s. Nothing was changed: look for hosts that the run left "
                       "out of service, and take them back with `relight recover --adopt`",
                       err->cause, aside.bytes);
    }
    text_free(&aside);
    return status;
}

static int close_unaided(struct resumption *it, struct error *err) {
    const struct session *session = &it->fleet_lock->session;
    const char *obstacle = arena_text(&it->controller.arena, err->cause);
    if (!it->controller.custody) return -1;
    if (!it->controller.past && read_past(it, JOURNAL_SALVAGE, err) != 0) {
        return err->kind == ERROR_INPUT ? set_aside(it, err) : -1;
    }
    if (!it->controller.plan) {
        controller_open(&it->controller, it->fleet_lock, session->plan,
                        session->options->flags[FLAG_SET], &it->fleet);
    }
    it->controller.only_closes = true;
    it->controller.notice =
        arena_format(&it->controller.arena, "nothing can be put back: %s", obstacle);
    return controller_work(&it->controller, err);
}

int resumed_run_abort(struct fleet_lock *fleet_lock, const struct last_run *last,
                      bool keeps_fleet_lock, struct error *err) {
    struct resumption it = {.fleet_lock = fleet_lock, .last = last};
    it.controller.aborts = true;
    it.controller.keeps_fleet_lock = keeps_fleet_lock;
    if (prepare(&it, err) != 0 || controller_preflight(&it.controller, err) != 0) {
        return end(&it, close_unaided(&it, err));
    }
    if (has_file_changed(&it)) consent_show_change(&it.past.controller, it.plan);
    wait_out_calls(&it);
    return end(&it, controller_work(&it.controller, err));
}
