# Real etcd members. A majority must stay in sync, and the leader hands over before it stops.
# `relight drill lost-quorum` fills in the ports. See docs/reference/incidents.md#lost-quorum.
version: 1
name: drill-lost-quorum
state_dir: state
vars:
  etcd_port: 2379
  control_port: 8081
  etcd: "http://{{address}}:{{etcd_port}}"
  control: "http://127.0.0.1:{{control_port}}"

hosts: {file: hosts.ini}
restart:
  http: {method: POST, url: "{{control}}/restart/{{name}}"}
start:
  http: {method: POST, url: "{{control}}/start/{{name}}"}
identity: {http: "{{etcd}}/metrics", metric: process_start_time_seconds}
probes:
  - {name: health, http: "{{etcd}}/health", json: /health, equals: true}

cluster:
  leader: {http: "{{etcd}}/metrics", metric: etcd_server_is_leader, equals: 1}
  handover:
    http: {method: POST, url: "{{control}}/handover/{{name}}/{{successor}}"}

warmup: {timeout: 45s}
pace: {soak: 500ms, stall: 60s, poll: 300ms}
