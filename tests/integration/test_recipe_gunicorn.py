"""The gunicorn recipe: real workers under supervisor, reached by ssh, behind HAProxy."""

import os
import signal

import pytest

from harness import free_port, http_get, require_program, wait_until
from harness.load import Load
from harness.machines import write_script
from harness.recipes import Recipe
from harness.web_machines import PORT, PROBE, changed, copy_app, pids

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]

DESCRIPTORS = 200


def install(machine):
    copy_app(machine)
    home = machine.home
    gunicorn = f"{require_program('gunicorn')} --bind {machine.address}:{PORT} web_app"
    config = machine.write(
        "supervisord.conf",
        f"[unix_http_server]\nfile={home}/socket\n[supervisorctl]\nserverurl=unix://{home}/socket\n"
        f"[supervisord]\nlogfile={home}/own.log\npidfile={home}/pid\nchildlogdir={home}\n"
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        f"[program:shop]\ncommand=prlimit --nofile={DESCRIPTORS} {gunicorn}\n"
        f"directory={home}\nautorestart=false\n",
    )
    supervisorctl = require_program("supervisorctl")
    write_script(machine.bin / "supervisorctl", f'exec {supervisorctl} -c {config} "$@"')
    machine.install("supervisor", f"ExecStart={require_program('supervisord')} -n -c {config}")
    machine.start()


def test_gunicorn_restarts_unnoticed_recovers_and_shows_a_full_worker(machines, haproxy, relight):
    hosts = machines(3)
    for machine in hosts:
        install(machine)
    before = wait_until(lambda: pids(hosts), "the workers answer")
    port = free_port()
    servers = [f"  server {host.address} {host.address}:{PORT} check inter 500" for host in hosts]
    proxy = haproxy("\n".join([f"listen shop\n  bind 127.0.0.1:{port}\n  retries 0", *servers]))
    answers = {"program": "shop", "http": PROBE, "sockets": [proxy.socket]}
    recipe = Recipe(relight, "gunicorn", answers, hosts.host_set, hosts.env)
    wait_until(lambda: recipe.start("diagnose").wait().returncode == 0, "supervisor says RUNNING")
    recipe.run("check", "--live")

    with Load(f"http://127.0.0.1:{port}/slow", clients=2) as load:
        recipe.run("restart")
    restarted = pids(hosts)
    assert (load.failures, changed(before, restarted)) == ([], [True] * 3)

    os.killpg(os.getpgid(int(restarted[1])), signal.SIGKILL)
    recipe.run("recover")
    assert changed(restarted, pids(hosts)) == [False, True, False]
    wait_until(lambda: proxy.status("shop", hosts[1].address) == "UP", "HAProxy has it up")

    http_get(f"http://{hosts[2].address}:{PORT}/leak?{DESCRIPTORS - 20}")
    rows = recipe.run("headroom", expect=1).find("headroom", resource="fds")
    assert [row["host"] for row in rows if row["free"] < 20] == [hosts[2].address]
