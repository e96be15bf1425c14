/* import.h: reads the text of an inventory, in any format that relight knows, into a fleet. */
#pragma once

#include "adapters/inventory/ansible.h"
#include "model/keys.h"

enum { INVENTORY_BYTES_MAX = 256 << 20 };

enum inventory_format {
    FORMAT_AUTO,
    FORMAT_ANSIBLE,
    FORMAT_INI,
    FORMAT_YAML,
    FORMAT_JSON,
    FORMAT_FILE_SD,
    FORMAT_CSV,
    FORMAT_LIST,
};

/* The keys that the file and command inventories share. */
struct import_settings {
    struct place place;
    struct text_list groups;
    const char *cell_from;
    enum inventory_format format;
};

extern const struct section import_section;

/* Set the first four fields and leave the rest zeroed. */
struct import {
    const struct import_settings *settings;
    struct text_list wanted; /* The names that the plan or the selection uses. */
    struct pairs vars;
    struct fleet *fleet;

    struct arena arena;
    struct ansible ansible; /* Gathered over all files, since one may add to another's groups. */
    unsigned char *group_found; /* For each of settings->groups. */
};

/* name is the text's path, or says where it came from. */
int import_text(struct import *import, const char *name, const char *text, struct error *err);
/* Adds the hosts that were waiting for the last file. */
int import_finish(struct import *import, struct error *err);
void import_free(struct import *import);

/* For the readers of formats in which a host is one record: adds the hosts of entry, taking their
 * cell and group from its labels. With is_pattern its name may be a set, or end in an ssh port. */
int import_record(struct import *import, const struct host_entry *entry, bool is_pattern,
                  struct error *err);
