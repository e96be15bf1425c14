# A restart that people and their alerting hear about. docs/reference/notify.md explains each key.
# Before running it: export SLACK_WEBHOOK_URL=https://hooks.slack.com/services/...
version: 1
name: edge
hosts:
  list: ["fe[01-12].example.net"]

restart: {ssh: sudo systemctl restart frontend}
identity: {http: "http://{{address}}:8080/status", json: /boot}
probes:
  - {name: work, http: "http://{{address}}:8080/work"}

notify:
  - webhook: "{{env.SLACK_WEBHOOK_URL}}"
  - command:
      run: [logger, --tag, relight, --priority, user.err, "{{text}}"]
      events: [host_failed, halted]
  - alertmanager:
      url: http://alertmanager.example.net:9093
      match: {instance: "{{name}}:9100"}

metrics: {file: /var/lib/prometheus/node-exporter/relight-edge.prom}
