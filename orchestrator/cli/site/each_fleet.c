#include "cli/site/each_fleet.h"

#include "cli/output.h"
#include "run/site/site_session.h"

static int run_on(const struct command *command, const struct options *options,
                  const struct member_fleet *member) {
    struct options own = *options;
    struct error err = {0};
    own.plan_path = own.address.plan_path = member->entry->path;
    own.request = member->request;
    own.request.is_site = false;
    own.request.expected_plan_digest = NULL;
    output_set_address(&own.address);
    output_set_fleet(member->entry->name);
    int status = command->run(&own, &err);
    if (status < 0) {
        (void)member_blame(member, &err);
        output_error(&err, option_given(options, FLAG_JSON));
        status = (int)exit_status_for(err.kind);
    }
    output_set_fleet(NULL);
    output_set_address(&options->address);
    return status;
}

static void show_heading(const struct member_fleet *member, bool is_first) {
    const struct text_list needs = member->entry->written_needs;
    struct text line = {0};
    text_add_format(&line, "== %s (%s)", member->entry->name, member->entry->path);
    for (size_t i = 0; i < needs.count; i++)
        text_add_format(&line, "%s%s", i == 0 ? ", which needs " : ", ", needs.items[i]);
    if (!is_first) output_line("%s", "");
    output_line("%s", line.bytes);
    text_free(&line);
}

static void point_to_needs(const struct site_session *session, const struct member_fleet *member,
                           const int *statuses) {
    for (size_t i = 0; i < member->entry->needs.count; i++) {
        const uint32_t needed = member->entry->needs.items[i].fleet;
        if (statuses[needed] == EXIT_TROUBLE)
            output_advice("It needs %s, which is in trouble too, and may be the cause. `relight "
                          "recover PLAN` brings needs back first.",
                          session->members[needed].entry->name);
    }
}

static int run_each(const struct command *command, const struct options *options,
                    const struct site_session *session) {
    const bool is_prose = !option_given(options, FLAG_JSON) && command->on_site != SITE_AS_ROWS;
    int statuses[FLEETS_MAX] = {0}, worst = EXIT_DONE;
    bool is_first = true;
    for (uint32_t i = 0; i < session->count && worst != EXIT_INTERRUPTED; i++) {
        const struct member_fleet *member = &session->members[i];
        if (!member->is_chosen) continue;
        if (is_prose) show_heading(member, is_first);
        is_first = false;
        site_session_turn_to(session, member);
        statuses[i] = run_on(command, options, member);
        if (is_prose && statuses[i] == EXIT_TROUBLE) point_to_needs(session, member, statuses);
        if (statuses[i] > worst) worst = statuses[i];
    }
    return worst;
}

static int check_watch(const struct options *options, struct error *err) {
    if (!option_given(options, FLAG_WATCH) || options->request.fleets.count == 1) return 0;
    return error_set(err, ERROR_INPUT, "choose it with --fleet NAME",
                     "this command can watch only one fleet of a site");
}

int each_fleet_run(const struct command *command, const struct options *options,
                   struct error *err) {
    const struct run_request *request = &options->request;
    const bool stays_here =
        (command->flags & FLAG_BIT(FLAG_LIVE)) && !option_given(options, FLAG_LIVE);
    const struct inventory_wish wish = {.reaches_out =
                                            !stays_here && (command->flags & FLAG_BIT(FLAG_HOSTS)),
                                        .excused = EXCUSE_ANY_FLEET};
    struct site_session session = {0};
    int status = -1;
    if (check_watch(options, err) == 0 &&
        site_session_open(&session, request, command->name, err) == 0 &&
        site_session_load_plans(&session, request->fleets, request->overrides, command->name,
                                err) == 0 &&
        site_session_load_hosts(&session, wish, err) == 0)
        status = run_each(command, options, &session);
    site_session_close(&session);
    return status;
}
