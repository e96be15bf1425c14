# yaml-language-server: $schema=plan.schema.json
# Hosts from a program's output (docs/reference/inventories.md): the way to Ansible's plugins and its vault.
version: 1
name: web

# This inventory is static, so `file: inventories/hosts.yml` would do as well.
hosts:
  command: [ansible-inventory, -i, inventories/hosts.yml, --list]
  group: web

restart: {ssh: sudo systemctl restart web}
identity: {systemd: web.service}
probes:
  - {name: work, http: "http://{{address}}:{{http_port}}/work"}
