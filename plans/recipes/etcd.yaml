# etcd: keeps a majority in sync, and moves the leadership before the leader stops.
# Tested against etcd 3.4.23: five members, with and without TLS, a lost quorum and a full stop.
version: 1
name: etcd
vars:
  unit: etcd
  scheme: http   # FILL IN: http or https
  api: "{{scheme}}://{{address}}:2379"
x-http: &http
  tls: null   # FILL IN: null for http, or {ca: ca.pem, cert: client.pem, key: client.key}

hosts:
  list: ["etcd[1-3].invalid"]   # FILL IN: every voting member

restart: {ssh: "sudo systemctl restart {{unit}}"}
start: {ssh: "sudo systemctl start {{unit}}"}   # leaves alone one that is still starting
identity: {systemd: "{{unit}}"}

probes:
  # A read through the quorum, which a member that lags cannot answer.
  - {name: health, http: {<<: *http, url: "{{api}}/health"}, json: /health, equals: true}

cluster:
  leader:
    http: {<<: *http, url: "{{api}}/v3/maintenance/status", body: {}}
    jq: .leader == .header.member_id
    equals: true
  # etcdctl runs here, and takes ETCDCTL_CACERT, ETCDCTL_CERT and ETCDCTL_KEY from the environment.
  handover:
    command:
      - sh
      - -c
      - |-
        set -e
        status=$(ETCDCTL_ENDPOINTS={{scheme}}://{{successor_address}}:2379 etcdctl endpoint status)
        ETCDCTL_ENDPOINTS={{api}} etcdctl move-leader $(echo "$status" | cut -d, -f2)
