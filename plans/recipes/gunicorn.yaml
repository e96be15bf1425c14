# A Python application under gunicorn and supervisor, behind HAProxy.
# Tested against gunicorn 20.1, supervisor 4.2 and HAProxy 2.6, over ssh.
version: 1
name: gunicorn
vars:
  program: FILL-IN   # FILL IN: the program's name in supervisor

hosts:
  list: ["app[1-4].invalid"]   # FILL IN: your hosts, by their names in HAProxy

restart: {ssh: "sudo supervisorctl restart {{program}}"}
identity:
  supervisor: {program: "{{program}}", sudo: true, timeout: 15s}

# gunicorn listens before its workers have loaded the application, so a connection proves nothing.
probes:
  - name: work
    http: "http://{{address}}:8000/"   # FILL IN: a page that does real work

# The workers hold the connections, so the fullest of them counts.
headroom:
  proc:
    pid: {ssh: "sudo supervisorctl pid {{program}}", timeout: 15s}
    sudo: true

balancer:
  haproxy:
    sockets: [/run/haproxy/admin.sock]   # FILL IN: the admin socket of each HAProxy
