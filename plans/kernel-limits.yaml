# Headroom from the kernel's own figures, over ssh, with nothing installed on the hosts.
#   relight headroom plans/kernel-limits.yaml --add-hosts 20
version: 1
name: edge
hosts: {list: ["fe[01-40].example.net"]}
ssh: {user: ops}

restart: {ssh: sudo systemctl restart frontend}
identity: {systemd: frontend.service}
probes:
  - {name: work, http: "http://{{address}}:8080/work"}

headroom:
  min_free: 15%
  proc: {unit: frontend.service, sudo: true}
  threads: {per_peer: 1}
  fds: {per_peer: 2}
