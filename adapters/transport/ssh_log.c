#include "adapters/transport/ssh_log.h"

#include <string.h>

/* The first that appears in the log decides. */
static const struct {
    const char *words;
    enum ssh_failure failure;
} signs[] = {
    {"Bad configuration option", SSH_MISCONFIGURED},
    {"Can't open user config file", SSH_MISCONFIGURED},
    {"Bad owner or permissions", SSH_MISCONFIGURED},
    {"command-line", SSH_MISCONFIGURED},
    {"Connection refused", SSH_REFUSED},
    {"ssh: connect to host", SSH_UNREACHABLE},
    {"Could not resolve hostname", SSH_UNREACHABLE},
    {"Host key verification failed", SSH_STRANGER},
    {"Permission denied (", SSH_DENIED},
    {"Too many authentication failures", SSH_DENIED},
    {"Unable to negotiate", SSH_UNREACHABLE},
    {"timed out during banner exchange", SSH_UNREACHABLE},
    {"kex_exchange_identification", SSH_DROPPED},
    {"banner exchange", SSH_DROPPED},
    {"Connection closed by ", SSH_DROPPED},
    {"Connection reset by ", SSH_DROPPED},
};

static void add_line_around(struct text *out, const char *log, const char *at) {
    while (at > log && at[-1] != '\n') at--;
    text_add_bytes(out, at, strcspn(at, "\r\n"));
}

enum ssh_failure ssh_log_judge(const char *log, struct text *reason) {
    if (strstr(log, "Authenticated to ")) return SSH_MAY_HAVE_RUN;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *at = strstr(log, signs[i].words);
        /* A dead connection's leftover socket refuses too; ssh then goes on without it. */
        if (!at || (signs[i].failure == SSH_REFUSED && !strstr(log, "connect to host"))) continue;
        add_line_around(reason, log, at);
        return signs[i].failure;
    }
    return SSH_MAY_HAVE_RUN;
}
