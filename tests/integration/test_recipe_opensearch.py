"""The recipe `opensearch`, on three small nodes."""

import json
import shutil
from pathlib import Path

import pytest

from harness import require_program
from harness.real_cluster import FOLLOWER, LEADER, SLOW_SECONDS, RealCluster
from harness.recipes import Recipe
from harness.web import http_request

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(1200)]

HOME = "/run/conda/libexec/opensearch"
# Its own launcher starts five more JVMs first, and is tuned for a long life.
JAVA = (
    "/run/conda/lib/jvm/bin/java -Xms256m -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Dlog4j2.disable.jmx=true"
    f" -javaagent:{HOME}/agent/opensearch-agent.jar -cp {HOME}/lib/*"
    f" -Dopensearch.path.home={HOME} -Dopensearch.distribution.type=tar"
)
LOGGING = """appender.console.type = Console
appender.console.name = console
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""
ALLOCATION = "cluster.routing.allocation.enable"


class OpenSearch(RealCluster):
    """A node is in sync only while the cluster is green."""

    def __init__(self, machines, cleanup):
        super().__init__(machines, cleanup)
        self.call("PUT", "numbers", {"settings": {"number_of_shards": 3, "number_of_replicas": 1}})
        self.wait_until_whole()

    def install(self, machine):
        addresses = [other.address for other in self.machines]
        settings = {
            "node.name": machine.address,
            "network.host": machine.address,
            "discovery.seed_hosts": addresses,
            "cluster.initial_cluster_manager_nodes": addresses,
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "path.data": str(machine.write("data/empty", "").parent / "nodes"),
            "path.logs": str(machine.write("logs/empty", "").parent),
        }
        config = machine.write("config/opensearch.yml", json.dumps(settings)).parent
        machine.write("config/log4j2.properties", LOGGING)
        folders = f"-Dopensearch.path.conf={config} -Djava.io.tmpdir={machine.home}"
        main = "org.opensearch.bootstrap.OpenSearch"
        machine.install("opensearch", f"ExecStart={JAVA} {folders} {main}")

    def call(self, method, path, body=None, machine=None):
        url = f"http://{(machine or self.machines[0]).address}:9200/{path}"
        headers = {"Content-Type": "application/json"}
        reply = http_request(method, url, body and json.dumps(body), headers)
        if reply.status >= 300:
            raise ConnectionError(reply)
        return reply.json()

    def ask_role(self, machine):
        health = self.call("GET", "_cluster/health", machine=machine)
        if (health["status"], health["number_of_nodes"]) != ("green", 3):
            return None
        manager = self.call("GET", "_cat/cluster_manager?format=json", machine=machine)[0]
        return LEADER if manager["node"] == machine.address else FOLLOWER

    def write(self, number):
        self.call("PUT", f"numbers/_doc/{number}", {"n": number}, self.machines[number % 3])

    def read(self):
        found = self.call("POST", "numbers/_mget", {"ids": self.acknowledged})["docs"]
        return [int(document["_id"]) for document in found if document.get("found")]

    @property
    def allocation(self):
        return self.call("GET", "_cluster/settings?flat_settings")["persistent"].get(ALLOCATION)

    @property
    def primaries(self):
        """For each shard, its primary's node and term, once all three have started."""
        self.eventually(
            lambda: self.call("GET", "_cluster/health?wait_for_status=yellow&timeout=5s"),
            "primaries",
        )
        state = self.call("GET", "_cluster/state/metadata,routing_table,nodes")
        terms = state["metadata"]["indices"]["numbers"]["primary_terms"]
        return {
            shard: (state["nodes"][copy["node"]]["name"], terms[shard])
            for shard, copies in state["routing_table"]["indices"]["numbers"]["shards"].items()
            for copy in copies
            if copy["primary"]
        }

    def cure_stuck_primaries(self, run, before):
        """A replica that is promoted in the very election that ends a lost quorum can keep the
        old term. It then takes no writes and feeds no replica, until it is cancelled."""
        run.wait_until(lambda: len(run.find("transition", to="done")) == 2, "nodes", SLOW_SECONDS)
        for shard, (node, term) in self.primaries.items():
            if node == before[shard][0] or term != before[shard][1]:
                continue
            print(f"shard {shard} is stuck")
            run.wait_until(lambda: "cluster is not well" in run.stdout, "it says so", SLOW_SECONDS)
            cancel = {"index": "numbers", "shard": shard, "node": node, "allow_primary": True}
            self.call("POST", "_cluster/reroute", {"commands": [{"cancel": cancel}]})


@pytest.fixture
def cluster(machines, cleanup, new_folder):
    """With only the module that it cannot do without, it starts sooner."""
    home = Path(require_program("opensearch")).resolve().parents[1]
    modules = new_folder("modules")
    modules.chmod(0o755)
    shutil.copytree(home / "modules/transport-netty4", modules / "transport-netty4")
    mounts = {"conda": home.parents[1], f"{HOME}/modules": modules}
    return OpenSearch(machines(3, mounts=mounts), cleanup)


def test_a_roll_and_each_recovery_end_only_once_the_cluster_is_green(cluster, relight):
    answers = {"cluster_url": f"http://{cluster.machines[0].address}:9200"}
    recipe = Recipe(relight, "opensearch", answers, cluster.machines.host_set, cluster.machines.env)
    seen = []
    cluster.at_each_stop = lambda: seen.append(cluster.allocation)
    assert [stop.role for stop in cluster.roll(recipe)] == [FOLLOWER, FOLLOWER, LEADER]
    assert (seen, cluster.allocation) == (["primaries"] * 3, "all")

    before = cluster.primaries
    cluster.lose(cluster.with_role(LEADER) + cluster.with_role(FOLLOWER)[:1])
    run = recipe.start("recover")
    cluster.cure_stuck_primaries(run, before)
    run.wait(SLOW_SECONDS).expect(0)
    assert len(cluster.stops) == 3
    cluster.assert_it_works()

    cluster.lose(cluster.machines)
    cluster.recover(recipe)
