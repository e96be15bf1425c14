/* store.h: the etcd process that holds the practice fleet's member list. */
#pragma once

#include "drill/supervisor/practice.h"

/* Starts it unless it runs, and returns before it serves. Its data outlasts a stop. */
int store_start(struct practice *fleet, struct error *err);
void store_stop(struct practice *fleet);
