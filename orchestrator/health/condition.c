#include "health/condition.h"

enum balancer_word balancer_word_of(const struct server_view *view, bool is_drained_by_us) {
    if (!view) return BALANCER_SAYS_NOTHING;
    if (view->check == CHECK_DOWN || (view->open_servers == 0 && !is_drained_by_us))
        return BALANCER_SAYS_DOWN;
    return view->check == CHECK_NONE ? BALANCER_SAYS_NOTHING : BALANCER_SAYS_UP;
}

enum health_state condition_judge(const struct testimony *testimony) {
    const bool is_down = testimony->balancer == BALANCER_SAYS_DOWN;
    if (testimony->probes == VERDICT_PASS) return HEALTH_GOOD;
    if (!testimony->keeps_failing) return HEALTH_SUSPECT;
    if (testimony->contact == CONTACT_NOT_TRIED) return HEALTH_DOUBT;
    if (testimony->contact == CONTACT_ANSWERED)
        return testimony->probes == VERDICT_FAIL || is_down ? HEALTH_BROKEN : HEALTH_DOUBT;
    if (testimony->balancer == BALANCER_SAYS_UP) return HEALTH_DOUBT;
    if (testimony->contact == CONTACT_REFUSED) return HEALTH_STOPPED;
    return is_down || testimony->peers_answer ? HEALTH_BROKEN : HEALTH_DOUBT;
}
