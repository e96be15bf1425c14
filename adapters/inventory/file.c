/* file.c: hosts from a file or a folder of files, with Ansible's group_vars and host_vars. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapters/inventory/import.h"
#include "base/file.h"
#include "document/document.h"
#include "model/adapter.h"

enum { FOLDER_DEPTH_MAX = 8 };

struct file_config {
    struct place place;
    const char *path;
    struct import_settings settings;
};

static const struct key file_keys[] = {
    {"path", KEY_PATH, offsetof(struct file_config, path),
     KEY_REQUIRED | KEY_TEMPLATE | KEY_NO_HOST, .help = "A file, or a folder of them."},
    {"settings", KEY_SECTION, offsetof(struct file_config, settings), KEY_EMBEDDED | KEY_INLINE,
     .section = &import_section},
};

static const struct section file_section = {"file inventory", sizeof(struct file_config),
                                            SECTION_KEYS(file_keys), .shorthand = "path"};

struct noted_files {
    const char *first;
    size_t count;
};

/* The files that an operator should hear of. */
struct notes {
    struct noted_files encrypted, shadowed, ini, not_ini;
};

static void note_file(struct noted_files *files, const char *path) {
    if (files->count++ == 0) files->first = path;
}

/* Where in the inventory a walk through folders stands. */
struct walk {
    struct import *import;
    struct notes *notes;
    unsigned depth;
    bool is_for_hosts; /* In host_vars, not group_vars. */
    uint32_t owner;    /* The host or group whose variables these are. */
};

typedef int entry_fn(struct walk walk, const char *path, const char *name, struct error *err);

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int compare_entries(const struct dirent **left, const struct dirent **right) {
    return strcmp((*left)->d_name, (*right)->d_name);
}

/* In the order of their names, and without hidden files and editors' backups. */
static int visit_folder(struct walk walk, const char *folder, entry_fn *visit, struct error *err) {
    if (++walk.depth > FOLDER_DEPTH_MAX)
        return error_set(err, ERROR_INPUT, "flatten it, or take out the link that loops",
                         "%s is more than %d folders deep", folder, FOLDER_DEPTH_MAX);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, compare_entries);
    if (count < 0)
        return error_set(err, ERROR_INPUT, "check its permissions", "cannot list %s: %s", folder,
                         strerror(errno));
    int rc = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (rc == 0 && !strchr(".#", name[0]) && name[strlen(name) - 1] != '~')
            rc = visit(walk, arena_format(&walk.import->arena, "%s/%s", folder, name), name, err);
        free(entries[i]);
    }
    free((void *)entries);
    return rc;
}

/* The length of name without the first of the endings that it has. */
static size_t stem_length(const char *name, const char *const *endings) {
    size_t length = strlen(name);
    for (; *endings; endings++)
        if (length >= strlen(*endings) && text_equal(name + length - strlen(*endings), *endings))
            return length - strlen(*endings);
    return length;
}

static const char *const variable_endings[] = {".yml", ".yaml", ".json", NULL};

static int set_variables(struct walk walk, const char *path, const char *text, struct error *err) {
    if (text_starts_with(text, "$ANSIBLE_VAULT")) {
        note_file(&walk.notes->encrypted, path);
        return 0;
    }
    struct document_source source = {path, text, true, REPEATS_ALIKE};
    struct node *root = NULL;
    if (document_parse(&source, &walk.import->arena, &root, err) != 0) return -1;
    if (root->kind != NODE_MAP && !node_is_null(root))
        return error_at(err, root->place, "write KEY: VALUE lines",
                        "this holds %s, not a map of variables", node_describe(root));
    if (walk.is_for_hosts)
        ansible_set_host_variables(&walk.import->ansible, walk.owner, root);
    else
        ansible_set_group_variables(&walk.import->ansible, walk.owner, FROM_VARS_FOLDER, root);
    return 0;
}

/* name is NULL for the file or folder that bears the owner's own name. */
static int read_variables(struct walk walk, const char *path, const char *name, struct error *err) {
    if (name && strchr(name, '.') && name[stem_length(name, variable_endings)] == '\0') return 0;
    if (is_folder(path))
        return name && strchr(name, '.') ? 0 : visit_folder(walk, path, read_variables, err);
    struct text text = {0};
    int rc = file_read_text(path, INVENTORY_BYTES_MAX, &text, err);
    if (rc == 0) rc = set_variables(walk, path, text_string(&text), err);
    text_free(&text);
    return rc;
}

