"""The drills, from an installed copy; the demo; and a first plan for the practice fleet."""

import json
import os
import re
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from harness import require_program, wait_until
from harness.fleet import fleet_path

NAMES = [
    "thread-limit",
    "herd",
    "surge",
    "no-healthy-upstream",
    "latched",
    "zero-502",
    "lost-quorum",
    "site",
]


@pytest.fixture
def scratch():
    """The drill's TMPDIR: short, since HAProxy's socket goes in it, and a mark on its processes."""
    with tempfile.TemporaryDirectory(prefix="drill-") as folder:
        yield Path(folder)


@pytest.fixture
def drill(relight, tmp_path, scratch):
    """drill(*arguments) starts `relight drill` from a copy laid out as an installed one is."""
    require_program("haproxy")
    require_program("etcd")
    (tmp_path / "my tools" / "bin").mkdir(parents=True)
    for program in (relight.path, fleet_path()):
        shutil.copy(program, tmp_path / "my tools" / "bin")
    relight.path = tmp_path / "my tools" / "bin" / "relight"
    return lambda *arguments, **env: relight.start(
        "drill", *arguments, env={"TMPDIR": scratch, **env}
    )


def processes_of(scratch):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={scratch}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                found.append(entry)
    return found


def assert_nothing_is_left(scratch):
    wait_until(lambda: not processes_of(scratch), "every process to end")
    assert not list(scratch.iterdir())


def play(drill, scratch, name):
    """The figures of both rounds."""
    summary = drill(name, "--json").wait(170).expect(0).summary
    assert summary["outcome"] == "passed"
    assert summary["relight"]["afterwards"]["failed"] == 0
    assert summary["relight"]["afterwards"]["lowest_serving"] == summary["hosts"]
    assert_nothing_is_left(scratch)
    return summary["naive"], summary["relight"]


def test_thread_limit(drill, scratch):
    naive, relight = play(drill, scratch, "thread-limit")
    assert (naive["during"]["starts"], naive["afterwards"]["ok"]) == (15, 0)
    verbs = [line.split()[1] for line in relight["commands"] if line.startswith("relight ")]
    assert verbs == ["headroom", "diagnose", "retire", "recover"]


@pytest.mark.quiet
def test_herd(drill, scratch):
    naive, relight = play(drill, scratch, "herd")
    assert naive["during"]["re_ejections"] >= 48
    assert (relight["during"]["re_ejections"], relight["during"]["starts"]) == (0, 24)


def test_surge(drill, scratch):
    naive, relight = play(drill, scratch, "surge")
    assert (naive["during"]["crashes"], relight["during"]["crashes"]) == (4, 0)
    shares = [move["percent"] for move in relight["during"]["shares"]]
    assert shares[:2] == [0, 1] and shares[-1] == 100 and shares.count(100) >= 2
    assert relight["during"]["shed"] > 0


def test_no_healthy_upstream(drill, scratch):
    naive, relight = play(drill, scratch, "no-healthy-upstream")
    assert naive["during"]["failed_percent"] > relight["during"]["failed_percent"]
    assert relight["during"]["starts"] == 1 and relight["during"]["shed"] > 0
    saw_throttling = any("throttled" in claim["text"] for claim in relight["claims"])
    assert saw_throttling != any("no CPU quota" in note for note in relight["notes"])


def test_latched(drill, scratch):
    naive, relight = play(drill, scratch, "latched")
    assert (naive["during"]["starts"], relight["during"]["starts"]) == (0, 1)


def test_zero_502(drill, scratch):
    naive, relight = play(drill, scratch, "zero-502")
    assert naive["during"]["failed"] > 0
    assert (relight["during"]["failed"], relight["during"]["starts"]) == (0, 6)


def test_lost_quorum(drill, scratch):
    summary = drill("lost-quorum", "--hosts", 3, "--json").wait(170).expect(0).summary
    naive, relight = summary["naive"]["during"], summary["relight"]["during"]
    assert (naive["lowest_serving"], relight["lowest_serving"], relight["starts"]) == (1, 2, 3)
    assert naive["failed"] > 0
    assert_nothing_is_left(scratch)


def test_site(drill, scratch):
    summary = drill("site", "--hosts", 4, "--json").wait(170).expect(0).summary
    assert summary["naive"]["afterwards"]["failed"] > 0
    relight = summary["relight"]
    assert (relight["during"]["starts"], relight["afterwards"]["failed"]) == (4, 0)
    assert_nothing_is_left(scratch)


def test_the_demo_loses_no_request(processes):
    demo = processes.run([fleet_path(), "demo"], timeout=170)
    assert demo.returncode == 0, demo
    restart = demo.stdout.partition("== 3.")[0]
    assert "answered and 0 failed" in restart and "24 restarts" in restart


