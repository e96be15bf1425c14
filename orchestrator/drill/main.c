/* relight-fleet: a fleet of real processes on loopback, to practise and test relight on. */
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/version.h"
#include "drill/cluster/up.h"
#include "drill/drills/demo.h"
#include "drill/drills/run.h"
#include "drill/drills/scripts.h"
#include "drill/host/frontend.h"
#include "drill/remote.h"
#include "drill/supervisor/orders.h"
#include "drill/supervisor/up.h"

enum { EXIT_USAGE = 2 };
static const char see_help[] = "see relight-fleet --help";

static void print_help(void) {
    puts("A fleet of real processes on loopback, to practise relight on.\n\n"
         "  relight-fleet demo\n"
         "  relight-fleet drill [NAME] [--keep] [--hosts N] [--json] [--relight PROGRAM]\n"
         "  relight-fleet up [--dir NEW_FOLDER] [--plan NAME] [--json] [--OPTION VALUE]...\n"
         "  relight-fleet up --etcd-cluster --hosts N [--dir NEW_FOLDER] [--json]\n"
         "  relight-fleet ORDER... [--dir FOLDER]     (or set RELIGHT_FLEET_DIR)\n"
         "  relight-fleet --version\n\n"
         "Orders. HOSTS is a name, a set such as fe[01-04], or all.");
    orders_describe(stdout);
    puts("\nAn etcd cluster takes restart, stop and start for one member, stats, reset, and:");
    cluster_describe_orders(stdout);
    puts("\nPlain scripts, given as orders are.");
    scripts_describe(stdout);
    puts("\nFaults. WHEN is once (this process), next (each later one) or always.");
    faults_describe(stdout);
    puts("\nOptions of up, with their defaults.");
    options_describe(stdout);
}

/* Takes --NAME VALUE or --NAME=VALUE from the front of *words. */
static int take_flag(char ***words, const char **name, const char **value, struct error *err) {
    char *word = *(*words)++;
    if (!text_starts_with(word, "--"))
        return error_set(err, ERROR_INPUT, see_help, "%s is not an option", word);
    char *rest = word + 2;
    *name = strsep(&rest, "=");
    if (!rest && !**words) return error_set(err, ERROR_INPUT, see_help, "%s needs a value", word);
    *value = rest ? rest : *(*words)++;
    return 0;
}

/* Takes the switch from the front of *words, if it is there. */
static bool take_switch(char ***words, const char *name, bool *is_given) {
    if (!text_equal(**words, name)) return false;
    (*words)++;
    return *is_given = true;
}

static int run_up(char **words, struct error *err) {
    struct up_request request = {0};
    bool is_cluster = false;
    options_init(&request.options);
    while (*words) {
        const char *name = NULL;
        const char *value = NULL;
        if (take_switch(&words, "--json", &request.as_json)) continue;
        if (take_switch(&words, "--etcd-cluster", &is_cluster)) continue;
        if (take_flag(&words, &name, &value, err) != 0) return -1;
        if (text_equal(name, "dir"))
            request.folder = value;
        else if (text_equal(name, "plan"))
            request.plan = value;
        else if (options_set(&request.options, name, value, false, err) != 0)
            return -1;
    }
    if (!request.plan) request.plan = is_cluster ? "drill-lost-quorum" : "practice";
    return is_cluster ? cluster_up_run(&request, err) : up_run(&request, err);
}

static int run_drill(char **words, struct error *err) {
    struct drill_request request = {0};
    while (*words) {
        const char *name = NULL;
        const char *value = NULL;
        if (take_switch(&words, "--json", &request.as_json)) continue;
        if (take_switch(&words, "--keep", &request.keeps)) continue;
        if (!request.name && !text_starts_with(*words, "--")) {
            request.name = *words++;
            continue;
        }
        if (take_flag(&words, &name, &value, err) != 0) return -1;
        if (text_equal(name, "hosts"))
            request.hosts = value;
        else if (text_equal(name, "relight"))
            request.relight = value;
        else
            return error_set(err, ERROR_INPUT, see_help, "a drill does not take --%s", name);
    }
    return drill_run(&request);
}

static int run_order(char **words, struct error *err) {
    const char *folder = getenv("RELIGHT_FLEET_DIR");
    char **order = words;
    size_t count = 0;
    while (*words) {
        const char *name = NULL;
        if (!text_starts_with(*words, "--dir"))
            order[count++] = *words++;
        else if (take_flag(&words, &name, &folder, err) != 0)
            return -1;
    }
    order[count] = NULL;
    script_fn *script = scripts_find(order[0]);
    if (!script && !orders_know(order[0]) && !cluster_knows_order(order[0]))
        return error_set(err, ERROR_INPUT, see_help, "no command is called \"%s\"",
                         count > 0 ? order[0] : "");
    if (script && count > 1)
        return error_set(err, ERROR_INPUT, see_help, "%s takes no arguments", order[0]);
    if (!folder)
        return error_set(err, ERROR_INPUT,
                         "give --dir, or set RELIGHT_FLEET_DIR, as relight-fleet up printed it",
                         "no fleet is named");
    if (script) return scripts_run(script, folder, err);
    struct text answer = {0};
    int rc = remote_order(folder, (const char *const *)order, &answer, err);
    if (rc == 0) printf("%s", text_string(&answer));
    text_free(&answer);
    return rc;
}

/* The exit status, or -1 with *err set. */
static int run(int count, char **words, struct error *err) {
    if (text_equal(words[0], "--version")) {
        puts("relight-fleet " RELIGHT_VERSION);
        return EXIT_SUCCESS;
    }
    if (text_equal(words[0], "up")) return run_up(words + 1, err);
    if (text_equal(words[0], "drill")) return run_drill(words + 1, err);
    if (text_equal(words[0], "demo"))
        return count == 1 ? demo_run(err)
                          : error_set(err, ERROR_INPUT, see_help, "demo takes no options");
    if (text_equal(words[0], "frontend") && count == 2) return frontend_run(words[1], err);
    return run_order(words, err);
}

int main(int argc, char **argv) {
    bool wants_help = argc < 2;
    for (int index = 1; index < argc; index++)
        wants_help |= text_equal(argv[index], "--help") || text_equal(argv[index], "-h");
    if (wants_help) {
        print_help();
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    (void)signal(SIGPIPE, SIG_IGN);
    struct error err = {0};
    int status = run(argc - 1, argv + 1, &err);
    if (status >= 0) return status;
    struct text message = {0};
    escape_add(&message, ESCAPE_TERMINAL, err.cause);
    text_add(&message, "; ");
    escape_add(&message, ESCAPE_TERMINAL, err.remedy);
    (void)fflush(stdout);
    (void)fprintf(stderr, FLEET_SPEAKER "%s\n", message.bytes);
    text_free(&message);
    return err.kind == ERROR_INPUT ? EXIT_USAGE : EXIT_FAILURE;
}
