/* secrets.h: values that must never be shown. Like the environment that most come from, the list
 * belongs to the process. Use it from the loop's thread only. */
#pragma once

#include "base/text.h"

/* From now on value is blanked as {{label}}: also inside base64, and under up to two layers of
 * escaping for a URL, JSON or HTML. It may be as harmless as a port, as any {{env.NAME}} may. */
void secrets_remember(const char *label, const char *value);
/* The same for a value that is known to be a password, a token or the like. */
void secrets_remember_credential(const char *label, const char *value);
/* Blanks every remembered value. Do this before cutting the text. */
void secrets_blank(struct text *text);
/* For text that has to stay as exact as it can: a call in a dry run, or an identity. */
void secrets_blank_credentials(struct text *text);
/* Adds the start of a reply as one line of about max_bytes at most, with secrets blanked. */
void secrets_excerpt(struct text *out, const char *bytes, size_t length, size_t max_bytes);
/* Whether a label or a var of this name may hold one, which is enough to keep it off the disk.
 * Plans' digests depend on the answer, so its words cannot change. */
bool secrets_name_suggests(const char *name);
/* Whether the name all but says so: DB_PASSWORD and X-Api-Key do; PWD and keyspace do not. */
bool secrets_name_says(const char *name);
