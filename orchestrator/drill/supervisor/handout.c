#include "drill/supervisor/handout.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "drill/supervisor/haproxy.h"
#include "drill/supervisor/plans.h"

/* Replaces the rest of the first line that holds key, if one does. */
static void fill_in(struct text *plan, const char *key, const json_t *value) {
    const char *start = strstr(plan->bytes, key);
    if (!start) return;
    char *written = json_dumps(value, JSON_ENCODE_ANY);
    struct text filled = {0};
    text_add_format(&filled, "%.*s%s %s%s", (int)(start - plan->bytes), plan->bytes, key, written,
                    strchr(start, '\n'));
    free(written);
    text_free(plan);
    *plan = filled;
}

static int write_plan(struct path path, const char *unfilled, const json_t *description,
                      struct error *err) {
    static const char *const keys[] = {"host_port", "control_port", "etcd_port", "sockets",
                                       "share_map"};
    struct text plan = {0};
    text_add(&plan, unfilled);
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        char key[32];
        text_format(key, sizeof key, "  %s:", keys[index]);
        fill_in(&plan, key, json_object_get(description, keys[index]));
    }
    int rc = file_write_atomic(path.text, plan.bytes, plan.length, err);
    text_free(&plan);
    return rc;
}

static json_t *describe(const struct practice *fleet) {
    json_t *sockets = json_array();
    json_t *ports = json_array();
    for (uint32_t index = 0; index < practice_option(fleet, OPTION_BALANCERS); index++) {
        json_array_append_new(sockets,
                              json_string(practice_haproxy_file(fleet, index, "sock").text));
        json_array_append_new(ports, json_integer(fleet->balancer_ports[index]));
    }
    return json_pack("{ss ss ss si si si so so}", "folder", fleet->scratch.folder.text, "plan",
                     practice_path(fleet, "plan.yaml").text, "share_map",
                     practice_path(fleet, "share.map").text, "host_port", fleet->board->host_port,
                     "control_port", fleet->control_port, "etcd_port", fleet->board->etcd_port,
                     "sockets", sockets, "ports", ports);
}

static void greet(const struct practice *fleet) {
    const char *folder = fleet->scratch.folder.text;
    printf("%u hosts serve at http://127.0.0.1:%u/work. In another terminal, try:\n\n"
           "  export RELIGHT_FLEET_DIR=%s\n"
           "  relight restart %s/plan.yaml\n"
           "  relight-fleet fault %s latched\n"
           "  relight recover %s/plan.yaml\n"
           "  relight-fleet stats\n\n",
           (uint32_t)fleet->board->host_count, fleet->balancer_ports[0], folder, folder,
           fleet->board->hosts[0].name, folder);
    printf("Or write a plan of your own:\n\n"
           "  relight init mine.yaml --haproxy %s/haproxy-1.sock\n\n"
           "These hosts have no ssh or systemd. In that plan, delete the unit line, probe\n"
           "the path /work, cut the soak to 2s, and make restart and identity these:\n\n"
           "restart: {http: {method: POST, url: \"http://127.0.0.1:%u/restart/{{name}}\"}}\n"
           "identity: {http: \"http://{{address}}:%u/status\", json: /boot}\n\n"
           "Ctrl-C stops the fleet and removes its folder.\n",
           folder, fleet->control_port, (uint32_t)fleet->board->host_port);
}

int handout_write(const char *folder, const char *plan, const json_t *description, bool as_json,
                  struct error *err) {
    char *line = json_dumps(description, 0);
    int rc = write_plan(path_join(folder, "plan.yaml"), plan, description, err);
    if (rc == 0)
        rc = file_write_atomic(path_join(folder, "fleet.json").text, line, strlen(line), err);
    if (rc == 0 && as_json) puts(line);
    free(line);
    return rc;
}

static int write_fleets_of_site(const struct practice *fleet, const json_t *description,
                                struct error *err) {
    for (const struct built_in_plan *plan = NULL;
         (plan = plans_next_fleet(fleet->plan_name, plan));) {
        char file[64];
        text_format(file, sizeof file, "%s.yaml", plan->name);
        if (write_plan(practice_path(fleet, file), plan->text, description, err) != 0) return -1;
    }
    return 0;
}

int handout_publish(const struct practice *fleet, bool as_json, struct error *err) {
    json_t *description = describe(fleet);
    int rc = write_fleets_of_site(fleet, description, err);
    if (rc == 0)
        rc = handout_write(fleet->scratch.folder.text, fleet->plan, description, as_json, err);
    if (rc == 0 && !as_json) greet(fleet);
    (void)fflush(stdout);
    json_decref(description);
    return rc;
}
