/* up.h: a practice fleet that is a cluster of real etcd, with a client that writes to it. */
#pragma once

#include <stdio.h>

#include "drill/supervisor/up.h"

/* As up_run. Of the options it takes only the number of hosts. */
int cluster_up_run(const struct up_request *request, struct error *err);
/* These two are for the orders that only a cluster takes. */
bool cluster_knows_order(const char *verb);
void cluster_describe_orders(FILE *out);
