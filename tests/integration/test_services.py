"""Identities from systemd, supervisord and a boot id."""

import itertools
import os
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import free_port, http_get, require_program, wait_until
from harness.cold_hosts import cold_hosts
from harness.load import Load
from harness.nginx import Nginx
from harness.plans import HOST, plan_for
from harness.pools import behind_pool
from harness.stand_in import metrics
from harness.systemd import UserManager

# It has no graceful stop, so only a real drain keeps a request from failing.
SERVICE = """
import http.server, os, sys, time
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.15 if self.path == "/load" else 0)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(os.getpid()).encode())
    def log_message(self, *_):
        pass
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Page).serve_forever()
"""


def pids(ports):
    return [wait_until(lambda: http_get(f"http://127.0.0.1:{port}/").text) for port in ports]


@pytest.fixture
def units(processes, cleanup):
    """(manager, ports) of the running units s1 and s2."""
    manager = cleanup.enter_context(closing(UserManager(processes)))
    (manager.folder / "service.py").write_text(SERVICE)
    ports = [free_port(), free_port()]
    command = f"{sys.executable} {manager.folder}/service.py"
    manager.start(
        {
            f"s{number}": f"ExecStart={command} {port}\nTimeoutStopSec=1min 10s\n"
            "TasksMax=200\nLimitNOFILE=300:400"
            for number, port in enumerate(ports, 1)
        }
    )
    pids(ports)
    return manager, ports


def test_a_restart_through_ssh_systemd_and_nginx_loses_no_request(
    units, sshd, processes, new_folder, relight, write_plan
):
    manager, ports = units
    upstream = "".join(f"server 127.0.0.1:{port};\n" for port in ports)
    nginx = Nginx(processes, new_folder("nginx"), upstream)
    before = pids(ports)
    plan = plan_for(
        ports,
        ssh=sshd(f"SetEnv PATH={manager.path}").plan,
        restart={"ssh": "systemctl --user restart {{name}}"},
        identity={"systemd": {"unit": "{{name}}", "user": True, "timeout": "30s"}},
        balancer=nginx.plan(timeout="30s"),
    )
    with Load(f"{nginx.url}/load") as load:
        relight("restart", write_plan(plan), "--yes").expect(0)
    assert load.failures == [] and load.successes > 0
    assert not set(pids(ports)) & set(before)
    assert nginx.upstream.read_text() == upstream


def test_check_reads_the_units_own_state_and_grace(units, relight, write_plan):
    manager, ports = units

    def check(unit="{{name}}", **keys):
        identity = {"systemd": {"unit": unit, "user": True, "local": True}}
        path = write_plan(plan_for(ports, identity=identity, **keys))
        return relight("check", path, "--live", env={"PATH": manager.path})

    check(shutdown={"drain": "60s", "takes": "5s"}).expect(0)
    said = check(shutdown={"drain": "60s", "takes": "10s"}).expect(2).stderr
    assert "do not fit inside the grace of 1m10s" in said
    assert "systemd has no unit absent" in check("absent").expect(2).stderr
    manager.systemctl("stop", "s2")
    assert "s2 is inactive" in check().expect(0).stdout


def test_headroom_reads_a_units_own_limits(units, relight, write_plan):
    manager, ports = units
    proc = {"unit": "{{name}}", "user": True, "local": True, "timeout": "30s"}
    path = write_plan(plan_for(ports, headroom={"proc": proc}))
    run = relight("headroom", path, "--json", env={"PATH": manager.path}).expect(0)
    limits = {(row["resource"], row["limit"]) for row in run.find("headroom")}
    assert limits == {("threads", 200), ("fds", 300)}, run


@pytest.fixture
def one_unit(processes, cleanup, relight, write_plan):
    """one_unit(lines) starts s1, where SERVER and PORT stand for the service and its port."""
    manager = cleanup.enter_context(closing(UserManager(processes)))
    (manager.folder / "service.py").write_text(SERVICE)
    manager.port = free_port()

    def fill(text):
        server = f"{sys.executable} {manager.folder}/service.py PORT"
        return text.replace("SERVER", server).replace("PORT", str(manager.port))

    def run(command, *flags, **keys):
        plan = plan_for(
            [manager.port],
            restart={"command": ["systemctl", "--user", "restart", "s1"]},
            identity={"systemd": {"unit": "s1", "user": True, "local": True, "timeout": "30s"}},
            pace={"min_serving": 0},
            **keys,
        )
        return relight(command, write_plan(plan), *flags, env={"PATH": manager.path})

    def start(lines, others=()):
        manager.start({"s1": fill(lines)}, {name: fill(text) for name, text in others})
        manager.relight = run
        return manager

    return start


INIT_SCRIPT = "Type=oneshot\nRemainAfterExit=yes\nExecStart=sh -c 'SERVER &'\n"


