/* machine_dir.h: where accounts that share no state folder meet. Every account may write there,
 * and it outlasts a reboot. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

#define MACHINE_DIR "/var/tmp"

bool machine_dir_is_writable(void);
/* The plan's file with that suffix. The caller frees it. */
char *machine_dir_path(const char *plan_name, const char *suffix);
/* Opens a plain file there with open(2)'s flags, closed on exec. If it is missing and the flags
 * allow writing, it is created with exactly that mode. Returns the descriptor. */
int machine_dir_open(const char *path, int flags, mode_t mode, struct error *err);
