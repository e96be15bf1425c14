/* replica.h: a run's durable state as another controller would rebuild it from the journal. */
#pragma once

#include "engine/kept.h"
#include "model/run.h"

struct replica;

/* Borrows both. */
struct replica *replica_new(const struct engine_settings *settings, const struct run_setup *setup);
/* The fact as it is read back from its line of the journal. Valid until the next call. */
struct fact replica_transcribe(struct replica *replica, const struct fact *fact);
void replica_apply(struct replica *replica, const struct fact *fact);
/* Each says where the two differ, or NULL. The text is valid until the next call. */
const char *replica_compare_host(struct replica *replica, const struct kept_run *live,
                                 host_id host);
const char *replica_compare_rest(struct replica *replica, const struct kept_run *live);
void replica_free(struct replica *replica);
