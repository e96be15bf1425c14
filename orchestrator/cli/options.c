#include "cli/options.h"

#include <string.h>

#include "base/text.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/request.h"
#include "model/names.h"

/* A flag as it was typed. */
struct typed_flag {
    const char *name;
    enum flag flag;    /* FLAG_COUNT when there is none of that name. */
    const char *value; /* NULL when it has none. */
};

/* The words, sorted by kind. Flags are judged later, since they may come before the command. */
struct sorted_words {
    struct typed_flag *flags;
    size_t flag_count;
    const char **plain;
    size_t plain_count;
    size_t plain_before_dashes;
    bool wants_help;
    bool wants_version;
};

bool option_given(const struct options *options, enum flag flag) {
    return options->flags[flag].count > 0;
}

const char *option_value(const struct options *options, enum flag flag) {
    struct text_list values = options->flags[flag];
    return values.count > 0 ? values.items[values.count - 1] : NULL;
}

/* Reads the flag at *index, and moves *index to its value if that is the next word. */
static struct typed_flag take_flag(struct arena *arena, const struct command *command,
                                   struct text_list words, size_t *index) {
    const char *word = text_equal(words.items[*index], "-y") ? "--yes" : words.items[*index];
    size_t length = strcspn(word, "=");
    struct typed_flag typed = {.name = arena_bytes(arena, word, length)};
    while (typed.flag < FLAG_COUNT && !text_equal(flag_specs[typed.flag].name, typed.name))
        typed.flag++;
    if (word[length] == '=')
        typed.value = word + length + 1;
    else if (typed.flag < FLAG_COUNT && flag_spec_for(command, typed.flag)->argument &&
             *index + 1 < words.count && !text_starts_with(words.items[*index + 1], "--"))
        typed.value = words.items[++*index];
    return typed;
}

static const struct command *command_named(const struct command *const *known, const char *name) {
    while (*known && !text_equal((*known)->name, name)) known++;
    return *known;
}

/* Once the command has been named, it says which of its flags take a value. */
static struct sorted_words sort_words(struct arena *arena, const struct command *const *known,
                                      struct text_list words) {
    struct sorted_words sorted = {
        .flags = arena_new(arena, words.count, sizeof *sorted.flags),
        .plain = arena_new(arena, words.count + 1, sizeof *sorted.plain),
    };
    size_t i = 0;
    for (; i < words.count && !text_equal(words.items[i], "--"); i++) {
        const char *word = words.items[i];
        if (text_equal(word, "--help") || text_equal(word, "-h"))
            sorted.wants_help = true;
        else if (text_equal(word, "--version"))
            sorted.wants_version = true;
        else if (word[0] == '-' && word[1] != '\0')
            sorted.flags[sorted.flag_count++] =
                take_flag(arena, command_named(known, sorted.plain[0]), words, &i);
        else
            sorted.plain[sorted.plain_count++] = word;
    }
    sorted.plain_before_dashes = sorted.plain_count;
    while (++i < words.count) sorted.plain[sorted.plain_count++] = words.items[i];
    return sorted;
}

/* The next plain word before "--", or NULL. */
static const char *take_plain(struct sorted_words *sorted) {
    if (sorted->plain_before_dashes == 0) return NULL;
    sorted->plain_before_dashes--;
    sorted->plain_count--;
    return *sorted->plain++;
}

static struct text_list values_of(struct arena *arena, const struct sorted_words *sorted,
                                  enum flag flag) {
    const char **values = arena_new(arena, sorted->flag_count, sizeof *values);
    struct text_list list = {.items = values};
    for (size_t i = 0; i < sorted->flag_count; i++) {
        const struct typed_flag *typed = &sorted->flags[i];
        if (typed->flag == flag) values[list.count++] = typed->value ? typed->value : "";
    }
    return list;
}

