"""The ways in which HAProxy is ordinarily set up, judged from its clients' side."""

import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import free_port, http_get, wait_until
from harness.cold_hosts import assert_refused, cold_hosts, restarts, warnings
from harness.dns import NameServer
from harness.load import Load
from harness.plans import plan_for
from harness.pools import CHECKED, Pool, carrying, plan, servers, settings


@pytest.fixture
def hosts(stand_in):
    return cold_hosts(stand_in, 4)


def serve(cleanup, handler):
    port = free_port()
    server = cleanup.enter_context(socketserver.TCPServer(("127.0.0.1", port), handler))
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    cleanup.callback(server.shutdown)
    return port


@pytest.fixture
def agent(cleanup):
    """agent(words) is the port of an agent that always answers with them, or with words()."""

    def start(words):
        class Answer(socketserver.BaseRequestHandler):
            def handle(self):
                self.request.sendall(f"{words() if callable(words) else words}\n".encode())

        return serve(cleanup, Answer)

    return start


def test_an_agent_cannot_let_a_cold_host_in_and_ends_as_it_began(
    hosts, agent, haproxy, relight, write_plan
):
    options = f"{CHECKED} agent-check agent-port {agent('ready up 80%')} agent-inter 50ms"
    web = Pool("web", servers(hosts, options))
    proxy = haproxy(web)
    wait_until(lambda: carrying(proxy, "web") == 320, "the agents' weights")
    proxy.change("disable agent web/s2")
    before = settings(proxy)
    with Load(web.url) as load:
        path = write_plan(plan(hosts, proxy, pace={"slow_start": "200ms"}))
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []
    assert settings(proxy) == before


def test_an_agent_is_heard_again_after_a_crash_and_a_resume(
    hosts, agent, haproxy, relight, write_plan
):
    options = f"{CHECKED} agent-check agent-port {agent('ready')} agent-inter 50ms"
    proxy = haproxy(Pool("web", servers(hosts, options)))
    before = settings(proxy)
    work = hosts[0].routes["/work"]
    hosts[0].on_restart(lambda: hosts[0].routes.update({"/work": (500, "loading")}))
    path = write_plan(plan(hosts, proxy))
    run = relight.start("restart", path, "--yes", "--hosts=s1")
    run.wait_until(lambda: hosts[0].restarts, "the restart")
    run.kill()
    assert settings(proxy)["web/s1"] == (1, 100, False)
    hosts[0].routes["/work"] = work
    relight("resume", path, "--yes").expect(0)
    assert settings(proxy) == before


@pytest.mark.parametrize("cure", ["up", "ready up 100%"])
def test_a_host_that_its_agent_calls_down_gets_no_request_until_it_says_up(
    cure, hosts, agent, haproxy, relight, write_plan
):
    is_well = threading.Event()
    port = agent(lambda: cure if is_well.is_set() else "down")
    lines = servers(hosts[:1], f"weight 100 agent-check agent-port {port} agent-inter 200ms")
    web = Pool("web", lines + servers(hosts[1:], first=2))
    proxy = haproxy(web)
    hosts[0].routes["/load"] = lambda _: "ok" if is_well.is_set() else (500, "no disk")
    wait_until(lambda: proxy.status("web", "s1") == "DOWN (agent)", "the agent's word")
    before = settings(proxy)
    with Load(web.url) as load:
        path = write_plan(plan(hosts, proxy))
        run = relight.start("restart", path, "--yes", "--json", "--hosts=s1")
        run.wait_for("transition", to="warm")
        run.wait_until(lambda: proxy.status("web", "s1") == "DOWN (agent)", "the agent is heard")
        is_well.set()
        run.expect(0)
    assert load.failures == [] and carrying(proxy, "web") == 400 and settings(proxy) == before


def test_a_server_of_another_name_at_the_same_address_is_drained_too(
    hosts, haproxy, relight, write_plan
):
    web, api = Pool("web", servers(hosts)), Pool("api", servers(hosts, prefix="api"))
    proxy = haproxy(f"{web}{api}")
    unlabelled = plan(hosts, proxy)
    with Load(api.url) as load:
        relight("restart", write_plan(unlabelled), "--yes", "--hosts=s[1-2]").expect(0)
    assert restarts(hosts) == [1, 1, 0, 0] and load.failures == []
    narrow = write_plan(plan(hosts, proxy, {"backends": ["web"]}))
    assert "api/api1 also sends to host s1" in warnings(relight, narrow)


