# MariaDB Galera: keeps a majority synced, and after a full stop starts from the furthest node.
# Tested against MariaDB 10.11.19 and Galera 26.4.23: three nodes, a lost quorum and a full stop.
version: 1
name: galera
vars:
  unit: mariadb
  data_dir: /var/lib/mysql

hosts:
  list: ["db[1-3].invalid"]   # FILL IN: every node

# The call returns only when the node has caught up, which may take a copy of all the data.
restart: {ssh: "sudo systemctl restart {{unit}}", timeout: 2h}
start: {ssh: "sudo systemctl start {{unit}}", timeout: 2h}   # leaves alone one that is starting
identity: {systemd: "{{unit}}"}

probes:
  # Galera's own port is open from the start, and so tells a stopped node from one that is joining.
  - {name: running, tcp: "{{address}}:4567"}

cluster:
  in_sync:
    ssh: sudo mariadb -Ne "SHOW STATUS LIKE 'wsrep_local_state_comment'"
    regex: '\t(.+)'
    equals: Synced
  # Asks InnoDB, as each start does, since grastate.dat has no position after a crash.
  position:
    ssh: |
      case $(systemctl is-active {{unit}}) in inactive | failed) sudo galera_recovery ;; esac
    regex: 'position=[0-9a-f-]+:(-?\d+)'
    timeout: 30m
  bootstrap:
    ssh: |
      set -e
      sudo sed -i 's/^safe_to_bootstrap: 0/safe_to_bootstrap: 1/' {{data_dir}}/grastate.dat
      sudo galera_new_cluster {{unit}}
    timeout: 2h
