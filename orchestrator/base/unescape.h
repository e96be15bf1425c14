/* unescape.h: reads escaped text back, remembering where each byte came from. */
#pragma once

#include "base/text.h"

enum unescape {
    UNESCAPE_URL,       /* %2F */
    UNESCAPE_FORM,      /* The same, and + for a space. */
    UNESCAPE_BACKSLASH, /* As JSON and most languages write strings. */
    UNESCAPE_HTML,      /* Numbered entities, and the five named ones of XML. */
    UNESCAPE_COUNT,
};

/* Adds source to out, which must be empty; what is no escape stays as it is. origins needs room for
 * source->length + 1, and gets the offset in source of each byte of out, then of its end. Returns
 * whether there was any escape. */
bool unescape(struct text *out, size_t *origins, enum unescape kind, const struct text *source);
