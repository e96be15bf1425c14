#include "sim/faults.h"

#include "base/text.h"
#include "sim/process.h"
#include "sim/replicas.h"
#include "sim/servers.h"

static void strike(struct world *world, struct world_host *host, const struct fault *fault) {
    if (fault->kind == FAULT_CRASH || fault->ailment == AILMENT_STOPPED) {
        process_crash(world, host,
                      fault->duration_ms > 0 ? world->now_ms + fault->duration_ms : TIME_NEVER);
    } else if (fault->ailment == AILMENT_DEAD) {
        for (host_id id = 0; id < world->host_count; id++) {
            struct world_host *other = &world->hosts[id];
            if (other == host || (host->machine && text_equal(other->machine, host->machine)))
                process_lose_machine(world, other);
        }
    } else if (host->phase != PROCESS_DOWN) {
        host->ailment = fault->ailment;
        world_refresh(world, host);
    }
}

static void set_lie(struct world *world, struct world_host *host, enum lie lie) {
    host->lie = lie;
    host->lied_ms = world->now_ms;
    world_refresh(world, host);
}

static void count_outage(struct world *world, const struct fault *fault, int change) {
    if (world->outages == 0) world->outage_began_ms = world->now_ms;
    world->outages += (uint32_t)change;
    for (enum watcher watcher = 0; watcher < WATCHER_COUNT; watcher++) {
        if (fault->seen_by & BIT(watcher)) world->outages_seen[watcher] += (uint32_t)change;
    }
    world_refresh_all(world);
}

bool fault_begin(struct world *world, const struct fault *fault) {
    struct world_host *host = &world->hosts[fault->host];
    const int64_t end_ms = world->now_ms + fault->duration_ms;
    switch (fault->kind) {
    case FAULT_CRASH:
    case FAULT_AILMENT: strike(world, host, fault); return false;
    case FAULT_RELOAD: servers_reload(world); return false;
    case FAULT_MOVE_SLOT: server_move_slot(world, host); return false;
    case FAULT_ELECT: replicas_elect(world, host); return false;
    case FAULT_LAG:
        replicas_lag(world, host, fault->duration_ms > 0 ? end_ms : TIME_NEVER);
        return false;
    case FAULT_ERRORS: host->cell->errors_until_ms = end_ms; return false;
    case FAULT_TAKE_OUT: server_set_foreign(world, host, true); break;
    case FAULT_LIE: set_lie(world, host, fault->lie); break;
    case FAULT_DEPENDENCY: count_outage(world, fault, 1); break;
    default:
        world->fault_until_ms[fault->kind] = ms_max(world->fault_until_ms[fault->kind], end_ms);
        return false;
    }
    return fault->duration_ms > 0;
}

void fault_end(struct world *world, const struct fault *fault) {
    struct world_host *host = &world->hosts[fault->host];
    if (fault->kind == FAULT_TAKE_OUT) server_set_foreign(world, host, false);
    if (fault->kind == FAULT_LIE) set_lie(world, host, LIE_NONE);
    if (fault->kind == FAULT_DEPENDENCY) count_outage(world, fault, -1);
}
