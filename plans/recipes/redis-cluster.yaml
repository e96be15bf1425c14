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

# A master that comes back empty empties its replicas too. So if one was lost and none has taken
# its place, the replica that has the most takes over before it starts.
restart:
  ssh: |
    set -e
    export REDISCLI_AUTH={{password}}
    sudo systemctl stop {{unit}}
    nodes=$(sudo cat {{nodes_file}})
    me=$(echo "$nodes" | awk '/myself,master/ {print $1}')
    best= most=-1
    for replica in $(echo "$nodes" | awk -F '[ @]' -v me="${me:-none}" '$5 == me {print $2}'); do
      at="-h ${replica%:*} -p ${replica##*:}"
      case $(timeout 5 redis-cli $at cluster nodes 2>&1 | grep -e myself -e refused) in
        *" $me "*)
          offset=$(redis-cli $at info replication | tr -d '\r' | sed -n 's/^master_repl_offset://p')
          [ "$offset" -le "$most" ] || best=$at most=$offset ;;
        *myself*) best=; break ;;
        *refused*) ;;
        *) echo "$replica may hold the only copy, and does not answer" >&2; exit 1 ;;
      esac
    done
    [ -z "$best" ] || redis-cli -e $best cluster failover takeover
    sudo systemctl start {{unit}}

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
  # A shard goes by its first range of slots.
  groups:
    ssh: >-
      REDISCLI_AUTH={{password}} redis-cli -h {{address}} -p {{port}} cluster nodes |
      awk '{slots[$1] = $9} /myself/ {master = $4 == "-" ? $1 : $4} END {print slots[master]}'
  leader: {tcp: *info, regex: '^role:(\w+)', equals: master}
  # The master holds its clients until the replica has everything, so no write is lost.
  handover:
    tcp:
      address: "{{successor_address}}:{{port}}"
      send: "AUTH \"{{password}}\"\r\nCLUSTER FAILOVER\r\nQUIT\r\n"