@pytest.mark.parametrize(
    "lines",
    [
        f"{INIT_SCRIPT}KillMode=process",
        "ExecStart=sh -c 'SERVER; sleep 600'\nKillMode=process",
    ],
)
def test_a_stop_that_missed_the_server_proves_no_restart(one_unit, lines):
    manager = one_unit(lines)
    before = pids([manager.port])
    run = manager.relight("restart", "--yes", "--json", warmup={"timeout": "2s"})
    assert pids([manager.port]) == before
    assert run.returncode != 0 and "outlived the last stop of s1" in run.stdout, run


def test_an_init_script_whose_stop_works_is_restarted(one_unit):
    manager = one_unit(INIT_SCRIPT)
    before = pids([manager.port])
    manager.relight("restart", "--yes").expect(0)
    assert pids([manager.port]) != before


def test_a_unit_with_no_process_is_no_identity(one_unit, stand_in):
    manager = one_unit("Type=oneshot\nRemainAfterExit=yes\nExecStart=true")
    stand_in(port=manager.port)
    assert "s1 has no process" in manager.relight("restart", "--yes").expect(2).stderr


def test_headroom_finds_the_server_of_a_unit_with_no_main_process(one_unit):
    manager = one_unit(f"{INIT_SCRIPT}LimitNOFILE=77")
    proc = {"unit": "s1", "user": True, "local": True, "timeout": "30s"}
    run = manager.relight("headroom", "--json", headroom={"proc": proc}).expect(0)
    assert run.find("headroom", resource="fds", limit=77)


def test_a_crash_loop_at_the_start_limit_gets_its_remedy(one_unit):
    manager = one_unit("ExecStart=false\nRestart=always\nRestartSec=1ms")
    wait_until(lambda: "ActiveState=failed" in manager.systemctl("show", "s1").stdout)
    assert "reset-failed" in manager.relight("check", "--live").expect(2).stderr


ACTIVATED = """
import socket
listener = socket.socket(fileno=3)
while True:
    with listener.accept()[0] as client:
        client.recv(9999)
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nok")
"""


def test_a_retirement_that_a_socket_would_undo_is_refused(one_unit, cleanup):
    script = Path(cleanup.enter_context(tempfile.NamedTemporaryFile(suffix=".py")).name)
    script.write_text(ACTIVATED)
    script.chmod(0o644)
    socket = ("s1.socket", "[Socket]\nListenStream=127.0.0.1:PORT\n")
    manager = one_unit(f"ExecStart={sys.executable} {script}", [socket])
    stop = ["systemctl", "--user", "stop", "s1.service"]
    before = manager.systemctl("show", "-pMainPID", "s1").stdout

    def retire(*more):
        keys = {"stop": {"command": [*stop, *more]}, "warmup": {"timeout": "10s"}}
        return manager.relight("retire", "--yes", "--hosts=s1", **keys)

    assert "stop s1.socket as well" in retire().expect(2).stderr
    assert manager.systemctl("show", "-pMainPID", "s1").stdout == before
    checked = manager.relight("check", "--live", stop={"command": stop}).expect(0)
    assert "s1.socket" in checked.stdout
    retire("s1.socket").expect(0)
    assert manager.systemctl("is-active", "s1").stdout == "inactive\n"


@pytest.fixture
def supervised(processes, cleanup, write_plan, tmp_path):
    """supervised(lines) runs s1 and s2, with SERVER for the service. Gives (plan, ports)."""

    def start(lines, **keys):
        ports = [free_port(), free_port()]
        (tmp_path / "service.py").write_text(SERVICE)
        socket = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/s"
        config = tmp_path / "supervisord.conf"
        config.write_text(
            f"[unix_http_server]\nfile={socket}\n[supervisorctl]\nserverurl=unix://{socket}\n"
            f"[supervisord]\nlogfile={tmp_path}/log\npidfile={tmp_path}/pid\n"
            f"childlogdir={tmp_path}\n[rpcinterface:supervisor]\n"
            "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
            + "".join(
                f"[program:s{number}]\nstartsecs=0\n{lines}\n".replace(
                    "SERVER", f"{sys.executable} {tmp_path}/service.py {port}"
                )
                for number, port in enumerate(ports, 1)
            )
        )
        cleanup.callback(processes.start([require_program("supervisord"), "-n", "-c", config]).stop)
        asking = {"program": "{{name}}", "config": config, "local": True, "timeout": "30s"}
        restart = {"command": ["supervisorctl", "-c", config, "restart", "{{name}}"]}
        plan = plan_for(ports, restart=restart, identity={"supervisor": asking}, **keys)
        return write_plan(plan), ports

    return start


@pytest.mark.parametrize(
    "lines", ["command=SERVER", "command=sh -c 'SERVER || exit'\nstopasgroup=true"]
)
def test_supervisor_proves_a_restart(supervised, relight, lines):
    path, ports = supervised(lines)
    before = pids(ports)

    relight("restart", path, "--yes", "--hosts=s1").expect(0)

    after = pids(ports)
    assert after[0] != before[0] and after[1] == before[1]
    misspelt = "--set=identity.supervisor.program=absent"
    assert "no such process" in relight("check", path, "--live", misspelt).expect(2).stderr


