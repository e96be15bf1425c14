/* completion.c: `relight completion`, which writes a shell's completion script from the tables of
 * commands and flags. The scripts never read a plan, since reading one may run its commands. */
#include <string.h>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"

enum offer_kind {
    OFFER_NOTHING,
    OFFER_WORDS,
    OFFER_FILES,
    OFFER_FOLDERS,
    OFFER_PLANS,
    OFFER_DRILLS
};

/* What may stand in one place of a command line. */
struct offer {
    enum offer_kind kind;
    const char *const *words; /* Ends with NULL. */
};

static const struct {
    const char *bash;
    const char *zsh;
} offer_actions[] = {
    [OFFER_NOTHING] = {"nothing", " "},
    [OFFER_FILES] = {"files", "_files"},
    [OFFER_FOLDERS] = {"folders", "_files -/"},
    [OFFER_PLANS] = {"plans", "_files -g \"*.(yaml|yml|json)(-.)\""},
    [OFFER_DRILLS] = {"drills", "_relight_drills"},
};

static const char *const shells[] = {"bash", "zsh", NULL};

#define LIST_DRILLS "drill --json 2>/dev/null | sed -n 's/.*\"name\":\"\\([a-z0-9-]*\\)\".*/\\1/p'"

static struct offer offer_for_placeholder(const char *placeholder) {
    static const char *const files[] = {"PATH", "JOURNAL", "SOCKET", "FILE", "[FILE]"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equal(placeholder, files[i])) return (struct offer){OFFER_FILES, NULL};
    return (struct offer){text_equal(placeholder, "DIR") ? OFFER_FOLDERS : OFFER_NOTHING, NULL};
}

static struct offer offer_for_value(const struct command *command, enum flag flag) {
    const char *const *choices = flag_choices(command, flag);
    if (choices) return (struct offer){OFFER_WORDS, choices};
    return offer_for_placeholder(flag_spec_for(command, flag)->argument);
}

static struct offer offer_for_first_argument(const struct command *command) {
    if (command->needs_plan) return (struct offer){OFFER_PLANS, NULL};
    if (text_equal(command->name, "drill")) return (struct offer){OFFER_DRILLS, NULL};
    if (text_equal(command->name, "completion")) return (struct offer){OFFER_WORDS, shells};
    return offer_for_placeholder(command->arguments);
}

/* bash parts words at "=" and ":" too, so --set a=b arrives as four of them. */
static const char bash_functions[] =
    "_relight_offer() {\n"
    "    local -a how\n"
    "    case $1 in\n"
    "    nothing) return ;;\n"
    "    words) how=(-W \"$2\") ;;\n"
    "    drills) how=(-W \"$(\"${COMP_WORDS[0]}\" " LIST_DRILLS ")\") ;;\n"
    "    files) how=(-f) ;;\n"
    "    folders) how=(-d) ;;\n"
    "    plans) how=(-o plusdirs -f -X '!*.[yj][ams][mlo]*') ;;\n"
    "    esac\n"
    "    [[ ${how[0]} == -W ]] || compopt -o filenames\n"
    "    mapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$current\")\n"
    "}\n\n"
    "_relight() {\n"
    "    local current=$2 command= flag= joined= arguments=0 index word\n"
    "    local flags='--help --version' valued=' ' first\n"
    "    for ((index = 1; index < COMP_CWORD; index++)); do\n"
    "        word=${COMP_WORDS[index]}\n"
    "        if [[ $word == -- ]]; then compopt -o default; return\n"
    "        elif [[ $word == [=:] ]]; then joined=yes\n"
    "        elif [[ $flag || $joined ]]; then flag= joined=\n"
    "        elif [[ $valued == *\" $word \"* ]]; then flag=$word\n"
    "        elif [[ $word == -* || $word == help && ! $command ]]; then :\n"
    "        elif [[ $command ]]; then arguments=$((arguments + 1))\n"
    "        else command=$word; _relight_describe\n"
    "        fi\n"
    "    done\n"
    "    if [[ $flag ]]; then _relight_value\n"
    "    elif [[ $joined ]]; then return\n"
    "    elif [[ $current == -* ]]; then _relight_offer words \"$flags\"\n"
    "    elif [[ ! $command ]]; then _relight_commands\n"
    "    elif ((arguments == 0)); then _relight_offer \"${first[@]:-nothing}\"\n"
    "    fi\n"
    "}\n\n"
    "complete -F _relight relight\n";

static void add_bash_offer(struct text *out, struct offer offer) {
    if (offer.kind == OFFER_WORDS) {
        text_add(out, "words '");
        flag_add_choices(out, offer.words, " ");
        text_add_char(out, '\'');
    } else {
        text_add(out, offer_actions[offer.kind].bash);
    }
}

static void add_bash_description(struct text *out, const struct command *command) {
    text_add_format(out, "    %s)\n        flags='--help", command->name);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (command_takes_flag(command, flag)) text_add_format(out, " %s", flag_specs[flag].name);
    text_add(out, "'\n        valued=' ");
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (command_takes_flag(command, flag) && flag_spec_for(command, flag)->argument)
            text_add_format(out, "%s ", flag_specs[flag].name);
    text_add(out, "'\n        first=(");
    add_bash_offer(out, offer_for_first_argument(command));
    text_add(out, ") ;;\n");
}

