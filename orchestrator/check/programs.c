#include "check/programs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "live/loop.h"
#include "observe/span.h"

#include "plan/control_plan.h"
#include "plan/suspend_plan.h"

#define NOT_FOUND "no-such-program"

/* Where sudo looks too, as a rule. */
#define ROOT_FOLDERS "/usr/local/sbin:/usr/sbin:/sbin"

static bool can_run(const char *folder, struct span directory, const char *program) {
    struct text path = {0};
    if (*(directory.length > 0 ? directory.bytes : program) != '/')
        text_add_format(&path, "%s/", folder);
    if (directory.length > 0)
        text_add_format(&path, "%.*s/", (int)directory.length, directory.bytes);
    text_add(&path, program);
    struct stat status;
    const bool can =
        stat(path.bytes, &status) == 0 && S_ISREG(status.st_mode) && access(path.bytes, X_OK) == 0;
    text_free(&path);
    return can;
}

static bool is_on_path(const char *folder, const char *search, const char *program) {
    for (const char *at = search;; at++) {
        const size_t length = strcspn(at, ":");
        if (can_run(folder, (struct span){at, length}, program)) return true;
        at += length;
        if (!*at) return false;
    }
}

/* As execvp would look for it, from the plan's folder. */
static bool is_runnable(const char *folder, const char *program, bool is_roots) {
    if (strchr(program, '/')) return can_run(folder, (struct span){0}, program);
    const char *search = getenv("PATH");
    return is_on_path(folder, search ? search : "/bin:/usr/bin", program) ||
           (is_roots && is_on_path(folder, ROOT_FOLDERS, program));
}

/* The place of the word that sudo would run. 0 with no sudo, or with an option that is unknown
 * here or may change where it looks. */
static size_t find_behind_sudo(struct text_list words) {
    if (words.count == 0 ||
        !(text_equal(words.items[0], "sudo") || text_equal(words.items[0], "/usr/bin/sudo")))
        return 0;
    for (size_t at = 1; at < words.count; at++) {
        const char *word = words.items[at];
        if (text_equal(word, "-u") || text_equal(word, "-g")) {
            at++;
        } else if (word[0] != '-') {
            if (!strchr(word, '=')) return at;
        } else if (word[1 + strspn(word + 1, "nEH-")] != '\0') {
            return 0;
        }
    }
    return 0;
}

static host_id first_selected(const struct review *review) {
    for (host_id host = 0; host < review->around->fleet->host_count; host++) {
        if (review->selected[host]) return host;
    }
    return NO_HOST;
}

static struct scope scope_of(const struct review *review, host_id host) {
    const struct fleet *fleet = review->around->fleet;
    return (struct scope){.vars = review->plan->vars, .fleet = fleet, .host = &fleet->hosts[host]};
}

/* A hook that runs earlier may be what puts the program there. */
static enum finding_level gravity(const struct plan *plan, bool is_needed) {
    const bool may_come = plan_hook(plan, HOOK_BEFORE_RUN) || plan_hook(plan, HOOK_BEFORE_CELL) ||
                          plan_hook(plan, HOOK_BEFORE_HOST);
    return is_needed && !may_come ? FINDING_FAULT : FINDING_WARNING;
}

static void review_word(const struct review *review, const char *topic, const char *word,
                        bool is_roots, struct place place, enum finding_level level) {
    const struct scope scope = scope_of(review, first_selected(review));
    struct error ignored;
    const char *program =
        template_filled(&review->findings->arena, word, &scope, TEMPLATE_PLAIN, &ignored);
    if (!program || is_runnable(review->plan->folder, program, is_roots)) return;
    findings_add(review->findings, level, topic, place, "%s is not a program that can be run here",
                 word);
    findings_advise(
        review->findings, "%s",
        strchr(program, ' ') ? "give the program and each argument as items of their own"
        : strchr(program, '/')
            ? "correct the path, which starts from the plan's folder, or make the file executable"
            : "install it, or add its folder to PATH; one beside the plan needs ./ before it");
}

static void review_call(const struct review *review, const char *topic, const struct call *call,
                        struct place place, enum finding_level level) {
    if (call->command.count == 0 || first_selected(review) == NO_HOST) return;
    review_word(review, topic, call->command.items[0], false, place, level);
    /* Root may see a program that the account cannot. */
    const size_t at = find_behind_sudo(call->command);
    if (at > 0) review_word(review, topic, call->command.items[at], true, place, FINDING_WARNING);
}

