# etcd: keeps a majority in sync, and moves the leadership before the leader stops.
# Tested against etcd 3.4.23: five members, a lost quorum and a full stop.
version: 1
name: etcd
vars:
  unit: etcd
  api: "http://{{address}}:2379"

hosts:
  list: ["etcd[1-3].invalid"]   # FILL IN: every voting member

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  # A read through the quorum, which a member that lags cannot answer.
  - {name: health, http: "{{api}}/health", json: /health, equals: true}

cluster:
  leader:
    http: {url: "{{api}}/v3/maintenance/status", body: {}}
    jq: .leader == .header.member_id
    equals: true
  handover:
    ssh: |
      set -e
      status=$(etcdctl --endpoints {{successor_address}}:2379 endpoint status)
      etcdctl --endpoints {{address}}:2379 move-leader $(echo "$status" | cut -d, -f2)
    timeout: 30s