def test_a_hosts_aliases_are_drained_with_it(hosts, stand_in, haproxy, relight, write_plan):
    seconds = [stand_in({"/load": host.routes["/load"]}) for host in hosts]
    admin = Pool("admin", servers(seconds, prefix="a"))
    proxy = haproxy(f"{Pool('web', servers(hosts))}{admin}")
    both = plan(hosts, proxy)
    both["hosts"]["list"] += [
        {"name": f"a{number}", "address": "127.0.0.1", "labels": {"port": host.port}}
        for number, host in enumerate(hosts, 1)
    ]
    with Load(admin.url) as load:
        relight("restart", write_plan(both), "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []


def rotate_slots(proxy, hosts):
    """Points each slot at the next host."""
    proxy.command(
        ";".join(
            f"set server web/s{number} addr 127.0.0.1 port {hosts[number % len(hosts)].port}"
            for number in range(1, len(hosts) + 1)
        )
    )


def status_at(proxy, host):
    rows = proxy.stat().values()
    return [row["status"] for row in rows if row["addr"] == f"127.0.0.1:{host.port}"]


@pytest.mark.parametrize("label", ["port", "listens_on"])
def test_slots_that_move_in_mid_run_are_followed(label, hosts, haproxy, relight, write_plan):
    web = Pool("web", servers(hosts))
    proxy = haproxy(web)
    before, seen = settings(proxy), []
    hosts[0].on_restart(lambda: rotate_slots(proxy, hosts))
    # The move itself gives this host an open slot, until relight next reads the balancer.
    hosts[0].routes["/load"] = "ok"
    for host in hosts:
        host.on_restart(lambda host=host: seen.extend(status_at(proxy, host)))
    path = write_plan(plan(hosts, proxy))
    path.write_text(
        path.read_text().replace("{{port}}", "{{" + label + "}}").replace("port:", f"{label}:")
    )
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and seen == ["MAINT"] * 4 and load.failures == []
    assert settings(proxy) == before


def test_slots_that_moved_before_the_run_are_followed(hosts, haproxy, relight, write_plan):
    web = Pool("web", servers(hosts))
    proxy = haproxy(web)
    rotate_slots(proxy, hosts)
    with Load(web.url) as load:
        relight("restart", write_plan(plan(hosts, proxy)), "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []


def test_a_slot_that_is_given_to_a_stranger_is_left_alone(
    hosts, stand_in, haproxy, relight, write_plan
):
    proxy = haproxy(Pool("web", servers(hosts)))
    before = settings(proxy)
    give_away = f"set server web/s1 addr 127.0.0.1 port {stand_in().port}"
    hosts[0].on_restart(lambda: proxy.command(give_away))
    path = write_plan(plan(hosts, proxy, drain={"quiet": "100ms", "timeout": "1s"}))
    run = relight("restart", path, "--yes", "--hosts=s1")
    assert run.returncode != 0 and settings(proxy) == before, run
    hosts[0].restarts = 0
    assert_refused(relight, write_plan(plan(hosts, proxy, name="next")), hosts, "web/s1 points at")


def test_hosts_whose_names_stopped_resolving_are_recovered(
    hosts, cleanup, haproxy, relight, write_plan
):
    names = {f"s{number}.test": ["127.0.0.1"] for number in (3, 4)}
    dns = cleanup.enter_context(closing(NameServer(names)))
    lines = "".join(
        f"  server s{n} s{n}.test:{host.port} {CHECKED} resolvers dns init-addr none\n"
        for n, host in enumerate(hosts, 1)
    )
    web, api = Pool("web", lines), Pool("api", servers(hosts, "track web/s{number}"))
    proxy = haproxy(f"{dns.haproxy_section}{web}{api}")
    wait_until(lambda: carrying(proxy, "web") == 200, "two names to resolve")
    assert proxy.status("web", "s1") == "MAINT (resolution)"
    for number, host in enumerate(hosts[:2], 1):
        host.routes["/work"] = lambda request, host=host: (
            host.routes["/load"](request) if host.restarts else (500, "stopped")
        )
        host.on_restart(lambda name=f"s{number}.test": names.update({name: ["127.0.0.1"]}))
    inventory = {"haproxy": {"sockets": [proxy.socket], "backends": ["web"]}}
    listed = relight("hosts", write_plan(plan_for([], hosts=inventory)), "--json").expect(0).events
    assert [host["address"] for host in listed] == ["s1.test", "s2.test", "127.0.0.1", "127.0.0.1"]

    with Load(web.url) as load:
        relight("recover", write_plan(plan(hosts, proxy)), "--yes").expect(0)

    assert restarts(hosts) == [1, 1, 0, 0] and load.failures == []
    assert carrying(proxy, "web") == 400 and carrying(proxy, "api") == 4


def test_a_host_that_dns_returns_to_another_slot_of_a_template_is_followed(
    stand_in, cleanup, haproxy, relight, write_plan
):
    port, addresses = free_port(), [f"127.0.0.{number}" for number in range(11, 15)]
    hosts = [stand_in(port=port, address=address) for address in addresses]
    listed = list(addresses)
    dns = cleanup.enter_context(closing(NameServer({"web.test": listed})))
    slots = f"  server-template slot 6 web.test:{port} {CHECKED} resolvers dns init-addr none\n"
    proxy = haproxy(f"{dns.haproxy_section}{Pool('web', slots)}")
    wait_until(lambda: carrying(proxy, "web") == 400, "four slots to fill")
    before, seen = settings(proxy), []

    def statuses(address):
        rows = proxy.stat().values()
        return [row["status"] for row in rows if row["addr"] == f"{address}:{port}"]

    def leave_dns_and_return(address, newcomer):
        seen.extend(statuses(address))
        listed.remove(address)
        wait_until(lambda: not statuses(address), "the slot to empty")
        listed.append(newcomer)
        wait_until(lambda: statuses(newcomer), "another to take the slot")
        listed.append(address)

    hosts[0].on_restart(lambda: leave_dns_and_return(addresses[0], "127.0.0.20"))
    stand_in(port=port, address="127.0.0.20")
    for host, address in zip(hosts[1:], addresses[1:]):
        host.on_restart(lambda address=address: seen.extend(statuses(address)))
    found = plan(hosts, proxy)
    found["hosts"] = {"haproxy": {"sockets": [proxy.socket]}}
    path = write_plan(found)
    path.write_text(path.read_text().replace("http://127.0.0.1", "http://{{address}}"))

    relight("restart", path, "--yes").expect(0)

    assert restarts(hosts) == [1] * 4 and seen == ["MAINT"] * 4
    assert settings(proxy) == before and carrying(proxy, "web") == 500


def test_a_floor_that_only_backups_could_meet_is_refused(hosts, haproxy, relight, write_plan):
    proxy = haproxy(Pool("web", servers(hosts[:2]) + servers(hosts[2:], "backup", first=3)))
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 2}))
    assert_refused(relight, path, hosts, "backups do not count", "min_serving to 1")


