"""--broken and --only stopped, against a real HAProxy whose checks the hosts still pass."""

import pytest

from harness.plans import HOST, plan_for
from harness.stand_in import hung
from harness.waiting import wait_until


class Hosts:
    """Six hosts. A restart cures whatever ails one, and starts one that is stopped."""

    def __init__(self, stand_in, haproxy):
        self._stand_in = stand_in
        self.servers = {f"s{number}": stand_in() for number in range(1, 7)}
        self.restarted = []
        self.manager = stand_in({"/restart": self._restart})
        lines = [
            f"  server {name} 127.0.0.1:{server.port} check inter 100ms fall 1 rise 1"
            for name, server in self.servers.items()
        ]
        head = ["backend web", "  option httpchk GET /health", "  timeout check 30s"]
        self.proxy = haproxy("\n".join([*head, *lines, ""]))

    def _restart(self, request):
        name = request.path.partition("?")[2]
        self.restarted.append(name)
        old = self.servers[name]
        old.close()
        self.servers[name] = self._stand_in(
            {"/status": {"boot": f"new-{len(self.restarted)}"}}, port=old.port
        )
        return "restarted\n"

    def plan(self):
        return plan_for(
            [server.port for server in self.servers.values()],
            restart={"http": f"{self.manager.url}/restart?{{{{name}}}}"},
            identity={"http": f"{HOST}/status", "json": "/boot", "timeout": "500ms"},
            probes=[{"http": f"{HOST}/work", "timeout": "500ms"}],
            balancer={"haproxy": {"sockets": [self.proxy.socket], "backends": ["web"]}},
            pace={"min_serving": 5, "stall": "20s"},
        )


@pytest.fixture
def hosts(stand_in, haproxy):
    return Hosts(stand_in, haproxy)


@pytest.fixture
def plan(hosts, write_plan):
    return write_plan(hosts.plan())


def forecast_order(relight, plan, *flags):
    return sorted(relight("recover", plan, "--dry-run", "--json", *flags).events[-1]["order"])


def test_hosts_that_hang_behind_a_green_check_are_restarted_on_the_operators_word(
    relight, hosts, plan
):
    hanging = ["s1", "s2", "s3", "s4"]
    for name in hanging:
        hosts.servers[name].routes.update({"/work": hung, "/status": hung})
    assert forecast_order(relight, plan, "--broken", "s[1-4]") == hanging
    relight("recover", plan, "--yes", "--broken", "s[1-4]").expect(0)
    assert sorted(hosts.restarted) == hanging


def test_only_stopped_leaves_a_live_process_alone_however_it_fails(relight, hosts, plan):
    hosts.servers["s1"].routes.update({"/work": (500, ""), "/health": (500, "")})
    hosts.servers["s2"].close()
    wait_until(
        lambda: {hosts.proxy.status("web", name) for name in ("s1", "s2")} == {"DOWN"},
        "both are down",
    )
    assert forecast_order(relight, plan) == ["s1", "s2"]
    assert forecast_order(relight, plan, "--only", "stopped") == ["s2"]
    summary = relight("recover", plan, "--yes", "--json", "--only", "stopped").summary
    assert hosts.restarted == summary["done"] == ["s2"]
    assert hosts.proxy.status("web", "s1") == "DOWN"


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_that_waits_for_a_second_witness_takes_it_from_resume(
    relight, hosts, plan, is_killed
):
    hanging = ["s1", "s2", "s3", "s4"]
    for name in hanging:
        hosts.servers[name].routes.update({"/work": hung, "/status": hung})
    run = relight.start("recover", plan, "--yes", "--json")
    run.wait_for("surveyed")
    assert not hosts.restarted
    if is_killed:
        run.kill()
    relight("resume", plan, "--broken", "s[1-4]").expect(0)
    run.wait()
    assert sorted(hosts.restarted) == hanging
