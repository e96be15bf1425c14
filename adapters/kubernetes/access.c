#include "adapters/kubernetes/access.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define POD_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum { NAMESPACE_BYTES_MAX = 256, AUTHORITY_BYTES_MAX = 8 << 20 };

static int fill_settings(struct access *access, struct kubernetes_config *config, struct pairs vars,
                         struct error *err) {
    const char **const fields[] = {&config->namespace, &config->kubeconfig, &config->context,
                                   &config->server,    &config->token,      &config->token_file,
                                   &access->tls.ca,    &access->tls.cert,   &access->tls.key};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!*fields[i]) continue;
        *fields[i] = template_filled(&access->arena, *fields[i], &(struct scope){.vars = vars},
                                     TEMPLATE_LINE, err);
        if (!*fields[i]) return -1;
    }
    return 0;
}

static void use_own_pod(struct access *access, const char *host) {
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    bool is_ipv6 = strchr(host, ':') != NULL;
    struct text namespace = {0};
    struct error err;
    access->server = arena_format(&access->arena, "https://%s%s%s:%s", is_ipv6 ? "[" : "", host,
                                  is_ipv6 ? "]" : "", port ? port : "443");
    if (!access->tls.ca) access->tls.ca = POD_ACCOUNT "ca.crt";
    if (!access->token && !access->token_file) access->token_file = POD_ACCOUNT "token";
    if (!access->namespace &&
        file_read(POD_ACCOUNT "namespace", NAMESPACE_BYTES_MAX, &namespace, &err) == 0) {
        const char *name = text_string(&namespace);
        access->namespace = arena_bytes(&access->arena, name, strcspn(name, "\r\n"));
    }
    text_free(&namespace);
}

/* In kubectl's order. */
static int find_server(struct access *found, const struct kubernetes_config *config,
                       struct error *err) {
    const char *paths = config->kubeconfig ? config->kubeconfig : getenv("KUBECONFIG");
    const char *home = getenv("HOME");
    const char *own_host = getenv("KUBERNETES_SERVICE_HOST");
    if (!paths || *paths == '\0') {
        paths = arena_format(&found->arena, "%s/.kube/config", home ? home : "");
        if (access(paths, F_OK) != 0) paths = NULL;
    }
    if (paths) return access_read_kubeconfig(found, paths, config->context, err);
    if (config->context) {
        return error_set(err, ERROR_INPUT, "give kubeconfig, or set KUBECONFIG",
                         "there is no kubeconfig in which to find context '%s'", config->context);
    }
    if (!own_host) {
        return error_set(err, ERROR_INPUT, "give kubeconfig or server, or set KUBECONFIG",
                         "found no Kubernetes cluster to talk to");
    }
    use_own_pod(found, own_host);
    return 0;
}

/* Through tunnels many clusters have one URL, so the authority that vouches for it counts too. */
static uint32_t fingerprint(const struct access *access) {
    struct text parts = {0};
    struct error err;
    if (access->tls.ca_pem) {
        text_add(&parts, access->tls.ca_pem);
    } else if (access->tls.ca) {
        /* If it cannot be read, the first request says so. */
        (void)file_read(access->tls.ca, AUTHORITY_BYTES_MAX, &parts, &err);
    }
    text_add_format(&parts, " %s %s", access->server, access->namespace);
    uint64_t hash = hash_bytes(parts.bytes, parts.length);
    text_free(&parts);
    return (uint32_t)(hash ^ hash >> 32U);
}

static const char *shown(const char *source, const char *filled, struct pairs vars) {
    return source && template_holds_secret(source, vars) ? source : filled;
}

static void name_origin(struct access *access, const struct kubernetes_config *config,
                        struct pairs vars) {
    const char *server = shown(config->server, access->server, vars);
    const char *login_end = strrchr(server, '@');
    access->origin = arena_format(&access->arena, "namespace %s at %s (fingerprint %08" PRIx32 ")",
                                  shown(config->namespace, access->namespace, vars),
                                  login_end ? login_end + 1 : server, fingerprint(access));
}

bool access_is_at(const struct access *access, const char *origin) {
    return text_equal(strrchr(access->origin, '('), strrchr(origin, '('));
}

int access_find(struct access *access, const struct kubernetes_config *config, struct pairs vars,
                struct error *err) {
    struct kubernetes_config filled = *config;
    if (config->tls) access->tls = *config->tls;
    if (fill_settings(access, &filled, vars, err) != 0) return -1;
    access->server = filled.server;
    access->namespace = filled.namespace;
    access->token = filled.token;
    access->token_file = filled.token_file;
    if (!access->server && find_server(access, &filled, err) != 0) return -1;
    if (!access->namespace) access->namespace = "default";
    size_t length = strlen(access->server);
    if (length > 0 && access->server[length - 1] == '/') {
        access->server = arena_bytes(&access->arena, access->server, length - 1);
    }
    name_origin(access, config, vars);
    return 0;
}
