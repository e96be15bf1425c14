/* access.h: where the API server is and who we are to it: from the plan, a kubeconfig, or the pod
 * that relight runs in. */
#pragma once

#include "model/adapter.h"

/* The plan's hosts.kubernetes, which the other Kubernetes adapters use too. */
struct kubernetes_config {
    struct place place;
    struct text_list selector_terms;
    const char *selector; /* The terms, joined. */
    const char *namespace;
    const char *cell_from;
    const char *kubeconfig;
    const char *context;
    const char *server;
    const char *token;
    const char *token_file;
    const struct tls_settings *tls;
    int64_t timeout_ms;
};

extern const struct adapter kubernetes_inventory;

struct access {
    const char *server;
    const char *namespace;
    const char *origin; /* Both, for people and the journal. It holds no secret. */
    struct tls_settings tls;
    const char *token;
    const char *token_file; /* Read for each request, since it is rotated. */
    /* A shell script that prints an ExecCredential. Its variables may be secrets: give it by stdin.
     */
    const char *plugin;
    struct arena arena;
};

/* Reads files only. Free the arena on failure too. */
int access_find(struct access *access, const struct kubernetes_config *config, struct pairs vars,
                struct error *err);
/* Whether it leads where another access, with this origin, did. */
bool access_is_at(const struct access *access, const char *origin);
/* Fills in what the access still lacks from a kubeconfig's context (NULL: its current one). paths
 * is a list with colons between, as in KUBECONFIG. */
int access_read_kubeconfig(struct access *found, const char *paths, const char *context,
                           struct error *err);
