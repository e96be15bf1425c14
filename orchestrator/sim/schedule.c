#include "sim/schedule.h"

#include <stdlib.h>

#include "base/memory.h"

static void grow(struct schedule *schedule) {
    const uint32_t before = schedule->times.capacity;
    size_t capacity = before;
    schedule->pending_calls = memory_grow(schedule->pending_calls, &capacity, before + 1U,
                                          sizeof *schedule->pending_calls);
    struct heap times;
    heap_init(&times, (uint32_t)capacity);
    for (uint32_t index = 0; index < schedule->times.count; index++)
        heap_set(&times, schedule->times.entries[index].id, schedule->times.entries[index].key);
    heap_free(&schedule->times);
    schedule->times = times;
    free(schedule->free_slots);
    schedule->free_slots = memory_new(capacity, sizeof *schedule->free_slots);
    for (uint32_t slot = times.capacity; slot > before; slot--)
        schedule->free_slots[schedule->free_count++] = slot - 1;
}

void schedule_add(struct schedule *schedule, int64_t time_ms,
                  const struct pending_call *pending_call) {
    if (schedule->free_count == 0) grow(schedule);
    const uint32_t slot = schedule->free_slots[--schedule->free_count];
    schedule->pending_calls[slot] = *pending_call;
    heap_set(&schedule->times, slot, time_ms);
}

int64_t schedule_next_ms(const struct schedule *schedule) {
    return schedule->times.count > 0 ? schedule->times.entries[0].key : TIME_NEVER;
}

void schedule_take(struct schedule *schedule, struct pending_call *pending_call) {
    const uint32_t slot = schedule->times.entries[0].id;
    heap_remove(&schedule->times, slot);
    *pending_call = schedule->pending_calls[slot];
    schedule->free_slots[schedule->free_count++] = slot;
}

void schedule_free(struct schedule *schedule) {
    heap_free(&schedule->times);
    free(schedule->pending_calls);
    free(schedule->free_slots);
}
