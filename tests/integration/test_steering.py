"""Steering a live run from another terminal, signals, and a terminal that goes away."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import time
from datetime import datetime

import pytest

from harness import wait_until
from harness.processes import is_running
from harness.relight import journal_path, journal_records
from harness.stand_in import hung


def acts(relight):
    return [record for record in journal_records(relight.state_dir) if record["event"] == "act"]


def test_a_paused_run_keeps_the_lock_and_resumes_in_place(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    relight("resume", plan).expect(4)
    relight("pause", plan, "--reason", "failover", "--operator", "night-shift").expect(0)
    assert acts(relight)[0]["reason"] == "failover"
    assert acts(relight)[0]["who"].startswith("night-shift (as ")
    hosts.release("h2")
    run.wait_for("transition", host="h2", to="done")
    relight("restart", plan, "--yes").expect(4)
    assert set(hosts.restarts) == {"h1", "h2"}
    relight("resume", plan).expect(0)
    run.expect(0)
    assert hosts.each_restarted_once()


def test_skip_note_waive_and_tune_are_checked_and_journaled(relight, hosts, plan, tmp_path):
    relight.state_dir = tmp_path / ("long-" * 30) / "state"
    run = hosts.start_held(relight, "restart", plan)
    for refused in (
        ["skip", plan, "--hosts", "h3,h9"],
        ["waive", plan, "wrok", "--for", "1m"],
        ["waive", plan, "work"],
        ["tune", plan, "pace.min_serving=0"],
        ["tune", plan, "pace.batch=0"],
        ["tune", plan, "restart.timeout=1s"],
    ):
        relight(*refused).expect(2)
    assert acts(relight) == []
    relight("skip", plan, "--hosts", "h4").expect(0)
    relight("waive", plan, "work", "--for", "1m").expect(0)
    relight("tune", plan, "pace.batch=2").expect(0)
    relight("note", plan, "shift \x1b[2J change").expect(0)
    subjects = [act["subject"] for act in acts(relight)]
    assert subjects == ["h4", "work", "pace.batch=2", "shift \x1b[2J change"]
    hosts.wait_for_restart("h3")  # In the second slot, while h2 still holds the first.
    hosts.release("h2")
    assert run.expect(0).summary["skipped"] == ["h4"]
    assert "h4" not in hosts.restarts
    relight("note", plan, "too late").expect(2)


def test_tune_lets_in_no_edit_of_the_plan(relight, hosts, plan, write_plan):
    run = hosts.start_held(relight, "restart", plan)
    write_plan(hosts.plan(pace={"max_failures": 3}))
    relight("tune", plan, "pace.soak=60ms").expect(0)
    hosts.refusing.add("h3")
    hosts.release("h2")
    run.expect(3)


def test_a_run_can_be_followed_and_steered_while_its_plan_is_half_edited(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan, "--state-dir", "kept")
    for draft in (
        "pace: {batch: [\nhooks:\n  name: other\nname: test  # ours\nstate_dir: kept\n",
        '{\n  "name": "test",\n  "state_dir": "kept",\n  "pace": {\n',
        "{name: test, state_dir: kept, pase: {}}",
    ):
        plan.write_text(draft)
        status = relight("status", plan, "--json", env={"RELIGHT_STATE_DIR": None}).expect(0)
        assert status.events[0]["state"] == "running" and "does not load" in status.stderr
    relight("status", plan).expect(2)  # No run is kept in that state folder.
    relight.state_dir = plan.parent / "kept"
    for command, *rest in (["pause"], ["tune", "batch=2"], ["resume"], ["report"]):
        relight(command, plan, *rest).expect(0)
    run.kill()
    assert "pase" in relight("resume", plan).expect(2).stderr
    plan.unlink()
    relight("runs", plan, "--set", "name=test").expect(0)


def test_garbage_and_silence_on_the_control_socket_harm_nothing(relight, hosts, plan, cleanup):
    run = hosts.start_held(relight, "restart", plan)
    folder = os.open(relight.state_dir, os.O_PATH)
    cleanup.callback(os.close, folder)
    for _ in range(40):
        peer = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        peer.connect(f"/proc/self/fd/{folder}/test.sock")
    peer.sendall(b"\x00\xff{]\n")
    assert json.loads(peer.recv(4096))["ok"] is False
    relight("note", plan, "still here").expect(0)
    hosts.release("h2")
    run.expect(0)


def test_abort_ends_a_live_run_and_frees_the_fleet(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    abort = relight.start("abort", plan)
    run.wait_for("act", act="abort")
    hosts.release("h2")
    abort.expect(0)
    assert run.expect(6).summary["untouched"] == ["h3", "h4"]
    relight("restart", plan, "--yes", "--hosts", "h4").expect(0)


def test_one_signal_finishes_the_host_in_flight(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    run.send_signal(signal.SIGTERM)
    run.wait_for("act", act="interrupt")
    hosts.release("h2")
    assert run.expect(130).summary["done"] == ["h1", "h2"]
    relight("resume", plan).expect(0)
    assert hosts.each_restarted_once()


def test_a_signal_while_an_old_run_is_closed_starts_no_new_one(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(hooks={"after_run": hosts.hook("thaw")}))
    hosts.start_held(relight, "restart", plan).kill()
    hosts.release("h2")
    hosts.hold("thaw")
    run = relight.start("restart", plan, "--yes", "--json", "--if-unfinished", "abort")
    run.wait_until(lambda: hosts.calls, "the old run's last hook")
    run.send_signal(signal.SIGTERM)
    run.wait_for("message")
    hosts.release("thaw")
    assert run.expect(130).summary["outcome"] == "aborted"
    assert hosts.restarts == {"h1": 1, "h2": 1}


def test_a_second_signal_exits_without_waiting(relight, hosts, write_plan, stand_in):
    plan = write_plan(hosts.plan(notify={"webhook": stand_in({"/": hung}).url}))
    run = hosts.start_held(relight, "restart", plan)
    run.send_signal(signal.SIGINT)
    run.wait_for("act", act="interrupt")
    run.send_signal(signal.SIGINT)
    assert run.expect(130).summary["outcome"] == "interrupted"
    relight("resume", plan, "--set", "notify=[]").expect(0)
    assert hosts.each_restarted_once()


def test_a_controller_that_stood_still_looks_again_and_goes_on(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    run.send_signal(signal.SIGSTOP)
    hosts.release("h2")
    time.sleep(3.5)  # The gap itself is what is tested.
    assert f"kill -CONT {run.pid}" in relight("status", plan).expect(0).stdout
    run.send_signal(signal.SIGCONT)
    assert any("frozen" in notice["reason"] for notice in run.expect(0).find("notice"))
    assert hosts.each_restarted_once()


def test_a_run_outlives_a_hangup_and_a_closed_pipe(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan, stdout=subprocess.PIPE)
    run.popen.stdout.close()
    run.send_signal(signal.SIGHUP)
    hosts.release("h2")
    run.expect(0)
    assert hosts.each_restarted_once()


def test_a_reader_that_stops_reading_does_not_stall_the_run(relight, hosts, plan):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    os.set_blocking(reader, True)
    run = relight.start("restart", plan, "--yes", "--json", stdout=writer)
    os.close(writer)
    wait_until(lambda: hosts.each_restarted_once(), "every host restarts")
    relight("lock", plan, "--wait", "1m", "--", "true").expect(0)
    with os.fdopen(reader) as output:
        assert json.loads(output.read().splitlines()[-1])["outcome"] == "done"
    run.expect(0)


@pytest.mark.parametrize("answer, status", [("4", 0), ("yes", 2)])
def test_a_terminal_is_asked_for_the_host_count(relight, hosts, plan, answer, status):
    keyboard, terminal = pty.openpty()
    run = relight.start("restart", plan, stdin=terminal)
    run.wait_until(lambda: "Type the number" in run.stderr, "the question")
    assert f"kill {run.pid}" in relight("abort", plan).expect(4).stderr
    os.write(keyboard, f"{answer}\n".encode())
    run.expect(status)
    os.close(keyboard)
    os.close(terminal)
    assert hosts.each_restarted_once() if status == 0 else not hosts.restarts


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--yes", "--waive", "wrok"],
        ["--yes", "--expect-plan", "0123"],
        ["--yes", "--finish-by", "2020-11-25T10:00:00Z"],
        ["--yes", "--if-unfinished", "maybe"],
        ["--yes", "--detach", "--hosts", "h9"],
    ],
)
def test_a_refused_start_leaves_no_run(relight, hosts, plan, flags):
    relight("restart", plan, *flags).expect(2)
    assert not hosts.restarts
    assert not list(relight.state_dir.glob("*.runs/*"))


def test_a_detached_run_goes_on_with_the_lock(relight, hosts, plan, cleanup):
    hosts.hold("h2")
    started = relight("restart", plan, "--yes", "--json", "--detach").expect(0)
    pid = started.find("detached")[0]["pid"]
    cleanup.callback(lambda: is_running(pid) and os.kill(pid, signal.SIGKILL))
    assert f"pid {pid}" in relight("restart", plan, "--yes").expect(4).stderr
    hosts.release("h2")
    wait_until(lambda: not is_running(pid), "the run ends")
    assert hosts.each_restarted_once()
    log = (relight.state_dir / "test.log").read_text()
    assert json.loads(log.splitlines()[-1])["run"] == journal_path(relight.state_dir).stem


def test_a_failing_canary_shows_when_it_will_be_given_up(relight, hosts, plan):
    hosts.cold.add("h1")
    run = relight.start("restart", plan, "--yes", "--json", "--set", "warmup.timeout=10m")
    run.wait_until(lambda: any("503" in line["reason"] for line in run.find("waiting")), "it waits")
    shown = re.search(r"fails at (\S+)Z", relight("status", plan).stdout)[1]
    (began,) = run.find("transition", to="warming")
    left = datetime.fromisoformat(shown) - datetime.fromisoformat(began["time"][:-1])
    assert round(left.total_seconds() / 60) == 10