void review_local_programs(const struct review *review, enum run_mode mode) {
    const struct plan *plan = review->plan;
    const bool only_starts = mode == MODE_RECOVER && plan->start;
    review_call(review, "restart", &plan->restart.call, plan->restart.place,
                gravity(plan, mode != MODE_RETIRE && !only_starts));
    if (plan->start)
        review_call(review, "start", &plan->start->call, plan->start->place, FINDING_WARNING);
    if (plan->stop)
        review_call(review, "stop", &plan->stop->call, plan->stop->place,
                    gravity(plan, mode == MODE_RETIRE));
    for (size_t i = 0; i < plan->suspend.count; i++) {
        const struct suspend_plan *suspend = &plan->suspend.items[i];
        const enum finding_level level = gravity(plan, plan->suspension_rules[i].modes & BIT(mode));
        review_call(review, "suspend", &suspend->set, suspend->set.place, level);
        review_call(review, "suspend", &suspend->restore, suspend->restore.place, level);
    }
    for (enum hook_point point = 0; point < HOOK_POINT_COUNT; point++) {
        const struct hook_plan *hook = plan_hook(plan, point);
        if (hook) review_call(review, "hooks", &hook->call, hook->place, FINDING_WARNING);
    }
}

/* A key that serves only for the restart may have that forced on any line that is sent with it. */
static bool reads_over_ssh(const struct plan *plan) {
    const struct adapter_use *use = plan->identity.adapter;
    const struct identifier_ops *ops = use ? use->adapter->ops : NULL;
    bool does = plan->identity.reading.call.ssh != NULL ||
                (ops && ops->uses_ssh && ops->uses_ssh(use->config));
    for (size_t i = 0; i < plan->probes.count; i++)
        does |= plan->probes.items[i].reading.call.ssh != NULL;
    return does;
}

/* The first words of a line, for as long as the shell takes them as they stand. */
static struct text_list plain_words(struct arena *arena, const char *line) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-=";
    const char **words = (const char **)arena_new(arena, strlen(line) + 1, sizeof *words);
    size_t count = 0;
    for (line += strspn(line, " \t\n");; line += strspn(line, " \t")) {
        const size_t length = strspn(line, plain);
        if (length == 0 || !strchr(" \t\n;", line[length])) break;
        words[count++] = arena_format(arena, "%.*s", (int)length, line);
        line += length;
    }
    return (struct text_list){words, count};
}

struct search {
    bool is_done, is_missing;
};

static void on_searched(void *context, const struct reply *reply) {
    *(struct search *)context =
        (struct search){true, reply->kind == REPLY_OK && text_equal(reply->body, NOT_FOUND "\n")};
}

void review_remote_program(const struct review *review) {
    const struct plan *plan = review->plan;
    const host_id host = first_selected(review);
    if (!plan->restart.call.ssh || !reads_over_ssh(plan) || host == NO_HOST) return;
    const struct text_list words = plain_words(&review->findings->arena, plan->restart.call.ssh);
    if (words.count == 0) return;
    const size_t at = find_behind_sudo(words);
    const bool is_roots = at > 0;
    const char *word = words.items[at];
    if (word[0] == '-' || strchr(word, '=')) return;
    const struct call call = {
        .ssh =
            arena_format(&review->findings->arena, "%scommand -v %s >/dev/null || echo " NOT_FOUND,
                         is_roots ? "PATH=$PATH:" ROOT_FOLDERS "; " : "", word),
        .effect = EFFECT_READS,
        .is_literal = true,
    };
    const struct scope scope = scope_of(review, host);
    struct search search = {0};
    review->around->caller->start(review->around->caller, &call, &scope, on_searched, &search);
    loop_run_until(review->around->loop, &search.is_done);
    if (!search.is_missing) return;
    /* Root may see a program that the account cannot. */
    findings_add(review->findings, gravity(plan, !is_roots), "restart", plan->restart.place,
                 "%s has no program %s", scope.host->name, word);
    findings_advise(review->findings, "correct the line, or give the program's whole path");
}
