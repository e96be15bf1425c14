#include "drill/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

void spawn_die_with(pid_t parent, int signal_number) {
    prctl(PR_SET_PDEATHSIG, signal_number);
    if (getppid() != parent) _exit(EXIT_FAILURE);
}

static _Noreturn void become(const struct spawn *spawn) {
    if (!spawn->foreground) setpgid(0, 0);
    if (spawn->log) {
        int log = open(spawn->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    }
    if (spawn->output) dup2(dup2(spawn->output, STDOUT_FILENO), STDERR_FILENO);
    if (spawn->board) fcntl(dup2(spawn->board, BOARD_DESCRIPTOR), F_SETFD, 0);
    /* Until the exec, a signal meant for the child would run the parent's handler. */
    for (int number = 1; number < SIGRTMIN; number++) (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(spawn->arguments[0], (char *const *)spawn->arguments);
    perror(spawn->arguments[0]);
    _exit(127);
}

pid_t spawn_child(const struct spawn *spawn, struct error *err) {
    sigset_t all;
    sigset_t before;
    pid_t parent = getpid();
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        spawn_die_with(parent, SIGKILL);
        become(spawn);
    }
    if (pid < 0)
        error_set(err, ERROR_SYSTEM, "use fewer hosts, or raise the process limit",
                  "cannot start %s: %s", spawn->arguments[0], strerror(errno));
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int spawn_wait(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int spawn_find(const char *program, const char *package, struct path *found, struct error *err) {
    struct text folders = {0};
    const char *search = getenv("PATH");
    text_add_format(&folders, "%s:/usr/sbin:/sbin", search ? search : "/usr/bin:/bin");
    bool exists = false;
    for (char *rest = folders.bytes; rest && !exists;) {
        *found = path_join(strsep(&rest, ":"), program);
        exists = access(found->text, X_OK) == 0;
    }
    text_free(&folders);
    if (exists) return 0;
    error_set(err, ERROR_SYSTEM, "", "the practice fleet needs %s, which is not installed",
              program);
    return error_remedy(err, "install it; on Debian or Ubuntu the package is %s", package);
}

struct path spawn_own_path(void) {
    struct path path = {{0}};
    REQUIRE(readlink("/proc/self/exe", path.text, sizeof path.text - 1) > 0);
    return path;
}

struct path path_join(const char *folder, const char *name) {
    struct path path;
    text_format(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

void spawn_forget_etcd_settings(void) {
    for (char **variable = environ; *variable;) {
        char *name = strndup(*variable, strcspn(*variable, "="));
        bool is_setting = text_starts_with(name, "ETCD_") && (*variable)[strlen(name)] == '=' &&
                          !text_equal(name, "ETCD_UNSUPPORTED_ARCH");
        variable = is_setting && unsetenv(name) == 0 ? environ : variable + 1;
        free(name);
    }
}
