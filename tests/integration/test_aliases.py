"""One process that an inventory lists under several names."""

import json

import pytest

from harness.load import Load
from harness.looking import looking_plan, page
from harness.plans import plan_for
from harness.pools import Pool, servers, settings
from harness.relight import journal_path

OVER_SSH = {"ssh": "sudo systemctl restart web"}
SIGNED = {
    "vars": {"token": "of-the-first"},
    "restart": {"http": {"url": "http://{{address}}/", "headers": {"Key": "{{token}}"}}},
}


def listed_twice(ports, **keys):
    """Hosts s1, s2 and so on, each of them listed again as admin1, admin2 and so on."""
    plan = plan_for(ports, **keys)
    plan["hosts"]["list"] += [
        {"name": f"admin{number}", "address": "127.0.0.1", "labels": {"port": port, "job": "admin"}}
        for number, port in enumerate(ports, 1)
    ]
    return plan


def names(run):
    """Each host's names."""
    return [
        [host["name"], *(alias["name"] for alias in host.get("aliases", []))]
        for host in run.expect(0).find("host")
    ]


def test_a_process_is_counted_once_and_restarted_once(relight, write_plan, stand_in):
    hosts = [stand_in(), stand_in()]
    plan = write_plan(listed_twice([host.port for host in hosts]))
    assert "s1  alias=admin1" in relight("hosts", plan).expect(0).stdout
    assert "s1 and admin1 are one process" in relight("restart", plan, "--dry-run").expect(0).stdout
    floor = relight("restart", plan, "--yes", "--set", "pace.min_serving=2").expect(2)
    assert "2 of the 2 hosts" in floor.stderr
    relight("restart", plan, "--yes").expect(0)
    assert [host.restarts for host in hosts] == [1, 1]


def test_two_ansible_names_leave_haproxy_together_and_return_as_they_were(
    relight, write_plan, stand_in, haproxy, tmp_path
):
    hosts = [stand_in({"/load": "ok"}) for _ in range(3)]
    pools = [Pool(name, servers(hosts, prefix=name)) for name in ("web", "api")]
    proxy = haproxy("".join(map(str, pools)))
    (tmp_path / "hosts.ini").write_text(
        "".join(
            f"{name}{number} ansible_host=127.0.0.1 port={host.port}\n"
            for name in ("web", "api")
            for number, host in enumerate(hosts, 1)
        )
    )
    before, out = settings(proxy), []
    hosts[1].on_restart(
        lambda: out.append({name for name, (admin, *_) in settings(proxy).items() if admin})
    )
    balancer = {"haproxy": {"sockets": [proxy.socket]}}
    plan = write_plan(plan_for([], hosts={"file": "hosts.ini"}, balancer=balancer))
    with Load(pools[0].url) as web, Load(pools[1].url) as api:
        relight("restart", plan, "--yes", "--hosts", "api2").expect(0)
    assert out == [{"web/web2", "api/api2"}] and settings(proxy) == before
    assert [host.restarts for host in hosts] == [0, 1, 0]
    assert web.failures == api.failures == []


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--hosts", "b"], [["a", "b"]]),
        (["--exclude", "b"], [["c"]]),
        (["--label", "job=admin"], [["a", "b"]]),
        (["--cell", "back"], [["a", "b"]]),
    ],
)
def test_any_name_selects_the_process(relight, write_plan, flags, kept):
    alias = {"name": "b", "address": "a", "cell": "back", "labels": {"job": "admin"}}
    plan = write_plan(looking_plan(["a", alias, "c"], restart=OVER_SSH))
    assert names(relight("hosts", plan, "--json", *flags)) == kept


def test_file_sd_targets_of_one_machine_are_one_process(relight, write_plan, tmp_path):
    targets = [{"targets": ["web1:8080", "web2:8080"]}, {"targets": ["web1:9100"]}]
    (tmp_path / "targets.json").write_text(json.dumps(targets))
    plan = looking_plan([], restart=page("/restart"), vars={"port": 8080})
    path = write_plan({**plan, "hosts": {"file": "targets.json"}})
    run = relight("hosts", path, "--json")
    assert names(run) == [["web1:8080", "web1:9100"], ["web2:8080"]]
    (tmp_path / "targets.json").write_text(run.stdout)
    assert names(relight("hosts", path, "--json")) == names(run)


