# PostgreSQL under Patroni, behind HAProxy: replicas first, then a switchover, then the old primary.
# Tested against Patroni 3.0.2, PostgreSQL 15 and HAProxy 2.6: a lost primary and a full stop.
version: 1
name: patroni
vars:
  unit: patroni
  api: "http://{{address}}:8008"

hosts:
  list: ["pg[1-3].invalid"]   # FILL IN: every member, by its name in Patroni and in HAProxy

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  - {name: readable, http: "{{api}}/read-only?lag=16MB"}

cluster:
  # The votes are etcd's, Consul's or ZooKeeper's, so one other copy is enough.
  need: 1
  # Patroni calls a replica healthy before it has reached the primary.
  in_sync:
    ssh: >-
      sudo -u postgres psql -XAtc "SELECT NOT pg_is_in_recovery()
      OR EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')"
    equals: t
  leader:
    http: {url: "{{api}}/patroni", status: [200, 503]}
    jq: .role == "primary" or .role == "master"
    equals: true
  # Patroni picks the successor, since in synchronous mode only one will do.
  handover:
    http: {url: "{{api}}/switchover", body: {leader: "{{name}}"}}
    timeout: 2m

# Delete this if clients find the primary by other means.
balancer:
  haproxy:
    sockets: [/run/haproxy/admin.sock]   # FILL IN: the admin socket of each HAProxy
