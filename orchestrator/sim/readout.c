#include "sim/readout.h"

#include <math.h>

#include "sim/clients.h"
#include "sim/load.h"
#include "sim/process.h"
#include "sim/replicas.h"

enum { SPIKES_A_SOAK = 7, SPIKE_SLOWNESS = 7 };

static double spike_slowness(const struct world *world) {
    if (world->model->spike_fraction <= 0) return 1;
    const int64_t moment = world->now_ms * SPIKES_A_SOAK / ms_max(1, world->settings->pace.soak_ms);
    struct random random = {world->model->seed << 32 ^ (uint64_t)moment};
    return random_unit(&random) < world->model->spike_fraction ? SPIKE_SLOWNESS : 1;
}

double readout_answer_ms(struct world *world, const struct world_host *host) {
    return world->model->probe_ms * spike_slowness(world) * load_slowness(world, host) *
           noise_draw(world->model->probe_noise, &world->random);
}

static void read_nothing(struct host_look *look, unsigned parts, enum contact contact) {
    const char *problem = contact == CONTACT_REFUSED ? "connection refused" : "no answer in time";
    look->probes.verdict = contact == CONTACT_REFUSED ? VERDICT_FAIL : VERDICT_UNKNOWN;
    look->probes.contact = contact;
    look->probes.problem = look->identity.problem = look->map.problem = problem;
    if (parts & LOOK_IDENTITY) look->identity.verdict = VERDICT_UNKNOWN;
    if (parts & LOOK_MAP_ANYWAY) look->map.verdict = VERDICT_UNKNOWN;
    for (enum resource resource = 0; resource < RESOURCE_COUNT && (parts & LOOK_HEADROOM);
         resource++)
        look->resources[resource] =
            (struct resource_use){.verdict = VERDICT_UNKNOWN, .problem = problem};
}

static bool waits_for_quorum(const struct world *world, const struct world_host *host) {
    return world->model->hangs_without_quorum && host->cell->running < world->model->quorum &&
           host->lie == LIE_NONE;
}

/* A look that holds nothing but probes that hang gets no answer at all. */
static bool keeps_silent(const struct world *world, const struct world_host *host, unsigned parts) {
    if (host->ailment == AILMENT_UNREACHABLE || host->ailment == AILMENT_DEAD ||
        world_has_fault(world, FAULT_PARTITION))
        return true;
    const bool asks_more = world->settings->has_identity && (parts & LOOK_IDENTITY);
    return host->phase != PROCESS_DOWN &&
           (host->ailment == AILMENT_HUNG || host->ailment == AILMENT_HANGS_GREEN ||
            (waits_for_quorum(world, host) && !asks_more));
}

static void read_probes(struct world *world, const struct world_host *host,
                        struct host_look *look) {
    look->probes.verdict = process_passes_probes(world, host) ? VERDICT_PASS : VERDICT_FAIL;
    look->probes.latency_ms = readout_answer_ms(world, host);
    if (look->probes.verdict == VERDICT_PASS) return;
    look->probes.problem = host->is_overloaded ? "503, too busy" : "503, not ready";
    look->symptoms.pleads_load = host->is_overloaded;
    if (host->lie == LIE_TURNS_AWAY) {
        look->probes.was_turned_away = true;
        look->probes.problem = "401, unauthorized";
    } else if (waits_for_quorum(world, host)) {
        look->symptoms.timed_out = true;
        look->probes.latency_ms = (double)world->model->network.timeout_ms;
        look->probes.problem = "no answer in time";
    }
}

static void read_map(const struct world *world, const struct world_host *host,
                     struct host_look *look) {
    const uint32_t listed = world->running + (world->model->lists_stopped ? world->awaited : 0);
    uint32_t held = (uint32_t)(process_progress(world, host) * world->running);
    if (host->phase == PROCESS_BUILDING) held = count_min(held, world->running - 1);
    look->map.progress = look->map.held = held;
    look->map.extra = host->ailment == AILMENT_WRONG_MAP && held > 0;
    look->map.missing = listed - held + look->map.extra;
    look->map.verdict = process_has_right_map(world, host) ? VERDICT_PASS : VERDICT_FAIL;
    if (look->map.verdict == VERDICT_FAIL)
        look->map.problem = look->map.extra ? "its map has wrong members" : "its map lacks members";
}

static struct resource_use read_resource(const struct world *world, const struct world_host *host,
                                         enum resource resource) {
    const double limit = world->model->resources[resource].limit;
    if (!world->settings->watches[resource]) return (struct resource_use){0};
    if (new_process_has(host, QUIRK_HIDES_HEADROOM) || has_quirk(host, QUIRK_LACKS_METRICS))
        return (struct resource_use){.verdict = VERDICT_UNKNOWN, .problem = "it reads NaN"};
    const double used = process_use(world, host, resource);
    const double taken = used + process_use_by_neighbours(world, host, resource);
    const bool is_shared = world->model->resources[resource].is_per_machine;
    return (struct resource_use){.verdict = VERDICT_PASS,
                                 .pool = is_shared ? host->first_on_machine->id + 1 : 0,
                                 .used = used,
                                 .room = limit > 0 ? fmax(0, limit - taken) : INFINITY,
                                 .limit = limit > 0 ? limit : INFINITY};
}

