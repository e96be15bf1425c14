"""What a forecast costs for a cluster whose groups overlap, as partitions do."""

import json
import random

from large_fleet import LargeFleet
from measuring import ROUNDS, main, ratios, require, show

MEMBERS, GROUPS, COPIES = 1_000, 10_000, 3


def write_partitions(folder, names):
    partitions = {name: [] for name in names}
    chooser = random.Random(1)
    for number in range(GROUPS):
        for name in chooser.sample(names, COPIES):
            partitions[name].append(f"events-{number}")
    for name, own in partitions.items():
        (folder / name).write_text(json.dumps({"partitions": own}))


def forecast(bench, plan):
    cost = bench.cost(bench.relight("restart", bench.write_plan(plan), "--dry-run", "--json"))
    last = json.loads(cost.output.splitlines()[-1])
    require(last["outcome"] == "done" and len(last["order"]) == MEMBERS, last.get("reason"))
    return cost, last


def partitions(bench):
    """restart --dry-run of 1,000 members in 10,000 groups of 3, each member read once"""
    fleet, folder = LargeFleet(bench, MEMBERS), bench.new_folder()
    write_partitions(folder, fleet.names)
    plain = {key: value for key, value in fleet.plan.items() if key != "headroom"}
    groups = {"command": ["cat", f"{folder}/{{{{name}}}}"], "json": "/partitions"}
    rounds = []
    for _ in range(ROUNDS):
        cost, last = forecast(bench, {**plain, "cluster": {"groups": groups}})
        require(len(last["groups"]) == GROUPS, len(last["groups"]))
        rounds.append((cost.seconds, cost.cpu_seconds, forecast(bench, plain)[0].seconds))
    seconds, cpu_seconds, plain_seconds = map(list, zip(*rounds))
    show("with the reading of the fleet", seconds, "s", at_most=5)
    show("CPU time", cpu_seconds, "s")
    show("over the same hosts as no cluster", ratios(seconds, plain_seconds), "x")
    show("the roll that it foresees", last["seconds"]["p50"] / 60, "min")


if __name__ == "__main__":
    main(partitions)
