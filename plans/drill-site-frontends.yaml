# The frontends of drill-site.yaml, which build their map from etcd. `relight drill site` fills in the ports.
version: 1
name: frontends
state_dir: state
vars:
  host_port: 8080
  control_port: 8081
  etcd_port: 2379

hosts:
  haproxy: {sockets: [haproxy-1.sock], backends: [web-a]}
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
  haproxy: {sockets: [haproxy-1.sock], backends: [web-a]}

drain: {quiet: 300ms, timeout: 10s}
warmup: {timeout: 15s}
pace: {soak: 1s, stall: 60s, poll: 250ms}
