"""`check --live`, the dry run and `diagnose` say what the run then does, behind a real HAProxy."""

import pytest

from harness.cold_hosts import cold_hosts, ports, restarts
from harness.plans import plan_for
from harness.pools import CHECKED, Pool, await_checks, plan, servers, settings

RULE = "  http-request return status 503 if {{ nbsrv({}) lt 3 }}\n"
DONE, REFUSED, HALTED = 0, 2, 3


def pair(hosts):
    return Pool("pair", servers(hosts[:2]))


def hold(*names):
    return ";".join(f"set server {name} state maint" for name in names)


# name: (a backend beside web, what a person has done, how a restart of s1 ends, words that say why)
FLEETS = {
    "plain": (pair, "", DONE, ""),
    "a peer held in one backend": (pair, hold("pair/s2"), REFUSED, "s2 is out of backend pair"),
    "a peer held everywhere": (
        pair,
        hold("pair/s2", "web/s2"),
        REFUSED,
        "s2 is out of backend pair",
    ),
    "half held in one backend": (
        lambda hosts: Pool("api", servers(hosts)),
        hold("api/s3", "api/s4"),
        REFUSED,
        "s3 is out of backend api",
    ),
    "a rule that needs each reader": (
        lambda hosts: Pool("readers", RULE.format("readers") + servers(hosts), check="/reads"),
        "",
        REFUSED,
        "needs 3); s4 is down in backend readers",
    ),
    "a backup that is down": (
        lambda hosts: Pool(
            "one", servers(hosts[:1]) + servers(hosts[3:], f"{CHECKED} backup", 4), check="/reads"
        ),
        "",
        REFUSED,
        "s4 is down in backend one",
    ),
    "a cell that is short": (
        lambda _: "",
        hold("web/s3", "web/s4"),
        HALTED,
        "2 must stay); someone else has s[3-4] out",
    ),
    "tracking": (
        lambda hosts: Pool("api", servers(hosts, "track web/s1")),
        "",
        REFUSED,
        "api/s2 tracks web/s1",
    ),
}


@pytest.fixture
def hosts(stand_in):
    hosts = cold_hosts(stand_in, 4)
    for host in hosts[:3]:
        host.routes["/reads"] = "yes"
    return hosts


@pytest.mark.parametrize("fleet", FLEETS)
def test_all_four_reach_the_runs_verdict(fleet, hosts, haproxy, relight, write_plan):
    backend, commands, status, words = FLEETS[fleet]
    proxy = haproxy(f"{Pool('web', servers(hosts))}{backend(hosts)}")
    await_checks(proxy)
    if commands:
        proxy.change(commands)
    before = settings(proxy)
    stall = {"stall": "2s"} if status == HALTED else {}
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 2, **stall}))

    def ask(command, *flags):
        return relight(command, path, "--json", "--hosts=s1", *flags)

    check, dry_run = ask("check", "--live"), ask("restart", "--dry-run").expect(status)
    refusal = ask("diagnose").summary["refusal"]
    recovery = ask("recover", "--dry-run")
    run = ask("restart", "--yes").expect(status)

    check.expect(REFUSED if status == REFUSED else DONE)
    assert bool(check.find("finding", topic="run", level="warning")) == (status == HALTED)
    assert words in check.stdout and words in dry_run.stdout + dry_run.stderr
    assert status != REFUSED or words in run.stderr
    assert (refusal is not None) == (recovery.returncode == REFUSED) == (fleet == "tracking")
    assert refusal is None or words in refusal
    assert restarts(hosts) == [status == DONE, 0, 0, 0] and settings(proxy) == before


def test_a_peer_that_the_run_brings_back_is_counted_on_and_a_retired_one_is_not(
    hosts, haproxy, relight, write_plan
):
    proxy = haproxy(f"{Pool('web', servers(hosts))}{pair(hosts)}")
    await_checks(proxy)
    proxy.change(hold("pair/s2", "web/s2"))
    path = write_plan(plan(hosts, proxy, stop={"command": ["true"]}, pace={"min_serving": 2}))
    relight("restart", path, "--yes", "--hosts=s[1-2]", "--adopt").expect(DONE)
    stopping = relight.start("retire", path, "--yes", "--json", "--hosts=s2")
    stopping.wait_for("outcome", change="stop")
    hosts[1].close()
    stopping.expect(DONE)
    assert "s2 is retired" in relight("restart", path, "--yes").expect(REFUSED).stderr
    assert restarts(hosts) == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("selected", "words"),
    [
        ("s[2-4]", ["leave 1 to serve in cell", "min_serving=1"]),
        ("s[1-2]", ["s2 cannot be retired", "backend pair"]),
    ],
)
def test_a_retirement_that_a_floor_cannot_bear_is_refused_before_any_host_stops(
    selected, words, hosts, haproxy, relight, write_plan
):
    proxy = haproxy(f"{Pool('web', servers(hosts))}{pair(hosts)}")
    await_checks(proxy)
    before = settings(proxy)
    path = write_plan(plan(hosts, proxy, stop={"command": ["true"]}, pace={"min_serving": 2}))
    for flag in ("--dry-run", "--yes"):
        said = relight("retire", path, flag, f"--hosts={selected}").expect(REFUSED).stderr
        assert all(word in said for word in words), said
    assert settings(proxy) == before
    relight("retire", path, "--dry-run", "--hosts=s[2-3]").expect(DONE)
    relight("retire", path, "--dry-run", f"--hosts={selected}", "--set=pace.min_serving=0").expect(
        DONE
    )


def test_with_no_balancer_only_hosts_that_serve_need_room_to_be_retired(hosts, relight, write_plan):
    path = write_plan(plan_for(ports(hosts), stop={"command": ["true"]}, pace={"min_serving": 3}))
    assert "leave 2" in relight("retire", path, "--yes", "--hosts=s[3-4]").expect(REFUSED).stderr
    for host in hosts[2:]:
        host.close()
    relight("retire", path, "--yes", "--hosts=s[3-4]").expect(DONE)
