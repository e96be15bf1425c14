#include "live/reads/readings.h"

#include <stdlib.h>

struct question {
    const struct reading_taker *taker;
    struct ticket ticket;
};

static void answer(struct question *question, struct event event) {
    event.ticket = question->ticket;
    question->taker->done(question->taker->context, &event);
    free(question);
}

static void on_look(void *context, host_id host, const struct host_look *look) {
    (void)host;
    answer(context, (struct event){.kind = EVENT_LOOKED, .look = look});
}

static void on_balancers(void *context, const struct balancers_reading *reading) {
    const struct balancer_snapshot *snapshot = &reading->snapshot;
    struct event event = {.kind = EVENT_BALANCER_READ, .problem = snapshot->problem};
    event.balancer.ok = !snapshot->problem;
    if (event.balancer.ok) {
        event.balancer.reloaded = snapshot->reloaded;
        event.balancer.changes = reading->changes;
        event.balancer.change_count = reading->change_count;
        event.balancer.traffic = snapshot->traffic;
    }
    answer(context, event);
}

static void on_authority(void *context, enum verdict verdict, const char *problem) {
    answer(context,
           (struct event){.kind = EVENT_AUTHORITY_READ, .problem = problem, .verdict = verdict});
}

static void on_guard(void *context, enum verdict verdict, double value, const char *problem) {
    answer(context, (struct event){.kind = EVENT_GUARD_READ,
                                   .problem = problem,
                                   .verdict = verdict,
                                   .pressure = value});
}

static void on_errors(void *context, double error_percent, const char *problem) {
    answer(context, (struct event){.kind = EVENT_ERRORS_READ,
                                   .problem = problem,
                                   .error_percent = error_percent});
}

static void on_setting(void *context, const char *value, const char *problem) {
    answer(context,
           (struct event){.kind = EVENT_SETTING_READ, .problem = problem, .setting = value});
}

void readings_take(const struct reading_taker *taker, const struct action *action) {
    struct ticket ticket = action->ticket;
    struct question *question = memory_new(1, sizeof *question);
    *question = (struct question){taker, ticket};
    if (ticket.kind == ACTION_LOOK) {
        observer_look(taker->observer, ticket.host, action->look.parts, action->look.waived_probes,
                      action->look.identity, on_look, question);
    } else if (ticket.kind == ACTION_READ_BALANCER) {
        balancers_read(taker->balancers, on_balancers, question);
    } else if (ticket.kind == ACTION_READ_AUTHORITY) {
        observer_read_authority(taker->observer, on_authority, question);
    } else if (ticket.kind == ACTION_READ_GUARD) {
        observer_read_guard(taker->observer, ticket.index, on_guard, question);
    } else if (ticket.kind == ACTION_READ_SETTING) {
        observer_read_setting(taker->observer, ticket.index, on_setting, question);
    } else {
        REQUIRE(ticket.kind == ACTION_READ_ERRORS);
        observer_read_errors(taker->observer, ticket.cell, on_errors, question);
    }
}
