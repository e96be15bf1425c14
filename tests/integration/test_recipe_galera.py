"""The recipe `galera`, on three nodes under Debian's unit and its own bootstrap scripts."""

from contextlib import closing

import pytest

from harness.machines import packaged_unit
from harness.programs import require_module, require_program
from harness.real_cluster import FOLLOWER, RealCluster
from harness.recipes import Recipe

pytestmark = [pytest.mark.recipes, pytest.mark.timeout(900)]

CONFIG = """[client-server]
socket = /run/mysqld/mysqld.sock
[mysqld]
datadir = /var/lib/mysql
bind-address = {address}
skip-name-resolve
binlog_format = row
innodb_buffer_pool_size = 16M
innodb_log_file_size = 8M
aria_pagecache_buffer_size = 1M
key_buffer_size = 1M
wsrep_on = ON
wsrep_provider = /usr/lib/galera/libgalera_smm.so
wsrep_cluster_address = gcomm://{peers}
wsrep_node_address = {address}
wsrep_provider_options = "{options}"
"""
# The timeouts are long enough that a busy machine drops no node.
OPTIONS = (
    "gmcast.listen_addr=tcp://{address}:4567;ist.recv_bind={address};gcache.size=8M;"
    "gmcast.peer_timeout=PT10S;evs.suspect_timeout=PT10S;evs.inactive_timeout=PT20S"
)
SCHEMA = "CREATE DATABASE shop; CREATE TABLE shop.numbers (n INT PRIMARY KEY); "
SCHEMA += "CREATE USER shop; GRANT ALL ON shop.* TO shop"


class Galera(RealCluster):
    def __init__(self, machines, cleanup):
        self._pymysql = require_module("pymysql")
        self.errors = (OSError, self._pymysql.MySQLError)
        super().__init__(machines, cleanup)

    def install(self, machine):
        peers = ",".join(other.address for other in self.machines)
        options = OPTIONS.format(address=machine.address)
        machine.own("/etc/mysql", "/var/lib/mysql", "/run/mysqld")
        config = CONFIG.format(address=machine.address, peers=peers, options=options)
        machine.write("/etc/mysql/my.cnf", config)
        machine.install("mariadb", packaged_unit("mariadb"))

    def boot(self):
        first, *others = self.machines
        first.run("mariadb-install-db --user=mysql --skip-test-db && galera_new_cluster")
        first.run(f"mariadb -e '{SCHEMA}'")
        for machine in others:
            machine.run("systemctl start mariadb")

    def query(self, machine, statement):
        options = {"user": "shop", "autocommit": True, "read_timeout": 20}
        with closing(self._pymysql.connect(host=machine.address, **options)) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    def ask_role(self, machine):
        state = self.query(machine, "SHOW STATUS LIKE 'wsrep_local_state_comment'")
        return FOLLOWER if state[0][1] == "Synced" else None

    def write(self, number):
        machine = self.machines[number % 3]
        self.query(machine, f"INSERT INTO shop.numbers VALUES ({number})")

    def read(self):
        """What all three hold."""
        select = "SET STATEMENT wsrep_sync_wait = 1 FOR SELECT n FROM shop.numbers"
        return set.intersection(*({n for n, in self.query(m, select)} for m in self.machines))


@pytest.fixture
def cluster(machines, cleanup):
    require_program("galera_new_cluster")
    return Galera(machines(3, user="mysql"), cleanup)


@pytest.fixture
def recipe(relight, cluster):
    return Recipe(relight, "galera", {}, cluster.machines.host_set, cluster.machines.env)


def test_a_roll_keeps_two_synced_and_a_lost_quorum_comes_back(cluster, recipe):
    cluster.roll(recipe)
    cluster.lose(cluster.machines[:2])
    cluster.eventually(lambda: not cluster.role(cluster.machines[2]), "the quorum to be lost")
    cluster.recover(recipe)


def test_after_a_full_stop_the_node_with_the_last_writes_goes_first_once_it_is_known(
    cluster, recipe
):
    first, furthest, last = cluster.machines
    cluster.write_some()
    for machine in (first, last):
        machine.systemctl("stop")
    cluster.lose([furthest])
    config = (furthest.home / "etc/mysql/my.cnf").read_text()
    furthest.write("/etc/mysql/my.cnf", config.replace("/var/lib", "/absent"))
    halted = recipe.run("recover", expect=3)
    assert f"position of {furthest.address} is unknown" in halted.summary["reason"]
    assert "active" not in [machine.state for machine in cluster.machines]
    furthest.write("/etc/mysql/my.cnf", config)
    cluster.recover(recipe, "resume")
