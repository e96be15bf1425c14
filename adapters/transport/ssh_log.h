/* ssh_log.h: what ssh's own messages say about an exit status of 255. */
#pragma once

#include "base/text.h"

enum ssh_failure {
    SSH_MAY_HAVE_RUN,
    SSH_REFUSED,
    SSH_UNREACHABLE,
    SSH_DENIED,   /* It did not take our login. */
    SSH_STRANGER, /* We did not take its host key. */
    SSH_DROPPED,  /* Cut off before the login, as by MaxStartups. Worth another try. */
    SSH_MISCONFIGURED,
};

/* log is ssh's at LogLevel=VERBOSE, with nothing of the remote command's. Adds the line that
 * explains the failure, if there is one, to reason. */
enum ssh_failure ssh_log_judge(const char *log, struct text *reason);
