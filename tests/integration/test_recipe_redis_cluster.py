"""The recipe `redis-cluster`, on three shards of two that keep nothing on disk."""

import pytest

from harness.machines import packaged_unit
from harness.programs import require_module
from harness.real_cluster import FOLLOWER, LEADER, RealCluster
from harness.recipes import Recipe

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]

CONFIG = """bind {address}
bind-source-addr {address}
protected-mode no
requirepass "{password}"
masterauth "{password}"
dir /var/lib/redis
save ""
cluster-enabled yes
cluster-announce-ip {address}
repl-diskless-sync-delay 0
repl-diskless-load swapdb
"""
SLOTS = 16384


class RedisCluster(RealCluster):
    """Machines 0 and 3 are a shard, and so on."""

    need = 1

    def __init__(self, machines, cleanup, password):
        redis = require_module("redis")
        self.password = password
        self.errors = (OSError, redis.RedisError)
        options = {"password": password or None, "decode_responses": True, "socket_timeout": 20}
        self._clients = {m: redis.Redis(m.address, **options) for m in machines}
        for client in self._clients.values():
            client.response_callbacks.clear()
            cleanup.callback(client.close)
        super().__init__(machines, cleanup)

    def send(self, machine, *words):
        return self._clients[machine].execute_command(*words)

    def install(self, machine):
        machine.own("/etc/redis", "/var/lib/redis")
        config = CONFIG.format(address=machine.address, password=self.password)
        machine.write("/etc/redis/redis.conf", config)
        machine.install("redis-server", packaged_unit("redis-server"))

    def boot(self):
        for machine in self.machines:
            machine.systemctl("start")
        for shard, master in enumerate(self.machines[:3]):
            slots = (shard * SLOTS // 3, (shard + 1) * SLOTS // 3 - 1)
            self.send(master, "CLUSTER", "ADDSLOTSRANGE", *slots)
            self.send(master, "CLUSTER", "SET-CONFIG-EPOCH", shard + 1)
        for index, machine in enumerate(self.machines):
            for other in self.machines[:index]:
                self.send(machine, "CLUSTER", "MEET", other.address, 6379)
        for master, replica in zip(self.machines, self.machines[3:]):
            order = ("CLUSTER", "REPLICATE", self.send(master, "CLUSTER", "MYID"))
            self.eventually(lambda: self.send(replica, *order), "a replica to know its master")

    def wait_until_whole(self):
        def all_know_the_replicas():
            views = [self.send(machine, "CLUSTER", "NODES") for machine in self.machines]
            return all(view.count("slave") == 3 and "fail" not in view for view in views)

        self.eventually(all_know_the_replicas, "every node to know the replicas")
        super().wait_until_whole()

    def group_of(self, machine):
        return self.machines[self.machines.index(machine) % 3 :: 3]

    def ask_role(self, machine):
        role = self.send(machine, "ROLE")
        if "cluster_state:ok" not in self.send(machine, "CLUSTER", "INFO"):
            return None
        return LEADER if role[0] == "master" else FOLLOWER if role[3] == "connected" else None

    def write(self, number):
        for machine in self.machines:
            try:
                return self.send(machine, "SET", number, "")
            except self.errors:
                continue
        raise ConnectionError("no master took the write")

    def read(self):
        return [int(key) for m in self.with_role(LEADER) for key in self.send(m, "KEYS", "*")]

    def wait_for_the_replicas(self):
        """Redis acknowledges a write before a replica has it, so a crash may lose the latest."""

        def are_level():
            sizes = [self.send(machine, "DBSIZE") for machine in self.machines]
            return sizes[:3] == sizes[3:]

        self.eventually(are_level, "the replicas to catch up")


@pytest.fixture
def start(machines, cleanup, relight):
    def cluster_and_recipe(password):
        cluster = RedisCluster(machines(6), cleanup, password)
        answers = {"password": "{{env.REDIS_PASSWORD}}" if password else ""}
        env = {**cluster.machines.env, "REDIS_PASSWORD": password}
        return cluster, Recipe(relight, "redis-cluster", answers, cluster.machines.host_set, env)

    return cluster_and_recipe


def test_a_roll_stops_only_replicas_and_a_master_that_has_just_died_loses_no_data(start):
    cluster, recipe = start(password="open sesame")
    assert {stop.role for stop in cluster.roll(recipe)} == {FOLLOWER}
    cluster.wait_for_the_replicas()
    cluster.with_role(LEADER)[0].kill()
    cluster.recover(recipe)


def test_with_two_masters_of_three_lost_their_replicas_take_over(start):
    cluster, recipe = start(password="")
    cluster.write_some()
    cluster.wait_for_the_replicas()
    for master in cluster.with_role(LEADER)[:2]:
        master.kill()
    cluster.eventually(lambda: not cluster.with_role(LEADER), "the cluster to be down")
    forecast = recipe.run("recover", "--dry-run").events[-1]
    assert (forecast["outcome"], forecast["hosts"]) == ("done", 2)
    cluster.recover(recipe)


def test_a_master_stays_stopped_while_the_only_copy_does_not_answer(start):
    cluster, recipe = start(password="")
    cluster.write_some()
    cluster.wait_for_the_replicas()
    master, replica = cluster.group_of(cluster.machines[0])
    boot = replica.boot
    replica.systemctl("kill", "--signal=STOP")
    master.kill()
    halted = recipe.run("recover", "--set=cluster.promote.timeout=10s", expect=3)
    assert "may hold the only copy" in halted.stdout
    assert master.state != "active" and replica.boot == boot
    replica.systemctl("kill", "--signal=CONT")
    cluster.recover(recipe, "resume", "--retry-failed")
