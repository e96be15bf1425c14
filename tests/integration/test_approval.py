"""What a dry run shows and binds, and the flags that narrow a run or vouch for a host."""

import re

import pytest

from harness.relight import journal_path, journal_records


def forecast(relight, command, plan, *flags):
    return relight(command, plan, "--dry-run", "--offline", "--json", *flags).expect(0).events[-1]


@pytest.fixture
def listed_plan(hosts, write_plan, tmp_path):
    """A plan whose hosts are in a file, so that they can change while it does not."""
    (tmp_path / "hosts.csv").write_text("name,address,note\nh1,127.0.0.1,a\nh2,127.0.0.2,b\n")
    return write_plan(hosts.plan(hosts={"file": "hosts.csv"}))


def test_the_digest_of_one_hosts_dry_run_starts_no_other_run(relight, hosts, plan):
    shown = relight("restart", plan, "--dry-run", "--hosts", "h2").expect(0).stdout
    approved = ["--yes", "--expect-run", re.search(r"--expect-run\s+(\w+)", shown)[1]]
    for command, *flags in (
        ["restart"],
        ["restart", "--hosts", "h3"],
        ["restart", "--hosts", "h2", "--waive", "work"],
        ["restart", "--hosts", "h2", "--adopt"],
        ["restart", "--hosts", "h2", "--set", "pace.batch=2"],
        ["recover", "--hosts", "h2"],
        ["retire", "--hosts", "h2"],
    ):
        assert "--expect-run" in relight(command, plan, *approved, *flags).expect(2).stderr
    assert not hosts.restarts and not hosts.stopped and not list(relight.state_dir.glob("*.runs/*"))
    relight("restart", plan, *approved, "--exclude", "h[1,3-4]", "--reason", "as agreed").expect(0)
    assert hosts.restarts == {"h2": 1}


def test_the_digest_follows_the_hosts_and_not_the_inventorys_layout(relight, listed_plan, tmp_path):
    def digest_of(rows):
        (tmp_path / "hosts.csv").write_text(f"name,address,note\n{rows}")
        return forecast(relight, "restart", listed_plan)["run_digest"]

    approved = forecast(relight, "restart", listed_plan)["run_digest"]
    assert digest_of("h2,127.0.0.2,new\nh1,127.0.0.1,notes\n") == approved
    assert digest_of("h1,127.0.0.1,a\nh2,127.0.0.9,b\n") != approved
    assert digest_of("h1,127.0.0.1,a\nh2,127.0.0.2,b\nh3,127.0.0.3,c\n") != approved


def test_a_runbook_resumes_only_the_run_that_was_approved(relight, hosts, plan):
    own = forecast(relight, "restart", plan, "--hosts", "h[1-3]")["run_digest"]
    other = forecast(relight, "restart", plan, "--hosts", "h4")["run_digest"]
    hosts.start_held(relight, "restart", plan, "--hosts", "h[1-3]", "--expect-run", own).kill()
    again = ["restart", plan, "--yes", "--if-unfinished", "resume", "--expect-run"]
    relight(*again, other, "--hosts", "h4").expect(5)
    assert set(hosts.restarts) == {"h1", "h2"}
    relight(*again, own, "--hosts", "h[1-3]").expect(0)
    assert hosts.restarts == {"h1": 1, "h2": 1, "h3": 1}


def test_every_host_is_listed_in_the_order_that_the_run_takes(relight, hosts, write_plan):
    plan = write_plan(hosts.plan(pace={"order": ["h3"], "last": ["h1"]}))
    order = forecast(relight, "restart", plan)["order"]
    assert f"Hosts, in order: {', '.join(order)}\n" in relight("restart", plan, "--dry-run").stdout
    relight("restart", plan, "--yes").expect(0)
    assert list(hosts.restarts) == order == ["h3", "h2", "h4", "h1"]


