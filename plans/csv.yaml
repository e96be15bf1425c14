# yaml-language-server: $schema=plan.schema.json
# Hosts from a spreadsheet (docs/reference/inventories.md), behind a jump host (docs/reference/calls.md).
version: 1
name: cache

hosts: {file: inventories/hosts.csv, cell_from: rack}
ssh:
  options: [-J, bastion.example.net]
  max_connections: 16

restart: {ssh: sudo systemctl restart cache}
identity: {systemd: cache.service}
probes:
  # The hosts cannot be reached from here, so the probe runs on them.
  - {name: work, ssh: "curl --fail --silent http://localhost:8080/work"}
