"""Maps that lack members who are down, retired or few; and an inventory as the authority."""

import json
import time
from types import SimpleNamespace

import pytest

from harness.cold_hosts import COLD_SECONDS
from harness.load import Load
from harness.looking import page
from harness.plans import plan_for
from harness.pools import behind_pool
from harness.ports import free_port
from harness.stand_in import hung
from harness.waiting import wait_until

BRIEF = {"timeout": "2s"}


class Gossip:
    """Hosts s1, s2 and so on, whose maps hold just the members that are alive."""

    def __init__(self, stand_in, size, dead=()):
        self.stand_in = stand_in
        self.ports = {f"s{number}": free_port() for number in range(1, size + 1)}
        self.alive, self.hosts = set(), {}
        for name in self.ports.keys() - set(dead):
            self.start(name)

    def start(self, name):
        routes = {"/map": lambda _: sorted(self.alive)}
        self.hosts[name] = self.stand_in(routes, port=self.ports[name])
        self.alive.add(name)

    def hang(self, name):
        self.alive.remove(name)
        self.hosts[name].routes.update({"/work": hung, "/status": hung, "/map": hung})
        self.hosts[name].routes["/health"] = (503, "")

    def behind(self, haproxy):
        """From now on a restarted host knows only itself for a while, and fails its clients."""
        for name in self.alive:
            self._learn_slowly(name, self.hosts[name])
        return behind_pool(haproxy, [SimpleNamespace(port=port) for port in self.ports.values()])

    def _learn_slowly(self, name, host):
        def known():
            return self.alive if time.monotonic() >= host.learnt_at else {name}

        host.learnt_at = 0
        host.on_restart(lambda: setattr(host, "learnt_at", time.monotonic() + COLD_SECONDS))
        host.routes["/map"] = lambda _: sorted(known())
        host.routes["/load"] = lambda _: "ok" if known() == self.alive else (500, "no route")

    def restarts(self):
        return {name: host.restarts for name, host in self.hosts.items()}

    def plan(self, membership=None, **keys):
        quick = {"timeout": "500ms"}
        return plan_for(
            list(self.ports.values()),
            identity=page("/status", json="/boot", **quick),
            probes=[page("/work", **quick)],
            membership={
                "authority": "inventory",
                "host": page("/map", **quick),
                **(membership or {}),
            },
            **{"pace": {"min_serving": 1, "batch": 1}, **keys},
        )


def verdicts(relight, plan, *flags):
    """Whether check --live and diagnose each find the maps right."""
    findings = relight("check", plan, "--live", "--json", *flags).find("finding")
    levels = {finding["level"] for finding in findings if finding["topic"] == "membership"}
    return levels == {"ok"}, "missing" not in relight("diagnose", plan, *flags).stdout


@pytest.mark.parametrize("death", ["stopped", "silent"])
def test_a_dead_member_that_is_excluded_holds_up_nobody(
    relight, write_plan, stand_in, haproxy, death
):
    gossip = Gossip(stand_in, 4, dead=["s4"] if death == "stopped" else [])
    if death == "silent":
        gossip.hang("s4")
    registry = stand_in({"/members": list(gossip.ports)})
    proxy = gossip.behind(haproxy)
    wait_until(lambda: proxy.status("web", "s4") == "DOWN", "the balancer misses it")
    membership = {"authority": {"http": f"{registry.url}/members"}}
    plan = write_plan(gossip.plan(membership, balancer=proxy.key))
    assert verdicts(relight, plan, "--exclude=s4") == (True, True)
    relight("restart", plan, "--exclude=s4", "--dry-run").expect(0)
    with Load(proxy.url, clients=2) as load:
        relight("recover", plan, "--exclude=s4", "--yes").expect(0)
        assert not any(gossip.restarts().values())
        relight("restart", plan, "--exclude=s4", "--yes").expect(0)
        load.assert_never_failed()
    assert [gossip.restarts()[name] for name in ("s1", "s2", "s3")] == [1, 1, 1]


