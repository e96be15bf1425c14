#include "drill/options.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum unit { UNIT_COUNT, UNIT_DURATION, UNIT_RATE, UNIT_CHOICE };

static const struct declaration {
    const char *name;
    const char *standard;
    enum unit unit;
    bool is_live; /* It may change while the fleet runs. */
    double least;
    double most;
    const char *choices; /* Between spaces, in the order of their enum. */
    const char *help;
} declarations[OPTION_COUNT] = {
    [OPTION_HOSTS] = {"hosts", "24", UNIT_COUNT, false, 1, FLEET_HOSTS_MAX,
                      .help = "frontend processes"},
    [OPTION_CELLS] = {"cells", "1", UNIT_COUNT, false, 1, FLEET_CELLS_MAX,
                      .help = "cells, each with a backend of its own"},
    [OPTION_BALANCERS] = {"balancers", "1", UNIT_COUNT, false, 1, FLEET_BALANCERS_MAX,
                          .help = "HAProxy instances"},
    [OPTION_PORT] = {"port", "0", UNIT_COUNT, false, 0, 65535,
                     .help = "the first balancer's port; 0 picks one"},
    [OPTION_CHECK_MS] = {"check-interval", "250ms", UNIT_DURATION, false, 20, 6e5,
                         .help = "between health checks"},
    [OPTION_CHECK_TIMEOUT_MS] = {"check-timeout", "1s", UNIT_DURATION, false, 20, 6e5,
                                 .help = "a slower health check fails"},
    [OPTION_FALL] = {"fall", "2", UNIT_COUNT, false, 1, 100,
                     .help = "failed checks that eject a host"},
    [OPTION_RISE] = {"rise", "2", UNIT_COUNT, false, 1, 100,
                     .help = "passed checks that bring it back"},
    [OPTION_SHED] = {"shed", "refuse", UNIT_CHOICE, false, .choices = "refuse spill",
                     .help = "refuse or spill what is over the share"},
    [OPTION_LOAD] = {"load", "100/s", UNIT_RATE, true, 0, 5000,
                     .help = "client requests; 0 for none"},
    [OPTION_RETRIES] = {"retries", "0", UNIT_COUNT, true, 0, 10,
                        .help = "times the client repeats a failed request"},
    [OPTION_CLIENT_TIMEOUT_MS] = {"client-timeout", "5s", UNIT_DURATION, true, 10, 6e4,
                                  .help = "how long the client waits"},
    [OPTION_WARMUP_MS] = {"warmup", "1s", UNIT_DURATION, true, 0, 3.6e6,
                          .help = "time to rebuild the map"},
    [OPTION_SLOW_EVERY] = {"slow-every", "0", UNIT_COUNT, true, 0, FLEET_HOSTS_MAX,
                           .help = "every Nth host warms slowly; 0 for none"},
    [OPTION_SLOW_FACTOR] = {"slow-factor", "5", UNIT_COUNT, true, 1, 1000,
                            .help = "how many times longer it takes"},
    [OPTION_STORE_CAPACITY] = {"store-capacity", "0", UNIT_COUNT, true, 0, FLEET_HOSTS_MAX,
                               .help = "rebuilds the store feeds at full speed; 0 for any"},
    [OPTION_WORKERS] = {"workers", "4", UNIT_COUNT, false, 1, 64,
                        .help = "requests that a host handles at once"},
    [OPTION_SERVICE_MS] = {"service", "5ms", UNIT_DURATION, true, 1, 6e4,
                           .help = "a worker's time for one request"},
    [OPTION_STORE_DELAY_MS] = {"store-delay", "0", UNIT_DURATION, true, 0, 6e5,
                               .help = "further time that it is blocked on the store"},
    [OPTION_QUEUE_LIMIT] = {"queue-limit", "500", UNIT_COUNT, true, 1, 1e5,
                            .help = "waiting requests; more are refused"},
    [OPTION_QUEUE_TIMEOUT_MS] = {"queue-timeout", "0", UNIT_DURATION, false, 0, 6e5,
                                 .help = "drops a request that waited longer; 0 for never"},
    [OPTION_OVERLOAD_LEAK] = {"overload-leak", "0", UNIT_COUNT, true, 0, 100,
                              .help = "descriptors leaked by each refusal"},
    [OPTION_JOIN_CAPACITY] = {"join-capacity", "0", UNIT_COUNT, true, 0, FLEET_HOSTS_MAX,
                              .help = "joins at once that saturate a host; 0 for no herd"},
    [OPTION_FULL_CAPACITY] = {"full-capacity", "0", UNIT_COUNT, true, 0, FLEET_HOSTS_MAX,
                              .help = "the same once all hosts serve; 0 for no change"},
    [OPTION_JOIN_MS] = {"join-time", "2s", UNIT_DURATION, true, 100, 6e5,
                        .help = "how long a join keeps serving hosts busy"},
    [OPTION_JOIN_LAG_MS] = {"join-lag", "0", UNIT_DURATION, true, 0, 6e5,
                            .help = "how long until they feel it"},
    [OPTION_JOIN_AT] = {"join-at", "admission", UNIT_CHOICE, true, .choices = "admission start",
                        .help = "when a host joins: at its admission or start"},
    [OPTION_WARNING] = {"warning", "early", UNIT_CHOICE, true, .choices = "early late none",
                        .help = "latency before saturation: early, late or none"},
    [OPTION_QUIET] = {"quiet", "0", UNIT_COUNT, true, 0, 100,
                      .help = "percent of hosts that give no such warning"},
    [OPTION_SPREAD] = {"spread", "20", UNIT_COUNT, true, 0, 1000,
                       .help = "percent more joins that the strongest host bears"},
    [OPTION_PEER_THREADS] = {"peer-threads", "500", UNIT_COUNT, false, 0, FLEET_HOSTS_MAX,
                             .help = "most peers that get a thread in each host"},
    [OPTION_THREAD_LIMIT] = {"thread-limit", "0", UNIT_COUNT, false, 0, 1e4,
                             .help = "each host's RLIMIT_NPROC; 0 leaves it"},
    [OPTION_FD_LIMIT] = {"fd-limit", "1024", UNIT_COUNT, false, 32, 65536,
                         .help = "each host's RLIMIT_NOFILE"},
    [OPTION_STOP] = {"stop", "graceful", UNIT_CHOICE, true, .choices = "graceful abrupt",
                     .help = "graceful finishes requests; abrupt is SIGKILL"},
};

