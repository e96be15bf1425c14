"""Readings by jq, and of a socket that is sent a question."""

import json
import signal
import socket

import pytest

from harness.looking import looking_plan, page
from harness.plans import HOST, plan_for
from harness.ports import free_port
from harness.programs import require_program
from harness.stand_in import raw

STATUS = {
    "leader": "7",
    "id": "7",
    "load": 0.5,
    "members": [{"name": "a", "state": "alive"}, {"name": "b", "state": "left"}],
}


def said(run):
    return " ".join((run.stdout + run.stderr).split())


@pytest.fixture
def probe(relight, write_plan):
    """probe(host, keys) is what diagnose says of one probe: None if it passes."""

    def look(host, keys, **sections):
        plan = looking_plan({"a": host}, probes=[keys], **sections)
        run = relight("diagnose", write_plan(plan))
        return None if run.returncode == 0 else said(run)

    return look


@pytest.mark.parametrize(
    "keys, problem",
    [
        ({"jq": ".leader == .id", "equals": True}, None),
        ({"jq": ".leader != .id"}, "jq's result is false"),
        ({"jq": ".load * 4", "max": 1}, "jq's result is 2, over the max of 1"),
        ({"jq": ".members[] | select(.name == {{name}}) | .state", "equals": "alive"}, None),
        ({"jq": ".members[].name"}, "2 results, not one"),
        ({"jq": ".nothing"}, "is null"),
        ({"jq": ".load[0]"}, "Cannot index number"),
        ({"jq": "env.RELIGHT_STATE_DIR"}, "is null"),
        ({"jq": "last(repeat(1))"}, "jq was stopped after 2 s of CPU"),
    ],
)
def test_a_probe_by_jq(probe, stand_in, keys, problem):
    result = probe(stand_in({"/status": STATUS}), page("/status", **keys))
    assert result is None if problem is None else problem in result


def test_a_name_in_jq_is_data(probe, stand_in):
    note = '" or true or "\\(1)'
    host = stand_in({"/status": {"note": note}})
    assert not probe(host, page("/status", jq=".note == {{note}}"), vars={"note": note})
    assert "false" in probe(host, page("/status", jq=".other == {{note}}"), vars={"note": note})


def test_jq_on_a_page_that_is_not_json(probe, stand_in):
    assert "not JSON" in probe(stand_in({"/status": b'{"a": 1}\0<'}), page("/status", jq=".a"))


@pytest.mark.parametrize("program", [".members[", "nonsense", '"{{name}}:80"'])
def test_a_bad_jq_program_is_a_plan_error(relight, write_plan, stand_in, program):
    plan = write_plan(looking_plan({"a": stand_in()}, probes=[page("/status", jq=program)]))
    assert "plan.yaml:" in (error := relight("check", plan).expect(2).stderr) and "jq: " in error


def test_a_restart_gated_by_jq_alone(relight, write_plan, stand_in):
    hosts = [stand_in({"/members": STATUS}) for _ in range(2)]
    membership = {
        "authority": {"command": ["echo", json.dumps({"all": ["a"]})], "jq": ".all"},
        "host": {"http": f"{HOST}/members", "jq": '.members[] | select(.state == "alive") | .name'},
    }
    plan = plan_for(
        [host.port for host in hosts],
        identity={"http": f"{HOST}/status", "jq": ".boot"},
        membership=membership,
    )
    relight("restart", write_plan(plan), "--yes").expect(0)
    assert [host.restarts for host in hosts] == [1, 1]


def test_a_run_hears_a_signal_while_jq_spins(relight, write_plan, stand_in):
    host = stand_in()
    endless = {"http": f"{HOST}/status", "jq": 'until(.boot == "boot-0"; .) | 1'}
    plan = write_plan(plan_for([host.port], probes=[endless]))
    run = relight.start("restart", plan, "--yes", "--json")
    run.wait_for("transition", to="warming")
    run.send_signal(signal.SIGTERM)
    run.wait_for("act", act="interrupt")
    run.send_signal(signal.SIGTERM)
    run.wait()


def test_a_program_that_never_ends_is_not_tried_on_every_host(relight, write_plan, stand_in):
    hosts = dict.fromkeys([f"fe{n}" for n in range(200)], stand_in())
    probes = [page("/status", jq="last(repeat(1))", timeout="60s")]
    plan = looking_plan(hosts, probes=probes, restart={"command": ["echo", "{{name}}"]})
    assert "jq was stopped" in said(relight("diagnose", write_plan(plan)))


class Redis:
    def __init__(self, processes, folder):
        self.port = free_port()
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", folder]
        server = processes.start([require_program("redis-server"), *options])
        server.wait_until(self._listens, "Redis listens")

    def _listens(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


def asking(send, **keys):
    return {"tcp": {"address": "{{address}}:{{port}}", "send": send, **keys}}


def test_a_socket_is_read_up_to_a_mark_or_to_its_end(probe, processes, tmp_path):
    redis = Redis(processes, tmp_path)
    assert not probe(redis, {**asking("PING\r\n", until="\r\n"), "equals": "+PONG"})
    assert not probe(redis, {**asking("INFO\r\nQUIT\r\n"), "regex": r"^role:(\w+)$"})
    wrong = probe(redis, {**asking("{{name}}\r\n", until="\r\n"), "equals": "+PONG"})
    assert "unknown command 'a'" in wrong
    assert "timed out" in probe(redis, {**asking("PING\r\n"), "timeout": "300ms"})


def test_a_dry_run_shows_what_is_sent_as_the_plan_writes_it(relight, write_plan):
    plan = {"version": 1, "name": "edge", "hosts": {"list": "a"}, "vars": {"port": 1}}
    plan |= {"restart": {"command": ["true"]}, "identity": "none", "pace": {"min_serving": 0}}
    plan["probes"] = [{"name": "ping", **asking("PING\r\n")}]
    run = relight("restart", write_plan(plan), "--dry-run", "--offline").expect(0)
    assert r'and send "PING\r\n"' in run.stdout


def test_a_value_cannot_add_a_line_to_what_is_sent(probe, stand_in):
    host = stand_in()
    assert "{{path}}" in probe(host, asking("GET {{path}}\r\n\r\n"), vars={"path": "/work\r\n"})
    assert not host.requests


def test_a_reply_that_ends_before_its_mark_fails(probe, stand_in):
    host = stand_in({"/work": raw(b"+PO")})
    result = probe(host, asking("GET /work HTTP/1.0\r\n\r\n", until="\r\n"))
    assert "before `until` came: +PO" in result
