"""The diagnose command, and through it what the observer makes of a host."""

import itertools
from contextlib import closing

import pytest

from harness.limited import Cgroup, Limited
from harness.load import Load
from harness.looking import looking_plan, page
from harness.pools import behind_pool
from harness.shop import Shop
from harness.stand_in import hung, metrics

MEMBERS = ["a", "b", "c", "d", "e", "f"]
WORK = [{"name": "work", **page("/work", timeout="2s")}]
IDENTITY = page("/status", json="/boot")


def usage(threads=10, fds=10, throttled=0):
    return metrics(threads=threads, fds=fds, throttled=throttled)


def causes(run):
    return {line["host"]: line["cause"] for line in run.find("diagnosis")}


def test_each_trouble_is_told_from_the_others(relight, write_plan, stand_in):
    ticks, errors, growth = itertools.count(), itertools.count(), itertools.count(1)
    troubles = {
        "healthy": {},
        "stopped": {},
        "thread_limit": {"/metrics": usage(threads=100), "/map": MEMBERS[:2]},
        "fd_limit": {"/metrics": usage(fds=99), "/work": (500, "no socket")},
        "map_incomplete": {"/map": MEMBERS[:4]},
        "map_stale": {"/map": [*MEMBERS[:5], "gone"]},
        "warming": {"/map": lambda _: MEMBERS[: next(growth)], "/work": (503, "warming")},
        "latched": {"/work": (500, "expired after 30001 ms")},
        "failing": {"/work": lambda _: (500, f"expired after {next(errors)} ms")},
        "overloaded": {"/work": (429, "slow down")},
        "workers_blocked": {"/work": hung},
        "cpu_throttled": {"/work": hung, "/metrics": lambda _: usage(throttled=next(ticks))},
        "silent": dict.fromkeys(["/work", "/status", "/map", "/metrics"], hung),
        "low_headroom": {"/metrics": usage(fds=95)},
        "unknown": {"/status": {"boot": None}},
    }
    usual = {"/metrics": usage(), "/map": MEMBERS}
    hosts = {name: stand_in({**usual, **routes}) for name, routes in troubles.items()}
    hosts["stopped"].close()
    reading = {name: page("/metrics", metric=name, timeout="2s") for name in ("threads", "fds")}
    plan = looking_plan(
        hosts,
        identity={**IDENTITY, "timeout": "2s"},
        probes=WORK,
        membership={
            "authority": {"command": ["echo", *MEMBERS]},
            "host": page("/map", timeout="2s"),
        },
        headroom={
            **{name: {"used": used, "limit": 100} for name, used in reading.items()},
            "throttled": page("/metrics", metric="throttled", timeout="2s"),
        },
    )
    path = write_plan(plan)
    run = relight("diagnose", path, "--json").expect(1)
    assert causes(run) == {name: name for name in troubles}
    lines = {line["host"]: line for line in run.find("diagnosis")}
    assert "1 missing: f; 1 extra: gone" in lines["map_stale"]["reason"]
    assert lines["thread_limit"]["restart_helps"] == "no"
    assert lines["latched"]["restart_helps"] == "yes"
    assert "1 of 1 host healthy" in relight("diagnose", path, "--hosts", "healthy").expect(0).stdout


def test_a_real_cpu_quota_is_seen_in_the_cgroup(relight, write_plan, processes, cleanup):
    group = cleanup.enter_context(closing(Cgroup("cpu")))
    group.write("cpu.cfs_quota_us" if group.is_v1 else "cpu.max", 1000)
    hosts = {name: cleanup.enter_context(closing(Limited(processes))) for name in ("busy", "idle")}
    group.write("cgroup.procs", hosts["busy"].pid)
    hosts["busy"].tell("spin")
    plan = looking_plan(
        [{"name": name, "labels": {"pid": host.pid}} for name, host in hosts.items()],
        headroom={"proc": {"local": True, "pid": "{{pid}}"}},
    )
    run = relight("diagnose", write_plan(plan), "--json").expect(1)
    assert causes(run)["busy"] == "cpu_throttled"


def test_a_host_that_only_the_balancer_reaches(relight, write_plan, stand_in, haproxy):
    real, decoy = stand_in(), stand_in({"/work": hung})
    balancer = haproxy(
        f"backend edge\n option httpchk GET /health\n server fe1 127.0.0.1:{real.port} check\n"
    )
    plan = looking_plan(
        {"fe1": decoy}, probes=WORK, balancer={"haproxy": {"sockets": [balancer.socket]}}
    )
    balancer.process.wait_until(lambda: len(real.hits("/health")) > 1, "a passed check")
    assert "unreachable from here only, 1 host: fe1" in relight("diagnose", write_plan(plan)).stdout


