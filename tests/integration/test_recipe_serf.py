"""The serf recipe: the membership gate on real gossip."""

import json

import pytest

from harness import require_program, wait_until
from harness.recipes import BRISK, Recipe

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]


def configure(machine, peers):
    config = {
        "node_name": machine.address,
        "bind": machine.address,
        "rpc_addr": f"{machine.address}:7373",
        "retry_join": [peer.address for peer in peers if peer is not machine],
        "retry_interval": "1s",
    }
    return machine.write("serf.json", json.dumps(config))


class Gossip:
    """Agents that run as Debian's unit does."""

    def __init__(self, processes, machines):
        self.machines = machines
        self._processes = processes
        self._serf = require_program("serf")
        for machine in machines:
            start = f"ExecStart={self._serf} agent -config-file {configure(machine, machines)}"
            rpc = {"SERF_RPC_ADDR": f"{machine.address}:7373"}
            machine.install("serf", f"{start}\nKillSignal=SIGINT", rpc)
            machine.start()
        self.wait_for(machines)

    def answering(self, machine):
        """The members that acknowledge a query which a client sends through this one."""
        flags = [f"-rpc-addr={machine.address}:7373", "-format=json", "-timeout=1s"]
        query = self._processes.run([self._serf, "query", *flags, "ping"])
        return set(json.loads(query.stdout)["Acks"] or []) if query.returncode == 0 else set()

    def wait_for(self, members):
        addresses = {member.address for member in members}
        wait_until(lambda: self.answering(members[0]) == addresses, f"{addresses} answer")


@pytest.fixture
def gossip(processes, machines):
    return Gossip(processes, machines(4))


@pytest.fixture
def recipe(relight, gossip):
    settings = (*BRISK, "pace.min_serving=2", "membership.settle=10s")
    return Recipe(relight, "serf", {}, gossip.machines.host_set, gossip.machines.env, settings)


def test_serf_restarts_beside_a_dead_member_and_then_recovers_it(gossip, recipe):
    *living, dead = gossip.machines
    recipe.run("check", "--live")
    dead.kill()
    before = [machine.boot for machine in living]

    run = recipe.start("restart", "--exclude", dead.address)
    while run.returncode is None:
        wait_until(lambda: any(len(gossip.answering(one)) >= 2 for one in living), "two answer")
    run.expect(0)
    after = [machine.boot for machine in living]
    assert not set(before) & set(after) and dead.state != "active"
    gossip.wait_for(living)

    assert recipe.run("recover").summary["done"] == [dead.address]
    assert [machine.boot for machine in living] == after
    gossip.wait_for(gossip.machines)


def test_an_agent_that_comes_back_alone_stops_the_run(gossip, recipe):
    first, *rest = gossip.machines
    for machine in gossip.machines:
        configure(machine, [])
    before = [machine.boot for machine in rest]
    summary = recipe.run("restart", "--set=warmup.timeout=10s", expect=3).summary
    assert summary["failed"] == [first.address] and "1 of 4 members" in summary["reason"]
    assert [machine.boot for machine in rest] == before