def test_a_closed_socket_is_not_taken_for_a_stopped_program(relight, write_plan, tmp_path):
    """No socket is closed to root, so a script says what supervisorctl 4.2 says to others."""
    script = tmp_path / "supervisorctl"
    script.write_text(
        "#!/bin/sh\necho \"error: <class 'PermissionError'>, [Errno 13] Permission denied\"; exit 1"
    )
    script.chmod(0o755)
    identity = {"supervisor": {"program": "web", "local": True, "timeout": "30s"}}
    path = write_plan(plan_for([free_port()], restart={"command": ["true"]}, identity=identity))

    run = relight("check", path, "--live", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})

    assert "add `sudo: true`" in run.expect(2).stdout and "does not run" not in run.stdout


def test_a_new_wrapper_beside_the_old_server_proves_no_restart(supervised, relight, cleanup):
    lingering = "command=sh -c 'SERVER || exec sleep 600'"
    path, ports = supervised(lingering, warmup={"timeout": "3s"})
    before = pids(ports)
    for pid in before:
        cleanup.callback(os.kill, int(pid), signal.SIGKILL)

    run = relight("restart", path, "--yes", "--json", "--hosts=s1")

    assert pids(ports) == before
    assert run.returncode != 0 and "stopasgroup" in run.stdout, run
    again = relight("restart", path, "--yes", "--hosts=s1", "--if-unfinished=abort")
    assert f"process {before[0]} (" in again.expect(2).stderr


START = 1_700_000_000.25
BY_START_TIME = {"http": f"{HOST}/metrics", "metric": "process_start_time_seconds"}


@pytest.mark.parametrize("step, is_proof", [(-1, False), (1, False), (-40, False), (0.7, True)])
def test_only_a_later_start_time_proves_a_restart(stand_in, relight, write_plan, step, is_proof):
    host = stand_in()
    host.routes["/metrics"] = lambda _: metrics(
        process_start_time_seconds=START + step * host.restarts
    )
    keys = {"identity": BY_START_TIME, "warmup": {"timeout": "1s"}, "pace": {"min_serving": 0}}
    run = relight("restart", write_plan(plan_for([host.port], **keys)), "--yes", "--json")
    assert run.summary["done"] == (["s1"] if is_proof else [])


def test_a_start_time_that_wavers_is_no_restart_and_no_crash_loop(
    stand_in, haproxy, relight, write_plan
):
    """The restart lands only once the old process has been read a dozen more times."""
    hosts = cold_hosts(stand_in, 2)
    host, noise, lag = hosts[0], itertools.cycle([0, 1]), itertools.count(1)
    land, host.routes["/restart"] = host.routes["/restart"], "queued"

    def start_time(request):
        if host.hits("/restart") and next(lag) == 12:
            land(request)
        return metrics(process_start_time_seconds=START + 3600 * host.restarts + next(noise))

    host.routes["/metrics"] = start_time
    hosts[1].routes["/metrics"] = metrics(process_start_time_seconds=START)
    proxy = behind_pool(haproxy, hosts)
    plan = plan_for([each.port for each in hosts], identity=BY_START_TIME, balancer=proxy.key)
    with Load(proxy.url, clients=2) as load:
        relight("restart", write_plan(plan), "--hosts=s1", "--yes").expect(0)
        load.assert_never_failed()
    assert (host.restarts, len(host.hits("/restart"))) == (1, 1)
    assert proxy.status("web", "s1").startswith("UP")


@pytest.mark.parametrize("turns", [["new", "old"], ["new", "old", "new", "new", "new", "new"]])
def test_an_old_and_a_new_process_that_answer_in_turn_are_no_crash_loop(
    stand_in, relight, write_plan, turns
):
    host, boots = stand_in(), itertools.cycle(turns)
    host.routes["/status"] = lambda _: {"boot": next(boots) if host.restarts else "old"}
    plan = plan_for([host.port], warmup={"timeout": "3s"}, pace={"min_serving": 0})
    run = relight("restart", write_plan(plan), "--yes", "--json")
    assert run.summary["done"] == [] and host.restarts == 1
    assert "have died" not in run.stdout and "in turn" in run.stdout


def test_a_reboot_that_cuts_the_connection_is_proven_by_the_boot_id(
    stand_in, sshd, relight, write_plan, tmp_path
):
    """A file stands in for the kernel's boot id, and status 255 for the dying connection."""
    boots = tmp_path / "boots"
    boots.write_text("boot 0\n")
    plan = plan_for(
        [stand_in().port] * 2,
        ssh=sshd().plan,
        restart={"ssh": f"echo boot {{{{name}}}} $$ >> {boots}; exit 255"},
        identity={"ssh": f"tail -n 1 {boots}", "timeout": "30s"},
    )
    relight("restart", write_plan(plan), "--yes", "--hosts=s1").expect(0)
    assert len(boots.read_text().splitlines()) == 2
