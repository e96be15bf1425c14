"""What it costs to run and to forecast several fleets as one site."""

import json

from bench_forecast import PLAN
from measuring import ROUNDS, main, ratios, require, show

from harness.fleet import Fleet
from harness.relight import write_plan

CHAIN = ["store", "frontends", "producers"]


def fail_power(fleet):
    fleet.order("stop", "all")
    fleet.order("etcd", "stop")
    fleet.wait_for(lambda stats: stats["serving"] == 0, "HAProxy notices")


def critical_path(bench):
    """The site of the drill, with 24 hosts: recover, over its three fleets' own runs end to end"""
    fleet = bench.keep(Fleet(bench.processes, hosts=24, cells=2, load=10, plan="drill-site"))
    parts = [fleet.plan.with_name(f"drill-site-{name}.yaml") for name in CHAIN]

    def recover(plans):
        fail_power(fleet)
        return sum(bench.cost(bench.relight("recover", plan, "--yes")).seconds for plan in plans)

    together, apart = zip(*[(recover([fleet.plan]), recover(parts)) for _ in range(ROUNDS)])
    show("as a site", list(together), "s")
    show("over its critical path", ratios(together, apart), "x", at_most=1.1)


def fifty_fleets(bench):
    """recover --dry-run --offline --assume-down all, of 50 fleets of 200 hosts in five tiers"""
    fleets = []
    for number in range(50):
        name = f"fleet{number}"
        hosts = {"list": f"{name}-[001-200].example.net"}
        write_plan(bench.folder / f"{name}.yaml", {**PLAN, "name": name, "hosts": hosts})
        needs = [f"fleet{number - 10}", f"fleet{number // 10 * 10 - 1}"] if number >= 10 else []
        fleets.append({"plan": f"{name}.yaml", "needs": sorted(set(needs)) or None})
    site = bench.write_plan({"name": "site", "fleets": fleets})
    words = ["recover", site, "--dry-run", "--offline", "--assume-down", "all", "--json"]
    costs = [bench.cost(bench.relight(*words)) for _ in range(ROUNDS)]
    last = json.loads(costs[-1].output.splitlines()[-1])
    require(last["outcome"] == "done" and len(last["critical_path"]) == 5, last)
    show("time", [cost.seconds for cost in costs], "s", at_most=10)
    show("CPU time", [cost.cpu_seconds for cost in costs], "s")
    show("peak memory", [cost.megabytes for cost in costs], "MB", at_most=300)


if __name__ == "__main__":
    main(fifty_fleets, critical_path)
