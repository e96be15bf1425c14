/* fleet.h: the hosts of a plan and the cells that they form. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/name_table.h"

typedef uint32_t host_id; /* An index into fleet.hosts. */
typedef uint32_t cell_id; /* An index into fleet.cells. */
#define NO_HOST UINT32_MAX
#define NO_CELL UINT32_MAX
#define DEFAULT_CELL "default"

struct pair {
    const char *name;
    const char *value;
};

struct pairs {
    const struct pair *items;
    size_t count;
};

/* The value of the last pair with this name, or NULL. */
const char *pairs_get(struct pairs pairs, const char *name);

struct host {
    const char *name;
    const char *address;  /* The name, unless the inventory gives another. */
    const char *ssh_user; /* NULL: the plan's, or ssh's own choice. */
    uint16_t ssh_port;    /* 0: likewise. */
    cell_id cell;
    struct pairs labels;
    const char *machine; /* As the plan states it; NULL when it does not. */
    /* The inventory's other entries for the same process, which are no hosts of the fleet. */
    const struct host *aliases;
    uint32_t alias_count;
    /* Of an alias: its {{cell}}, as the inventory gave it. Its `cell` is its host's. */
    const char *listed_cell;
};

/* The host's own entry at 0, and its aliases from 1 to alias_count. */
static inline const struct host *host_listing(const struct host *host, uint32_t index) {
    return index == 0 ? host : &host->aliases[index - 1];
}

struct cell {
    const char *name;
    uint32_t size;
};

/* A zeroed fleet is empty and ready. Hosts and cells stand in the order first seen. */
struct fleet {
    /* Where the hosts are, if the same plan can lead to others of the same names; or NULL. */
    const char *origin;
    struct host *hosts;
    uint32_t host_count;
    struct cell *cells;
    uint32_t cell_count;
    size_t host_capacity;
    size_t cell_capacity;
    struct name_table host_ids;
    struct name_table cell_ids;
    struct arena arena;
};

/* One host as an inventory gives it. Only name is required; the fleet copies everything. */
struct host_entry {
    const char *name;
    const char *address;
    const char *cell;
    const char *ssh_user;
    uint16_t ssh_port;
    struct pairs labels;
    struct place place;
};

/* Checks the entry and adds it. A repeat is merged, or refused when it contradicts the first. */
int fleet_add(struct fleet *fleet, const struct host_entry *entry, struct error *err);
/* As fleet_add, for a host that a fleet or a journal already holds: its address stands. */
int fleet_add_known(struct fleet *fleet, const struct host_entry *entry, struct error *err);
/* Checks the entry, and adds it as a further name of the host. */
int fleet_add_alias(struct fleet *fleet, host_id id, const struct host_entry *entry,
                    struct error *err);
/* The entry that would add this host or alias. It borrows from the fleet. */
struct host_entry fleet_entry(const struct fleet *fleet, const struct host *host);
/* Of a host or an alias. */
const char *fleet_cell_name(const struct fleet *fleet, const struct host *host);
/* By any of its names. */
host_id fleet_find_host(const struct fleet *fleet, const char *name);
/* The host or the alias that has this name, or NULL. */
const struct host *fleet_find_listing(const struct fleet *fleet, const char *name);
cell_id fleet_find_cell(const struct fleet *fleet, const char *name);
void fleet_free(struct fleet *fleet);
