"""Ordinary troubles in which a careless run would cause an outage, judged by hosts and clients."""

from contextlib import closing, nullcontext

import pytest

from harness import free_port, wait_until
from harness.cold_hosts import cold_hosts, restarts
from harness.load import Load, RoamingLoad
from harness.nginx import Nginx, lines
from harness.plans import HOST
from harness.pools import Pool, await_checks, carrying, plan, servers, settings
from harness.shop import HANG, HUNG_BEHIND_THE_CHECK, Shop
from harness.verdicts import names, next_steps, run_as_forecast

# No failed request is tried again, and one that is shed gets 429.
CONFIG = """frontend in
  bind 127.0.0.1:{port}
  http-request set-var(txn.share) str(web),map_str_int({share_map},100)
  http-request return status 429 if {{ rand(100),sub(txn.share) ge 0 }}
  default_backend web
backend web
  retries 0
  option httpchk /health
"""
GIVE_UP, TIMED_OUT = "timeout server 1s", 504
SETTLED = ("OPEN", "UP", "DOWN")
TRAFFIC = {"steps": ["50%", "100%"], "hold": "300ms"}
ERRORS = {
    "failed": {"http": f"{HOST}/metrics", "metric": "errors"},
    "total": {"http": f"{HOST}/metrics", "metric": "requests"},
}


@pytest.fixture
def new_shop(cleanup):
    return lambda count: cleanup.enter_context(closing(Shop(count)))


@pytest.fixture
def behind_haproxy(haproxy, tmp_path):
    def start(shop, setting=""):
        port, share_map = free_port(), tmp_path / "share.map"
        share_map.write_text("web 100\n")
        options = "weight 100 check inter 150ms rise 1 fall 2"
        proxy = haproxy(
            CONFIG.format(port=port, share_map=share_map)
            + f"  {setting}\n"
            + servers(shop.hosts, options)
        )
        proxy.url = f"http://127.0.0.1:{port}/load"
        keys = {"sockets": [proxy.socket], "share_map": share_map}
        proxy.key = {"haproxy": {**keys, "check_interval": "150ms", "check_failures": 2}}
        wait_until(lambda: all(row["status"] in SETTLED for row in proxy.stat().values()), "checks")
        return proxy

    return start


def at_restart(shop, number, action):
    """Calls action() as the run makes that restart call."""
    shop.on_restart = lambda _: sum(host.calls for host in shop.hosts) == number and action()


def open_servers(proxy):
    return sum(state == 0 for state, _, _ in settings(proxy).values())


def test_a_wrong_token_is_refused_and_sheds_nothing(new_shop, behind_haproxy, relight, write_plan):
    shop = new_shop(8)
    shop.faults = {"/work": 401}
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, traffic=TRAFFIC))
    with Load(proxy.url) as load:
        for flag in ("--dry-run", "--yes"):
            assert "401" in relight("recover", path, flag).expect(2).stderr
    assert load.failures == [] and not any(shop.restarts) and open_servers(proxy) == 8


