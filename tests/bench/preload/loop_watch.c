/* Preloaded into relight, times every turn of its event loop: from one wait for events to the next.
 * At exit it writes the longest, by the clock and by CPU time, in ms to $LOOP_WATCH_FILE. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct moment {
    double wall_ms, cpu_ms;
};

/* The first set to be waited on is the loop's. Sets inside it are read within a turn. */
static int loop_set = -1;
static struct moment turn_began, longest;

static double read_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static struct moment now(void) {
    return (struct moment){read_ms(CLOCK_MONOTONIC), read_ms(CLOCK_THREAD_CPUTIME_ID)};
}

static void end_turn(void) {
    struct moment ended = now();
    struct moment took = {ended.wall_ms - turn_began.wall_ms, ended.cpu_ms - turn_began.cpu_ms};
    if (took.wall_ms > longest.wall_ms) longest.wall_ms = took.wall_ms;
    if (took.cpu_ms > longest.cpu_ms) longest.cpu_ms = took.cpu_ms;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int epoll_pwait(int set, struct epoll_event *events, int most, int timeout, const sigset_t *mask) {
    if (set == loop_set) end_turn();
    if (loop_set < 0) loop_set = set;
    int count = (int)syscall(SYS_epoll_pwait, set, events, most, timeout, mask, _NSIG / 8);
    if (set == loop_set) turn_began = now();
    return count;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int epoll_wait(int set, struct epoll_event *events, int most, int timeout) {
    return epoll_pwait(set, events, most, timeout, NULL);
}

__attribute__((destructor)) static void write_longest(void) {
    const char *path = getenv("LOOP_WATCH_FILE");
    FILE *out = path && loop_set >= 0 ? fopen(path, "we") : NULL;
    if (!out) return;
    fprintf(out, "%f %f\n", longest.wall_ms, longest.cpu_ms);
    fclose(out);
}
