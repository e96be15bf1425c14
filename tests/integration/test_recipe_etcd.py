"""The recipe `etcd`, on five members under Debian's unit."""

import json

import pytest

from harness import require_program
from harness.etcd import encode
from harness.machines import packaged_unit
from harness.real_cluster import FOLLOWER, LEADER, RealCluster
from harness.recipes import Recipe
from harness.web import http_request

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]


class Etcd(RealCluster):
    need = 3

    def install(self, machine):
        peers = ",".join(f"{m.address}=http://{m.address}:2380" for m in self.machines)
        settings = {
            "NAME": machine.address,
            "LISTEN_CLIENT_URLS": f"http://{machine.address}:2379",
            "ADVERTISE_CLIENT_URLS": f"http://{machine.address}:2379",
            "LISTEN_PEER_URLS": f"http://{machine.address}:2380",
            "INITIAL_ADVERTISE_PEER_URLS": f"http://{machine.address}:2380",
            "INITIAL_CLUSTER": peers,
            "ELECTION_TIMEOUT": 3000,  # So that a busy machine causes no election.
        }
        machine.own("/etc/default", "/var/lib/etcd")
        machine.write("/etc/default/etcd", "".join(f"ETCD_{k}={v}\n" for k, v in settings.items()))
        machine.install("etcd", packaged_unit("etcd"))

    def call(self, machine, path, **request):
        url = f"http://{machine.address}:2379/v3/{path}"
        reply = http_request("POST", url, json.dumps(request), timeout=10)
        if reply.status != 200:
            raise ConnectionError(reply)
        return reply.json()

    def ask_role(self, machine):
        self.call(machine, "kv/range", key=encode("any"))
        status = self.call(machine, "maintenance/status")
        return LEADER if status.get("leader") == status["header"]["member_id"] else FOLLOWER

    def write(self, number):
        self.call(self.machines[number % 5], "kv/put", key=encode(f"n{number}"), value=encode("1"))

    def read(self):
        pairs = self.call(self.machines[0], "kv/range", key=encode("n"), range_end=encode("o"))
        keys = {pair["key"] for pair in pairs["kvs"]}
        return [number for number in self.acknowledged if encode(f"n{number}") in keys]

    def term(self):
        return int(self.call(self.machines[0], "maintenance/status")["raftTerm"])


@pytest.fixture
def cluster(machines, cleanup):
    require_program("etcdctl")
    return Etcd(machines(5), cleanup)


@pytest.fixture
def recipe(relight, cluster):
    return Recipe(relight, "etcd", {}, cluster.machines.host_set, cluster.machines.env)


def test_a_roll_stops_only_followers_and_changes_the_leader_at_most_twice(cluster, recipe):
    term = cluster.term()
    assert {stop.role for stop in cluster.roll(recipe)} == {FOLLOWER}
    assert cluster.term() - term <= 2


def test_it_recovers_from_a_lost_quorum_and_from_a_full_stop(cluster, recipe):
    cluster.lose(cluster.with_role(LEADER) + cluster.with_role(FOLLOWER)[:2])
    cluster.recover(recipe)
    cluster.lose(cluster.machines)
    cluster.recover(recipe)
