#include "drill/supervisor/orders.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_set.h"
#include "base/memory.h"
#include "drill/quota.h"
#include "drill/registry.h"
#include "drill/supervisor/account.h"
#include "drill/supervisor/haproxy.h"
#include "drill/supervisor/store.h"
#include "drill/supervisor/supervision.h"

enum { WORDS_MAX = 6 };

struct order {
    struct order *next;
    struct practice *fleet;
    struct web_request *request;
    char *words[WORDS_MAX + 1];
    struct text answer;
    bool chosen[FLEET_HOSTS_MAX];
};

static int give_fault(struct order *order, uint32_t host, struct error *err) {
    struct practice *fleet = order->fleet;
    struct board_host *shared = &fleet->board->hosts[host];
    if (text_equal(order->words[2], "stopped")) {
        supervision_stop(fleet, host);
        return 0;
    }
    if (faults_apply(&shared->faults, order->words + 2, err) != 0) return -1;
    if (quota_apply(fleet->board, shared, fleet->processes[host].pid, err) == 0) return 0;
    shared->faults.now[FAULT_THROTTLED] = shared->faults.next[FAULT_THROTTLED] = 0;
    return -1;
}

static int set_listed(struct order *order, uint32_t index, struct error *err) {
    const struct board *board = order->fleet->board;
    const struct board_host *host = &board->hosts[index];
    return registry_set(board->etcd_port, host->name,
                        text_equal(order->words[0], "list") ? host->address : NULL, err);
}

static int add_hosts(struct order *order, struct error *err) {
    struct practice *fleet = order->fleet;
    uint32_t first = fleet->board->host_count;
    uint32_t count = 0;
    if (count_parse(order->words[1], &count, err) != 0 || supervision_enrol(fleet, count, err) != 0)
        return -1;
    for (uint32_t index = first; index < first + count; index++) {
        if (practice_haproxy_add(fleet, &fleet->board->hosts[index], err) != 0) return -1;
        order->chosen[index] = true;
        text_add_format(&order->answer, "%s\n", fleet->board->hosts[index].name);
    }
    return practice_haproxy_configure(fleet, err);
}

static int move_store(struct order *order, struct error *err) {
    const char *move = order->words[1];
    if (!text_equal(move, "stop") && !text_equal(move, "start") && !text_equal(move, "restart"))
        return error_set(err, ERROR_INPUT, "give stop, start or restart", "etcd cannot %s", move);
    if (!text_equal(move, "start")) store_stop(order->fleet);
    return text_equal(move, "stop") ? 0 : store_start(order->fleet, err);
}

static int set_option(struct order *order, struct error *err) {
    return options_set(&order->fleet->board->options, order->words[1], order->words[2], true, err);
}

