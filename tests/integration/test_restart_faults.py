"""Faults from the field, with a real HAProxy and sshd in front of scripted hosts."""

import socket
import threading
import time
from contextlib import suppress

import pytest

from harness import free_port, http_get
from harness.plans import plan_for

PACE = {"min_serving": 1, "batch": 1, "soak": "400ms", "poll": "100ms"}


def one_at_a_time(hosts, **keys):
    usual = {"drain": {"quiet": "200ms"}, "warmup": {"timeout": "3s"}, "pace": PACE}
    return plan_for([host.port for host in hosts], **{**usual, **keys})


def balance(haproxy, hosts, server_options="check inter 100ms rise 1 fall 2", more=""):
    port = free_port()
    servers = [
        f"  server s{index + 1} 127.0.0.1:{host.port} {server_options}"
        for index, host in enumerate(hosts)
    ]
    head = f"frontend in\n  bind 127.0.0.1:{port}\n  default_backend web\n"
    proxy = haproxy("\n".join([head, "backend web\n  option httpchk /health", *servers, more]))
    proxy.url = f"http://127.0.0.1:{port}"
    return proxy


def behind(*proxies):
    return {"haproxy": {"sockets": [proxy.socket for proxy in proxies]}}


def restart(relight, plan, *arguments):
    return relight.start("restart", plan, "--yes", "--json", *arguments)


class Relay:
    """Stands before an HAProxy socket and lets a test delay or refuse chosen commands."""

    def __init__(self, proxy, folder, intercept):
        self.socket = str(proxy.folder / folder)
        self._listener = socket.create_server(self.socket, family=socket.AF_UNIX)
        self._proxy, self._intercept = proxy, intercept
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        with connection, connection.makefile() as lines, suppress(BrokenPipeError):
            line = self._intercept(lines.readline().strip())
            connection.sendall(self._proxy.command(line).encode())


def test_a_host_gets_no_request_until_its_own_gates_pass(relight, write_plan, stand_in, haproxy):
    hosts = [stand_in({"/client": "ok"}) for _ in range(2)]
    slow, is_warm = hosts[0], threading.Event()
    slow.routes["/work"] = (
        lambda _: "ok" if not slow.restarts or is_warm.is_set() else (503, "cold")
    )
    proxy = balance(haproxy, hosts)
    run = restart(relight, write_plan(one_at_a_time(hosts, balancer=behind(proxy), warmup={})))
    run.wait_until(lambda: slow.restarts, "the restart")

    def ask_clients():
        assert {http_get(f"{proxy.url}/client").status for _ in range(10)} == {200}

    ask_clients()
    proxy.reload()
    run.wait_until(lambda: proxy.status("web", "s1") == "MAINT", "the hold is set again")
    ask_clients()
    assert slow.hits("/client") == []
    is_warm.set()
    run.expect(0)
    assert [host.restarts for host in hosts] == [1, 1]
    assert proxy.status("web", "s1") == "UP"


def test_the_restart_waits_for_the_late_balancer_and_its_sessions(
    relight, write_plan, stand_in, haproxy
):
    hosts = [stand_in() for _ in range(2)]
    prompt, late = balance(haproxy, hosts), balance(haproxy, hosts)
    times = {}

    def slow_request(_):
        time.sleep(1)
        times["answered"] = time.monotonic()
        return "ok"

    def delay_the_first_drain(line):
        if "s1 state drain" in line and "asked" not in times:
            times["asked"] = time.monotonic()
            time.sleep(1.5)
            for _ in hosts:
                threading.Thread(target=http_get, args=(f"{late.url}/slow",)).start()
            run.wait_until(lambda: hosts[0].hits("/slow"), "a late request")
        return line

    def note_restart(request):
        times["restarted"] = time.monotonic()
        return hosts[0]._restart(request)

    hosts[0].routes.update({"/slow": slow_request, "/restart": note_restart})
    relay = Relay(late, "late.sock", delay_the_first_drain)
    run = restart(relight, write_plan(one_at_a_time(hosts, balancer=behind(prompt, relay))))
    run.expect(0)
    assert times["restarted"] >= times["answered"] + 0.2


def test_a_host_that_cannot_be_enabled_is_named(relight, write_plan, stand_in, haproxy):
    hosts = [stand_in() for _ in range(2)]
    proxy = balance(haproxy, hosts)
    relay = Relay(proxy, "deaf.sock", lambda line: line.replace("s1 state ready", "s9 state ready"))
    summary = (
        restart(relight, write_plan(one_at_a_time(hosts, balancer=behind(relay)))).expect(3).summary
    )
    assert (summary["failed"], summary["out_of_service"]) == (["s1"], ["s1"])
    assert "s1" in summary["reason"] and hosts[1].restarts == 0


