"""Hooks, and calls that are made once for many hosts."""

import pytest

from harness.gated_fleet import GatedFleet, named
from harness.relight import journal_records
from harness.stand_in import hung


@pytest.fixture
def hosts(stand_in):
    return GatedFleet(stand_in, size=2)


def test_each_hook_is_called_at_its_point(relight, hosts, write_plan):
    words = {
        "before_run": "begin {{mode}} by {{operator}}",
        "before_cell": "enter {{cell}}",
        "before_host": "before {{name}}",
        "after_host": "after {{name}}",
        "after_cell": "leave {{cell}}",
        "after_run": "end",
    }
    plan = write_plan(hosts.plan(hooks={at: hosts.hook(text) for at, text in words.items()}))
    relight("restart", plan, "--yes", "--operator", "ops", "--hosts", "h1").expect(0)
    assert hosts.calls == [
        "begin restart by ops",
        "enter default",
        "before h1",
        "after h1",
        "leave default",
        "end",
    ]


@pytest.mark.parametrize(
    "effect, status, restarted",
    [("warn", 0, {"h1", "h2"}), ("fail", 1, {"h1"}), ("halt", 3, {"h1"})],
)
def test_a_failed_hook_has_its_stated_effect(relight, hosts, write_plan, effect, status, restarted):
    hosts.refusing.add("before h2")
    hooks = {"before_host": hosts.hook("before {{name}}", on_failure=effect)}
    plan = write_plan(hosts.plan(hooks=hooks, pace={"max_failures": 1}))
    assert "before_host" in relight("restart", plan, "--yes").expect(status).stdout
    assert set(hosts.restarts) == restarted


def test_a_hook_that_hangs_times_out_and_is_tried_again_on_resume(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(hooks={"before_run": hosts.hook("go", timeout="1s")}))
    working, hosts.server.routes["/hook"] = hosts.server.routes["/hook"], hung
    relight("restart", plan, "--yes").expect(3)
    assert not hosts.restarts
    hosts.server.routes["/hook"] = working
    relight("resume", plan).expect(0)
    assert hosts.calls == ["go"] and hosts.each_restarted_once()


def test_hosts_that_come_together_share_one_call(relight, stand_in, write_plan):
    hosts = GatedFleet(stand_in, size=12)
    hosts.stopped.update(hosts.names)
    restart = {"http": f"{hosts.server.url}/restart?host={{{{hosts}}}}"}
    plan = write_plan(hosts.plan(restart=restart, pace={"batch": 12, "rate": "10000/s"}))
    relight("recover", plan, "--yes").expect(0)
    assert hosts.each_restarted_once()
    assert len(hosts.server.hits("/restart")) < len(hosts.names)


def test_hosts_whose_headers_differ_do_not_share_a_call(relight, stand_in, write_plan):
    hosts = GatedFleet(stand_in, size=12)
    hosts.stopped.update(hosts.names)
    racks = {name: f"r{index % 2}" for index, name in enumerate(hosts.names)}
    listed = [{"name": name, "labels": {"rack": rack}} for name, rack in racks.items()]
    url = f"{hosts.server.url}/restart?host={{{{hosts}}}}"
    restart = {"http": {"url": url, "headers": {"X-Rack": "{{rack}}"}}}
    pace = {"batch": 12, "rate": "10000/s"}
    plan = write_plan(hosts.plan(hosts={"list": listed}, restart=restart, pace=pace))
    relight("recover", plan, "--yes").expect(0)
    calls = hosts.server.hits("/restart")
    assert len(calls) < len(hosts.names)
    assert all(racks[name] == call.headers["X-Rack"] for call in calls for name in named(call))


@pytest.mark.parametrize("status", [0, 7])
def test_the_output_of_host_failed_is_journaled(relight, hosts, write_plan, status):
    hosts.cold.add("h1")
    script = f"seq 9999; echo rolled {{{{name}}}} back; echo with $T >&2; exit {status}"
    hooks = {"host_failed": {"command": ["sh", "-c", script, "{{env.T}}"]}}
    plan = write_plan(hosts.plan(hooks=hooks, warmup={"timeout": "300ms"}))
    relight("restart", plan, "--yes", env={"T": "hunter2"}).expect(3)
    records = journal_records(relight.state_dir)
    (ran,) = [it for it in records if it["event"] == "outcome" and it.get("hook") == "host_failed"]
    assert ran["reason"].endswith("9999\nrolled h1 back\nwith {{env.T}}")
    assert len(ran["reason"]) < 2200 and ran["reason"].startswith("exit 7" if status else "...")
