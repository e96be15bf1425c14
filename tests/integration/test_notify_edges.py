"""A receiver that limits its rate, and alerts that outlast a restart or belong to a neighbour."""

import json
import time
from datetime import datetime, timedelta, timezone

import pytest

from harness.alertmanager import Alertmanager


@pytest.fixture
def alertmanager(processes, new_folder):
    return Alertmanager(processes, new_folder("alertmanager"))


def test_the_halt_reaches_a_receiver_that_takes_one_post_a_second(
    relight, write_plan, hosts, stand_in
):
    taken, too_soon, welcome_at = [], [], [0]

    def receive(request):
        news = json.loads(request.body)["event"]
        if news == "halted" and not welcome_at[0]:
            welcome_at[0] = time.monotonic() + 1.5
            return 429, "rate_limited", {"Retry-After": 2}
        (too_soon if time.monotonic() < welcome_at[0] else taken).append(news)
        return "ok"

    hosts.cold.add("h1")
    notify = {"webhook": stand_in({"/hook": receive}).url + "/hook"}
    plan = write_plan(hosts.plan(notify=notify, warmup={"timeout": "300ms"}))
    relight("restart", plan, "--yes").expect(3)
    assert (taken, too_soon) == (["started", "host_failed", "halted"], [])


def test_the_end_gets_three_tries(relight, write_plan, hosts, stand_in):
    receiver = stand_in({"/hook": (503, "busy")})
    notify = {"webhook": {"url": f"{receiver.url}/hook", "events": ["ended"]}}
    run = relight("restart", write_plan(hosts.plan(notify=notify)), "--yes").expect(0)
    assert len(receiver.requests) == 3 and "did not deliver" in run.stdout


def test_a_done_hosts_silence_runs_on_past_a_resume_and_a_failed_hosts_does_not(
    relight, write_plan, hosts, alertmanager
):
    alertmanager.call("alerts", [{"labels": {"instance": name}} for name in hosts.names])
    hosts.cold.add("h2")
    notify = {"alertmanager": alertmanager.url}
    plan = write_plan(hosts.plan(notify=notify, warmup={"timeout": "2s"}))
    relight("restart", plan, "--yes").expect(3)
    relight("abort", plan)
    assert alertmanager.silenced_instances() == ["h1"]
    (silence,) = alertmanager.active()
    end = datetime.fromisoformat(silence["endsAt"].replace("Z", "+00:00"))
    assert timedelta(minutes=3) < end - datetime.now(timezone.utc) <= timedelta(minutes=5)


def test_a_host_does_not_silence_its_neighbour_at_the_same_address(
    relight, write_plan, hosts, alertmanager, tmp_path
):
    instances = [f"127.0.0.1:{port}" for port in (81, 810, 82, 9100)]
    alertmanager.call("alerts", [{"labels": {"instance": name}} for name in instances])
    (tmp_path / "hosts.csv").write_text("name,address,port\nh1,127.0.0.1,81\nh2,127.0.0.1,82\n")
    plan = hosts.plan(hosts={"file": "hosts.csv"}, notify={"alertmanager": alertmanager.url})
    run = hosts.start_held(relight, "restart", write_plan(plan), name="h1")
    run.wait_until(alertmanager.active, "a silence")
    assert alertmanager.silenced_instances() == ["127.0.0.1:81"]


@pytest.mark.parametrize("keys", [{}, {"match": {"instance": "{{name}}"}}])
def test_a_process_is_silenced_under_all_its_names(relight, write_plan, hosts, alertmanager, keys):
    alertmanager.call("alerts", [{"labels": {"instance": name}} for name in ("a.1", "ax1", "h1")])
    entries = [
        {"name": name, "address": "127.0.0.1", "labels": {"id": process}}
        for name, process in [("h1", "h1"), ("a.1", "h1"), ("h2", "h2")]
    ]
    plan = hosts.plan(
        hosts={"list": entries},
        restart={"http": hosts.server.url + "/restart?host={{id}}"},
        notify={"alertmanager": {"url": alertmanager.url, **keys}},
    )
    run = hosts.start_held(relight, "restart", write_plan(plan), name="h1")
    run.wait_until(alertmanager.active, "a silence")
    assert sorted(alertmanager.silenced_instances()) == ["a.1", "h1"]
