"""HAProxy backends for stand-in hosts, and what HAProxy shows of them."""

from harness.cold_hosts import ports
from harness.plans import plan_for
from harness.ports import free_port
from harness.waiting import wait_until

CHECKED = "weight 100 check inter 100ms rise 1 fall 2"


def servers(hosts, options=CHECKED, first=1, prefix="s"):
    return "".join(
        f"  server {prefix}{number} 127.0.0.1:{host.port} {options.format(number=number)}\n"
        for number, host in enumerate(hosts, first)
    )


class Pool:
    """A backend with a port of its own. No failed request is tried again."""

    def __init__(self, name, lines, check="/health"):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/load"
        self.text = (
            f"listen {name}\n  bind 127.0.0.1:{port}\n  retries 0\n"
            f"  option httpchk {check}\n{lines}"
        )

    def __str__(self):
        return self.text


def behind_pool(haproxy, hosts, options=CHECKED):
    """A HAProxy with one backend, web. Its url is for clients, and its key for a plan."""
    pool = Pool("web", servers(hosts, options))
    proxy = haproxy(pool)
    proxy.url, proxy.key = pool.url, {"haproxy": {"sockets": [proxy.socket]}}
    await_checks(proxy)
    return proxy


def plan(hosts, proxy, haproxy_keys=None, **keys):
    balancer = {"haproxy": {"sockets": [proxy.socket], **(haproxy_keys or {})}}
    return plan_for(ports(hosts), balancer=balancer, **keys)


def await_checks(proxy):
    """Until no server is on its way up or down, as in "UP 1/2"."""
    wait_until(lambda: all("/" not in row["status"] for row in proxy.stat().values()), "checks")


def settings(proxy):
    """{BACKEND/SERVER: (forced admin state, weight, whether its agent is heard)}"""
    rows = (line.split() for line in proxy.command("show servers state").splitlines()[2:] if line)
    return {f"{r[1]}/{r[3]}": (int(r[6]) & 9, int(r[7]), bool(int(r[14]) & 4)) for r in rows}


def carrying(proxy, backend):
    """The effective weight of the backend's ordinary servers that get traffic."""
    return sum(
        int(row["weight"])
        for (name, server), row in proxy.stat().items()
        if name == backend and server != "BACKEND" and row["act"] == "1"
        if row["status"].startswith(("UP", "no check"))
    )
