"""The recipe `patroni`, on three members behind a writers' and a readers' backend."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from harness import free_port, require_program
from harness.machines import packaged_unit
from harness.programs import require_module
from harness.real_cluster import FOLLOWER, LEADER, RealCluster
from harness.recipes import Recipe
from harness.web import http_request

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(900)]

BACKEND = """listen {name}
  mode tcp
  bind 127.0.0.1:{port}
  option httpchk GET {page}
  default-server check port 8008 inter 500ms fall 2 rise 2 on-marked-down shutdown-sessions
  timeout check 10s
"""
ROLE = """SELECT pg_is_in_recovery(),
    EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')"""


class Patroni(RealCluster):
    need = 1

    def __init__(self, machines, cleanup, etcd, haproxy):
        self._psycopg = require_module("psycopg2")
        self.errors = (OSError, self._psycopg.Error)
        self._etcd = etcd
        self._ports = {"writers": free_port(), "readers": free_port()}
        servers = "".join(f"  server {m.address} {m.address}:5432\n" for m in machines)
        self.balancer = haproxy(
            "".join(
                BACKEND.format(name=name, port=self._ports[name], page=page) + servers
                for name, page in [("writers", "/primary"), ("readers", "/replica")]
            )
        )
        super().__init__(machines, cleanup)
        self.eventually(lambda: self.ask("writers", "CREATE TABLE numbers (n INT)"), "a table")

    def install(self, machine):
        def at(port):
            return dict.fromkeys(["listen", "connect_address"], f"{machine.address}:{port}")

        config = {
            "scope": "shop",
            "name": machine.address,
            "restapi": at(8008),
            "etcd3": {"hosts": self._etcd.endpoint.removeprefix("http://")},
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": {"ttl": 30, "loop_wait": 2}, "initdb": ["no-sync"]},
            "postgresql": {
                **at(5432),
                "data_dir": "/var/lib/postgresql/data",
                "bin_dir": str(max(Path("/usr/lib/postgresql").glob("*/bin"))),
                "pgpass": str(machine.home / "pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "postgres"},
                },
                "use_pg_rewind": True,
                "basebackup": {"checkpoint": "fast"},
                "parameters": {"shared_buffers": "16MB", "fsync": "off"},
                "pg_hba": [
                    "local all all trust",
                    "local replication all trust",
                    "host all all 127.0.0.0/8 trust",
                    "host replication all 127.0.0.0/8 trust",
                ],
            },
        }
        machine.own("/etc/patroni", "/etc/postgresql", "/var/lib/postgresql")
        machine.own("/run/postgresql", "/dev/shm")
        machine.write("/etc/patroni/config.yml", json.dumps(config))
        machine.install("patroni", packaged_unit("patroni"))

    def query(self, host, port, statement):
        options = {"user": "postgres", "connect_timeout": 10}
        with closing(self._psycopg.connect(host=host, port=port, **options)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else True

    def ask(self, backend, statement):
        return self.query("127.0.0.1", self._ports[backend], statement)

    def ask_role(self, machine):
        is_replica, is_streaming = self.query(machine.address, 5432, ROLE)[0]
        return LEADER if not is_replica else FOLLOWER if is_streaming else None

    def write(self, number):
        self.ask("writers", f"INSERT INTO numbers VALUES ({number})")

    def read(self):
        return [number for number, in self.ask("writers", "SELECT n FROM numbers")]

    def become_synchronous(self):
        """Else a crash of the primary may lose its latest writes, whatever relight does."""
        url = f"http://{self.machines[0].address}:8008"
        settings = {"synchronous_mode": True, "synchronous_mode_strict": True}
        assert http_request("PATCH", f"{url}/config", json.dumps(settings)).status == 200

        def has_standby():
            return "sync_standby" in http_request("GET", f"{url}/cluster").text

        self.eventually(has_standby, "a synchronous standby")

    def assert_balanced(self):
        def counts():
            up = [key[0] for key, row in self.balancer.stat().items() if row["status"] == "UP"]
            return sorted(up) == ["readers"] * 3 + ["writers"] * 2  # With each backend's own row.

        self.eventually(counts, "one writer and two readers")


@pytest.fixture
def cluster(machines, cleanup, etcd, haproxy):
    require_program("patroni")
    cluster = Patroni(machines(3, user="postgres"), cleanup, etcd(), haproxy)
    cluster.assert_balanced()
    return cluster


@pytest.fixture
def recipe(relight, cluster):
    hosts = cluster.machines
    return Recipe(
        relight, "patroni", {}, hosts.host_set, hosts.env, haproxy=cluster.balancer.socket
    )


def test_a_roll_stops_only_replicas_and_never_drains_the_primary(cluster, recipe):
    [primary] = cluster.with_role(LEADER)
    assert {stop.role for stop in cluster.roll(recipe)} == {FOLLOWER}
    changes = [
        intent["change"] for intent in cluster.last_roll.find("intent", host=primary.address)
    ]
    assert changes[:2] == ["handover", "drain"]
    cluster.assert_balanced()


def test_it_recovers_from_a_lost_primary_and_from_a_full_stop(cluster, recipe):
    cluster.become_synchronous()
    cluster.lose(cluster.with_role(LEADER) + cluster.with_role(FOLLOWER)[:1])
    cluster.recover(recipe)
    cluster.lose(cluster.machines)
    cluster.recover(recipe)
    cluster.assert_balanced()
