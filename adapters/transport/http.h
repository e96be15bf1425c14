/* http.h: HTTP calls, by libcurl. */
#pragma once

#include "adapters/transport/job.h"

struct http_client *http_open(struct transport *transport);
/* Closes the longest idle connections until no more than count are kept for reuse. */
void http_keep_at_most(struct http_client *client, size_t count);
/* Closes the idle connections whose last call was about the host. */
void http_hang_up(struct http_client *client, host_id host);
void http_close(struct http_client *client);
/* Whether both are HTTP requests to one scheme, host and port. */
bool http_share_origin(const struct request *one, const struct request *other);
