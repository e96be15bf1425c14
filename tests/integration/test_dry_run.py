"""--dry-run, and the forecast that a real run is scored against."""

from functools import partial

import pytest

from harness.cold_hosts import cold_hosts
from harness.pools import CHECKED, Pool, servers
from harness.pools import plan as pool_plan
from harness.stand_in import hung

QUICK = ["--set", "pace.soak=1s", "--set", "pace.poll=100ms"]


def dry_run(relight, command, plan, *arguments, status=0):
    run = relight.run(command, plan, "--dry-run", "--json", *arguments).expect(status)
    assert run.events[-1]["event"] == "forecast"
    return run.events[-1]


@pytest.fixture
def paper_plan(write_plan):
    """A fleet that does not exist, so only --offline can forecast it."""

    def write(**keys):
        cells = [{"name": f"{cell}[01-20]", "cell": cell} for cell in "abc"]
        return write_plan(
            {
                "hosts": {"list": cells},
                "restart": {"command": ["false", "it's {{name}}"]},
                "identity": {"command": ["false"]},
                "probes": [{"command": ["false"]}],
                "balancer": {"haproxy": {"sockets": ["absent.sock"], "backends": ["web"]}},
                "pace": {"batch": 5, "soak": "10s", "rate": "100/s", "order": ["c"]},
                "drain": {"quiet": "1s"},
                "model": {"restart": "1s", "warmup": "100s", "warmup_p95": "100s"},
                **keys,
            }
        )

    return write


def test_offline_it_follows_the_plans_model_and_order(relight, paper_plan):
    forecast = dry_run(relight, "restart", paper_plan(), "--offline")
    # A canary, then four waves in each of three cells.
    assert 13 * 100 < forecast["seconds"]["p50"] < 13 * 115 < forecast["seconds"]["p95"]
    assert (forecast["outcome"], forecast["lowest_serving"]) == ("done", 55)
    assert (forecast["cells"], forecast["first_hosts"][0]) == (["c", "a", "b"], "c01")
    assert forecast["basis"] == "the plan's model"
    assert forecast["limited_by"][0]["on"] in ("batch", "floor")
    assert not relight.state_dir.exists()


def test_it_shows_the_exact_commands_a_chart_and_each_assumption(relight, paper_plan):
    shown = relight.run("restart", paper_plan(), "--dry-run", "--offline").expect(0).stdout
    for text in ["set server web/c01 state drain", "false 'it'\\''s c01'", "|####", "not read"]:
        assert text in shown
    assert "That is a guess" in shown


def test_it_says_when_the_run_would_halt_or_miss_its_deadline(relight, paper_plan):
    late = dry_run(relight, "restart", paper_plan(), "--offline", "--finish-by", "10m", status=3)
    assert (late["outcome"], late["may_miss_finish_by"]) == ("halted", True)
    assert 0 < late["hosts"] < 60
    in_time = dry_run(relight, "restart", paper_plan(), "--offline", "--finish-by", "2h")
    assert in_time["may_miss_finish_by"] is False
    too_slow = paper_plan(warmup={"max": "30s"})
    assert "canary" in dry_run(relight, "restart", too_slow, "--offline", status=3)["reason"]


def test_a_silent_host_costs_only_the_time_that_its_probe_took(relight, write_plan, stand_in):
    ports = [stand_in({"/work": answer}).port for answer in (hung, "ok", "ok")]
    plan = {
        "hosts": {"list": [{"name": f"h{port}", "labels": {"port": port}} for port in ports]},
        "restart": {"command": ["false"]},
        "identity": "none",
        "probes": [{"http": "http://127.0.0.1:{{port}}/work", "timeout": "1s"}],
        "pace": {"stall": "12s", "soak": "1s"},
    }
    assert dry_run(relight, "recover", write_plan(plan))["outcome"] == "done"


def test_it_keeps_each_backends_floor_and_does_not_count_on_backups(
    relight, write_plan, stand_in, haproxy
):
    hosts = cold_hosts(stand_in, 8)
    pace = {"min_serving": "50%", "batch": 4, "canary": 0}

    def forecast(pools):
        plan = pool_plan(hosts, haproxy(pools), pace=pace, model=None)
        return dry_run(relight, "restart", write_plan(plan))

    web = Pool("web", servers(hosts))
    plain = forecast(web)
    assert plain["order"][:4] == ["s1", "s2", "s3", "s4"]
    assert "s2" not in forecast(f"{web}{Pool('small', servers(hosts[:2]))}")["order"][:4]
    backups = servers(hosts[6:], f"{CHECKED} backup", first=7)
    with_backups = forecast(Pool("web", servers(hosts[:6]) + backups))
    assert with_backups["hosts"] == 8
    assert with_backups["seconds"]["p50"] > 1.2 * plain["seconds"]["p50"]


