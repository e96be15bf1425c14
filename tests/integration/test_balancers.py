"""nginx, a health page that HAProxy polls, and the plan's own calls."""

import json
import time

import pytest

from harness import free_port
from harness.load import Load
from harness.nginx import Nginx
from harness.plans import HOST, plan_for
from harness.pools import settings


@pytest.fixture
def hosts(stand_in):
    """Each fails every request that overlaps its restart."""
    fleet = [stand_in() for _ in range(4)]
    for host in fleet:

        def work(_, host=host):
            restarts = host.restarts
            time.sleep(0.15)
            return "ok" if host.restarts == restarts else (500, "cut short")

        host.routes["/load"] = work
    return fleet


def ports(hosts):
    return [host.port for host in hosts]


@pytest.fixture
def nginx(hosts, processes, new_folder):
    upstream = (
        "# server 127.0.0.1:{0};\r\nserver 127.0.0.1:{0} weight=2 ; # first\r\n"
        "\tserver 127.0.0.1:{1};server 127.0.0.1:{2};\nserver 127.0.0.1:{3} down;"
    )
    return Nginx(processes, new_folder("nginx"), upstream.format(*ports(hosts)))


def test_nginx_loses_no_request_and_its_file_ends_as_it_began(hosts, nginx, relight, write_plan):
    before = nginx.upstream.read_bytes()
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    with Load(f"{nginx.url}/load") as load:
        relight("restart", path, "--yes", "--hosts=s[1-3]").expect(0)
    assert [host.restarts for host in hosts] == [1, 1, 1, 0]
    assert load.failures == [] and load.successes > 0
    assert nginx.upstream.read_bytes() == before


def test_nginx_is_changed_over_ssh(hosts, nginx, sshd, relight, write_plan):
    before, during = nginx.upstream.read_bytes(), []
    hosts[1].on_restart(lambda: during.append(nginx.upstream.read_text()))
    balancer = nginx.plan(ssh="127.0.0.1", timeout="30s")
    path = write_plan(plan_for([*ports(hosts), free_port()], balancer=balancer, ssh=sshd().plan))
    relight("restart", path, "--yes", "--hosts=s2", "--set=pace.min_serving=1").expect(0)
    assert f"{hosts[1].port} down;" in during[0] and nginx.upstream.read_bytes() == before
    assert "for host s5" in relight("restart", path, "--yes").expect(2).stderr


@pytest.mark.parametrize("fault", ["busy port", "syntax"])
def test_an_nginx_reload_that_does_not_take_restarts_nothing(
    fault, hosts, nginx, relight, write_plan
):
    before = nginx.upstream.read_bytes()
    nginx.configure(f"listen 127.0.0.1:{hosts[0].port};" if fault == "busy port" else "nonsense;")
    drain = {"quiet": "100ms", "timeout": "500ms"}
    plan = plan_for(ports(hosts), balancer=nginx.plan(timeout="200ms"), drain=drain)
    run = relight("restart", write_plan(plan), "--yes", "--hosts=s1")
    cause = "the file was put back" if fault == "busy port" else "test failed"
    assert run.returncode != 0 and cause in run.stdout + run.stderr, run
    assert hosts[0].restarts == 0
    assert nginx.upstream.read_bytes() == before


def test_a_host_that_is_out_of_one_balancer_stays_out_of_it(
    hosts, nginx, haproxy, relight, write_plan
):
    servers = "".join(f"  server s{n} 127.0.0.1:{port}\n" for n, port in enumerate(ports(hosts), 1))
    proxy = haproxy(f"backend web\n{servers}")
    proxy.change("set server web/s1 state maint;set server web/s2 weight 0")
    before = nginx.upstream.read_bytes()
    servers_before = settings(proxy)
    balancers = [{"haproxy": {"sockets": [proxy.socket]}}, nginx.plan()]
    path = write_plan(plan_for(ports(hosts), balancer=balancers))
    relight("restart", path, "--yes", "--hosts=s1,s2,s4", "--set=pace.min_serving=1").expect(0)
    assert [host.restarts for host in hosts] == [1, 1, 0, 1]
    assert settings(proxy) == servers_before
    assert nginx.upstream.read_bytes() == before


