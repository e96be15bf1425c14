"""Trouble in one place, relight's own machine included, holds up nothing that does not need it."""

import os
import resource
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import http_get, require_program
from harness.gated_fleet import GatedFleet
from harness.looking import looking_plan
from harness.stand_in import OPEN_ENDED_HEAD

HINDRANCES_SOURCE = Path(__file__).parent / "harness" / "hindrances.c"


class Hindrances:
    """See hindrances.c. env goes to relight.start."""

    def __init__(self, library, folder):
        self.env = {"LD_PRELOAD": library, "HINDRANCES": folder}
        self._folder = folder

    def begin(self, name):
        (self._folder / name).touch()

    def end(self, name):
        (self._folder / name).unlink()

    def times_met(self, name):
        return (self._folder / name).stat().st_size


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("hindrances") / "hindrances.so"
    compiler = [require_program("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*compiler, HINDRANCES_SOURCE, "-o", path], check=True)
    return path


@pytest.fixture
def hindrances(library, new_folder):
    return Hindrances(library, new_folder("hindrances"))


@pytest.fixture
def black_hole():
    """A socket that refuses connections until it is told to listen, and then never accepts."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def with_descriptors(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


def lease(cluster):
    return {"etcd": {"endpoints": cluster.endpoints}, "ttl": "15s"}


def await_renewal(run, cluster):
    def renewals():
        page = http_get(f"{cluster.endpoint}/metrics").text
        return float(page.partition("\netcd_debugging_lease_renewed_total ")[2].split()[0])

    before = renewals()
    run.wait_until(lambda: renewals() > before, "the lease is renewed")


def await_more_looks(run, hosts):
    before = len(hosts.server.hits("/work"))
    run.wait_until(lambda: len(hosts.server.hits("/work")) > before + 8, "hosts are still read")


def plan_with_silent_hosts(hosts, urls, **sections):
    """The silent hosts are a cell of their own, and come first in every sweep."""
    silent = [
        {"name": f"a{number}", "cell": "a", "labels": {"url": url}}
        for number, url in enumerate(urls)
    ]
    good = [{"name": n, "cell": "good", "labels": {"url": hosts.server.url}} for n in hosts.names]
    status = {"http": "{{url}}/status?host={{name}}", "json": "/boot", "timeout": "1h"}
    work = {"http": "{{url}}/work?host={{name}}", "timeout": "1h"}
    return hosts.plan(hosts={"list": silent + good}, identity=status, probes=[work], **sections)


@pytest.mark.parametrize("cause, count", [("resolver", 200), ("black_hole", 1000)])
def test_hosts_that_never_answer_hold_up_no_reading_of_others_nor_the_lease_nor_ctrl_c(
    relight, write_plan, hosts, etcd, hindrances, black_hole, cause, count
):
    hindrances.begin("resolver")
    black_hole.listen(0)
    urls = [f"http://a{n}.slow.test" for n in range(count)]
    urls = urls if cause == "resolver" else [url_of(black_hole)] * count
    cluster = etcd()
    plan = write_plan(plan_with_silent_hosts(hosts, urls, lock=lease(cluster)))
    arguments = ["restart", plan, "--cell", "good", "--yes", "--json"]
    run = relight.start(*arguments, env=hindrances.env, **with_descriptors(1024))
    run.wait_until(lambda: len(hosts.server.hits("/work")) >= len(hosts.names), "others are read")
    await_renewal(run, cluster)
    run.send_signal(signal.SIGINT)
    run.expect(130)
    assert not hosts.restarts
    assert (hindrances.times_met("resolver") > 0) == (cause == "resolver")


def test_a_run_goes_on_while_calls_to_a_thousand_hosts_hang(relight, write_plan, hosts, black_hole):
    urls = [url_of(black_hole)] * 1000
    plan = write_plan(plan_with_silent_hosts(hosts, urls, pace={"sweep": "500/s"}))
    run = hosts.start_held(relight, "restart", plan, "--cell", "good", **with_descriptors(1024))
    black_hole.listen(0)
    run.wait_until(lambda: len(os.listdir(f"/proc/{run.pid}/fd")) > 400, "the calls pile up")
    hosts.release("h2")
    assert run.expect(0).summary["done"] == hosts.names


def test_a_run_goes_on_while_the_names_of_other_hosts_do_not_resolve(
    relight, write_plan, stand_in, hindrances
):
    hosts = GatedFleet(stand_in, 20)
    urls = [f"http://a{number}.slow.test" for number in range(8)]
    plan = write_plan(plan_with_silent_hosts(hosts, urls))
    run = hosts.start_held(relight, "restart", plan, "--cell", "good", env=hindrances.env)
    hindrances.begin("resolver")
    run.wait_until(lambda: hindrances.times_met("resolver") > 100, "the lookups hang")
    hosts.release("h2")
    assert run.expect(0).summary["done"] == hosts.names


def test_a_stuck_disk_holds_changes_but_not_readings_the_lease_or_ctrl_c(
    relight, write_plan, hosts, etcd, hindrances
):
    cluster = etcd()
    plan = write_plan(hosts.plan(lock=lease(cluster)))
    run = hosts.start_held(relight, "restart", plan, env=hindrances.env)
    hindrances.begin("disk")
    hosts.release("h2")
    run.wait_for("transition", host="h2", to="done")
    assert hindrances.times_met("disk")
    await_renewal(run, cluster)
    await_more_looks(run, hosts)
    run.send_signal(signal.SIGINT)
    run.wait_for("act")
    run.send_signal(signal.SIGINT)
    run.expect(130)
    assert hosts.restarts == {"h1": 1, "h2": 1}


def test_a_run_with_few_descriptors_queues_its_calls(relight, write_plan, stand_in):
    hosts = GatedFleet(stand_in, 40)
    probes = [hosts.call("work"), {"command": ["true"], "timeout": "60s"}]
    pace = {"batch": 30, "poll": "1s", "sweep": "1/s"}
    plan = write_plan(hosts.plan(probes=probes, pace=pace))
    run = relight("restart", plan, "--yes", "--json", **with_descriptors(64)).expect(0)
    assert hosts.each_restarted_once()
    assert run.summary["re_ejections"] == 0


def test_a_run_with_few_descriptors_queues_its_ssh_logins(relight, write_plan, stand_in, sshd):
    hosts = GatedFleet(stand_in, 20)
    listed = [{"name": name, "address": "127.0.0.1"} for name in hosts.names]
    probes = [hosts.call("work"), {"ssh": "true", "timeout": "60s"}]
    pace = {"batch": 15, "poll": "1s", "sweep": "1/s"}
    plan = hosts.plan(hosts={"list": listed}, ssh=sshd().plan, probes=probes, pace=pace)
    run = relight("restart", write_plan(plan), "--yes", "--json", **with_descriptors(64)).expect(0)
    assert hosts.each_restarted_once()
    assert run.summary["re_ejections"] == 0


def test_a_run_that_can_start_no_process_waits_and_blames_no_host(
    relight, write_plan, hosts, hindrances
):
    plan = write_plan(hosts.plan(probes=[{"command": ["true"], "timeout": "60s"}]))
    run = hosts.start_held(relight, "restart", plan, env=hindrances.env)
    hindrances.begin("processes")
    hosts.release("h2")
    run.wait_until(lambda: hindrances.times_met("processes") > 40, "it has tried again and again")
    assert not hosts.restarts["h3"]
    hindrances.end("processes")
    assert run.expect(0).summary["re_ejections"] == 0
    assert hosts.each_restarted_once()


def test_large_replies_that_come_together_take_turns_and_no_host_is_blamed(
    relight, write_plan, stand_in
):
    names = [f"h{number}" for number in range(100)]
    body = b"x" * 3_000_000
    all_asked, one_asked_again = threading.Barrier(len(names)), threading.Event()
    asked = set()

    def page(request):
        """Each first reply stays unfinished, so that relight would have to hold them all."""
        if not any(relight.state_dir.glob("*.runs/*.jsonl")):
            return "a trial of the plan, ahead of the run"
        if request.path in asked:
            one_asked_again.set()
            return body
        asked.add(request.path)
        all_asked.wait(60)
        request.wfile.write(OPEN_ENDED_HEAD + body)
        while not (one_asked_again.wait(0.05) or request.server.closing.is_set()):
            pass
        return None

    probe = {"http": stand_in({"/page": page}).url + "/page?{{name}}", "timeout": "10m"}
    plan = write_plan(looking_plan(names, probes=[probe]))
    run = relight.start("restart", plan, "--yes", "--json")
    assert run.wait_for("surveyed")["serving"] == len(names)
    assert one_asked_again.is_set() and not all_asked.broken


def test_a_state_folder_on_nfs_wants_a_lease(relight, hosts, write_plan, hindrances, etcd):
    def warnings(**keys):
        plan = write_plan(hosts.plan(**keys))
        return relight("lock", plan, "--", "true", env=hindrances.env).expect(0).stderr

    assert not warnings()
    hindrances.begin("nfs")
    assert "NFS" in warnings()
    assert not warnings(lock=lease(etcd()))
