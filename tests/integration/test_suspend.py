"""Other automation is off while a run works, and on again however the run ends."""

import signal

import pytest

from harness.file_fleet import PLAN, FileFleet
from harness.gated_fleet import GatedFleet
from harness.relight import journal_records
from harness.waiting import wait_until


class Rebalancer:
    """A setting behind an HTTP API, which notes how it stood at each restart."""

    def __init__(self, hosts, state_dir):
        self.value = 'all "shards"'
        self.refused = set()
        self.journaled_first = []
        self.at_restarts = []
        self._state_dir = state_dir
        self.url = f"{hosts.server.url}/settings"
        hosts.server.routes["/settings"] = self._answer
        hosts.server.on_restart(lambda: self.at_restarts.append(self.value))

    def entry(self, **keys):
        return {
            "name": "rebalancing",
            "read": {"http": self.url, "json": "/rebalance"},
            "set": {"http": {"url": self.url, "method": "PUT", "body": "none"}},
            "restore": {"http": {"url": self.url, "method": "PUT", "body": "{{value}}"}},
            **keys,
        }

    def _answer(self, request):
        body = request.body.decode()
        call = "read" if request.command == "GET" else "set" if body == "none" else "restore"
        if call in self.refused:
            return 500, "no\n"
        if call == "set":
            noted = [it for it in journal_records(self._state_dir) if it["event"] == "suspension"]
            self.journaled_first.append(noted[-1]["value"])
        self.value = body or self.value
        return {"rebalance": self.value}


PRIOR = 'all "shards"'


@pytest.fixture
def hosts(stand_in):
    return GatedFleet(stand_in, size=2)


@pytest.fixture
def setting(hosts, relight):
    return Rebalancer(hosts, relight.state_dir)


@pytest.fixture
def plan(hosts, setting, write_plan):
    return write_plan(hosts.plan(suspend=[setting.entry()], warmup={"timeout": "30s"}))


def still_off(relight, plan):
    return relight("status", plan, "--json").expect(0).events[-1]["suspended"]


def test_it_is_journaled_then_off_for_every_restart_then_restored(relight, setting, plan):
    assert "suspend" in relight("restart", plan, "--dry-run").expect(0).stdout
    assert setting.journaled_first == []
    relight("restart", plan, "--yes").expect(0)
    assert setting.journaled_first == [PRIOR]
    assert setting.at_restarts == ["none", "none"]
    assert setting.value == PRIOR and still_off(relight, plan) == []


@pytest.fixture
def plan_around_hosts(hosts, setting, write_plan):
    return write_plan(hosts.plan(suspend=[setting.entry(around="host")], warmup={"timeout": "30s"}))


def test_around_a_host_it_is_on_again_between_hosts(relight, setting, plan_around_hosts):
    relight("restart", plan_around_hosts, "--yes").expect(0)
    assert setting.journaled_first == [PRIOR, PRIOR]
    assert (setting.at_restarts, setting.value) == (["none", "none"], PRIOR)


def test_no_host_follows_a_restore_that_failed(relight, hosts, setting, plan_around_hosts):
    setting.refused.add("restore")
    assert (
        "could not be restored" in relight("restart", plan_around_hosts, "--yes").expect(3).stdout
    )
    assert setting.at_restarts == ["none"]
    setting.refused.clear()
    relight("resume", plan_around_hosts).expect(0)
    assert (setting.at_restarts, setting.value) == (["none", "none"], PRIOR)


def test_a_run_with_nothing_to_do_or_of_another_kind_leaves_it(relight, hosts, setting, write_plan):
    relight("recover", write_plan(hosts.plan(suspend=[setting.entry()])), "--yes").expect(0)
    hosts.stopped.add("h1")
    plan = write_plan(hosts.plan(suspend=[setting.entry(during="restart")]))
    relight("recover", plan, "--yes").expect(0)
    assert setting.at_restarts == [PRIOR] and setting.journaled_first == []


@pytest.mark.parametrize("ending, status", [("halt", 3), ("abort", 6), ("interrupt", 130)])
def test_it_is_restored_however_the_run_ends(relight, hosts, setting, plan, ending, status):
    if ending == "halt":
        hosts.refusing.add("h1")
        run = relight.start("restart", plan, "--yes")
    else:
        run = hosts.start_held(relight, "restart", plan, name="h1")
        if ending == "abort":
            relight.start("abort", plan)
        else:
            run.send_signal(signal.SIGINT)
        run.wait_for("act", act=ending)
        hosts.release("h1")
    run.expect(status)
    assert setting.journaled_first == [PRIOR] and setting.value == PRIOR