static int parse_choice(const struct declaration *option, const char *text, double *value,
                        struct error *err) {
    struct short_text choices;
    text_format(choices.text, sizeof choices.text, "%s", option->choices);
    char *rest = choices.text;
    for (uint32_t index = 0; rest; index++) {
        *value = index;
        if (text_equal(strsep(&rest, " "), text)) return 0;
    }
    return error_set(err, ERROR_INPUT, option->help, "\"%s\" is not one of its choices", text);
}

static int parse_value(const struct declaration *option, const char *text, double *value,
                       struct error *err) {
    int64_t ms = 0;
    uint32_t count = 0;
    int rc = 0;
    switch (option->unit) {
    case UNIT_CHOICE: return parse_choice(option, text, value, err);
    case UNIT_RATE:
        return strchr(text, '/') ? rate_parse(text, value, err) : number_parse(text, value, err);
    case UNIT_DURATION:
        rc = duration_parse(text, &ms, err);
        *value = (double)ms;
        break;
    case UNIT_COUNT:
        rc = count_parse(text, &count, err);
        *value = count;
        break;
    }
    return rc;
}

void options_init(struct options *options) {
    struct error err;
    for (size_t index = 0; index < OPTION_COUNT; index++) {
        const struct declaration *option = &declarations[index];
        REQUIRE(options_set(options, option->name, option->standard, false, &err) == 0);
    }
}

int options_set(struct options *options, const char *name, const char *value, bool running,
                struct error *err) {
    size_t index = 0;
    while (index < OPTION_COUNT && !text_equal(declarations[index].name, name)) index++;
    if (index == OPTION_COUNT)
        return error_set(err, ERROR_INPUT, "see relight-fleet --help", "no option is called %s",
                         name);
    const struct declaration *option = &declarations[index];
    if (running && !option->is_live)
        return error_set(err, ERROR_INPUT, "give it to relight-fleet up",
                         "%s cannot change while the fleet runs", name);
    double number = 0;
    if (parse_value(option, value, &number, err) != 0)
        return error_locate(err, (struct place){name, 0});
    if (!option->choices && (number < option->least || number > option->most)) {
        const char *unit = option->unit == UNIT_DURATION ? "ms" : "";
        error_set(err, ERROR_INPUT, "", "%s cannot be %s", name, value);
        return error_remedy(err, "give a value from %.0f%s to %.0f%s", option->least, unit,
                            option->most, unit);
    }
    options->values[index] = number;
    return 0;
}

void options_describe(FILE *out) {
    for (size_t index = 0; index < OPTION_COUNT; index++) {
        const struct declaration *option = &declarations[index];
        (void)fprintf(out, " %c--%-15s %-9s %s\n", option->is_live ? '*' : ' ', option->name,
                      option->standard, option->help);
    }
}
