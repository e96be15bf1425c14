"""Rolling out a version: skip_if, and probes that are only for the new process."""

import pytest

from harness.looking import page
from harness.plans import plan_for

IS_NEW = page("/version", equals="2.4.0")
PROBES = [page("/work"), {**IS_NEW, "name": "build", "when": "after_restart"}]


@pytest.fixture
def old_hosts(stand_in):
    """Three hosts that have the new version once they have restarted."""
    hosts = [stand_in() for _ in range(3)]
    for host in hosts:
        host.routes["/version"] = lambda request: "2.4.0" if request.server.restarts else "2.3.9"
    return hosts


def rollout(hosts, **keys):
    return plan_for([host.port for host in hosts], probes=PROBES, **keys)


def restarts(hosts):
    return [host.restarts for host in hosts]


def test_the_old_version_is_not_broken(relight, write_plan, old_hosts):
    plan = write_plan(rollout(old_hosts))
    relight("diagnose", plan).expect(0)
    relight("check", plan, "--live").expect(0)
    relight("recover", plan, "--yes").expect(0)
    assert restarts(old_hosts) == [0, 0, 0]
    relight("restart", plan, "--yes").expect(0)
    assert restarts(old_hosts) == [1, 1, 1]


@pytest.mark.parametrize("identity", [page("/status", json="/boot"), "none"])
def test_a_new_process_of_the_old_version_fails(relight, write_plan, old_hosts, identity):
    old_hosts[0].routes["/version"] = "2.3.9"
    plan = write_plan(rollout(old_hosts, identity=identity, warmup={"timeout": "1s"}))
    run = relight("restart", plan, "--yes").expect(3)
    assert "probe build" in run.stdout + run.stderr
    relight("resume", plan, "--yes", "--retry-failed").expect(3)
    assert restarts(old_hosts)[1:] == [0, 0]


def test_restart_passes_over_what_has_the_version(relight, write_plan, old_hosts):
    old_hosts[0].routes["/version"] = "2.4.0"
    plan = write_plan(rollout(old_hosts, skip_if=IS_NEW))
    assert "skip_if holds: s1" in relight("restart", plan, "--dry-run").expect(0).stderr
    for _ in range(2):
        relight("restart", plan, "--yes").expect(0)
        assert restarts(old_hosts) == [0, 1, 1]
    relight("restart", plan, "--dry-run").expect(0)


def test_a_host_that_does_not_answer_skip_if_is_restarted(relight, write_plan, stand_in):
    hosts = [stand_in({"/version": ""}), stand_in()]
    plan = write_plan(plan_for([host.port for host in hosts], skip_if=IS_NEW))
    assert "skip_if is unknown" in relight("restart", plan, "--yes").expect(0).stderr
    assert restarts(hosts) == [1, 1]


def test_a_broken_host_is_not_passed_over_in_silence(relight, write_plan, old_hosts):
    old_hosts[0].routes.update({"/version": "2.4.0", "/work": (500, "no")})
    run = relight("restart", write_plan(rollout(old_hosts, skip_if=IS_NEW)), "--dry-run")
    assert "not passing their probes (see `relight diagnose`): s1" in run.stderr


def test_some_probe_must_hold_for_the_old_process_too(relight, write_plan):
    plan = write_plan(plan_for([1, 2], probes=PROBES[1:]))
    assert "every probe is for after a restart" in relight("check", plan).expect(2).stderr
