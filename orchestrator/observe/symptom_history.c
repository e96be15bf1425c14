#include "observe/symptom_history.h"

#include <string.h>

#include "base/name_table.h"
#include "base/units.h"

enum {
    HTTP_TOO_MANY_REQUESTS = 429,
    PLEA_BYTES = 300,
    RECENT_LOOKS_MASK = 0xF,
    CPU_WINDOW_LEAST_MS = 200, /* Two periods of a default quota. */
};
#define THROTTLED_SHARE_OF_PERIODS 0.25

static bool pleads_load(struct span body) {
    static const char *const words[] = {"overload", "busy",       "too many requests",
                                        "shedding", "queue full", "queue is full",
                                        "capacity", "rate limit"};
    if (body.length > PLEA_BYTES) body.length = PLEA_BYTES;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (span_mentions(body, words[i])) return true;
    return false;
}

void signs_note_error(struct signs *signs, int status, struct span body, const char *problem) {
    signs->pleads_load |= status == HTTP_TOO_MANY_REQUESTS || pleads_load(body);
    if (signs->error_hash == 0)
        signs->error_hash =
            (hash_bytes(body.bytes, body.length) ^ hash_bytes(problem, strlen(problem))) | 1U;
}

static void add_probes(struct symptom_history *history, enum verdict verdict,
                       const struct signs *signs, int64_t now_ms) {
    if (signs->error_hash != history->error_hash) {
        history->error_hash = signs->error_hash;
        history->error_since_ms = now_ms;
        history->error_repeats = 0;
    }
    history->error_repeats += signs->error_hash != 0;
    bool has_passed = verdict == VERDICT_PASS;
    history->recent_passes =
        (uint8_t)(history->recent_passes * 2U + has_passed) & RECENT_LOOKS_MASK;
    history->recent_failures =
        (uint8_t)(history->recent_failures * 2U + !has_passed) & RECENT_LOOKS_MASK;
    struct symptoms *symptoms = &history->symptoms;
    if (!has_passed || history->recent_failures == 0) {
        symptoms->timed_out = signs->timed_out;
        symptoms->pleads_load = signs->pleads_load;
    }
    /* Some pass is more recent than the oldest failure. */
    unsigned newest_pass = history->recent_passes & (0U - history->recent_passes);
    symptoms->is_intermittent = newest_pass != 0 && history->recent_failures > newest_pass;
    symptoms->error_repeats = history->error_repeats;
    symptoms->error_span_ms = history->error_repeats > 0 ? now_ms - history->error_since_ms : 0;
}

static void add_cpu(struct symptom_history *history, const struct cpu_counters *now,
                    int64_t now_ms) {
    const struct cpu_counters *before = &history->cpu;
    int64_t elapsed_ms = now_ms - history->cpu_ms;
    if ((!now->has_time && !now->has_throttling) || elapsed_ms < CPU_WINDOW_LEAST_MS) return;
    struct symptoms *symptoms = &history->symptoms;
    double seconds = now->has_time && before->has_time ? now->seconds - before->seconds : 0;
    symptoms->cpu_cores = seconds > 0 ? seconds * MS_PER_SECOND / (double)elapsed_ms : 0;
    double throttled = now->throttled - before->throttled;
    symptoms->knows_throttling = now->has_throttling && before->has_throttling && throttled >= 0;
    symptoms->is_throttled =
        symptoms->knows_throttling && throttled > 0 &&
        throttled >= THROTTLED_SHARE_OF_PERIODS * (now->periods - before->periods);
    history->cpu = *now;
    history->cpu_ms = now_ms;
}

struct symptoms symptom_history_add(struct symptom_history *history, const struct host_look *look,
                                    const struct signs *signs, int64_t now_ms) {
    if (look->probes.verdict != VERDICT_UNREAD && look->probes.contact != CONTACT_NOT_TRIED)
        add_probes(history, look->probes.verdict, signs, now_ms);
    if (look->map.verdict == VERDICT_PASS || look->map.verdict == VERDICT_FAIL) {
        history->symptoms.map_is_growing =
            history->has_progress && look->map.progress > history->progress;
        history->has_progress = true;
        history->progress = look->map.progress;
    }
    add_cpu(history, &signs->cpu, signs->cpu_ms > 0 ? signs->cpu_ms : now_ms);
    return history->symptoms;
}
