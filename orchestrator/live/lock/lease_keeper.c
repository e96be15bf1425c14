#include "live/lock/lease_keeper.h"

#include <stdlib.h>
#include <uv.h>

#include "live/clock.h"
#include "live/loop.h"
#include "plan/control_plan.h"

enum { RETRY_MS = 200, RENEWALS_PER_TTL = 6, MARGINS_PER_TTL = 5, ATTEMPTS_MAX = 5 };

struct lease_keeper {
    const struct lease_ops *ops;
    const char *store_name;
    void *store;
    uv_loop_t *loop;
    uv_timer_t *renewal;
    int64_t ttl_ms;
    int64_t good_until_ms;
    int64_t renewal_sent_ms;
    bool is_idle;     /* No renewal is outstanding. */
    bool is_borrowed; /* From the `relight lock` that this process runs inside. */
    bool has_ended;
    char trouble[400]; /* What the last renewal met. */
    char problem[512];
};

/* An answer, kept past its callback. */
struct awaited {
    bool has_come;
    enum lease_verdict verdict;
    int64_t ttl_ms;
    struct text text; /* Its problem, or its bytes. */
};

static void on_answer(void *context, const struct lease_answer *answer) {
    struct awaited *awaited = context;
    awaited->has_come = true;
    awaited->verdict = answer->verdict;
    awaited->ttl_ms = answer->ttl_ms;
    text_clear(&awaited->text);
    if (answer->problem) text_add(&awaited->text, answer->problem);
    if (answer->bytes) text_add_bytes(&awaited->text, answer->bytes, answer->length);
}

static enum lease_verdict await(struct lease_keeper *keeper, struct awaited *awaited) {
    loop_run_until(keeper->loop, &awaited->has_come);
    awaited->has_come = false;
    return awaited->verdict;
}

static void extend(struct lease_keeper *keeper, int64_t asked_ms, int64_t ttl_ms) {
    keeper->good_until_ms = asked_ms + ttl_ms - ttl_ms / MARGINS_PER_TTL;
    keeper->trouble[0] = '\0';
}

static void renew(struct lease_keeper *keeper);

static void on_renewal_due(uv_timer_t *timer) { renew(timer->data); }

static void schedule_renewal(struct lease_keeper *keeper, int64_t delay_ms) {
    text_format(keeper->problem, sizeof keeper->problem, "the lease in %s %s%s%s",
                keeper->store_name, keeper->has_ended ? "has ended" : "was not renewed in time",
                *keeper->trouble ? ": " : "", keeper->trouble);
    if (!keeper->has_ended) uv_timer_start(keeper->renewal, on_renewal_due, (uint64_t)delay_ms, 0);
}

static void on_renewed(void *context, const struct lease_answer *answer) {
    struct lease_keeper *keeper = context;
    keeper->is_idle = true;
    if (answer->verdict == LEASE_OK) extend(keeper, keeper->renewal_sent_ms, answer->ttl_ms);
    if (answer->verdict == LEASE_DENIED) keeper->has_ended = true;
    if (answer->problem) {
        text_format(keeper->trouble, sizeof keeper->trouble, "%s", answer->problem);
    }
    schedule_renewal(keeper,
                     answer->verdict == LEASE_OK ? keeper->ttl_ms / RENEWALS_PER_TTL : RETRY_MS);
}

static void renew(struct lease_keeper *keeper) {
    if (!keeper->is_idle) return;
    keeper->is_idle = false;
    keeper->renewal_sent_ms = clock_boot_ms();
    keeper->ops->renew(keeper->store, on_renewed, keeper);
}

static void finish_renewal(struct lease_keeper *keeper) {
    loop_run_until(keeper->loop, &keeper->is_idle);
}

static int refuse_as_unusable(const struct lease_keeper *keeper, enum lease_verdict verdict,
                              const char *problem, struct error *err) {
    return error_set(
        err, ERROR_SYSTEM,
        "if it cannot be mended now, make sure that nobody runs relight on this fleet from another "
        "machine, then add --without-lease --reason TEXT to go on under the file lock",
        "%s, which holds the fleet's lease, %s: %s", keeper->store_name,
        verdict == LEASE_REFUSED ? "refuses" : "does not answer", problem);
}

static int refuse_as_busy(const struct lease_keeper *keeper, const struct holder *holder,
                          struct error *err) {
    struct text who = {0};
    holder_describe(holder, &who);
    error_set(err, ERROR_BUSY, "", "the fleet's lease in %s is held by %s", keeper->store_name,
              text_string(&who));
    text_free(&who);
    return error_remedy(err,
                        "wait, or steer the run from that machine; if the machine is lost, "
                        "`relight resume PLAN --take-over %s` waits out its lease",
                        keeper->store_name);
}

static void give_up(struct lease_keeper *keeper) {
    struct awaited released = {0};
    keeper->ops->release(keeper->store, on_answer, &released);
    await(keeper, &released);
    text_free(&released.text);
}

