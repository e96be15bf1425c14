"""How true a forecast is, on modelled fleets and real ones, and what it costs."""

import json
from collections import defaultdict

from large_fleet import headroom
from measuring import PROGRAMS, RELIGHT, ROUNDS, main, ratios, require, show

from harness.fleet import Fleet

REAL_FLEETS = {
    "plain": {"slow_every": 6, "slow_factor": 3},
    "a herd": {"join_capacity": 5},
    "a slow store": {"store_capacity": 6},
    "waiting traffic": {"load": 150, "service": "200ms", "retries": 1, "client_timeout": "2s"},
}
PAGE = {"http": "http://{{address}}:8080/status"}
PLAN = {
    "restart": {"ssh": "sudo systemctl restart frontend"},
    "identity": {**PAGE, "json": "/boot"},
    "probes": [PAGE],
    "membership": {
        "authority": {"etcd": {"endpoints": ["http://127.0.0.1:2379"], "prefix": "/members/"}},
        "host": {**PAGE, "json": "/members"},
    },
    "headroom": headroom(PAGE),
    "balancer": {"haproxy": {"sockets": ["haproxy.sock"]}},
}


def judge(runs):
    """Each run has its basis, its forecast's p50 and p95, and the seconds that it then took."""
    by_basis = defaultdict(list)
    for run in runs:
        by_basis[run["basis"]].append(run)
    for basis, alike in by_basis.items():
        errors = [100 * abs(run["p50"] / run["seconds"] - 1) for run in alike]
        target = 10 if "one on record" in basis else None
        show(f"{basis}, {len(alike)} runs: p50's error", errors, "%", at_most=target)
        show("    p95 over p50", [run["p95"] / run["p50"] for run in alike], "x")
        show("    ended within p95", percent_within(alike), "%")
    show(f"all {len(runs)} runs: ended within p95", percent_within(runs), "%", at_least=90)


def percent_within(runs):
    return 100 * sum(run["seconds"] <= run["p95"] for run in runs) / len(runs)


def judge_modelled(bench, part):
    lines = bench.cost([PROGRAMS / "pacing", part]).output.splitlines()
    runs = [json.loads(line) for line in lines]
    show("runs that did not end well, and so are left out", sum(not run["done"] for run in runs))
    judge([run for run in runs if run["done"]])


def modelled(bench):
    """Modelled fleets of every kind of physics, none of which the forecast is told"""
    judge_modelled(bench, "forecasts")


def modelled_large(bench):
    """The same kinds with 1,200 to 3,600 hosts"""
    judge_modelled(bench, "large_forecasts")


def last_event(bench, command):
    return json.loads(bench.cost(command).output.splitlines()[-1])


def forecast_and_run(bench, fleet, state_dir, verb, basis):
    """An outage is forecast while the fleet is still well."""
    command = [RELIGHT, verb, fleet.plan, "--json", "--state-dir", state_dir]
    outage = ["--assume-down", "all"] if verb == "recover" else []
    forecast = last_event(bench, [*command, "--dry-run", *outage])["seconds"]
    if outage:
        fleet.order("stop", "all")
        fleet.wait_for(lambda stats: stats["serving"] == 0, "HAProxy notices")
    seconds = last_event(bench, [*command, "--yes"])["seconds"]
    return {"basis": basis, "seconds": seconds, **forecast}


def real(bench):
    """Practice fleets of 24 hosts: two restarts, and then three cold starts"""
    runs = []
    for name, physics in REAL_FLEETS.items():
        fleet, state_dir = Fleet(bench.processes, **{"load": 10, **physics}), bench.new_folder()
        for verb, basis in [
            ("restart", "restart, no record"),
            ("restart", "restart, one on record"),
            ("recover", "cold start, a restart on record"),
            ("recover", "cold start, one on record"),
            ("recover", "cold start, one on record"),
        ]:
            runs.append(run := forecast_and_run(bench, fleet, state_dir, verb, basis))
            print(
                f"       {name}, {basis}: {run['p50']} s, p95 {run['p95']}; took {run['seconds']}"
            )
        fleet.close()
    judge(runs)


def forecast(bench, hosts, cells=1, verb="restart"):
    names = [
        {"name": f"c{cell}-[000001-{hosts // cells:06}].example.net", "cell": f"c{cell}"}
        for cell in range(cells)
    ]
    plan = bench.write_plan({**PLAN, "hosts": {"list": names}})
    cost = bench.cost(bench.relight(verb, plan, "--dry-run", "--offline", "--json"))
    last = json.loads(cost.output.splitlines()[-1])
    require(last["event"] == "forecast" and last["outcome"] == "done", last)
    return cost


def many_cells(bench):
    """--dry-run --offline of 10,000 hosts: CPU time in 1,000 cells over that in 10"""
    for verb in ("restart", "recover"):
        rounds = [
            [forecast(bench, 10_000, cells, verb).cpu_seconds for cells in (1000, 10)]
            for _ in range(ROUNDS)
        ]
        show(verb, ratios(*zip(*rounds)), "x", at_most=2)


def offline(bench):
    """restart --dry-run --offline, with every gate and the default pace"""
    rounds = [(forecast(bench, 10_000), forecast(bench, 100_000)) for _ in range(ROUNDS)]
    few, many = ([cost.seconds for cost in costs] for costs in zip(*rounds))
    show("10,000 hosts", few, "s")
    show("100,000 hosts", many, "s", at_most=5)
    show("100,000 hosts over 10,000", ratios(many, few), "x", at_most=12)
    show("100,000 hosts: peak memory", [cost.megabytes for _, cost in rounds], "MB", at_most=300)


if __name__ == "__main__":
    main(modelled, modelled_large, real, many_cells, offline)
