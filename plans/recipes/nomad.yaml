# The allocations of a Nomad job, restarted in place. Needs the nomad and jq commands.
# Tested against Nomad 1.11 with raw_exec and no ACLs, behind Traefik's Nomad provider.
version: 1
name: nomad
vars:
  job: FILL-IN   # FILL IN: the job; nomad takes NOMAD_ADDR, NOMAD_TOKEN and NOMAD_NAMESPACE as usual
  task: FILL-IN   # FILL IN: the task that serves
  port_label: http

# Each allocation that has the task is a host, named by the start of its ID.
hosts:
  command:
    - sh
    - -c
    - >-
      nomad operator api -X GET -filter "JobID == \"$0\"" '/v1/allocations?resources=true' |
      jq --arg task "$1" --arg name "$2" 'map(
        select(.DesiredStatus == "run" and .TaskStates[$task] and (.ClientStatus | IN("running", "pending")))
        | (.AllocatedResources.Shared.Ports[] | select(.Label == $name)) as $port
        | {name: .ID[:8], address: $port.HostIP, labels: {id: .ID, port: $port.Value}})'
    - "{{job}}"
    - "{{task}}"
    - "{{port_label}}"

# Nomad takes the task's service out of its catalog, sends kill_signal with no shutdown_delay, and
# lists it again as soon as it starts. To lose no request, the task must serve on after that signal
# until your proxy has noticed, and the proxy must retry a refused connection.
restart: {command: [nomad, alloc, restart, -task, "{{task}}", "{{id}}"]}
identity:
  command: [nomad, operator, api, -X, GET, "/v1/allocation/{{id}}"]
  jq: '.TaskStates[{{task}}] | select(.State == "running") | .StartedAt'
  timeout: 15s

# Nomad itself restarts or replaces a task that dies. `recover` is for one that lives and fails.
probes:
  - name: work
    http: "http://{{address}}:{{port}}/"   # FILL IN: a page that does real work
