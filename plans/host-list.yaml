# yaml-language-server: $schema=plan.schema.json
# Hosts from a plain list (docs/reference/inventories.md), which must hold the value of one key in etcd.
version: 1
name: shards

hosts: {file: inventories/hosts.txt, expect: 4}

restart: {ssh: sudo systemctl restart shard}
identity: {systemd: shard.service}
probes:
  - {name: work, http: "http://{{address}}:8080/work"}

membership:
  authority: {etcd: {endpoints: ["http://192.0.2.101:2379"], key: /shards/ring-hash}}
  host: {http: "http://{{address}}:8080/status", json: /ring/hash}
  compare: value
