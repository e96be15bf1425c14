#include "drill/drills/briefing.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"

/* Whether a shell that is given the program's name runs this copy of it. */
static bool is_on_path(const char *name, const struct path *program) {
    struct path found;
    struct path real;
    struct error unused;
    return spawn_find(name, "relight", &found, &unused) == 0 && realpath(found.text, real.text) &&
           text_equal(real.text, program->text);
}

/* A shell line, if one is needed, that makes the commands work wherever the two programs are. */
static void add_path(struct text *lines, const struct rehearsal *stage) {
    struct path own = spawn_own_path();
    struct path relight = stage->relight;
    if (is_on_path("relight", &relight) && is_on_path("relight-fleet", &own)) return;
    const char *folders[] = {dirname(relight.text), dirname(own.text)};
    text_add(lines, "export PATH=");
    for (size_t index = text_equal(folders[0], folders[1]); index < COUNT_OF(folders); index++) {
        escape_add(lines, ESCAPE_SHELL, folders[index]);
        text_add_char(lines, ':');
    }
    text_add(lines, "\"$PATH\"\n");
}

/* In the clone that built this program, or under the prefix that it is installed in; or NULL. */
static const char *find_runbook(struct round *round) {
    static const char *const manuals[] = {"docs", "share/doc/relight"};
    struct path own = spawn_own_path();
    struct path found;
    const char *folder = dirname(own.text);
    for (size_t index = 0; index < COUNT_OF(manuals); index++) {
        const char *guess =
            arena_format(&round->arena, "%s/../%s/reference/incidents.md", folder, manuals[index]);
        if (realpath(guess, found.text)) return arena_format(&round->arena, "%s", found.text);
    }
    return NULL;
}

json_t *briefing_print(struct round *round, bool has_state_variable) {
    const char *folder = round->stage.folder.text;
    const char *runbook = find_runbook(round);
    struct text lines = {0};
    json_t *commands = json_array();
    add_path(&lines, &round->stage);
    if (has_state_variable) text_add(&lines, "unset " STATE_VARIABLE "\n");
    text_add_format(&lines, "export RELIGHT_FLEET_DIR=%s\nPLAN=%s\n%srelight-fleet stats", folder,
                    round->plan, round->drill->suggest(round));
    printf("\nThe incident is yours. The plan is %s\n", round->plan);
    if (runbook) printf("The runbook is \"%s\" in %s\n", round->drill->name, runbook);
    puts("In another terminal, try:\n");
    for (char *rest = lines.bytes; rest;) {
        const char *line = strsep(&rest, "\n");
        printf("  %s\n", line);
        json_array_append_new(commands, json_string(line));
    }
    puts("\nCtrl-C here stops the fleet and removes its folder.");
    (void)fflush(stdout);
    text_free(&lines);
    return json_pack("{ss si ss ss so? so sO}", "drill", round->drill->name, "hosts", round->hosts,
                     "folder", folder, "plan", round->plan, "runbook", json_string(runbook),
                     "commands", commands, "notes", round->notes);
}
