/* Turns text as editors save it into plain UTF-8. */
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
enum { DOS_END_OF_FILE = 0x1A, ESCAPE_CHARACTER = 0x1B };

void text_unify_lines(struct text *text) {
    size_t kept = 0;
    for (size_t at = 0; at < text->length; at++) {
        const char *rest = text->bytes + at;
        const bool begins_line = kept == 0 || text->bytes[kept - 1] == '\n';
        /* Files joined end to end carry a mark at the start of each. */
        if (begins_line && text_starts_with(rest, BYTE_ORDER_MARK))
            at += strlen(BYTE_ORDER_MARK) - 1;
        else if (rest[0] != '\r' || rest[1] != '\n')
            text->bytes[kept++] = (char)(*rest == '\r' ? '\n' : *rest);
    }
    if (kept > 0 && text->bytes[kept - 1] == DOS_END_OF_FILE) kept--;
    if (text->bytes) text->bytes[kept] = '\0';
    text->length = kept;
}

static bool is_binary(unsigned char byte) {
    return byte < '\t' || (byte > '\r' && byte < ' ' && byte != ESCAPE_CHARACTER);
}

/* decoded is all that could be decoded: the whole, or what came before the first bad byte. */
static int check_text(const char *path, const struct text *decoded, const char *failed_encoding,
                      struct error *err) {
    struct place place = {path, 1};
    for (size_t at = 0; at < decoded->length; at++) {
        if (is_binary((unsigned char)decoded->bytes[at]))
            return error_at(err, place, "check that this is the right file, and save it as UTF-8",
                            "this is binary data, or in an encoding such as UTF-32, or UTF-16 "
                            "without its byte-order mark");
        place.line += decoded->bytes[at] == '\n';
    }
    if (!failed_encoding) return 0;
    return error_at(err, place,
                    "save it as UTF-8, or convert it from the encoding that it has, as with "
                    "`iconv -f CP1252 -t UTF-8`",
                    "this line is not %s, and nothing in the file says which encoding it has "
                    "(Windows-1252, CP1251, Shift-JIS...)",
                    failed_encoding);
}

int file_decode(const char *path, struct text *text, struct error *err) {
    const char *start = text_string(text);
    const bool has_utf16_mark =
        text_starts_with(start, "\xFF\xFE") || text_starts_with(start, "\xFE\xFF");
    const char *encoding = has_utf16_mark ? "UTF-16" : "UTF-8";
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(err, ERROR_SYSTEM, "save it as UTF-8", "cannot read %s as %s: %s", path,
                         encoding, strerror(errno));
    /* Two bytes of UTF-16 become at most three. */
    size_t unread = text->length, room = unread + (has_utf16_mark ? unread / 2 : 0);
    struct text decoded = {.bytes = memory_new(room + 1, 1), .capacity = room + 1};
    char *from = text->bytes, *to = decoded.bytes;
    const bool is_whole = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    iconv_close(converter);
    decoded.length = (size_t)(to - decoded.bytes);
    text_unify_lines(&decoded);
    if (check_text(path, &decoded, is_whole ? NULL : encoding, err) != 0) {
        text_free(&decoded);
        return -1;
    }
    text_free(text);
    *text = decoded;
    return 0;
}
