/* template.h: fills {{names}} into a plan's text, escaped for where they land. */
#pragma once

#include "base/escape.h"
#include "model/fleet.h"

#define TEMPLATE_ENV_PREFIX "env."

/* The most vars that a name may lead through. */
enum { TEMPLATE_VAR_DEPTH_MAX = 4 };

/* What names mean, the first that has one winning: extra; name, address, cell and hosts; the host's
 * labels; vars; env.NAME. */
struct scope {
    struct pairs vars;
    const struct fleet *fleet;
    const struct host *host; /* NULL for a call that is about no one host. */
    const char *cell;        /* Used when host is NULL. */
    const host_id *hosts;    /* {{hosts}} */
    size_t host_count;
    struct pairs extra; /* Such as share. */
};

/* Whether {{name}} stands for a list of hosts. */
bool scope_lists_hosts(const struct scope *scope, const char *name);
/* The var that {{name}} means, as the plan writes it; NULL when it means anything else. */
const char *scope_var(const struct scope *scope, const char *name);

/* For a shell, see shell_line.h. */
enum template_target {
    TEMPLATE_PLAIN, /* One argument, a path or a server's name. */
    /* A value that opens the template may be a whole base URL. In the host part an IPv6 address
     * gains brackets; elsewhere, percent-encoding. */
    TEMPLATE_URL,
    TEMPLATE_JSON,     /* The inside of a JSON string. */
    TEMPLATE_DOCUMENT, /* A whole JSON text: a value lands inside a string, or as one value. */
    TEMPLATE_FORM,     /* Percent-encoded throughout. */
    TEMPLATE_LINE,     /* As PLAIN, but a control character is refused: for a header or a socket. */
};

/* One {{name}}. Braces around anything but a name, such as Docker's {{.State.Pid}}, are text. */
struct template_slot {
    const char *start;
    const char *end;
    char name[256];
};

/* Finds the first slot in source. Go on from slot->end. */
bool template_next(const char *source, struct template_slot *slot);
/* Whether source is one slot and nothing else. */
bool template_is_one_name(const char *source, struct template_slot *slot);
/* Returns -1 for a name that the scope lacks, or a value that cannot stand where it lands. A var's
 * value may itself hold {{names}}. */
int template_fill(struct text *out, const char *source, const struct scope *scope,
                  enum template_target target, struct error *err);
/* As template_fill, but the text goes in arena. Returns NULL with *err set. */
const char *template_filled(struct arena *arena, const char *source, const struct scope *scope,
                            enum template_target target, struct error *err);
/* For people: {{env.NAME}}, and whatever cannot be filled, stay as written. */
void template_show(struct text *out, const char *source, const struct scope *scope,
                   enum template_target target);
/* Whether filling source would use {{name}}, directly or through a var. source may be NULL. */
bool template_mentions(const char *source, struct pairs vars, const char *name);
/* Whether filling source would read the environment, directly or through a var. */
bool template_holds_secret(const char *source, struct pairs vars);