def test_a_health_page_drain_outlasts_the_balancers_checks(
    hosts, haproxy, relight, write_plan, tmp_path
):
    port = free_port()
    servers = "".join(
        f"  server s{n} 127.0.0.1:{host.port} check inter 500ms fall 2 rise 1\n"
        for n, host in enumerate(hosts, 1)
    )
    proxy = haproxy(f"listen web\n  bind 127.0.0.1:{port}\n  option httpchk /health\n{servers}")
    flag = tmp_path / "s1.drained"
    hosts[0].routes["/health"] = lambda _: (503, "draining") if flag.exists() else "ok"
    seen = []
    hosts[0].on_restart(lambda: seen.append(proxy.status("web", "s1")))
    page = {
        "page": {"http": f"{HOST}/health"},
        "drain": {"command": ["touch", "{{name}}.drained"]},
        "enable": {"command": ["rm", "-f", "{{name}}.drained"]},
        "check_interval": "500ms",
        "check_failures": 2,
    }
    plan = plan_for(ports(hosts), balancer={"health_page": page}, pace={"soak": "1s"})
    with Load(f"http://127.0.0.1:{port}/load") as load:
        relight("restart", write_plan(plan), "--yes", "--hosts=s1").expect(0)
    assert seen == ["DOWN"] and load.failures == []
    assert proxy.status("web", "s1") == "UP"


def test_calls_are_batched_and_a_late_drain_is_waited_for(hosts, stand_in, relight, write_plan):
    states = {f"s{number}": ["up"] for number in range(1, 5)}

    def switch(request, *coming):
        for name in json.loads(request.body)["hosts"]:
            states[name] = list(coming)
        return "ok"

    def advance(_):
        return {name: (now.pop(0) if len(now) > 1 else now[0]) for name, now in states.items()}

    late = ["up", "up", {"state": "out", "sessions": 2}, "draining", "out"]
    api = stand_in(
        {
            "/drain": lambda request: switch(request, *late),
            "/enable": lambda request: switch(request, "up"),
            "/states": advance,
        }
    )
    seen = []
    for number, host in enumerate(hosts, 1):
        host.on_restart(lambda name=f"s{number}": seen.append(list(states[name])))
    calls = {
        name: {"http": {"url": f"{api.url}/{name}", "body": '{"hosts": ["{{hosts}}"]}'}}
        for name in ("drain", "enable")
    }
    calls["states"] = {"http": f"{api.url}/states"}
    plan = plan_for(ports(hosts), balancer={"calls": calls}, pace={"canary": 0})
    relight("restart", write_plan(plan), "--yes").expect(0)
    assert seen == [["out"]] * 4
    assert len(json.loads(api.hits("/drain")[0].body)["hosts"]) == 2
    assert all(state == ["up"] for state in states.values())


@pytest.mark.parametrize("name", ["cell", "pool"])
def test_hosts_share_a_call_only_where_it_reads_the_same(
    name, hosts, stand_in, relight, write_plan
):
    pools = {"a": {"s1": "up", "s3": "up"}, "b": {"s2": "up", "s4": "up"}}

    def switch(pool, state):
        def answer(request):
            pools[pool].update(dict.fromkeys(json.loads(request.body), state))
            return "ok"

        return answer

    api = stand_in()
    for pool, states in pools.items():
        api.routes[f"/{pool}/drain"] = switch(pool, "out")
        api.routes[f"/{pool}/enable"] = switch(pool, "up")
        api.routes[f"/{pool}/states"] = states
    calls = {
        verb: {"http": {"url": "{{api}}/" + verb, "body": "[{{hosts}}]"}}
        for verb in ("drain", "enable", "states")
    }
    pace = {"canary": 0, "batch": 4, "min_serving": 0, "cells_at_once": "all"}
    plan = plan_for(ports(hosts), balancer={"calls": calls}, pace=pace)
    plan["vars"] = {"api": api.url + "/{{" + name + "}}", "pool": "a"}
    for entry, pool in zip(plan["hosts"]["list"], "abab"):
        entry.update(cell=pool if name == "cell" else "one")
        entry["labels"]["pool"] = pool

    relight("restart", write_plan(plan), "--yes").expect(0)

    assert pools == {"a": {"s1": "up", "s3": "up"}, "b": {"s2": "up", "s4": "up"}}
    assert [host.restarts for host in hosts] == [1] * 4


