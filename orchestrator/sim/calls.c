#include "sim/calls.h"

#include <math.h>

#include "sim/load.h"
#include "sim/process.h"
#include "sim/replicas.h"
#include "sim/servers.h"

static const char TIMED_OUT[] = "no answer in time";

static bool happens(struct world *world, double chance) {
    const int64_t calm_after_ms = world->model->network.calm_after_ms;
    const bool is_calm = calm_after_ms > 0 && world->now_ms >= world->start_ms + calm_after_ms;
    return chance > 0 && !is_calm && random_unit(&world->random) < chance;
}

static int64_t round_trip_ms(struct world *world) {
    const struct network_model *network = &world->model->network;
    if (happens(world, network->late))
        return (int64_t)(random_unit(&world->random) * (double)network->timeout_ms);
    return ms_min(spread_draw_ms(&world->model->call, &world->random), network->timeout_ms);
}

void calls_send(struct switchboard *board, const struct action *action) {
    struct world *world = board->world;
    const struct network_model *network = &world->model->network;
    struct pending_call pending_call = {.controller = board->controller,
                                        .ticket = action->ticket,
                                        .is_lost = happens(world, network->lost)};
    const int64_t trip_ms = round_trip_ms(world);
    pending_call.reply_ms = world->now_ms + (pending_call.is_lost ? network->timeout_ms : trip_ms);
    if (action->ticket.kind == ACTION_LOOK) {
        /* Read at once and answered later, so that a look is as stale as it can be. */
        const int64_t took_ms =
            readout_host(world, action, pending_call.is_lost, &pending_call.readout);
        pending_call.stage = STAGE_REPLIES;
        schedule_add(&board->schedule, ms_max(pending_call.reply_ms, world->now_ms + took_ms),
                     &pending_call);
        return;
    }
    if (action->ticket.kind == ACTION_RESTART) pending_call.change.founds = action->restart.founds;
    if (action->ticket.kind == ACTION_SET_SHARE) pending_call.change.amount = action->share_percent;
    if (action->ticket.kind == ACTION_SET_SERVER) {
        pending_call.change.want = action->server.want;
        pending_call.change.serial = ++board->orders;
        pending_call.change.amount = balancer_reader_weight(
            &world->hosts[action->ticket.host], action->server.memo, action->server.weight_percent);
    }
    const int64_t way_ms = ms_min(trip_ms, world->model->call.median_ms) / 2;
    schedule_add(&board->schedule, world->now_ms + way_ms, &pending_call);
}

static void conclude(struct pending_call *pending_call, enum outcome outcome, const char *problem) {
    pending_call->change.outcome = outcome;
    pending_call->problem = problem;
}

/* A lost change is as likely to have been lost on its way back. */
static bool gets_through(struct world *world, struct pending_call *pending_call) {
    if (!pending_call->is_lost) return true;
    conclude(pending_call, OUTCOME_UNKNOWN, TIMED_OUT);
    return random_below(&world->random, 2) == 0;
}

static void land_order(struct world *world, const struct pending_call *pending_call) {
    struct world_host *host = &world->hosts[pending_call->ticket.host];
    if (pending_call->change.serial < host->server.order_serial) return;
    host->server.order_serial = pending_call->change.serial;
    server_obey(world, host, pending_call->change.want, (uint16_t)pending_call->change.amount);
}

static void order_balancer(struct switchboard *board, struct pending_call *pending_call) {
    struct world *world = board->world;
    const bool is_share = pending_call->ticket.kind == ACTION_SET_SHARE;
    if (world_has_fault(world, FAULT_BALANCER_OUTAGE)) {
        conclude(pending_call, OUTCOME_NOT_RUN, "the balancer refuses connections");
    } else if (!is_share && pending_call->change.want == WANT_SERVE &&
               has_quirk(&world->hosts[pending_call->ticket.host], QUIRK_CANNOT_RETURN)) {
        conclude(pending_call, OUTCOME_FAILED, "the balancer said no");
    } else if (!gets_through(world, pending_call)) {
        return;
    } else if (is_share) {
        world->cells[pending_call->ticket.cell].share_percent = pending_call->change.amount;
    } else if (world->model->balancer.lag_ms == 0) {
        land_order(world, pending_call);
    } else {
        pending_call->stage = STAGE_LANDS;
        /* A balancer that can tell its states apart is read back before the order counts as made.
         */
        if (world->settings->balancer.has_hold)
            pending_call->reply_ms += world->model->balancer.lag_ms + 1;
        schedule_add(&board->schedule, world->now_ms + world->model->balancer.lag_ms, pending_call);
    }
}

