"""What a run makes of a balancer's backends, weights, backups and counts of requests."""

from math import inf
from time import monotonic

import pytest

from harness import free_port
from harness.cold_hosts import at_each_restart, cold_hosts, ports, restarts, warnings
from harness.load import Load
from harness.nginx import Nginx, lines
from harness.plans import plan_for
from harness.pools import CHECKED, Pool, await_checks, carrying, plan, servers, settings


@pytest.fixture
def hosts(stand_in):
    return cold_hosts(stand_in, 4)


def test_backups_do_not_hold_up_the_floor(stand_in, haproxy, relight, write_plan):
    hosts = cold_hosts(stand_in, 9)
    web = Pool("web", servers(hosts[:6]) + servers(hosts[6:], f"{CHECKED} backup", first=7))
    proxy = haproxy(web)
    active = at_each_restart(hosts, lambda: carrying(proxy, "web"))
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 4, "batch": 5, "canary": 0}))
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 9 and min(active) >= 400 and load.failures == []


@pytest.mark.parametrize("option", ["", "option allbackups"])
def test_a_server_and_its_backups_are_never_all_out(option, hosts, haproxy, relight, write_plan):
    lines = servers(hosts[:1]) + servers(hosts[1:], f"{CHECKED} backup", first=2)
    web = Pool("web", f"  {option}\n{lines}")
    path = write_plan(plan(hosts, haproxy(web), pace={"batch": 4, "canary": 0}))
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []


def test_a_small_backend_keeps_a_floor_of_its_own(stand_in, haproxy, relight, write_plan):
    hosts = cold_hosts(stand_in, 8)
    small = Pool("small", servers(hosts[:2]))
    proxy = haproxy(f"{Pool('web', servers(hosts))}{small}")
    with Load(small.url) as load:
        relight("restart", write_plan(plan(hosts, proxy, pace={"canary": 0})), "--yes").expect(0)
    assert restarts(hosts) == [1] * 8 and load.failures == []


def test_a_backend_keeps_its_floor_before_the_balancers_first_checks(
    hosts, haproxy, relight, write_plan
):
    seldom = "check inter 4s rise 1 fall 3"
    small = Pool("small", servers(hosts[2:], seldom, first=3))
    proxy = haproxy(f"{Pool('web', servers(hosts, seldom))}{small}")
    pace = {"canary": 0, "min_serving": 1, "batch": 3}
    with Load(small.url) as load:
        relight(
            "restart", write_plan(plan(hosts, proxy, pace=pace)), "--yes", "--hosts=s[3-4]"
        ).expect(0)
    assert restarts(hosts) == [0, 0, 1, 1] and load.failures == []


def test_the_canary_is_the_first_in_order_before_the_balancers_first_checks(
    hosts, haproxy, relight, write_plan
):
    proxy = haproxy(Pool("web", servers(hosts, "check inter 3s rise 1 fall 3")))
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 3}))
    run = relight.start("restart", path, "--yes", "--json")
    assert run.wait_for("transition", to="draining")["host"] == "s1"


def test_a_backend_keeps_its_last_server_when_a_person_takes_the_other_in_mid_run(
    hosts, haproxy, relight, write_plan
):
    small = Pool("small", servers(hosts[1:3], first=2))
    proxy = haproxy(f"{Pool('web', servers(hosts))}{small}")
    await_checks(proxy)
    hosts[0].on_restart(lambda: proxy.change("set server small/s3 state maint"))
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 1, "order": ["s1"]}))
    with Load(small.url) as load:
        run = relight.start("restart", path, "--yes", "--json", "--hosts=s[1-2]")
        assert "a second server in backend small" in run.wait_for("waiting", on="floor")["reason"]
        proxy.change("set server small/s3 state ready")
        run.expect(0)
    assert restarts(hosts) == [1, 1, 0, 0] and load.failures == []


def test_a_host_in_slowstart_counts_by_its_weight(stand_in, haproxy, relight, write_plan):
    hosts = cold_hosts(stand_in, 6)
    web = Pool("web", servers(hosts, f"{CHECKED} slowstart 2s"))
    proxy = haproxy(web)
    weights = at_each_restart(hosts, lambda: carrying(proxy, "web"))
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 4, "batch": 2, "canary": 0}))
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 6 and min(weights) >= 400 and load.failures == []


