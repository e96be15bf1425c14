/* hosts.c: `relight hosts`, which lists the selected hosts. */
#include <string.h>

#include "base/escape.h"
#include "cli/command.h"
#include "cli/output.h"
#include "run/session.h"

static json_t *host_json(const struct fleet *fleet, const struct host *host) {
    json_t *labels = json_object();
    for (size_t i = 0; i < host->labels.count; i++)
        json_object_set_new(labels, host->labels.items[i].name,
                            output_string(host->labels.items[i].value));
    json_t *fields = json_pack("{s:o, s:o, s:o, s:o}", "name", output_string(host->name), "address",
                               output_string(host->address), "cell",
                               output_string(fleet_cell_name(fleet, host)), "labels", labels);
    if (host->ssh_user) json_object_set_new(fields, "ssh_user", output_string(host->ssh_user));
    if (host->ssh_port) json_object_set_new(fields, "ssh_port", json_integer(host->ssh_port));
    if (host->alias_count == 0) return fields;
    json_t *aliases = json_array();
    for (uint32_t i = 0; i < host->alias_count; i++)
        json_array_append_new(aliases, host_json(fleet, &host->aliases[i]));
    json_object_set_new(fields, "aliases", aliases);
    return fields;
}

static void add_field(struct text *line, const char *name, const char *value) {
    text_add_format(line, "  %s=", name);
    escape_add(line, ESCAPE_SHELL, value);
}

/* The name comes first, and alone where there is no more to say, so that scripts can cut it out. */
static void write_line(const struct fleet *fleet, const struct host *host, int name_width) {
    struct text details = {0};
    const char *cell = fleet->cells[host->cell].name;
    if (output_fleet()) add_field(&details, "fleet", output_fleet());
    for (uint32_t i = 0; i < host->alias_count; i++)
        add_field(&details, "alias", host->aliases[i].name);
    if (!text_equal(host->address, host->name)) add_field(&details, "address", host->address);
    if (fleet->cell_count > 1 || !text_equal(cell, DEFAULT_CELL)) add_field(&details, "cell", cell);
    if (host->ssh_user) add_field(&details, "ssh_user", host->ssh_user);
    if (host->ssh_port) text_add_format(&details, "  ssh_port=%u", host->ssh_port);
    for (size_t i = 0; i < host->labels.count; i++)
        if (!text_equal(host->labels.items[i].name, "cell"))
            add_field(&details, host->labels.items[i].name, host->labels.items[i].value);
    output_line("%-*s%s", details.length > 0 ? name_width : 0, host->name, text_string(&details));
    text_free(&details);
}

static void write_hosts(const struct session *session, bool as_json) {
    const struct fleet *fleet = &session->fleet;
    int name_width = 0;
    for (host_id id = 0; id < fleet->host_count; id++) {
        int width = (int)strlen(fleet->hosts[id].name);
        if (session->selected[id] && width > name_width) name_width = width;
    }
    for (host_id id = 0; id < fleet->host_count; id++) {
        if (!session->selected[id]) continue;
        if (as_json)
            output_event("host", host_json(fleet, &fleet->hosts[id]));
        else
            write_line(fleet, &fleet->hosts[id], name_width);
    }
}

static int run(const struct options *options, struct error *err) {
    struct session session;
    int rc = session_open(&session, &options->request, err);
    if (rc == 0) rc = session_load_fleet(&session, err);
    if (rc == 0) write_hosts(&session, option_given(options, FLAG_JSON));
    session_close(&session);
    return rc == 0 ? EXIT_DONE : -1;
}

const struct command hosts_command = {
    .name = "hosts",
    .summary = "List the selected hosts.",
    .details = "Reads the inventory, applies the selection and writes one host a line, with its "
               "address, cell and labels. Run it to see what a restart with the same flags would "
               "touch.",
    .example = "relight hosts edge.yaml --cell b --exclude 'fe[01-03]'",
    .needs_plan = true,
    .on_site = SITE_AS_ROWS,
    .flags = SELECTION_FLAGS,
    .run = run,
};