def test_a_failed_enable_names_the_host(hosts, relight, write_plan):
    calls = {"drain": {"command": ["true"]}, "enable": {"command": ["false"]}}
    path = write_plan(plan_for(ports(hosts), balancer={"calls": calls}))
    run = relight("restart", path, "--yes", "--json", "--hosts=s2")
    assert run.returncode != 0 and run.summary["out_of_service"] == ["s2"], run


def test_calls_read_each_hosts_own_state_and_ramp_a_share(stand_in, relight, write_plan):
    host = stand_in()
    state, shares, during = ["down"], [], []
    host.routes.update(
        {
            "/work": lambda _: "ok" if host.restarts else (500, "latched"),
            "/drain": lambda _: state.append("out") or "ok",
            "/enable": lambda _: state.append("up") or "ok",
            "/state": lambda _: state[-1],
            "/share": lambda request: shares.append(request.path.partition("?")[2]) or "ok",
            "/errors": "0",
        }
    )
    host.on_restart(lambda: during.append((state[-1], *shares)))
    calls = {name: {"http": f"{HOST}/{name}"} for name in ("drain", "enable")}
    calls["states"] = {"http": f"{HOST}/state"}
    calls["set_share"] = {"http": host.url + "/share?{{share}}"}
    traffic = {"steps": ["50%", "100%"], "hold": "200ms", "errors": {"http": f"{host.url}/errors"}}
    plan = plan_for(
        [host.port], balancer={"calls": calls}, traffic=traffic, pace={"min_serving": 1}
    )
    path = write_plan(plan)
    run = relight.start("recover", path, "--yes", "--set=traffic.hold=10m")
    run.wait_until(lambda: shares == ["0", "50"], "the first step")
    assert during == [("out", "0")] and state[-1] == "up"
    relight("abort", path).expect(0)
    run.wait().expect(6)

    relight("recover", path, "--yes").expect(0)
    assert shares == ["0", "50", "100"]


@pytest.fixture
def pool(stand_in):
    """A balancer that shows pool.states, and changes them for drain and enable."""
    api = stand_in()
    api.states = {f"s{number}": "healthy" for number in range(1, 5)}

    def switch(state):
        return lambda request: api.states.update({request.body.decode(): state}) or "ok"

    api.routes.update(
        {"/drain": switch("unused"), "/enable": switch("healthy"), "/states": api.states}
    )
    calls = {
        verb: {"http": {"url": f"{api.url}/{verb}", "body": "{{name}}"}}
        for verb in ("drain", "enable")
    }
    api.balancer = {"calls": {**calls, "states": {"http": f"{api.url}/states"}}}
    return api


def test_an_unhealthy_draining_target_is_drained_and_recovered(hosts, pool, relight, write_plan):
    pool.states["s1"] = "unhealthy.draining"
    hosts[0].routes["/work"] = lambda _: "ok" if hosts[0].restarts else (500, "broken")
    seen = []
    hosts[0].on_restart(lambda: seen.append(pool.states["s1"]))
    path = write_plan(plan_for(ports(hosts), balancer=pool.balancer))
    relight("recover", path, "--yes").expect(0)
    assert seen == ["unused"] and pool.states["s1"] == "healthy"


def test_calls_drain_each_alias_that_is_in_and_no_other(hosts, pool, relight, write_plan):
    pool.states.update(second="healthy", parked="unused")
    before, seen = dict(pool.states), []
    hosts[0].on_restart(lambda: seen.extend(pool.states[name] for name in ("s1", "second")))
    plan = plan_for(ports(hosts), balancer=pool.balancer)
    entries = plan["hosts"]["list"]
    entries += [{**entries[0], "name": name} for name in ("second", "parked", "exporter")]
    relight("restart", write_plan(plan), "--yes", "--hosts=s1").expect(0)
    assert seen == ["unused", "unused"] and pool.states == before
