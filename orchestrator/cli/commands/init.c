/* init.c: `relight init`, which writes a first plan. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/recipes.h"
#include "cli/views/first_plan.h"
#include "run/session.h"

enum { NAME_BYTES_MAX = 64 };

static const char default_path[] = "plan.yaml";

static int check_flags(const struct options *options, struct error *err) {
    static const enum flag needs[][2] = {{FLAG_GROUP, FLAG_INVENTORY},
                                         {FLAG_BACKEND, FLAG_HAPROXY},
                                         {FLAG_NAMESPACE, FLAG_KUBERNETES}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (option_given(options, needs[i][0]) && !option_given(options, needs[i][1]))
            return error_set(err, ERROR_INPUT, "give both, or neither", "%s goes with %s",
                             flag_specs[needs[i][0]].name, flag_specs[needs[i][1]].name);
    if (options->flags[FLAG_HOSTS].count + options->flags[FLAG_INVENTORY].count +
            options->flags[FLAG_KUBERNETES].count >
        1)
        return error_set(err, ERROR_INPUT,
                         "give one of --hosts, --inventory and --kubernetes, once",
                         "the hosts can come from only one place");
    if (option_given(options, FLAG_SET))
        return error_set(err, ERROR_INPUT, "edit the plan once it is written",
                         "init takes no --set");
    if (options->arguments.count > 1)
        return error_set(err, ERROR_INPUT, "name one file to write", "unexpected argument \"%s\"",
                         options->arguments.items[1]);
    return 0;
}

static int check_recipe_flags(const struct options *options, const struct recipe *recipe,
                              struct error *err) {
    static const enum flag sources[] = {FLAG_HOSTS, FLAG_INVENTORY, FLAG_HAPROXY, FLAG_KUBERNETES};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        bool names_hosts = sources[i] == FLAG_HOSTS || sources[i] == FLAG_INVENTORY;
        if (!option_given(options, sources[i])) continue;
        if (names_hosts && recipe_asks_for_hosts(recipe->text)) continue;
        if (sources[i] == FLAG_HAPROXY && recipe_asks_for_haproxy(recipe->text)) continue;
        return error_set(err, ERROR_INPUT, "leave it out, and edit the plan once it is written",
                         "the recipe %s takes no %s", recipe->name, flag_specs[sources[i]].name);
    }
    return 0;
}

/* The file's name without its extension, made fit to name a plan. */
static const char *name_after(struct arena *arena, const char *path, const char *otherwise) {
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strcspn(base, ".");
    char *name = arena_bytes(arena, base, length < NAME_BYTES_MAX ? length : NAME_BYTES_MAX);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_') *at = '-';
    name += strspn(name, "-");
    return name[0] && !text_equal(name, "plan") ? name : otherwise;
}

/* A plan's paths start at its own folder, and the operator's at the current one. */
static const char *as_seen_from(struct arena *arena, const char *plan_path, const char *path) {
    if (!path || path[0] == '/' || !strchr(plan_path, '/')) return path;
    char *folder = getcwd(NULL, 0);
    const char *whole = folder ? arena_format(arena, "%s/%s", folder, path) : path;
    free(folder);
    return whole;
}

static struct first_plan describe(struct arena *arena, const struct options *options,
                                  const struct recipe *recipe, const char *path) {
    const char *socket = option_value(options, FLAG_HAPROXY);
    bool is_address = socket && strchr(socket, ':') && !strchr(socket, '/');
    return (struct first_plan){
        .recipe = recipe ? recipe->text : NULL,
        .name = name_after(arena, path, recipe ? recipe->name : "fleet"),
        .host_set = option_value(options, FLAG_HOSTS),
        .inventory = as_seen_from(arena, path, option_value(options, FLAG_INVENTORY)),
        .group = option_value(options, FLAG_GROUP),
        .haproxy_socket = is_address ? socket : as_seen_from(arena, path, socket),
        .backend = option_value(options, FLAG_BACKEND),
        .selector = option_value(options, FLAG_KUBERNETES),
        .namespace = option_value(options, FLAG_NAMESPACE),
    };
}

static int write_new(const char *path, const char *text, struct error *err) {
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return error_set(err, ERROR_INPUT, "name another file: relight init NAME.yaml",
                         "%s already exists, and init never overwrites", path);
    if (!file)
        return error_set(err, ERROR_INPUT, "name a file in a folder that you can write to",
                         "cannot create %s: %s", path, strerror(errno));
    bool is_written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && is_written) return 0;
    error_set(err, ERROR_SYSTEM, "free some space", "cannot write %s: %s", path, strerror(errno));
    unlink(path);
    return -1;
}

static int count_hosts(const char *path, uint32_t *count, struct error *err) {
    const struct run_request plain = {
        .plan_path = path, .warn = output_warning, .say = output_warning};
    struct session session;
    int rc = session_open(&session, &plain, err);
    if (rc == 0) rc = session_load_fleet(&session, err);
    *count = session.fleet.host_count;
    session_close(&session);
    return rc;
}

static json_t *list_guesses(const char *text) {
    json_t *guesses = json_array();
    for (int line = 1; *text; line++) {
        const char *end = strchr(text, '\n');
        const char *mark = strstr(text, "# " FILL_IN);
        const char *what = mark ? mark + strlen("# " FILL_IN) : end;
        if (what < end)
            json_array_append_new(guesses, json_pack("{s:i, s:s%}", "line", line, "what", what,
                                                     (size_t)(end - what)));
        text = end + 1;
    }
    return guesses;
}

