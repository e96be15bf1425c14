# A fleet that cannot bear many hosts returning at once. The plan names no rate.
# `relight drill herd` fills in the ports and paths. See docs/reference/incidents.md#herd.
version: 1
name: drill-herd
state_dir: state
vars:
  host_port: 8080
  control_port: 8081
  etcd_port: 2379

hosts: {file: hosts.ini}
restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/restart/{{name}}"}
identity: {http: "http://{{address}}:{{host_port}}/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:{{host_port}}/work", timeout: 3s}
membership:
  authority:
    etcd: {endpoints: ["http://127.0.0.1:{{etcd_port}}"], prefix: /practice/members/}
  host: {http: "http://{{address}}:{{host_port}}/status", json: /map/members}
  settle: 3s

balancer:
  haproxy:
    sockets: [haproxy-1.sock]

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
# A host's return weighs on the others for 3s, so that is the soak.
pace: {batch: 50%, soak: 3s, stall: 45s, poll: 250ms}