static void add_bash_values(struct text *out, const struct command *command) {
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        struct offer offer = offer_for_value(command, flag);
        if (!command_takes_flag(command, flag) || offer.kind == OFFER_NOTHING) continue;
        text_add_format(out, "    %s%s) _relight_offer ", command->name, flag_specs[flag].name);
        add_bash_offer(out, offer);
        text_add(out, " ;;\n");
    }
}

static void add_bash(struct text *out) {
    const struct command *const *command = NULL;
    text_add(out, "# bash completion for relight, from `relight completion bash`.\n\n"
                  "_relight_commands() {\n    _relight_offer words 'help");
    for (command = commands; *command; command++) text_add_format(out, " %s", (*command)->name);
    text_add(out, "'\n}\n\n_relight_describe() {\n    case $command in\n");
    for (command = commands; *command; command++) add_bash_description(out, *command);
    text_add(out, "    esac\n}\n\n_relight_value() {\n    case $command$flag in\n");
    for (command = commands; *command; command++) add_bash_values(out, *command);
    text_add(out, "    esac\n}\n\n");
    text_add(out, bash_functions);
}

/* Ends spec with what it offers, and moves it to out as one more argument. */
static void add_zsh_spec(struct text *out, struct text *spec, const char *placeholder,
                         struct offer offer) {
    if (offer.kind == OFFER_WORDS) {
        text_add_format(spec, ":%s:(", placeholder);
        flag_add_choices(spec, offer.words, " ");
        text_add_char(spec, ')');
    } else if (placeholder) {
        text_add_format(spec, ":%s:%s", placeholder, offer_actions[offer.kind].zsh);
    }
    text_add(out, " \\\n        ");
    escape_add(out, ESCAPE_SHELL, text_string(spec));
    text_clear(spec);
}

static void add_zsh_flag(struct text *spec, const struct command *command, enum flag flag) {
    struct text help = {0};
    flag_add_help(&help, command, flag);
    text_add_format(spec, "*%s%s[", flag_specs[flag].name,
                    flag_spec_for(command, flag)->argument ? "=" : "");
    for (const char *byte = text_string(&help); *byte; byte++) {
        if (strchr("[]:\\", *byte)) text_add_char(spec, '\\');
        text_add_char(spec, *byte);
    }
    text_add_char(spec, ']');
    text_free(&help);
}

static void add_zsh_command(struct text *out, const struct command *command) {
    struct text spec = {0};
    text_add_format(out, "    %s) _arguments -S '--help[Show help.]'", command->name);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (!command_takes_flag(command, flag)) continue;
        add_zsh_flag(&spec, command, flag);
        add_zsh_spec(out, &spec, flag_spec_for(command, flag)->argument,
                     offer_for_value(command, flag));
    }
    if (command->needs_plan || command->arguments) {
        add_zsh_spec(out, &spec, command->needs_plan ? "PLAN" : command->arguments,
                     offer_for_first_argument(command));
    }
    if (command->needs_plan && command->arguments) {
        text_add_char(&spec, '*');
        add_zsh_spec(out, &spec, command->arguments, (struct offer){OFFER_NOTHING, NULL});
    }
    text_add(out, " ;;\n");
    text_free(&spec);
}

static void add_zsh(struct text *out) {
    const struct command *const *command = NULL;
    text_add(out,
             "#compdef relight\n# zsh completion for relight, from `relight completion zsh`.\n\n"
             "_relight_drills() {\n    compadd -- $($program " LIST_DRILLS ")\n}\n\n"
             "_relight() {\n    local program=$words[1]\n"
             "    local -a known=(\n        'help:Show help.'\n");
    for (command = commands; *command; command++) {
        text_add_format(out, "        %s:", (*command)->name);
        escape_add(out, ESCAPE_SHELL, (*command)->summary);
        text_add_char(out, '\n');
    }
    text_add(out, "    )\n    if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
                  "        _describe command known\n        return\n    fi\n"
                  "    shift words\n    ((CURRENT--))\n    case $words[1] in\n");
    for (command = commands; *command; command++) add_zsh_command(out, *command);
    text_add(out, "    esac\n}\n\n# Loaded from fpath, or sourced.\n"
                  "if [[ $funcstack[1] == _relight ]]; then _relight \"$@\"\n"
                  "else compdef _relight relight\nfi\n");
}

static int run(const struct options *options, struct error *err) {
    const char *shell = options->arguments.count == 1 ? options->arguments.items[0] : NULL;
    struct text script = {0};
    if (text_equal(shell, "bash"))
        add_bash(&script);
    else if (text_equal(shell, "zsh"))
        add_zsh(&script);
    else
        return error_set(err, ERROR_INPUT, "give bash or zsh", "completion needs a known shell");
    output_bytes(script.bytes, script.length);
    text_free(&script);
    return EXIT_DONE;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Write the completion script for bash or zsh.",
    .details = "`make install` and the package put both scripts where the shells find them.",
    .arguments = "SHELL",
    .example = "source <(relight completion bash)",
    .run = run,
};
