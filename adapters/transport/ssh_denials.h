/* ssh_denials.h: logins that failed a moment ago. From OpenSSH 9.8 each one adds seconds to a
 * penalty that runs down with the clock, and at 15 s sshd bans our address. So the next waits. */
#pragma once

#include "adapters/transport/request.h"
#include "base/name_table.h"

/* Zeroed, it is empty and ready. */
struct denials {
    struct denial *items;
    size_t count;
    size_t capacity;
    struct name_table by_door;
};

/* Adds a text that is equal for requests that log in alike. */
void ssh_add_destination(struct text *out, const struct request *request);

/* A denial at a jump host that the options name holds for every host behind it. */
void denials_add(struct denials *denials, const struct request *request, bool is_at_jump,
                 const char *problem, uint64_t now_ms);
/* The problem of a denial that is too recent for another try, or NULL. */
const char *denials_find(const struct denials *denials, const struct request *request,
                         uint64_t now_ms);
/* A login has succeeded. */
void denials_forget(struct denials *denials, const struct request *request);
void denials_free(struct denials *denials);
