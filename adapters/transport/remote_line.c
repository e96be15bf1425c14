#include "adapters/transport/remote_line.h"

#include <stdlib.h>
#include <string.h>

#define RECEIPT "relight: the line failed"

/* The login shell may be csh or fish, so all that it reads is words in single quotes, with no ', !,
 * newline or double backslash in them. The line is in no argument of the shells that wait for it,
 * where a `pkill -f` of its own would find them. */
static const char take_line[] = "set -- \"${SHELL:-/bin/sh}\" \"$(printf %b \"$RELIGHT_LINE\")\"; "
                                "unset RELIGHT_LINE; ";
static const char choose_posix_shell[] =
    "case ${1##*/} in bash|ksh|zsh) ;; *) set -- /bin/sh \"$2\";; esac; ";

static const char run_read[] = "exec \"$1\" -c \"$2\"";

/* A write to a connection that is lost kills the writer, and one to a connection that has stalled
 * stops it. So tail holds the output until the line has ended. Death by a signal is passed on as
 * ssh itself tells of it. */
static const char run_change[] =
    "exec 3>&1; set -- $({ { { \"$1\" -c \"$2\" 3>&- 4>&- 5>&-; echo $? >&4; } 2>&1 >&5 "
    "| command -p tail -c 8000 >&2; } 5>&1 | command -p tail -c 8388608 >&3; } 4>&1); "
    "case ${1:-129} in 0) exit 0;; 129|1[3-5]?|255) exit 255;; esac; "
    "echo " RECEIPT " >&2; exit $1";

/* Anyone on either machine can read an argument list. A line that is cut short runs nothing. */
static const char read_line[] = "IFS= read -r relight_0 || { echo no line on stdin >&2; exit 1; }; "
                                "eval \"$(printf %b \"$relight_0\")\"";

/* As printf's %b reads it. */
static void add_encoded(struct text *out, const char *script) {
    for (const unsigned char *at = (const unsigned char *)script; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("'\\!", *at))
            text_add_format(out, "\\0%03o", *at);
        else
            text_add_char(out, (char)*at);
    }
}

void remote_line_wrap(struct request *request, const struct shell_line *line) {
    const char *script = text_string(&line->script);
    bool needs_posix = line->sets_variables || line->holds_secret;
    struct text text = {0};
    request->gives_receipt = request->effect == EFFECT_CHANGES;
    if (line->holds_secret) {
        add_encoded(&text, script);
        text_add_format(&text, "\n%s", request->input ? request->input : "");
        free(request->input);
        request->input = text_take(&text);
        script = read_line;
    }
    text_add(&text, "exec /usr/bin/env 'RELIGHT_LINE=");
    add_encoded(&text, script);
    text_add_format(&text, "' /bin/sh -c '%s%s%s'", take_line,
                    needs_posix ? choose_posix_shell : "",
                    request->gives_receipt ? run_change : run_read);
    request->script = text_take(&text);
}

bool remote_line_take_receipt(struct text *errors) {
    char *receipt =
        errors->bytes ? memmem(errors->bytes, errors->length, RECEIPT, strlen(RECEIPT)) : NULL;
    if (!receipt) return false;
    *receipt = '\0';
    errors->length = (size_t)(receipt - errors->bytes);
    return true;
}
