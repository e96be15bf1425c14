/* socket.h: puts commands to one HAProxy, here or over ssh, and pairs them with answers. */
#pragma once

#include "model/adapter.h"
#include "observe/span.h"

struct haproxy_socket_plan {
    struct place place;
    const char *path;
    const char *ssh;
    bool sudo;
};

struct haproxy_socket_list LIST_OF(struct haproxy_socket_plan);
extern const struct section haproxy_socket_section;

struct haproxy_socket {
    struct place place;
    const char *label; /* For messages. */
    bool is_local;     /* A path on this machine. */
    struct caller *caller;
    struct call call;
};

/* Touches nothing outside. Its text goes in arena. */
int haproxy_socket_init(struct haproxy_socket *socket, const struct haproxy_socket_plan *plan,
                        int64_t timeout_ms, const struct adapter_context *around,
                        struct arena *arena, struct error *err);

typedef void talk_fn(void *context);

/* A list of commands, sent on one connection at a time. A zeroed talk is empty and ready. */
struct haproxy_talk {
    const struct haproxy_socket *socket;
    enum call_effect effect;
    struct text commands; /* One a line. */
    size_t command_count;
    struct span *answers; /* By command, once it has ended with no problem. */
    char problem[512];    /* "" when every command was answered. */
    bool may_have_run;

    size_t bytes_sent;
    size_t commands_in_flight;
    struct text replies;
    talk_fn *done;
    void *context;
};

/* Returns the command's index. */
size_t haproxy_talk_add(struct haproxy_talk *talk, const char *format, ...) PRINTF_LIKE(2, 3);
/* There must be a command. done runs exactly once, from the loop. */
void haproxy_talk_start(struct haproxy_talk *talk, const struct haproxy_socket *socket,
                        talk_fn *done, void *context);
/* Leaves it empty and ready. */
void haproxy_talk_free(struct haproxy_talk *talk);
/* word as one argument of a command. It must hold no line break. */
const char *haproxy_escape(struct arena *arena, struct span word);
