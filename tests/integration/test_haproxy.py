"""The HAProxy balancer and inventory, against the real program."""

import sys
import threading

import pytest

from harness import free_port, http_get, require_program, wait_until
from harness.plans import plan_for


def backend(name, hosts, options="", header=""):
    servers = "".join(
        f"  server s{number} 127.0.0.1:{host.port} {options.format(number=number)}\n"
        for number, host in enumerate(hosts, 1)
    )
    return f"backend {name}\n  {header}\n{servers}"


def plan(hosts, sockets, haproxy_keys=None, **keys):
    balancer = {"haproxy": {"sockets": sockets, **(haproxy_keys or {})}}
    return plan_for([host.port for host in hosts], balancer=balancer, **keys)


def states(proxy):
    """{(backend, server): (admin state, weight)}"""
    rows = (line.split() for line in proxy.command("show servers state").splitlines()[2:] if line)
    return {(row[1], row[3]): (int(row[6]), int(row[7])) for row in rows}


@pytest.fixture
def hosts(stand_in):
    return [stand_in() for _ in range(4)]


def test_every_kind_of_server_is_out_for_the_restart_and_ends_as_it_began(
    hosts, haproxy, sshd, relight, write_plan
):
    port = free_port()
    checked = backend("web", hosts, "weight 100 check inter 100ms")
    first = haproxy(checked + backend("api", hosts, "track web/s{number}"))
    second = haproxy(f"global\n  stats socket ipv4@127.0.0.1:{port} level admin\n{checked}")
    third = haproxy(backend("unchecked", hosts))
    first.change("set server web/s1 weight 40;set server api/s1 state maint")
    second.change("set server web/s1 state drain;set server web/s2 weight 0")
    proxies = (first, second, third)
    before = [states(proxy) for proxy in proxies]
    statuses = []
    for number, host in enumerate(hosts, 1):

        def note(server=f"s{number}"):
            rows = (item for proxy in proxies for item in proxy.stat().items())
            statuses.extend(row["status"][:5] for key, row in rows if key[1] == server)

        host.on_restart(note)
    sockets = [first.socket, f"127.0.0.1:{port}", {"ssh": "127.0.0.1", "path": third.socket}]
    pace = {"min_serving": 1, "canary": 0, "batch": 3}
    path = write_plan(plan(hosts, sockets, {"timeout": "30s"}, ssh=sshd().plan, pace=pace))

    relight("restart", path, "--yes").expect(0)

    assert [host.restarts for host in hosts] == [1] * 4
    assert statuses == ["MAINT"] * 16
    assert [states(proxy) for proxy in proxies] == before


def test_a_restart_waits_for_the_request_in_flight(hosts, haproxy, relight, write_plan):
    port = free_port()
    proxy = haproxy(f"frontend in\n  bind 127.0.0.1:{port}\n  default_backend web\n"
                    + backend("web", hosts, header="balance first"))  # fmt: skip
    release = threading.Event()
    hosts[0].routes["/slow"] = lambda _: release.wait(60) and "done"
    client = threading.Thread(target=http_get, args=(f"http://127.0.0.1:{port}/slow", None, 60))
    client.start()
    wait_until(lambda: hosts[0].hits("/slow"), "the slow request")
    run = relight.start("restart", write_plan(plan(hosts, [proxy.socket])), "--yes", "--hosts=s1")
    run.wait_until(lambda: proxy.status("web", "s1") == "DRAIN", "the drain")

    # The new process knows neither of the drain nor of the request.
    proxy.reload()
    run.wait_until(lambda: proxy.status("web", "s1") == "DRAIN", "the drain, asserted again")
    polls = int(proxy.info()["CumConns"])
    run.wait_until(lambda: int(proxy.info()["CumConns"]) > polls + 30, "several more polls")
    assert hosts[0].restarts == 0
    release.set()
    client.join()

    run.expect(0)
    assert hosts[0].restarts == 1
    assert states(proxy)["web", "s1"] == (0, 1)


def test_a_weight_survives_a_reload_during_the_restart(hosts, haproxy, relight, write_plan):
    proxy = haproxy(backend("web", hosts, "weight 100"))
    proxy.change("set server web/s1 weight 40")
    hosts[0].on_restart(proxy.reload)
    path = write_plan(plan(hosts, [proxy.socket], pace={"slow_start": "300ms"}))
    relight("restart", path, "--yes", "--hosts=s1").expect(0)
    assert states(proxy)["web", "s1"] == (0, 40)