/* Ansible reads only the first of NAME, NAME.yml, NAME.yaml and NAME.json. NULL if path is it. */
static const char *find_preferred(struct arena *arena, const char *path, size_t ending_length) {
    const char *candidate = arena_bytes(arena, path, strlen(path) - ending_length);
    const char *stem = candidate;
    for (size_t i = 0; !text_equal(candidate, path); i++) {
        if (access(candidate, F_OK) == 0) return candidate;
        candidate = arena_format(arena, "%s%s", stem, variable_endings[i]);
    }
    return NULL;
}

static int read_owner(struct walk walk, const char *path, const char *name, struct error *err) {
    struct import *import = walk.import;
    const struct name_table *owners =
        walk.is_for_hosts ? &import->ansible.host_ids : &import->ansible.group_ids;
    const size_t length = stem_length(name, variable_endings);
    if (!name_table_get_bytes(owners, name, length, &walk.owner)) return 0;
    const char *preferred = find_preferred(&import->arena, path, strlen(name) - length);
    if (!preferred) return read_variables(walk, path, NULL, err);
    note_file(&walk.notes->shadowed, path);
    return 0;
}

static int read_vars_folders(struct walk walk, const char *folder, struct error *err) {
    const char *groups = arena_format(&walk.import->arena, "%s/group_vars", folder);
    const char *hosts = arena_format(&walk.import->arena, "%s/host_vars", folder);
    if (is_folder(groups) && visit_folder(walk, groups, read_owner, err) != 0) return -1;
    walk.is_for_hosts = true;
    return is_folder(hosts) ? visit_folder(walk, hosts, read_owner, err) : 0;
}

static bool holds_no_hosts(const char *name) {
    static const char *const endings[] = {".bak", ".cfg", ".md",  ".orig", ".pyc", ".pyo", ".retry",
                                          ".rpm", ".rst", ".swp", ".tmp",  ".txt", NULL};
    return name[stem_length(name, endings)] != '\0' || text_starts_with(name, "README") ||
           text_equal(name, "group_vars") || text_equal(name, "host_vars") ||
           text_equal(name, "vars_plugins");
}

/* name is NULL for the path that the plan gives. */
static int read_hosts(struct walk walk, const char *path, const char *name, struct error *err) {
    if (name && holds_no_hosts(name)) return 0;
    if (is_folder(path)) return visit_folder(walk, path, read_hosts, err);
    const bool is_ini = text_equal(strrchr(path, '.'), ".ini");
    note_file(is_ini ? &walk.notes->ini : &walk.notes->not_ini, path);
    struct text text = {0};
    int rc = file_read_text(path, INVENTORY_BYTES_MAX, &text, err);
    if (rc == 0) rc = import_text(walk.import, path, text_string(&text), err);
    text_free(&text);
    return rc;
}

static const char *and_others(struct noted_files files) {
    return files.count > 1 ? " and other files are" : " is";
}

static void tell_notes(const struct notes *notes, const struct adapter_context *around) {
    if (!around->warn) return;
    if (notes->encrypted.count > 0)
        around->warn("%s%s encrypted and passed over; if addresses, logins or variables that the "
                     "plan uses are in there, "
                     "use hosts: {command: [ansible-inventory, -i, PATH, --list]}",
                     notes->encrypted.first, and_others(notes->encrypted));
    if (notes->shadowed.count > 0)
        around->warn("%s%s passed over, as by Ansible, which reads only the first of NAME, "
                     "NAME.yml, NAME.yaml and NAME.json",
                     notes->shadowed.first, and_others(notes->shadowed));
    if (notes->ini.count > 0 && notes->not_ini.count > 0)
        around->warn("%s%s read, though Ansible may pass over *.ini in a folder; take .ini off "
                     "the name, or move the file away if it is stale",
                     notes->ini.first, and_others(notes->ini));
}

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    const struct file_config *file = config;
    struct import import = {&file->settings, wanted, around->vars, .fleet = fleet};
    struct text path = {0};
    int rc = template_fill(&path, file->path, &(struct scope){.vars = around->vars}, TEMPLATE_PLAIN,
                           err);
    if (rc != 0) error_locate(err, file->place);
    struct notes notes = {0};
    const struct walk walk = {.import = &import, .notes = &notes};
    if (rc == 0) rc = read_hosts(walk, text_string(&path), NULL, err);
    if (rc == 0)
        rc = read_vars_folders(walk, is_folder(path.bytes) ? path.bytes : dirname(path.bytes), err);
    tell_notes(&notes, around);
    if (rc == 0) rc = import_finish(&import, err);
    import_free(&import);
    text_free(&path);
    return rc;
}

static const struct inventory_ops ops = {.load = load};

const struct adapter file_inventory = {
    ADAPTER_INVENTORY, "file", "An Ansible inventory, Prometheus file_sd, CSV or a plain list.",
    &file_section, &ops};
