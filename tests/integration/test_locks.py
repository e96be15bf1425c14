"""One controller a fleet: the file lock, the lease in etcd, and taking over."""

import os
import signal
import stat

import pytest

from harness import require_program, wait_until
from harness.relight import journal_path


@pytest.fixture
def leased_plan(hosts, write_plan):
    def write(cluster, ttl, longest_call="5m"):
        restart = {**hosts.call("restart"), "timeout": longest_call}
        lock = {"etcd": {"endpoints": cluster.endpoints}, "ttl": ttl}
        return write_plan(hosts.plan(restart=restart, lock=lock))

    return write


@pytest.fixture
def elsewhere(tmp_path):
    """Flags that make a command stand for one on another machine."""
    return ["--state-dir", tmp_path / "elsewhere"]


def test_the_lock_names_its_holder_and_is_checked_first(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan, "--operator", "ops", "--reason", "new limits")
    refusal = relight("recover", plan, "--yes").expect(4).stderr
    assert all(part in refusal for part in ("ops", f"pid {run.pid}", "restart", "new limits"))
    relight("lock", plan, "--", "true").expect(4)
    waiting = relight.start("lock", plan, "--wait", "1m", "--", "sh", "-c", "exit 7")
    hosts.release("h2")
    waiting.expect(7)
    assert hosts.each_restarted_once()


def test_flock_shares_the_lock_both_ways(relight, processes, hosts, plan):
    flock = [require_program("flock"), "--nonblock", relight.state_dir / "test.lock"]
    run = hosts.start_held(relight, "restart", plan)
    assert processes.run([*flock, "true"]).returncode == 1
    run.kill()
    watchdog = processes.start([*flock, "sh", "-c", "echo held; sleep 600"])
    watchdog.wait_until(lambda: watchdog.stdout, "it has the lock")
    assert f"pid {run.pid}" not in relight("resume", plan).expect(4).stderr


def test_a_daemon_that_is_left_behind_does_not_keep_the_lock(relight, hosts, write_plan):
    daemon = ["sh", "-c", "sleep 20 >/dev/null 2>&1 &"]
    plan = write_plan(hosts.plan(hooks={"before_run": {"command": daemon}}))
    relight("lock", plan, "--", *daemon).expect(0)
    run = hosts.start_held(relight, "restart", plan)
    run.send_signal(signal.SIGKILL)
    run.wait()
    relight("lock", plan, "--", "true").expect(0)


def test_one_relight_inside_inherits_the_lock(relight, hosts, plan, tmp_path):
    hosts.hold("h2")
    script = 'echo "$RELIGHT_LOCK" >token; exec "$0" restart "$1" --yes'
    deploy = relight.start("lock", plan, "--", "sh", "-c", script, relight.path, plan)
    deploy.wait_until(lambda: hosts.restarts["h2"], "h2 restarts")
    token = (tmp_path / "token").read_text().strip()
    relight("restart", plan, "--yes", env={"RELIGHT_LOCK": token}).expect(4)
    hosts.release("h2")
    deploy.expect(0)
    relight("lock", plan, "--", "no-such-program").expect(127)


def test_the_command_gets_the_limit_on_open_files_that_relight_got(relight, processes, plan):
    lock = [relight.path, "lock", plan, "--state-dir", relight.state_dir]
    limited = [require_program("prlimit"), "--nofile=300:", *lock]
    assert processes.run([*limited, "--", "sh", "-c", "ulimit -n"]).stdout == "300\n"


def test_the_state_folder_is_no_mirror_under_another_name(relight, hosts, plan, tmp_path):
    hosts.start_held(relight, "restart", plan).kill()
    (tmp_path / "alias").symlink_to(relight.state_dir)
    refusal = relight("resume", plan, "--set", "journal.mirror=alias").expect(2)
    assert "the state folder itself" in refusal.stderr


