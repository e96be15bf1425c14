# A fleet with a fixed pool of workers, whose traffic can be shed.
# `relight drill no-healthy-upstream` fills in the ports and paths. See docs/reference/incidents.md#no-healthy-upstream.
version: 1
name: drill-no-healthy-upstream
state_dir: state
vars:
  host_port: 8080
  control_port: 8081

hosts: {file: hosts.ini}
restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/restart/{{name}}"}
identity: {http: "http://{{address}}:{{host_port}}/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:{{host_port}}/work", timeout: 1s}
headroom:
  horizon: 30s
  fds:
    used: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_open_fds}
    limit: {http: "http://{{address}}:{{host_port}}/metrics", metric: process_max_fds}
  # Tells a host that is out of CPU quota from one whose workers are blocked.
  throttled: {http: "http://{{address}}:{{host_port}}/metrics", metric: cpu_throttled_periods_total}

balancer:
  haproxy:
    sockets: [haproxy-1.sock]
    share_map: share.map

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {batch: 50%, soak: 3s, stall: 45s, poll: 250ms, sweep: 12/s}
traffic: {steps: [10%, 50%, 100%], hold: 3s, max_errors: 1%}