static const char *key_on_line(const char *text, int line) {
    while (--line > 0) text = strchr(text, '\n') + 1;
    return text + strspn(text, " -{");
}

static void tell(const char *path, const char *text, uint32_t host_count, const json_t *guesses) {
    const char *lead = json_array_size(guesses) > 0 ? " Fill in:" : "";
    if (host_count > 0)
        output_prose("Wrote %s, for %u host%s.%s", path, host_count, plural(host_count), lead);
    else
        output_prose("Wrote %s.%s", path, lead);
    for (size_t i = 0; i < json_array_size(guesses); i++) {
        const json_t *guess = json_array_get(guesses, i);
        const int line = (int)json_integer_value(json_object_get(guess, "line"));
        const char *key = key_on_line(text, line);
        output_prose("  line %-3d %.*s: %s", line, (int)strcspn(key, ":"), key,
                     json_string_value(json_object_get(guess, "what")));
    }
    struct text word = {0};
    escape_add(&word, ESCAPE_SHELL, path);
    output_prose("Then try it, which changes nothing: relight check %s --live", text_string(&word));
    text_free(&word);
}

/* A bad host set or file is the operator's slip; a service may only be out of reach for now. */
static int try_hosts(const char *path, const struct first_plan *plan, uint32_t *count,
                     struct error *err) {
    bool is_local = plan->host_set || plan->inventory;
    if (!is_local && (plan->recipe || (!plan->selector && !plan->haproxy_socket))) return 0;
    if (count_hosts(path, count, err) == 0) return 0;
    if (is_local) {
        unlink(path);
        return -1;
    }
    *count = 0;
    output_warning("the hosts cannot be listed yet: %s; %s", err->cause, err->remedy);
    return 0;
}

static int write_plan(struct arena *arena, const struct options *options, struct error *err) {
    const char *service = option_value(options, FLAG_FOR);
    const struct recipe *recipe = service ? recipes_find(arena, service, err) : NULL;
    if (service && (!recipe || check_recipe_flags(options, recipe, err) != 0)) return -1;
    const char *path = options->arguments.count > 0 ? options->arguments.items[0] : default_path;
    struct text text = {0};
    struct first_plan plan = describe(arena, options, recipe, path);
    first_plan_add(&text, &plan);
    uint32_t host_count = 0;
    int rc = write_new(path, text_string(&text), err);
    if (rc == 0) rc = try_hosts(path, &plan, &host_count, err);
    json_t *guesses = list_guesses(text_string(&text));
    if (rc == 0 && option_given(options, FLAG_JSON))
        output_event("init", json_pack("{s:o, s:i, s:O}", "plan", output_string(path), "hosts",
                                       (int)host_count, "fill_in", guesses));
    else if (rc == 0)
        tell(path, text_string(&text), host_count, guesses);
    json_decref(guesses);
    text_free(&text);
    return rc;
}

static void list_recipes(struct arena *arena, bool as_json) {
    const struct recipe_list all = recipes_list(arena);
    for (size_t i = 0; i < all.count; i++) {
        const struct recipe *recipe = &all.items[i];
        if (as_json) {
            output_event("recipe",
                         json_pack("{s:s, s:s, s:s}", "name", recipe->name, "summary",
                                   recipe->summary, "tested_against", recipe->tested_against));
        } else {
            output_prose("%s", recipe->name);
            output_prose("  %s", recipe->summary);
            output_prose("  Tested against %s", recipe->tested_against);
        }
    }
    if (!as_json) output_prose("Start from one: relight init --for NAME");
}

static int run(const struct options *options, struct error *err) {
    if (check_flags(options, err) != 0) return -1;
    struct arena arena = {0};
    int rc = 0;
    if (text_equal(option_value(options, FLAG_FOR), "list"))
        list_recipes(&arena, option_given(options, FLAG_JSON));
    else
        rc = write_plan(&arena, options, err);
    arena_free(&arena);
    return rc == 0 ? EXIT_DONE : -1;
}

static const struct flag_spec own_specs[FLAG_COUNT] = {
    [FLAG_HOSTS] = {"--hosts", "SET", "The fleet's hosts, such as fe[01-20,31]."},
    [FLAG_FOR] = {"--for", "RECIPE", "Start from the plan for a known service; list names them."},
};

const struct command init_command = {
    .name = "init",
    .summary = "Write a first plan.",
    .details = "Writes a short, commented plan from what you have, to plan.yaml unless you name "
               "another file, and says what to fill in. The hosts come from --hosts, --inventory "
               "or --kubernetes, or else from --haproxy, which also becomes the balancer. With "
               "--for, the plan is a recipe that has been tested against that service, and "
               "--haproxy is only its balancer. It "
               "never overwrites a file.",
    .arguments = "[FILE]",
    .example = "relight init edge.yaml --inventory hosts.ini --haproxy /run/haproxy/admin.sock",
    .flags = FLAG_BIT(FLAG_HOSTS) | FLAG_BIT(FLAG_INVENTORY) | FLAG_BIT(FLAG_GROUP) |
             FLAG_BIT(FLAG_HAPROXY) | FLAG_BIT(FLAG_BACKEND) | FLAG_BIT(FLAG_KUBERNETES) |
             FLAG_BIT(FLAG_NAMESPACE) | FLAG_BIT(FLAG_FOR),
    .own_specs = own_specs,
    .run = run,
};
