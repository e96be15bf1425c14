#include "cli/help.h"

#include <string.h>

#include "cli/flags.h"

enum { PAGE_COLUMNS = 79, COMMAND_COLUMNS = 14, FLAG_COLUMNS = 26, STATUS_COLUMNS = 7 };

const struct exit_meaning exit_meanings[] = {
    {EXIT_DONE, "Done."},
    {EXIT_TROUBLE, "Some hosts failed, or headroom or diagnose found trouble."},
    {EXIT_BAD_INPUT, "Bad usage, plan, inventory or preflight. Nothing was changed."},
    {EXIT_HALTED, "A safety rule halted the run. It can be resumed."},
    {EXIT_BUSY, "Someone else holds the fleet's lock."},
    {EXIT_UNFINISHED, "An unfinished run must be resumed or aborted first."},
    {EXIT_ABORTED, "Aborted."},
    {EXIT_INTERRUPTED, "Interrupted. The run can be resumed."},
};
const size_t exit_meaning_count = COUNT_OF(exit_meanings);

/* Adds words from column indent on, and starts each further line there. */
static void add_wrapped(struct text *out, size_t indent, const char *words) {
    size_t column = indent;
    while (*words) {
        size_t length = strcspn(words, " \n");
        if (*words == '\n' || (column > indent && column + 1 + length > PAGE_COLUMNS)) {
            text_add_format(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            text_add_char(out, ' ');
            column++;
        }
        text_add_bytes(out, words, length);
        column += length;
        words += *words == '\n' ? 1 : length;
        words += strspn(words, " ");
    }
    text_add_char(out, '\n');
}

static void add_row(struct text *out, int columns, const char *term, const char *meaning) {
    text_add_format(out, "  %-*s ", columns - 3, term);
    add_wrapped(out, (size_t)columns, meaning);
}

static void add_flags(struct text *out, const struct command *command, const char *title,
                      uint64_t flags) {
    if (flags == 0) return;
    text_add_format(out, "\n%s:\n", title);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (!(flags & FLAG_BIT(flag))) continue;
        const struct flag_spec *spec = flag_spec_for(command, flag);
        char term[PAGE_COLUMNS];
        text_format(term, sizeof term, "%s %s", spec->name, spec->argument ? spec->argument : "");
        struct text help = {0};
        flag_add_help(&help, command, flag);
        add_row(out, FLAG_COLUMNS, term, text_string(&help));
        text_free(&help);
    }
}

void help_add_usage(struct text *out, const struct command *command) {
    text_add_format(out, "relight %s%s [FLAGS]", command->name, command->needs_plan ? " PLAN" : "");
    if (command->arguments) text_add_format(out, " %s", command->arguments);
}

void help_add_overview(struct text *out, const struct command *const *known) {
    text_add(out, "relight restarts and recovers a fleet of hosts while it keeps serving.\n\n"
                  "Usage: relight COMMAND PLAN [FLAGS]\n\nCommands:\n");
    for (; *known; known++) add_row(out, COMMAND_COLUMNS, (*known)->name, (*known)->summary);
    add_flags(out, NULL, "Common flags", COMMON_FLAGS);
    add_row(out, FLAG_COLUMNS, "--help, --version", "Show help, or the version.");
    text_add(out, "\nExit status:\n");
    for (size_t i = 0; i < COUNT_OF(exit_meanings); i++) {
        char number[STATUS_COLUMNS];
        text_format(number, sizeof number, "%d", (int)exit_meanings[i].status);
        add_row(out, STATUS_COLUMNS, number, exit_meanings[i].meaning);
    }
    text_add(out, "\n`relight help COMMAND` shows a command's flags and an example.\n"
                  "`relight schema --format md` describes every key of a plan.\n");
}

void help_add_command(struct text *out, const struct command *command) {
    add_wrapped(out, 0, command->summary);
    text_add(out, "\nUsage: ");
    help_add_usage(out, command);
    text_add_char(out, '\n');
    if (command->details) {
        text_add_char(out, '\n');
        add_wrapped(out, 0, command->details);
    }
    uint64_t selection = command->needs_plan ? command->flags & SELECTION_FLAGS : 0;
    add_flags(out, command, "Choosing hosts", selection);
    add_flags(out, command, "Flags", command->flags & ~(selection | COMMON_FLAGS));
    add_flags(out, command, "Common flags", command_common_flags(command));
    text_add(out, "\nExample:\n");
    for (const char *line = command->example; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        text_add_format(out, "  %.*s\n", (int)length, line);
        line += length;
    }
}
