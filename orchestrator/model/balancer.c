#include "model/balancer.h"

static const struct key facts_keys[] = {
    {"check_interval", KEY_DURATION, offsetof(struct balancer_facts, check_interval_ms),
     KEY_POSITIVE, .help = "How often the balancer checks a host."},
    {"check_failures", KEY_COUNT, offsetof(struct balancer_facts, check_failures), KEY_POSITIVE,
     .help = "Failed checks in a row after which the balancer takes a host out."},
    {"panic_threshold", KEY_PERCENT, offsetof(struct balancer_facts, panic_percent),
     .help = "With fewer hosts healthy than this, the balancer sends traffic to every host. A "
             "floor under it is refused."},
};

const struct section balancer_facts_section = {
    .name = "balancer facts", .size = sizeof(struct balancer_facts), SECTION_KEYS(facts_keys)};

bool balancer_needs_host(const struct balancer_needs *needs, host_id host) {
    return host != NO_HOST && (!needs->selected || needs->selected[host]);
}

void findings_add_sole_server(struct findings *findings, struct place place, const char *server,
                              const char *kind, const char *backend) {
    findings_add(findings, FINDING_FAULT, "floor", place,
                 "%s is the only server of %s %s, whose clients would be turned away while it "
                 "restarts",
                 server, kind, backend);
    findings_advise(findings, "give it a second server or a backup, --exclude the host, or accept "
                              "the gap with --set pace.min_serving=0");
}

int64_t balancer_facts_notice_ms(const struct balancer_facts *facts) {
    double notice_ms = (double)facts->check_interval_ms * facts->check_failures;
    return notice_ms < (double)TIME_NEVER ? (int64_t)notice_ms : TIME_NEVER;
}

/* Sessions that one balancer can see outweigh another's ignorance: both mean "wait". */
static int32_t add_sessions(int32_t left, int32_t right) {
    int64_t known = (int64_t)(left > 0 ? left : 0) + (right > 0 ? right : 0);
    if (known > 0) return known < INT32_MAX ? (int32_t)known : INT32_MAX;
    return left == SESSIONS_UNKNOWN || right == SESSIONS_UNKNOWN ? SESSIONS_UNKNOWN : 0;
}

static uint16_t add_servers(uint16_t left, uint16_t right) {
    return (uint16_t)count_min((uint32_t)left + right, UINT16_MAX);
}

/* Servers in use speak for a host's traffic first, then idle backups, then those that are down. */
static int precedence(const struct server_view *view) {
    if (view->check == CHECK_DOWN) return 2;
    return view->is_idle_backup ? 1 : 0;
}

static void add_checks(struct server_view *sum, const struct server_view *part) {
    if (sum->servers == 0 || part->admin < sum->admin) {
        sum->admin = part->admin;
        sum->check = part->check;
        sum->down_servers = part->down_servers;
        sum->withheld_percent = part->withheld_percent;
        sum->is_idle_backup = part->is_idle_backup;
        return;
    }
    if (part->admin > sum->admin) return;
    sum->down_servers = add_servers(sum->down_servers, part->down_servers);
    int order = precedence(part) - precedence(sum);
    if (order < 0 || (order == 0 && part->withheld_percent > sum->withheld_percent)) {
        sum->withheld_percent = part->withheld_percent;
        sum->is_idle_backup = part->is_idle_backup;
    }
    if (sum->check == CHECK_DOWN || (part->check != CHECK_DOWN && part->check > sum->check)) {
        sum->check = part->check;
    }
}

void request_counts_add(struct request_counts *sum, struct request_counts part) {
    sum->is_known |= part.is_known;
    sum->total += part.total;
    sum->failed += part.failed;
}

void server_view_add(struct server_view *sum, const struct server_view *part) {
    if (part->servers == 0) return;
    add_checks(sum, part);
    sum->servers = add_servers(sum->servers, part->servers);
    sum->open_servers = add_servers(sum->open_servers, part->open_servers);
    sum->has_old_hold |= part->has_old_hold;
    sum->sessions = add_sessions(sum->sessions, part->sessions);
    sum->check_ms = count_max(sum->check_ms, part->check_ms);
    sum->check_failures += part->check_failures;
    request_counts_add(&sum->requests, part->requests);
}

void backend_places_add(struct backend_place *places, uint16_t *count,
                        struct backend_place server) {
    struct backend_place *place = places;
    while (place < places + *count && place->backend != server.backend) place++;
    if (place == places + *count) {
        if (*count == UINT16_MAX) return;
        ++*count;
        *place = server;
    } else if (place->is_backup && !server.is_backup) {
        *place = server;
    } else if (place->is_backup == server.is_backup) {
        uint32_t weight = (uint32_t)place->weight + server.weight;
        uint32_t carried = (uint32_t)place->weight * place->carried_percent +
                           (uint32_t)server.weight * server.carried_percent;
        place->carried_percent = (uint8_t)(carried / count_max(1, weight));
        place->weight = (uint16_t)count_min(weight, UINT16_MAX);
        place->is_down = place->is_down && server.is_down;
        place->is_closed = place->is_closed && server.is_closed;
    }
}

void server_view_keep_places(struct server_view *view, struct arena *arena) {
    if (view->place_count == 0) return;
    struct backend_place *kept = arena_new(arena, view->place_count, sizeof *kept);
    for (uint16_t i = 0; i < view->place_count; i++) kept[i] = view->places[i];
    view->places = kept;
}

static bool places_equal(const struct backend_place *left, const struct backend_place *right) {
    return left->backend == right->backend && left->weight == right->weight &&
           left->carried_percent == right->carried_percent && left->is_backup == right->is_backup &&
           left->is_down == right->is_down && left->is_closed == right->is_closed &&
           left->least_hosts == right->least_hosts;
}

bool server_view_equal(const struct server_view *left, const struct server_view *right) {
    if (left->place_count != right->place_count) return false;
    for (uint16_t i = 0; i < left->place_count; i++) {
        if (!places_equal(&left->places[i], &right->places[i])) return false;
    }
    return left->admin == right->admin && left->check == right->check &&
           left->servers == right->servers && left->open_servers == right->open_servers &&
           left->down_servers == right->down_servers &&
           left->withheld_percent == right->withheld_percent &&
           left->is_idle_backup == right->is_idle_backup &&
           left->has_old_hold == right->has_old_hold && left->sessions == right->sessions &&
           left->check_ms == right->check_ms && left->check_failures == right->check_failures &&
           left->requests.is_known == right->requests.is_known &&
           left->requests.total == right->requests.total &&
           left->requests.failed == right->requests.failed;
}

uint32_t weight_scale(uint32_t weight, uint32_t percent) {
    if (weight == 0 || percent >= 100) return weight;
    return count_max(1, (uint32_t)(((uint64_t)weight * percent + 50) / 100));
}

void server_view_discount(struct server_view *view, uint32_t spare_servers) {
    if (view->open_servers == 0) return;
    view->servers -=
        (uint16_t)count_min(spare_servers, (uint32_t)view->servers - view->open_servers);
}

void cell_traffic_add(struct cell_traffic *sum, const struct cell_traffic *part) {
    sum->requests += part->requests;
    sum->errors += part->errors;
    if (part->share_percent == SHARE_UNKNOWN) return;
    if (sum->share_percent < 0 ||
        (part->share_percent >= 0 && part->share_percent < sum->share_percent)) {
        sum->share_percent = part->share_percent;
    }
}