def test_a_long_order_is_folded_without_being_changed(relight, hosts, write_plan):
    pace = {"order": ["n150"], "last": ["n007"], "batch": 100, "soak": "10s", "poll": "2s"}
    plan = write_plan(hosts.plan(hosts={"list": ["n[001-210]"]}, pace=pace))
    assert len(set(forecast(relight, "restart", plan)["order"])) == 210
    shown = relight("restart", plan, "--dry-run", "--offline").expect(0).stdout
    assert "Hosts, in order: n150, n[001-006,008-149,151-210], n007\n" in shown


@pytest.mark.parametrize(
    "fault",
    [
        ["--waive", "nothing"],
        ["--expect-run", "0123"],
        ["--set", "pace.min_serving=4"],
        ["--set", "identity.json=/absent"],
    ],
)
def test_a_run_that_is_refused_aborts_nothing_first(relight, hosts, plan, fault):
    hosts.start_held(relight, "restart", plan).kill()
    before = journal_path(relight.state_dir).read_text()
    relight("restart", plan, "--yes", "--if-unfinished", "abort", *fault).expect(2)
    assert journal_path(relight.state_dir).read_text() == before


def test_a_run_that_is_refused_resumes_nothing_first(relight, hosts, plan):
    hosts.start_held(relight, "restart", plan, "--hosts", "h[1-3]").kill()
    again = ["--yes", "--if-unfinished", "resume"]
    relight("restart", plan, *again, "--set", "pace.min_serving=4").expect(2)
    assert (
        "live processes" in relight("recover", plan, *again, "--only", "stopped").expect(5).stderr
    )
    assert set(hosts.restarts) == {"h1", "h2"}


def word_given(relight):
    acts = [
        record for record in journal_records(relight.state_dir) if record.get("act") == "broken"
    ]
    return [(act["subject"], act["who"].split()[0], act["reason"]) for act in acts]


WHO_AND_WHY = ["--operator", "ops", "--reason", "they hang"]


def test_the_word_that_hosts_are_broken_is_journaled_for_each(relight, plan):
    relight("recover", plan, "--yes", "--broken", "h[2-3]", *WHO_AND_WHY).expect(0)
    assert word_given(relight) == [("h2", "ops", "they hang"), ("h3", "ops", "they hang")]


def test_a_live_run_and_a_resumed_one_take_that_word(relight, hosts, plan):
    run = hosts.start_held(relight, "restart", plan)
    relight("resume", plan, "--broken", "h9").expect(2)
    relight("resume", plan, "--broken", "h3", *WHO_AND_WHY).expect(0)
    run.kill()
    relight("resume", plan, "--broken", "h9").expect(2)
    relight("resume", plan, "--broken", "h4", *WHO_AND_WHY).expect(0)
    assert [(host, why) for host, _, why in word_given(relight)] == [
        ("h3", "they hang"),
        ("h4", "they hang"),
    ]


@pytest.mark.parametrize(
    "flags", [["--broken", "h9"], ["--broken", "h2", "--hosts", "h1"], ["--only", "hung"]]
)
def test_a_word_that_cannot_be_kept_is_refused(relight, plan, flags):
    assert flags[1] in relight("recover", plan, "--yes", *flags).expect(2).stderr
    assert not list(relight.state_dir.glob("*.runs/*"))


def test_warnings_reach_the_summary_and_outlast_the_run(relight, plan):
    assert relight("recover", plan, "--yes", "--json").expect(0).summary["warnings"] == []
    damaged = journal_path(relight.state_dir)
    first, rest = damaged.read_text().split("\n", 1)
    damaged.write_text(f"{first}\nrubbish\n{rest}")
    (warning,) = relight("recover", plan, "--yes", "--json").expect(0).summary["warnings"]
    assert damaged.name in warning
    assert relight("status", plan, "--json").expect(0).events[0]["warnings"] == [warning]


def test_with_yes_a_recovery_is_forecast_from_its_own_looks(relight, hosts, plan):
    hosts.stopped.update(["h2", "h3"])
    run = hosts.start_held(relight, "recover", plan)
    run.wait_for("forecast")
    hosts.release("h2")
    assert run.expect(0).summary["forecast_seconds"] > 0
    events = [record["event"] for record in journal_records(relight.state_dir)]
    assert events.index("surveyed") < events.index("forecast")
