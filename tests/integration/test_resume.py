"""Unfinished runs: resuming and closing them, and journals that are torn, damaged or unwritable."""

import json
import re
import resource
import subprocess

import pytest

from harness.relight import journal_path, journal_records


@pytest.fixture
def crashed(relight, hosts, plan):
    """A run that was killed after h2 restarted, before it could write that down."""
    hosts.start_held(relight, "restart", plan).kill()
    hosts.release("h2")
    return journal_path(relight.state_dir)


def test_a_restart_that_was_not_written_down_is_not_repeated(relight, hosts, plan, crashed):
    assert crashed.stem in relight("restart", plan, "--yes").expect(5).stderr
    assert relight("resume", plan, "--json").expect(0).summary["done"] == hosts.names
    assert hosts.each_restarted_once()
    relight("resume", plan).expect(2)


def test_kills_between_an_intent_and_its_call_never_fail_the_host(relight, hosts, plan):
    command = ["restart", plan, "--set", "restart.timeout=1s"]
    hosts.losing.add("h2")
    for kills in range(1, 4):
        run = relight.start(*command, "--yes")
        run.wait_until(lambda: hosts.lost == kills, "a call that does not arrive")
        run.kill()
        command = ["resume", plan]
    hosts.losing.clear()
    assert relight("resume", plan, "--json").expect(0).summary["done"] == hosts.names
    assert hosts.each_restarted_once()


def test_half_a_record_is_trimmed_at_each_resume(relight, hosts, plan, crashed):
    half = '{"time": "2020-11-25T10:07:00.000Z", "event": "int'
    crashed.write_text(crashed.read_text() + half)
    hosts.start_held(relight, "resume", plan, name="h3").kill()
    crashed.write_text(crashed.read_text() + half)
    relight("resume", plan).expect(0)
    events = [record["event"] for record in journal_records(relight.state_dir)]
    assert events.count("run_resumed") == 2
    assert hosts.each_restarted_once()


@pytest.mark.parametrize("line", [1, 9])
def test_a_damaged_journal_is_refused_but_can_be_closed(relight, hosts, plan, crashed, line):
    lines = crashed.read_text().splitlines(keepends=True)
    lines[line - 1] = "\0" * 40 + "\n"
    crashed.write_text("".join(lines))
    assert f"{crashed.name}:{line}" in relight("resume", plan).expect(2).stderr
    relight("abort", plan).expect(0)
    assert set(hosts.restarts) == {"h1", "h2"}
    if line > 1:
        report = relight("report", plan).expect(0)
        assert "h1 done" in report.stdout and "1 damaged line" in report.stderr
    relight("restart", plan, "--yes", "--hosts", "h4").expect(0)


def test_abort_leaves_the_journal_of_a_later_release_alone(relight, plan, crashed):
    later = crashed.read_text().replace('"format":1,', '"format":2,')
    crashed.write_text(later)
    assert "use the release" in relight("abort", plan).expect(2).stderr
    assert crashed.read_text() == later


def test_no_change_is_made_without_its_intent_on_disk(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan, stdout=subprocess.PIPE)
    size = journal_path(relight.state_dir).stat().st_size + 30
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (size, size))
    hosts.release("h2")
    summary = json.loads(run.popen.communicate()[0].splitlines()[-1])
    run.expect(3)
    assert journal_path(relight.state_dir).name in summary["reason"]
    assert set(hosts.restarts) == {"h1", "h2"}
    relight("resume", plan).expect(0)
    assert hosts.each_restarted_once()


def test_an_edited_plan_is_shown_and_needs_consent(relight, hosts, plan, crashed, write_plan):
    write_plan(hosts.plan(hosts={"list": ["h[1-5]"]}, pace={"batch": 2}))
    refusal = relight("resume", plan, "--yes").expect(2).stderr
    assert "- pace.batch = 1" in refusal and "+ pace.batch = 2" in refusal
    lower = relight("resume", plan, "--yes", "--set=pace.batch=0.5%").expect(2).stderr
    assert "- pace.batch = 1\n  + pace.batch = 0.5%" in lower
    assert "h3" not in hosts.restarts
    digest = re.search(r"--expect-plan (\S+)", refusal)[1]
    relight("resume", plan, "--expect-plan", digest).expect(0)
    assert hosts.each_restarted_once()  # And h5, which the run never had, not at all.


def test_tunes_and_overrides_outlive_a_crash_but_secrets_do_not(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(restart={"command": ["false"]}, vars={"token": "none"}))
    secret = ["--set", "vars.token=hunter2"]
    working = f"restart={{http: '{hosts.call('restart')['http']}'}}"
    run = hosts.start_held(relight, "restart", plan, "--set", working, *secret)
    relight("pause", plan, *secret).expect(0)
    relight("tune", plan, "batch=2").expect(0)
    run.kill()
    hosts.hold("h3")
    resumed = relight.start("resume", plan, *secret)
    resumed.wait_until(lambda: hosts.restarts["h4"], "h4 restarts while h3 holds a slot")
    hosts.release("h3")
    resumed.expect(0)
    assert "hunter2" not in journal_path(relight.state_dir).read_text() + resumed.stdout


