"""The recipe `etcd`, on five members under Debian's unit."""

import json

import pytest

from harness import require_program
from harness.certificates import Certificates
from harness.etcd import encode
from harness.machines import packaged_unit
from harness.real_cluster import FOLLOWER, LEADER, RealCluster
from harness.recipes import Recipe
from harness.web import http_request

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(600)]


class Etcd(RealCluster):
    need = 3

    def __init__(self, machines, cleanup, certificates=None):
        self._certificates = certificates
        self._tls = certificates and certificates.client_context()
        self.scheme = "https" if certificates else "http"
        super().__init__(machines, cleanup)

    def install(self, machine):
        peers = ",".join(f"{m.address}=http://{m.address}:2380" for m in self.machines)
        settings = {
            "NAME": machine.address,
            "LISTEN_CLIENT_URLS": f"{self.scheme}://{machine.address}:2379",
            "ADVERTISE_CLIENT_URLS": f"{self.scheme}://{machine.address}:2379",
            "LISTEN_PEER_URLS": f"http://{machine.address}:2380",
            "INITIAL_ADVERTISE_PEER_URLS": f"http://{machine.address}:2380",
            "INITIAL_CLUSTER": peers,
            "ELECTION_TIMEOUT": 3000,  # So that a busy machine causes no election.
        }
        if self._certificates:
            files = {"TRUSTED_CA": "ca.crt", "CERT": "server.crt", "KEY": "server.key"}
            for key, name in files.items():
                text = (self._certificates.folder / name).read_text()
                settings[f"{key}_FILE"] = machine.write(name, text)
            settings["CLIENT_CERT_AUTH"] = "true"
        machine.own("/etc/default", "/var/lib/etcd")
        machine.write("/etc/default/etcd", "".join(f"ETCD_{k}={v}\n" for k, v in settings.items()))
        machine.install("etcd", packaged_unit("etcd"))

    def call(self, machine, path, **request):
        url = f"{self.scheme}://{machine.address}:2379/v3/{path}"
        reply = http_request("POST", url, json.dumps(request), timeout=10, tls=self._tls)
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


def test_a_roll_over_tls_stops_only_followers_and_changes_the_leader_at_most_twice(
    machines, cleanup, relight, processes, tmp_path
):
    require_program("etcdctl")
    five = machines(5)
    certificates = Certificates(processes, tmp_path, [machine.address for machine in five])
    cluster, tls = Etcd(five, cleanup, certificates), certificates.plan
    env = {"ETCDCTL_CACERT": tls["ca"], "ETCDCTL_CERT": tls["cert"], "ETCDCTL_KEY": tls["key"]}
    answers = {"scheme": "https", "tls": tls}
    recipe = Recipe(relight, "etcd", answers, five.host_set, {**five.env, **env})
    term = cluster.term()
    assert {stop.role for stop in cluster.roll(recipe)} == {FOLLOWER}
    assert cluster.term() - term <= 2


def test_it_recovers_from_a_lost_quorum_and_from_a_full_stop(machines, cleanup, relight):
    five = machines(5)
    cluster = Etcd(five, cleanup)
    recipe = Recipe(relight, "etcd", {"scheme": "http", "tls": None}, five.host_set, five.env)
    cluster.lose(cluster.with_role(LEADER) + cluster.with_role(FOLLOWER)[:2])
    cluster.recover(recipe)
    cluster.lose(cluster.machines)
    cluster.recover(recipe)
