#include "cli/views/groups_view.h"

#include "report/groups.h"

void groups_view_add_field(json_t *fields, const struct cluster_view *view,
                           const struct cluster_settings *cluster) {
    struct text list = {0};
    if (!view->fleet) return;
    groups_add_json(&list, view, cluster);
    json_object_set_new(fields, "groups", json_loads(text_string(&list), 0, NULL));
    text_free(&list);
}
