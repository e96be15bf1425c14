"""Rolls and recoveries of real etcd under a writing client, judged by members and client."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness.etcd_members import EtcdMembers, Writer


@pytest.fixture
def members(processes, cleanup, stand_in):
    folder = tempfile.TemporaryDirectory(prefix="etcd-", ignore_cleanup_errors=True)
    started = EtcdMembers(processes, Path(cleanup.enter_context(folder)), stand_in)
    return cleanup.enter_context(closing(started))


def test_a_roll_ends_with_the_leader_which_hands_over(relight, write_plan, members):
    leader, term = members.leader(), members.term()
    with Writer(members) as writer:
        relight("restart", write_plan(members.plan()), "--yes").expect(0)
    assert sorted(stop.name for stop in members.stops) == list(members.addresses)
    assert members.stops[-1].name == leader
    assert {(stop.was_leader, stop.others_running) for stop in members.stops} == {(False, 4)}
    assert members.term() - term <= 2
    assert writer.lost() == set()


def test_a_lost_quorum_and_a_full_stop_are_recovered_by_starts_alone(relight, write_plan, members):
    plan = write_plan(members.plan())
    with Writer(members) as writer:
        for dead in ([members.leader(), *members.followers()[:2]], list(members.addresses)):
            members.starts.clear()
            members.kill(*dead)
            relight("recover", plan, "--yes").expect(0)
            assert sorted(members.starts) == sorted(dead)
            members.wait_for_health()
    assert members.stops == []
    assert writer.lost() == set()


def test_a_roll_that_is_killed_twice_keeps_its_promises(relight, write_plan, members):
    """In the second restart, and at the handover."""
    calls = {verb: members.plan()[verb] | {"timeout": "10s"} for verb in ("restart", "start")}
    plan, term = write_plan(members.plan(**calls)), members.term()
    with Writer(members) as writer:
        run = relight.start("restart", plan, "--yes")
        run.wait_until(lambda: len(members.stops) >= 2, "the second restart")
        run.kill()
        run = relight.start("resume", plan, "--yes", "--json")
        run.wait_for("intent", change="handover")
        run.kill()
        relight("resume", plan, "--yes").expect(0)
    assert sorted(stop.name for stop in members.stops) == list(members.addresses)
    assert {(stop.was_leader, stop.others_running) for stop in members.stops} == {(False, 4)}
    assert members.term() - term <= 2
    assert writer.lost() == set()
