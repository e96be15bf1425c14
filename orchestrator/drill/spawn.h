/* spawn.h: children that cannot outlive their parent. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* How the program's error messages begin. */
#define FLEET_SPEAKER "relight-fleet: "

/* A list of words that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The descriptor on which a frontend finds the board. */
enum { BOARD_DESCRIPTOR = 3 };

struct path {
    char text[PATH_MAX];
};

struct spawn {
    const char *const *arguments; /* Ends in NULL. The first is the program's path. */
    const char *log;              /* If set, stdout and stderr are added to this file. */
    int output;                   /* If not 0, becomes stdout and stderr. */
    int board;                    /* If not 0, becomes BOARD_DESCRIPTOR. */
    bool foreground;              /* Stays in our process group. */
};

/* The child's pid, or -1. The kernel kills the child when we end, however we end. */
pid_t spawn_child(const struct spawn *spawn, struct error *err);
void spawn_die_with(pid_t parent, int signal_number);
/* Waits for the child; its exit status, or 128 plus the signal. */
int spawn_wait(pid_t pid);
/* Looks in PATH and the sbin folders. package is named in the remedy. */
int spawn_find(const char *program, const char *package, struct path *found, struct error *err);
/* etcd obeys ETCD_* variables, which here would describe the operator's real cluster. */
void spawn_forget_etcd_settings(void);
struct path spawn_own_path(void);
struct path path_join(const char *folder, const char *name);
