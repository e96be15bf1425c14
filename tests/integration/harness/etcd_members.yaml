# An etcd cluster: one member at a time, and the leader last, once it has handed over.
version: 1
name: etcd
vars:
  port: 2379
  etcd: "http://{{address}}:{{port}}"

# Every voting member, and no learner.
hosts:
  list: "etcd[1-5].example.net"

restart: {ssh: sudo systemctl restart etcd}
# etcd tells systemd that it is ready only once it has a quorum.
start: {ssh: sudo systemctl start --no-block etcd}
identity: {http: "{{etcd}}/metrics", metric: process_start_time_seconds}
# This reads through the quorum, so it passes only on a member that has caught up.
probes:
  - {name: health, http: "{{etcd}}/health", json: /health, equals: true}

cluster:
  leader: {http: "{{etcd}}/metrics", metric: etcd_server_is_leader, equals: 1}
  handover:
    command:
      - sh
      - -c
      - etcdctl --endpoints "$0" move-leader "$(etcdctl --endpoints "$1" endpoint status | cut -d ' ' -f 2 | tr -d ,)"
      - "{{etcd}}"
      - "http://{{successor_address}}:{{port}}"