static int give_account(struct order *order, struct error *err) {
    if (!account_observe(order->fleet))
        return error_set(err, ERROR_SYSTEM, "see its log in the fleet's folder",
                         "HAProxy does not answer");
    if (text_equal(order->words[0], "reset")) {
        account_reset(order->fleet);
        return 0;
    }
    json_t *account = account_describe(order->fleet);
    char *text = json_dumps(account, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    text_add_format(&order->answer, "%s\n", text);
    free(text);
    json_decref(account);
    return 0;
}

/* Each verb has one of the three functions. The first two are called for each of HOSTS. */
static const struct verb {
    const char *name;
    const char *usage;
    const char *help;
    size_t least_words;
    size_t most_words;
    void (*move_host)(struct practice *fleet, uint32_t host);
    int (*change_host)(struct order *order, uint32_t host, struct error *err);
    int (*run)(struct order *order, struct error *err);
} verbs[] = {
    {"restart", "HOSTS", "returns when the new processes listen", 2, 2,
     .move_host = supervision_restart},
    {"stop", "HOSTS", "returns when the processes have ended", 2, 2, .move_host = supervision_stop},
    {"start", "HOSTS", "starts those that are stopped", 2, 2, .move_host = supervision_start},
    {"fault", "HOSTS KIND [N] [WHEN]", "a fault from the list below, stopped, or none", 3, 5,
     .change_host = give_fault},
    {"unlist", "HOSTS", "takes them off the member list in etcd", 2, 2, .change_host = set_listed},
    {"list", "HOSTS", "puts them back on it", 2, 2, .change_host = set_listed},
    {"etcd", "stop|start|restart", "the store that holds the member list", 2, 2, .run = move_store},
    {"add", "N", "adds hosts to etcd, HAProxy and the inventory", 2, 2, .run = add_hosts},
    {"set", "OPTION VALUE", "changes an option marked * below", 3, 3, .run = set_option},
    {"stats", "", "what hosts, HAProxy and client saw, as JSON", 1, 1, .run = give_account},
    {"reset", "", "starts those counts again", 1, 1, .run = give_account},
};

static const struct verb *find_verb(const char *name) {
    for (size_t index = 0; index < COUNT_OF(verbs); index++)
        if (text_equal(verbs[index].name, name)) return &verbs[index];
    return NULL;
}

bool orders_know(const char *verb) { return find_verb(verb) != NULL; }

void orders_describe(FILE *out) {
    for (size_t index = 0; index < COUNT_OF(verbs); index++)
        (void)fprintf(out, "  %-7s %-22s %s\n", verbs[index].name, verbs[index].usage,
                      verbs[index].help);
}

static int choose_host(void *context, const char *name, struct error *err) {
    struct order *order = context;
    const struct board *board = order->fleet->board;
    int index = board_find(board, name);
    if (index >= 0)
        order->chosen[index] = true;
    else if (text_equal(name, "all"))
        memset(order->chosen, true, board->host_count);
    else
        return error_set(err, ERROR_INPUT,
                         "give names from hosts.ini, a set such as fe[01-04], or all",
                         "the fleet has no host %s", name);
    return 0;
}

static char *percent_decode(char *word) {
    char *to = word;
    for (const char *from = word; *from; from++) {
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to++ = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return word;
}

static int carry_out(struct order *order, char *path, struct error *err) {
    size_t count = 0;
    for (char *rest = path + (*path == '/'); rest && count < WORDS_MAX;)
        order->words[count++] = percent_decode(strsep(&rest, "/"));
    const struct verb *verb = find_verb(order->words[0]);
    if (!verb || !web_request_is_post(order->request))
        return error_set(err, ERROR_INPUT, "POST an order from relight-fleet --help",
                         "that is not an order");
    if (count < verb->least_words || count > verb->most_words)
        return error_set(err, ERROR_INPUT, "see relight-fleet --help", "the form is: %s %s",
                         verb->name, verb->usage);
    if (verb->run) return verb->run(order, err);
    if (host_set_expand(order->words[1], choose_host, order, err) != 0) return -1;
    account_observe(order->fleet); /* So that the account knows who is in rotation just now. */
    for (uint32_t host = 0; host < FLEET_HOSTS_MAX; host++) {
        if (!order->chosen[host]) continue;
        if (verb->move_host)
            verb->move_host(order->fleet, host);
        else if (verb->change_host(order, host, err) != 0)
            return -1;
    }
    return 0;
}

static void answer(struct order *order, int status) {
    web_reply(order->request, status, text_string(&order->answer));
    text_free(&order->answer);
    free(order);
}

static void serve_metrics(const struct board *board, struct web_request *request) {
    struct short_text page;
    text_format(page.text, sizeof page.text, "practice_join_load %.3f\n", board->join_load);
    web_reply(request, 200, page.text);
}

static void on_request(void *context, struct web_request *request, char *path) {
    struct orders *orders = context;
    if (text_equal(path, "/metrics")) {
        serve_metrics(orders->fleet->board, request);
        return;
    }
    struct order *order = memory_new(1, sizeof *order);
    struct error err;
    order->fleet = orders->fleet;
    order->request = request;
    if (carry_out(order, path, &err) == 0) {
        order->next = orders->waiting;
        orders->waiting = order;
        return;
    }
    text_clear(&order->answer);
    text_add_format(&order->answer, "%s\n%s", err.cause, err.remedy);
    answer(order, 400);
}

void orders_tick(struct orders *orders) {
    for (struct order **link = &orders->waiting; *link;) {
        struct order *order = *link;
        bool changing = false;
        for (uint32_t host = 0; host < FLEET_HOSTS_MAX; host++)
            changing |= order->chosen[host] && supervision_is_changing(orders->fleet, host);
        if (changing) {
            link = &order->next;
            continue;
        }
        *link = order->next;
        answer(order, 200);
    }
}

int orders_listen(struct orders *orders, struct practice *fleet, struct error *err) {
    *orders = (struct orders){.fleet = fleet, .server = {.handler = on_request, .context = orders}};
    return web_server_listen(&orders->server, fleet->loop, "127.0.0.1", fleet->control_port, err);
}