def test_the_fleets_greeting_leads_from_init_to_a_finished_restart(processes, relight, tmp_path):
    require_program("haproxy")
    require_program("etcd")
    fleet = processes.start([fleet_path(), "up", "--hosts", 4])
    fleet.wait_until(lambda: "Ctrl-C" in fleet.stdout, "the greeting", 120)
    relight(*re.search(r"relight (init .*)", fleet.stdout)[1].split()).expect(0)
    plan = tmp_path / "mine.yaml"
    text = re.sub(r"(?m)^(  unit|restart|identity):.*\n", "", plan.read_text())
    text = re.sub(r'/" +# FILL IN.*', '/work"', text).replace("soak: 60s", "soak: 2s")
    plan.write_text(text + "".join(re.findall(r"(?m)^(?:restart|identity):.*\n", fleet.stdout)))
    assert "No fault" in relight("check", plan, "--live").expect(0).stdout
    relight("restart", plan, "--yes").expect(0)
    folder = re.search(r"RELIGHT_FLEET_DIR=(.*)", fleet.stdout)[1]
    stats = json.loads(processes.run([fleet_path(), "stats", "--dir", folder]).stdout)
    assert (stats["starts"], stats["served_cold"], stats["client"]["failed"]) == (4, 0, 0)
    fleet.stop()


def test_a_drill_fails_when_the_fleet_is_not_mended(processes):
    words = ["drill", "latched", "--hosts", 4, "--relight", require_program("true")]
    played = processes.run([fleet_path(), *words])
    assert played.returncode == 1, played
    assert "NO   fe03 was restarted" in played.stdout
    assert "FAILED: relight did not meet the goal" in played.stdout


def test_a_kept_incident_can_be_handled_with_the_commands_it_prints(drill, scratch, processes):
    kept = drill("latched", "--keep", "--hosts", 4, "--json")
    ready = kept.wait_for("ready")
    script = "\n".join(ready["commands"]).replace("recover $PLAN", "recover $PLAN --yes")
    session = processes.run(["/bin/sh", "-c", script])
    assert "latched error" in session.stdout and "1 done" in session.stdout, session
    kept.send_signal(signal.SIGINT)
    kept.expect(0)
    assert_nothing_is_left(scratch)


@pytest.mark.parametrize(
    "name, running, number, status",
    [
        ("latched", "recover of", signal.SIGINT, 130),
        ("zero-502", "restart of", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_nothing_outlives_a_drill(drill, scratch, name, running, number, status):
    played = drill(name, "--hosts", 4)
    played.wait_until(lambda: running in played.stdout, "relight's run", 120)
    os.killpg(played.pid, number)
    played.expect(status)
    assert_nothing_is_left(scratch)


def test_no_cgroup_outlives_a_drill(drill, scratch):
    kept = drill("no-healthy-upstream", "--keep", "--json")
    if notes := kept.wait_for("ready")["notes"]:
        pytest.skip(notes[0])
    lines = "".join((entry / "cgroup").read_text() for entry in processes_of(scratch)).split()
    (path,) = [line.split(":/")[1] for line in lines if "relight-fleet-" in line]
    (cgroup,) = [it for top in ("cpu", "") if (it := Path("/sys/fs/cgroup", top, path)).exists()]
    kept.kill()
    assert_nothing_is_left(scratch)
    assert not cgroup.exists()


def test_the_drills_are_listed(drill):
    assert [line["name"] for line in drill("--json").expect(0).events] == NAMES
    assert all(name in drill().expect(0).stdout for name in NAMES)


def test_help_and_the_manual_give_the_flags_as_a_drill_takes_them(relight, tmp_path):
    relight("manual", tmp_path).expect(0)
    page = (tmp_path / "relight-drill.1").read_text().replace("\\-", "-").replace("\\fI", "")
    for text in (relight("help", "drill").expect(0).stdout, page):
        assert "--hosts N" in text and "Only these hosts" not in text
        assert "--json" in text and "--set" not in text


def test_bad_input_is_explained(drill, scratch, tmp_path):
    for arguments, env, message in [
        (["heard"], {}, "did you mean herd?"),
        (["herd", "surge"], {}, "one drill at a time"),
        (["herd", "--set", "pace.batch=5"], {}, "drill does not take --set"),
        (["--keep"], {}, "no drill is named"),
        (["herd", "--hosts", "fe[01-20]"], {}, "a number from 20 to 96"),
        (["herd", "--hosts", 3], {}, "a number from 20 to 96"),
        (["herd"], {"PATH": tmp_path}, "which is not installed"),
        (["herd"], {"TMPDIR": tmp_path / "absent"}, "set TMPDIR"),
    ]:
        refused = drill(*arguments, "--json", **env).expect(2)
        assert message in refused.stderr and refused.events[-1]["event"] == "error", refused
    assert_nothing_is_left(scratch)
    (tmp_path / "my tools" / "bin" / "relight-fleet").unlink()
    assert "need relight-fleet" in drill("herd", PATH=tmp_path).expect(2).stderr
    drill(PATH=fleet_path().parent).expect(0)
