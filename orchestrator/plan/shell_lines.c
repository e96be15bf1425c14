#include "plan/shell_lines.h"

#include "model/shell_line.h"
#include "plan/sections.h"

struct search {
    const struct plan *plan;
    const struct fleet *fleet;
    struct error *err;
};

static int check_call(const struct search *search, const struct call *call) {
    struct scope scope = {.vars = search->plan->vars, .fleet = search->fleet};
    size_t script = shell_script_among(call->command);
    const char *line =
        script > 0 ? shell_script_source(call->command.items[script], &scope) : call->ssh;
    bool is_verbatim = call->ssh && search->plan->ssh.is_verbatim;
    if (!line || !(is_verbatim || shell_line_can_refuse(line))) return 0;
    int rc = 0;
    for (host_id id = 0; id < search->fleet->host_count && rc == 0; id++) {
        struct shell_line filled;
        scope.host = &search->fleet->hosts[id];
        rc = shell_line_try(&filled, line, &scope, search->err);
        if (rc == 0 && is_verbatim) rc = shell_line_check_verbatim(&filled, search->err);
        text_free(&filled.script);
    }
    return rc == 0 ? 0 : error_locate(search->err, call->place);
}

static int check_section(const struct search *search, const struct section *section,
                         const void *value);

/* item is a section's struct, or an adapter_use; or NULL. */
static int check_item(const struct search *search, const struct key *key, const void *item) {
    if (!item) return 0;
    if (key->type == KEY_SECTION) return check_section(search, key->section, item);
    const struct adapter_use *use = item;
    return check_section(search, use->adapter->section, use->config);
}

static int check_key(const struct search *search, const struct key *key, const void *field) {
    if (key->type != KEY_SECTION && key->type != KEY_ADAPTER) return 0;
    if (key->flags & KEY_EMBEDDED) return check_item(search, key, field);
    if (!(key->flags & KEY_LIST)) return check_item(search, key, *(const void *const *)field);
    const struct LIST_OF(char) *list = field;
    size_t size = key->type == KEY_SECTION ? key->section->size : sizeof(struct adapter_use);
    for (size_t i = 0; i < list->count; i++)
        if (check_item(search, key, list->items + i * size) != 0) return -1;
    return 0;
}

static int check_section(const struct search *search, const struct section *section,
                         const void *value) {
    if (section == &call_section || section == &optional_call_section)
        return check_call(search, value);
    for (size_t i = 0; i < section->key_count; i++) {
        const struct key *key = &section->keys[i];
        if (check_key(search, key, (const char *)value + key->offset) != 0) return -1;
    }
    return 0;
}

int plan_check_shell_lines(const struct plan *plan, const struct fleet *fleet, struct error *err) {
    return check_section(&(struct search){plan, fleet, err}, &plan_section, plan);
}
