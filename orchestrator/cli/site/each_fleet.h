/* each_fleet.h: runs a command that is about one fleet on each chosen fleet of a site, needs first.
 */
#pragma once

#include "cli/command.h"

/* Returns the worst of the exit statuses; or -1, if the site itself is refused. */
int each_fleet_run(const struct command *command, const struct options *options, struct error *err);
