#include "drill/drills/rehearsal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "base/escape.h"

enum { ARGUMENTS_MAX = 64, COLUMNS = 79, TICK_MS = 50, AWAIT_POLL_MS = 100, AWAIT_POLLS = 600 };

static volatile sig_atomic_t is_interrupted;

static void on_signal(int number) { is_interrupted = number; }

/* Without SA_RESTART, so that a signal also ends the wait for a fleet to start. */
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    bool is_under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        if (numbers[index] != SIGHUP || !is_under_nohup)
            sigaction(numbers[index], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

bool rehearsal_goes_on(const struct rehearsal *rehearsal) {
    return !rehearsal->has_failed && !is_interrupted;
}

void rehearsal_fail(struct rehearsal *rehearsal, const char *remedy, const char *cause, ...) {
    if (rehearsal->has_failed) return;
    rehearsal->has_failed = true;
    error_set(&rehearsal->error, ERROR_SYSTEM, remedy, "%s", "");
    va_list arguments;
    va_start(arguments, cause);
    text_format_list(rehearsal->error.cause, sizeof rehearsal->error.cause, cause, arguments);
    va_end(arguments);
}

void rehearsal_say(const struct rehearsal *rehearsal, const char *format, ...) {
    if (!rehearsal_goes_on(rehearsal)) return;
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(&text, format, arguments);
    va_end(arguments);
    for (char *line = text.bytes; line && strlen(line) > COLUMNS;) {
        line = memrchr(line, ' ', COLUMNS + 1);
        if (line) *line++ = '\n';
    }
    printf("\n%s\n", text_string(&text));
    (void)fflush(stdout);
    text_free(&text);
}

void rehearsal_echo(struct rehearsal *rehearsal, const char *const *words) {
    if (!rehearsal_goes_on(rehearsal)) return;
    struct text line = {0};
    int column = printf("$");
    for (; *words; words++) {
        if (line.length > 0) text_add_char(&line, ' ');
        size_t start = line.length;
        escape_add(&line, ESCAPE_SHELL, *words);
        if (column + (int)(line.length - start + strlen("  \\")) > COLUMNS) {
            puts(" \\");
            column = printf("   ");
        }
        column += printf(" %s", line.bytes + start);
    }
    putchar('\n');
    (void)fflush(stdout);
    json_array_append_new(rehearsal->commands, json_string(text_string(&line)));
    text_free(&line);
}

struct words {
    const char *items[ARGUMENTS_MAX];
};

static struct words join(const char *const *head, const char *const *tail) {
    struct words words = {{0}};
    size_t count = 0;
    while (*head) words.items[count++] = *head++;
    while (*tail) {
        REQUIRE(count + 1 < ARGUMENTS_MAX);
        words.items[count++] = *tail++;
    }
    return words;
}

/* The fleet's first line is its description, or why it did not start. */
static void read_description(struct rehearsal *rehearsal, int output) {
    struct text line = {0};
    for (char byte = 0; !is_interrupted && read(output, &byte, 1) == 1 && byte != '\n';)
        text_add_char(&line, byte);
    json_t *description = json_loads(text_string(&line), 0, NULL);
    const char *folder = json_string_value(json_object_get(description, "folder"));
    if (folder) {
        text_format(rehearsal->folder.text, sizeof rehearsal->folder.text, "%s", folder);
        rehearsal->plan = path_join(folder, "plan.yaml");
        setenv("RELIGHT_FLEET_DIR", folder, 1);
    } else {
        char *remedy = strstr(text_string(&line), "; ");
        if (remedy) *remedy = '\0';
        rehearsal_fail(rehearsal, remedy ? remedy + 2 : "try relight-fleet up by itself", "%s",
                       text_starts_with(text_string(&line), FLEET_SPEAKER)
                           ? line.bytes + strlen(FLEET_SPEAKER)
                           : "the practice fleet did not start");
    }
    json_decref(description);
    text_free(&line);
}

static void find_relight(struct rehearsal *rehearsal, const char *given) {
    struct path own = spawn_own_path();
    struct error unused;
    rehearsal->relight = path_join(dirname(own.text), "relight");
    if (given) text_format(rehearsal->relight.text, sizeof rehearsal->relight.text, "%s", given);
    if (access(rehearsal->relight.text, X_OK) == 0) return;
    if (given || spawn_find("relight", "relight", &rehearsal->relight, &unused) != 0)
        rehearsal_fail(rehearsal, "build it with make, or put it on PATH",
                       "cannot find the program %s", given ? given : "relight");
}

void rehearsal_begin(struct rehearsal *rehearsal, const char *relight, const char *const *options) {
    *rehearsal = (struct rehearsal){.commands = json_array()};
    catch_signals();
    unsetenv(STATE_VARIABLE);
    find_relight(rehearsal, relight);
    int ends[2] = {0, 0};
    if (!rehearsal_goes_on(rehearsal)) return;
    if (pipe2(ends, O_CLOEXEC) != 0) {
        rehearsal_fail(rehearsal, "raise the descriptor limit", "cannot open a pipe: %s",
                       strerror(errno));
        return;
    }
    rehearsal_echo(rehearsal, join(WORDS("relight-fleet", "up"), options).items);
    struct path program = spawn_own_path();
    struct words arguments = join(WORDS(program.text, "up", "--json"), options);
    rehearsal->fleet = spawn_child(&(struct spawn){.arguments = arguments.items, .output = ends[1]},
                                   &rehearsal->error);
    rehearsal->has_failed = rehearsal->fleet < 0;
    close(ends[1]);
    read_description(rehearsal, ends[0]);
    close(ends[0]);
}

int rehearsal_end(struct rehearsal *rehearsal, struct error *err) {
    child_free(&rehearsal->last);
    if (rehearsal->fleet > 0) {
        kill(rehearsal->fleet, SIGTERM);
        spawn_wait(rehearsal->fleet);
    }
    json_decref(rehearsal->stats);
    json_decref(rehearsal->commands);
    *err = rehearsal->error;
    if (is_interrupted) return EXIT_INTERRUPTED;
    return rehearsal->has_failed ? -1 : 0;
}

bool rehearsal_try_order(struct rehearsal *rehearsal, const char *const *words,
                         struct error *refusal) {
    rehearsal_echo(rehearsal, join(WORDS("relight-fleet"), words).items);
    return !rehearsal_goes_on(rehearsal) ||
           remote_order(rehearsal->folder.text, words, NULL, refusal) == 0;
}

void rehearsal_order(struct rehearsal *rehearsal, const char *const *words) {
    if (!rehearsal_try_order(rehearsal, words, &rehearsal->error)) rehearsal->has_failed = true;
}

void rehearsal_start(struct rehearsal *rehearsal, struct child *child, const char *const *words,
                     enum child_output output) {
    if (!rehearsal_goes_on(rehearsal)) return;
    struct path own = spawn_own_path();
    struct words arguments = join(WORDS(NULL), words);
    for (const char **word = arguments.items; *word; word++) {
        if (text_equal(*word, "relight")) *word = rehearsal->relight.text;
        if (text_equal(*word, "relight-fleet")) *word = own.text;
    }
    rehearsal->has_failed = child_start(child, arguments.items, output, &rehearsal->error) != 0;
}

int rehearsal_finish(struct rehearsal *rehearsal, struct child *child) {
    while (rehearsal_goes_on(rehearsal) && child_is_running(child))
        rehearsal_pause(rehearsal, TICK_MS);
    return rehearsal_goes_on(rehearsal) ? child->status : -1;
}

int rehearsal_run(struct rehearsal *rehearsal, const char *const *words, enum child_output output) {
    rehearsal_echo(rehearsal, words);
    rehearsal_start(rehearsal, &rehearsal->last, words, output);
    return rehearsal_finish(rehearsal, &rehearsal->last);
}

void rehearsal_pause(struct rehearsal *rehearsal, int64_t ms) {
    for (; ms > 0 && rehearsal_goes_on(rehearsal); ms -= TICK_MS) {
        uv_sleep(TICK_MS);
        if (waitpid(rehearsal->fleet, NULL, WNOHANG) != rehearsal->fleet) continue;
        rehearsal->fleet = 0;
        rehearsal_fail(rehearsal, "start again", "the practice fleet has ended");
    }
}

void rehearsal_reset(struct rehearsal *rehearsal) {
    if (rehearsal_goes_on(rehearsal))
        rehearsal->has_failed =
            remote_order(rehearsal->folder.text, WORDS("reset"), NULL, &rehearsal->error) != 0;
}

json_t *rehearsal_stats(struct rehearsal *rehearsal) {
    json_decref(rehearsal->stats);
    rehearsal->stats = NULL;
    if (!rehearsal_goes_on(rehearsal)) return NULL;
    rehearsal->stats = remote_stats(rehearsal->folder.text, &rehearsal->error);
    rehearsal->has_failed = !rehearsal->stats;
    return rehearsal->stats;
}

bool rehearsal_await(struct rehearsal *rehearsal, const char *name, long long least,
                     long long most) {
    for (int poll = 0; poll < AWAIT_POLLS && rehearsal_goes_on(rehearsal); poll++) {
        long long count = stats_count(rehearsal_stats(rehearsal), name);
        if (count >= least && count <= most) return true;
        rehearsal_pause(rehearsal, AWAIT_POLL_MS);
    }
    return false;
}
