# The etcd of drill-site.yaml. `relight drill site` fills in the ports.
version: 1
name: store
state_dir: state
vars:
  etcd_port: 2379
  control_port: 8081

hosts:
  list: [{name: etcd, address: 127.0.0.1}]
restart:
  http: {method: POST, url: "http://127.0.0.1:{{control_port}}/etcd/restart"}
identity: {http: "http://{{address}}:{{etcd_port}}/metrics", metric: process_start_time_seconds}
probes:
  - {name: health, http: "http://{{address}}:{{etcd_port}}/health", json: /health, equals: true}

warmup: {timeout: 45s}
pace: {min_serving: 0, soak: 1s, stall: 60s, poll: 250ms}
