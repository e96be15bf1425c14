"""Pressure: a reading of something shared steers the pace, and a run does not go on blind."""

import pytest

from harness.prometheus import Prometheus

BUSY = "sum(threads_running)"


@pytest.fixture
def watch(processes, tmp_path, stand_in):
    """watch(value) starts a Prometheus that has scraped it, and returns that and the plan's key."""

    def start(value):
        database = stand_in({"/metrics": f"threads_running {value}\n"})
        prometheus = Prometheus(processes, tmp_path, database)
        prometheus.wait_for(BUSY)
        return prometheus, [{"name": "db", "promql": BUSY, "server": prometheus.url, "limit": 200}]

    return start


def test_a_pressure_at_its_limit_holds_the_starts_and_is_named(relight, write_plan, hosts, watch):
    _, pressure = watch(195)
    plan = write_plan(hosts.plan(pressure=pressure))
    run = relight.start("restart", plan, "--yes")
    said = "held, since pressure db is at 195, and its limit is 200"
    run.wait_until(lambda: said in run.stdout + run.stderr, "the run says why it waits")
    assert not hosts.restarts


def test_a_pressure_that_goes_unknown_is_said_and_halts_the_run_at_the_stall(
    relight, write_plan, hosts, watch
):
    prometheus, pressure = watch(10)
    plan = write_plan(hosts.plan(pressure=pressure, pace={"rate": "1/h", "stall": "5s"}))
    run = relight.start("restart", plan, "--yes", "--json")
    hosts.wait_for_restart("h1")
    prometheus.process.stop()
    run.expect(3)
    assert "pressure db is unknown, so the pace stays as it is" in run.stdout
    assert "pressure db is unknown after 5s" in run.summary["reason"], run
    assert list(hosts.restarts) == ["h1"]

    relight.run("resume", plan, "--yes", "--waive", "db", "--set", "pace.rate=100/s").expect(0)
    assert hosts.each_restarted_once()


def test_a_resumed_run_does_not_take_a_pressure_that_it_cannot_read_to_have_eased(
    relight, write_plan, hosts, watch
):
    prometheus, pressure = watch(400)
    plan = write_plan(hosts.plan(pressure=pressure, pace={"stall": "2s"}))
    relight.run("restart", plan, "--yes").expect(3)
    prometheus.process.stop()
    run = relight.run("resume", plan, "--yes", "--json").expect(3)
    assert "pressure db is unknown" in run.summary["reason"], run
    assert not hosts.restarts
