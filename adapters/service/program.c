#include "adapters/service/program.h"

#include <string.h>

#include "base/host_set.h"

struct call program_call(const struct program *program, struct arena *arena) {
    size_t given = 0;
    while (program->words[given]) given++;
    const char **words = arena_new(arena, given + 2, sizeof *words);
    size_t count = 0;
    if (program->uses_sudo) {
        words[count++] = "sudo";
        words[count++] = "-n";
    }
    for (size_t i = 0; i < given; i++) words[count++] = arena_text(arena, program->words[i]);
    struct call call = {.timeout_ms = program->timeout_ms, .is_literal = true};
    if (program->is_local) {
        call.command = (struct text_list){words, count};
        return call;
    }
    struct text line = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0) text_add_char(&line, ' ');
        escape_add(&line, ESCAPE_SHELL, words[i]);
    }
    call.ssh = arena_text(arena, text_string(&line));
    call.ssh_host = program->ssh_host;
    text_free(&line);
    return call;
}

const char *program_fill(const char *source, const struct adapter_context *around,
                         const struct host *host, struct place place, struct arena *arena,
                         struct error *err) {
    struct scope scope = {.vars = around->vars, .fleet = around->fleet, .host = host};
    const char *filled = template_filled(arena, source, &scope, TEMPLATE_PLAIN, err);
    if (!filled) error_locate(err, place);
    return filled;
}

const char *program_fill_ssh_host(const char *source, const struct adapter_context *around,
                                  struct place place, struct arena *arena, struct error *err) {
    const char *target = program_fill(source, around, NULL, place, arena, err);
    if (!target) return NULL;
    const char *at = target[0] == '-' ? NULL : strchr(target, '@');
    if (host_name_check(at ? at + 1 : target, err) == 0) return target;
    error_locate(err, place);
    return NULL;
}

const char *program_shown(const char *source, const char *filled,
                          const struct adapter_context *around) {
    return template_holds_secret(source, around->vars) ? source : filled;
}
