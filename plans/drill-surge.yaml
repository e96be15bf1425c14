# A fleet whose traffic can be sent to a spill backend, and taken back in steps.
# `relight drill surge` fills in the ports and paths. See docs/reference/incidents.md#surge.
version: 1
name: drill-surge
state_dir: state
vars:
  host_port: 8080
  control_port: 8081

hosts: {file: hosts.ini}
restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/restart/{{name}}"}
identity: {http: "http://{{address}}:{{host_port}}/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:{{host_port}}/work", timeout: 3s}
headroom:
  horizon: 1m
  fds:
    used: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_open_fds}
    limit: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_max_fds}

balancer:
  haproxy:
    sockets: [haproxy-1.sock]
    share_map: share.map

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {batch: 100%, soak: 2s, stall: 45s, poll: 250ms, sweep: 8/s}
traffic: {steps: [1%, 10%, 30%, 50%, 100%], hold: 2s, max_errors: 1%, watch: 3s}