@pytest.mark.parametrize("command", [["restart"], ["recover", "--broken=s[1-3]"]])
def test_a_token_that_expires_in_mid_run_halts_it_and_sheds_nothing(
    command, new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(8)
    proxy = behind_haproxy(shop)
    at_restart(shop, 2, lambda: shop.faults.update({"/work": 401}))
    path = write_plan(shop.plan(balancer=proxy.key, traffic=TRAFFIC, pace={"batch": 1}))
    with Load(proxy.url) as load:
        run = relight(command[0], path, "--yes", "--json", *command[1:]).expect(3)
    assert "401" in run.summary["reason"] and run.summary["low_shares"] == {}
    assert load.failures == [] and sum(shop.restarts) == 2 and open_servers(proxy) == 7
    assert next_steps(relight, path) == {"refuse": names(shop.hosts)}


@pytest.mark.parametrize("seen_by", [["/work"], ["/work", "/health"]])
def test_a_roll_waits_out_a_database_that_fails(
    seen_by, new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(12)
    proxy = behind_haproxy(shop)
    at_restart(shop, 4, lambda: shop.faults.update(dict.fromkeys(["/load", *seen_by], 500)))
    path = write_plan(shop.plan(balancer=proxy.key, traffic=TRAFFIC))
    with Load(proxy.url) as load:
        run = relight.start("restart", path, "--yes", "--json")
        run.wait_until(lambda: shop.faults, "the database fails")
        seen = []
        run.wait_until(lambda: seen.append(open_servers(proxy)) or len(seen) > 40, "40 looks")
        assert run.find("waiting", on="common_cause") and sum(shop.restarts) == 4
        shop.faults.clear()
        run.expect(0)
    assert min(seen) >= 9 and shop.restarts == [1] * 12 and 429 not in load.failures
    assert carrying(proxy, "web") == 1200


def test_a_blip_is_not_blamed_on_a_host_because_its_untouched_peers_get_no_requests(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(3)
    proxy = behind_haproxy(shop, "balance first")
    at_restart(shop, 2, lambda: shop.build.update({"/work": 503}))
    path = write_plan(shop.plan(balancer=proxy.key, pace={"min_serving": 2, "batch": 1}))
    with Load(proxy.url) as load:
        run = relight.start("restart", path, "--yes", "--json", "--hosts=s[1-2]")
        run.wait_until(lambda: shop.hosts[1].faults, "the second host is warming")
        load.assert_failures_are_over()
        shop.faults["/load"] = 500
        run.wait_until(lambda: len(load.failures) > 150, "the blip")
        shop.faults.clear()
        shop.hosts[1].faults.clear()
        run.expect(0)
    assert open_servers(proxy) == 3 and set(load.failures) == {500}


def test_a_blip_in_one_backend_is_not_blamed_on_its_restarted_hosts(
    new_shop, haproxy, relight, write_plan
):
    shop = new_shop(11)
    checked = "weight 100 check inter 150ms rise 1 fall 2"
    lines = servers(shop.hosts, checked).splitlines(keepends=True)
    api, web = Pool("api", "".join(lines[:3])), Pool("web", "".join(lines[3:]))
    proxy = haproxy(f"{api}{web}")
    await_checks(proxy)
    balancer = {"haproxy": {"sockets": [proxy.socket]}}
    path = write_plan(shop.plan(balancer=balancer, pace={"min_serving": "60%", "batch": 1}))
    at_restart(shop, 3, lambda: shop.build.update({"/work": 503}))
    with Load(api.url) as load, Load(web.url) as other_load:
        run = relight.start("restart", path, "--yes", "--json", "--hosts=s[1-2],s4")
        run.wait_until(lambda: shop.hosts[3].faults, "the third host is warming")
        for host in shop.hosts[:3]:
            host.faults["/load"] = 500
        run.wait_until(lambda: len(load.failures) > 200, "the blip")
        for host in shop.hosts:
            host.faults.clear()
        run.expect(0)
    assert open_servers(proxy) == 11 and other_load.failures == []


def test_a_build_that_fails_only_clients_is_stopped_by_haproxys_counts(
    new_shop, behind_haproxy, relight, write_plan, tmp_path
):
    shop = new_shop(8)
    shop.build = {"/load": 500}
    proxy = behind_haproxy(shop)
    hook = {"command": ["sh", "-c", 'echo "log of $0" | tee -a failed', "{{name}}"]}
    path = write_plan(
        shop.plan(balancer=proxy.key, hooks={"host_failed": hook}, pace={"soak": "5s"})
    )
    with Load(proxy.url) as load:
        wait_until(lambda: load.successes > 200, "the usual traffic")
        run = relight("restart", path, "--yes", "--json").expect(3)
        failures, successes = len(load.failures), load.successes
        wait_until(lambda: load.successes > successes + 50, "more requests")
    assert "the canary s1 failed: it fails 100% of its real requests" in run.summary["reason"]
    assert shop.restarts == [1] + [0] * 7 and proxy.status("web", "s1") == "MAINT"
    assert 0 < len(load.failures) == failures < 60
    assert (tmp_path / "failed").read_text() == "log of s1\n"
    assert "log of s1" in relight("report", path).expect(0).stdout


def test_a_build_that_fails_only_clients_is_stopped_behind_nginx_by_the_hosts_own_counts(
    new_shop, processes, new_folder, relight, write_plan
):
    shop = new_shop(4)
    shop.build = {"/load": 500}
    nginx = Nginx(processes, new_folder("nginx"), lines(shop.hosts))
    path = write_plan(shop.plan(balancer=nginx.plan(), errors=ERRORS, pace={"soak": "5s"}))
    with Load(f"{nginx.url}/load") as load:
        wait_until(lambda: load.successes > 100, "the usual traffic")
        run = relight("restart", path, "--yes", "--json").expect(3)
        failures, successes = len(load.failures), load.successes
        wait_until(lambda: load.successes > successes + 50, "more requests")
    assert "real requests" in run.summary["reason"] and run.summary["held"] == ["s1"]
    assert shop.restarts == [1, 0, 0, 0] and 0 < len(load.failures) == failures


def test_a_build_that_leaves_clients_waiting_does_not_outlast_a_short_soak(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(4)
    shop.build = {"/load": HANG}
    proxy = behind_haproxy(shop, "timeout server 2s")
    path = write_plan(shop.plan(balancer=proxy.key, pace={"soak": "1s"}))
    with Load(proxy.url, clients=8) as load:
        wait_until(lambda: load.successes > 200, "the usual traffic")
        run = relight("restart", path, "--yes", "--json").expect(3)
    assert "real requests" in run.summary["reason"] and shop.restarts == [1, 0, 0, 0]


def test_a_restart_that_lands_after_a_504_finds_its_host_still_out(
    stand_in, haproxy, relight, write_plan
):
    hosts = cold_hosts(stand_in, 2)
    restart, hosts[0].routes["/restart"] = hosts[0].routes["/restart"], (504, "gateway timeout")
    web = Pool("web", servers(hosts))
    proxy = haproxy(web)
    with Load(web.url) as load:
        run = relight.start("restart", write_plan(plan(hosts, proxy)), "--yes", "--json")
        assert run.wait_for("outcome", change="restart")["outcome"] == "unknown"
        looks = len(hosts[0].hits("/status"))
        run.wait_until(lambda: len(hosts[0].hits("/status")) > looks + 10, "ten more looks")
        assert proxy.status("web", "s1") == "MAINT"
        restart(None)
        run.expect(0)
    assert restarts(hosts) == [1, 1] and load.failures == []


def test_a_recovery_does_not_leave_a_build_that_fails_clients_back_in_service(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(4)
    shop.build = {"/load": 500}
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, pace={"soak": "3s"}))
    with Load(proxy.url):
        relight("restart", path, "--yes").expect(3)
        (line,) = relight("diagnose", path, "--json").find("diagnosis", host="s1")
        relight("abort", path, "--yes")
        assert relight("recover", path, "--yes").returncode == 3
    assert proxy.status("web", "s1") == "MAINT" and shop.restarts[1:] == [0] * 3
    assert (line["cause"], line["restart_helps"]) == ("fails_since_restart", "no")


@pytest.mark.parametrize("pause_seconds", [0.01, 0.3], ids=["busy", "quiet"])
def test_a_recovery_does_not_swap_hosts_that_serve_for_a_build_that_only_pleases_the_probe(
    pause_seconds, new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(8)
    shop.build = {"/load": 500}
    for host in shop.hosts:
        host.faults = {"/work": 500}
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, pace={"soak": "5s"}))
    with Load(proxy.url, 8, pause_seconds):
        wait_until(lambda: all(host.requests > 1 for host in shop.hosts), "the usual traffic")
        run = relight("recover", path, "--yes", "--json").expect(3)
    assert "real requests" in run.summary["reason"] and shop.restarts == [1] + [0] * 7


def test_a_retry_replaces_the_process_that_failed_clients(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(4)
    shop.build = {"/load": 500}
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, pace={"soak": "3s"}))
    with Load(proxy.url) as load:
        relight("restart", path, "--yes", "--hosts=s1").expect(3)
        shop.build, failures = {}, len(load.failures)
        relight("resume", path, "--yes", "--retry-failed", "--set=pace.soak=300ms").expect(0)
    assert shop.restarts == [2, 0, 0, 0] and len(load.failures) == failures


def test_a_fleet_that_always_fails_a_little_still_rolls(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(4)
    shop.failing_share = 0.05
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, pace={"soak": "700ms"}))
    with Load(proxy.url, clients=8) as load:
        run_as_forecast(relight, "restart", path)
    assert shop.restarts == [1] * 4 and set(load.failures) == {500}


