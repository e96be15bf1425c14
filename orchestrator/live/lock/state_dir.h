/* state_dir.h: the folder where operators meet: locks, journals and the control socket.
 * Whatever relight puts there is open to its owner and the folder's group alone, whatever the
 * umask. */
#pragma once

#include "base/text.h"

/* Creates the folder if it is missing, and refuses one that this account cannot write to, or in
 * which an outsider owns the plan's records. */
int state_dir_prepare(const char *folder, const char *plan_name, struct error *err);
/* Its lock may then hold on this machine only, depending on how each machine mounts it. */
bool state_dir_is_on_nfs(const char *folder);
/* FOLDER/NAME then suffix. The caller frees it. */
char *state_dir_path(const char *folder, const char *plan_name, const char *suffix);
/* Opens a file there with open(2)'s flags, closed on exec, creating and sharing it if it is
 * missing. Follows no link, since another account may have put one there. Returns the descriptor.
 */
int state_dir_open(const char *path, int flags, struct error *err);