def test_a_live_member_must_be_held_unless_the_plan_bears_it(relight, write_plan, stand_in):
    gossip = Gossip(stand_in, 4)
    gossip.alive.remove("s4")
    plan = write_plan(gossip.plan(warmup=BRIEF))
    assert verdicts(relight, plan, "--exclude=s4") == (False, False)
    assert verdicts(relight, plan, "--exclude=s4", "--set=membership.may_lack=25%") == (True, True)
    assert "may_lack" in relight("restart", plan, "--exclude=s4", "--dry-run").stdout
    run = relight("restart", plan, "--exclude=s4", "--yes").expect(3)
    assert "1 missing: s4" in run.stdout + run.stderr


def test_silence_from_half_the_members_excuses_none(relight, write_plan, stand_in):
    gossip = Gossip(stand_in, 4)
    gossip.hang("s3")
    gossip.hang("s4")
    assert verdicts(relight, write_plan(gossip.plan()), "--hosts=s1") == (False, False)


def test_a_retired_member_is_not_missed(relight, write_plan, stand_in):
    gossip = Gossip(stand_in, 3)
    gossip.alive.remove("s3")
    relight.state_dir.mkdir()
    book = {"format": 1, "hosts": {"s3": {"custody": "retired"}}, "low_shares": {}}
    (relight.state_dir / "test.custody").write_text(json.dumps(book))
    plan = write_plan(gossip.plan())
    assert verdicts(relight, plan) == (True, True)
    relight("restart", plan, "--yes").expect(0)
    assert gossip.restarts() == {"s1": 1, "s2": 1, "s3": 0}


def test_recovery_starts_the_stopped_and_spares_those_that_lack_them(relight, write_plan, stand_in):
    gossip = Gossip(stand_in, 5, dead=["s4", "s5"])
    starter = stand_in({"/start": lambda request: gossip.start(request.path[-2:]) or "started"})
    start = {"http": {"method": "POST", "url": starter.url + "/start?{{name}}"}}
    plan = write_plan(gossip.plan(start=start))
    script = relight("recover", plan, "--dry-run", "--json").expect(0).find("forecast")[0]
    assert "start" in [line["step"] for line in script["commands"]]
    run = relight("recover", plan, "--yes", "--json").expect(0)
    assert len(gossip.alive) == 5 and not any(gossip.restarts().values())
    moves = [(event["host"], event["to"]) for event in run.find("transition")]
    first_warm = [to for _, to in moves].index("warm")
    assert {("s4", "restarting"), ("s5", "restarting")} <= set(moves[:first_warm])
    relight("restart", plan, "--yes").expect(0)
    assert len(starter.requests) == 2 and set(gossip.restarts().values()) == {1}


def test_a_member_that_cannot_be_started_is_given_up_on(relight, write_plan, stand_in):
    gossip = Gossip(stand_in, 4, dead=["s3", "s4"])
    starter = stand_in({"/s3": lambda _: gossip.start("s3") or "started"})
    start = {"http": {"method": "POST", "url": starter.url + "/{{name}}"}}
    plan = write_plan(gossip.plan(start=start, recover={"max_failures": 1, "canary": 0}))
    run = relight("recover", plan, "--yes", "--json").expect(1)
    ends = {event["host"]: event["to"] for event in run.find("transition")}
    assert (ends["s3"], ends["s4"]) == ("done", "failed")


@pytest.mark.parametrize("key", ["inventory", "member"])
def test_a_plan_can_say_what_maps_call_a_host(relight, write_plan, stand_in, key):
    gossip = Gossip(stand_in, 3, dead=["s3"])
    gossip.alive = {"node-s1", "node-s2"}
    listing = {"command": ["echo", "node-s1 node-s2 node-s3"]}
    membership = {
        "inventory": {"authority": {"inventory": "node-{{name}}"}},
        "member": {"authority": listing, "member": "node-{{name}}"},
    }
    assert verdicts(relight, write_plan(gossip.plan(membership[key])), "--hosts=s1") == (True, True)


@pytest.mark.parametrize(
    ("membership", "message"),
    [
        ({"authority": "inventroy"}, "'inventroy' is not an authority"),
        ({"authority": {"inventory": "{{rack}}"}}, "{{rack}}"),
        ({"compare": "value"}, "needs maps that are lists of members"),
    ],
)
def test_an_authority_that_cannot_work_is_refused(relight, write_plan, membership, message):
    plan = plan_for([1, 2], membership={"authority": "inventory", "host": page("/"), **membership})
    assert message in relight("check", write_plan(plan)).expect(2).stderr
