# A fleet whose hosts keep a thread for every peer.
# `relight drill thread-limit` fills in the ports and paths. See docs/reference/incidents.md#thread-limit.
version: 1
name: drill-thread-limit
state_dir: state
vars:
  host_port: 8080
  control_port: 8081
  etcd_port: 2379

hosts: {file: hosts.ini}
restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/restart/{{name}}"}
stop:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/stop/{{name}}"}
identity: {http: "http://{{address}}:{{host_port}}/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:{{host_port}}/work", timeout: 3s}
membership:
  authority:
    etcd: {endpoints: ["http://127.0.0.1:{{etcd_port}}"], prefix: /practice/members/}
  host: {http: "http://{{address}}:{{host_port}}/status", json: /map/members}
  settle: 3s
headroom:
  horizon: 1m
  threads:
    used: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_threads}
    limit: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_max_threads}
    per_peer: 1

balancer:
  haproxy:
    sockets: [haproxy-1.sock]

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {min_serving: 50%, batch: 50%, soak: 1500ms, stall: 45s, poll: 250ms}