@pytest.mark.parametrize("options", ["", "track other/twin"], ids=["no check", "tracking"])
def test_servers_without_checks_of_their_own_come_back(
    relight, write_plan, stand_in, haproxy, options
):
    hosts, twin = [stand_in() for _ in range(2)], stand_in()
    other = f"backend other\n  server twin 127.0.0.1:{twin.port} check inter 100ms"
    proxy = balance(haproxy, hosts, options, other)
    restart(relight, write_plan(one_at_a_time(hosts, balancer=behind(proxy)))).expect(0)
    assert [host.restarts for host in hosts] == [1, 1]
    assert {proxy.status("web", name) for name in ("s1", "s2")} <= {"UP", "no check"}


def test_a_dead_host_waits_for_no_drain(relight, write_plan, stand_in, haproxy):
    hosts = [stand_in() for _ in range(2)]
    dead = hosts[0]
    dead.routes["/work"] = dead.routes["/health"] = lambda _: "ok" if dead.restarts else (500, "no")
    proxy = balance(haproxy, hosts)
    proxy.process.wait_until(lambda: proxy.status("web", "s1") == "DOWN", "HAProxy notices")
    plan = one_at_a_time(hosts, balancer=behind(proxy), drain={"quiet": "1h", "timeout": "2h"})
    restart(relight, write_plan(plan), "--hosts", "s1").expect(0)
    assert (dead.restarts, proxy.status("web", "s1")) == (1, "UP")


@pytest.mark.parametrize("reply", [(502, "<html>Bad Gateway</html>"), "", {"boot": None}], ids=str)
def test_an_error_page_or_nothing_is_no_new_identity(relight, write_plan, stand_in, reply):
    hosts = [stand_in() for _ in range(2)]
    hosts[0].routes["/status"] = lambda _: reply if hosts[0].restarts else {"boot": "old"}
    summary = (
        restart(relight, write_plan(one_at_a_time(hosts, warmup={"timeout": "1s"})))
        .expect(3)
        .summary
    )
    assert (summary["failed"], summary["untouched"]) == (["s1"], ["s2"])
    assert "no new identity" in summary["reason"]


RESTART_BY_SSH = "curl -s -X POST http://127.0.0.1:{{port}}/restart"


def test_ssh_that_restarts_and_then_exits_255_restarts_once(relight, write_plan, stand_in, sshd):
    hosts = [stand_in() for _ in range(2)]
    plan = one_at_a_time(hosts, ssh=sshd().plan, restart={"ssh": f"{RESTART_BY_SSH}; exit 255"})
    restart(relight, write_plan(plan)).expect(0)
    assert [host.restarts for host in hosts] == [1, 1]


def test_the_second_of_six_refuses_ssh(relight, write_plan, stand_in, sshd, tmp_path):
    hosts, server = [stand_in() for _ in range(6)], sshd()
    ssh_ports = [free_port() if index == 1 else server.port for index in range(6)]
    (tmp_path / "hosts.ini").write_text(
        "".join(
            f"s{number} ansible_host=127.0.0.1 ansible_port={ssh_port} port={host.port}\n"
            for number, (host, ssh_port) in enumerate(zip(hosts, ssh_ports), 1)
        )
    )
    plan = one_at_a_time(hosts, ssh=server.plan, restart={"ssh": RESTART_BY_SSH})
    plan.update(hosts={"file": "hosts.ini"}, pace={**PACE, "min_serving": 5})
    summary = restart(relight, write_plan(plan)).expect(3).summary
    assert (summary["done"], summary["failed"]) == (["s1"], ["s2"])
    assert summary["untouched"] == ["s3", "s4", "s5", "s6"]
    assert [host.restarts for host in hosts] == [1, 0, 0, 0, 0, 0]


def test_when_most_hosts_are_in_doubt_nothing_changes(relight, write_plan, stand_in, haproxy):
    hosts = [stand_in() for _ in range(3)]
    proxy = balance(haproxy, hosts)
    probes = [{"http": f"http://127.0.0.1:{free_port()}/work"}]
    plan = write_plan(one_at_a_time(hosts, balancer=behind(proxy), probes=probes))
    summary = relight.run("recover", plan, "--yes", "--json").expect(3).summary
    assert "in doubt" in summary["reason"]
    assert [host.restarts for host in hosts] == [0, 0, 0]
    assert {proxy.stat()["web", f"s{index + 1}"]["chkdown"] for index in range(3)} == {"0"}


def test_each_step_after_a_failed_canary_says_what_holds_the_run(
    stand_in, haproxy, relight, write_plan
):
    hosts = [stand_in({"/restart": "nothing was done\n"}), stand_in()]
    balancer = {"haproxy": {"sockets": [balance(haproxy, hosts).socket]}}
    plan = write_plan(one_at_a_time(hosts, balancer=balancer, warmup={"timeout": "300ms"}))
    summary = relight("restart", plan, "--yes", "--json").expect(3).summary
    assert "restart call on s1" in summary["advice"]
    assert relight("diagnose", plan, "--json").expect(1).summary["causes"]["held_out"] == ["s1"]
    assert "none to spare" in relight("resume", plan, "--json").expect(3).summary["reason"]
