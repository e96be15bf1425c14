#include "cli/flags.h"

_Static_assert(FLAG_COUNT <= 64, "a command's flags are the bits of a uint64_t");

const struct flag_spec flag_specs[FLAG_COUNT] = {
    [FLAG_SET] = {"--set", "KEY=VALUE", "Override a plan key, such as pace.batch=5."},
    [FLAG_JSON] = {"--json", NULL, "Write one JSON object a line."},
    [FLAG_STATE_DIR] = {"--state-dir", "DIR", "Where locks and journals live."},
    [FLAG_FLEET] = {"--fleet", "NAME", "On a site: only this fleet. Its needs are only read."},
    [FLAG_HOSTS] = {"--hosts", "SET", "Only these hosts, such as fe[01-20,31]."},
    [FLAG_EXCLUDE] = {"--exclude", "SET", "Not these hosts."},
    [FLAG_CELL] = {"--cell", "NAME", "Only hosts in this cell."},
    [FLAG_LABEL] = {"--label", "K=V", "Only hosts with this label."},
    [FLAG_STARTED_BEFORE] = {"--started-before", "TIME",
                             "Only hosts started before then, or 25h ago."},
    [FLAG_REASON] = {"--reason", "TEXT", "Why, for the journal."},
    [FLAG_OPERATOR] = {"--operator", "NAME", "Who, for the journal, if not your login name."},
    [FLAG_YES] = {"--yes", NULL, "Do not ask first. Every safety rule still holds."},
    [FLAG_DETACH] = {"--detach", NULL, "Carry on in the background."},
    [FLAG_WAIVE] = {"--waive", "NAME",
                    "Ignore a probe, a guard, a suspend, membership or headroom."},
    [FLAG_FINISH_BY] = {"--finish-by", "TIME", "Start no host that cannot finish by this time."},
    [FLAG_EXPECT_PLAN] = {"--expect-plan", "DIGEST", "Refuse a plan that is not the dry run's."},
    [FLAG_EXPECT_RUN] = {"--expect-run", "DIGEST",
                         "Refuse any run but the dry run's: its plan, command, waivers and hosts."},
    [FLAG_BROKEN] = {"--broken", "SET",
                     "Your word that these hosts are bad, whatever the balancer says."},
    [FLAG_ONLY] = {"--only", "STATE", "Touch no live process, only hosts that are:"},
    [FLAG_IF_UNFINISHED] = {"--if-unfinished", "ACTION", "What to do if a run is unfinished:"},
    [FLAG_ADOPT] = {"--adopt", NULL,
                    "Also take charge of hosts and traffic shares that someone else left out."},
    [FLAG_DRY_RUN] = {"--dry-run", NULL, "Read the fleet, change nothing, forecast the run."},
    [FLAG_OFFLINE] = {"--offline", NULL, "With --dry-run or status: do not read the fleet."},
    [FLAG_ASSUME_DOWN] = {"--assume-down", "SET",
                          "With --dry-run: take these hosts, or all, to be stopped."},
    [FLAG_UNDO] = {"--undo", NULL, "Bring retired hosts back."},
    [FLAG_RETRY_FAILED] = {"--retry-failed", NULL, "Give the hosts that failed another try."},
    [FLAG_TAKE_OVER] = {"--take-over", "JOURNAL", "Continue a run that another machine began."},
    [FLAG_FOR] = {"--for", "DURATION", "How long a waiver lasts, or headroom samples."},
    [FLAG_WATCH] = {"--watch", NULL, "Keep the view up to date."},
    [FLAG_BRIEF] = {"--brief", NULL, "One paragraph, to paste into a chat."},
    [FLAG_RUN] = {"--run", "ID", "This run, and not the latest."},
    [FLAG_FORMAT] = {"--format", "FORMAT", "How to write it:"},
    [FLAG_LIVE] = {"--live", NULL, "Also try every read against the fleet."},
    [FLAG_ADD_HOSTS] = {"--add-hosts", "N", "Forecast for N more hosts; fewer if negative."},
    [FLAG_WAIT] = {"--wait", "DURATION", "Wait this long for the lock, such as 5m."},
    [FLAG_WITHOUT_LEASE] = {"--without-lease", NULL,
                            "Go on under the file lock alone, when etcd is down. Needs --reason."},
    [FLAG_INVENTORY] = {"--inventory", "PATH", "An Ansible inventory, or any other hosts file."},
    [FLAG_GROUP] = {"--group", "NAME", "Only this group of the inventory."},
    [FLAG_HAPROXY] = {"--haproxy", "SOCKET", "HAProxy's admin socket: a path or HOST:PORT."},
    [FLAG_BACKEND] = {"--backend", "NAME", "The HAProxy backend that holds the hosts."},
    [FLAG_KUBERNETES] = {"--kubernetes", "SELECTOR",
                         "The pods with these labels, such as app=web."},
    [FLAG_NAMESPACE] = {"--namespace", "NAME", "The pods' namespace."},
    [FLAG_KEEP] = {"--keep", NULL, "Keep the practice fleet afterwards."},
};

const struct flag_spec *flag_spec_for(const struct command *command, enum flag flag) {
    bool is_own = command && command->own_specs && command->own_specs[flag].name;
    return is_own ? &command->own_specs[flag] : &flag_specs[flag];
}

uint64_t command_common_flags(const struct command *command) {
    return (COMMON_FLAGS | (command->needs_plan ? FLAG_BIT(FLAG_FLEET) : 0)) &
           ~command->refused_flags;
}

bool command_takes_flag(const struct command *command, enum flag flag) {
    return ((command->flags | command_common_flags(command)) & FLAG_BIT(flag)) != 0;
}

const char *const *flag_choices(const struct command *command, enum flag flag) {
    static const char *const if_unfinished[] = {"fail", "resume", "abort", NULL};
    static const char *const only[] = {"stopped", NULL};
    if (flag == FLAG_ONLY) return only;
    if (flag == FLAG_FORMAT) return command->formats;
    return flag == FLAG_IF_UNFINISHED ? if_unfinished : NULL;
}

void flag_add_choices(struct text *out, const char *const *choices, const char *separator) {
    for (size_t i = 0; choices[i]; i++)
        text_add_format(out, "%s%s", i > 0 ? separator : "", choices[i]);
}

void flag_add_help(struct text *out, const struct command *command, enum flag flag) {
    const char *const *choices = command ? flag_choices(command, flag) : NULL;
    text_add(out, flag_spec_for(command, flag)->help);
    if (!choices) return;
    text_add_char(out, ' ');
    flag_add_choices(out, choices, ", ");
    text_add_char(out, '.');
}
