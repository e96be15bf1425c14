#include "report/groups.h"

#include "base/escape.h"
#include "journal/fields.h"
#include "model/names.h"
#include "report/closing.h"
#include "report/run_json.h"

enum { ORDER_SHOWN = 20 };

struct cluster_view groups_of_run(const struct progress *progress, struct arena *arena) {
    if (!progress->members) return (struct cluster_view){0};
    return cluster_view_of(progress->header->setup.fleet, progress->members, arena);
}

static void add_order(struct text *out, const struct progress *progress) {
    const uint32_t count = progress->restart_count, shown = count_min(count, ORDER_SHOWN);
    struct text names = {0};
    for (uint32_t index = 0; index < shown; index++)
        text_add_format(&names, "%s%s", index > 0 ? ", " : "",
                        progress->header->setup.fleet->hosts[progress->restart_order[index]].name);
    if (count > shown) text_add_format(&names, ", and %u more", count - shown);
    if (count > 0) safe_line_add(out, "Hosts, in order: %s", text_string(&names));
    text_free(&names);
}

void groups_add_lines(struct text *out, const struct progress *progress) {
    struct arena arena = {0};
    const struct cluster_view view = groups_of_run(progress, &arena);
    const struct text_list lines = cluster_view_lines(&view, NULL, &arena);
    for (size_t index = 0; index < lines.count; index++)
        safe_line_add(out, "%s", lines.items[index]);
    add_order(out, progress);
    arena_free(&arena);
}

void groups_add_json(struct text *out, const struct cluster_view *view,
                     const struct cluster_settings *cluster) {
    text_add_char(out, '[');
    for (uint32_t at = 0; at < view->group_count; at++) {
        const struct group_view *group = &view->groups[at];
        json_item_begin(out, "group", group->name);
        if (cluster) {
            record_add_real(out, "need", cluster_need(cluster, group->size));
            text_add_format(out, ",\"holds\":%s",
                            group_view_holds(group, cluster) ? "true" : "false");
        }
        for (uint32_t index = 0; index < group->size; index++) {
            const host_id id = group->members[index];
            text_add(out, index == 0 ? ",\"members\":{" : ",");
            escape_add_quoted(out, ESCAPE_JSON, view->fleet->hosts[id].name);
            text_add_format(out, ":\"%s\"", member_role_names[view->members[id].role]);
        }
        text_add(out, "}}");
    }
    text_add_char(out, ']');
}
