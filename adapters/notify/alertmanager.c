/* alertmanager.c: keeps a short silence on each host in flight, and ends it afterwards.
 * What a crash or a lost reply leaves behind is found by listing the run's silences. If
 * Alertmanager cannot be reached at all, they run out by themselves. */
#include <stdlib.h>

#include "adapters/notify/silence_api.h"

enum { CALLS_MAX = 8, RETRY_MS = 2000, RETRY_MS_MAX = 30000, LEAST_DURATION_MS = 2000 };

struct silence {
    struct silencer *owner;
    host_id host; /* NO_HOST for one that a sweep found. */
    enum cover cover;
    bool is_calling;
    char *id; /* NULL until Alertmanager has it. */
    int64_t renew_ms;
};

struct silencer {
    struct silence_api api;
    struct name_table at_address; /* How many hosts have each. */
    struct silence **by_host;
    struct silence **all;
    size_t count, capacity;
    size_t cursor; /* Where the search for work goes on. */
    uint32_t calls;
    bool needs_sweep;
    bool is_sweeping;
    bool is_closing;
    bool has_given_up;
    int64_t now_ms;
    int64_t retry_ms;
    int64_t backoff_ms; /* 0 while Alertmanager answers. */
};

#define AT(member) offsetof(struct alertmanager_config, member)
static const struct key alertmanager_keys[] = {
    {"url", KEY_TEXT, AT(http.url), KEY_REQUIRED | KEY_TEMPLATE | KEY_NO_HOST,
     .help = "Alertmanager's address, without /api."},
    {"match", KEY_PAIRS, AT(match), KEY_TEMPLATE,
     .help = "The labels of a host's alerts. By default, instance is its name or address, with "
             "any port; an address that hosts share counts only with the port label."},
    {"duration", KEY_DURATION, AT(duration_ms), KEY_POSITIVE, "10m",
     .help = "How long a silence lasts unless it is extended, as when relight has been killed."},
    {"linger", KEY_DURATION, AT(linger_ms), .fallback = "5m",
     .help = "How long a silence runs on once its host is done, so that a rule over the last "
             "minutes does not page for the restart."},
    {"headers", KEY_PAIRS, AT(http.headers), KEY_TEMPLATE | KEY_SECRET | KEY_NO_HOST,
     .help = "Request headers, by name."},
    {"tls", KEY_SECTION, AT(http.tls), KEY_NO_HOST, .help = "Certificates for https.",
     .section = &tls_section},
    {"proxy", KEY_BOOL, AT(http.proxy), .help = "Obey http_proxy, https_proxy and no_proxy."},
    {"timeout", KEY_DURATION, AT(timeout_ms), KEY_POSITIVE, "5s",
     .help = "How long one request may take."},
};

static int finish(void *value, struct arena *arena, struct error *err) {
    struct alertmanager_config *config = value;
    config->http.place = config->place;
    if (config->duration_ms < LEAST_DURATION_MS) {
        return error_at(err, config->place, "give 2s or more",
                        "a silence of %s would run out before it could be extended",
                        duration_text(config->duration_ms).text);
    }
    return http_section.finish(&config->http, arena, err);
}

static const struct section alertmanager_section = {"alertmanager",
                                                    sizeof(struct alertmanager_config),
                                                    SECTION_KEYS(alertmanager_keys), "url", finish};

static void *open_silencer(const void *config, const struct notifier_run *run) {
    struct silencer *self = memory_new(1, sizeof *self);
    const struct fleet *fleet = run->around->fleet;
    for (host_id host = 0; host < fleet->host_count; host++) {
        uint32_t count = 0;
        name_table_get(&self->at_address, fleet->hosts[host].address, &count);
        name_table_put(&self->at_address, fleet->hosts[host].address, count + 1);
    }
    self->api = (struct silence_api){config, run, &self->at_address};
    self->by_host = memory_new(fleet->host_count, sizeof(struct silence *));
    self->needs_sweep = run->is_resumed;
    return self;
}

static struct silence *add_silence(struct silencer *self, host_id host) {
    struct silence *silence = memory_new(1, sizeof *silence);
    *silence = (struct silence){.owner = self, .host = host};
    self->all = memory_grow(self->all, &self->capacity, self->count + 1, sizeof(struct silence *));
    self->all[self->count++] = silence;
    return silence;
}

static void work(struct silencer *self);

/* problem is NULL when the call did what it was for. */
static void end_call(struct silencer *self, const char *problem) {
    self->calls--;
    if (!problem) {
        self->backoff_ms = 0;
    } else if (self->is_closing && !self->has_given_up) {
        self->has_given_up = true;
        notifier_warn(self->api.run,
                      "Alertmanager's silences could not be lifted, and will run out within %s: %s",
                      duration_text(self->api.config->duration_ms).text, problem);
    } else if (!self->is_closing && self->now_ms >= self->retry_ms) {
        if (self->backoff_ms == 0) {
            notifier_warn(self->api.run, "Alertmanager's silences are not up to date: %s", problem);
        }
        self->backoff_ms = ms_min(ms_max(2 * self->backoff_ms, RETRY_MS), RETRY_MS_MAX);
        self->retry_ms = self->now_ms + self->backoff_ms;
    }
    work(self);
}

static const char *problem_of(const struct reply *reply) {
    return reply->kind == REPLY_OK ? "its reply is not Alertmanager's" : reply->problem;
}

static json_t *document_of(const struct reply *reply) {
    return reply->kind == REPLY_OK ? json_loadb(reply->body, reply->length, 0, NULL) : NULL;
}

