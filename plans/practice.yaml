# The plan for the practice fleet (docs/reference/drills.md). It is an ordinary plan with short times.
# `relight-fleet up` puts a copy beside the fleet's hosts.ini, with its ports and paths filled in.
version: 1
name: practice
state_dir: state
vars:
  host_port: 8080
  control_port: 8081
  etcd_port: 2379

hosts: {file: hosts.ini, cell_from: cell}

restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/restart/{{name}}"}
  timeout: 20s
stop:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/stop/{{name}}"}
  timeout: 20s
identity: {http: "http://{{address}}:{{host_port}}/status", json: /boot}

probes:
  - {name: work, http: "http://{{address}}:{{host_port}}/work", timeout: 2s}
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
  fds:
    used: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_open_fds}
    limit: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_max_fds}

balancer:
  haproxy:
    sockets: [haproxy-1.sock]
    share_map: share.map

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 8s, max: 2m}
pace: {min_serving: 75%, batch: 25%, soak: 2s, stall: 45s, poll: 200ms}