static void read_answers(struct world *world, struct world_host *host, unsigned parts,
                         struct host_look *look) {
    const bool hides_identity = has_quirk(host, QUIRK_HIDES_IDENTITY) && host->calls > 0;
    if (parts & LOOK_IDENTITY) {
        look->identity.verdict = hides_identity ? VERDICT_UNKNOWN : VERDICT_PASS;
        look->identity.problem = hides_identity ? "its identity is an error page" : NULL;
    }
    if ((parts & LOOK_MAP_ANYWAY) || ((parts & LOOK_MAP) && look->probes.verdict != VERDICT_FAIL))
        read_map(world, host, look);
    for (enum resource resource = 0; resource < RESOURCE_COUNT && (parts & LOOK_HEADROOM);
         resource++)
        look->resources[resource] = read_resource(world, host, resource);
    if ((parts & LOOK_REQUESTS) && world->settings->has_request_counts)
        look->requests = clients_since(world, host, &host->clients.at_boot);
}

static struct test_result test_of(bool is_asked, bool is_known, bool holds, const char *problem) {
    if (!is_asked) return (struct test_result){0};
    if (!is_known) return (struct test_result){VERDICT_UNKNOWN, "no answer"};
    return (struct test_result){holds ? VERDICT_PASS : VERDICT_FAIL, holds ? NULL : problem};
}

static void read_member(const struct world *world, const struct world_host *host, unsigned parts,
                        bool is_silent, struct member_look *look) {
    const struct cluster_settings *cluster = &world->settings->cluster;
    const bool answers = !is_silent && host->phase != PROCESS_DOWN, is_asked = parts & LOOK_MEMBER;
    const bool leads = (replicas_leads(host) || member_has(host, MEMBER_CLAIMS_LEAD)) &&
                       !member_has(host, MEMBER_DENIES_LEAD);
    /* A plan that promotes has to read a stopped member's groups too. */
    const bool can_list = cluster->promote_ms > 0 ? !is_silent : answers;
    const bool lists =
        !cluster->reads_groups || (can_list && !member_has(host, MEMBER_HIDES_GROUPS));
    look->in_sync = test_of(is_asked && cluster->has_sync_test, answers,
                            host->member.is_up && replicas_are_in_sync(host), "it is behind");
    look->leads = test_of(is_asked && cluster->has_leader,
                          answers && !member_has(host, MEMBER_HIDES_ROLE), leads, "it follows");
    look->has_groups = test_of(is_asked, lists, true, NULL);
    if (is_asked && lists) look->groups = host->member.groups;
    look->consent = test_of((parts & LOOK_CONSENT) && cluster->asks_consent, answers,
                            !member_has(host, MEMBER_LACKS_CONSENT), "the cluster says no");
    look->health = test_of((parts & LOOK_CONSENT) && cluster->has_health_test, answers,
                           !member_has(host, MEMBER_LACKS_CONSENT), "the cluster is unwell");
    look->has_position = test_of(
        parts & LOOK_POSITION, !is_silent && !member_has(host, MEMBER_HIDES_POSITION), true, NULL);
    if (look->has_position.verdict == VERDICT_PASS && host->member.replica_count > 0)
        look->position = (long double)replicas_writes(world, host->member.replicas[0]);
}

static void read_progress(const struct world *world, const struct world_host *host, bool is_silent,
                          struct host_look *look) {
    const bool is_catching_up = host->member.is_up && !replicas_are_in_sync(host) &&
                                heap_holds(&world->cluster.catch_up_timers, host->id);
    look->progress.verdict =
        is_silent || host->phase == PROCESS_DOWN ? VERDICT_UNKNOWN : VERDICT_PASS;
    if (host->phase == PROCESS_BUILDING || is_catching_up)
        look->progress.mark = (uint64_t)world->now_ms;
}

int64_t readout_host(struct world *world, const struct action *action, bool is_lost,
                     struct host_readout *readout) {
    struct world_host *host = &world->hosts[action->ticket.host];
    const uint32_t probes = world->settings->probe_count;
    const bool is_waived = probes > 0 && action->look.waived_probes == UINT32_MAX >> (32 - probes);
    const bool is_silent = is_lost || keeps_silent(world, host, action->look.parts);
    struct host_look *look = &readout->look;
    *readout = (struct host_readout){.boot = host->boot};
    if (is_silent || host->phase == PROCESS_DOWN) {
        read_nothing(look, action->look.parts, is_silent ? CONTACT_SILENT : CONTACT_REFUSED);
    } else {
        if (!is_waived) read_probes(world, host, look);
        read_answers(world, host, action->look.parts, look);
    }
    if (world->settings->cluster.is_present)
        read_member(world, host, action->look.parts, is_silent, &look->member);
    if (action->look.parts & LOOK_PROGRESS) read_progress(world, host, is_silent, look);
    if (action->look.parts & LOOK_EVIDENCE) look->evidence = look->probes.problem;
    if (is_waived) {
        look->probes.verdict = VERDICT_UNREAD;
        look->probes.contact = CONTACT_NOT_TRIED;
    }
    const struct network_model *network = &world->model->network;
    if (is_silent) return network->silence_ms > 0 ? network->silence_ms : network->timeout_ms;
    return (int64_t)fmin(look->probes.latency_ms, (double)network->timeout_ms);
}

const struct host_look *readout_look(struct host_readout *readout,
                                     char identity[static IDENTITY_BYTES]) {
    /* Formatted by hand: this is the simulator's innermost loop. */
    char *digit = &identity[IDENTITY_BYTES - 1];
    *digit = '\0';
    for (uint32_t rest = readout->boot + 1; rest > 0; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    readout->look.identity.value = readout->look.identity.verdict == VERDICT_PASS ? digit : NULL;
    return &readout->look;
}
