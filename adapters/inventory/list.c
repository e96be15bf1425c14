/* list.c: hosts written in the plan itself. */
#include "adapters/inventory/host_pattern.h"
#include "model/adapter.h"

struct listed_host {
    struct place place;
    const char *name;
    const char *address;
    const char *cell;
    struct pairs labels;
    const char *ssh_user;
    uint32_t ssh_port;
};

struct list_config {
    struct place place;
    struct LIST_OF(struct listed_host) entries;
};

static const struct key host_keys[] = {
    {"name", KEY_TEXT, offsetof(struct listed_host, name), KEY_REQUIRED,
     .help = "A host, or a set such as fe[01-20]. A :PORT after it is the ssh port."},
    {"address", KEY_TEXT, offsetof(struct listed_host, address),
     .help = "Where calls reach it, when that is not its name."},
    {"cell", KEY_TEXT, offsetof(struct listed_host, cell),
     .help = "The group of hosts that it shares traffic and a floor with."},
    {"labels", KEY_PAIRS, offsetof(struct listed_host, labels),
     .help = "Values for {{names}} and for --label."},
    {"ssh_user", KEY_TEXT, offsetof(struct listed_host, ssh_user), .help = "In place of ssh.user."},
    {"ssh_port", KEY_COUNT, offsetof(struct listed_host, ssh_port), KEY_POSITIVE,
     .help = "In place of ssh.port."},
};

static int finish_host(void *value, struct arena *arena, struct error *err) {
    (void)arena;
    const struct listed_host *host = value;
    if (host->ssh_port <= UINT16_MAX) return 0;
    return error_at(err, host->place, "give a number from 1 to 65535", "%u is not a port",
                    host->ssh_port);
}

static const struct section host_section = {"host", sizeof(struct listed_host),
                                            SECTION_KEYS(host_keys), "name", finish_host};

static const struct key list_keys[] = {
    {"entries", KEY_SECTION, offsetof(struct list_config, entries), KEY_REQUIRED | KEY_LIST,
     .help = "The hosts.", .section = &host_section},
};

static const struct section list_section = {"list inventory", sizeof(struct list_config),
                                            SECTION_KEYS(list_keys), .shorthand = "entries"};

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    (void)around;
    (void)wanted;
    const struct list_config *list = config;
    for (size_t i = 0; i < list->entries.count; i++) {
        const struct listed_host *host = &list->entries.items[i];
        struct host_entry entry = {.name = host->name,
                                   .address = host->address,
                                   .cell = host->cell,
                                   .ssh_user = host->ssh_user,
                                   .ssh_port = (uint16_t)host->ssh_port,
                                   .labels = host->labels,
                                   .place = host->place};
        if (host_pattern_add(fleet, &entry, err) != 0) return -1;
    }
    return 0;
}

static const struct inventory_ops ops = {.load = load};

const struct adapter list_inventory = {ADAPTER_INVENTORY, "list",
                                       "Hosts written in the plan itself.", &list_section, &ops};