def test_writers_and_readers_are_healthy_and_roll(hosts, haproxy, relight, write_plan):
    for host in hosts:
        host.routes["/replica" if host is not hosts[0] else "/primary"] = "yes"
    writers = Pool("writers", servers(hosts), check="/primary")
    readers = Pool("readers", servers(hosts), check="/replica")
    proxy = haproxy(f"{writers}{readers}")

    def weights():
        return carrying(proxy, "writers"), carrying(proxy, "readers")

    wait_until(lambda: weights() == (100, 300), "the roles")
    before, path = settings(proxy), write_plan(plan(hosts, proxy))
    with Load(readers.url) as reading:
        with Load(writers.url) as writing:
            relight("recover", path, "--yes").expect(0)
        assert restarts(hosts) == [0] * 4 and writing.failures == [] and settings(proxy) == before
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and reading.failures == [] and weights() == (100, 300)


def test_a_backend_keeps_its_last_server_when_a_person_holds_the_other(
    hosts, haproxy, relight, write_plan
):
    small = Pool("small", servers(hosts[:2]))
    proxy = haproxy(f"{Pool('web', servers(hosts))}{small}")
    proxy.change("set server small/s2 state maint")
    with Load(small.url) as load:
        path = write_plan(plan(hosts, proxy, pace={"min_serving": "25%"}))
        assert_refused(relight, path, hosts, "small/s1 is the only server")
    assert load.failures == []