static int try_to_acquire(struct lease_keeper *keeper, const struct holder *self, bool *may_retry,
                          struct error *err) {
    struct text record = {0};
    struct awaited answer = {0};
    struct holder holder = {0};
    int64_t asked_ms = clock_boot_ms();
    int status = 0;
    holder_encode(self, &record);
    keeper->ops->acquire(keeper->store, text_string(&record), on_answer, &answer);
    enum lease_verdict verdict = await(keeper, &answer);
    bool is_known = verdict == LEASE_DENIED && holder_decode(text_string(&answer.text), &holder);
    *may_retry = verdict == LEASE_UNKNOWN;
    if (verdict == LEASE_OK) {
        extend(keeper, asked_ms, answer.ttl_ms);
    } else if (verdict != LEASE_DENIED) {
        status = refuse_as_unusable(keeper, verdict, text_string(&answer.text), err);
    } else if (is_known && holder_encloses_us(&holder)) {
        keeper->ops->join(keeper->store);
        keeper->is_borrowed = true;
        status = lease_keeper_refresh(keeper, err);
    } else {
        status = refuse_as_busy(keeper, &holder, err);
        if (is_known && *self->site && text_equal(holder.site, self->site)) {
            keeper->ops->join(keeper->store);
            give_up(keeper);
            *may_retry = true;
        }
    }
    text_free(&answer.text);
    text_free(&record);
    return status;
}

static int acquire(struct lease_keeper *keeper, const struct holder *self, int64_t wait_ms,
                   struct error *err) {
    int64_t deadline_ms = clock_boot_ms() + wait_ms;
    bool may_retry = false;
    for (int attempt = 1; try_to_acquire(keeper, self, &may_retry, err) != 0; attempt++) {
        if (!(may_retry && attempt < ATTEMPTS_MAX) && clock_boot_ms() >= deadline_ms) return -1;
        loop_run_for(keeper->loop, (int64_t)RETRY_MS * (attempt < ATTEMPTS_MAX ? attempt : 2));
    }
    return 0;
}

static void destroy(struct lease_keeper *keeper) {
    loop_handle_free(keeper->renewal);
    keeper->ops->close(keeper->store);
    free(keeper);
}

int lease_keeper_take(const struct plan *plan, const struct adapter_context *around,
                      const struct holder *self, int64_t wait_ms, struct lease_keeper **result,
                      struct error *err) {
    const struct adapter_use *use = plan->lock->store;
    struct lease_keeper *keeper = memory_new(1, sizeof *keeper);
    keeper->ops = use->adapter->ops;
    keeper->store_name = use->adapter->name;
    keeper->ttl_ms = plan->lock->ttl_ms;
    keeper->store = keeper->ops->open(use->config, around, keeper->ttl_ms);
    keeper->loop = around->loop;
    keeper->is_idle = true;
    keeper->renewal = loop_timer_new(around->loop, keeper);
    uv_unref((uv_handle_t *)keeper->renewal);
    if (acquire(keeper, self, wait_ms, err) != 0) {
        destroy(keeper);
        return -1;
    }
    schedule_renewal(keeper, keeper->ttl_ms / RENEWALS_PER_TTL);
    *result = keeper;
    return 0;
}

int lease_keeper_refresh(struct lease_keeper *keeper, struct error *err) {
    finish_renewal(keeper);
    for (int attempt = 0; attempt < ATTEMPTS_MAX && !keeper->has_ended; attempt++) {
        renew(keeper);
        finish_renewal(keeper);
        if (!lease_keeper_problem(keeper)) return 0;
        loop_run_for(keeper->loop, RETRY_MS);
    }
    if (!keeper->has_ended) return refuse_as_unusable(keeper, LEASE_UNKNOWN, keeper->trouble, err);
    return error_set(err, ERROR_BUSY, "run the command again", "%s", keeper->problem);
}

int lease_keeper_fetch(struct lease_keeper *keeper, struct text *out, struct error *err) {
    struct awaited answer = {0};
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        keeper->ops->fetch(keeper->store, on_answer, &answer);
        if (await(keeper, &answer) != LEASE_UNKNOWN) break;
        loop_run_for(keeper->loop, RETRY_MS);
    }
    int status = 0;
    if (answer.verdict == LEASE_OK) {
        text_add_bytes(out, text_string(&answer.text), answer.text.length);
    } else {
        status = refuse_as_unusable(keeper, answer.verdict, text_string(&answer.text), err);
    }
    text_free(&answer.text);
    return status;
}

const char *lease_keeper_problem(const struct lease_keeper *keeper) {
    return keeper->has_ended || clock_boot_ms() >= keeper->good_until_ms ? keeper->problem : NULL;
}

void lease_keeper_append(struct lease_keeper *keeper, size_t offset, const char *bytes,
                         size_t length, lease_fn *done, void *context) {
    keeper->ops->append(keeper->store, offset, bytes, length, done, context);
}

void lease_keeper_release(struct lease_keeper *keeper) {
    if (!keeper) return;
    finish_renewal(keeper);
    uv_timer_stop(keeper->renewal);
    if (!keeper->is_borrowed && !lease_keeper_problem(keeper)) give_up(keeper);
    destroy(keeper);
}
