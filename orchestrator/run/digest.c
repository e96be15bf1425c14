#include "run/digest.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "model/names.h"
#include "plan/canonical.h"

struct lines {
    const char **items;
    size_t count, capacity;
    struct text next;
    struct arena arena;
};

static void add_field(struct lines *lines, const char *name, const char *value) {
    if (!value) return;
    text_add(&lines->next, name);
    escape_add_quoted(&lines->next, ESCAPE_JSON, value);
}

static void end_line(struct lines *lines) {
    lines->items = (const char **)memory_grow((void *)lines->items, &lines->capacity,
                                              lines->count + 1, sizeof *lines->items);
    lines->items[lines->count++] = arena_text(&lines->arena, text_string(&lines->next));
    text_clear(&lines->next);
}

static void add_each(struct lines *lines, const char *name, struct text_list values) {
    for (size_t i = 0; i < values.count; i++) {
        add_field(lines, name, values.items[i]);
        end_line(lines);
    }
}

static void add_listing(struct lines *lines, const struct approved_run *run,
                        const struct host *host) {
    add_field(lines, "host", host->name);
    add_field(lines, "address", host->address);
    add_field(lines, "cell", fleet_cell_name(run->setup->fleet, host));
    add_field(lines, "ssh_user", host->ssh_user);
    text_add_format(&lines->next, "ssh_port%u", host->ssh_port);
    for (size_t i = 0; i < run->labels_used.count; i++) {
        const char *label = run->labels_used.items[i];
        add_field(lines, label, pairs_get(host->labels, label));
    }
    end_line(lines);
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *run_digest(struct arena *arena, const struct approved_run *run) {
    const struct run_setup *setup = run->setup;
    struct lines lines = {0};
    add_field(&lines, "plan", run->plan_digest);
    add_field(&lines, "origin", setup->fleet->origin);
    add_field(&lines, "mode", run_mode_names[setup->mode]);
    add_field(&lines, "only", setup->only_stopped ? "stopped" : NULL);
    add_field(&lines, "adopt", setup->adopts ? "" : NULL);
    end_line(&lines);
    add_each(&lines, "waive", run->waivers);
    add_each(&lines, "broken", run->broken);
    for (host_id id = 0; id < setup->fleet->host_count; id++) {
        const struct host *host = &setup->fleet->hosts[id];
        for (uint32_t i = 0; setup->hosts[id].is_selected && i <= host->alias_count; i++)
            add_listing(&lines, run, host_listing(host, i));
    }

    qsort((void *)lines.items, lines.count, sizeof *lines.items, compare_lines);
    size_t distinct = 1;
    for (size_t i = 1; i < lines.count; i++) {
        if (!text_equal(lines.items[i], lines.items[distinct - 1]))
            lines.items[distinct++] = lines.items[i];
    }
    const char *digest = canonical_digest(arena, (struct text_list){lines.items, distinct});
    free((void *)lines.items);
    text_free(&lines.next);
    arena_free(&lines.arena);
    return digest;
}
