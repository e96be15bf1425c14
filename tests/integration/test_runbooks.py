"""The examples in plans/runbooks, each against hosts that count their restarts."""

import configparser
import fcntl
import json
import os
import re
import shlex
import shutil

import pytest

from harness.gated_fleet import GatedFleet
from harness.programs import ROOT, require_program


RUNBOOKS = ROOT / "plans/runbooks"


@pytest.fixture
def hosts(stand_in):
    return GatedFleet(stand_in, 3)


@pytest.fixture
def plan(hosts, write_plan):
    return write_plan(hosts.plan(), "edge.yaml")


@pytest.fixture
def failing_plan(hosts, write_plan):
    hosts.refusing.add("h1")
    return write_plan(hosts.plan(), "edge.yaml")


@pytest.fixture
def run(processes, relight, tmp_path):
    """Runs a program that finds relight on its PATH."""
    environment = {
        **os.environ,
        "PATH": f"{relight.path.parent}:{os.environ['PATH']}",
        "RELIGHT_STATE_DIR": str(relight.state_dir),
        "HOME": str(tmp_path),
        "ANSIBLE_REMOTE_TMP": str(tmp_path / "ansible"),
        "LC_ALL": "C.UTF-8",
    }
    return lambda *arguments: processes.run(arguments, 150, env=environment)


@pytest.fixture
def take_lock(relight, cleanup):
    def take():
        relight.state_dir.mkdir(exist_ok=True)
        lock = cleanup.enter_context((relight.state_dir / "test.lock").open("a"))
        fcntl.flock(lock, fcntl.LOCK_EX)

    return take


@pytest.fixture
def script(run):
    require_program("jq")
    return lambda *arguments: run(RUNBOOKS / "restart.sh", *arguments)


@pytest.fixture
def playbook(run):
    program = [require_program("ansible-playbook"), RUNBOOKS / "restart.playbook.yml"]
    return lambda plan, *flags: run(*program, "-i", "h1,h2,h3", f"-eplan={plan}", *flags)


def test_the_script_restarts_what_it_forecast_and_yields_to_the_lock(
    script, plan, hosts, take_lock
):
    done = script(plan, "new certificates", "--exclude", "h3")
    assert done.returncode == 0 and done.stdout.endswith("Restarted 2 hosts.\n"), done
    take_lock()
    busy = script(plan, "again")
    assert busy.returncode == 4 and "at work" in busy.stdout, busy
    assert hosts.restarts == {"h1": 1, "h2": 1}


def test_the_script_passes_on_a_halt_and_then_an_unfinished_run(script, failing_plan, hosts):
    halted = script(failing_plan, "first")
    assert halted.returncode == 3 and "Stopped: " in halted.stdout, halted
    hosts.refusing.clear()
    assert script(failing_plan, "second").returncode == 5
    assert not hosts.restarts


def test_the_script_starts_nothing_on_a_bad_selection(script, plan, hosts):
    refused = script(plan, "typo", "--hosts", "h9")
    assert refused.returncode == 2 and "h9" in refused.stdout, refused
    assert not hosts.restarts


def test_the_playbook_follows_check_mode_and_the_limit(playbook, plan, hosts):
    checked = playbook(plan, "--check", "--limit", "h2,h3")
    assert checked.returncode == 0 and "changed=0" in checked.stdout, checked
    approval = "-e" + re.search(r"expect_run=\w+", checked.stdout)[0]
    assert "relight exited with 2" in playbook(plan, approval).stdout
    assert not hosts.restarts
    done = playbook(plan, "--limit", "h2,h3", approval)
    assert done.returncode == 0 and "changed=1" in done.stdout, done
    assert hosts.restarts == {"h2": 1, "h3": 1}


def test_the_playbook_fails_when_the_run_halts(playbook, failing_plan):
    halted = playbook(failing_plan)
    assert halted.returncode == 2 and "relight exited with 3" in halted.stdout, halted


def test_systemd_accepts_the_units(run, relight, new_folder):
    folder = new_folder("units")
    service = (RUNBOOKS / "relight-restart@.service").read_text()
    installed = service.replace("ExecStart=relight", f'ExecStart="{relight.path}"')
    (folder / "relight-restart@edge.service").write_text(installed)
    shutil.copy(RUNBOOKS / "relight-restart@.timer", folder / "relight-restart@edge.timer")
    verified = run(require_program("systemd-analyze"), "verify", "--man=no", *folder.iterdir())
    assert verified.returncode == 0 and "relight-restart" not in verified.stderr, verified


def test_the_units_command_restarts_and_lets_a_busy_turn_pass(run, plan, hosts, take_lock):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(RUNBOOKS / "relight-restart@.service")
    command = shlex.split(unit["Service"]["ExecStart"])
    command[command.index("/etc/relight/%i.yaml")] = plan
    done = run(*command)
    assert done.returncode == 0 and json.loads(done.stdout.splitlines()[-1])["outcome"] == "done"
    take_lock()
    assert run(*command).returncode == int(unit["Service"]["SuccessExitStatus"])
    assert hosts.each_restarted_once()
