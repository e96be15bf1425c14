"""Notifiers and the metrics file, on live runs."""

import json
import signal

import pytest

from harness.alertmanager import Alertmanager
from harness.gated_fleet import GatedFleet
from harness.ports import free_port
from harness.programs import require_program
from harness.stand_in import hung, in_turn


@pytest.fixture
def hosts(stand_in):
    return GatedFleet(stand_in, size=3)


@pytest.fixture
def alertmanager(processes, new_folder):
    return Alertmanager(processes, new_folder("alertmanager"))


def posts(receiver):
    return [json.loads(request.body) for request in receiver.hits("/hook")]


def test_a_webhook_and_a_command_hear_of_a_halt(relight, write_plan, hosts, stand_in, tmp_path):
    receiver = stand_in({"/hook": "ok"})
    hosts.cold.add("h1")
    record = ["sh", "-c", 'cat >> heard; echo "$0" >> events', "{{event}}"]
    notify = [
        {"webhook": f"{receiver.url}/hook?s3cr3t-path"},
        {"command": {"run": record, "events": ["halted"]}},
    ]
    plan = write_plan(hosts.plan(notify=notify, warmup={"timeout": "500ms"}))
    run = relight("restart", plan, "--yes", "--reason", '<!channel> "{{env.HOME}}"').expect(3)

    assert [post["event"] for post in posts(receiver)] == ["started", "host_failed", "halted"]
    started, failed, halted = posts(receiver)
    assert '&lt;!channel&gt; "{{env.HOME}}"' in started["text"]
    assert failed["host"] == "h1"
    assert f"relight resume {plan}" in halted["text"]
    assert json.loads((tmp_path / "heard").read_text())["outcome"] == "halted"
    assert (tmp_path / "events").read_text() == "halted\n"
    (journal,) = relight.state_dir.glob("*/*.jsonl")
    assert "s3cr3t" not in journal.read_text() + run.stdout + run.stderr


def test_broken_notifiers_are_only_warnings(relight, write_plan, hosts, stand_in):
    receiver = stand_in({"/hung": hung, "/hook": in_turn((503, "busy"), "ok")})
    nobody = f"http://127.0.0.1:{free_port()}"
    notify = [
        {"webhook": {"url": f"{receiver.url}/hung?s3cr3t-path", "timeout": "1s"}},
        {"webhook": f"{receiver.url}/hook"},
        {"command": ["/no/such/program"]},
        {"alertmanager": nobody},
    ]
    plan = write_plan(hosts.plan(notify=notify, metrics={"file": "no/such/folder/run.prom"}))
    hosts.cold.add("h1")
    run = relight.start("restart", plan, "--yes", "--json")
    run.wait_until(lambda: len(posts(receiver)) == 2, "the post to be repeated")
    hosts.cold.clear()
    run.expect(0)

    assert run.summary["done"] == ["h1", "h2", "h3"]
    warnings = " ".join(line["reason"] for line in run.find("message"))
    assert all(word in warnings for word in ("webhook", "command", "Alertmanager", "metrics"))
    assert "s3cr3t" not in run.stdout
    assert [post["event"] for post in posts(receiver)] == ["started", "started", "ended"]


def test_a_host_is_silenced_for_as_long_as_it_is_in_flight(
    relight, write_plan, hosts, alertmanager
):
    instances = ["h1:9100", "h10:9100", "h2:9100"]
    alertmanager.call("alerts", [{"labels": {"instance": name}} for name in instances])
    hosts.cold.add("h1")
    notify = {"alertmanager": {"url": alertmanager.url, "duration": "6s", "linger": "0s"}}
    run = relight.start("restart", write_plan(hosts.plan(notify=notify)), "--yes")

    (first,) = run.wait_until(alertmanager.active, "a silence")
    assert alertmanager.silenced_instances() == ["h1:9100"]
    run.wait_until(
        lambda: alertmanager.call(f"silence/{first['id']}")["endsAt"] > first["endsAt"],
        "the same silence to be extended",
    )
    hosts.cold.clear()
    run.expect(0)
    assert alertmanager.active() == []
    assert {each["comment"].split()[-1] for each in alertmanager.call("silences")} == set(
        hosts.restarts
    )


@pytest.mark.parametrize("command", ["resume", "abort"])
def test_silences_left_by_a_crash_are_lifted(relight, write_plan, hosts, alertmanager, command):
    times = {"startsAt": "2020-01-01T00:00:00Z", "endsAt": "2100-01-01T00:00:00Z"}
    matchers = [{"name": "node", "value": "h1", "isRegex": False}]
    alertmanager.call(
        "silences", {"matchers": matchers, "createdBy": "ops", "comment": "x", **times}
    )
    hosts.cold.add("h1")
    match = {"node": "{{name}}"}
    notify = {"alertmanager": {"url": alertmanager.url, "match": match, "linger": "0s"}}
    plan = write_plan(hosts.plan(notify=notify))
    run = relight.start("restart", plan, "--yes")
    run.wait_until(lambda: len(alertmanager.active()) == 2 and hosts.restarts, "a silence")
    run.send_signal(signal.SIGKILL)
    run.wait()

    hosts.cold.clear()
    relight(command, plan, "--yes")
    state = relight("status", plan, "--json").events[0]["state"]
    assert state == {"resume": "done", "abort": "aborted"}[command]
    assert [each["createdBy"] for each in alertmanager.active()] == ["ops"]


def test_a_silence_may_match_a_value_from_the_environment(relight, write_plan, hosts, alertmanager):
    alertmanager.call("alerts", [{"labels": {"instance": "h1", "stage": "prod"}}])
    hosts.cold.add("h1")
    match = {"instance": "{{name}}", "stage": "{{env.STAGE}}"}
    plan = write_plan(
        hosts.plan(notify={"alertmanager": {"url": alertmanager.url, "match": match}})
    )
    run = relight.start("restart", plan, "--yes", env={"STAGE": "prod"})
    run.wait_until(alertmanager.active, "a silence")
    assert alertmanager.silenced_instances() == ["h1"]
    hosts.cold.clear()
    run.expect(0)


def test_the_metrics_file_follows_the_run(relight, write_plan, hosts, processes, tmp_path):
    path = tmp_path / "relight.prom"
    hosts.cold.add("h2")
    plan = write_plan(hosts.plan(metrics={"file": path.name, "interval": "100ms"}))
    run = relight.start("restart", plan, "--yes")
    live = ['hosts{plan="test",state="warming"} 1', 'hosts{plan="test",state="done"} 1']
    run.wait_until(lambda: all(line in path.read_text() for line in live), "live figures")
    with path.open() as page:
        check = processes.run([require_program("promtool"), "check", "metrics"], stdin=page)
    assert check.returncode == 0, check

    hosts.cold.clear()
    run.expect(0)
    assert 'relight_run_active{plan="test"} 0' in path.read_text()
    assert 'relight_run_outcome{plan="test",outcome="done"} 1' in path.read_text()
