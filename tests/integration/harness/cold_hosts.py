"""Hosts that harm a client whom the balancer sends to them too soon."""

import time

COLD_SECONDS = 0.4


def cold_hosts(stand_in, count):
    """For a while after its restart each fails /work and /load, though /health passes."""
    hosts = [stand_in() for _ in range(count)]
    for host in hosts:
        host.warm_at = 0

        def cool(host=host):
            host.warm_at = time.monotonic() + COLD_SECONDS

        def work(_, host=host):
            return "ok" if time.monotonic() >= host.warm_at else (500, "cold")

        host.on_restart(cool)
        host.routes["/work"] = host.routes["/load"] = work
    return hosts


def ports(hosts):
    return [host.port for host in hosts]


def restarts(hosts):
    return [host.restarts for host in hosts]


def at_each_restart(hosts, measure):
    """A list that gains measure() as each host restarts."""
    measures = []
    for host in hosts:
        host.on_restart(lambda: measures.append(measure()))
    return measures


def warnings(relight, path):
    found = relight("check", path, "--live", "--json").expect(0).find("finding", level="warning")
    return " ".join(str(finding) for finding in found)


def assert_refused(relight, path, hosts, *words):
    for command in (["check", "--live"], ["restart", "--dry-run"], ["restart", "--yes"]):
        said = relight(command[0], path, command[1]).expect(2).stderr
        assert all(word in said for word in words), said
    assert not any(restarts(hosts))
