"""The recipe `zookeeper`, on three of Debian's servers."""

import re
import socket
from contextlib import closing

import pytest

from harness.programs import require_module, require_program
from harness.real_cluster import FOLLOWER, LEADER, RealCluster
from harness.recipes import Recipe

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]

JAVA = "-Xmx48m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dzookeeper.jmx.log4j.disable=true"
MAIN = "-cp /usr/share/java/zookeeper.jar org.apache.zookeeper.server.quorum.QuorumPeerMain"
REJOIN_SECONDS = 30


class ZooKeeper(RealCluster):
    def __init__(self, machines, cleanup):
        client = require_module("kazoo.client")
        hosts = ",".join(f"{machine.address}:2181" for machine in machines)
        retry = {"max_tries": -1, "max_delay": 1}
        self._client = client.KazooClient(hosts, connection_retry=retry)
        refusal = require_module("kazoo.exceptions").KazooException
        self.errors = (OSError, refusal, self._client.handler.timeout_exception)
        super().__init__(machines, cleanup)
        cleanup.enter_context(closing(self._client))
        cleanup.callback(self._client.stop)
        self._client.start(60)

    def install(self, machine):
        servers = [f"server.{n}={m.address}:2888:3888" for n, m in enumerate(self.machines, 1)]
        myid = machine.write("data/myid", str(self.machines.index(machine) + 1))
        settings = ["tickTime=2000", "initLimit=30", "syncLimit=15", "admin.enableServer=false"]
        settings += [f"dataDir={myid.parent}", "clientPort=2181"]
        settings += [f"clientPortAddress={machine.address}", *servers]
        config = machine.write("zoo.cfg", "\n".join(settings))
        machine.install("zookeeper", f"ExecStart={require_program('java')} {JAVA} {MAIN} {config}")

    def ask_role(self, machine):
        with socket.create_connection((machine.address, 2181), 10) as connection:
            connection.sendall(b"srvr")
            with connection.makefile() as reply:
                mode = re.search(r"Mode: (\w+)", reply.read())
        return mode and {"leader": LEADER, "follower": FOLLOWER}[mode[1]]

    def judge_restarts_of_survivors(self, addresses, run, began_seconds):
        """One that has missed the election serves nobody until its next vote, or until initLimit
        is over. It may be restarted once: for that, beside a quorum, and after its time to rejoin.
        """
        for address in addresses:
            [stop] = [stop for stop in self.stops if stop.address == address]
            assert run.find("evidence", host=address)
            assert stop.others_in_sync >= self.need
            assert stop.at_seconds - began_seconds >= REJOIN_SECONDS

    def write(self, number):
        self._client.create_async(f"/{number}").get(timeout=5)

    def read(self):
        self._client.sync_async("/").get(timeout=5)
        names = self._client.get_children_async("/").get(timeout=5)
        return [int(name) for name in names if name.isdigit()]


@pytest.fixture
def cluster(machines, cleanup):
    return ZooKeeper(machines(3), cleanup)


@pytest.fixture
def recipe(relight, cluster):
    return Recipe(relight, "zookeeper", {}, cluster.machines.host_set, cluster.machines.env)


def test_a_roll_stops_the_leader_last(cluster, recipe):
    assert [stop.role for stop in cluster.roll(recipe)] == [FOLLOWER, FOLLOWER, LEADER]


def test_it_recovers_from_a_lost_quorum_and_from_a_full_stop(cluster, recipe):
    cluster.lose(cluster.with_role(LEADER) + cluster.with_role(FOLLOWER)[:1])
    cluster.recover(recipe)
    cluster.lose(cluster.machines)
    cluster.recover(recipe)