@pytest.mark.parametrize("command", ["resume", "abort"])
def test_after_a_crash_status_names_it_until_it_is_restored(relight, hosts, setting, plan, command):
    run = hosts.start_held(relight, "restart", plan, name="h1")
    run.send_signal(signal.SIGKILL)
    run.wait()
    hosts.release("h1")
    assert still_off(relight, plan) == [{"name": "rebalancing", "value": PRIOR}]
    assert "still off: rebalancing" in relight("status", plan).stdout
    relight(command, plan).expect(0)
    assert setting.value == PRIOR and still_off(relight, plan) == []
    assert set(setting.at_restarts) == {"none"}


@pytest.mark.parametrize("call", ["read", "set"])
def test_nothing_starts_unless_it_is_off_or_waived(relight, hosts, setting, plan, call):
    setting.refused.add(call)
    assert f"its {call} failed" in relight("restart", plan, "--yes").expect(3).stdout
    assert not hosts.restarts and still_off(relight, plan) == []
    relight("resume", plan, "--waive", "rebalancing").expect(0)
    assert setting.at_restarts == [PRIOR, PRIOR]


@pytest.mark.parametrize(
    "value, words",
    [("two\nlines", "restore could not send what it read"), ("Zq7hunter", "holds a credential")],
)
def test_a_value_that_could_not_be_restored_is_not_touched(
    relight, hosts, setting, write_plan, value, words
):
    setting.value = value
    restore = {"http": {"url": setting.url, "method": "PUT", "headers": {"X-Value": "{{value}}"}}}
    plan = write_plan(hosts.plan(suspend=[setting.entry(restore=restore)]))
    run = relight("restart", plan, "--yes", "--json", env={"DB_PASSWORD": "Zq7hunter"}).expect(3)
    assert words in run.summary["reason"] and setting.value == value and not hosts.restarts
    assert "Zq7hunter" not in run.stdout + str(journal_records(relight.state_dir))


def test_a_host_that_was_draining_at_a_crash_waits_for_the_set_too(relight, hosts, setting, plan):
    run = relight.start("restart", plan, "--yes", "--json", "--set", "drain.wait=1m")
    run.wait_for("transition", to="draining")
    run.wait_until(
        lambda: any(it.get("to") == "draining" for it in journal_records(relight.state_dir)),
        "that is on disk",
    )
    run.send_signal(signal.SIGKILL)
    run.wait()
    answer = hosts.server.routes["/settings"]

    def answer_late(request):
        seen = len(hosts.server.requests)
        if request.body == b"none":
            wait_until(lambda: len(hosts.server.requests) > seen + 20, "the run has looked again")
        return answer(request)

    hosts.server.routes["/settings"] = answer_late
    setting.refused.add("set")
    assert "its set failed" in relight("resume", plan, "--set", "drain.wait=0s").expect(3).stdout
    assert not hosts.restarts and setting.value == PRIOR


def test_one_that_refuses_every_change_is_not_said_to_be_off(relight, hosts, setting, write_plan):
    setting.refused.update(("set", "restore"))
    plan = write_plan(hosts.plan(suspend=[setting.entry(name="shard moves")]))
    assert "--waive 'shard moves'" in relight("restart", plan, "--yes").expect(3).stdout
    assert still_off(relight, plan) == []


def test_a_failed_restore_is_named_and_owed_until_it_is_made(relight, hosts, setting, plan):
    setting.refused.add("restore")
    run = relight("restart", plan, "--yes", "--json").expect(3)
    assert "rebalancing could not be restored" in run.summary["reason"]
    assert "rebalancing is still off" in relight("abort", plan).expect(1).stderr
    assert [it["name"] for it in still_off(relight, plan)] == ["rebalancing"]
    setting.refused.clear()
    relight("restart", plan, "--yes").expect(0)
    assert setting.value == PRIOR and still_off(relight, plan) == []


def test_an_abort_restores_it_even_with_the_balancer_gone(relight, processes, tmp_path, write_plan):
    FileFleet(processes, tmp_path)
    entry = "suspend: [{name: dog, set: {command: [touch, off]}, restore: {command: [rm, off]}}]\n"
    plan = write_plan(PLAN + entry)
    run = relight.start("restart", plan, "--yes", "--set", "pace.pause_after=canary")
    wait_until((tmp_path / "off").exists, "the watchdog is off")
    run.send_signal(signal.SIGKILL)
    run.wait()
    (tmp_path / "admin.sock").unlink()
    assert "nothing can be put back" in relight("abort", plan).expect(0).stdout
    assert not (tmp_path / "off").exists()


@pytest.mark.parametrize(
    "keys, words",
    [({"read": None}, "no read to give it"), ({"name": "work"}, "also named 'work'")],
)
def test_an_entry_that_cannot_work_is_refused(relight, hosts, setting, write_plan, keys, words):
    plan = write_plan(hosts.plan(suspend=[setting.entry(**keys)]))
    assert words in relight("check", plan).expect(2).stderr
