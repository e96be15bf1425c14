# yaml-language-server: $schema=plan.schema.json
# Hosts from an Ansible inventory (docs/reference/inventories.md). `relight hosts` on this plan lists them.
version: 1
name: edge

hosts:
  file: inventories/hosts.ini
  group: edge       # not the databases
  cell_from: edge   # its children, edge_east and edge_west, are the cells
  expect: 24        # refuse an inventory that was cut short

# http_port is an Ansible variable. Naming it here is what makes relight read it.
restart: {ssh: sudo systemctl restart frontend}
identity: {http: "http://{{address}}:{{http_port}}/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:{{http_port}}/work"}

pace:
  order: [edge_west]
  pause_after: canary
