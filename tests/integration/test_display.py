"""What a live run shows: on a terminal, in a pipe, and to `status` in another terminal."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness.programs import require_program
from harness.waiting import wait_until


class Terminal:
    """An 80x24 window of a tmux server of its own, which stays open after its command."""

    def __init__(self, processes, folder, command):
        self._tmux = [require_program("tmux"), "-f", "/dev/null", "-S", str(folder / "tmux")]
        server = processes.start([*self._tmux, "-D"])
        server.wait_until((folder / "tmux").exists, "tmux to listen")
        script = f"echo above; {shlex.join(map(str, command))}; echo exit=$?; exec cat"
        self("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def __call__(self, *arguments):
        return subprocess.check_output([*self._tmux, *arguments], text=True, timeout=60)

    def screen(self, *flags):
        return self("capture-pane", "-p", "-S", "-", *flags)

    def resize(self, columns, rows):
        """tmux rewraps its screen before it tells the program, which must not draw in between."""
        shell, tty = self("display-message", "-p", "#{pane_pid} #{pane_tty}").split()
        program = int(Path(f"/proc/{shell}/task/{shell}/children").read_text())
        os.kill(program, signal.SIGSTOP)
        self("resize-window", "-x", str(columns), "-y", str(rows))
        with open(os.open(tty, os.O_RDONLY | os.O_NOCTTY), "rb") as device:
            wait_until(lambda: os.get_terminal_size(device.fileno()) == (columns, rows), "the size")
        os.kill(program, signal.SIGCONT)

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.screen(), re.DOTALL), f"{pattern} on the screen")
        return self.screen()


@pytest.mark.parametrize("has_colour", [True, False])
def test_the_view_redraws_in_place_follows_a_resize_and_gives_way_to_the_result(
    relight, write_plan, hosts, processes, tmp_path, has_colour
):
    hosts.cold.add("h3")
    command = ["env", f"NO_COLOR={'' if has_colour else 1}", relight.path, "restart"]
    flags = ["--yes", "--state-dir", relight.state_dir]
    plan = write_plan(hosts.plan(pace={"min_serving": 2}))
    terminal = Terminal(processes, tmp_path, [*command, plan, *flags])

    screen = terminal.wait_for(
        r"\[#+\++\.+\] 2/4 50%.*1 warming, 2 done.*3 of 4 serving \(floor 2\)"
    )
    assert screen.count("relight restart test") == 1
    assert ("\x1b[" in terminal.screen("-e")) == has_colour
    terminal.resize(40, 48)
    terminal.wait_for(r"relight restart test[^\n]*\.\.\.\n")

    hosts.cold.clear()
    screen = terminal.wait_for("exit=0")
    assert screen.startswith("above\n") and "Done in" in screen
    assert "Waiting" not in screen


def lines_that_the_terminal_broke(terminal):
    lines = [line.rstrip() for line in terminal.screen("-J").splitlines()]
    return [line for line in lines if len(line) > 80]


@pytest.mark.parametrize("command", ["check", "diagnose", "restart --dry-run"])
def test_a_terminal_gets_the_words_of_a_pipe_with_no_prose_cut_in_two(
    relight, write_plan, hosts, processes, tmp_path, command
):
    if command == "diagnose":
        hosts.cold.add("h3")
        hosts.restarts["h3"] = 1
    plan = write_plan(hosts.plan(probes=[{"name": "work" * 15, **hosts.call("work")}]))
    words = [*command.split(), plan, "--state-dir", relight.state_dir]
    piped = relight(*words)
    assert max(map(len, piped.stdout.splitlines())) > 80

    terminal = Terminal(processes, tmp_path, [relight.path, *words])
    terminal.wait_for("exit=")
    for line in lines_that_the_terminal_broke(terminal):
        assert re.match(r" +(relight check |\S+$|\w+ +(GET|POST) )", line)
    shown = terminal.screen("-J")
    assert set(re.findall("[a-z]{4,}", piped.stdout)) <= set(re.findall("[a-z]{4,}", shown))


def test_the_question_and_the_result_are_wrapped_and_the_next_command_is_whole(
    relight, write_plan, hosts, processes, tmp_path
):
    hosts.cold.add("h1")
    plan = write_plan(hosts.plan(name="edge-" * 10 + "fleet", warmup={"timeout": "1s"}))
    address = [str(plan), "--state-dir", str(relight.state_dir)]
    terminal = Terminal(processes, tmp_path, [relight.path, "restart", *address])
    terminal.wait_for("Type the number of hosts")
    terminal("send-keys", "4", "Enter")
    terminal.wait_for("exit=3")
    broken = lines_that_the_terminal_broke(terminal)
    assert all(line.startswith("  relight ") for line in broken), broken
    assert f" relight resume {shlex.join(address)} --retry-failed" in terminal.screen("-J")


def test_in_a_pipe_every_line_is_plain_and_has_the_time(relight, write_plan, hosts):
    text = relight("restart", write_plan(hosts.plan()), "--yes").expect(0).stdout
    lines = text[text.index("restart of test started") :].splitlines()[1:]
    assert all(re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z [ -~]+$", line) for line in lines)
    assert "h4 done" in text and "4 done, 0 failed" in text


def test_status_follows_a_run_through_a_pause_to_its_end(relight, write_plan, hosts):
    plan = write_plan(hosts.plan())
    hosts.cold.add("h2")
    run = relight.start("restart", plan, "--yes", "--json")
    run.wait_for("transition", host="h2", to="warming")

    def status():
        return relight("status", plan, "--json").expect(0).events[0]

    run.wait_until(lambda: status()["in_flight"] == ["h2"], "status to see h2")
    assert status()["state"] == "running"
    watcher = relight.start("status", plan, "--watch", "--json")
    watcher.wait_for("status")
    relight("pause", plan).expect(0)
    assert status()["state"] == "paused"
    hosts.cold.clear()
    relight("resume", plan).expect(0)

    run.expect(0)
    assert {**watcher.expect(0).summary, "time": None} == {**run.summary, "time": None}
    assert all(line["run"] == run.summary["run"] for line in run.find("transition"))
