/* Preloaded into relight, makes its own machine fail in ways that a test cannot arrange for real.
 * Each hindrance lasts while a file of its name is in $HINDRANCES, and adds a byte to that file
 * each time that it is met. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LOOK_AGAIN_US = 50000 };

static bool meets(const char *hindrance) {
    char path[PATH_MAX];
    const char *folder = getenv("HINDRANCES");
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", hindrance);
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0) return false;
    bool is_noted = write(file, ".", 1) == 1;
    close(file);
    return is_noted;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (!name || !strstr(name, ".slow.test")) return real(name, service, hints, found);
    while (meets("resolver")) usleep(LOOK_AGAIN_US);
    return EAI_AGAIN;
}

int fdatasync(int descriptor) {
    while (meets("disk")) usleep(LOOK_AGAIN_US);
    return (int)syscall(SYS_fdatasync, descriptor);
}

int statfs(const char *path, struct statfs *system) {
    int status = (int)syscall(SYS_statfs, path, system);
    if (status == 0 && meets("nfs")) system->f_type = NFS_SUPER_MAGIC;
    return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* A child of the real vfork could not return through this function. */
pid_t vfork(void) {
    if (!meets("processes")) return fork();
    errno = EAGAIN;
    return -1;
}
