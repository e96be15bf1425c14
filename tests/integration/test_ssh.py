"""Calls over a real sshd."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.plans import BRISK
from harness.ports import free_port
from harness.programs import require_program, unavailable
from harness.waiting import wait_until


@pytest.fixture
def ssh_plan(write_plan, tmp_path):
    """Each host is a file that gains a line with each restart."""

    def write(ssh, count=1, restart="", note="", **changes):
        hosts = [{"name": f"fe{n}", "address": "127.0.0.1"} for n in range(count)]
        for host in hosts:
            (tmp_path / host["name"]).write_text("started\n")
            host["labels"] = {"file": tmp_path / host["name"], "note": note}
        return write_plan(
            {
                "hosts": {"list": hosts},
                "ssh": ssh,
                "restart": {"ssh": "echo restarted >> {{file}}" + restart},
                "identity": {"ssh": "wc -l < {{file}}", "timeout": "60s"},
                "probes": [{"ssh": "test -s {{file}}", "timeout": "60s"}],
                "pace": BRISK,
                **changes,
            }
        )

    return write


def restarts(folder):
    return [path.read_text().count("restarted") for path in sorted(folder.glob("fe*"))]


def logins(server):
    return server.process.stderr.count("Accepted publickey")


def denials(server):
    return server.process.stderr.count("closed by authenticating user")


def sshd_with_penalties():
    """From 9.8, which brought them, sshd has a second program beside it."""
    for folder in map(Path, os.get_exec_path()):
        helpers = [folder.parent / place / "sshd-session" for place in ("libexec", "lib/openssh")]
        if (folder / "sshd").exists() and any(helper.exists() for helper in helpers):
            return folder / "sshd"
    return unavailable("no sshd of 9.8 or later is installed")


def test_each_side_of_a_restart_shares_one_login_and_leaves_nothing(
    relight, sshd, ssh_plan, tmp_path
):
    server = sshd()
    with tempfile.TemporaryDirectory() as scratch:
        relight("restart", ssh_plan(server.plan), "--yes", env={"TMPDIR": scratch}).expect(0)
        assert not list(Path(scratch).iterdir())
    assert restarts(tmp_path) == [1]
    assert logins(server) == 2
    wait_until(lambda: server.process.stderr.count("Disconnected from") == 2, "both close")


def test_a_restart_that_ends_in_255_is_not_repeated(relight, sshd, ssh_plan, tmp_path):
    ending = "; echo 'ssh: connect to host db port 22: Connection refused' >&2; exit 255"
    relight("restart", ssh_plan(sshd().plan, restart=ending), "--yes").expect(0)
    assert restarts(tmp_path) == [1]


def test_a_secret_is_in_no_argument_list(relight, sshd, ssh_plan, tmp_path):
    seen = tmp_path / "seen"
    ending = f"; echo {{{{env.TOKEN}}}} > {seen}; cat /proc/$$/cmdline >> {seen}"
    relight("restart", ssh_plan(sshd().plan, restart=ending), "--yes", env={"TOKEN": "it's $x"})
    value, arguments = seen.read_text().split("\n", 1)
    assert value == "it's $x"
    assert "eval" in arguments and "$x" not in arguments


def test_hosts_behind_a_jump_host_that_drops_connections_all_restart(
    relight, sshd, ssh_plan, tmp_path
):
    jump, target = sshd("MaxStartups 2"), sshd()
    settings = {"jump": jump, "fe*": target}
    (tmp_path / "ssh_config").write_text(
        "Host fe*\nProxyJump jump\nHostKeyAlias private-sshd\n"
        + "".join(
            f"Host {pattern}\nHostName 127.0.0.1\nPort {server.port}\n"
            + "".join(f"{option}\n" for option in server.options)
            for pattern, server in settings.items()
        )
    )
    ssh = {"options": ["-F", tmp_path / "ssh_config"], "max_connections": 12}
    hosts = [{"name": f"fe{n}", "labels": {"file": tmp_path / f"fe{n}"}} for n in range(12)]
    pace = {**BRISK, "poll": "500ms", "batch": 6, "min_serving": 6}
    plan = ssh_plan(ssh, 12, hosts={"list": hosts}, pace=pace)

    run = relight("restart", plan, "--yes", "--json").expect(0)

    assert "MaxStartups" in jump.process.stderr
    assert restarts(tmp_path) == [1] * 12
    assert len(run.summary["done"]) == 12
    assert logins(target) < 3 * 12


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda plan: {**plan, "port": free_port()}, "Connection refused"),
        (lambda plan: {**plan, "user": "no-such-user"}, "Permission denied"),
        (lambda plan: {**plan, "options": ["Bogus=1"]}, "Bad configuration option"),
    ],
)
def test_a_login_that_fails_is_reported_in_sshs_words(relight, sshd, ssh_plan, change, words):
    run = relight("diagnose", ssh_plan(change(sshd().plan)))
    assert words in " ".join((run.stdout + run.stderr).split())


@pytest.mark.parametrize(
    "line",
    [
        "\n# don't stop it\necho {{note}} > {{file}}.note",
        "; cat > {{file}}.note <<END\n{{note}}\nEND",
        '; echo "`echo {{note}}`" > {{file}}.note',
        "; sh -c 'echo {{note}}' > {{file}}.note",
    ],
    ids=["comment", "document", "backticks", "script"],
)
def test_a_label_arrives_as_text(relight, sshd, ssh_plan, tmp_path, line):
    note = f"a; touch {tmp_path}/ran $(touch {tmp_path}/ran) it's"
    relight("restart", ssh_plan(sshd().plan, restart=line, note=note), "--yes").expect(0)
    assert (tmp_path / "fe0.note").read_text() == note + "\n"
    assert not (tmp_path / "ran").exists()


def test_a_label_that_cannot_be_text_is_refused_before_the_run(relight, sshd, ssh_plan, tmp_path):
    plan = ssh_plan(sshd().plan, restart="; sleep $(({{note}}))", note="a[$(id)]")
    assert "{{note}} for fe0 cannot arrive" in relight("restart", plan, "--yes").expect(2).stderr
    assert restarts(tmp_path) == [0]


@pytest.mark.parametrize("shell", ["tcsh", "zsh"])
def test_a_change_works_under_another_login_shell(relight, sshd, ssh_plan, tmp_path, shell):
    path = require_program(shell)
    server = sshd(f'ForceCommand SHELL={path} exec {path} -c "$SSH_ORIGINAL_COMMAND"')
    note = "it's\n$HOME! \\\\"
    plan = ssh_plan(server.plan, restart="; printf %s {{note}} > {{file}}.note", note=note)
    relight("restart", plan, "--yes").expect(0)
    assert (tmp_path / "fe0.note").read_text() == note


@pytest.mark.parametrize("loss", ["killed", "timeout"])
def test_a_restart_that_prints_outlives_its_connection(relight, sshd, ssh_plan, tmp_path, loss):
    server = sshd()
    line = (
        "; set -e; until [ -e {{file}}.go ]; do echo stopped; sleep 0.05; done"
        "; seq 100000; seq 100000 >&2; touch {{file}}.started"
    )
    timeout = "2s" if loss == "timeout" else "5m"
    plan = ssh_plan(server.plan, restart=line)
    run = relight.start("restart", plan, "--yes", "--json", f"--set=restart.timeout={timeout}")
    try:
        run.wait_until(lambda: restarts(tmp_path) == [1], "the service stops")
        if loss == "killed":
            run.send_signal(signal.SIGKILL)
        run.wait()
    finally:
        (tmp_path / "fe0.go").touch()
    wait_until((tmp_path / "fe0.started").exists, "the service starts")


def test_a_failed_restart_gives_its_own_status_and_words(relight, sshd, ssh_plan):
    plan = ssh_plan(sshd().plan, restart="; echo no such unit >&2; exit 5")
    run = relight("restart", plan, "--yes", "--json")
    assert '"exit 5: no such unit"' in run.stdout


def test_a_forced_command_gets_the_line_as_written_with_verbatim(relight, sshd, ssh_plan, tmp_path):
    gate = 'case $SSH_ORIGINAL_COMMAND in exec*) exit 9;; esac; eval "$SSH_ORIGINAL_COMMAND"'
    server = sshd(f"ForceCommand {gate}")
    assert "ssh.verbatim" in relight("restart", ssh_plan(server.plan), "--yes", "--json").stdout
    ssh = {**server.plan, "verbatim": True}
    plan = ssh_plan(ssh, name="verbatim", restart="; echo {{note}}", note="a; b")
    assert "ssh.verbatim" in relight("restart", plan, "--yes").expect(2).stderr
    plan = ssh_plan(ssh, name="verbatim")
    relight("restart", plan, "--yes").expect(0)
    assert restarts(tmp_path) == [1]


def test_a_changed_host_key_is_not_blamed_on_the_identity(relight, sshd, ssh_plan):
    server = sshd()
    shutil.copy(sshd().folder / "known_hosts", server.folder / "known_hosts")
    plan = ssh_plan(server.plan, probes=[{"command": ["true"]}])
    for run in relight("restart", plan, "--yes").expect(2), relight("check", plan, "--live"):
        said = " ".join((run.stdout + run.stderr).split())
        assert "known_hosts" in said and "correct identity" not in said


def test_a_denied_login_is_not_tried_again_at_once(relight, sshd, ssh_plan, tmp_path):
    """From OpenSSH 9.8, a few in quick succession have our address banned."""
    server = sshd()
    looks = tmp_path / "looks"
    probes = [{"ssh": "true", "timeout": "60s"}, {"command": ["sh", "-c", f"echo >> {looks}"]}]
    ending = f"; rm {server.folder}/user_key.pub"
    plan = ssh_plan(server.plan, restart=ending, probes=probes, identity="none")
    run = relight.start("restart", plan, "--yes")
    run.wait_until(lambda: restarts(tmp_path) == [1] and denials(server), "a denial")
    seen = looks.stat().st_size
    run.wait_until(lambda: looks.stat().st_size >= seen + 8, "eight more looks")
    assert denials(server) <= 2


@pytest.mark.cluster
def test_a_spell_of_denials_does_not_get_us_banned(relight, sshd, ssh_plan, tmp_path):
    server = sshd(program=sshd_with_penalties())
    key, looks = server.folder / "user_key.pub", tmp_path / "looks"
    probes = [{"ssh": "true", "timeout": "60s"}, {"command": ["sh", "-c", f"echo >> {looks}"]}]
    ssh = {**server.plan, "options": [*server.options, "ControlPath=none"]}
    plan = ssh_plan(ssh, restart=f"; mv {key} {key}.away", probes=probes, identity="none")
    run = relight.start("restart", plan, "--yes")
    run.wait_until(lambda: denials(server), "a denial")
    seen = looks.stat().st_size
    run.wait_until(lambda: looks.stat().st_size >= seen + 8, "eight more looks")
    Path(f"{key}.away").rename(key)
    run.expect(0)
    assert "drop connection" not in server.process.stderr


def test_a_jump_hosts_denial_is_named_and_ends_the_retries(relight, sshd, ssh_plan, tmp_path):
    jump, target = sshd(), sshd()
    (tmp_path / "ssh_config").write_text(
        f"Host jump\nHostName 127.0.0.1\nUser no-such-user\nPort {jump.port}\nBatchMode yes\n"
        + "".join(f"{option}\n" for option in jump.options)
    )
    options = ["-F", tmp_path / "ssh_config", "-J", "jump", *target.options]
    run = relight("diagnose", ssh_plan({**target.plan, "options": options}))
    assert "Permission denied" in " ".join(run.stdout.split())
    assert jump.process.stderr.count("Invalid user") == 2