def test_a_var_is_a_secret_by_its_name_or_its_use_and_is_asked_for_again(
    relight, hosts, write_plan
):
    restart = {"http": {"url": hosts.call("restart")["http"], "headers": {"X-Admin": "{{line}}"}}}
    names = {"line": "Basic {{word}}", "word": "none", "db_pw": "hunter3"}
    plan = write_plan(hosts.plan(restart=restart, vars=names))
    hosts.start_held(relight, "restart", plan, "--set", "vars.word=hunter2").kill()
    assert "hunter" not in journal_path(relight.state_dir).read_text()
    assert "give that again" in relight("resume", plan).expect(2).stderr


def test_failed_hosts_are_retried_only_on_request(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(pace={"max_failures": 1}))
    hosts.refusing.add("h3")
    assert relight("restart", plan, "--yes", "--json").expect(1).summary["failed"] == ["h3"]
    hosts.refusing.clear()
    assert "--retry-failed" in relight("resume", plan).expect(2).stderr
    relight("resume", plan, "--retry-failed").expect(0)
    assert hosts.each_restarted_once()


def test_what_a_resume_was_given_outlives_its_crash(relight, hosts, plan, crashed):
    deadline = "2099-01-01T00:00:00.000Z"
    hosts.start_held(relight, "resume", plan, "--finish-by", deadline, "--adopt", name="h3").kill()
    hosts.release("h3")
    relight("resume", plan).expect(0)
    records = journal_records(relight.state_dir)
    shifts = [record for record in records if record["event"] == "run_resumed"]
    assert [(shift["finish_by"], shift["adopts"]) for shift in shifts] == [(deadline, True)] * 2


def test_resume_can_skip_hosts(relight, hosts, plan, crashed):
    summary = relight("resume", plan, "--json", "--exclude", "h3").expect(0).summary
    assert summary["skipped"] == ["h3"] and "h3" not in hosts.restarts


def test_a_runbook_that_is_run_again_finishes_its_own_run(relight, hosts, plan):
    hosts.start_held(relight, "restart", plan, "--hosts", "h[1-3]").kill()
    relight("restart", plan, "--yes", "--if-unfinished", "resume").expect(0)
    assert hosts.each_restarted_once()


def test_what_a_runbook_excludes_is_spared_by_the_run_that_it_finishes(relight, hosts, plan):
    hosts.start_held(relight, "restart", plan, "--exclude", "h4").kill()
    again = ["--yes", "--if-unfinished", "resume", "--exclude", "h[3-4]"]
    relight("restart", plan, *again).expect(0)
    assert hosts.restarts == {"h1": 1, "h2": 1}


def test_if_unfinished_abort_closes_the_old_run_first(relight, hosts, plan, crashed):
    relight("restart", plan, "--if-unfinished", "abort").expect(2)
    assert "aborted" not in crashed.read_text()
    relight("restart", plan, "--yes", "--hosts", "h4", "--if-unfinished", "abort").expect(0)
    assert "aborted" in crashed.read_text().splitlines()[-1]
    assert set(hosts.restarts) == {"h1", "h2", "h4"}


def test_a_retirement_outlasts_its_journal(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(journal={"keep": 1}))
    relight("retire", plan, "--yes").expect(2)
    relight("retire", plan, "--yes", "--hosts", "h4").expect(0)
    assert hosts.stopped == {"h4"}
    for _ in range(2):
        relight("recover", plan, "--yes").expect(0)
    assert not hosts.restarts
    assert len(list(relight.state_dir.glob("test.runs/*"))) == 1
    relight("retire", plan, "--yes", "--hosts", "h4", "--undo").expect(0)
    assert hosts.restarts == {"h4": 1} and not hosts.stopped


def test_advice_and_remedies_can_be_typed_as_they_stand(relight, hosts, plan):
    where = [plan, "--state-dir", "kept"]
    typed = f"{plan} --state-dir kept"
    hosts.cold.add("h1")
    run = relight("restart", *where, "--yes", "--json", "--set", "warmup.timeout=300ms").expect(3)
    (ended,) = run.find("run_ended")
    assert typed in ended["advice"]
    assert run.summary["advice"] == ended["advice"]
    for command in ("status", "runs", "report"):
        assert typed in relight(command, *where, "--json").expect(0).events[0]["advice"]
    refusal = relight("pause", *where, "--json").expect(2)
    assert f"`relight status {typed}`" in refusal.stderr
    assert refusal.find("error")[0]["remedy"] in refusal.stderr
    assert f"`relight abort {typed}`" in relight("restart", *where, "--yes").expect(5).stderr


def test_a_note_on_a_halted_run_changes_nothing_else_about_it(relight, hosts, plan):
    def state():
        status = relight("status", plan, "--json").expect(0).events[0]
        return status["state"], status["seconds"], status["reason"]

    relight("note", plan, "too early").expect(2)
    hosts.refusing.add("h1")
    relight("restart", plan, "--yes").expect(3)
    halted = state()
    for note in ("paged the owners", "they are on it"):
        relight("note", plan, note).expect(0)
    assert state() == halted
    assert "it was halted" in relight("restart", plan, "--yes").expect(5).stderr
    assert "paged the owners" in relight("report", plan).expect(0).stdout
    hosts.refusing.clear()
    relight("resume", plan, "--retry-failed").expect(0)
    assert "ended as done" in relight("note", plan, "too late").expect(2).stderr
