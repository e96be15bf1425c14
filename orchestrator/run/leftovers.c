#include "run/leftovers.h"

#include <string.h>

#include "adapters/table.h"
#include "adapters/transport/transport.h"
#include "live/loop.h"
#include "live/reads/balancers.h"
#include "report/standing.h"

struct reading_wait {
    struct leftovers *leftovers;
    struct balancers *balancers;
    bool is_done;
};

static void *copy_of(struct arena *arena, const void *items, size_t count, size_t size) {
    return memcpy(arena_new(arena, count, size), items, count * size);
}

static void take_views(struct leftovers *leftovers, const struct server_view *views,
                       bool is_secondhand) {
    struct progress *progress = &leftovers->progress;
    const char **back =
        (const char **)arena_new(&leftovers->arena, progress->host_count, sizeof *back);
    leftovers->back_in_service.items = back;
    progress->hosts =
        copy_of(&leftovers->arena, progress->hosts, progress->host_count, sizeof *progress->hosts);
    for (host_id host = 0; host < progress->host_count; host++) {
        const struct server_view *view = &views[host];
        if (!progress_host_is(progress, host, GROUP_OUT_OF_SERVICE) || view->open_servers == 0 ||
            (is_secondhand && view->check != CHECK_UP))
            continue;
        if (progress->hosts[host].absence != ABSENCE_FOREIGN)
            back[leftovers->back_in_service.count++] =
                progress->header->setup.fleet->hosts[host].name;
        progress->hosts[host].absence = ABSENCE_NONE;
    }
}

static void take_shares(struct leftovers *leftovers, const struct cell_traffic *traffic) {
    struct progress *progress = &leftovers->progress;
    uint32_t count = progress->header->setup.fleet->cell_count;
    progress->cells = copy_of(&leftovers->arena, progress->cells, count, sizeof *progress->cells);
    for (cell_id cell = 0; cell < count; cell++) {
        if (traffic[cell].share_percent >= 0)
            progress->cells[cell].share_percent = (uint32_t)traffic[cell].share_percent;
    }
}

static void on_read(void *context, const struct balancers_reading *reading) {
    struct reading_wait *wait = context;
    struct leftovers *leftovers = wait->leftovers;
    const struct balancer_snapshot *snapshot = &reading->snapshot;
    wait->is_done = true;
    if (snapshot->problem) {
        leftovers->problem = arena_text(&leftovers->arena, snapshot->problem);
        return;
    }
    take_views(leftovers, snapshot->views, balancers_traits(wait->balancers).is_secondhand);
    if (snapshot->traffic) take_shares(leftovers, snapshot->traffic);
}

static int read_balancers(struct leftovers *leftovers, const struct session *session,
                          const struct plan *plan, struct error *err) {
    struct reading_wait wait = {.leftovers = leftovers};
    struct adapter_context around = session->around;
    around.caller = transport_open(around.loop, &plan->ssh, plan->folder);
    around.fleet = leftovers->progress.header->setup.fleet;
    around.vars = plan->vars;
    around.inventory = plan->hosts.source;
    int status = balancers_open(plan, &around, &wait.balancers, err);
    if (status == 0 && balancers_traits(wait.balancers).is_present) {
        balancers_read(wait.balancers, on_read, &wait);
        loop_run_until(around.loop, &wait.is_done);
    }
    balancers_close(wait.balancers);
    transport_close(around.caller);
    return status;
}

/* The run's own --set may be what names its balancer. */
static struct text_list all_overrides(struct arena *arena, struct text_list past,
                                      struct text_list own) {
    const char **items = (const char **)arena_new(arena, past.count + own.count, sizeof *items);
    for (size_t i = 0; i < past.count + own.count; i++)
        items[i] = i < past.count ? past.items[i] : own.items[i - past.count];
    return (struct text_list){items, past.count + own.count};
}

void leftovers_read(struct leftovers *leftovers, const struct session *session,
                    const struct progress *progress) {
    *leftovers = (struct leftovers){.progress = *progress};
    if (progress_fold_group(progress, GROUP_OUT_OF_SERVICE, NULL) == 0 &&
        standing_of(progress).least_share_percent == 100)
        return;
    const struct run_request *request = session->request;
    struct text_list overrides = all_overrides(
        &leftovers->arena, progress->header->controller.overrides, request->overrides);
    struct plan *plan = NULL;
    struct error err;
    if (plan_load(request->plan_path, overrides, adapters_all(), &plan, &err) != 0 ||
        read_balancers(leftovers, session, plan, &err) != 0)
        leftovers->problem = arena_text(&leftovers->arena, err.cause);
    plan_free(plan);
}

void leftovers_free(struct leftovers *leftovers) { arena_free(&leftovers->arena); }
