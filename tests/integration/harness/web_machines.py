"""What the recipes for web services share: their application on machines, and Traefik."""

from pathlib import Path

from harness.programs import require_program
from harness.waiting import wait_until
from harness.web import http_get

PORT = 8080
PROBE = "http://{{address}}:8080/work"


def copy_app(machine):
    return machine.write("web_app.py", Path(__file__).with_name("web_app.py").read_text())


def serve_app(machines):
    """As the unit `app`."""
    for machine in machines:
        command = f"/usr/bin/python3 {copy_app(machine)} {machine.address} {PORT}"
        machine.install("app", f"ExecStart={command}")
        machine.start()
    wait_until(lambda: pids(machines), "the application answers")


def pids(machines):
    """Of the process that answers on each."""
    return [http_get(f"http://{machine.address}:{PORT}/work").text for machine in machines]


def changed(before, after):
    return [old != new for old, new in zip(before, after)]


class Traefik:
    """For a private network, since its ports are fixed."""

    url = "http://127.0.0.1:8000"
    api = "http://127.0.0.1:8081/api/http"

    def __init__(self, processes, *provider_flags):
        flags = ["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"]
        flags += ["--entryPoints.web.address=127.0.0.1:8000", "--api.insecure=true"]
        flags += ["--entryPoints.traefik.address=127.0.0.1:8081", *provider_flags]
        flags += ["--providers.providersThrottleDuration=200ms"]
        self.process = processes.start([require_program("traefik"), *flags])

    def wait_for_servers(self, service, count):
        def are_up():
            states = http_get(f"{self.api}/services/{service}").json().get("serverStatus", {})
            return list(states.values()).count("UP") == count

        self.process.wait_until(lambda: http_get(f"{self.api}/services").status == 200, "its API")
        self.process.wait_until(are_up, f"{count} servers are up")
