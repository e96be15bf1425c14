"""Thousands of instant hosts (many_endpoints.c), with a real HAProxy and etcd when asked."""

import json
import re
import resource
import subprocess
from typing import NamedTuple

from measuring import PROGRAMS

from harness.etcd import Etcd, encode
from harness.haproxy import HAProxy
from harness.web import http_get

FIGURES = (
    "process_threads 40\nprocess_max_threads 4096\nprocess_open_fds 90\nprocess_max_fds 1024\n"
)
MEMBERS_PREFIX = "/members/"
PUTS_A_TRANSACTION = 128


class Counts(NamedTuple):
    """Of the whole fleet, without the balancer's health checks."""

    requests: int
    probes: int
    probes_at_rest: int  # Of hosts that have not been restarted.
    maps: int
    restarts: int
    restarted_hosts: int


def address_of(number):
    return f"127.{1 + number // 62_500}.{number // 250 % 250}.{number % 250 + 1}"


def metrics_page(size):
    line = 'http_request_seconds_bucket{{handler="/api/v1/item{0}",le="0.25"}} {0}\n'
    return "".join(line.format(number) for number in range(size // len(line))) + FIGURES


def headroom(call):
    """The plan's section, for a call that answers with FIGURES."""
    return {
        resource: {"used": {**call, "metric": used}, "limit": {**call, "metric": limit}}
        for resource, used, limit in (
            ("threads", "process_threads", "process_max_threads"),
            ("fds", "process_open_fds", "process_max_fds"),
        )
    }


def allow_all_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class LargeFleet:
    """plan has identity, probe and headroom gates, and gains a section with each service."""

    def __init__(self, bench, size, warmup_seconds=0, metrics_bytes=8_000, members=None):
        self.bench = bench
        self.names = [f"fe{number:05}.example.net" for number in range(size)]
        self.addresses = [address_of(number) for number in range(size)]
        pages = [
            bench.write("metrics", metrics_page(metrics_bytes)),
            bench.write("members", json.dumps(members or {"members": self.names})),
        ]
        server = bench.processes.start(
            [PROGRAMS / "many_endpoints", *pages, warmup_seconds * 1000],
            stdin=subprocess.PIPE,
            preexec_fn=allow_all_descriptors,
        )
        self.port = int(server.wait_until(lambda: server.stdout, "the hosts listen"))
        rows = "".join(f"{name},{address}\n" for name, address in self.hosts())
        self.plan = {
            "hosts": {"file": bench.write("hosts.csv", f"name,address\n{rows}")},
            "restart": {"http": {"url": self.url("restart"), "method": "POST"}},
            "identity": {"http": self.url("status"), "json": "/boot"},
            "probes": [{"http": self.url("work")}],
            "headroom": headroom({"http": self.url("metrics")}),
        }

    def hosts(self):
        return zip(self.names, self.addresses)

    def url(self, page, address="{{address}}"):
        return f"http://{address}:{self.port}/{page}"

    def counts(self):
        return Counts(*http_get(self.url("counts", "127.0.0.1")).json())

    def add_haproxy(self):
        servers = "".join(f"  server {name} {at}:{self.port}\n" for name, at in self.hosts())
        config = (
            "backend edge\n  balance leastconn\n  option httpchk GET /health\n"
            f"  default-server check inter 5s\n{servers}"
        )
        self.haproxy = self.bench.keep(HAProxy(self.bench.processes, config))
        self.plan["balancer"] = {"haproxy": {"sockets": [self.haproxy.socket]}}

    def add_etcd(self):
        self.etcd = self.bench.keep(Etcd(self.bench.processes, self.bench.new_folder()))
        puts = [{"request_put": {"key": encode(MEMBERS_PREFIX + name)}} for name in self.names]
        for first in range(0, len(puts), PUTS_A_TRANSACTION):
            self.etcd.call("kv/txn", {"success": puts[first:][:PUTS_A_TRANSACTION]})
        self.plan["membership"] = {
            "authority": {"etcd": {"endpoints": self.etcd.endpoints, "prefix": MEMBERS_PREFIX}},
            "host": {"http": self.url("members"), "json": "/members"},
        }

    def balancer_requests(self):
        """Conversations on HAProxy's socket so far, this one included."""
        return int(self.haproxy.info()["CumReq"])

    def authority_requests(self):
        page = http_get(f"{self.etcd.endpoint}/metrics").text
        return sum(map(float, re.findall(r"^grpc_server_started_total\S+ (\S+)", page, re.M)))