def test_a_rule_that_counts_servers_is_never_set_off(hosts, haproxy, relight, write_plan):
    rule = "  http-request return status 503 if {{ nbsrv(web) lt {} }}\n"
    web = Pool("web", rule.format(3) + servers(hosts))
    proxy = haproxy(web)
    path = write_plan(plan(hosts, proxy, pace={"min_serving": 1, "batch": 3, "canary": 0}))
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []
    proxy.reload(Pool("web", rule.format(4) + servers(hosts)))
    assert "a rule on their number needs 4" in relight("restart", path, "--yes").expect(2).stderr
    proxy.reload(Pool("web", rule.format(6) + servers(hosts) + servers(hosts, prefix="twin")))
    relight("restart", path, "--dry-run").expect(0)
    proxy.reload(Pool("web", rule.format(7) + servers(hosts) + servers(hosts, prefix="twin")))
    relight("restart", path, "--dry-run").expect(2)


def test_a_host_that_asks_for_no_clients_with_a_404_is_left_to_its_keeper(
    hosts, haproxy, relight, write_plan
):
    proxy = haproxy(Pool("web", f"  http-check disable-on-404\n{servers(hosts)}"))
    del hosts[0].routes["/health"]
    wait_until(lambda: proxy.status("web", "s1") == "NOLB", "the soft stop")
    before, path = settings(proxy), write_plan(plan(hosts, proxy))
    for command in ("recover", "restart"):
        assert relight(command, path, "--yes", "--json").expect(0).summary["skipped"] == ["s1"]
    assert restarts(hosts) == [0, 1, 1, 1] and settings(proxy) == before
    hosts[0].on_restart(lambda: hosts[0].routes.update({"/health": "ok"}))
    relight("restart", path, "--yes", "--hosts=s1", "--adopt").expect(0)
    assert carrying(proxy, "web") == 400


def test_a_reload_that_frees_a_failed_host_is_foretold(hosts, haproxy, relight, write_plan):
    proxy = haproxy(Pool("web", servers(hosts)))
    assert "loads no state file" in warnings(relight, write_plan(plan(hosts, proxy)))


UNSAFE = {
    "namesake": (
        lambda hosts: f"{servers(hosts)}backend db\n  server s1 127.0.0.2:{free_port()}\n",
        ["db/s1 is at 127.0.0.2 and may be another service's", "under `backends`"],
    ),
    "track": (
        lambda hosts: servers(hosts[:1]) + servers(hosts[1:], "track s1", first=2),
        ["web/s2 tracks web/s1", "`check` of its own"],
    ),
    "persist": (
        lambda hosts: f"  cookie id insert\n  option persist\n{servers(hosts, 'cookie {number}')}",
        ["reach web/s1 even in maintenance", "no option persist"],
    ),
    "twins": (
        lambda hosts: servers(hosts, "id {number}") + servers(hosts[:1], "id 9"),
        ["two servers are called web/s1", "name of its own"],
    ),
}


@pytest.mark.parametrize("shape", UNSAFE)
def test_a_shape_that_cannot_be_drained_is_refused(shape, hosts, haproxy, relight, write_plan):
    lines, words = UNSAFE[shape]
    proxy = haproxy(Pool("web", lines(hosts)))
    before = settings(proxy)
    assert_refused(relight, write_plan(plan(hosts, proxy)), hosts, *words)
    assert settings(proxy) == before


