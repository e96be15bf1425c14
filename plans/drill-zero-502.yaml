# A fleet behind a balancer that is steered only by each host's health page.
# `relight drill zero-502` fills in the ports and paths. See docs/reference/incidents.md#zero-502.
version: 1
name: drill-zero-502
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

balancer:
  health_page:
    page: {http: "http://{{address}}:{{host_port}}/health"}
    drain: {http: {method: POST, url: "http://{{address}}:{{host_port}}/health/fail"}}
    enable: {http: {method: POST, url: "http://{{address}}:{{host_port}}/health/pass"}}
    drained_status: 503
    check_interval: 500ms
    check_failures: 2

drain: {quiet: 250ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {min_serving: 50%, batch: 50%, soak: 1500ms, stall: 45s, poll: 250ms}
