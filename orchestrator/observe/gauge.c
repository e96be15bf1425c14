#include "observe/gauge.h"

#include <math.h>

#define NO_LIMIT_FROM 0x1p62

bool limit_parse(struct span text, double *limit) {
    if (span_is(text, "unlimited") || span_is(text, "max") || span_is(text, "infinity"))
        *limit = INFINITY;
    else if (!span_number(text, limit))
        return false;
    if (*limit == -1 || *limit >= NO_LIMIT_FROM) *limit = INFINITY;
    return *limit >= 0;
}

void gauge_fail(struct gauge *gauge, const char *problem) {
    if (!gauge->is_unknown) problem_set(&gauge->problem, "%s", problem);
    gauge->is_unknown = true;
}

void gauge_use(struct gauge *gauge, enum use_source source, double used) {
    if (!(used >= 1 && used < NO_LIMIT_FROM)) {
        struct problem problem;
        problem_set(&problem, "its use reads %g, which no live process has", used);
        gauge_fail(gauge, problem.text);
    } else if (source > gauge->source) {
        gauge->source = source;
        gauge->used = used;
    }
}

static void lower(struct ceiling *ceiling, const char *name, double size, double room,
                  uint64_t pool) {
    if (ceiling->is_set && ceiling->room <= room) return;
    *ceiling = (struct ceiling){.is_set = true, .size = size, .room = room, .pool = pool};
    text_format(ceiling->name, sizeof ceiling->name, "%s", name);
}

void gauge_cap(struct gauge *gauge, const char *name, double size) {
    if (size > 0) {
        lower(&gauge->on_use, name, size, size, 0);
        return;
    }
    struct problem problem;
    problem_set(&problem, "%s reads 0, which no live process has", name);
    gauge_fail(gauge, problem.text);
}

void gauge_apply_default(struct gauge *gauge) {
    if (gauge->default_name) gauge_cap(gauge, gauge->default_name, gauge->default_size);
}

void gauge_limit(struct gauge *gauge, const char *name, double size, double taken, uint64_t pool) {
    lower(&gauge->tightest, name, size, size - taken, pool);
}

struct resource_use gauge_result(const struct gauge *gauge) {
    struct resource_use use = {.verdict = VERDICT_UNKNOWN};
    if (gauge->is_unknown || gauge->source == USE_UNREAD) {
        use.problem = gauge->is_unknown ? gauge->problem.text : "nothing gave its use";
        return use;
    }
    const struct ceiling *binding = &gauge->tightest;
    double room = binding->room;
    if (gauge->on_use.is_set && (!binding->is_set || gauge->on_use.size - gauge->used < room)) {
        binding = &gauge->on_use;
        room = binding->size - gauge->used;
    }
    if (!binding->is_set) {
        use.problem = "nothing gave its limit";
        return use;
    }
    return (struct resource_use){.verdict = VERDICT_PASS,
                                 .used = gauge->used,
                                 .room = fmax(room, 0),
                                 .limit = binding->size,
                                 .limit_name = binding->name,
                                 .pool = binding->pool};
}

double resource_free_percent(const struct resource_use *use) {
    if (isinf(use->limit)) return 100;
    return use->limit > 0 ? 100 * use->room / use->limit : 0;
}
