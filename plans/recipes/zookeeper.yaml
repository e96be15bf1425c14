# ZooKeeper: keeps a majority in sync, and restarts the leader last, for one election.
# Tested against ZooKeeper 3.8.0: three servers, a lost quorum and a full stop.
version: 1
name: zookeeper
vars:
  unit: zookeeper
  port: 2181

hosts:
  list: ["zk[1-3].invalid"]   # FILL IN: every voting server, and no observer

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  # A server has a mode only once it has caught up with a leader. `ruok` passes without one.
  - name: serving
    tcp: &srvr {address: "{{address}}:{{port}}", send: srvr}
    regex: "^Mode: (leader|follower)"

cluster:
  # ZooKeeper cannot hand over, so clients wait for an election when the leader stops.
  leader: {tcp: *srvr, regex: "^Mode: leader"}