def test_offline_alone_is_refused(relight, paper_plan):
    assert (
        "--dry-run" in relight.run("restart", paper_plan(), "--offline", "--yes").expect(2).stderr
    )


@pytest.fixture
def brisk_plan(paper_plan):
    """The same fleet, cheaper to simulate."""
    return partial(paper_plan, model={"warmup": "4s"}, pace={"soak": "2s"})


def test_an_assumed_outage_is_held_to_the_objective(relight, brisk_plan):
    total = ["--offline", "--assume-down", "all"]
    assert "within_objective" not in dry_run(relight, "recover", brisk_plan(), *total)
    met = dry_run(relight, "recover", brisk_plan(objective={"recover_within": "2h"}), *total)
    assert (met["within_objective"], met["hosts"], met["lowest_serving"]) == (True, 60, 0)

    plan = brisk_plan(objective={"recover_within": f"{int(met['seconds']['p50'] * 1000) + 1}ms"})
    assert dry_run(relight, "recover", plan, *total, status=1)["within_objective"] is False
    assert (
        "MISSES the objective" in relight.run("recover", plan, "--dry-run", *total).expect(1).stdout
    )
    # A true outage has to be recovered from, however long that takes.
    assert dry_run(relight, "recover", plan, "--offline")["within_objective"] is False
    assert "within_objective" not in dry_run(relight, "restart", plan, "--offline")


def test_only_the_named_hosts_are_assumed_down_and_only_in_a_dry_run(relight, brisk_plan):
    some = ["--offline", "--assume-down", "a[01-02]", "--assume-down", "b07"]
    assert sorted(dry_run(relight, "recover", brisk_plan(), *some)["order"]) == [
        "a01",
        "a02",
        "b07",
    ]
    unknown = relight.run("recover", brisk_plan(), "--dry-run", "--offline", "--assume-down", "z9")
    assert "--assume-down" in unknown.expect(2).stderr
    real = relight.run("recover", brisk_plan(), "--yes", "--assume-down", "all")
    assert "--dry-run" in real.expect(2).stderr


def test_it_reads_the_fleet_and_changes_nothing(relight, fleet):
    hosts = fleet(hosts=8, warmup="100ms")
    latched, out = hosts.names[3], hosts.names[5]
    backend = hosts.stats()["hosts"][out]["backend"]
    outage = dry_run(relight, "recover", hosts.plan, "--assume-down", "all")
    assert (outage["outcome"], outage["hosts"], outage["lowest_serving"]) == ("done", 8, 0)
    hosts.fault(latched, "latched")
    forecast = dry_run(relight, "recover", hosts.plan)
    assert (forecast["first_hosts"], forecast["lowest_serving"]) == ([latched], 7)
    assert (hosts.starts(), hosts.stats()["lowest_serving"]) == ({}, 8)

    hosts.fault(latched, "none")
    for name in (latched, out):
        hosts.haproxy.change(f"set server {backend}/{name} state maint")
    assert "floor" in dry_run(relight, "restart", hosts.plan, status=3)["reason"]


def test_a_run_on_record_calibrates_the_next_and_a_damaged_one_does_not(relight, fleet):
    hosts = fleet(hosts=4, warmup="1500ms", load=0)
    first = dry_run(relight, "restart", hosts.plan, *QUICK)
    assert (first["basis"], first["is_guess"]) == ("defaults", True)
    run = ["restart", hosts.plan, "--yes", "--json", *QUICK, "--expect-plan"]
    relight.run(*run, "0123456789abcdef").expect(2)
    real = relight.run(*run, first["plan_digest"]).expect(0)
    assert real.find("forecast")

    second = dry_run(relight, "restart", hosts.plan, *QUICK)
    assert (second["basis"], second["is_guess"]) == (f"run {real.summary['run']}", False)
    assert second["seconds"]["p50"] > 4 * 1.5

    (journal,) = relight.state_dir.glob("*.runs/*.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([*lines[:20], "rubbish\n", *lines[20:]]))
    damaged = relight.run("restart", hosts.plan, "--dry-run", "--json", *QUICK).expect(0)
    assert damaged.events[-1]["basis"] == "defaults"
    assert f"{journal}:21" in damaged.stderr
