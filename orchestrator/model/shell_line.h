/* shell_line.h: fills {{names}} into a line for a shell. A value that a shell could act on is set
 * as a variable ahead of the line, and the line refers to it; so however the line is read, the
 * value is not read as a part of it. */
#pragma once

#include "model/keys.h"
#include "model/template.h"

struct shell_line {
    struct text script;
    bool sets_variables; /* Only a POSIX shell will do. */
    bool holds_secret;
};

/* Returns -1 for a name that the scope lacks, or a value that cannot arrive as the same text.
 * Free line->script either way. */
int shell_line_fill(struct shell_line *line, const char *source, const struct scope *scope,
                    struct error *err);
/* For people, as template_show. */
void shell_line_show(struct text *out, const char *source, const struct scope *scope);
/* Whether there is any value that shell_line_fill would refuse in this line. */
bool shell_line_can_refuse(const char *source);
/* As shell_line_fill, but passes over the names that the scope lacks. */
int shell_line_try(struct shell_line *line, const char *source, const struct scope *scope,
                   struct error *err);
/* Refuses a line that cannot be sent as it is to a login of any kind. */
int shell_line_check_verbatim(const struct shell_line *line, struct error *err);

/* Which argument is a script, as in [sudo, sh, -c, SCRIPT]; 0 for none. */
size_t shell_script_among(struct text_list command);
/* The line to fill in for that argument. One that is only a var stands for the var's text. NULL if
 * it is only a label or the like, whose value is then meant to be the script. */
const char *shell_script_source(const char *argument, const struct scope *scope);
