/* manual.c: `relight manual`, which writes man pages from the tables of commands and flags. */
#include <string.h>

#include "base/file.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/help.h"

static const char introduction[] =
    "relight restarts a fleet of hosts while it keeps serving, and brings back a fleet that has "
    "stopped. A plan, in YAML or JSON, describes the fleet once; the command says what to do with "
    "it. `relight init` writes a first plan, and `relight schema --format md` lists every key.\n"
    "A plan runs commands, so trust it as you would a script.";

static const char state_sections[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B RELIGHT_STATE_DIR\nThe state folder, unless \\fB\\-\\-state\\-dir\\fR names one.\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".SH FILES\n"
    ".TP\n.I /var/lib/relight\n"
    "The state folder, with each fleet's lock and journals, if it exists and nothing names "
    "another. Operators who share a fleet must share this folder.\n"
    ".TP\n.I ~/.local/state/relight\nThe state folder otherwise.\n";

/* Keeps characters from being read as roff's own, or set as typographer's marks. */
static void add_escaped(struct text *page, const char *words) {
    for (; *words; words++) {
        if (page->bytes[page->length - 1] == '\n' && *words == '.') text_add(page, "\\&");
        switch (*words) {
        case '\\': text_add(page, "\\e"); break;
        case '-': text_add(page, "\\-"); break;
        case '\'': text_add(page, "\\(aq"); break;
        case '`': text_add(page, "\\(ga"); break;
        default: text_add_char(page, *words);
        }
    }
}

/* Lines of roff, then the words as a line of their own. */
static void add_block(struct text *page, const char *roff, const char *words) {
    text_add(page, roff);
    add_escaped(page, words);
    text_add_char(page, '\n');
}

static void add_heading(struct text *page, const char *name, const char *summary) {
    text_add_format(page, ".TH %s 1 \"\" \"relight " RELIGHT_VERSION "\"\n.nh\n.ad l\n", name);
    text_add(page, ".SH NAME\n");
    add_escaped(page, name);
    add_block(page, " \\- ", summary);
}

static void add_flags(struct text *page, const struct command *command, uint64_t flags) {
    struct text help = {0};
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (!(flags & FLAG_BIT(flag))) continue;
        const struct flag_spec *spec = flag_spec_for(command, flag);
        text_add(page, ".TP\n\\fB");
        add_escaped(page, spec->name);
        if (spec->argument) {
            text_add(page, " \\fI");
            add_escaped(page, spec->argument);
        }
        text_clear(&help);
        flag_add_help(&help, command, flag);
        add_block(page, "\\fR\n", text_string(&help));
    }
    text_free(&help);
}

static void add_overview(struct text *page) {
    add_heading(page, "relight", "restart and recover a fleet of hosts");
    add_block(page, ".SH SYNOPSIS\n", "relight COMMAND PLAN [FLAGS]");
    add_block(page, ".SH DESCRIPTION\n", introduction);
    text_add(page, ".SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++) {
        text_add_format(page, ".TP\n.BR relight\\-%s (1)\n", (*command)->name);
        add_block(page, "", (*command)->summary);
    }
    text_add(page, ".SH OPTIONS\n");
    add_flags(page, NULL, COMMON_FLAGS);
    add_block(page, ".TP\n.BR \\-\\-help \", \" \\-\\-version\n", "Show help, or the version.");
    text_add(page, ".SH EXIT STATUS\n");
    for (size_t i = 0; i < exit_meaning_count; i++) {
        text_add_format(page, ".TP\n.B %d\n", (int)exit_meanings[i].status);
        add_block(page, "", exit_meanings[i].meaning);
    }
    text_add(page, state_sections);
    text_add(page, ".SH SEE ALSO\n.BR relight\\-fleet (1)\n");
}

static void add_command(struct text *page, const char *name, const struct command *command) {
    struct text usage = {0};
    help_add_usage(&usage, command);
    add_heading(page, name, command->summary);
    add_block(page, ".SH SYNOPSIS\n", text_string(&usage));
    add_block(page, ".SH DESCRIPTION\n", command->details ? command->details : command->summary);
    text_add(page, ".SH OPTIONS\n");
    add_flags(page, command, command->flags & ~COMMON_FLAGS);
    add_flags(page, command, command_common_flags(command));
    add_block(page, ".SH EXAMPLES\n.EX\n", command->example);
    text_add(page, ".EE\n.SH SEE ALSO\n.BR relight (1)\n");
    text_free(&usage);
}

/* command is NULL for the overview. */
static int write_page(const char *folder, const struct command *command, struct error *err) {
    struct arena arena = {0};
    struct text page = {0};
    const char *name = command ? arena_format(&arena, "relight-%s", command->name) : "relight";
    if (command)
        add_command(&page, name, command);
    else
        add_overview(&page);
    const char *path = arena_format(&arena, "%s/%s.1", folder, name);
    int rc = file_write_atomic(path, page.bytes, page.length, err);
    text_free(&page);
    arena_free(&arena);
    return rc;
}

static int run(const struct options *options, struct error *err) {
    if (options->arguments.count != 1 || !*options->arguments.items[0])
        return error_set(err, ERROR_INPUT, "`relight help COMMAND` shows help on the terminal",
                         "manual needs one folder to write the man pages in");
    const char *folder = options->arguments.items[0];
    if (folder_create(folder, err) != 0 || write_page(folder, NULL, err) != 0) return -1;
    for (const struct command *const *command = commands; *command; command++)
        if (write_page(folder, *command, err) != 0) return -1;
    return EXIT_DONE;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Write the man pages into a folder.",
    .details = "One page for relight and one for each command. `make install` does this for you.",
    .arguments = "DIR",
    .example = "relight manual ~/.local/share/man/man1",
    .run = run,
};
