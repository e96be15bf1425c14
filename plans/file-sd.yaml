# yaml-language-server: $schema=plan.schema.json
# Hosts from the file that Prometheus scrapes by (docs/reference/inventories.md), with a page as the authority.
version: 1
name: api

hosts: {file: inventories/targets.json, cell_from: zone}

# {{port}} is each target's own.
restart: {ssh: sudo systemctl restart api}
identity: {http: "http://{{address}}:{{port}}/metrics", metric: process_start_time_seconds}
probes:
  - {name: work, http: "http://{{address}}:{{port}}/work"}

membership:
  authority: {http: "http://routes.example.net/current", json: /revision}
  host: {http: "http://{{address}}:{{port}}/status", json: /routes/revision}
  compare: revision   # a host must have caught up with it