def test_the_floor_of_a_backend_is_a_share_of_its_weight(hosts, haproxy, relight, write_plan):
    light = servers(hosts[2:], "weight 10 check inter 100ms", first=3)
    proxy = haproxy(Pool("web", servers(hosts[:2]) + light))
    weights = at_each_restart(hosts, lambda: carrying(proxy, "web"))
    relight("restart", write_plan(plan(hosts, proxy, pace={"canary": 0})), "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and min(weights) >= 110


@pytest.mark.parametrize("retries", ["", "retries 1\n  retry-on 500\n  option redispatch 1"])
def test_a_build_that_fails_only_clients_halts_at_the_canary(
    retries, hosts, haproxy, relight, write_plan
):
    for host in hosts:
        host.routes["/load"] = lambda _, host=host: (500, "new bug") if host.restarts else "ok"
    web = Pool("web", f"  {retries}\n{servers(hosts)}")
    proxy = haproxy(web)
    with Load(web.url):
        run = relight("restart", write_plan(plan(hosts, proxy, pace={"soak": "2s"})), "--yes")
    assert run.returncode != 0 and restarts(hosts) == [1, 0, 0, 0], run
    assert proxy.status("web", "s1") == "MAINT"


def keeping_state(path):
    return (
        f"global\n  server-state-file {path}\n"
        "defaults\n  mode http\n  timeout connect 5s\n  timeout client 60s\n  timeout server 60s\n"
        "  load-server-state-from-file global\n"
    )


def test_an_old_hold_that_a_reload_brings_back_is_lifted(
    hosts, haproxy, relight, write_plan, tmp_path
):
    saved = tmp_path / "state.txt"
    saved.write_text("1\n")
    proxy = haproxy(f"{keeping_state(saved)}{Pool('web', servers(hosts))}")
    before = settings(proxy)
    path = write_plan(plan(hosts, proxy, pace={"batch": 1}))
    assert "reload" not in warnings(relight, path)
    hosts[0].on_restart(lambda: saved.write_text(proxy.command("show servers state")))
    hosts[2].on_restart(proxy.reload)
    relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and settings(proxy) == before
    assert "still has web/s1 in maint" in warnings(relight, path)


@pytest.mark.parametrize(
    "binding", ["use-server s1 if TRUE", "cookie id insert\n  http-request set-header Cookie id=s1"]
)
def test_clients_bound_to_a_host_finish_their_requests_before_its_restart(
    binding, hosts, haproxy, relight, write_plan
):
    def slow(_):
        before = hosts[0].restarts
        hosts[0].closing.wait(0.7)
        return "ok" if hosts[0].restarts == before else (500, "cut short")

    hosts[0].routes["/load"] = slow
    web = Pool("web", f"  {binding}\n{servers(hosts, CHECKED + ' cookie s{number}')}")
    path = write_plan(plan(hosts, haproxy(web), drain={"quiet": "100ms", "timeout": "4s"}))
    with Load(web.url) as load:
        relight("restart", path, "--yes", "--hosts=s1").expect(0)
    assert hosts[0].restarts == 1 and load.failures == []


def test_each_nginx_upstream_keeps_a_floor(stand_in, processes, new_folder, relight, write_plan):
    hosts = cold_hosts(stand_in, 8)
    nginx = Nginx(processes, new_folder("nginx"), f"server 127.0.0.1:{free_port()};")
    both = nginx.folder / "both.conf"
    both.write_text(f"upstream two {{ {lines(hosts[:2])} }} upstream six {{ {lines(hosts[2:])} }}")
    nginx.reload(extra="location /two/ { proxy_pass http://two/; }", http=f"include {both};")
    pace = {"batch": 2, "canary": 0}
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(file=both), pace=pace))
    with Load(f"{nginx.url}/two/load") as load:
        relight("restart", path, "--yes", "--hosts=s[1-4]").expect(0)
    assert restarts(hosts) == [1] * 4 + [0] * 4 and load.failures == []


def test_nginxs_backups_do_not_hold_up_the_floor(
    stand_in, processes, new_folder, relight, write_plan
):
    hosts = cold_hosts(stand_in, 5)
    nginx = Nginx(processes, new_folder("nginx"), lines(hosts[:3]) + lines(hosts[3:], "backup"))
    marks = at_each_restart(hosts, nginx.upstream.read_text)
    pace = {"min_serving": 2, "batch": 3, "canary": 0}
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(), pace=pace))
    relight("restart", path, "--yes").expect(0)
    assert max(text.count(" down") - text.count("backup down") for text in marks) == 1


def test_a_target_that_is_still_initial_does_not_serve(hosts, stand_in, relight, write_plan):
    healthy_at = dict.fromkeys(("s1", "s2", "s3", "s4"), 0)

    def switch(delay):
        return lambda request: healthy_at.update({request.body.decode(): monotonic() + delay}) or ""

    def states(_=None):
        return {
            name: "unused" if at == inf else "initial" if at > monotonic() else "healthy"
            for name, at in healthy_at.items()
        }

    api = stand_in({"/drain": switch(inf), "/enable": switch(1.5), "/states": states})
    calls = {
        verb: {"http": {"url": f"{api.url}/{verb}", "body": "{{name}}"}}
        for verb in ("drain", "enable")
    }
    calls["states"] = {"http": f"{api.url}/states"}
    serving = at_each_restart(hosts, lambda: list(states().values()).count("healthy"))
    plan = plan_for(ports(hosts), balancer={"calls": calls}, pace={"min_serving": 3, "canary": 0})
    relight("restart", write_plan(plan), "--yes", "--hosts=s[1-2]").expect(0)
    assert serving == [3, 3]
