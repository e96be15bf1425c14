"""What is done to the journal of a run that is under way."""

import shutil

import pytest

from harness.relight import journal_path, journal_records

ACCIDENTS = {
    "sed -i": "sed -i s/h1/h9/ $0",
    "rm": "rm $0",
    "rm its folder": 'rm -r "${0%/*}"',
    "emptied": ": >$0",
    "an older copy saved over it": 'older=$(head -n 7 $0); echo "$older" >$0',
    "added to": "echo looked at this >>$0",
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_it_is_written_anew_and_a_resume_repeats_nothing(relight, processes, hosts, plan, accident):
    hosts.hold("h3")
    run = hosts.start_held(relight, "restart", plan)
    before = journal_path(relight.state_dir).read_text()
    processes.run(["sh", "-c", ACCIDENTS[accident], journal_path(relight.state_dir)])
    run.wait_until(lambda: "written anew" in run.stdout, "it says so")
    hosts.release("h2")
    hosts.wait_for_restart("h3")
    run.kill()
    hosts.release("h3")
    relight("resume", plan).expect(0)
    assert hosts.each_restarted_once()
    assert journal_path(relight.state_dir).read_text().startswith(before)


def test_a_run_halts_when_it_cannot_be_written_anew(relight, hosts, plan, tmp_path):
    run = hosts.start_held(relight, "restart", plan)
    shutil.move(relight.state_dir, tmp_path / "gone")
    hosts.release("h2")
    run.expect(3)
    assert "h3" not in hosts.restarts


def test_a_controller_stops_when_another_resumes_its_journal(relight, hosts, plan, tmp_path):
    """Two machines on an NFS mount with nolock: one folder of journals, and a lock each."""
    first = hosts.start_held(relight, "restart", plan)
    other = tmp_path / "other"
    other.mkdir()
    (other / "test.runs").symlink_to(relight.state_dir / "test.runs")
    hosts.hold("h3")
    second = relight.start("resume", plan, "--state-dir", other)
    hosts.wait_for_restart("h3")
    hosts.release("h2")
    assert "another controller" in first.expect(3).summary["reason"]
    hosts.release("h3")
    second.expect(0)
    assert hosts.each_restarted_once()
    assert journal_records(relight.state_dir)[-1]["outcome"] == "done"