@pytest.mark.parametrize("has_balancer", [True, False])
def test_machines_that_are_gone_keep_no_stopped_host_down(
    has_balancer, new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(12)
    shop.vanish(shop.hosts[:3])
    shop.stop(shop.hosts[3:9])
    proxy = behind_haproxy(shop) if has_balancer else None
    path = write_plan(shop.plan(balancer=proxy and proxy.key))
    with Load(proxy.url, clients=2) if proxy else nullcontext() as load:
        run = run_as_forecast(relight, "recover", path, status=1)
    assert shop.restarts == [0] * 3 + [1] * 6 + [0] * 3 and shop.serving == 9
    assert run.summary["failed"] == ["s1", "s2", "s3"]
    assert not proxy or (carrying(proxy, "web") == 900 and load.failures == [])


def test_two_hosts_that_hang_behind_a_green_check_are_restarted(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(12)
    for host in shop.hosts[3:5]:
        host.faults = HUNG_BEHIND_THE_CHECK
    proxy = behind_haproxy(shop, GIVE_UP)
    path = write_plan(shop.plan(balancer=proxy.key))
    steps = next_steps(relight, path)
    with Load(proxy.url, clients=8) as load:
        run_as_forecast(relight, "recover", path)
        load.assert_failures_are_over()
    assert set(load.failures) == {TIMED_OUT}
    assert shop.restarts == [0] * 3 + [1] * 2 + [0] * 7 and shop.serving == 12
    assert steps["restart"] == ["s4", "s5"]


def test_nine_hosts_that_hang_behind_a_green_check_need_the_operators_word(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(12)
    for host in shop.hosts[3:]:
        host.faults = HUNG_BEHIND_THE_CHECK
    proxy = behind_haproxy(shop, GIVE_UP)
    path = write_plan(shop.plan(balancer=proxy.key))
    steps = next_steps(relight, path)
    run = run_as_forecast(relight, "recover", path, status=3)
    assert "--broken" in run.summary["advice"]
    assert not any(shop.restarts) and open_servers(proxy) == 12
    relight("abort", path, "--yes")
    # Clients come only now, since HAProxy's count of their failures would be a second witness.
    with Load(proxy.url, clients=8) as load:
        run_as_forecast(relight, "recover", path, "--broken=s[4-12]")
        load.assert_failures_are_over()
    assert set(load.failures) == {TIMED_OUT}
    assert shop.restarts == [0] * 3 + [1] * 9 and carrying(proxy, "web") == 1200
    assert steps["await_witness"] == names(shop.hosts[3:])


def test_an_excluded_host_with_unreadable_metrics_is_named_and_the_stopped_start(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(8)
    shop.hosts[0].faults = {"/metrics": 500}
    shop.stop(shop.hosts[4:])
    threads = {"used": {"http": f"{HOST}/metrics", "metric": "threads"}, "limit": 100}
    proxy = behind_haproxy(shop)
    keys = {"balancer": proxy.key, "headroom": {"threads": threads}, "pace": {"stall": "5s"}}
    path = write_plan(shop.plan(**keys))
    with Load(proxy.url, clients=2) as load:
        run = run_as_forecast(relight, "recover", path, "--exclude=s1")
    assert shop.restarts == [0] * 4 + [1] * 4 and load.failures == []
    assert any("s1" in warning for warning in run.summary["warnings"])


def test_hosts_that_die_in_mid_run_are_missed_before_the_floor_is_broken(
    new_shop, relight, write_plan
):
    shop = new_shop(400)
    serving = []

    def watch(_):
        serving.append(shop.serving)
        if len(serving) == 1:
            shop.stop(shop.hosts[305:])

    shop.on_restart = watch
    pace = {"min_serving": 300, "rate": "1000/s", "sweep": "10/s"}
    path = write_plan(shop.plan(timeout="30s", pace=pace))
    shop.needs = 300
    with RoamingLoad([host.port for host in shop.hosts], clients=2) as load:
        relight("restart", path, "--yes", "--hosts=s[1-40]").expect(0)
        load.assert_never_failed()
    assert shop.restarts[:40] == [1] * 40 and min(serving) > 300


def test_only_stopped_touches_no_live_process(new_shop, behind_haproxy, relight, write_plan):
    shop = new_shop(8)
    shop.hosts[0].faults = {"/work": 500, "/load": 500}
    shop.stop(shop.hosts[5:])
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key))
    run = run_as_forecast(relight, "recover", path, "--only=stopped")
    assert shop.restarts == [0] * 5 + [1] * 3 and carrying(proxy, "web") == 800
    assert "s1" in run.summary["reason"]


def test_only_stopped_leaves_a_process_that_has_yet_to_listen(
    new_shop, relight, write_plan, tmp_path
):
    shop = new_shop(4)
    shop.stop(shop.hosts[2:])
    for host in shop.hosts[:3]:
        (tmp_path / host.name).write_text("old")
    shop.on_restart = lambda host: (tmp_path / host.name).write_text("new")
    path = write_plan(shop.plan(identity={"command": ["cat", "{{name}}"]}))
    run = relight("recover", path, "--yes", "--json", "--only=stopped").expect(0)
    assert shop.restarts == [0, 0, 0, 1] and "s3" in run.summary["reason"]


def test_cells_of_one_host_keep_the_floor_of_the_backend_that_they_share(
    new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(3)
    proxy = behind_haproxy(shop)
    zoned = shop.plan(balancer=proxy.key, pace={"cells_at_once": 3})
    del zoned["pace"]["min_serving"]
    for entry in zoned["hosts"]["list"]:
        entry["cell"] = f"zone-{entry['name']}"
    left = []
    shop.on_restart = lambda _: left.append(open_servers(proxy))
    path = write_plan(zoned)
    run_as_forecast(relight, "restart", path)
    assert left == [2, 2, 2]

    shop.stop(shop.hosts[1:])
    wait_until(lambda: carrying(proxy, "web") == 100, "HAProxy misses them")
    run = relight("restart", path, "--yes", "--json", "--hosts=s1", "--set=pace.stall=2s").expect(3)
    assert "backend web" in run.summary["reason"] and shop.restarts == [1, 1, 1]


def test_no_rack_has_two_hosts_out(new_shop, behind_haproxy, relight, write_plan):
    shop = new_shop(9)
    proxy = behind_haproxy(shop)
    pace = {"min_serving": 3, "batch": 6, "per_label": {"rack": 1}}
    racked = shop.plan(balancer=proxy.key, pace=pace)
    racks = {f"web/{host.name}": index // 3 for index, host in enumerate(shop.hosts)}
    for entry, rack in zip(racked["hosts"]["list"], racks.values()):
        entry["labels"]["rack"] = rack
    outs = []
    shop.on_restart = lambda _: outs.append(
        [racks[server] for server, (state, _, _) in settings(proxy).items() if state]
    )
    with Load(proxy.url) as load:
        run_as_forecast(relight, "restart", write_plan(racked))
    assert shop.restarts == [1] * 9 and load.failures == []
    assert all(len(set(out)) == len(out) for out in outs) and max(map(len, outs)) > 1


@pytest.mark.parametrize("traffic", [None, TRAFFIC])
def test_a_green_fleet_that_a_restart_cures_recovers_unaided(
    traffic, new_shop, behind_haproxy, relight, write_plan
):
    shop = new_shop(8)
    proxy = behind_haproxy(shop)
    path = write_plan(shop.plan(balancer=proxy.key, traffic=traffic))
    with Load(proxy.url) as load:
        for host in shop.hosts:
            host.faults = {"/work": 500, "/load": 500}
        steps = next_steps(relight, path)
        run_as_forecast(relight, "recover", path)
        load.assert_failures_are_over()
    assert shop.restarts == [1] * 8
    assert steps == {"restart": names(shop.hosts)}


@pytest.mark.cluster
@pytest.mark.timeout(600)
def test_hosts_that_die_in_mid_run_are_missed_over_ssh_too(sshd, relight, write_plan, tmp_path):
    """A host is a file that holds its identity, and is gone while it does not serve. The first
    restart kills 95, and each notes how many serve at its worst moment."""
    folder = tmp_path / "hosts"
    folder.mkdir()
    hosts = [{"name": f"s{number}", "address": "127.0.0.1"} for number in range(1, 401)]
    for host in hosts:
        (folder / host["name"]).write_text("old\n")
    own = f"{folder}/" + "{{name}}"
    doomed = " ".join(host["name"] for host in hosts[305:])
    restart = (
        f"cd {folder}; rm -f {own} {doomed}; sleep 1; ls | wc -l >> ../serving; echo new > {own}"
    )
    reading = {"ssh": f"cat {own}", "timeout": "2m"}
    path = write_plan(
        {
            "hosts": {"list": hosts},
            "ssh": sshd().plan,
            "restart": {"ssh": restart, "timeout": "2m"},
            "identity": reading,
            "probes": [reading],
            "pace": {"min_serving": 300, "batch": "25%", "rate": "1000/s", "soak": "100ms"},
        }
    )
    relight.start("restart", path, "--yes", "--hosts=s[1-12]").wait(590).expect(0)
    serving = [int(line) for line in (tmp_path / "serving").read_text().split()]
    assert len(serving) == 12 and min(serving) >= 300
