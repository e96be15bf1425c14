"""Hosts that leave the inventory, with a real etcd and a real HAProxy."""

import json

import pytest

from harness.load import Load
from harness.plans import plan_for
from harness.pools import Pool
from harness.relight import journal_records
from harness.waiting import wait_until

LOST = ["s6", "s7", "s8"]


class RegisteredFleet:
    """Eight hosts that have a key in etcd for as long as they live."""

    def __init__(self, stand_in, etcd, haproxy):
        self._stand_in, self.etcd = stand_in, etcd()
        self.servers = {f"s{number}": stand_in() for number in range(1, 9)}
        self.started = []
        self.starter = stand_in({"/start": self._start})
        lines = [
            f"  server {name} 127.0.0.1:{server.port} check inter 100ms fall 1 rise 1"
            for name, server in self.servers.items()
        ]
        self.web = Pool("web", "\n".join([*lines, ""]))
        self.proxy = haproxy(self.web)
        for name in self.servers:
            self.register(name, name)

    def register(self, key, name):
        entry = {"address": "127.0.0.1", "labels": {"port": self.servers[name].port}}
        self.etcd.put(f"/hosts/{key}", json.dumps(entry))

    def kill(self, names):
        for name in names:
            self.servers[name].close()
            self.etcd.delete(f"/hosts/{name}")
        wait_until(lambda: all(self.status(name) == "DOWN" for name in names), "they are down")

    def status(self, name):
        return self.proxy.status("web", name)

    def _start(self, request):
        name = request.path.partition("?")[2]
        self.started.append(name)
        self.servers[name] = self._stand_in(port=self.servers[name].port)
        self.register(name, name)
        return "started\n"

    def plan(self, **keys):
        usual = {
            "hosts": {"etcd": {"endpoints": self.etcd.endpoint, "prefix": "/hosts/"}},
            "restart": {"http": f"{self.starter.url}/start?{{{{name}}}}"},
            "balancer": {"haproxy": {"sockets": [self.proxy.socket], "backends": ["web"]}},
            "pace": {"min_serving": "75%", "batch": 8},
        }
        return plan_for([], **{**usual, **keys})


@pytest.fixture
def hosts(stand_in, etcd, haproxy):
    return RegisteredFleet(stand_in, etcd, haproxy)


@pytest.fixture
def known(relight, hosts, write_plan):
    """known(**keys) writes a plan, and puts a run of it on record."""

    def write(**keys):
        plan = write_plan(hosts.plan(**keys))
        assert relight("recover", plan, "--yes", "--json").expect(0).summary["warnings"] == []
        return plan

    return write


def floor_of_last_run(relight):
    (cell,) = [record for record in journal_records(relight.state_dir) if record["event"] == "cell"]
    return cell["floor"]


def test_hosts_whose_keys_died_with_them_keep_the_floor_up_and_are_started(relight, hosts, known):
    plan = known()
    hosts.kill(LOST)
    assert "s7" in relight("diagnose", plan).stdout
    roll = relight("restart", plan, "--dry-run", "--json").expect(3).events[-1]
    assert (roll["floor"], roll["order"]) == (6, [])

    with Load(hosts.web.url.replace("/load", "/work"), clients=2) as load:
        summary = relight("recover", plan, "--yes", "--json").expect(0).summary
    assert load.failures == []
    (warning,) = [text for text in summary["warnings"] if "missing from the inventory" in text]
    assert "s[6-8]" in warning
    assert summary["done"] == sorted(hosts.started) == LOST
    assert floor_of_last_run(relight) == 6
    assert {hosts.status(name) for name in hosts.servers} == {"UP"}


def test_an_inventory_that_an_outage_has_emptied_can_be_recovered(relight, hosts, known):
    plan = known()
    hosts.kill(list(hosts.servers))
    assert len(relight("recover", plan, "--yes", "--json").expect(0).summary["done"]) == 8


def test_those_that_the_balancer_has_dropped_too_are_named_once_and_let_go(relight, hosts, known):
    plan = known()
    hosts.kill(LOST)
    for name in LOST:
        hosts.proxy.change(f"set server web/{name} state maint")
    hosts.proxy.command("del server web/s8")
    assert "s[6-8]" in relight("recover", plan, "--yes").expect(0).stderr
    assert floor_of_last_run(relight) == 4
    assert "missing" not in relight("recover", plan, "--yes").expect(0).stderr
    assert not hosts.started


def test_with_no_balancer_they_are_named(relight, hosts, known):
    plan = known(balancer=None, drain=None)
    hosts.kill(LOST)
    assert "s[6-8]" in relight("recover", plan, "--yes", "--json").summary["warnings"][0]
    assert not hosts.started


def test_a_host_under_a_new_name_is_not_missing(relight, hosts, known):
    plan = known()
    hosts.etcd.delete("/hosts/s8")
    hosts.register("renamed", "s8")
    assert "missing" not in relight("recover", plan, "--dry-run").stderr


def test_what_a_person_struck_off_is_started_only_by_name(relight, hosts, known, tmp_path):
    rows = [f"{name},127.0.0.1,{server.port}\n" for name, server in hosts.servers.items()]
    inventory = tmp_path / "hosts.csv"
    inventory.write_text("".join(["name,address,port\n", *rows]))
    plan = known(hosts={"file": inventory})
    hosts.kill(["s8"])
    inventory.write_text("".join(["name,address,port\n", *rows[:-1]]))
    assert "s8" in relight("recover", plan, "--yes").expect(0).stderr
    assert not hosts.started
    relight("recover", plan, "--yes", "--hosts", "s8").expect(0)
    assert hosts.started == ["s8"]
