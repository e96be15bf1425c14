"""The pacer against an oracle that knows the fleet's physics, on modelled fleets and real ones."""

import json
import statistics
from collections import defaultdict

from measuring import PROGRAMS, ROUNDS, main, require, show

from harness.fleet import Fleet

HOSTS = 96
SOAK_SECONDS = 4
JOINS_A_SOAK = 10
PLAIN = {
    "join-capacity": JOINS_A_SOAK,
    "full-capacity": 0,
    "join-time": f"{SOAK_SECONDS}s",
    "join-lag": 0,
    "join-at": "admission",
    "warning": "early",
    "quiet": 0,
}
# Each can be filled without harm in the time that JOINS_A_SOAK takes.
HERDS = {
    "plain": {},
    "harm lags": {"join-lag": f"{SOAK_SECONDS / 2}s"},
    "harm lasts": {"join-time": f"{3 * SOAK_SECONDS}s", "join-capacity": 3 * JOINS_A_SOAK},
    "room grows": {"join-capacity": 5, "full-capacity": 18},
    "room shrinks": {"join-capacity": 18, "full-capacity": 5},
    "harm is at start": {"join-at": "start"},
    "latency is late": {"warning": "late"},
    "latency is absent": {"warning": "none"},
    "few hosts warn": {"quiet": 70},
    "harm lags, unwarned, with pressure": {"join-lag": f"{SOAK_SECONDS / 2}s", "warning": "none"},
}


def modelled(bench, part):
    return [
        json.loads(line) for line in bench.cost([PROGRAMS / "pacing", part]).output.splitlines()
    ]


def grouped(runs, *keys):
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(run[key] for key in keys)].append(run)
    return groups


def slowness(runs):
    require(all(run["done"] for run in runs), [run for run in runs if not run["done"]])
    return [run["seconds"] / run["peer_seconds"] for run in runs]


def harm_percent(run):
    return 100 * run["re_ejections"] / run["hosts"]


def unseen(bench):
    """Generated physics, on seeds that the pacer was not tuned on: time over the oracle's."""
    by_pace = grouped(modelled(bench, "unseen"), "pace")
    runs, pressed = by_pace["first",], by_pace["pressure",]
    for (fleet,), alike in grouped(runs, "fleet").items():
        show(fleet, slowness(alike), "x")
        show("    re-ejections", [harm_percent(run) for run in alike], "%")
    show(f"all {len(runs)} fleets", slowness(runs), "x", at_most=1.35)
    show("    at worst", max(slowness(runs)), "x", at_most=1.8)
    show("    re-ejections", [harm_percent(run) for run in runs], "%", at_most=0)
    show("    fleets with any", sum(run["re_ejections"] > 0 for run in runs))
    harmed = [run for run in runs if harm_percent(run) > (6 if run["is_blind"] else 3)]
    show("    fleets with over 3%, or 6% if late or unwarned", len(harmed), at_most=0)
    spiked = by_pace["spikes",]
    show("the same with spikes of latency for a fifth of the time", slowness(spiked), "x")
    show("    re-ejections", [harm_percent(run) for run in spiked], "%")
    show("the same with pressure", slowness(pressed), "x")
    show("    re-ejections, in all", sum(run["re_ejections"] for run in pressed), at_most=0)


def herds(bench):
    """Plain herds, told nothing, with that run on record, and then with 30% less room."""
    groups = grouped(modelled(bench, "herds"), "fleet", "hosts", "limit", "pace")
    for (fleet, hosts, limit, pace), runs in groups.items():
        re_ejections = [run["re_ejections"] for run in runs]
        if pace == "weakened":
            show("    re-ejections in a third, with less room", re_ejections)
            continue
        target = 1.35 if pace == "first" else 1.2
        what = f"{fleet}, {hosts} hosts, limit {limit}, {pace} run"
        show(what, slowness(runs), "x", at_most=target)
        show("    re-ejections", re_ejections, at_most=0)


def large(bench):
    """3,000 modelled hosts with a 5 minute soak."""
    for run in modelled(bench, "large"):
        is_paced = run["pace"] in ("first", "second")
        what = run["pace"] + ("" if run["done"] else " (halted)")
        show(what, run["seconds"] / run["peer_seconds"], "x", at_most=1.2 if is_paced else None)
        show("    re-ejections", run["re_ejections"], at_most=0 if is_paced else None)


def restarts(bench):
    """A routine restart of a healthy, noisy, modelled fleet, over one with no limit on its rate."""
    for (hosts, pace), runs in grouped(modelled(bench, "restarts"), "hosts", "pace").items():
        show(f"{hosts} hosts, {pace} run", slowness(runs), "x", at_most=1.15)


def rolls(bench):
    """A routine restart of fleets of generated physics, which the search for a pace can harm."""
    for (pace,), runs in grouped(modelled(bench, "rolls"), "pace").items():
        require(all(run["done"] for run in runs), [run for run in runs if not run["done"]])
        short = sum(run["lowest_serving"] < run["floor"] for run in runs)
        show(f"{pace}: of {len(runs)} fleets, those that fell under the floor", short, at_most=0)
        show("    and those in which none served", sum(run["lowest_serving"] == 0 for run in runs))


def recover(bench, fleet, physics, *settings):
    """Returns the seconds from no host to all, and the re-ejections that HAProxy made."""
    fleet.order("stop", "all")
    fleet.wait_for(lambda stats: stats["serving"] == 0, "HAProxy notices")
    for option, value in {**PLAIN, **physics}.items():
        fleet.order("set", option, str(value))
    fleet.reset()
    settings = [f"pace.soak={SOAK_SECONDS}s", "headroom.fds.per_peer=0", *settings]
    command = bench.relight("recover", fleet.plan, "--yes", *(f"--set={s}" for s in settings))
    seconds = bench.cost(command).seconds
    stats = fleet.stats()
    require(stats["serving"] == HOSTS, stats)
    return seconds, stats["re_ejections"]


def real(bench):
    """96 processes behind HAProxy, over a run at their true limit that the herd is spared."""
    light = {"peer_threads": 4, "load": 20, "service": "20ms", "check_timeout": "500ms"}
    fleet = bench.keep(Fleet(bench.processes, hosts=HOSTS, **light))
    gauge = {"http": f"{fleet.control_url}/metrics", "metric": "practice_join_load", "limit": 1}
    best_rate = f"pace.rate={JOINS_A_SOAK / SOAK_SECONDS}/s"
    ratios, re_ejections = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        best_seconds, _ = recover(bench, fleet, {"join-capacity": 0}, best_rate)
        for name, physics in HERDS.items():
            settings = [f"pressure={json.dumps([gauge])}"] if "pressure" in name else []
            seconds, count = recover(bench, fleet, physics, *settings)
            ratios[name].append(seconds / best_seconds)
            re_ejections[name].append(count)
    for name in HERDS:
        show(name, ratios[name], "x", at_most=1.8)
        percent = 0 if "pressure" in name else 6 if "lags" in name or "absent" in name else 3
        show("    re-ejections", re_ejections[name], at_most=HOSTS * percent // 100)
    show("all", statistics.median(sum(ratios.values(), [])), "x", at_most=1.35)


if __name__ == "__main__":
    main(unseen, herds, large, restarts, rolls, real)
