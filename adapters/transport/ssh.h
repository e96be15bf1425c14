/* ssh.h: calls through the system's ssh, over connections that are kept for reuse. */
#pragma once

#include "adapters/transport/job.h"

/* sshd starts to drop connections once ten are logging in. */
enum { SSH_HANDSHAKES_AT_FIRST = 8 };

size_t ssh_max_connections(const struct ssh_settings *settings);
struct ssh_client *ssh_open(struct transport *transport);
/* Closes the connections whose last call was about the host, each once it is idle. */
void ssh_hang_up(struct ssh_client *client, host_id host);
/* Closes the kept connections and removes their folder. */
void ssh_close(struct ssh_client *client);
