#include "base/unescape.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES_END = 0xE000 };
enum { POINT_MAX = 0x10FFFF, ENTITY_DIGITS_MAX = 7 };

/* Returns how many digits it read. */
static size_t read_digits(const char *at, uint32_t base, size_t most, uint32_t *value) {
    size_t count = 0;
    for (*value = 0; count < most; count++) {
        int byte = tolower((unsigned char)at[count]);
        if (base == 16 ? !isxdigit(byte) : !isdigit(byte)) break;
        *value = *value * base + (uint32_t)(isdigit(byte) ? byte - '0' : byte - 'a' + 10);
    }
    return count;
}

static bool is_character(uint32_t point) {
    return point <= POINT_MAX && (point < HIGH_SURROGATE || point >= SURROGATES_END);
}

/* Each take_ adds what the escape at `at` stands for and returns its length, or else returns 0. */
static size_t take_url(struct text *out, const char *at) {
    uint32_t byte = 0;
    if (*at != '%' || read_digits(at + 1, 16, 2, &byte) != 2) return 0;
    text_add_char(out, (char)byte);
    return 3;
}

static size_t take_form(struct text *out, const char *at) {
    if (*at != '+') return take_url(out, at);
    text_add_char(out, ' ');
    return 1;
}

static bool read_unit(const char *at, uint32_t *unit) {
    return text_starts_with(at, "\\u") && read_digits(at + 2, 16, 4, unit) == 4;
}

static size_t take_backslash(struct text *out, const char *at) {
    static const char letters[] = "bfnrt";
    static const char controls[] = "\b\f\n\r\t";
    enum { UNIT_BYTES = 6, PAIR_BYTES = 12 };
    uint32_t point = 0;
    uint32_t low = 0;
    if (*at != '\\' || !at[1]) return 0;
    if (at[1] == 'x' && read_digits(at + 2, 16, 2, &point) == 2) {
        text_add_char(out, (char)point);
        return 4;
    }
    if (!read_unit(at, &point)) {
        const char *letter = strchr(letters, at[1]);
        text_add_char(out, *(letter ? &controls[letter - letters] : &at[1]));
        return 2;
    }
    if (is_character(point)) {
        utf8_add(out, point);
        return UNIT_BYTES;
    }
    if (point >= LOW_SURROGATE || !read_unit(at + UNIT_BYTES, &low) || low < LOW_SURROGATE ||
        low >= SURROGATES_END)
        return 0;
    utf8_add(out, 0x10000 + ((point - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE));
    return PAIR_BYTES;
}

static size_t take_html(struct text *out, const char *at) {
    static const char *const names[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    if (*at != '&') return 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!text_starts_with(at, names[i])) continue;
        text_add_char(out, "&<>\"'"[i]);
        return strlen(names[i]);
    }
    if (at[1] != '#') return 0;
    bool is_hex = at[2] == 'x' || at[2] == 'X';
    size_t start = is_hex ? 3 : 2;
    uint32_t point = 0;
    size_t end = start + read_digits(at + start, is_hex ? 16 : 10, ENTITY_DIGITS_MAX, &point);
    if (end == start || at[end] != ';' || !is_character(point)) return 0;
    utf8_add(out, point);
    return end + 1;
}

bool unescape(struct text *out, size_t *origins, enum unescape kind, const struct text *source) {
    static size_t (*const takers[UNESCAPE_COUNT])(struct text *, const char *) = {
        [UNESCAPE_URL] = take_url,
        [UNESCAPE_FORM] = take_form,
        [UNESCAPE_BACKSLASH] = take_backslash,
        [UNESCAPE_HTML] = take_html,
    };
    bool has_escape = false;
    for (size_t at = 0; at < source->length;) {
        size_t first = out->length;
        size_t length = takers[kind](out, source->bytes + at);
        if (length == 0) text_add_char(out, source->bytes[at]);
        while (first < out->length) origins[first++] = at;
        has_escape = has_escape || length > 0;
        at += length > 0 ? length : 1;
    }
    origins[out->length] = source->length;
    return has_escape;
}
