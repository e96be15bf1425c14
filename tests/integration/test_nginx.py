"""The ways in which nginx is ordinarily set up, judged from its clients' side."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import free_port
from harness.cold_hosts import assert_refused, cold_hosts, ports, restarts, warnings
from harness.load import Load
from harness.nginx import Nginx, lines
from harness.plans import plan_for

STREAM_MODULE = Path("/usr/lib/nginx/modules/ngx_stream_module.so")


@pytest.fixture
def hosts(stand_in):
    return cold_hosts(stand_in, 4)


@pytest.fixture
def nginx(hosts, processes, new_folder):
    return Nginx(processes, new_folder("nginx"), lines(hosts))


def assert_rolls_unnoticed(relight, path, url, hosts):
    with Load(url) as load:
        relight("restart", path, "--yes", "--hosts=s[1-2]").expect(0)
    assert restarts(hosts) == [1, 1, 0, 0] and load.failures == []


def test_a_hard_linked_file_is_drained(hosts, nginx, relight, write_plan, tmp_path):
    os.link(nginx.upstream, tmp_path / "outside.conf")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(file=tmp_path / "outside.conf")))
    assert_rolls_unnoticed(relight, path, f"{nginx.url}/load", hosts)
    assert nginx.upstream.read_text() == lines(hosts)


def test_a_bind_mounted_file_is_drained(
    hosts, processes, new_folder, relight, write_plan, tmp_path
):
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    outside, folder = tmp_path / "outside.conf", new_folder("nginx")
    outside.write_text(lines(hosts))
    mount = f'mount --bind {outside} {folder}/upstream.conf && exec "$@"'
    nginx = Nginx(processes, folder, "", ["unshare", "--mount", "sh", "-c", mount, "sh"])
    inside = f"nsenter --mount --target {nginx.process.pid} {nginx.command}"
    balancer = nginx.plan(file=outside, test=f"{inside} -t -q", reload=f"{inside} -s reload")
    path = write_plan(plan_for(ports(hosts), balancer=balancer))
    assert_rolls_unnoticed(relight, path, f"{nginx.url}/load", hosts)


def test_a_file_that_nginx_does_not_load_restarts_nothing(
    hosts, nginx, relight, write_plan, tmp_path
):
    copy = tmp_path / "copy.conf"
    copy.write_text(f"# the old one\n{lines(hosts)}")
    drain = {"quiet": "100ms", "timeout": "500ms"}
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(file=copy), drain=drain))
    assert_refused(relight, path, hosts, "loads no file with the text of", "that nginx includes")

    copy.write_text(lines(hosts))
    run = relight("restart", path, "--yes", "--hosts=s1")
    assert run.returncode != 0 and "does not load it" in " ".join(run.stdout.split()), run
    assert not any(restarts(hosts)) and copy.read_text() == lines(hosts)


def test_a_test_command_that_prints_nothing_needs_a_dump(hosts, nginx, relight, write_plan):
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(test="true")))
    assert_refused(relight, path, hosts, "printed no configuration", "set `dump`")
    balancer = nginx.plan(test="true", dump=f"{nginx.command} -T")
    relight("check", write_plan(plan_for(ports(hosts), balancer=balancer)), "--live").expect(0)


def test_an_upstream_in_another_file_needs_a_balancer_of_its_own(hosts, nginx, relight, write_plan):
    other = nginx.folder / "api.upstream"
    other.write_text(f"upstream api {{\n{lines(hosts)}}}\n")
    nginx.reload(
        extra="location /api/ { set $a ${host}x; proxy_pass http://api/; }",
        http="include *.upstream;",
    )
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert_refused(relight, path, hosts, "upstream api also has", "second nginx balancer")
    path = write_plan(plan_for(ports(hosts), balancer=[nginx.plan(), nginx.plan(file=other)]))
    assert_rolls_unnoticed(relight, path, f"{nginx.url}/api/load", hosts)


def test_a_host_under_another_spelling_is_refused(
    hosts, processes, new_folder, relight, write_plan
):
    by_name = lines(hosts).replace("127.0.0.1", "localhost")
    nginx = Nginx(processes, new_folder("nginx"), lines(hosts))
    nginx.reload(http=f"upstream api {{ {by_name} }}")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert_refused(relight, path, hosts, "upstream api", f"write it as 127.0.0.1:{hosts[0].port}")


def test_an_upstreams_only_server_is_refused(hosts, nginx, relight, write_plan):
    both = nginx.folder / "both.conf"
    both.write_text(f"upstream big {{\n{lines(hosts[1:])}}}\nupstream one {{ {lines(hosts[:1])} }}")
    nginx.upstream.write_text(f"server 127.0.0.1:{free_port()};")
    nginx.reload(http=f"include {both};")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(file=both)))
    assert_refused(relight, path, hosts, f"{hosts[0].port} is the only server of upstream one")


def test_a_floor_that_only_backups_could_meet_is_refused(hosts, nginx, relight, write_plan):
    nginx.upstream.write_text(lines(hosts[:2]) + lines(hosts[2:], "backup"))
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan(), pace={"min_serving": 3}))
    assert_refused(relight, path, hosts, "backups do not count")


def test_what_a_reload_costs_is_foretold(hosts, nginx, relight, write_plan):
    nginx.reload(main="worker_shutdown_timeout 2s;")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert "cuts every request that is still open 2s after" in warnings(relight, path)
    assert "keepalive_min_timeout" in relight("check", path, "--live").stdout


def test_a_location_that_bypasses_the_upstream_is_named(hosts, nginx, relight, write_plan):
    nginx.reload(extra=f"location /admin {{ proxy_pass {hosts[1].url}/admin; }}")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert f"straight to 127.0.0.1:{hosts[1].port}" in warnings(relight, path)


def test_a_stream_upstream_of_the_same_name_is_drained_too(hosts, nginx, relight, write_plan):
    if not STREAM_MODULE.exists():
        pytest.skip(f"{STREAM_MODULE} is not installed")
    port = free_port()
    with_module = f"load_module {STREAM_MODULE};"
    server = f"server {{ listen 127.0.0.1:{port}; proxy_pass app; }}"
    nginx.reload(
        main=f"{with_module} stream {{ upstream app {{ include upstream.conf; }} {server} }}"
    )
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert_rolls_unnoticed(relight, path, f"http://127.0.0.1:{port}/load", hosts)


def test_a_hashed_upstream_in_a_zone_rolls_with_its_aliases(
    hosts, stand_in, nginx, relight, write_plan
):
    seconds = [stand_in({"/load": host.routes["/load"]}) for host in hosts]
    options = "max_fails=1 fail_timeout=30s weight=3"
    nginx.upstream.write_text(f"hash $request_id; zone app 1m;\n{lines(hosts + seconds, options)}")
    nginx.reload()
    plan = plan_for(ports(hosts), balancer=nginx.plan(server="{{address}}:{{serves_on}}"))
    entries = plan["hosts"]["list"]
    entries += [{**entry, "name": f"a{number}"} for number, entry in enumerate(entries, 1)]
    for entry, host in zip(entries, hosts + seconds):
        entry["labels"] = {**entry["labels"], "serves_on": host.port}
    assert_rolls_unnoticed(relight, write_plan(plan), f"{nginx.url}/load", hosts)


def test_an_old_master_that_still_serves_during_an_upgrade_is_refused(
    hosts, nginx, processes, new_folder, relight, write_plan
):
    """nginx upgrades itself only as a daemon, so a second one stands for the old master."""
    old = Nginx(processes, new_folder("old"), lines(hosts))
    (nginx.folder / "nginx.pid.oldbin").write_text(f"{old.process.pid}\n")
    path = write_plan(plan_for(ports(hosts), balancer=nginx.plan()))
    assert_refused(relight, path, hosts, f"old master {old.process.pid}", "QUIT")
    old.process.kill()
    relight("check", path, "--live").expect(0)


def test_a_file_for_each_server_rolls_only_if_the_cells_floor_covers_the_upstream(
    hosts, nginx, relight, write_plan
):
    files = [nginx.folder / f"{number}.server" for number in range(4)]
    for file, host in zip(files, hosts):
        file.write_text(lines([host]))
    nginx.upstream.write_text("include *.server;")
    nginx.reload(http="upstream two { include [01].server; }")
    path = write_plan(plan_for(ports(hosts), balancer=[nginx.plan(file=file) for file in files]))
    assert_refused(relight, path, hosts, f"upstream two has 127.0.0.1:{hosts[0].port}", "one file")
    nginx.reload()
    assert_rolls_unnoticed(relight, path, f"{nginx.url}/load", hosts)
