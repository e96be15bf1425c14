#include "live/lock/holder.h"

#include <inttypes.h>
#include <jansson.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "journal/fields.h"
#include "live/clock.h"

enum { PROCESS_STATUS_BYTES_MAX = 1 << 20 };

void account_name(uint32_t uid, struct text *out) {
    const struct passwd *account = getpwuid(uid);
    if (account) {
        text_add(out, account->pw_name);
    } else {
        text_add_format(out, "uid %" PRIu32, uid);
    }
}

struct holder holder_self(const char *command, const char *operator_name, const char *reason) {
    struct holder self = {.pid = getpid(), .since_ms = clock_wall_ms()};
    struct text account = {0};
    account_name(getuid(), &account);
    if (!operator_name && getuid() == 0) operator_name = getenv("SUDO_USER");
    if (!operator_name || !*operator_name) operator_name = text_string(&account);
    text_format(self.operator_name, sizeof self.operator_name, "%s", operator_name);
    text_format(self.command, sizeof self.command, "%s", command);
    text_format(self.reason, sizeof self.reason, "%s", reason ? reason : "");
    text_format(self.token, sizeof self.token, "%" PRIx64 "-%" PRIx64 "-%" PRIx64,
                (uint64_t)self.since_ms, (uint64_t)clock_boot_ms(), (uint64_t)self.pid);
    (void)gethostname(self.machine, sizeof self.machine - 1);
    text_free(&account);
    return self;
}

void holder_encode(const struct holder *holder, struct text *out) {
    text_add_format(out, "{\"pid\":%" PRId64, holder->pid);
    record_add_text(out, "operator", holder->operator_name);
    record_add_text(out, "machine", holder->machine);
    record_add_text(out, "command", holder->command);
    record_add_text(out, "reason", holder->reason);
    record_add_text(out, "since", time_text(holder->since_ms).text);
    record_add_text(out, "site", holder->site);
    record_add_text(out, "token", holder->token);
    record_end(out);
}

static void take_field(const json_t *record, const char *name, char *out, size_t size) {
    const char *value = json_string_value(json_object_get(record, name));
    text_format(out, size, "%s", value ? value : "");
}

bool holder_decode(const char *record, struct holder *holder) {
    json_t *root = json_loads(record, JSON_DISABLE_EOF_CHECK, NULL);
    *holder = (struct holder){.pid = json_integer_value(json_object_get(root, "pid"))};
    take_field(root, "operator", holder->operator_name, sizeof holder->operator_name);
    take_field(root, "machine", holder->machine, sizeof holder->machine);
    take_field(root, "command", holder->command, sizeof holder->command);
    take_field(root, "reason", holder->reason, sizeof holder->reason);
    take_field(root, "site", holder->site, sizeof holder->site);
    take_field(root, "token", holder->token, sizeof holder->token);
    struct short_text since;
    take_field(root, "since", since.text, sizeof since.text);
    json_decref(root);
    struct error ignored;
    return holder->pid > 0 && *holder->token &&
           time_parse(since.text, &holder->since_ms, &ignored) == 0;
}

void holder_describe(const struct holder *holder, struct text *out) {
    if (holder->pid == 0) {
        text_add(out, "another process");
        return;
    }
    text_add(out, *holder->operator_name ? holder->operator_name : "someone");
    if (*holder->machine) text_add_format(out, " on %s", holder->machine);
    text_add_format(out, " (%s%spid %" PRId64, holder->command, *holder->command ? ", " : "",
                    holder->pid);
    if (holder->since_ms) text_add_format(out, ", since %s", time_text(holder->since_ms).text);
    text_add_char(out, ')');
    if (*holder->reason) text_add_format(out, ": %s", holder->reason);
}

bool holder_encloses_us(const struct holder *holder) {
    const char *tokens = getenv(HOLDER_TOKENS_VARIABLE);
    return tokens && *holder->token && strstr(tokens, holder->token);
}

bool holder_is_stopped(const struct holder *holder) {
    char path[64];
    struct text status = {0};
    struct error ignored;
    text_format(path, sizeof path, "/proc/%" PRId64 "/status", holder->pid);
    bool is_stopped = text_equal(holder->machine, holder_self("", NULL, NULL).machine) &&
                      file_read(path, PROCESS_STATUS_BYTES_MAX, &status, &ignored) == 0 &&
                      strstr(text_string(&status), "\nState:\tT");
    text_free(&status);
    return is_stopped;
}

void account_name_beside(uint32_t uid, const char *given, struct text *who) {
    struct text account = {0};
    account_name(uid, &account);
    if (given && !text_equal(given, text_string(&account))) {
        text_add_format(who, "%s (as %s)", given, text_string(&account));
    } else {
        text_add(who, text_string(&account));
    }
    text_free(&account);
}
