/* The relight program: reads the command line, runs the command, and picks the exit status. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/site/each_fleet.h"

static void prepare_process(void) {
    /* A lost reader or a file size limit must fail one write, and not kill a run. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Were stdout closed, the journal could take its number and have output written into it. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0) REQUIRE(open("/dev/null", O_RDWR) == descriptor);
}

static int invoke(const struct invocation *invocation, struct error *err) {
    const struct command *command = invocation->command;
    const struct options *options = &invocation->options;
    if (invocation->kind == INVOKE_COMMAND)
        return options->request.is_site && command->on_site != SITE_AS_ONE
                   ? each_fleet_run(command, options, err)
                   : command->run(options, err);
    struct text page = {0};
    if (invocation->kind == INVOKE_VERSION)
        text_add(&page, "relight " RELIGHT_VERSION "\n");
    else if (invocation->command)
        help_add_command(&page, invocation->command);
    else
        help_add_overview(&page, commands);
    output_bytes(page.bytes, page.length);
    text_free(&page);
    return EXIT_DONE;
}

static int refuse_empty_command_line(void) {
    struct text page = {0};
    help_add_overview(&page, commands);
    fputs(page.bytes, stderr);
    text_free(&page);
    return EXIT_BAD_INPUT;
}

/* A run's status speaks of the fleet alone. For any other command, the output is the result. */
static int account_for_lost_output(const struct command *command, int status) {
    if (output_failure() == 0) return status;
    output_warning("some output was lost: %s", strerror(output_failure()));
    bool is_run = command && (command->flags & FLAG_BIT(FLAG_DETACH));
    return status == EXIT_DONE && !is_run ? EXIT_TROUBLE : status;
}

int main(int argc, char **argv) {
    prepare_process();
    if (argc < 2) return refuse_empty_command_line();
    struct text_list words = {.items = (const char *const *)argv + 1, .count = (size_t)argc - 1};
    struct invocation invocation;
    struct error err = {0};
    int status = invocation_parse(&invocation, commands, words, &err);
    if (invocation.options.address.plan_path) output_set_address(&invocation.options.address);
    if (status == 0) status = invoke(&invocation, &err);
    if (status < 0) {
        output_error(&err, option_given(&invocation.options, FLAG_JSON));
        status = (int)exit_status_for(err.kind);
    }
    status = account_for_lost_output(invocation.command, status);
    output_set_address(NULL);
    invocation_free(&invocation);
    return status;
}
