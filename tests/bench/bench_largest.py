"""A live restart of the largest fleet that relight is meant for."""

from large_fleet import LargeFleet
from measuring import main, require, show

HOSTS = 100_000


def whole_run(bench):
    """A whole restart of 100,000 hosts, with identity, probe and revision gates"""
    fleet = LargeFleet(bench, HOSTS, members={"revision": 7})
    del fleet.plan["headroom"]
    membership = {
        "compare": "revision",
        "authority": {"http": fleet.url("members", "127.0.0.1"), "json": "/revision"},
        "host": {"http": fleet.url("members"), "json": "/revision"},
    }
    pace = {"soak": "1s", "rate": "1000/s", "max_reads": "5000/s"}
    plan = bench.write_plan({**fleet.plan, "membership": membership, "pace": pace})
    cost = bench.cost(bench.relight("restart", plan, "--yes"))
    counts = fleet.counts()
    require(counts.restarts == counts.restarted_hosts == HOSTS, counts)
    show("time", cost.seconds, "s")
    show("CPU a host", 1000 * cost.cpu_seconds / HOSTS, "ms")
    show("requests a host", counts.requests / HOSTS)
    show("peak memory", cost.megabytes, "MB", at_most=1000)


if __name__ == "__main__":
    main(whole_run)
