#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/child_status.h"
#include "cli/command.h"
#include "cli/output.h"
#include "live/loop.h"
#include "run/site/site_session.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, LEASE_WATCH_MS = 100 };

static const int watched_signals[] = {SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGQUIT};

struct guest {
    struct fleet_lock *locks[FLEETS_MAX + 1]; /* A fleet's; or a site's, and then its fleets'. */
    size_t lock_count;
    struct rlimit open_files; /* As relight was given it, before it raised its own. */
    pid_t pid;
    int wait_status;
    bool has_ended;
    bool lost_lease;
};

static void on_signal(uv_signal_t *watcher, int number) {
    struct guest *guest = watcher->data;
    if (guest->has_ended) return;
    if (number == SIGCHLD) {
        guest->has_ended = waitpid(guest->pid, &guest->wait_status, WNOHANG) == guest->pid;
        return;
    }
    /* The keyboard's signals have reached the command already, and a second may mean more to it. */
    bool is_from_keyboard =
        (number == SIGINT || number == SIGQUIT) &&
        (tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDERR_FILENO) == getpgrp());
    if (!is_from_keyboard) kill(guest->pid, number);
}

static void on_lease_watch(uv_timer_t *timer) {
    struct guest *guest = timer->data;
    const char *problem = NULL;
    for (size_t i = 0; i < guest->lock_count && !problem; i++)
        if (guest->locks[i]->lease) problem = lease_keeper_problem(guest->locks[i]->lease);
    if (!problem || guest->lost_lease || guest->has_ended) return;
    guest->lost_lease = true;
    kill(guest->pid, SIGTERM);
    output_warning("%s; the command has been sent SIGTERM", problem);
}

/* Under nohup, the command too must go on ignoring SIGHUP. */
static uv_signal_t *watch(struct guest *guest, int number) {
    struct sigaction before;
    if (number != SIGCHLD && sigaction(number, NULL, &before) == 0 &&
        before.sa_handler == SIG_IGN) {
        return NULL;
    }
    return loop_signal_new(guest->locks[0]->session.around.loop, number, on_signal, guest);
}

static void announce_lock(const struct holder *self) {
    const char *outer = getenv(HOLDER_TOKENS_VARIABLE);
    struct text tokens = {0};
    text_add_format(&tokens, "%s%s%s", outer ? outer : "", outer ? " " : "", self->token);
    setenv(HOLDER_TOKENS_VARIABLE, tokens.bytes, 1);
    text_free(&tokens);
}

static _Noreturn void become(const struct guest *guest, char *const *words) {
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_DFL);
    (void)setrlimit(RLIMIT_NOFILE, &guest->open_files);
    for (size_t i = 0; i < guest->lock_count; i++) file_lock_lend(guest->locks[i]->lock);
    execvp(words[0], words);
    int reason = errno;
    output_warning("cannot run %s: %s", words[0], strerror(reason));
    _exit(reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int host_command(struct guest *guest, struct text_list arguments, struct error *err) {
    struct fleet_lock *fleet_lock = guest->locks[0];
    uv_signal_t *watchers[COUNT_OF(watched_signals)];
    for (size_t i = 0; i < COUNT_OF(watchers); i++) watchers[i] = watch(guest, watched_signals[i]);
    uv_timer_t *timer = loop_timer_new(fleet_lock->session.around.loop, guest);
    uv_timer_start(timer, on_lease_watch, LEASE_WATCH_MS, LEASE_WATCH_MS);
    char **words = (char **)memory_new(arguments.count + 1, sizeof *words);
    memcpy((void *)words, (const void *)arguments.items, arguments.count * sizeof *words);
    for (size_t i = 0; i < guest->lock_count; i++) announce_lock(&guest->locks[i]->self);
    (void)fflush(NULL);
    guest->pid = fork();
    if (guest->pid == 0) become(guest, words);
    int status = -1;
    if (guest->pid < 0) {
        error_set(err, ERROR_SYSTEM, "try again", "cannot start %s: %s", words[0], strerror(errno));
    } else {
        loop_run_until(fleet_lock->session.around.loop, &guest->has_ended);
        status = child_exit_status(guest->wait_status);
    }
    free((void *)words);
    loop_handle_free(timer);
    for (size_t i = 0; i < COUNT_OF(watchers); i++) loop_handle_free(watchers[i]);
    return status;
}

static int list_site_locks(struct site_session *site, const struct run_request *request,
                           const char *name, struct guest *guest, struct error *err) {
    if (site_session_open(site, request, name, err) != 0 ||
        site_session_load_plans(site, request->fleets, request->overrides, name, err) != 0)
        return -1;
    guest->locks[0] = &site->lock;
    for (uint32_t i = 0; i < site->count; i++)
        if (site->members[i].is_chosen)
            guest->locks[guest->lock_count++] = &site->members[i].job.fleet_lock;
    return 0;
}

static int run(const struct options *options, struct error *err) {
    int64_t wait_ms = 0;
    const char *wait = option_value(options, FLAG_WAIT);
    if (wait && duration_parse(wait, &wait_ms, err) != 0) return -1;
    if (options->arguments.count == 0) {
        return error_set(err, ERROR_INPUT, "write: relight lock PLAN -- COMMAND",
                         "there is no command to run under the lock");
    }
    const char *program = options->arguments.items[0];
    char name[96];
    text_format(name, sizeof name, "lock -- %s", basename(program));
    struct fleet_lock fleet_lock = {0};
    struct site_session site = {0};
    struct guest guest = {.locks = {&fleet_lock}, .lock_count = 1};
    REQUIRE(getrlimit(RLIMIT_NOFILE, &guest.open_files) == 0);
    int status = options->request.is_site
                     ? list_site_locks(&site, &options->request, name, &guest, err)
                     : fleet_lock_open(&fleet_lock, &options->request, name, err);
    const int64_t until_ms = clock_boot_ms() + wait_ms;
    for (size_t i = 0; i < guest.lock_count && status == 0; i++)
        status = fleet_lock_take(guest.locks[i], LOCK_TO_LEND,
                                 i == 0 ? wait_ms : ms_max(until_ms - clock_boot_ms(), 0), err);
    if (status == 0) status = host_command(&guest, options->arguments, err);
    site_session_close(&site);
    fleet_lock_close(&fleet_lock);
    return status;
}

const struct command lock_command = {
    .name = "lock",
    .summary = "Run a watchdog or a deploy under the fleet's lock.",
    .details = "Exits as the command does, or with 4 when the fleet is busy. A relight that the "
               "command starts inherits the lock. If the lease is lost, the command gets SIGTERM.",
    .arguments = "-- COMMAND...",
    .example = "relight lock edge.yaml --wait 5m -- ./deploy.sh v42",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_WAIT) | FLAG_BIT(FLAG_WITHOUT_LEASE),
    .run = run,
};
