/* other_accounts.h: keeps accounts that each use their own default state folder from working
 * against each other. With any other state folder, those who share it need none of this. */
#pragma once

#include "run/fleet_lock.h"

/* Warns of their unfinished runs, and of the hosts that they hold out or have retired. */
void other_accounts_warn(const struct session *session, const char *state_dir);
/* Refuses with ERROR_UNFINISHED while one of their runs is unfinished. */
int other_accounts_refuse_unfinished(const struct fleet_lock *fleet_lock, struct error *err);
/* Before a new run: takes the hosts that they have retired out of the selection. Once the fleet is
 * held, it refuses as above. */
int other_accounts_heed(struct fleet_lock *fleet_lock, struct error *err);
/* Tells them how this state folder stands, if the fleet is held for the whole machine. */
void other_accounts_tell(const struct fleet_lock *fleet_lock);