static bool host_obeys(struct world *world, struct world_host *host,
                       struct pending_call *pending_call) {
    host->calls++;
    if (host->ailment == AILMENT_DEAD)
        pending_call->reply_ms = world->now_ms + world->model->network.timeout_ms;
    if (has_quirk(host, QUIRK_REFUSES_CALL) || host->ailment == AILMENT_UNREACHABLE ||
        host->ailment == AILMENT_DEAD || world_has_fault(world, FAULT_PARTITION)) {
        conclude(pending_call, OUTCOME_NOT_RUN, "no way to the host");
        return false;
    }
    if (has_quirk(host, QUIRK_FAILS_CALL)) {
        conclude(pending_call, OUTCOME_FAILED, "exit 1");
        return false;
    }
    const bool is_dropped = has_quirk(host, QUIRK_DROPS_FIRST_CALL) && host->calls == 1;
    if (is_dropped || has_quirk(host, QUIRK_LOSES_REPLY))
        conclude(pending_call, OUTCOME_UNKNOWN, "exit 255");
    return gets_through(world, pending_call) && !is_dropped &&
           !has_quirk(host, QUIRK_FAKES_RESTART);
}

/* Returns how long it will be down. */
static int64_t restart_process(struct world *world, struct world_host *host) {
    if (host->ailment == AILMENT_DEAD) return 0;
    const int64_t down_ms = spread_draw_ms(&world->model->restart, &world->random);
    host->restarts++;
    world->restarts++;
    process_end(world, host, world->now_ms + down_ms);
    return down_ms;
}

static void call_host(struct switchboard *board, struct pending_call *pending_call) {
    struct world *world = board->world;
    struct world_host *host = &world->hosts[pending_call->ticket.host];
    const int64_t timeout_ms = world->now_ms + world->settings->restart_timeout_ms;
    const bool obeys = host_obeys(world, host, pending_call);
    const int64_t lost_writes = world->cluster.lost_writes;
    if (obeys && pending_call->change.founds) replicas_found(world, host);
    if (obeys && pending_call->ticket.kind == ACTION_STOP) {
        process_retire(world, host);
    } else if (obeys && has_quirk(host, QUIRK_RESTARTS_LATE)) {
        conclude(pending_call, OUTCOME_UNKNOWN, "504, gateway timeout");
        pending_call->stage = STAGE_LANDS;
        schedule_add(&board->schedule, world->now_ms + world->model->late_call_ms, pending_call);
    } else if (obeys) {
        const int64_t down_ms = restart_process(world, host);
        if (pending_call->change.outcome == OUTCOME_OK) pending_call->reply_ms += down_ms;
    }
    world->cluster.lost_to_calls += world->cluster.lost_writes - lost_writes;
    if (pending_call->reply_ms <= timeout_ms) return;
    pending_call->reply_ms = timeout_ms;
    conclude(pending_call, OUTCOME_UNKNOWN, TIMED_OUT);
}

static void hand_over(struct world *world, struct pending_call *pending_call) {
    struct world_host *host = &world->hosts[pending_call->ticket.host];
    if (world_has_fault(world, FAULT_PARTITION)) {
        conclude(pending_call, OUTCOME_NOT_RUN, "no way to the host");
    } else if (gets_through(world, pending_call) && !member_has(host, MEMBER_IGNORES_HANDOVER)) {
        replicas_hand_over(world, host, &world->hosts[pending_call->ticket.index]);
    }
}

static void run_hook(struct world *world, struct pending_call *pending_call) {
    pending_call->reply_ms +=
        spread_draw_ms(&world->model->hooks[pending_call->ticket.index], &world->random);
    if (world->model->failing_hooks & BIT(pending_call->ticket.index)) {
        conclude(pending_call, OUTCOME_FAILED, "exit 1");
    } else if (pending_call->ticket.index == HOOK_HOST_FAILED && world->model->rolls_back) {
        struct world_host *host = &world->hosts[pending_call->ticket.host];
        if (host->ailment == AILMENT_DEAD || host->phase == PROCESS_DOWN) return;
        host->quirks &= ~(BIT(QUIRK_BAD_BUILD) | BIT(QUIRK_STAYS_BROKEN));
        process_crash(world, host, pending_call->reply_ms);
    }
}

