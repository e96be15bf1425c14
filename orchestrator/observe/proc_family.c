#include "observe/proc_family.h"

#include <math.h>

#include "base/memory.h"
#include "observe/proc.h"

#define AT(member) offsetof(struct process, member)

static double *figure_at(struct process *process, size_t offset) {
    return (double *)(void *)((char *)process + offset);
}

static void take_line(struct process *process, struct span line) {
    static const struct {
        const char *label;
        size_t offset;
    } figures[] = {{"Uid:", AT(uid)},
                   {"Threads:", AT(threads)},
                   {"VmSize:", AT(size_kb)},
                   {"Max processes", AT(max_user_threads)},
                   {"Max open files", AT(max_fds)},
                   {"Max address space", AT(max_size_bytes)},
                   {"Max stack size", AT(max_stack_bytes)}};
    if (span_skip(&line, "Name:")) {
        process->name = span_trimmed(line);
    } else if (span_skip(&line, "PPid:")) {
        process->parent_pid = span_trimmed(line);
    } else {
        for (size_t i = 0; i < COUNT_OF(figures); i++) {
            double value = 0;
            if (proc_parse_field(line, figures[i].label, &value))
                *figure_at(process, figures[i].offset) = value;
        }
    }
}

/* Lines such as "12 4211/fd". They come in runs that keep the family's order. */
static void take_counts(struct family family, struct span lines, size_t offset) {
    size_t at = 0;
    for (struct span line; span_next_line(&lines, &line);) {
        struct span word;
        uint64_t count = 0;
        if (!span_next_word(&line, &word) || !span_whole_number(word, &count)) continue;
        line = span_trimmed(line);
        const struct span pid = span_cut(&line, '/');
        for (size_t tried = 0; tried < family.count; tried++, at = (at + 1) % family.count) {
            if (!span_equal(family.processes[at].pid, pid)) continue;
            *figure_at(&family.processes[at], offset) = (double)count;
            break;
        }
    }
}

/* Lines such as "4211/status:Threads: 3", a process at a time. */
struct family family_read(struct span lines, struct span fds, struct span maps) {
    struct family family = {0};
    size_t capacity = 0;
    for (struct span line; span_next_line(&lines, &line);) {
        const struct span pid = span_cut(&line, '/');
        (void)span_cut(&line, ':');
        if (line.length == 0) continue;
        if (family.count == 0 || !span_equal(family.processes[family.count - 1].pid, pid)) {
            family.processes =
                memory_grow(family.processes, &capacity, family.count + 1, sizeof(struct process));
            family.processes[family.count++] = (struct process){
                pid, span_of(""), span_of(""), NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
        }
        take_line(&family.processes[family.count - 1], line);
    }
    take_counts(family, fds, AT(fds));
    take_counts(family, maps, AT(maps));
    return family;
}

static const char *client_name(const struct process *process) {
    static const char *const clients[] = {"docker", "docker-compose", "podman", "nerdctl", "ctr"};
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        if (span_is(process->name, clients[i])) return clients[i];
    return NULL;
}

static bool has_child(struct family family, const struct process *process) {
    for (size_t i = 0; i < family.count; i++)
        if (span_equal(family.processes[i].parent_pid, process->pid)) return true;
    return false;
}

/* Wrappers and masters have children, so the processes that have none do the work. */
const char *family_container_client(struct family family) {
    const char *client = NULL;
    for (size_t i = 0; i < family.count; i++) {
        if (has_child(family, &family.processes[i])) continue;
        client = client_name(&family.processes[i]);
        if (!client) return NULL;
    }
    return client;
}
