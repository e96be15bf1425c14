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

static uint16_t add_seats(uint16_t left, uint16_t right) {
    return (uint16_t)count_min((uint32_t)left + right, UINT16_MAX);
}

void server_view_add(struct server_view *sum, const struct server_view *part) {
    if (part->servers == 0) return;
    if (sum->servers == 0 || part->admin < sum->admin) {
        sum->admin = part->admin;
        sum->check = part->check;
    } else if (part->admin == sum->admin && part->check > sum->check) {
        sum->check = part->check;
    }
    sum->servers = add_seats(sum->servers, part->servers);
    sum->open_servers = add_seats(sum->open_servers, part->open_servers);
    sum->sessions = add_sessions(sum->sessions, part->sessions);
    sum->check_ms = count_max(sum->check_ms, part->check_ms);
    sum->check_failures += part->check_failures;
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
