/* command.c: hosts from the output of a program, in any format that a file may have. */
#include <string.h>
#include <uv.h>

#include "adapters/inventory/import.h"
#include "base/file.h"
#include "model/adapter.h"
#include "model/secrets.h"

enum { REMARKS_SHOWN_BYTES = 600 };

struct command_config {
    struct place place;
    struct text_list arguments;
    int64_t timeout_ms;
    struct import_settings settings;
};

static const struct key command_keys[] = {
    {"run", KEY_TEXT, offsetof(struct command_config, arguments),
     KEY_REQUIRED | KEY_LIST | KEY_TEMPLATE | KEY_NO_HOST,
     .help = "A program and its arguments, run in the plan's folder with no shell."},
    {"timeout", KEY_DURATION, offsetof(struct command_config, timeout_ms), KEY_POSITIVE, "60s",
     .help = "How long it may take."},
    {"settings", KEY_SECTION, offsetof(struct command_config, settings), KEY_EMBEDDED | KEY_INLINE,
     .section = &import_section},
};

static struct call call_of(const struct command_config *command) {
    return (struct call){.place = command->place,
                         .command = command->arguments,
                         .timeout_ms = command->timeout_ms,
                         .max_reply_bytes = INVENTORY_BYTES_MAX};
}

static int finish(void *value, struct arena *arena, struct error *err) {
    struct call call = call_of(value);
    return section_finish(&call_section, &call, arena, err);
}

static const struct section command_section = {"command inventory", sizeof(struct command_config),
                                               SECTION_KEYS(command_keys), "run", finish};

/* ansible-inventory otherwise exits 0 when a source fails, and lists the hosts of the others. It is
 * set for any program, since a script may run Ansible. */
static struct text_list with_strict_ansible(struct text_list arguments, struct arena *arena) {
    static const char line[] = "export ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED="
                               "\"${ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED-true}\"; exec \"$@\"";
    static const char *const ahead[] = {"sh", "-c", line, "relight"};
    const size_t count = COUNT_OF(ahead) + arguments.count;
    const char **all = (const char **)arena_new(arena, count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = i < COUNT_OF(ahead) ? ahead[i] : arguments.items[i - COUNT_OF(ahead)];
    return (struct text_list){all, count};
}

struct answer {
    const struct adapter_context *around;
    bool has_come;
    enum reply_kind kind;
    struct text text; /* The output, or the problem. */
};

static void pass_on_remarks(const struct adapter_context *around, const char *remarks) {
    size_t length = strlen(remarks);
    text_trim(&remarks, &length);
    if (length == 0 || !around->warn) return;
    struct text shown = {0};
    secrets_excerpt(&shown, remarks, length, REMARKS_SHOWN_BYTES);
    around->warn("hosts.command succeeded, but said: %s", text_string(&shown));
    text_free(&shown);
}

static void keep_answer(void *context, const struct reply *reply) {
    struct answer *answer = context;
    answer->has_come = true;
    answer->kind = reply->kind;
    if (reply->kind == REPLY_OK && reply->remarks) pass_on_remarks(answer->around, reply->remarks);
    if (reply->kind == REPLY_OK)
        text_add_bytes(&answer->text, reply->body, reply->length);
    else
        text_add(&answer->text, reply->problem);
}

static int load(const void *config, const struct adapter_context *around, struct text_list wanted,
                struct fleet *fleet, struct error *err) {
    static const char source[] = "the output of hosts.command";
    const struct command_config *command = config;
    struct import import = {&command->settings, wanted, around->vars, .fleet = fleet};
    struct call call = call_of(command);
    call.command = with_strict_ansible(call.command, &import.arena);
    struct answer answer = {.around = around};
    around->caller->start(around->caller, &call, &(struct scope){.vars = around->vars}, keep_answer,
                          &answer);
    while (!answer.has_come) uv_run(around->loop, UV_RUN_ONCE);
    int rc = answer.kind == REPLY_OK
                 ? file_decode(source, &answer.text, err)
                 : error_at(err, command->place, "run it by hand in the plan's folder to see why",
                            "hosts.command failed: %s", text_string(&answer.text));
    if (rc == 0) rc = import_text(&import, source, text_string(&answer.text), err);
    if (rc == 0) rc = import_finish(&import, err);
    import_free(&import);
    text_free(&answer.text);
    return rc;
}

static const struct inventory_ops ops = {.load = load};

const struct adapter command_inventory = {ADAPTER_INVENTORY, "command",
                                          "What a program prints, in any format that file takes.",
                                          &command_section, &ops};
