/* state_dir.h: the folder where operators meet: locks, journals and the control socket.
 * Whatever relight puts there is open to exactly those who may write to the folder, whatever the
 * umask, so accounts in one group can share it. */
#pragma once

#include "base/text.h"

/* Creates the folder if it is missing, and refuses one that this account cannot write to. */
int state_dir_prepare(const char *folder, struct error *err);
/* FOLDER/NAME then suffix. The caller frees it. */
char *state_dir_path(const char *folder, const char *plan_name, const char *suffix);
/* Opens a file there with open(2)'s flags, closed on exec, creating and sharing it if it is
 * missing. Follows no link, since another account may have put one there. Returns the descriptor.
 */
int state_dir_open(const char *path, int flags, struct error *err);
