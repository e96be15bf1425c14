#include "model/fleet.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_set.h"
#include "base/text.h"

enum { HOST_LABELS_MAX = 1000 };

const char *pairs_get(struct pairs pairs, const char *name) {
    for (size_t i = pairs.count; i-- > 0;)
        if (strcmp(pairs.items[i].name, name) == 0) return pairs.items[i].value;
    return NULL;
}

host_id fleet_find_host(const struct fleet *fleet, const char *name) {
    uint32_t id = 0;
    return name_table_get(&fleet->host_ids, name, &id) ? id : NO_HOST;
}

const struct host *fleet_find_listing(const struct fleet *fleet, const char *name) {
    host_id id = fleet_find_host(fleet, name);
    for (uint32_t i = 0; id != NO_HOST && i <= fleet->hosts[id].alias_count; i++) {
        const struct host *listing = host_listing(&fleet->hosts[id], i);
        if (strcmp(listing->name, name) == 0) return listing;
    }
    return NULL;
}

const char *fleet_cell_name(const struct fleet *fleet, const struct host *host) {
    return host->listed_cell ? host->listed_cell : fleet->cells[host->cell].name;
}

struct host_entry fleet_entry(const struct fleet *fleet, const struct host *host) {
    return (struct host_entry){
        .name = host->name,
        .address = text_equal(host->address, host->name) ? NULL : host->address,
        .cell = fleet_cell_name(fleet, host),
        .ssh_user = host->ssh_user,
        .ssh_port = host->ssh_port,
        .labels = host->labels,
    };
}

cell_id fleet_find_cell(const struct fleet *fleet, const char *name) {
    uint32_t id = 0;
    return name_table_get(&fleet->cell_ids, name, &id) && id < fleet->cell_count &&
                   strcmp(fleet->cells[id].name, name) == 0
               ? id
               : NO_CELL;
}

static bool is_plain_word(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f) return false;
    return text[0] != '\0' && text[0] != '-' && strlen(text) <= HOST_NAME_BYTES_MAX;
}

static int refuse_labels(const struct host_entry *entry, struct error *err) {
    return error_at(err, entry->place, "keep only the labels that the plan uses",
                    "%s has more than %d labels", entry->name, HOST_LABELS_MAX);
}

static int check_entry(const struct host_entry *entry, struct error *err) {
    if (host_name_check(entry->name, err) != 0 ||
        (entry->address && host_name_check(entry->address, err) != 0))
        return error_locate(err, entry->place);
    if (entry->labels.count > HOST_LABELS_MAX) return refuse_labels(entry, err);
    const char *remedy = "give a short name with no leading dash and no control characters";
    if (entry->cell && !is_plain_word(entry->cell))
        return error_at(err, entry->place, remedy, "'%s' cannot be the cell of %s", entry->cell,
                        entry->name);
    if (entry->ssh_user && !is_plain_word(entry->ssh_user))
        return error_at(err, entry->place, remedy, "'%s' cannot be the ssh user of %s",
                        entry->ssh_user, entry->name);
    return 0;
}

static cell_id join_cell(struct fleet *fleet, const char *name) {
    cell_id id = fleet_find_cell(fleet, name);
    if (id == NO_CELL) {
        id = fleet->cell_count++;
        fleet->cells = memory_grow(fleet->cells, &fleet->cell_capacity, fleet->cell_count,
                                   sizeof *fleet->cells);
        fleet->cells[id] = (struct cell){.name = arena_text(&fleet->arena, name)};
        name_table_put(&fleet->cell_ids, fleet->cells[id].name, id);
    }
    fleet->cells[id].size++;
    return id;
}

/* No cell is ever empty. The name of one that goes stays in cell_ids, where it finds nothing. */
static void leave_cell(struct fleet *fleet, cell_id left) {
    if (--fleet->cells[left].size > 0) return;
    if (left == --fleet->cell_count) return;
    for (cell_id id = left; id < fleet->cell_count; id++) {
        fleet->cells[id] = fleet->cells[id + 1];
        name_table_put(&fleet->cell_ids, fleet->cells[id].name, id);
    }
    for (host_id id = 0; id < fleet->host_count; id++)
        if (fleet->hosts[id].cell > left) fleet->hosts[id].cell--;
}

static void add_labels(struct fleet *fleet, struct host *host, struct pairs labels) {
    struct pair *items = NULL;
    for (size_t i = 0; i < labels.count; i++) {
        const char *name = labels.items[i].name;
        if (pairs_get(host->labels, name)) continue;
        if (!items) {
            items = arena_new(&fleet->arena, host->labels.count + labels.count, sizeof *items);
            if (host->labels.items)
                memcpy(items, host->labels.items, host->labels.count * sizeof *items);
            host->labels.items = items;
        }
        items[host->labels.count++] = (struct pair){
            arena_text(&fleet->arena, name), arena_text(&fleet->arena, pairs_get(labels, name))};
    }
}

/* The first thing that the entry says otherwise than the host, or NULL. */
static const char *contradiction(const struct fleet *fleet, const struct host *host,
                                 const struct host_entry *entry) {
    const char *cell = fleet->cells[host->cell].name;
    if (entry->address && host->address != host->name && !text_equal(entry->address, host->address))
        return "address";
    if (entry->cell && !text_equal(cell, DEFAULT_CELL) && !text_equal(entry->cell, cell))
        return "cell";
    if (entry->ssh_user && host->ssh_user && !text_equal(entry->ssh_user, host->ssh_user))
        return "ssh user";
    if (entry->ssh_port && host->ssh_port && entry->ssh_port != host->ssh_port) return "ssh port";
    for (size_t i = 0; i < entry->labels.count; i++) {
        const char *name = entry->labels.items[i].name;
        const char *value = pairs_get(host->labels, name);
        if (value && !text_equal(value, pairs_get(entry->labels, name))) return name;
    }
    return NULL;
}

