/* shell_syntax.h: where each {{name}} of a shell line stands. It reads the plan's own text and
 * never a value. */
#pragma once

#include "base/memory.h"
#include "base/text.h"

enum shell_spot {
    SPOT_NONE,
    SPOT_BARE,
    SPOT_SINGLE_QUOTED,
    SPOT_DOLLAR_QUOTED, /* $'...' */
    SPOT_DOUBLE_QUOTED,
    SPOT_OPERAND,  /* ${name:-...} and its kin. */
    SPOT_DOCUMENT, /* The body of a here-document. */
    SPOT_COMMENT,
    SPOT_ESCAPED, /* After a backslash that double quotes or a here-document would keep. */
    SPOT_CODE,    /* Arithmetic, a variable's name and the like: nothing there is text. */
};

struct shell_slot {
    enum shell_spot spot;
    enum shell_spot inner_spot; /* For a second shell that gets it by -c or a here-document. */
    bool is_in_document;
};

/* A here-document with a quoted delimiter and a name in it, by offsets into the line. */
struct quoted_document {
    size_t word, word_end;
    size_t body, body_end;
    size_t end; /* Of the closing delimiter. */
};

struct shell_syntax {
    struct shell_slot *slots; /* In the order of the line. */
    size_t slot_count;
    struct quoted_document *documents;
    size_t document_count;
    struct text delimiters; /* Of all here-documents, one a line. */
    bool is_flat;           /* The line has no escape or nesting of any kind. */
    struct arena arena;
};

struct shell_syntax shell_syntax_read(const char *line);
void shell_syntax_free(struct shell_syntax *syntax);

/* Each looks at one word: such as /bin/sh or su, and such as -c or -ec. */
bool shell_is_named(const char *word);
bool shell_option_takes_script(const char *word);
