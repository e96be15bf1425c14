# Redis Cluster: restarts only replicas, by failing each master over first. Needs nothing on disk.
# Tested against Redis 7.0.15: three shards of two, and two of their masters lost at once.
version: 1
name: redis-cluster
vars:
  unit: redis-server
  port: 6379
  nodes_file: /var/lib/redis/nodes.conf
  password: ""   # FILL IN: "{{env.REDIS_PASSWORD}}", or "" if there is none

hosts:
  list: ["redis[1-6].invalid"]   # FILL IN: every master and replica

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity:
  tcp: &info
    address: "{{address}}:{{port}}"
    send: "AUTH \"{{password}}\"\r\nINFO\r\nCLUSTER INFO\r\nQUIT\r\n"
  regex: 'run_id:(\w+)'

probes:
  - {name: cluster, tcp: *info, regex: '^cluster_state:(\w+)', equals: ok}
  - {name: data, tcp: *info, regex: '^(role:master|master_link_status:up)'}

cluster:
  need: 1
  # A shard goes by its first range of slots. The file names it even while Redis is stopped.
  groups:
    ssh: >-
      sudo awk '{slots[$1] = $9} /myself/ {master = $4 == "-" ? $1 : $4}
      END {print slots[master]}' {{nodes_file}}
  leader: {tcp: *info, regex: '^role:(\w+)', equals: master}
  # The master holds its clients until the replica has everything, so no write is lost.
  handover:
    tcp:
      address: "{{successor_address}}:{{port}}"
      send: "AUTH \"{{password}}\"\r\nCLUSTER FAILOVER\r\nQUIT\r\n"
  # A master that comes back empty empties its replicas too, so the furthest takes over first.
  position: {tcp: *info, regex: '^master_repl_offset:(\d+)'}
  promote:
    tcp:
      address: "{{successor_address}}:{{port}}"
      send: "AUTH \"{{password}}\"\r\nCLUSTER FAILOVER TAKEOVER\r\nQUIT\r\n"
