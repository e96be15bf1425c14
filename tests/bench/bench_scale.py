"""Live runs on 10,000 hosts behind a real HAProxy and etcd: what they cost, and what they ask."""

import math
import resource
import time

from large_fleet import LargeFleet
from measuring import PROGRAMS, cpu_seconds_of, main, megabytes_of, require, show

HOSTS = 10_000
DESCRIPTORS = 1024
DEFAULT_MAX_READS = 1000
DEFAULT_SWEEP = 50
AUTHORITY_PAGE_KEYS = 2000
BURST = 1.05  # A twentieth of a second's budget may be spent at once.
WINDOW_SECONDS = 10
BACK_OFF_SECONDS = 40  # By when a thousand warming hosts are read at their steady pace.
NEVER_SECONDS = 3600
MILLION = 1_000_000


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


def full_fleet(bench, size, **options):
    fleet = LargeFleet(bench, size, **options)
    fleet.add_haproxy()
    fleet.add_etcd()
    return fleet


def whole_run(bench):
    """A whole restart of 10,000 hosts with every gate, inside 1,024 descriptors"""
    fleet = full_fleet(bench, HOSTS)
    pace = {"soak": "1s", "rate": "1000/s", "max_reads": "5000/s"}
    plan = bench.write_plan({**fleet.plan, "drain": {"quiet": "0s"}, "pace": pace})
    turns = bench.folder / "turns"
    watched = ["env", f"LD_PRELOAD={PROGRAMS}/preload/loop_watch.so", f"LOOP_WATCH_FILE={turns}"]
    command = [*watched, *bench.relight("restart", plan, "--yes")]
    cost = bench.cost(command, preexec_fn=limit_descriptors)
    counts = fleet.counts()
    require(counts.restarts == counts.restarted_hosts == HOSTS, counts)
    turn_ms, turn_cpu_ms = map(float, turns.read_text().split())
    show("time", cost.seconds, "s")
    show("CPU a host", 1000 * cost.cpu_seconds / HOSTS, "ms")
    show("requests a host", counts.requests / HOSTS)
    show("maps fetched a host", counts.maps / HOSTS)
    show("peak memory", cost.megabytes, "MB", at_most=200)
    show("longest turn of the loop, in CPU time", turn_cpu_ms, "ms", at_most=100)
    show("    by the clock, with waits for a core", turn_ms, "ms")


class Watch:
    """Follows a run a second at a time, from the fleet's side. A look makes one probe."""

    def __init__(self, fleet, run):
        self.fleet, self.run = fleet, run
        self.most_looks = 0

    def follow(self, is_over):
        began, before = time.monotonic(), self.fleet.counts()
        while not is_over(before):
            time.sleep(1)
            require(self.run.returncode is None, self.run)
            counts = self.fleet.counts()
            looks = (counts.probes - before.probes) / (time.monotonic() - began)
            self.most_looks = max(self.most_looks, looks)
            began, before = time.monotonic(), counts

    def follow_for(self, seconds):
        end = time.monotonic() + seconds
        self.follow(lambda _: time.monotonic() >= end)

    def totals(self):
        counts = self.fleet.counts()
        return {
            "seconds": time.monotonic(),
            "cpu": cpu_seconds_of(self.run),
            "looks": counts.probes,
            "sweep": counts.probes_at_rest,
            "hosts": counts.requests,
            "authority": self.fleet.authority_requests(),
            "balancer": self.fleet.balancer_requests(),
        }

    def rates(self):
        before = self.totals()
        self.follow_for(WINDOW_SECONDS)
        spent = {name: total - before[name] for name, total in self.totals().items()}
        spent["balancer"] -= 1  # Our own question.
        return {name: amount / spent["seconds"] for name, amount in spent.items()}


def wait_on_warm_ups(bench, size):
    """The default plan, with its whole first batch warming: so no canary, and no paced starts."""
    fleet = full_fleet(bench, size, warmup_seconds=NEVER_SECONDS)
    plan = bench.write_plan({**fleet.plan, "pace": {"canary": 0, "rate": "1000/s"}})
    watch = Watch(fleet, bench.processes.start(bench.relight("restart", plan, "--yes")))
    watch.follow(lambda counts: counts.restarts >= size // 10)
    watch.follow_for(BACK_OFF_SECONDS * size / HOSTS)
    rates = watch.rates()
    show("CPU", 100 * rates["cpu"], "% of a core", at_most=10)
    show("looks in the busiest second", watch.most_looks, at_most=round(DEFAULT_MAX_READS * BURST))
    show("looks a second", rates["looks"])
    show("of them at hosts at rest", rates["sweep"], at_most=round(DEFAULT_SWEEP * BURST + 1))
    show("requests a second to hosts", rates["hosts"])
    show("requests a second to the authority", rates["authority"])
    pages = math.ceil(size / AUTHORITY_PAGE_KEYS)
    show("readings a second of the authority", rates["authority"] / pages, at_most=2)
    show("readings a second of the balancer", rates["balancer"], at_most=2)


def waiting_on_a_thousand(bench):
    """Waiting on the warm-up of a batch of 100 in 1,000 hosts, at the default pace"""
    wait_on_warm_ups(bench, HOSTS // 10)


def waiting_on_ten_thousand(bench):
    """Waiting on the warm-up of a batch of 1,000 in 10,000 hosts, at the default pace"""
    wait_on_warm_ups(bench, HOSTS)


def million_calls(bench):
    """A million calls to 1,000 soaking hosts"""
    fleet = full_fleet(bench, 1000)
    pace = {"canary": 0, "min_serving": 1, "batch": 999, "soak": "1h", "poll": "20ms"}
    pace |= {"rate": "1000/s", "max_reads": "50000/s"}
    plan = bench.write_plan({**fleet.plan, "drain": {"quiet": "0s"}, "pace": pace})
    run = bench.processes.start(bench.relight("restart", plan, "--yes"))
    watch = Watch(fleet, run)
    watch.follow(lambda counts: counts.restarts == len(fleet.names))
    settled = fleet.counts().requests + MILLION // 10
    watch.follow(lambda counts: counts.requests >= settled)
    before_mb, before_cpu, first = megabytes_of(run), cpu_seconds_of(run), fleet.counts().requests
    watch.follow(lambda counts: counts.requests >= first + MILLION)
    calls = fleet.counts().requests - first
    show("CPU a call", 1e6 * (cpu_seconds_of(run) - before_cpu) / calls, "us")
    show("memory before them", before_mb, "MB")
    show("growth", megabytes_of(run) - before_mb, "MB", at_most=1)


if __name__ == "__main__":
    main(whole_run, waiting_on_a_thousand, waiting_on_ten_thousand, million_calls)
