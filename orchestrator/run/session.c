#include "run/session.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapters/table.h"
#include "adapters/transport/transport.h"
#include "journal/store.h"
#include "live/reads/observer.h"
#include "plan/plan_secrets.h"
#include "plan/site_plan.h"
#include "run/missing_hosts.h"
#include "run/selection.h"

static const char system_state_dir[] = "/var/lib/relight";

static int start_loop(struct session *session, struct error *err) {
    if (transport_check_limits(err) != 0) return -1;
    uv_loop_t *loop = uv_default_loop();
    if (!loop)
        return error_set(err, ERROR_SYSTEM, "raise the limit on open files",
                         "cannot start the event loop");
    const struct plan *plan = session->plan;
    session->around = (struct adapter_context){
        .loop = loop,
        .caller = transport_open(loop, &plan->ssh, plan->folder),
        .fleet = &session->fleet,
        .vars = plan->vars,
        .plan_name = plan->name,
        .inventory = plan->hosts.source,
        .warn = session->request->warn,
    };
    return 0;
}

static int load_plan(struct session *session, const struct run_request *request,
                     struct error *err) {
    *session = (struct session){.request = request};
    if (plan_load(request->plan_path, request->overrides, adapters_all(), &session->plan, err) != 0)
        return -1;
    return observer_check_plan(session->plan, err);
}

int session_open(struct session *session, const struct run_request *request, struct error *err) {
    return load_plan(session, request, err) == 0 ? start_loop(session, err) : -1;
}

/* With no run there, what was salvaged is useless, and perhaps wrong. */
static bool salvage_leads_to_runs(struct session *session) {
    const struct run_request *request = session->request;
    struct text state_dir = {0};
    struct run_list runs = {0};
    struct error ignored;
    bool has_runs = (session->plan || plan_salvage(request->plan_path, request->overrides,
                                                   &session->plan, &ignored) == 0) &&
                    session_state_dir(session, &state_dir, &ignored) == 0 &&
                    store_list_runs(state_dir.bytes, session->plan->name, &runs, &ignored) == 0 &&
                    runs.count > 0;
    run_list_free(&runs);
    text_free(&state_dir);
    return has_runs;
}

static int open_site(struct session *session, const struct run_request *request,
                     struct error *err) {
    struct arena arena = {0};
    *session = (struct session){.request = request};
    const int rc =
        plan_salvage(request->plan_path, site_plan_overrides(&arena, request->overrides, true),
                     &session->plan, err);
    arena_free(&arena);
    return rc == 0 ? start_loop(session, err) : -1;
}

int session_open_leniently(struct session *session, const struct run_request *request,
                           struct error *err) {
    if (request->is_site) return open_site(session, request, err);
    if (load_plan(session, request, err) != 0) {
        if (!salvage_leads_to_runs(session)) return -1;
        session->is_salvaged = true;
        session->plan_fault = *err;
        request->warn("the plan does not load, so only its name and state_dir are used: %s",
                      err->cause);
    }
    return start_loop(session, err);
}

static struct text_list label_keys(struct arena *arena, struct text_list labels) {
    const char **keys = (const char **)arena_new(arena, labels.count, sizeof *keys);
    for (size_t i = 0; i < labels.count; i++)
        keys[i] = arena_bytes(arena, labels.items[i], strcspn(labels.items[i], "="));
    return (struct text_list){keys, labels.count};
}

int session_load_inventory(struct session *session, struct error *err) {
    const struct plan *plan = session->plan;
    const struct adapter_use *source = plan->hosts.source;
    const struct inventory_ops *ops = source->adapter->ops;
    struct arena scratch = {0};
    struct text_list keys = label_keys(&scratch, session->request->selection.labels);
    int rc = ops->load(source->config, &session->around,
                       text_list_join(&scratch, plan->names_used, keys), &session->fleet, err);
    arena_free(&scratch);
    if (rc != 0) return -1;
    plan_remember_label_secrets(plan, &session->fleet);
    const uint32_t count = session->fleet.host_count;
    if (plan->hosts.expect == 0 || plan->hosts.expect == count) return 0;
    return error_at(err, plan_place(plan, "hosts.expect"),
                    "mend the inventory, or change expect if the fleet has really changed",
                    "the inventory has %u hosts, but the plan expects %u", count,
                    plan->hosts.expect);
}

int session_fit_fleet(const struct session *session, struct fleet *fleet, struct error *err) {
    const struct plan *plan = session->plan;
    if (fleet->host_count == 0)
        return error_at(err, plan->hosts.source->place, "check where hosts points",
                        "the inventory has no hosts");
    if (plan_check_names(plan, fleet, err) != 0 ||
        plan_name_machines(plan, fleet, &fleet->arena, err) != 0)
        return -1;
    return plan_fold_processes(plan, fleet, err);
}

int session_load_fleet(struct session *session, struct error *err) {
    if (session_load_inventory(session, err) != 0) return -1;
    return session_fit_fleet(session, &session->fleet, err) == 0 ? selection_apply(session, err)
                                                                 : -1;
}

int session_load_live_fleet(struct session *session, bool recovers, struct error *err) {
    if (session_load_inventory(session, err) != 0) return -1;
    missing_hosts_recall(session, recovers);
    return session_fit_fleet(session, &session->fleet, err) == 0 ? selection_apply(session, err)
                                                                 : -1;
}

static const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static int add_personal_state_dir(struct text *out, struct error *err) {
    const char *state_home = environment("XDG_STATE_HOME");
    if (state_home && state_home[0] == '/') {
        text_add_format(out, "%s/relight", state_home);
        return 0;
    }
    const char *home = environment("HOME");
    const struct passwd *account = home ? NULL : getpwuid(getuid());
    if (!home && !account)
        return error_set(err, ERROR_INPUT, "give --state-dir, or set RELIGHT_STATE_DIR",
                         "there is no home folder to keep the lock and the journals in");
    text_add_format(out, "%s/.local/state/relight", home ? home : account->pw_dir);
    return 0;
}

static const char *shared_state_dir(const struct session *session) {
    const char *chosen = session->request->state_dir;
    if (!chosen) chosen = environment("RELIGHT_STATE_DIR");
    if (!chosen) chosen = session->plan->state_dir;
    struct stat status;
    if (!chosen && lstat(system_state_dir, &status) == 0) chosen = system_state_dir;
    return chosen;
}

bool session_has_own_state_dir(const struct session *session) { return !shared_state_dir(session); }

int session_state_dir(const struct session *session, struct text *out, struct error *err) {
    const char *chosen = shared_state_dir(session);
    if (!chosen) return add_personal_state_dir(out, err);
    text_add(out, chosen);
    return 0;
}

void session_close(struct session *session) {
    if (session->around.loop) {
        transport_close(session->around.caller);
        uv_run(session->around.loop, UV_RUN_NOWAIT);
    }
    free(session->selected);
    free(session->broken);
    free(session->assumed_down);
    fleet_free(&session->fleet);
    plan_free(session->plan);
    *session = (struct session){0};
}
