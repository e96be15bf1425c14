/* remote_line.h: the command line that ssh hands to a host's login shell. */
#pragma once

#include "adapters/transport/request.h"
#include "model/shell_line.h"

/* Sets the request's script to one that any login shell can read, and that runs a change to its end
 * even if the connection is lost. A line that holds a secret goes ahead of the request's input. */
void remote_line_wrap(struct request *request, const struct shell_line *line);
/* Takes away what a wrapped change adds to stderr when it fails. Returns false if that is missing:
 * then the host ran something else, or nothing. */
bool remote_line_take_receipt(struct text *errors);