static void read_service(const struct world *world, struct pending_call *pending_call,
                         enum fault_kind outage) {
    const bool is_away = pending_call->is_lost || world_has_fault(world, outage);
    pending_call->verdict = is_away ? VERDICT_UNKNOWN : VERDICT_PASS;
    pending_call->problem = is_away ? TIMED_OUT : NULL;
}

static void read_guard(struct world *world, struct pending_call *pending_call) {
    const double limit = world->settings->guards[pending_call->ticket.index].limit;
    read_service(world, pending_call, FAULT_GUARD_UNKNOWN);
    if (pending_call->verdict != VERDICT_PASS) return;
    const bool fails = world_has_fault(world, FAULT_GUARD_FAILS);
    if (limit > 0) {
        pending_call->pressure = limit * (fails ? 2 : load_pressure(world));
    } else if (fails) {
        pending_call->verdict = VERDICT_FAIL;
        pending_call->problem = "it is over its maximum";
    }
}

void calls_arrive(struct switchboard *board, struct pending_call *pending_call) {
    struct world *world = board->world;
    if (pending_call->stage == STAGE_LANDS) {
        if (pending_call->ticket.kind == ACTION_RESTART) {
            (void)restart_process(world, &world->hosts[pending_call->ticket.host]);
        } else {
            land_order(world, pending_call);
        }
        return;
    }
    switch (pending_call->ticket.kind) {
    case ACTION_READ_BALANCER:
        read_service(world, pending_call, FAULT_BALANCER_OUTAGE);
        if (pending_call->verdict == VERDICT_PASS && pending_call->controller == board->controller)
            balancer_reader_read(&board->reader, world);
        break;
    case ACTION_READ_AUTHORITY: read_service(world, pending_call, FAULT_AUTHORITY_OUTAGE); break;
    case ACTION_READ_GUARD: read_guard(world, pending_call); break;
    case ACTION_READ_ERRORS:
        read_service(world, pending_call, FAULT_GUARD_UNKNOWN);
        pending_call->error_percent =
            pending_call->problem ? NAN
                                  : 100 * world->cells[pending_call->ticket.cell].error_fraction;
        break;
    case ACTION_SET_SERVER:
    case ACTION_SET_SHARE: order_balancer(board, pending_call); break;
    case ACTION_READ_SETTING: break;
    case ACTION_SUSPEND:
    case ACTION_RESTORE: (void)gets_through(world, pending_call); break;
    case ACTION_HANDOVER: hand_over(world, pending_call); break;
    case ACTION_PROMOTE:
        if (gets_through(world, pending_call))
            replicas_promote(world, &world->hosts[pending_call->ticket.index]);
        break;
    case ACTION_HOOK: run_hook(world, pending_call); break;
    default: call_host(board, pending_call); break;
    }
    pending_call->stage = STAGE_REPLIES;
    schedule_add(&board->schedule, pending_call->reply_ms, pending_call);
}

static void add_balancer_reading(const struct balancer_reader *reader, struct event *event) {
    event->balancer.ok = true;
    event->balancer.reloaded = reader->has_reloaded;
    event->balancer.changes = reader->changes;
    event->balancer.change_count = reader->change_count;
    event->balancer.traffic = reader->traffic;
}

struct event calls_reply(struct switchboard *board, struct pending_call *pending_call) {
    struct event event = {.now_ms = board->world->now_ms,
                          .ticket = pending_call->ticket,
                          .problem = pending_call->problem};
    switch (pending_call->ticket.kind) {
    case ACTION_LOOK:
        event.kind = EVENT_LOOKED;
        event.look = readout_look(&pending_call->readout, board->identity);
        break;
    case ACTION_READ_BALANCER:
        event.kind = EVENT_BALANCER_READ;
        event.balancer.ok = false;
        if (pending_call->verdict == VERDICT_PASS) add_balancer_reading(&board->reader, &event);
        break;
    case ACTION_READ_AUTHORITY:
    case ACTION_READ_GUARD:
        event.kind = pending_call->ticket.kind == ACTION_READ_GUARD ? EVENT_GUARD_READ
                                                                    : EVENT_AUTHORITY_READ;
        event.verdict = pending_call->verdict;
        event.pressure = pending_call->pressure;
        break;
    case ACTION_READ_ERRORS:
        event.kind = EVENT_ERRORS_READ;
        event.error_percent = pending_call->error_percent;
        break;
    case ACTION_READ_SETTING:
        event.kind = EVENT_SETTING_READ;
        event.setting = "on";
        break;
    default:
        event.kind = EVENT_CHANGED;
        event.outcome = pending_call->change.outcome;
        break;
    }
    return event;
}
