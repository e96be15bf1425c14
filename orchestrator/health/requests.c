#include "health/requests.h"

#include <math.h>

enum { RECENT_REQUESTS = 2 * TELLING_REQUESTS, TELLING_FAILURES = 5, SHARED_FAILURES = 2 };
/* The logarithm of the odds against chance. */
static const double SURE = 14, LIKELY = 3;
static const double MOSTLY = 0.5, FEW = 0.1;

struct requests requests_between(struct request_counts before, struct request_counts after) {
    if (!before.is_known || !after.is_known) return (struct requests){0};
    if (after.total < before.total || after.failed < before.failed)
        before = (struct request_counts){0};
    const double total = (double)(after.total - before.total),
                 failed = (double)(after.failed - before.failed);
    /* A balancer counts a request as it begins, and its failure later. */
    return (struct requests){total, failed};
}

void requests_add_recent(struct requests *recent, struct requests more) {
    recent->total += more.total;
    recent->failed += more.failed;
    if (recent->total <= RECENT_REQUESTS) return;
    recent->failed *= RECENT_REQUESTS / recent->total;
    recent->total = RECENT_REQUESTS;
}

bool requests_mostly_fail(struct requests recent) {
    return recent.failed >= TELLING_FAILURES && recent.failed >= MOSTLY * recent.total;
}

bool requests_mostly_pass(struct requests recent) {
    return recent.total >= TELLING_REQUESTS && recent.failed <= FEW * recent.total;
}

/* On the high side of what the counts could have come from; NaN with too few. */
static double likely_at_most(struct requests requests) {
    if (requests.total < TELLING_REQUESTS) return NAN;
    return (requests.failed + 3 + 2 * sqrt(requests.failed)) / (requests.total + 3);
}

/* A small sample that agrees with a large one must not blur it. */
static double usual_share(struct requests one, struct requests other) {
    const struct requests small = one.total < other.total ? one : other;
    const struct requests large = one.total < other.total ? other : one;
    const double share = likely_at_most(large), expected = share * small.total;
    if (small.total < TELLING_REQUESTS) return share;
    return fmax(share, small.failed <= expected + 2 * sqrt(expected) ? small.failed / small.total
                                                                     : likely_at_most(small));
}

enum rise requests_rise(struct requests now, struct requests before, struct requests peers,
                        double margin) {
    const double usual = usual_share(before, peers);
    /* Too few requests to show that the peers are well can still show that they are not. */
    const bool peers_fail = peers.total < TELLING_REQUESTS && peers.failed >= SHARED_FAILURES;
    const double shared = peers_fail ? peers.failed / fmax(peers.total, peers.failed) : 0;
    const double allowed = fmax(isnan(usual) ? MOSTLY : usual, shared) + margin;
    const double total = fmax(now.total, now.failed), passed = total - now.failed;
    if (now.failed <= allowed * total) return RISE_NONE;
    if (now.failed < TELLING_FAILURES) return RISE_UNCLEAR;
    double log_odds = now.failed * log(now.failed / total / allowed);
    if (passed > 0) log_odds += passed * log(passed / total / (1 - allowed));
    if (log_odds > SURE) return RISE_SURE;
    return log_odds > LIKELY ? RISE_LIKELY : RISE_UNCLEAR;
}

double requests_failed_percent(struct requests requests) {
    return requests.total > 0 ? fmin(100, 100 * requests.failed / requests.total) : NAN;
}
