#include "engine/peer_sets.h"

#include <stdlib.h>

#include "engine/state.h"

/* Linked hosts form a tree, whose root speaks for them. */
struct link {
    struct link *parent;
    uint32_t size;
    struct peer_set *peer_set;
};

static struct link *root_of(struct link *link) {
    while (link->parent) link = link->parent;
    return link;
}

static void unite(struct link *one, struct link *other) {
    one = root_of(one);
    other = root_of(other);
    if (one == other) return;
    struct link *larger = one->size >= other->size ? one : other;
    struct link *smaller = larger == one ? other : one;
    smaller->parent = larger;
    larger->size += smaller->size;
}

/* last_in holds, for each backend, the host that was last seen in it. */
static void link_hosts(const struct cell_run *cell, struct link *links,
                       const struct host_run **last_in) {
    for (uint32_t index = 0; index < cell->size; index++) {
        const struct host_run *host = cell->hosts[index];
        links[index].size = 1;
        for (uint32_t at = 0; at < host->stake_count; at++) {
            if (host->stakes[at].group->kind != GROUP_BACKEND) continue;
            const struct host_run **last = &last_in[host->stakes[at].place.backend];
            if (*last && (*last)->cell == cell) unite(&links[(*last)->index], &links[index]);
            *last = host;
        }
    }
}

static void move(struct host_run *host, struct peer_set *set) {
    for (enum tally tally = 0; tally < TALLY_COUNT; tally++) {
        host->peer_set->count[tally] -= counts_as(host, tally);
        set->count[tally] += counts_as(host, tally);
    }
    host->peer_set->size--;
    set->size++;
    host->peer_set = set;
}

/* A host that is linked to none stays with the first that are, for want of better peers. */
static void part_cell(struct engine *engine, struct cell_run *cell, struct link *links) {
    struct peer_set *last = NULL;
    for (uint32_t index = 0; index < cell->size; index++) {
        struct link *root = root_of(&links[index]);
        if (root->size == 1) continue;
        if (!root->peer_set) {
            if (last) last->next = arena_new(&engine->lasting, 1, sizeof *last);
            root->peer_set = last = last ? last->next : &cell->peer_sets;
        }
        move(cell->hosts[index], root->peer_set);
    }
}

bool peer_sets_part(struct engine *engine) {
    if (engine->has_parted_peer_sets || engine->backend_count == 0) return false;
    engine->has_parted_peer_sets = true;
    const struct host_run **last_in =
        (const struct host_run **)memory_new(engine->backend_count, sizeof(struct host_run *));
    for (cell_id id = 0; id < engine->cell_count; id++) {
        struct cell_run *cell = &engine->cells[id];
        struct link *links = memory_new(cell->size, sizeof *links);
        link_hosts(cell, links, last_in);
        part_cell(engine, cell, links);
        free(links);
    }
    free((void *)last_in);
    return true;
}
