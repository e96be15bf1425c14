/* plain_record.h: a short cut past jansson's lexer, which takes most of the time of reading a
 * journal. Nearly every line is a flat object of ASCII text, small counts and booleans.
 * Without it, `status` on 10,000 hosts takes 2.35 times the instructions, by cachegrind. */
#pragma once

#include <jansson.h>

/* What jansson would make of such a line. NULL for any other, whether or not it is JSON. */
json_t *plain_record_parse(const char *line, size_t length);
