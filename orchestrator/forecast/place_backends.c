/* place_backends.c: gives a forecast's model the balancer's backends, weights and backups. */
#include <stdlib.h>
#include <string.h>

#include "forecast/forecast_model.h"

/* Of those that one cell has. BACKENDS_MAX when it has too many. */
static unsigned find_slot(struct arena *arena, struct backend_place *slots,
                          const struct backend_place *place) {
    unsigned slot = 0;
    while (slot < BACKENDS_MAX && slots[slot].name && slots[slot].backend != place->backend) slot++;
    if (slot < BACKENDS_MAX && !slots[slot].name) {
        slots[slot] = *place;
        slots[slot].name = arena_text(arena, place->name);
    }
    return slot;
}

/* Returns false for a host whose part differs between its backends, as by a role. */
static bool place_host(struct arena *arena, struct backend_place *slots,
                       const struct server_view *view, struct host_model *host) {
    const struct backend_place *first = &view->places[0];
    host->weight = (uint16_t)count_min(first->weight, WEIGHT_MAX);
    host->is_backup = first->is_backup;
    for (uint16_t index = 0; index < view->place_count; index++) {
        const struct backend_place *place = &view->places[index];
        const unsigned slot = find_slot(arena, slots, place);
        if (slot == BACKENDS_MAX || place->is_backup != first->is_backup ||
            place->is_down != first->is_down)
            return false;
        host->backends |= (uint8_t)BIT(slot);
    }
    return true;
}

void forecast_model_place_backends(struct forecast_model *assumed,
                                   const struct server_view *views) {
    const struct fleet *fleet = assumed->setup->fleet;
    for (host_id id = 0; id < fleet->host_count; id++) {
        if (views[id].place_count == 0) return;
    }
    struct backend_place *slots =
        arena_new(&assumed->arena, (size_t)fleet->cell_count * BACKENDS_MAX, sizeof *slots);
    struct host_model *hosts = memory_new(fleet->host_count, sizeof *hosts);
    bool fits = true;
    for (host_id id = 0; id < fleet->host_count && fits; id++) {
        hosts[id] = assumed->hosts[id];
        fits = place_host(&assumed->arena, &slots[(size_t)fleet->hosts[id].cell * BACKENDS_MAX],
                          &views[id], &hosts[id]);
    }
    if (fits) {
        memcpy(assumed->hosts, hosts, fleet->host_count * sizeof *hosts);
        assumed->model.balancer.shows_backends = true;
        assumed->model.balancer.backends = slots;
    } else {
        forecast_model_assume(assumed, "each cell is one backend; the run also keeps the floors of "
                                       "the others, and so may be slower");
    }
    free(hosts);
}
