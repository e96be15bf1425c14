"""Several accounts on one machine: with a state folder that they share, and each with its own."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from harness import require_program
from harness.programs import unavailable
from harness.relight import Run, journal_records, write_plan

NIGHT, DAY, OUTSIDER, OPS = range(2_900_001, 2_900_005)
ROOT = 0


class Machine:
    """A folder that every account can reach, with a plan whose name no other test uses."""

    def __init__(self, relight, processes, hosts, folder):
        folder.chmod(0o755)
        self.folder, self.name, self.state = folder, folder.name, folder / "state"
        self._program = shutil.copy(relight.path, folder)
        self._processes, self._hosts = processes, hosts
        self.write_plan()

    def write_plan(self, **keys):
        self.plan = write_plan(self.folder / "plan.yaml", self._hosts.plan(name=self.name, **keys))
        self.plan.chmod(0o644)

    def share_state(self, mode):
        self.state.mkdir()
        os.chown(self.state, ROOT, OPS)
        self.state.chmod(mode)
        self.write_plan(state_dir="state")

    def home(self, account):
        home = self.folder / str(account)
        home.mkdir(0o700, exist_ok=True)
        os.chown(home, account, account)
        return home

    def words(self, command, *rest):
        return [self._program, command, self.plan, *rest]

    def start(self, account, command, *rest):
        groups = "--clear-groups" if account == OUTSIDER else f"--groups={OPS}"
        switch = [require_program("setpriv"), f"--reuid={account}", f"--regid={account}", groups]
        words, env = [*switch, *self.words(command, *rest)], {"HOME": str(self.home(account))}
        return self._processes.start(words, Run, env=env, cwd=self.folder, umask=0o077)


@pytest.fixture
def machine(relight, processes, hosts):
    if os.geteuid() != 0:
        unavailable("only root can act as other accounts")
    with tempfile.TemporaryDirectory(prefix="accounts-") as folder:
        machine = Machine(relight, processes, hosts, Path(folder))
        yield machine
    for left in Path("/var/tmp").glob(f"relight.{machine.name}[.@]*"):
        left.unlink()


@pytest.fixture
def unshared(machine):
    if Path("/var/lib/relight").exists():
        pytest.skip("/var/lib/relight is every account's state folder here")
    return machine.start


@pytest.mark.parametrize("mode", [0o2770, 0o775, 0o777], ids=oct)
def test_the_day_shift_steers_and_resumes_the_night_shifts_run(machine, hosts, mode):
    machine.share_state(mode)
    start = machine.start
    hosts.hold("h2")
    night = start(NIGHT, "restart", "--yes")
    hosts.wait_for_restart("h2")
    assert str(NIGHT) in start(DAY, "restart", "--yes").expect(4).stderr
    start(OUTSIDER, "abort").expect(2)
    start(DAY, "note", "mine now").expect(0)
    night.kill()
    hosts.release("h2")
    start(DAY, "resume").expect(0)
    (note,) = [record for record in journal_records(machine.state) if record["event"] == "act"]
    assert str(DAY) in note["who"] and hosts.each_restarted_once()
    start(NIGHT, "retire", "--yes", "--hosts", "h4").expect(0)
    start(DAY, "retire", "--yes", "--hosts", "h4", "--undo").expect(0)


def test_in_a_folder_that_is_open_to_all_an_outsider_neither_reads_nor_steers(machine, hosts):
    machine.share_state(0o1777)
    machine.start(ROOT, "retire", "--yes", "--hosts", "h4").expect(0)
    hosts.hold("h2")
    run = machine.start(ROOT, "restart", "--yes")
    hosts.wait_for_restart("h2")
    for command in ("pause", "status", "report"):
        assert "denied" in machine.start(OUTSIDER, command).expect(2).stderr
    assert not [path for path in machine.state.rglob("*") if path.stat().st_mode & stat.S_IRWXO]
    machine.start(DAY, "status").expect(0)
    hosts.release("h2")
    run.expect(0)


@pytest.mark.parametrize("mode", [0o1777, 0o3777], ids=oct)
def test_an_outsiders_records_are_not_believed(machine, hosts, mode):
    machine.share_state(mode)
    machine.start(OUTSIDER, "retire", "--yes", "--hosts", "h4").expect(0)
    assert str(OUTSIDER) in machine.start(ROOT, "restart", "--yes").expect(2).stderr
    assert not hosts.restarts


def test_accounts_with_their_own_folders_take_turns(unshared, machine, hosts):
    hosts.hold("h2")
    night = unshared(NIGHT, "restart", "--yes")
    hosts.wait_for_restart("h2")
    assert f"locked by uid {NIGHT}" in unshared(DAY, "restart", "--yes").expect(4).stderr
    night.kill()
    hosts.release("h2")
    assert str(NIGHT) in unshared(DAY, "restart", "--yes").expect(5).stderr
    assert "not finished" in unshared(DAY, "status").expect(0).stderr
    assert "not finished" in unshared(DAY, "restart", "--dry-run").expect(0).stderr
    theirs = machine.home(NIGHT) / ".local/state/relight"
    unshared(ROOT, "resume", "--state-dir", theirs).expect(0)
    assert hosts.each_restarted_once()
    assert not unshared(DAY, "status").expect(0).stderr


def test_a_sites_unfinished_run_keeps_others_out_between_its_fleets(unshared, machine, hosts):
    fleet = machine.plan
    keys = {"name": f"{machine.name}.site", "fleets": [{"plan": fleet.name}]}
    machine.plan = site = write_plan(machine.folder / "site.yaml", keys)
    site.chmod(0o644)
    hosts.hold("h2")
    night = unshared(NIGHT, "restart", "--yes")
    hosts.wait_for_restart("h2")
    unshared(DAY, "restart", "--yes").expect(4)
    night.kill()
    hosts.release("h2")
    machine.plan = fleet
    unshared(NIGHT, "resume").expect(0)
    machine.plan = site
    assert str(NIGHT) in unshared(DAY, "restart", "--yes").expect(5).stderr
    unshared(NIGHT, "resume").expect(0)
    assert hosts.each_restarted_once() and not unshared(DAY, "status").expect(0).stderr


def test_a_host_that_another_account_retired_is_left_alone(unshared, hosts):
    unshared(NIGHT, "retire", "--yes", "--hosts", "h4").expect(0)
    assert "h4" in unshared(DAY, "recover", "--yes").expect(0).stderr
    unshared(DAY, "restart", "--yes", "--hosts", "h4").expect(2)
    assert hosts.stopped == {"h4"} and not hosts.restarts
    unshared(NIGHT, "retire", "--yes", "--hosts", "h4", "--undo").expect(0)
    unshared(DAY, "restart", "--yes", "--hosts", "h4").expect(0)


def test_the_machines_lock_is_lent_with_the_fleets(unshared, machine, hosts):
    hosts.hold("h2")
    night = unshared(NIGHT, "lock", "--", *machine.words("restart", "--yes"))
    hosts.wait_for_restart("h2")
    unshared(DAY, "lock", "--", "/bin/true").expect(4)
    hosts.release("h2")
    night.expect(0)
    unshared(DAY, "lock", "--", "/bin/true").expect(0)


def test_an_account_is_told_of_the_hosts_that_another_holds_out(unshared, machine, hosts):
    hosts.cold.add("h1")
    machine.write_plan(
        balancer={"calls": {"drain": hosts.hook("out"), "enable": hosts.hook("in")}},
        drain={"wait": "10ms", "quiet": "10ms"},
        warmup={"timeout": "300ms"},
    )
    unshared(NIGHT, "restart", "--yes").expect(3)
    unshared(NIGHT, "abort").wait()
    told = unshared(DAY, "status").expect(0).stderr
    assert "keeps out of service h1" in told and "not finished" not in told
