"""`relight recover` and `retire` on the practice fleet, judged from the fleet's side."""

import json

QUICK = ["--set", "pace.soak=1s", "--set", "pace.poll=100ms", "--set", "drain.quiet=200ms"]


def run(relight, command, fleet, *arguments):
    return relight.run(command, fleet.plan, "--yes", "--json", *QUICK, *arguments)


def stop_all(hosts):
    hosts.order("stop", "all")
    hosts.wait_for(lambda stats: stats["serving"] == 0, "HAProxy notices")
    hosts.reset()


def test_only_hosts_whose_work_probe_fails_are_restarted(relight, fleet):
    hosts = fleet(hosts=8, warmup="200ms")
    assert run(relight, "recover", hosts).expect(0).summary["done"] == []
    latched = [hosts.names[2], hosts.names[5]]
    hosts.fault(",".join(latched), "latched")
    assert hosts.stats()["serving"] == 8
    assert run(relight, "recover", hosts).expect(0).summary["done"] == latched
    assert hosts.starts() == dict.fromkeys(latched, 1)
    assert {hosts.get(name, "/work").status for name in hosts.names} == {200}


def test_120_hosts_of_which_none_serves_come_back_at_a_fixed_rate(relight, fleet):
    hosts = fleet(hosts=120, warmup="300ms", load=20, check_interval="500ms", peer_threads=8)
    stop_all(hosts)
    run(relight, "recover", hosts, "--set", "pace.rate=8/s", "--set", "pace.poll=250ms").expect(0)
    stats = hosts.stats()
    assert hosts.starts() == dict.fromkeys(hosts.names, 1)
    assert (stats["serving"], stats["served_cold"], stats["re_ejections"]) == (120, 0, 0)
    admitted = sorted(host["admitted_seconds"] for host in stats["hosts"].values())
    assert all(seconds >= earlier / 8 for earlier, seconds in enumerate(admitted))


def test_hosts_that_need_a_quorum_are_started_past_the_batch(relight, fleet):
    hosts = fleet(hosts=3, warmup="100ms", load=0)
    hosts.fault("all", "quorum", "2")
    stop_all(hosts)
    run(relight, "recover", hosts, "--set", "pace.batch=1", "--set", "warmup.timeout=4s").expect(0)
    assert hosts.starts() == dict.fromkeys(hosts.names, 1)
    assert hosts.stats()["serving"] == 3


def test_a_cohort_grows_until_it_carries_the_waiting_traffic(relight, fleet):
    hosts = fleet(hosts=8, warmup="100ms", workers=1, service="40ms", load=0, check_timeout="400ms")
    stop_all(hosts)
    hosts.order("set", "load", "70/s")
    run(relight, "recover", hosts, "--set", "pace.soak=3s").expect(0)
    assert hosts.starts() == dict.fromkeys(hosts.names, 1)
    assert hosts.stats()["serving"] == 8


def test_a_guard_that_holds_only_admissions_lets_the_hosts_start(relight, fleet, tmp_path):
    hosts, gate = fleet(hosts=4, warmup="100ms"), tmp_path / "open"
    guard = {"name": "db", "command": ["test", "-e", str(gate)], "holds": ["admissions"]}
    hosts.plan.write_text(f"{hosts.plan.read_text()}guards: [{json.dumps(guard)}]\n")
    stop_all(hosts)
    recovery = relight.start("recover", hosts.plan, "--yes", *QUICK)
    hosts.wait_for(lambda stats: stats["warm"] == 4, "every host is warm")
    recovery.wait_until(lambda: "waiting: guard db" in recovery.stdout, "the run says why it waits")
    assert hosts.stats()["admissions"] == 0
    gate.touch()
    recovery.expect(0)
    assert hosts.stats()["serving"] == 4


def test_traffic_is_shed_and_then_returns_step_by_step(relight, fleet):
    hosts = fleet(hosts=4, warmup="100ms", load=300)
    backend = next(iter(hosts.stats()["backends"]))
    stop_all(hosts)
    recovery = relight.start(
        "recover", hosts.plan, "--yes", "--json", *QUICK, "--set", "traffic.hold=700ms"
    )
    shares = [100]

    def has_ended():
        share = hosts.haproxy.share(hosts.share_map, backend)
        shares.extend([share] if share != shares[-1] else [])
        return recovery.returncode is not None

    hosts.process.wait_until(has_ended, "the run ends", 120)
    recovery.expect(0)
    assert shares == [100, 0, 1, 10, 30, 50, 100]


def test_a_ramp_outlasts_hosts_that_fail_a_look_or_two(relight, fleet, stand_in):
    hosts = fleet(hosts=2, warmup="100ms")
    failures = dict.fromkeys(hosts.names, 0)

    def probe(request):
        name = request.path.partition("?")[2]
        failures[name] -= 1
        return (503, "busy") if failures[name] >= 0 else "ok"

    url = stand_in({"/probe": probe}).url + "/probe?{{name}}"
    hosts.plan.write_text(
        hosts.plan.read_text().replace("probes:\n", f"probes:\n  - {{http: '{url}'}}\n")
        + "traffic: {steps: [50%, 100%], hold: 4s}\n"
    )
    stop_all(hosts)
    recovery = relight.start("recover", hosts.plan, "--yes", "--json", *QUICK)
    recovery.wait_until(lambda: len(recovery.find("transition", to="done")) == 2, "both soak")
    failures.update(dict.fromkeys(hosts.names, 2))
    recovery.expect(0)
    assert max(failures.values()) < 0 and hosts.stats()["shares"][-1]["percent"] == 100


def test_retired_hosts_stay_out_of_later_runs_until_undone(relight, fleet):
    hosts = fleet(hosts=8, warmup="100ms", stop="abrupt")
    retired, kept = hosts.names[6:], hosts.names[:6]
    run(relight, "retire", hosts, "--hosts", ",".join(retired)).expect(0)
    stats = hosts.stats()
    assert (stats["running"], stats["serving"], stats["client"]["failed"]) == (6, 6, 0)
    assert run(relight, "recover", hosts).expect(0).summary["skipped"] == retired
    run(relight, "restart", hosts).expect(0)
    assert hosts.starts() == dict.fromkeys(kept, 1)
    run(relight, "retire", hosts, "--hosts", ",".join(retired), "--undo").expect(0)
    assert hosts.starts() == dict.fromkeys(hosts.names, 1)
    assert hosts.stats()["serving"] == 8