static void on_posted(void *context, const struct reply *reply) {
    struct silence *silence = context;
    struct silencer *self = silence->owner;
    json_t *document = document_of(reply);
    const char *id = silence_id_at(document, "silenceID");
    bool has_id = id != NULL;
    if (has_id) {
        memory_replace(&silence->id, id);
        silence->renew_ms = self->now_ms + self->api.config->duration_ms / 3;
    }
    json_decref(document);
    if (reply->kind == REPLY_LOST) self->needs_sweep = true;
    silence->is_calling = false;
    end_call(self, has_id ? NULL : problem_of(reply));
}

static void on_ended(void *context, const struct reply *reply) {
    struct silence *silence = context;
    bool is_gone = reply->kind == REPLY_OK || silence_is_gone(reply);
    if (is_gone) memory_replace(&silence->id, NULL);
    silence->is_calling = false;
    end_call(silence->owner, is_gone ? NULL : reply->problem);
}

static void on_fetched(void *context, const struct reply *reply) {
    struct silence *silence = context;
    struct silencer *self = silence->owner;
    json_t *document = document_of(reply);
    if (json_is_object(document) && silence->cover == COVER_AFTERMATH) {
        silence_let_linger(self->api, document, silence->host, self->now_ms, on_ended, silence);
    } else if (json_is_object(document)) {
        silence_extend(self->api, document, self->now_ms, on_posted, silence);
    } else {
        if (silence_is_gone(reply)) memory_replace(&silence->id, NULL);
        silence->is_calling = false;
        end_call(self, silence->id ? problem_of(reply) : NULL);
    }
    json_decref(document);
}

static void adopt_strays(struct silencer *self, const json_t *listed) {
    struct name_table known = {0};
    for (size_t index = 0; index < self->count; index++) {
        if (self->all[index]->id) name_table_put(&known, self->all[index]->id, 0);
    }
    for (size_t index = 0; index < json_array_size(listed); index++) {
        const json_t *silence = json_array_get(listed, index);
        const char *id = silence_id_at(silence, "id");
        if (!id || !silence_is_ours(self->api, silence) || name_table_get(&known, id, NULL))
            continue;
        add_silence(self, NO_HOST)->id = memory_text(id);
    }
    name_table_free(&known);
}

static void on_listed(void *context, const struct reply *reply) {
    struct silencer *self = context;
    json_t *listed = document_of(reply);
    self->is_sweeping = false;
    self->needs_sweep = !json_is_array(listed);
    adopt_strays(self, listed);
    json_decref(listed);
    end_call(self, self->needs_sweep ? problem_of(reply) : NULL);
}

static bool may_call(const struct silencer *self) {
    return self->calls < CALLS_MAX && !self->is_sweeping && !self->has_given_up &&
           (self->is_closing || self->now_ms >= self->retry_ms);
}

static void tend(struct silencer *self, struct silence *silence) {
    bool is_wanted = silence->cover == COVER_IN_FLIGHT && !self->is_closing;
    bool lingers = silence->cover == COVER_AFTERMATH && silence->id;
    if (silence->is_calling) return;
    if (is_wanted && !silence->id) {
        silence_create(self->api, silence->host, self->now_ms, on_posted, silence);
    } else if (lingers || (is_wanted && self->now_ms >= silence->renew_ms)) {
        silence_fetch(self->api, silence->id, on_fetched, silence);
    } else if (!is_wanted && silence->id) {
        silence_lift(self->api, silence->id, on_ended, silence);
    } else {
        return;
    }
    silence->is_calling = true;
    self->calls++;
}

/* A sweep goes last and alone, so that a host is covered anew before its old silence is lifted, and
 * a silence that is being made is never taken for a stray. */
static void work(struct silencer *self) {
    for (size_t seen = 0; seen < self->count && may_call(self); seen++) {
        self->cursor = (self->cursor + 1) % self->count;
        tend(self, self->all[self->cursor]);
    }
    if (!self->needs_sweep || self->calls > 0 || !may_call(self)) return;
    self->is_sweeping = true;
    self->calls++;
    silence_list(self->api, on_listed, self);
}

static void forget_spent(struct silencer *self) {
    size_t kept = 0;
    for (size_t index = 0; index < self->count; index++) {
        struct silence *silence = self->all[index];
        if (silence->cover == COVER_IN_FLIGHT || silence->is_calling || silence->id) {
            self->all[kept++] = silence;
            continue;
        }
        if (silence->host != NO_HOST) self->by_host[silence->host] = NULL;
        free(silence);
    }
    self->count = kept;
}

static void cover(void *context, host_id host, enum cover wanted) {
    struct silencer *self = context;
    if (!self->by_host[host]) self->by_host[host] = add_silence(self, host);
    if (wanted == COVER_AFTERMATH && self->api.config->linger_ms == 0) wanted = COVER_NONE;
    self->by_host[host]->cover = wanted;
    if (self->now_ms > 0 && may_call(self)) tend(self, self->by_host[host]);
}

static void tick(void *context, int64_t now_ms, bool is_closing) {
    struct silencer *self = context;
    self->now_ms = now_ms;
    self->is_closing = is_closing;
    forget_spent(self);
    work(self);
}

static bool is_busy(const void *context) { return ((const struct silencer *)context)->calls > 0; }

static void close_silencer(void *context) {
    struct silencer *self = context;
    for (size_t index = 0; index < self->count; index++) {
        free(self->all[index]->id);
        free(self->all[index]);
    }
    name_table_free(&self->at_address);
    free((void *)self->all);
    free((void *)self->by_host);
    free(self);
}

static const struct notifier_ops ops = {open_silencer, NULL, cover, tick, is_busy, close_silencer};

const struct adapter alertmanager_notifier = {
    ADAPTER_NOTIFIER, "alertmanager", "Silences the alerts of each host while it is in flight.",
    &alertmanager_section, &ops};