def test_readings_of_one_page_share_a_request_and_no_secret_is_shown(relight, write_plan, stand_in):
    host = stand_in({"/status": {"boot": "b1", "state": "x" * 55 + " token hunter2-hunter2"}})
    call = {"http": {"url": f"{host.url}/status", "headers": {"X-Token": "{{env.TOKEN}}"}}}
    plan = looking_plan(
        {"fe1": host},
        identity={**call, "json": "/boot"},
        probes=[{**call, "json": "/state", "equals": "ready"}],
    )
    run = relight("diagnose", write_plan(plan), "--json", env={"TOKEN": "hunter2-hunter2"})
    assert "identical 3 times" in run.expect(1).stdout and len(host.requests) <= 4
    assert "hu" not in run.find("diagnosis")[0]["reason"]


@pytest.mark.parametrize(
    "listing, expected", [({"x": ["a"], "y": ["b"]}, "healthy"), ({"x": ["a"], "y": []}, "unknown")]
)
def test_each_cell_has_its_own_authority(relight, write_plan, stand_in, listing, expected):
    authority = stand_in({f"/{cell}": members for cell, members in listing.items()})
    plan = looking_plan(
        [{"name": "a", "cell": "x"}, {"name": "b", "cell": "y"}],
        membership={
            "authority": {"http": authority.url + "/{{cell}}"},
            "host": {"command": ["echo", "{{name}}"]},
        },
    )
    assert causes(relight("diagnose", write_plan(plan), "--json")) == {
        "a": "healthy",
        "b": expected,
    }


def test_a_run_journals_the_evidence_before_it_restarts(relight, write_plan, stand_in):
    host = stand_in({"/work": lambda _: "ok" if host.restarts else (500, "expired 3 ms ago")})
    pace = {"soak": "100ms", "poll": "100ms"}
    plan = looking_plan(
        {"fe1": host}, restart=page("/restart"), identity=IDENTITY, probes=WORK, pace=pace
    )
    relight("recover", write_plan(plan), "--yes").expect(0)
    (journal,) = relight.state_dir.glob("test.runs/*.jsonl")
    before_restart = journal.read_text().partition('"intent"')[0]
    assert "latched error: probe work: HTTP 500: expired 3 ms ago" in before_restart


@pytest.fixture
def shop():
    with closing(Shop(4)) as made:
        yield made


def verdict(relight, path, *flags):
    (line,) = relight("diagnose", path, "--json", *flags).expect(1).find("diagnosis", host="s1")
    return line["cause"], line["restart_helps"], line["recover_would"]


def test_a_canary_with_a_bad_password_is_not_in_need_of_another_restart(
    relight, write_plan, shop, haproxy
):
    shop.build = {"/work": 500, "/load": 500}
    proxy = behind_pool(haproxy, shop.hosts)
    path = write_plan(shop.plan(balancer=proxy.key))
    with Load(proxy.url, clients=2) as load:
        run = relight.start("restart", path, "--yes", "--json")
        run.wait_for("transition", to="warming")
        assert verdict(relight, path) == ("fails_since_restart", "no", "restart")
        shown = relight("diagnose", path, "--hosts=s1").stdout
        load.assert_never_failed()
    assert "a run restarted it" in shown and "is unfinished" in shown


def test_a_restart_that_has_just_failed_is_not_advised_again(relight, write_plan, shop, haproxy):
    shop.hosts[0].can_start = False
    proxy = behind_pool(haproxy, shop.hosts)
    path = write_plan(shop.plan(balancer=proxy.key, warmup={"timeout": "1s"}))
    with Load(proxy.url, clients=2) as load:
        relight("restart", path, "--yes").expect(3)
        assert verdict(relight, path) == ("restart_failed", "no", "start")
        assert "the job failed" in relight("diagnose", path).stdout
        load.assert_never_failed()


def test_an_error_that_came_after_a_good_restart_is_latched(relight, write_plan, shop):
    path = write_plan(shop.plan())
    relight("restart", path, "--yes", "--hosts=s1").expect(0)
    shop.hosts[0].faults = {"/work": 500}
    assert verdict(relight, path) == ("latched", "yes", "restart")
    assert verdict(relight, path, "--set=pace.min_serving=4")[2] == "await_witness"


def test_one_selected_host_is_judged_beside_its_peers(relight, write_plan, shop):
    path = write_plan(shop.plan())
    shop.hosts[0].faults = {"/work": 401}
    assert verdict(relight, path, "--hosts=s1") == ("latched", "yes", "restart")
    shop.faults = {"/work": 401}
    assert verdict(relight, path, "--hosts=s1") == ("turned_away", "no", "refuse")
