"""The nomad recipe: a real agent's allocations as hosts, behind Traefik's Nomad provider."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import http_get, require_program, wait_until
from harness.load import Load
from harness.recipes import Recipe
from harness.web import http_request
from harness.web_machines import Traefik, changed, copy_app

pytestmark = [
    pytest.mark.recipes,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("private_network"),
]

NOMAD = "http://127.0.0.1:4646"
AGENT = """
disable_update_check = true
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  cpu_total_compute = 4000
  options = {
    "driver.allowlist"     = "raw_exec"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}
"""
TAGS = [
    "traefik.http.routers.shop.rule=PathPrefix(`/`)",
    "traefik.http.routers.shop.middlewares=again",
    "traefik.http.middlewares.again.retry.attempts=4",
]


def job(app):
    arguments = [str(app), "${NOMAD_IP_http}", "${NOMAD_PORT_http}", "6"]
    task = {
        "Name": "server",
        "Driver": "raw_exec",
        "Config": {"command": "/usr/bin/python3", "args": arguments},
        "Resources": {"CPU": 100, "MemoryMB": 64},
        "KillSignal": "SIGTERM",
        "KillTimeout": 20 * 10**9,
        "Services": [{"Name": "shop", "Provider": "nomad", "PortLabel": "http", "Tags": TAGS}],
    }
    group = {
        "Name": "web",
        "Count": 3,
        "Networks": [{"DynamicPorts": [{"Label": "http"}]}],
        "RestartPolicy": {"Delay": 10**9},
        "Tasks": [task],
    }
    return json.dumps({"Job": {"ID": "shop", "TaskGroups": [group]}})


def urls():
    """Of the instances that are in Nomad's catalog, by allocation."""
    entries = sorted(http_get(f"{NOMAD}/v1/service/shop").json(), key=lambda one: one["AllocID"])
    return [f"http://{entry['Address']}:{entry['Port']}" for entry in entries]


def pids():
    """Once all three serve."""

    def read():
        replies = [http_get(f"{url}/work") for url in urls()]
        return [reply.status for reply in replies] == [200] * 3 and [one.text for one in replies]

    return wait_until(read, "three allocations serve")


def test_nomad_restarts_allocations_unnoticed_and_recovers_one_that_fails(
    machines, processes, relight
):
    (machine,) = machines(1, mounts={"conda": Path(require_program("nomad")).parents[1]})
    agent = f"/run/conda/bin/nomad agent -dev -config {machine.write('agent.hcl', AGENT)}"
    machine.install("nomad", f"ExecStart={agent} -log-level warn -data-dir {machine.home}/data")
    machine.start()
    body = job(copy_app(machine))
    wait_until(lambda: http_request("POST", f"{NOMAD}/v1/jobs", body).status == 200, "the job")
    before = pids()
    provider = [
        f"--providers.nomad.endpoint.address={NOMAD}",
        "--providers.nomad.refreshInterval=1s",
    ]
    traefik = Traefik(processes, *provider)
    traefik.wait_for_servers("shop@nomad", 3)
    answers = {"job": "shop", "task": "server", "http": "http://{{address}}:{{port}}/work"}
    recipe = Recipe(relight, "nomad", answers, env={"NOMAD_ADDR": NOMAD})
    recipe.run("check", "--live")

    with Load(f"{traefik.url}/slow") as load:
        recipe.run("restart")
    restarted = pids()
    assert (load.failures, changed(before, restarted)) == ([], [True] * 3)

    os.kill(int(restarted[0]), signal.SIGKILL)
    wait_until(lambda: pids() != restarted, "Nomad starts it again")
    revived = pids()
    assert recipe.run("recover").summary["done"] == []

    http_get(f"{urls()[1]}/latch")
    recipe.run("recover")
    assert changed(revived, pids()) == [False, True, False]