def test_a_backends_only_server_is_refused_once_it_has_clients(hosts, haproxy, relight, write_plan):
    own = Pool("reports", servers(hosts[:1]))
    path = write_plan(plan(hosts, haproxy(f"{Pool('web', servers(hosts))}{own}")))
    relight("check", path, "--live").expect(0)
    assert http_get(own.url).status == 200
    assert_refused(relight, path, hosts, "reports/s1 is the only server", "--exclude")
    relight("restart", path, "--dry-run", "--exclude=s1").expect(0)
    relight("restart", path, "--yes", "--hosts=s1", "--set=pace.min_serving=0").expect(0)


def test_one_socket_for_several_processes_is_refused(hosts, haproxy, cleanup, relight, write_plan):
    """nbproc ended with HAProxy 2.4, so a relay puts it into a later one's answers."""
    proxy = haproxy(Pool("web", servers(hosts)))

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            answer = proxy.command(self.rfile.readline().decode().strip())
            self.wfile.write(answer.replace("Nbproc: 1", "Nbproc: 4").encode())

    path = write_plan(plan(hosts, proxy, {"sockets": [f"127.0.0.1:{serve(cleanup, Relay)}"]}))
    assert_refused(relight, path, hosts, "runs as 4 processes", "nbthread")


def test_a_peer_that_the_plan_leaves_out_is_named(hosts, haproxy, relight, write_plan):
    peers = "global\n  localpeer one\npeers all\n" + "".join(
        f"  peer {name} 127.0.0.1:{free_port()}\n" for name in ("one", "two")
    )
    proxy = haproxy(f"{peers}{Pool('web', servers(hosts))}")
    assert "one of 2 peers" in warnings(relight, write_plan(plan(hosts, proxy)))


def test_a_socket_that_shows_severities_is_understood(hosts, haproxy, relight, write_plan):
    low, high = free_port(), free_port()
    sockets = "global\n" + "".join(
        f"  stats socket ipv4@127.0.0.1:{port} level {level} severity-output number\n"
        for port, level in ((low, "operator"), (high, "admin"))
    )
    proxy = haproxy(f"{sockets}{Pool('web', servers(hosts))}")
    path = write_plan(plan(hosts, proxy, {"sockets": [f"127.0.0.1:{low}"]}))
    assert_refused(relight, path, hosts, "grants level operator", "level admin")
    path = write_plan(plan(hosts, proxy, {"sockets": [f"127.0.0.1:{high}"]}))
    relight("restart", path, "--yes", "--hosts=s1").expect(0)


def test_the_master_socket_is_named_as_the_cause(hosts, haproxy, relight, write_plan):
    proxy = haproxy(Pool("web", servers(hosts)))
    proxy.await_master()
    path = write_plan(plan(hosts, proxy, {"sockets": [proxy.master_socket], "timeout": "1s"}))
    assert "master socket" in relight("check", path, "--live").expect(2).stderr


def test_tcp_mode_with_sessions_cut_at_a_fall_loses_no_request(hosts, haproxy, relight, write_plan):
    options = f"{CHECKED} observe layer4 on-error mark-down on-marked-down shutdown-sessions"
    web = Pool("web", f"  mode tcp\n{servers(hosts, options)}")
    path = write_plan(plan(hosts, haproxy(web)))
    with Load(web.url) as load:
        relight("restart", path, "--yes").expect(0)
    assert restarts(hosts) == [1] * 4 and load.failures == []


def test_a_request_that_began_before_a_reload_and_the_run_is_not_cut_short(
    hosts, haproxy, relight, write_plan
):
    may_end = threading.Event()
    hosts[0].routes["/load"] = lambda _: may_end.wait(60) and str(hosts[0].restarts)
    web = Pool("web", f"  use-server s1 if TRUE\n{servers(hosts)}")
    proxy = haproxy(web)
    path = write_plan(plan(hosts, proxy, {"reload_linger": "10m"}))
    with ThreadPoolExecutor() as client:
        reply = client.submit(http_get, web.url, timeout=90)
        wait_until(lambda: hosts[0].hits("/load"), "the request")
        proxy.reload()
        run = relight.start("restart", path, "--yes", "--json", "--hosts=s1")
        run.wait_until(lambda: "open sessions: 1" in run.stdout or hosts[0].restarts, "the drain")
        may_end.set()
        assert reply.result() == (200, "0")
    run.expect(0)