static host_id add_host(struct fleet *fleet, const struct host_entry *entry) {
    host_id id = fleet->host_count++;
    fleet->hosts =
        memory_grow(fleet->hosts, &fleet->host_capacity, fleet->host_count, sizeof *fleet->hosts);
    const char *name = arena_text(&fleet->arena, entry->name);
    fleet->hosts[id] = (struct host){
        .name = name,
        .address = name,
        .cell = join_cell(fleet, entry->cell ? entry->cell : DEFAULT_CELL),
    };
    name_table_put(&fleet->host_ids, name, id);
    return id;
}

static void add_details(struct fleet *fleet, struct host *host, const struct host_entry *entry) {
    if (entry->address) host->address = arena_text(&fleet->arena, entry->address);
    if (entry->ssh_user) host->ssh_user = arena_text(&fleet->arena, entry->ssh_user);
    if (entry->ssh_port) host->ssh_port = entry->ssh_port;
    add_labels(fleet, host, entry->labels);
}

int fleet_add_known(struct fleet *fleet, const struct host_entry *entry, struct error *err) {
    if (check_entry(entry, err) != 0) return -1;
    host_id id = fleet_find_host(fleet, entry->name);
    if (id == NO_HOST) {
        if (fleet->host_count >= HOST_SET_MAX)
            return error_at(err, entry->place, "split the fleet between several plans",
                            "the inventory has more than %d hosts", HOST_SET_MAX);
        id = add_host(fleet, entry);
    } else {
        const char *field = contradiction(fleet, &fleet->hosts[id], entry);
        if (field)
            return error_at(err, entry->place,
                            "make the two entries agree, or give each host a name of its own",
                            "%s is listed again with another %s", entry->name, field);
    }
    struct host *host = &fleet->hosts[id];
    if (entry->cell && !text_equal(entry->cell, fleet->cells[host->cell].name)) {
        leave_cell(fleet, host->cell);
        host->cell = join_cell(fleet, entry->cell);
    }
    add_details(fleet, host, entry);
    return host->labels.count > HOST_LABELS_MAX ? refuse_labels(entry, err) : 0;
}

/* How many numbers, with dots between, stand before its end or its port; 0 if anything else does.
 */
static size_t count_numbers(const char *address) {
    const char *colon = strchr(address, ':');
    if (colon && strchr(colon + 1, ':')) return 0;
    for (size_t count = 1;; count++) {
        const bool is_hex = address[0] == '0' && (address[1] == 'x' || address[1] == 'X');
        if (is_hex) address += 2;
        const size_t digits = strspn(address, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
        address += digits;
        if (digits == 0) return 0;
        if (*address == '\0' || *address == ':') return count;
        if (*address++ != '.') return 0;
    }
}

/* The system reads 010 as 8, and 10.1 as 10.0.0.1. A host may still be named 0710 or 1.10. */
static int check_address(const struct host_entry *entry, struct error *err) {
    const char *address = entry->address ? entry->address : entry->name;
    if (count_numbers(address) < (text_equal(address, entry->name) ? 3U : 1U)) return 0;
    char bare[INET_ADDRSTRLEN + 1];
    struct in_addr parsed;
    text_format(bare, sizeof bare, "%.*s", (int)strcspn(address, ":"), address);
    if (inet_pton(AF_INET, bare, &parsed) == 1) return 0;
    return error_at(err, entry->place, "write four numbers from 0 to 255, with no leading zeros",
                    "the address %.100s is ambiguous: programs read it in different ways", address);
}

int fleet_add(struct fleet *fleet, const struct host_entry *entry, struct error *err) {
    return check_address(entry, err) != 0 ? -1 : fleet_add_known(fleet, entry, err);
}

/* The list doubles whenever its length reaches a power of two. */
static struct host *append_alias(struct arena *arena, struct host *host) {
    size_t count = host->alias_count++;
    if ((count & (count - 1)) == 0) {
        struct host *longer = arena_new(arena, count > 0 ? 2 * count : 1, sizeof *longer);
        if (count > 0) memcpy(longer, host->aliases, count * sizeof *longer);
        host->aliases = longer;
    }
    return (struct host *)&host->aliases[count]; /* It is const only to the fleet's readers. */
}

int fleet_add_alias(struct fleet *fleet, host_id id, const struct host_entry *entry,
                    struct error *err) {
    if (check_entry(entry, err) != 0) return -1;
    if (fleet_find_host(fleet, entry->name) != NO_HOST)
        return error_at(err, entry->place, "give each host a name of its own", "%s is listed twice",
                        entry->name);
    struct host *alias = append_alias(&fleet->arena, &fleet->hosts[id]);
    alias->name = alias->address = arena_text(&fleet->arena, entry->name);
    alias->cell = fleet->hosts[id].cell;
    alias->listed_cell = arena_text(&fleet->arena, entry->cell ? entry->cell : DEFAULT_CELL);
    add_details(fleet, alias, entry);
    name_table_put(&fleet->host_ids, alias->name, id);
    return 0;
}

void fleet_free(struct fleet *fleet) {
    free(fleet->hosts);
    free(fleet->cells);
    name_table_free(&fleet->host_ids);
    name_table_free(&fleet->cell_ids);
    arena_free(&fleet->arena);
    *fleet = (struct fleet){0};
}
