"""What a run still knows after its controller is killed, judged by what the hosts then see."""

import json
import time
from datetime import datetime, timedelta

import pytest

from harness.gated_fleet import GatedFleet
from harness.load import Load
from harness.pools import Pool, servers
from harness.relight import journal_path, journal_records
from harness.waiting import wait_until

UNATTENDED = ["--yes", "--json", "--if-unfinished", "resume"]


@pytest.fixture
def hosts(stand_in):
    return GatedFleet(stand_in, 6)


@pytest.fixture
def two_cells(hosts, write_plan):
    """two_cells(**sections) writes a plan with h1 to h3 in cell a, and the rest in b."""
    cells = [{"name": "h[1-3]", "cell": "a"}, {"name": "h[4-6]", "cell": "b"}]
    return lambda **sections: write_plan(hosts.plan(hosts={"list": cells}, **sections))


def rewrite_journal(relight, records):
    journal_path(relight.state_dir).write_text(
        "".join(json.dumps(record) + "\n" for record in records)
    )


def journaled(relight, **fields):
    """The whole records so far that have these fields."""
    paths = relight.state_dir.glob("*.runs/*.jsonl")
    records = [json.loads(line) for path in paths for line in path.read_text().split("\n")[:-1]]
    return [record for record in records if fields.items() <= record.items()]


def wait_until_journaled(relight, **fields):
    wait_until(lambda: journaled(relight, **fields), f"the journal has {fields}")


@pytest.mark.parametrize("again", [["resume", "--json"], ["restart", *UNATTENDED]])
def test_an_abort_outlives_its_controller(relight, hosts, plan, again):
    run = hosts.start_held(relight, "restart", plan)
    abort = relight.start("abort", plan)
    wait_until_journaled(relight, act="abort")
    run.kill()
    abort.wait()
    assert relight(again[0], plan, *again[1:]).expect(6).summary["outcome"] == "aborted"
    assert hosts.restarts == {"h1": 1, "h2": 1}


def test_the_rest_between_cells_is_served(relight, hosts, two_cells):
    restarted_at = []
    hosts.server.on_restart(lambda: restarted_at.append(time.monotonic()))
    plan = two_cells(pace={"pause_after": ["3s"]})
    run = relight.start("restart", plan, "--yes")
    wait_until_journaled(relight, event="cell_ended")
    run.kill()
    relight("resume", plan).expect(0)
    assert restarted_at[3] - restarted_at[2] >= 3
    assert hosts.each_restarted_once()


def test_a_planned_pause_ends_only_when_someone_resumes(relight, hosts, two_cells):
    plan = two_cells(pace={"pause_after": ["a"]})
    run = relight.start("restart", plan, "--yes")
    wait_until_journaled(relight, act="pause")
    run.kill()
    runbook = relight.start("restart", plan, *UNATTENDED)
    runbook.wait_for("waiting", on="paused")
    assert relight("status", plan, "--json").events[0]["state"] == "paused"
    assert len(hosts.restarts) == 3
    relight("resume", plan).expect(0)
    runbook.expect(0)
    assert hosts.each_restarted_once()


def test_a_cell_that_ends_under_its_floor_still_stops_the_run(relight, hosts, two_cells):
    plan = two_cells(pace={"min_serving": 2, "stall": "3s"})
    hosts.start_held(relight, "restart", plan, "--exclude", "h[2-3]", name="h1").kill()
    hosts.stopped.update(["h2", "h3"])
    relight("resume", plan).expect(3)
    assert hosts.restarts == {"h1": 1}


def test_a_cells_closing_hook_runs_once(relight, hosts, two_cells):
    plan = two_cells(hooks={"after_cell": hosts.hook("after {{cell}}")})
    hosts.start_held(relight, "restart", plan, name="h4").kill()
    relight("resume", plan).expect(0)
    assert hosts.calls == ["after a", "after b"]


@pytest.mark.parametrize("command", ["restart", "recover"])
def test_a_canary_that_failed_just_before_the_kill_halts_the_run(relight, hosts, plan, command):
    if command == "recover":
        hosts.stopped.update(["h1", "h2"])
    hosts.cold.update(hosts.names)
    live = relight(command, plan, "--yes", "--json", "--set", "warmup.timeout=300ms").expect(3)
    restarts = hosts.restarts.copy()
    records = journal_records(relight.state_dir)
    last_failure = max(
        index for index, record in enumerate(records) if record.get("to") == "failed"
    )
    rewrite_journal(relight, records[: last_failure + 1])
    assert relight("resume", plan, "--json").expect(3).summary["reason"] == live.summary["reason"]
    assert hosts.restarts == restarts


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_host_gets_no_more_rounds_for_its_controllers_deaths(
    relight, hosts, write_plan, is_killed
):
    def die_once_admitted(request):
        moves = [record["to"] for record in journaled(relight, event="transition", host="h1")]
        if moves[-1:] == ["soaking"]:
            hosts.stopped.add("h1")
        return work(request)

    work = hosts.server.routes["/work"]
    hosts.server.routes["/work"] = die_once_admitted
    hosts.stopped.add("h1")
    plan = write_plan(hosts.plan(pace={"soak": "500ms", "canary": 0}))
    run = relight.start("recover", plan, "--yes", "--json")
    if is_killed:
        wait_until(lambda: hosts.restarts["h1"] >= 3, "its third round")
        run.kill()
        run = relight.start("resume", plan, "--json")
    assert run.wait().summary["failed"] == ["h1"]
    assert hosts.restarts == {"h1": 5}


def test_a_restart_under_way_is_sent_once_though_the_clock_steps_on(relight, hosts, plan):
    hosts.losing.add("h2")
    run = relight.start("restart", plan, "--yes", "--set", "restart.timeout=2m")
    run.wait_until(lambda: hosts.lost, "the call is under way")
    run.kill()
    records = journal_records(relight.state_dir)
    for record in records:
        earlier = datetime.fromisoformat(record["time"][:-1]) - timedelta(minutes=10)
        record["time"] = earlier.isoformat(timespec="milliseconds") + "Z"
    rewrite_journal(relight, records)

    resumed = relight.start("resume", plan, "--json")
    resumed.wait_until(lambda: hosts.lost > 1 or resumed.find("notice", host="h2"), "it decides")
    assert hosts.lost == 1
    hosts.restarts["h2"] += 1
    resumed.expect(0)
    assert hosts.each_restarted_once()


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_abort_closes_what_a_hook_opened(relight, hosts, two_cells, haproxy, is_killed):
    """The flag that before_cell sets turns clients away."""
    points = ["before_run", "before_cell", "after_cell", "after_run"]

    def serve(_):
        is_flagged = hosts.calls.count("before_cell") > hosts.calls.count("after_cell")
        return (423, "read-only") if is_flagged else "ok"

    hosts.server.routes["/load"] = serve
    pool = Pool("web", servers([hosts.server] * 6, options="", prefix="h"))
    proxy = haproxy(pool)
    plan = two_cells(
        hooks={point: hosts.hook(point) for point in points},
        balancer={"haproxy": {"sockets": [proxy.socket]}},
        drain={"quiet": "100ms"},
    )
    with Load(pool.url, clients=2) as load:
        run = hosts.start_held(relight, "restart", plan)
        wait_until(lambda: load.failures, "clients meet the flag")
        if is_killed:
            run.kill()
        abort = relight.start("abort", plan)
        wait_until_journaled(relight, act="abort")
        hosts.release("h2")
        abort.expect(0)
        run.wait()
        load.assert_failures_are_over()
    assert hosts.calls == points and set(load.failures) == {423}
