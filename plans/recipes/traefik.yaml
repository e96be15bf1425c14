# A systemd service behind Traefik's file provider. Needs curl, and to run on Traefik's machine.
# Tested against Traefik 3.7, with a health check and its API turned on.
version: 1
name: traefik
vars:
  unit: FILL-IN   # FILL IN: the service's systemd unit
  port: 8080
  file: /etc/traefik/dynamic/app.yml   # FILL IN: the watched file that lists the servers
  service: "http://127.0.0.1:8080/api/http/services/app@file"   # FILL IN: the service in Traefik's API
  server: "http://{{name}}:{{port}}"   # as that file has it

hosts:
  list: ["app[1-4].invalid"]   # FILL IN: your hosts, as that file has them

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  - name: work
    http: "{{server}}/"   # FILL IN: a page that does real work

# Traefik has no call to drain a server, so its line is commented out, and the API shows when that
# has been loaded. Keep each server on one line, as in `- {url: "http://app1:8080", weight: 2}`.
# Stop whatever else writes the file, and give a container its folder, since the file is replaced.
balancer:
  calls:
    drain:
      command:
        - sh
        - -c
        - |
          grep -qE '^ *(- )?(weight|preservePath):' "$0" && echo "put each server in $0 on one line" >&2 && exit 1
          printf '\\|^ *- .*//%s:{{port}}\\b|s|^|#relight |\n' "$@" |
            flock "$(dirname "$0")" sed -i --follow-symlinks -f - "$0"
        - "{{file}}"
        - "{{hosts}}"
    enable:
      command:
        - sh
        - -c
        - flock "$(dirname "$0")" sed -i --follow-symlinks "\|$1\b|s|^#relight ||" "$0"
        - "{{file}}"
        - "{{server}}"
    states:
      http: "{{service}}"
      jq: '.serverStatus // {} | with_entries(.key |= rtrimstr("/"))'
    server: "{{server}}"
    unlisted: out
    # Each change to the file makes Traefik trust every server until its next check, a dead one too.
    forgets_checks: true

# `recover` takes the dead ones out with its first change. A roll would send them requests.
hooks:
  before_host:
    command:
      - sh
      - -c
      - |
        [ {{mode}} = restart ] || exit 0
        states=$(curl -fsS {{service}}) || exit
        case $states in *'"DOWN"'*) echo "Traefik has a server down; recover it first" >&2; exit 1; esac
    on_failure: halt

# Traefik does not count a server's requests, so this must cover the longest.
drain: {wait: 30s}
