#include "drill/supervisor/store.h"

#include <string.h>

#include "base/text.h"

int store_start(struct practice *fleet, struct error *err) {
    if (fleet->etcd > 0) return 0;
    char client[32];
    char cluster[48];
    text_format(client, sizeof client, "http://127.0.0.1:%u", fleet->board->etcd_port);
    text_format(cluster, sizeof cluster, "default=http://127.0.0.1:%u", fleet->etcd_peer_port);
    const char *peer = strchr(cluster, '=') + 1;
    struct path data = practice_path(fleet, "etcd");
    struct path log = practice_path(fleet, "etcd.log");
    const char *arguments[] = {fleet->etcd_program.text,
                               "--data-dir",
                               data.text,
                               "--listen-client-urls",
                               client,
                               "--advertise-client-urls",
                               client,
                               "--listen-peer-urls",
                               peer,
                               "--initial-advertise-peer-urls",
                               peer,
                               "--initial-cluster",
                               cluster,
                               "--heartbeat-interval=40",
                               "--election-timeout=200",
                               NULL};
    spawn_forget_etcd_settings();
    fleet->etcd = spawn_child(&(struct spawn){.arguments = arguments, .log = log.text}, err);
    return fleet->etcd < 0 ? -1 : 0;
}

void store_stop(struct practice *fleet) {
    if (fleet->etcd <= 0) return;
    kill(fleet->etcd, SIGKILL);
    (void)spawn_wait(fleet->etcd);
    fleet->etcd = 0;
}