def test_a_host_that_someone_took_out_comes_back_only_when_adopted(
    hosts, haproxy, relight, write_plan
):
    proxy = haproxy(backend("web", hosts, "weight 100"))
    proxy.change("set server web/s1 weight 40;set server web/s1 state maint")
    path = write_plan(plan(hosts, [proxy.socket]))
    relight("restart", path, "--yes", "--hosts=s[1-2]")
    assert states(proxy)["web", "s1"] == (1, 40)
    relight("restart", path, "--yes", "--hosts=s1", "--adopt").expect(0)
    assert states(proxy)["web", "s1"] == (0, 40)


SLOW_START = {"pace": {"slow_start": "1s"}}
REFUSALS = {
    "backend": ({}, {"backends": ["wbe"]}, {}, "no backend wbe", "did you mean web?"),
    "server": ({}, {"server": "x{{name}}"}, {}, "no server xs1", "it has s1"),
    "separator": ({}, {"server": "{{name}};help"}, {}, "is not a name", "only letters"),
    "map": ({}, {"share_map": "/no/share.map"}, {}, "no map /no/share.map", "it has: none"),
    "no share": ({}, {}, {"traffic": {"hold": "1s"}}, "ramp cannot work", "share_map"),
    "static": ({"header": "balance static-rr"}, {}, SLOW_START, "static algorithm", "leastconn"),
    "hash": ({"header": "balance source"}, {}, SLOW_START, "static algorithm", "consistent"),
    "weight 1": ({"options": "weight 1"}, {}, SLOW_START, "has weight 1", "weight 100"),
    "weight 0": ({"options": "weight 0"}, {}, SLOW_START, "has weight 0", "weight 100"),
    "panic": ({}, {"panic_threshold": "60%"}, {}, "panic threshold of 60%", "min_serving"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_cannot_work_is_refused_before_any_change(
    case, stand_in, haproxy, relight, write_plan
):
    config, haproxy_keys, keys, cause, remedy = REFUSALS[case]
    hosts = [stand_in(), stand_in()]
    behind_a_relay = [stand_in(), stand_in()]
    proxy = haproxy(backend("web", behind_a_relay, **{"options": "weight 100", **config}))
    before = states(proxy)
    path = write_plan(plan(hosts, [proxy.socket], haproxy_keys, **keys))
    for command in (["check", path, "--live"], ["restart", path, "--yes"]):
        said = relight(*command).expect(2).stderr
        assert cause in said and remedy in said and "plan.yaml:" in said
    assert hosts[0].restarts == 0 and states(proxy) == before


def test_a_socket_below_admin_is_refused(hosts, haproxy, relight, write_plan):
    port = free_port()
    haproxy(f"global\n  stats socket ipv4@127.0.0.1:{port} level user\n{backend('web', hosts)}")
    path = write_plan(plan(hosts, [f"127.0.0.1:{port}"]))
    assert "level admin" in relight("restart", path, "--yes").expect(2).stderr


def test_check_reads_the_real_interval_and_hash_type(hosts, haproxy, relight, write_plan):
    header = "balance source\n  hash-type consistent\n  default-server inter 3s fall 4"
    proxy = haproxy(backend("web", hosts, "weight 100 check", header))
    path = write_plan(plan(hosts, [proxy.socket], **SLOW_START))
    warnings = relight("check", path, "--live", "--json").expect(0).find("finding", level="warning")
    remedies = [warning["remedy"] for warning in warnings if warning["topic"] == "timing"]
    assert remedies == ["set soak to 12s or more"]
    assert "slow start" not in [warning["topic"] for warning in warnings]


def share_config(hosts, share_map, options=""):
    share = f"http-request set-var(txn.share) be_name,map_str_int({share_map},100)"
    return backend("web", hosts, options, f"{share}\n  option httpchk /work")


@pytest.mark.parametrize(
    "entries, steps, cell, cause",
    [
        ("other 100", ["100%"], "a", "no entry for backend web"),
        ("web 100", ["0.5%", "100%"], "a", "0.5% is not whole"),
        ("web 100", ["100%"], "b", "one traffic share"),
    ],
)
def test_a_ramp_that_the_map_cannot_express_is_refused(
    entries, steps, cell, cause, stand_in, haproxy, relight, write_plan, tmp_path
):
    hosts = [stand_in() for _ in range(4)]
    (tmp_path / "share.map").write_text(f"{entries}\n")
    proxy = haproxy(share_config(hosts, tmp_path / "share.map"))
    ramped = plan(hosts, [proxy.socket], {"share_map": "share.map"}, traffic={"steps": steps})
    for host, name in zip(ramped["hosts"]["list"], ["a", "a", cell, cell]):
        host["cell"] = name
    assert cause in relight("check", write_plan(ramped), "--live").expect(2).stderr


def test_a_ramp_moves_the_share_in_the_map(hosts, haproxy, relight, write_plan, tmp_path):
    share_map = tmp_path / "share.map"
    share_map.write_text("web 100\n")
    proxy = haproxy(share_config(hosts, share_map, "check inter 100ms rise 1 fall 2"))
    shares = []
    for host in hosts:
        host.routes["/work"] = lambda _, host=host: "ok" if host.restarts else (500, "broken")
        host.on_restart(lambda: shares.append(proxy.share(share_map, "web")))
    hosts[0].routes["/errors"] = "0"
    errors = {"http": f"{hosts[0].url}/errors"}
    traffic = {"steps": ["30%", "100%"], "hold": "300ms", "errors": errors}
    path = write_plan(plan(hosts, [proxy.socket], {"share_map": "share.map"}, traffic=traffic))
    wait_until(lambda: proxy.status("web", "BACKEND") == "DOWN", "every check fails")
    relight("recover", path, "--yes").expect(0)
    assert shares[0] == 0 and proxy.share(share_map, "web") == 100


def test_the_inventory_lists_the_servers_of_the_named_backends(hosts, haproxy, relight, write_plan):
    proxy = haproxy(backend("web", hosts[:2]) + "backend db\n  server db1 127.0.0.2:5432\n")

    def listing(**keys):
        inventory = {"haproxy": {"sockets": [proxy.socket], **keys}}
        return relight("hosts", write_plan(plan_for([], hosts=inventory)), "--json")

    found = listing(backends=["web"]).expect(0).events
    assert [(host["name"], host["address"], host["labels"]["port"]) for host in found] == [
        ("s1", "127.0.0.1", str(hosts[0].port)),
        ("s2", "127.0.0.1", str(hosts[1].port)),
    ]
    cells = [host["cell"] for host in listing(cell_from="backend").expect(0).events]
    assert cells == ["web", "web", "db"]
    assert "both web and db" in listing().expect(2).stderr
    assert "backend wbe" in listing(backends=["wbe"]).expect(2).stderr


def test_a_standby_backend_does_not_hold_the_floor(hosts, haproxy, relight, write_plan):
    live = haproxy(backend("blue", hosts) + backend("green", hosts, "disabled"))
    standby = haproxy(backend("blue", hosts, "disabled"))
    before = states(live), states(standby)
    balancers = [{"haproxy": {"sockets": [proxy.socket]}} for proxy in (live, standby)]
    path = write_plan(plan_for([host.port for host in hosts], balancer=balancers))
    relight("restart", path, "--yes", "--hosts=s1").expect(0)
    assert hosts[0].restarts == 1 and (states(live), states(standby)) == before


def test_hosts_split_between_backends_are_refused_until_the_plan_names_each_cells_own(
    hosts, haproxy, relight, write_plan
):
    proxy = haproxy(backend("edge_a", hosts) + backend("edge_b", hosts))
    for name in ("edge_b/s1", "edge_b/s2", "edge_a/s3", "edge_a/s4"):
        proxy.change(f"set server {name} state maint")
    before = states(proxy)
    path = write_plan(plan(hosts, [proxy.socket]))
    assert "s1 is out of backend edge_b" in relight("restart", path, "--yes").expect(2).stderr
    relight("recover", path, "--yes").expect(0)

    by_cell = plan(hosts, [proxy.socket], {"backends": ["edge_{{cell}}"]})
    for host, cell in zip(by_cell["hosts"]["list"], "aabb"):
        host["cell"] = cell
    during = []
    hosts[2].on_restart(lambda: during.append(proxy.status("edge_b", "s3")))
    relight("restart", write_plan(by_cell), "--yes", "--hosts=s1,s3").expect(0)
    assert during == ["MAINT"] and states(proxy) == before


@pytest.mark.parametrize("relay", ["socat", "python3", "nc"])
def test_each_relay_reaches_a_socket_over_ssh(
    relay, hosts, haproxy, sshd, relight, write_plan, new_folder
):
    proxy = haproxy(backend("web", hosts))
    programs = new_folder("bin")
    for name in ("sh", relay):
        (programs / name).symlink_to(require_program(name) if name != "python3" else sys.executable)
    sockets = [{"ssh": "127.0.0.1", "path": proxy.socket}]
    ssh = sshd(f"SetEnv PATH={programs} HOME={programs}").plan
    path = write_plan(plan(hosts, sockets, {"timeout": "30s"}, ssh=ssh))
    assert "with 4 servers" in relight("check", path, "--live").expect(0).stdout
