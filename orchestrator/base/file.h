/* file.h: whole files, read and written safely. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/text.h"

/* Adds the file's bytes to out. A file past max_bytes is refused without reading the rest. */
int file_read(const char *path, size_t max_bytes, struct text *out, struct error *err);
/* As file_read, then file_decode. For every file that a person may have saved. */
int file_read_text(const char *path, size_t max_bytes, struct text *out, struct error *err);
/* Rewrites UTF-8, or UTF-16 with its mark, as UTF-8 with unified lines. Anything else is refused,
 * naming path, and left as it is. */
int file_decode(const char *path, struct text *text, struct error *err);
/* Ends each line with \n, and takes out UTF-8's byte-order marks and DOS's end of file. */
void text_unify_lines(struct text *text);
/* Readers see the old content or the new, also after a power cut. An existing file keeps its mode.
 */
int file_write_atomic(const char *path, const char *bytes, size_t length, struct error *err);
/* Writes every byte, or returns false with errno set. */
bool file_write_all(int descriptor, const char *bytes, size_t length);
bool file_is_regular(const char *path);
/* Whether both paths lead to one existing file or folder. */
bool file_is_same(const char *left, const char *right);
/* Creates the folder and its parents. */
int folder_create(const char *path, struct error *err);
/* Gives a file, socket or subfolder that this account owns the group of the folder that holds it,
 * with that group's access and none for others, whatever the umask. A link is left alone. */
void file_share(const char *path);
