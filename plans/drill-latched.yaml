# A quiet fleet. The probe takes the work path, which the health page does not.
# `relight drill latched` fills in the ports and paths. See docs/reference/incidents.md#latched.
version: 1
name: drill-latched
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
  haproxy:
    sockets: [haproxy-1.sock]

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {soak: 2s, stall: 45s, poll: 250ms}
