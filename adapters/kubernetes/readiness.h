/* readiness.h: whether a host's pod is Ready, without which no Service sends it traffic. */
#pragma once

#include "model/adapter.h"

void readiness_ask(const struct adapter_context *around, host_id host, readiness_fn *done,
                   void *context);
