/* lease_keeper.h: takes a plan's lease, keeps it alive, and knows until when it is surely ours.
 * The calls that return an int run the loop until they have an answer. */
#pragma once

#include "live/lock/holder.h"
#include "model/lease.h"
#include "plan/plan.h"

struct lease_keeper;

/* The caller holds the file lock of the state folder that self->site names, so a lease that was
 * taken from there is a dead controller's, and is ended at once. Waits up to wait_ms for any other,
 * then fails with ERROR_BUSY. Fails with ERROR_SYSTEM when the store cannot be reached. */
int lease_keeper_take(const struct plan *plan, const struct adapter_context *around,
                      const struct holder *self, int64_t wait_ms, struct lease_keeper **result,
                      struct error *err);
/* Renews it now, after a wait in which the loop did not run. */
int lease_keeper_refresh(struct lease_keeper *keeper, struct error *err);
/* Adds the stored journal, if there is one. */
int lease_keeper_fetch(struct lease_keeper *keeper, struct text *out, struct error *err);
/* NULL while a change may be begun; else why not. It goes by the local clock, and says no a fifth
 * of the lease's life before the store could give it to another. */
const char *lease_keeper_problem(const struct lease_keeper *keeper);
/* As lease_ops.append. */
void lease_keeper_append(struct lease_keeper *keeper, size_t offset, const char *bytes,
                         size_t length, lease_fn *done, void *context);
/* Accepts NULL. */
void lease_keeper_release(struct lease_keeper *keeper);
