/* records.c: inventories that are a YAML or JSON list: Prometheus file_sd, host records, names. */
#include <string.h>

#include "adapters/inventory/formats.h"
#include "adapters/inventory/host_pattern.h"

/* Leaves room in *items for one more. */
static int read_labels(struct import *import, const struct node *map, struct pair **items,
                       size_t *count, struct error *err) {
    *items = arena_new(&import->arena, (map ? map->count : 0) + 1, sizeof **items);
    *count = 0;
    if (!map || node_is_null(map)) return 0;
    if (map->kind != NODE_MAP)
        return error_at(err, map->place, "write labels as NAME: VALUE", "labels is %s, not a map",
                        node_describe(map));
    for (size_t i = 0; i < map->count; i++) {
        const struct member *label = &map->members[i];
        if (!label->value->text)
            return error_at(err, label->place, "give it a single value", "the label '%s' is %s",
                            label->key, node_describe(label->value));
        if (!node_is_null(label->value))
            (*items)[(*count)++] = (struct pair){label->key, label->value->text};
    }
    return 0;
}

/* The target is the host's name, as it is Prometheus's instance. Its port is often an exporter's,
 * so it gives way to a port among the labels or the plan's vars. */
static int add_target(struct import *import, const struct node *target, struct pair *labels,
                      size_t count, struct error *err) {
    if (!target->text || node_is_null(target))
        return error_at(err, target->place, "write each as HOST or HOST:PORT", "a target is %s",
                        node_describe(target));
    struct text address = {0};
    uint16_t port = 0;
    if (host_pattern_split(target->text, &address, &port, err) != 0) {
        text_free(&address);
        return error_locate(err, target->place);
    }
    struct host_entry entry = {.name = target->text,
                               .address = text_string(&address),
                               .labels = {labels, count},
                               .place = target->place};
    if (target->text[0] == '[')
        entry.name =
            port ? arena_format(&import->arena, "%s_%u", entry.address, port) : entry.address;
    if (port && !pairs_get(entry.labels, "port") && !pairs_get(import->vars, "port"))
        labels[entry.labels.count++] = (struct pair){"port", strrchr(target->text, ':') + 1};
    int rc = import_record(import, &entry, false, err);
    text_free(&address);
    return rc;
}

static int read_target_group(struct import *import, const struct node *group, struct error *err) {
    for (size_t i = 0; i < group->count; i++) {
        const struct member *member = &group->members[i];
        if (!text_equal(member->key, "targets") && !text_equal(member->key, "labels"))
            return error_at(err, member->place, "give each item targets and labels, or a name",
                            "unknown key '%s' in a group of targets", member->key);
    }
    const struct node *targets = node_get(group, "targets");
    struct pair *labels = NULL;
    size_t count = 0;
    if (read_labels(import, node_get(group, "labels"), &labels, &count, err) != 0) return -1;
    if (!targets || node_is_null(targets)) return 0;
    if (targets->kind != NODE_LIST)
        return error_at(err, targets->place, "write targets: [HOST:PORT, ...]",
                        "targets is %s, not a list", node_describe(targets));
    for (size_t i = 0; i < targets->count; i++)
        if (add_target(import, targets->members[i].value, labels, count, err) != 0) return -1;
    return 0;
}

/* As `relight hosts --json` writes it, with whole records for its aliases. */
static int read_host_record(struct import *import, const struct node *record, struct error *err) {
    struct host_entry entry = {.place = record->place};
    const char *ignored = NULL;
    const char *port = NULL;
    const struct {
        const char *key;
        const char **field;
    } fields[] = {{"name", &entry.name}, {"address", &entry.address},
                  {"cell", &entry.cell}, {"ssh_user", &entry.ssh_user},
                  {"ssh_port", &port},   {"time", &ignored},
                  {"event", &ignored}};
    struct pair *given = NULL;
    size_t count = 0;
    if (read_labels(import, node_get(record, "labels"), &given, &count, err) != 0) return -1;
    struct pair *labels = arena_new(&import->arena, count + record->count, sizeof *labels);
    memcpy(labels, given, count * sizeof *labels);
    for (size_t i = 0; i < record->count; i++) {
        const struct member *member = &record->members[i];
        size_t field = 0;
        while (field < COUNT_OF(fields) && !text_equal(fields[field].key, member->key)) field++;
        if (field < COUNT_OF(fields) && !member->value->text)
            return error_at(err, member->place, "give it a single value", "%s is %s", member->key,
                            node_describe(member->value));
        if (!member->value->text || node_is_null(member->value)) continue;
        if (field < COUNT_OF(fields))
            *fields[field].field = member->value->text;
        else
            labels[count++] = (struct pair){member->key, member->value->text};
    }
    entry.labels = (struct pairs){labels, count};
    if (!entry.name) return error_at(err, record->place, "give it one", "a host has no name");
    if (port && port_parse(port, &entry.ssh_port, err) != 0) return error_locate(err, entry.place);
    if (import_record(import, &entry, strchr(entry.name, '[') != NULL, err) != 0) return -1;
    const struct node *aliases = node_get(record, "aliases");
    for (size_t i = 0; aliases && aliases->kind == NODE_LIST && i < aliases->count; i++) {
        const struct node *alias = aliases->members[i].value;
        if (node_get(alias, "address") && read_host_record(import, alias, err) != 0) return -1;
    }
    return 0;
}

static int read_item(struct import *import, const struct node *item, struct error *err) {
    if (item->kind == NODE_MAP)
        return node_get(item, "name") ? read_host_record(import, item, err)
                                      : read_target_group(import, item, err);
    if (item->kind == NODE_LIST || node_is_null(item))
        return error_at(err, item->place, "take it out, or give it targets",
                        "an item of the list is %s, not a host or a group of targets",
                        item->text ? "null" : "a list");
    struct host_entry entry = {.name = item->text, .place = item->place};
    return import_record(import, &entry, true, err);
}

int records_read(struct import *import, const struct node *list, struct error *err) {
    for (size_t i = 0; i < list->count; i++)
        if (read_item(import, list->members[i].value, err) != 0) return -1;
    return 0;
}