@pytest.mark.parametrize(
    ("second", "keys", "count"),
    [
        ({}, {"restart": OVER_SSH}, 1),
        ({"address": "X"}, {"restart": OVER_SSH}, 1),
        ({"address": "y"}, {"restart": {"command": ["vm", "{{vm}}"]}, "machine": "{{vm}}"}, 1),
        ({}, {"restart": {"command": ["up"]}, "identity": {"http": "http://{{address}}/"}}, 1),
        ({}, {"restart": page("/restart")}, 2),
        ({"ssh_port": 2202}, {"restart": OVER_SSH}, 2),
        ({"ssh_user": "other"}, {"restart": OVER_SSH}, 2),
        ({}, {"restart": OVER_SSH, "ssh": {"options": ["-J", "gate{{port}}"]}}, 2),
        ({"address": "y"}, {"restart": OVER_SSH, "machine": "{{vm}}"}, 2),
        ({}, {"restart": {"http": {"url": "http://x/", "headers": {"Id": "{{port}}"}}}}, 2),
        ({"labels": {"port": 2, "token": "of-the-second"}}, SIGNED, 2),
        ({}, {"restart": {"command": ["ansible", "{{hosts}}"]}}, 2),
        ({}, {"restart": {"command": ["up"]}, "identity": page("/status")}, 2),
        ({}, {"restart": {"command": ["up", "{{cell}}"]}}, 2),
    ],
)
def test_only_the_same_call_to_the_same_place_makes_one_process(
    relight, write_plan, second, keys, count
):
    entries = [
        {"name": "a", "address": "x", "labels": {"port": 1, "vm": "v"}},
        {"name": "b", "address": "x", "labels": {"port": 2, "vm": "v"}, **second},
    ]
    plan = write_plan(looking_plan(entries, **keys))
    assert len(names(relight("hosts", plan, "--json"))) == count


def test_a_process_is_warm_only_once_it_passes_on_each_of_its_ports(relight, write_plan, stand_in):
    main, second = stand_in(), stand_in()
    main.on_restart(lambda: second.routes.update({"/work": (503, "cold")}))
    on_main = "http://{{address}}:" + str(main.port)
    plan = plan_for(
        [main.port, second.port],
        restart={"http": f"{on_main}/restart"},
        identity={"http": f"{on_main}/status"},
        warmup={"timeout": "1s"},
        pace={"min_serving": 0},
    )
    run = relight("restart", write_plan(plan), "--yes").expect(3)
    assert "503" in run.stdout + run.stderr
    assert main.restarts == 1


def halt_at_the_canary(relight, plan, host):
    host.routes["/work"] = lambda _: (503, "cold") if host.restarts else "ok"
    relight("restart", plan, "--yes", "--set", "warmup.timeout=1s").expect(3)
    host.routes["/work"] = "ok"


def test_a_resumed_run_knows_the_aliases(relight, write_plan, stand_in):
    hosts = [stand_in() for _ in range(4)]
    plan = write_plan(listed_twice([host.port for host in hosts], pace={"batch": 1}))
    halt_at_the_canary(relight, plan, hosts[0])
    assert journal_path(relight.state_dir).read_text().count('"event":"alias"') == 4
    relight(
        "resume",
        plan,
        "--yes",
        "--retry-failed",
        "--exclude",
        "admin3",
        "--set",
        "warmup.timeout=1m",
    ).expect(0)
    assert [host.restarts for host in hosts[1:]] == [1, 0, 1]


def test_a_host_that_was_retired_under_an_alias_stays_retired(relight, write_plan, stand_in):
    hosts = [stand_in() for _ in range(3)]
    plan = write_plan(listed_twice([host.port for host in hosts]))
    relight.state_dir.mkdir()
    book = {"format": 1, "hosts": {"admin2": {"custody": "retired"}}, "low_shares": {}}
    (relight.state_dir / "test.custody").write_text(json.dumps(book))
    for count in (1, 2):
        relight("restart", plan, "--yes").expect(0)
        assert [host.restarts for host in hosts] == [count, 0, count]


def test_other_hosts_of_one_machine_restart_one_at_a_time(relight, write_plan, hosts):
    entries = [{"name": name, "labels": {"vm": vm}} for name, vm in zip(hosts.names, "aabb")]
    pace = {"batch": 4, "min_serving": 0, "canary": 0}
    plan = write_plan(hosts.plan(hosts={"list": entries}, machine="{{vm}}", pace=pace))
    run = hosts.start_held(relight, "restart", plan, name="h1")
    run.wait_for("transition", host="h4", to="done")
    assert hosts.restarts["h2"] == 0
    hosts.release("h1")
    run.expect(0)
    assert hosts.each_restarted_once()
