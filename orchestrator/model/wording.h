/* wording.h: a call with its {{names}} filled in, as a text that is equal for equal requests. It is
 * for comparing, and may hold secrets. */
#pragma once

#include "model/call.h"

/* source may be NULL. */
void wording_add_part(struct text *out, const char *source, const struct scope *scope);
void wording_add_call(struct text *out, const struct call *call, const struct ssh_settings *ssh,
                      const struct scope *scope);
void wording_add_reading(struct text *out, const struct reading *reading,
                         const struct ssh_settings *ssh, const struct scope *scope);
