#include "drill/drills/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void end_group(int number) {
    (void)number;
    kill(0, SIGKILL);
}

static _Noreturn void keep(pid_t parent, const char *const *arguments, int output) {
    setpgid(0, 0);
    (void)signal(SIGTERM, end_group);
    spawn_die_with(parent, SIGTERM);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO); /* The terminal is not ours. */
    struct error err;
    pid_t pid = spawn_child(
        &(struct spawn){.arguments = arguments, .output = output, .foreground = true}, &err);
    if (pid < 0) (void)fprintf(stderr, FLEET_SPEAKER "%s\n", err.cause);
    _exit(pid < 0 ? 127 : spawn_wait(pid));
}

int child_start(struct child *child, const char *const *arguments, enum child_output output,
                struct error *err) {
    int ends[2] = {0, 0};
    pid_t parent = getpid();
    child_free(child);
    (void)fflush(stdout);
    pid_t keeper = output == OUTPUT_DIRECT || pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (keeper == 0) keep(parent, arguments, ends[1]);
    if (keeper < 0)
        error_set(err, ERROR_SYSTEM, "raise the limits on processes and descriptors",
                  "cannot start %s: %s", arguments[0], strerror(errno));
    if (ends[1]) close(ends[1]);
    if (ends[0]) fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *child = (struct child){.keeper = keeper < 0 ? 0 : keeper, .pipe = ends[0], .output = output};
    return keeper < 0 ? -1 : 0;
}

static void take_output(struct child *child) {
    char bytes[4096];
    for (ssize_t length; child->pipe && (length = read(child->pipe, bytes, sizeof bytes)) > 0;) {
        text_add_bytes(&child->said, bytes, (size_t)length);
        if (child->output == OUTPUT_COPIED) (void)fwrite(bytes, 1, (size_t)length, stdout);
    }
    (void)fflush(stdout);
}

bool child_is_running(struct child *child) {
    int status = 0;
    if (child->keeper && waitpid(child->keeper, &status, WNOHANG) == child->keeper) {
        child->keeper = 0;
        child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    take_output(child);
    return child->keeper != 0;
}

void child_free(struct child *child) {
    if (child->keeper) {
        kill(child->keeper, SIGKILL); /* First, since it may not have made its group yet. */
        kill(-child->keeper, SIGKILL);
        spawn_wait(child->keeper);
    }
    if (child->pipe) close(child->pipe);
    text_free(&child->said);
    *child = (struct child){0};
}
