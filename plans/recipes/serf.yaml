# Serf agents: one is back only when its list of members is right again.
# Tested against Serf 0.9.4: with one member dead, and with one that comes back alone.
version: 1
name: serf
vars:
  unit: serf   # or that of your own service, if it carries the agent

hosts:
  list: ["node[1-5].invalid"]   # FILL IN: every member, by its node name in Serf

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  - {name: gossip, tcp: "{{address}}:7946"}

# Gossip keeps no true list, so the hosts above stand for it. One that is down may be missing.
# An agent finds the others only by its retry_join or start_join: without, the first one fails here.
membership:
  authority: inventory
  host:
    ssh: serf members -status alive -format json
    json: /members
