/* readings.h: hands each reading to the hosts and cells that it concerns. */
#pragma once

#include "engine/state.h"

void readings_receive_look(struct engine *engine, const struct event *event);
/* Of the balancer, the authority or a guard. */
void readings_receive_poll(struct engine *engine, const struct event *event);