def test_a_run_whose_lock_file_was_replaced_stops(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    run.send_signal(signal.SIGSTOP)
    for name in ("test.lock", "test.controller"):
        (relight.state_dir / name).unlink()
    other = relight.start("lock", plan, "--", "sh", "-c", "echo held; sleep 600")
    other.wait_until(lambda: other.stdout, "it has the lock")
    run.send_signal(signal.SIGCONT)
    hosts.release("h2")
    assert "locked by" in run.expect(3).summary["reason"]
    assert "h3" not in hosts.restarts


@pytest.mark.parametrize("folder_mode, umask", [(0o2770, 0o077), (0o755, 0)])
def test_state_is_open_to_those_who_may_write_there(relight, hosts, plan, folder_mode, umask):
    relight.state_dir.mkdir()
    relight.state_dir.chmod(folder_mode)
    relight("retire", plan, "--yes", "--hosts", "h4", umask=umask).expect(0)
    hosts.start_held(relight, "restart", plan, umask=umask)
    writers = stat.S_IWGRP | stat.S_IWOTH
    modes = {path.name: path.stat().st_mode & writers for path in relight.state_dir.rglob("*")}
    assert "test.sock" in modes and set(modes.values()) == {folder_mode & writers}, modes


@pytest.mark.parametrize("source", ["journal", "mirror"])
def test_a_frozen_controller_sees_that_its_journal_was_taken(
    relight, hosts, write_plan, elsewhere, tmp_path, source
):
    restart = {**hosts.call("restart"), "timeout": "5s"}
    mirror = {"journal": {"mirror": "mirror"}} if source == "mirror" else {}
    (tmp_path / "mirror").mkdir()
    plan = write_plan(hosts.plan(restart=restart, **mirror))
    frozen = hosts.start_held(relight, "restart", plan)
    frozen.send_signal(signal.SIGSTOP)
    hosts.release("h2")
    journal = journal_path(tmp_path / "mirror" if mirror else relight.state_dir)
    relight("resume", plan, "--take-over", journal, "--waive", "wrok", *elsewhere).expect(2)
    relight("resume", plan, "--take-over", journal, *elsewhere).expect(0)
    frozen.send_signal(signal.SIGCONT)
    assert "taken over" in frozen.expect(3).summary["reason"]
    assert relight("resume", plan).returncode in (4, 5)
    assert hosts.each_restarted_once()


def test_a_frozen_controller_that_lost_its_lease_changes_nothing(
    relight, hosts, etcd, leased_plan, elsewhere
):
    cluster = etcd(size=3)
    plan = leased_plan(cluster, "4s", longest_call="5s")
    frozen = hosts.start_held(relight, "restart", plan)
    frozen.send_signal(signal.SIGSTOP)
    hosts.release("h2")
    wait_until(lambda: not cluster.items("/relight/test/lock"), "the lease runs out")
    assert "--take-over etcd" in relight("restart", plan, "--yes", *elsewhere).expect(5).stderr
    relight("resume", plan, *elsewhere).expect(5)
    successor = hosts.start_held(
        relight, "resume", plan, "--take-over", "etcd", *elsewhere, name="h3"
    )
    frozen.send_signal(signal.SIGCONT)
    assert "lease" in frozen.expect(3).summary["reason"]
    hosts.release("h3")
    successor.expect(0)
    stored = "".join(cluster.items("/relight/test/journal/").values())
    assert stored == journal_path(elsewhere[1]).read_text()
    assert "ended as done" in relight("resume", plan).expect(2).stderr
    assert hosts.each_restarted_once()


def test_losing_the_leader_does_not_end_a_run(relight, hosts, etcd, leased_plan, elsewhere):
    cluster = etcd(size=3)
    statuses = []
    for cluster.endpoint in cluster.endpoints:
        statuses.append(cluster.call("maintenance/status", {}))
    leader = [status["header"]["member_id"] for status in statuses].index(statuses[0]["leader"])
    cluster.endpoints.insert(0, cluster.endpoints.pop(leader))
    plan = leased_plan(cluster, "20s")
    run = hosts.start_held(relight, "restart", plan)
    relight("restart", plan, "--yes", *elsewhere).expect(4)
    cluster.members[leader].kill()
    hosts.release("h2")
    run.expect(0)
    assert hosts.each_restarted_once()


def test_with_etcd_down_a_run_stops_and_goes_on_only_when_told(relight, hosts, etcd, leased_plan):
    cluster = etcd()
    plan = leased_plan(cluster, "4s")
    run = hosts.start_held(relight, "restart", plan)
    cluster.members[0].kill()
    hosts.release("h2")
    assert "lease" in run.expect(3).summary["reason"]
    assert "--without-lease" in relight("resume", plan).expect(2).stderr
    relight("resume", plan, "--without-lease").expect(2)
    assert "h3" not in hosts.restarts
    relight("resume", plan, "--without-lease", "--reason", "etcd is out too").expect(0)
    assert "without the lease: etcd is out too" in journal_path(relight.state_dir).read_text()
    assert hosts.each_restarted_once()


def test_a_full_etcd_stops_the_run_with_its_own_words(relight, hosts, etcd, leased_plan):
    cluster = etcd()
    plan = leased_plan(cluster, "30s")
    run = hosts.start_held(relight, "restart", plan)
    member = cluster.put("/any")["header"]["member_id"]
    cluster.call(
        "maintenance/alarm", {"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": member}
    )
    hosts.release("h2")
    assert "space exceeded" in run.expect(3).summary["reason"]
    assert "alarm disarm" in relight("resume", plan).expect(2).stderr
    assert "h3" not in hosts.restarts


def test_machines_share_the_lease_and_what_is_retired(relight, hosts, etcd, leased_plan, elsewhere):
    plan = leased_plan(etcd(), "10m")
    inside = [relight.path, "retire", plan, "--yes", "--hosts", "h4"]
    relight("lock", plan, "--", *inside).expect(0)
    killed = hosts.start_held(relight, "restart", plan, *elsewhere)
    os.kill(killed.pid, signal.SIGKILL)
    killed.wait()
    relight("lock", plan, "--", "true").expect(4)
    relight("resume", plan, *elsewhere).expect(0)  # Its own dead lease is not waited out.
    assert hosts.restarts == {"h1": 1, "h2": 1, "h3": 1}


def test_a_journal_of_many_pieces_comes_out_of_etcd_whole(
    relight, hosts, etcd, leased_plan, elsewhere
):
    cluster = etcd()
    plan = leased_plan(cluster, "1m")
    padding = [f"--set=vars.padding{number}={'x' * 50_000}" for number in range(8)]
    run = hosts.start_held(relight, "restart", plan, *padding)
    for number in range(70):
        relight("note", plan, f"note {number}").expect(0)
    hosts.release("h2")
    run.expect(0)
    assert len(cluster.items("/relight/test/journal/")) > 70
    relight("resume", plan, *elsewhere).expect(2)
    assert journal_path(elsewhere[1]).read_text() == journal_path(relight.state_dir).read_text()
