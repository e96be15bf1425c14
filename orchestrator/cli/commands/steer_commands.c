/* steer_commands.c: the commands that do nothing but send one kind of act to the live run. */
#include "cli/commands/steer.h"

static int require(bool is_given, const char *what, const char *example, struct error *err) {
    if (is_given) return 0;
    error_set(err, ERROR_INPUT, "", "%s is missing", what);
    return error_remedy(err, "for example: %s", example);
}

static int run_pause(const struct options *options, struct error *err) {
    return steer(options, (struct control_request){.kind = ACT_PAUSE}, (struct text_list){0}, err);
}

const struct command pause_command = {
    .name = "pause",
    .summary = "Have the live run start no further host until resume.",
    .details = "Hosts in flight finish. The run stays alive, watches the fleet and keeps the lock.",
    .example = "relight pause edge.yaml --reason \"database failover\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS,
    .run = run_pause,
};

static int run_tune(const struct options *options, struct error *err) {
    static const char example[] = "relight tune PLAN pace.batch=5";
    if (require(options->arguments.count > 0, "KEY=VALUE", example, err) != 0) return -1;
    return steer(options, (struct control_request){.kind = ACT_TUNE}, options->arguments, err);
}

const struct command tune_command = {
    .name = "tune",
    .summary = "Change the pace of the live run.",
    .details = "Takes keys of pace, drain, warmup and traffic, in turn. The floor and the order "
               "cannot change. A new value lasts for this run, also after a resume.",
    .arguments = "KEY=VALUE...",
    .example = "relight tune edge.yaml pace.rate=300/h --reason \"the store is slow\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS,
    .run = run_tune,
};

static int run_skip(const struct options *options, struct error *err) {
    static const char example[] = "relight skip PLAN --hosts fe07";
    if (require(option_given(options, FLAG_HOSTS), "--hosts", example, err) != 0) return -1;
    return steer(options, (struct control_request){.kind = ACT_SKIP}, options->flags[FLAG_HOSTS],
                 err);
}

const struct command skip_command = {
    .name = "skip",
    .summary = "Have the live run pass over some hosts.",
    .example = "relight skip edge.yaml --hosts 'fe[07,12]' --reason \"bad disks\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_HOSTS),
    .run = run_skip,
};

static int run_waive(const struct options *options, struct error *err) {
    static const char example[] = "relight waive PLAN membership --for 30m";
    struct control_request request = {.kind = ACT_WAIVE};
    if (require(options->arguments.count > 0, "the gate's name", example, err) != 0 ||
        require(option_given(options, FLAG_FOR), "--for", example, err) != 0 ||
        duration_parse(option_value(options, FLAG_FOR), &request.for_ms, err) != 0) {
        return -1;
    }
    return steer(options, request, options->arguments, err);
}

const struct command waive_command = {
    .name = "waive",
    .summary = "Have the live run ignore one gate for a while.",
    .details = "NAME is a probe's or a guard's name, or membership, or headroom. The gate applies "
               "again when the time is up.",
    .arguments = "NAME",
    .example = "relight waive edge.yaml db --for 30m --reason \"its exporter is down\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS | FLAG_BIT(FLAG_FOR),
    .run = run_waive,
};

static int run_note(const struct options *options, struct error *err) {
    static const char example[] = "relight note PLAN \"handing over to the day shift\"";
    if (require(options->arguments.count > 0, "the note's text", example, err) != 0) return -1;
    struct text note = {0};
    for (size_t i = 0; i < options->arguments.count; i++) {
        text_add_format(&note, "%s%s", i > 0 ? " " : "", options->arguments.items[i]);
    }
    struct control_request request = {.kind = ACT_NOTE, .subject = text_string(&note)};
    int status = steer(options, request, (struct text_list){0}, err);
    text_free(&note);
    return status;
}

const struct command note_command = {
    .name = "note",
    .summary = "Add a line to the journal of a run that is live or unfinished.",
    .arguments = "TEXT",
    .example = "relight note edge.yaml \"handing over to the day shift\"",
    .needs_plan = true,
    .flags = WHO_AND_WHY_FLAGS,
    .run = run_note,
};