static int find_command(struct invocation *invocation, const struct command *const *known,
                        const char *name, struct error *err) {
    invocation->command = command_named(known, name);
    if (invocation->command) return 0;
    size_t count = 0;
    while (known[count]) count++;
    const char **names = arena_new(&invocation->arena, count, sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = known[i]->name;
    const char *nearest = text_nearest(name, names, count);
    error_set(err, ERROR_INPUT, "`relight --help` lists the commands", "unknown command \"%s\"",
              name);
    return nearest ? error_remedy(err, "did you mean %s? %s", nearest, err->remedy) : -1;
}

static int refuse_flag(const struct command *command, const struct typed_flag *typed,
                       struct error *err) {
    if (typed->flag == FLAG_COUNT)
        error_set(err, ERROR_INPUT, NULL, "unknown flag %s", typed->name);
    else
        error_set(err, ERROR_INPUT, NULL, "%s does not take %s", command->name, typed->name);
    error_remedy(err, "`relight %s --help` lists its flags", command->name);
    const char *names[FLAG_COUNT];
    size_t count = 0;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (command_takes_flag(command, flag))
            names[count++] = flag_specs[flag].name + strlen("--");
    const char *nearest = text_nearest(typed->name + strspn(typed->name, "-"), names, count);
    return nearest ? error_remedy(err, "did you mean --%s? %s", nearest, err->remedy) : -1;
}

static int check_flag(const struct command *command, const struct typed_flag *typed,
                      struct error *err) {
    if (typed->flag == FLAG_COUNT || !command_takes_flag(command, typed->flag))
        return refuse_flag(command, typed, err);
    const struct flag_spec *spec = flag_spec_for(command, typed->flag);
    if (!spec->argument && typed->value)
        return error_set(err, ERROR_INPUT, "give it alone, or leave it out", "%s takes no value",
                         spec->name);
    /* An empty value is most often a script's unset variable, and must not mean "the default". */
    if (spec->argument && (!typed->value || (!*typed->value && typed->flag != FLAG_REASON))) {
        error_set(err, ERROR_INPUT, NULL, "%s needs a value%s", spec->name,
                  typed->value ? ", but it is empty" : "");
        return error_remedy(err, "write %s %s", spec->name, spec->argument);
    }
    return 0;
}

static int take_choice(const struct command *command, enum flag flag, struct options *options,
                       struct error *err) {
    const char *const *choices = flag_choices(command, flag);
    const char *value = option_value(options, flag);
    if (choices && flag == FLAG_FORMAT && option_given(options, FLAG_JSON)) {
        if (value && !text_equal(value, "json"))
            return error_set(err, ERROR_INPUT, "give one of them", "--json contradicts --format %s",
                             value);
        value = "json";
    }
    int index = choices && value ? name_index(choices, value) : 0;
    if (index >= 0) {
        options->choices[flag] = (unsigned)index;
        return 0;
    }
    struct text known = {0};
    flag_add_choices(&known, choices, ", ");
    error_set(err, ERROR_INPUT, NULL, "%s does not take '%s'", flag_specs[flag].name, value);
    error_remedy(err, "write one of: %s", text_string(&known));
    text_free(&known);
    return -1;
}

static int remedy_with_usage(const struct command *command, struct error *err) {
    struct text usage = {0};
    help_add_usage(&usage, command);
    error_remedy(err, "usage: %s", text_string(&usage));
    text_free(&usage);
    return -1;
}

static int take_arguments(const struct command *command, struct sorted_words *sorted,
                          struct options *options, struct error *err) {
    if (command->needs_plan) options->plan_path = take_plain(sorted);
    if (command->needs_plan && !options->plan_path) {
        error_set(err, ERROR_INPUT, NULL, "%s needs a plan file", command->name);
        return remedy_with_usage(command, err);
    }
    if (sorted->plain_count > 0 && !command->arguments) {
        error_set(err, ERROR_INPUT, NULL, "unexpected argument \"%s\"", sorted->plain[0]);
        return remedy_with_usage(command, err);
    }
    options->arguments.items = sorted->plain;
    options->arguments.count = sorted->plain_count;
    return 0;
}

/* Any other --set may hold a secret, and resume takes a run's own from its journal. */
static struct run_address address_of(struct arena *arena, const struct options *options) {
    struct text_list overrides = options->flags[FLAG_SET];
    const char **kept = arena_new(arena, overrides.count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < overrides.count; i++) {
        const char *override = overrides.items[i];
        if (text_starts_with(override, "name=") || text_starts_with(override, "state_dir="))
            kept[count++] = override;
    }
    return (struct run_address){
        options->plan_path, option_value(options, FLAG_STATE_DIR), {kept, count}};
}

int invocation_parse(struct invocation *invocation, const struct command *const *known,
                     struct text_list words, struct error *err) {
    *invocation = (struct invocation){.kind = INVOKE_COMMAND};
    struct sorted_words sorted = sort_words(&invocation->arena, known, words);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        invocation->options.flags[flag] = values_of(&invocation->arena, &sorted, flag);

    const char *name = take_plain(&sorted);
    if (sorted.wants_version || text_equal(name, "version")) {
        invocation->kind = INVOKE_VERSION;
        return 0;
    }
    if (sorted.wants_help || text_equal(name, "help")) {
        invocation->kind = INVOKE_HELP;
        while (text_equal(name, "help")) name = take_plain(&sorted);
        return name ? find_command(invocation, known, name, err) : 0;
    }
    if (!name && sorted.flag_count > 0 && sorted.flags[0].flag == FLAG_COUNT)
        return error_set(err, ERROR_INPUT, "see `relight --help`", "unknown flag %s",
                         sorted.flags[0].name);
    if (!name)
        return error_set(err, ERROR_INPUT, "`relight --help` lists the commands",
                         "no command was given");
    if (find_command(invocation, known, name, err) != 0) return -1;
    for (size_t i = 0; i < sorted.flag_count; i++)
        if (check_flag(invocation->command, &sorted.flags[i], err) != 0) return -1;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (take_choice(invocation->command, flag, &invocation->options, err) != 0) return -1;
    if (take_arguments(invocation->command, &sorted, &invocation->options, err) != 0) return -1;
    invocation->options.address = address_of(&invocation->arena, &invocation->options);
    return request_from_flags(&invocation->options, err);
}

void invocation_free(struct invocation *invocation) { arena_free(&invocation->arena); }

enum exit_status exit_status_for(enum error_kind kind) {
    switch (kind) {
    case ERROR_BUSY: return EXIT_BUSY;
    case ERROR_UNFINISHED: return EXIT_UNFINISHED;
    case ERROR_INPUT:
    case ERROR_SYSTEM: break;
    }
    return EXIT_BAD_INPUT;
}
