/* relight drill: hands over to the practice fleet, a program of its own, which plays the drills. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/flags.h"

#define FLEET_PROGRAM "relight-fleet"

enum { WORDS_MAX = 10 };

/* Returns only when no copy could be started. */
static int become_fleet(const char *own_path, const char **words, struct error *err) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    text_format(folder, sizeof folder, "%s", own_path);
    const char *beside = dirname(folder);
    text_format(path, sizeof path, "%s/" FLEET_PROGRAM, beside);
    execv(path, (char *const *)words);
    execvp(FLEET_PROGRAM, (char *const *)words);
    return error_set(err, ERROR_SYSTEM, "make builds it beside relight; install the two together",
                     "drills need " FLEET_PROGRAM ", which is not in %s or on PATH", beside);
}

static int run(const struct options *options, struct error *err) {
    if (options->arguments.count > 1)
        return error_set(err, ERROR_INPUT, "name one drill at a time", "unexpected argument \"%s\"",
                         options->arguments.items[1]);
    char own_path[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", own_path, sizeof own_path - 1) < 0)
        return error_set(err, ERROR_SYSTEM, "mount /proc", "cannot tell where relight is: %s",
                         strerror(errno));
    const char *words[WORDS_MAX] = {FLEET_PROGRAM, "drill", "--relight", own_path};
    size_t count = 4;
    if (option_given(options, FLAG_JSON)) words[count++] = "--json";
    if (option_given(options, FLAG_KEEP)) words[count++] = "--keep";
    if (option_given(options, FLAG_HOSTS)) {
        words[count++] = "--hosts";
        words[count++] = option_value(options, FLAG_HOSTS);
    }
    if (options->arguments.count > 0) words[count] = options->arguments.items[0];
    return become_fleet(own_path, words, err);
}

static const struct flag_spec own_specs[FLAG_COUNT] = {
    [FLAG_HOSTS] = {"--hosts", "N", "How many hosts the fleet has."},
};

const struct command drill_command = {
    .name = "drill",
    .summary = "Replay an outage on a local fleet, with a plain script and with relight.",
    .details = "Without a name, lists the drills. Needs HAProxy and etcd, but not root, and leaves "
               "nothing behind. Exits 0 only if the script did harm and relight met the goal. "
               "--keep causes the incident and leaves it to you, to try settings of your own, "
               "until Ctrl-C.",
    .arguments = "[NAME]",
    .example = "relight drill herd --hosts 40",
    .flags = FLAG_BIT(FLAG_HOSTS) | FLAG_BIT(FLAG_KEEP),
    .refused_flags = FLAG_BIT(FLAG_SET),
    .own_specs = own_specs,
    .run = run,
};
