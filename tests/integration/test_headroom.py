"""The headroom command, from readings and exporters."""

import itertools
import json
import signal
from contextlib import closing

import pytest

from harness.limited import Limited
from harness.looking import looking_plan, page, rows
from harness.ports import free_port
from harness.programs import require_program
from harness.stand_in import endless, garbled, hung, metrics
from harness.web import http_get

THREADS = {"used": page("/metrics", metric="used"), "limit": page("/metrics", metric="limit")}
HOST = [{"name": "fe1", "address": "127.0.0.1"}]


@pytest.fixture
def plan_of(stand_in, write_plan):
    """plan_of(name=metrics page, ...) starts the hosts and writes their plan."""

    def write(threads=THREADS, **pages):
        write.hosts = {name: stand_in({"/metrics": reply}) for name, reply in pages.items()}
        return write_plan(looking_plan(write.hosts, headroom={"threads": threads}))

    return write


def test_the_table_is_worst_first_and_a_low_host_gives_exit_1(relight, plan_of):
    plan = plan_of(
        roomy=metrics(used=10, limit=100),
        edge=metrics(used=90, limit=100),
        low=metrics(used=91, limit=100),
    )
    lines = relight("headroom", plan, "--for", "0").expect(1).stdout.splitlines()
    assert lines[1].split() == "! low threads 91 100 9 9% #######. limit".split()
    assert [line.split()[0] for line in lines[2:4]] == ["edge", "roomy"]
    assert len(plan_of.hosts["low"].requests) == 1
    relight("headroom", plan, "--json", "--exclude", "low").expect(0)


@pytest.mark.parametrize(
    "name", ["fe1", "frontend-7d9f8b6c5d-x2x4z", "fe1." + "long." * 11 + "test"]
)
def test_the_table_fits_80_columns_and_cuts_nothing(relight, plan_of, name):
    limit = "service_threads_allowed_by_the_slice_it_runs_in"
    threads = {**THREADS, "limit": page("/metrics", metric=limit)}
    pages = {name: metrics(used=1234567, **{limit: 4194304}), "down": (500, "oh dear " * 20)}
    output = relight("headroom", plan_of(threads, **pages)).expect(1).stdout
    assert max(map(len, output.splitlines())) <= 80, output
    assert {name, limit, "1234567", "4194304", "2959737"} <= set(output.split())


NODE = metrics(
    node_processes_threads=9995,
    node_processes_max_threads=400000,
    node_processes_max_processes=4194304,
    node_filefd_allocated=900,
    node_filefd_maximum="9.223372036854776e+18",
)


def test_the_machines_limits_alone_promise_nothing(relight, write_plan, stand_in):
    headroom = {"exporter": {"preset": "node_exporter", **page("/metrics")}}
    plan = write_plan(looking_plan({"fe1": stand_in({"/metrics": NODE})}, headroom=headroom))
    run = relight("check", plan)
    said = " ".join((run.stdout + run.stderr).split())
    assert "serves only with 10%" not in said
    assert all(f"only the machine's limit on {noun}" in said for noun in ("threads", "descriptors"))
    assert "Only the machine's limit on threads" in relight("headroom", plan, "--for=0").stdout
    stated = relight("check", plan, "--set=headroom.threads.limit=4915").stdout
    assert "serves only with 10% of its threads free" in stated


@pytest.mark.parametrize(
    "count, own, limit",
    [
        (9990, {}, 10000),
        (9990, {"threads": {"limit": 50000}}, 50000),
        (10500, {}, 400000),
        (9990, {"threads": {"used": page("/go", metric="go_threads")}, "exporter": []}, 10000),
    ],
)
def test_go_has_a_limit_of_its_own(relight, write_plan, stand_in, count, own, limit):
    go = metrics(go_threads=count, process_open_fds=9, process_max_fds=1024)
    exporters = [
        {"preset": "node_exporter", **page("/node")},
        *own.get("exporter", [{"preset": "client", **page("/go")}]),
    ]
    hosts = {"fe1": stand_in({"/go": go, "/node": NODE})}
    plan = write_plan(looking_plan(hosts, headroom={**own, "exporter": exporters}))
    assert rows(relight("headroom", plan, "--json"))["threads"]["limit"] == limit


def test_no_limit_and_a_huge_one_do_not_overflow(relight, plan_of):
    limits = {"a": "-1", "b": "1.8446744073709552e+19", "c": "+Inf", "d": "1073741816"}
    plan = plan_of(**{name: metrics(used=16, limit=limit) for name, limit in limits.items()})
    run = relight("headroom", plan, "--json").expect(0)
    assert [rows(run, name)["threads"]["free"] for name in limits] == [None] * 3 + [1073741800]
    relight("headroom", plan, "--add-hosts", "1000000").expect(0)


def test_a_bad_reply_is_unknown_and_spoils_only_its_host(relight, plan_of):
    bad = {
        "nan": metrics(used="NaN", limit=9),
        "dead": metrics(used=0, limit=9),
        "two": 'used{a="1"} 1\nused{a="2"} 1\nlimit 9\n',
        "empty": "",
        "error": (500, metrics(used=1, limit=9)),
        "hung": hung,
        "huge": endless,
        "garbled": garbled,
    }
    threads = {name: {**reading, "timeout": "3s"} for name, reading in THREADS.items()}
    run = relight("headroom", plan_of(threads, good=metrics(used=1, limit=9), **bad), "--json")
    assert {row["host"] for row in run.expect(1).find("headroom", state="unknown")} == set(bad)
    assert "ambiguous" in rows(run, "two")["threads"]["reason"]
    assert rows(run, "good")["threads"]["free"] == 8


def test_a_leak_has_a_time_to_its_limit_and_a_step_has_none(relight, plan_of):
    leak, step = itertools.count(100, 10), itertools.chain([100], itertools.repeat(400))
    plan = plan_of(
        leak=lambda _: metrics(used=next(leak), limit=1000),
        step=lambda _: metrics(used=next(step), limit=1000),
    )
    run = relight("headroom", plan, "--json", "--for", "600ms").expect(0)
    row = rows(run, "leak")["threads"]
    assert row["state"] == "climbing"
    assert row["seconds_to_limit"] == pytest.approx(row["free"] / row["per_second"], abs=1)
    assert rows(run, "step")["threads"]["per_second"] == 0


def test_watch_sweeps_until_interrupted(relight, plan_of):
    run = relight.start("headroom", plan_of(a=metrics(used=1, limit=9)), "--json", "--watch")
    run.wait_until(lambda: len(run.find("summary")) == 2, "a second sweep")
    run.send_signal(signal.SIGINT)
    run.expect(130)


def test_a_large_fleet_is_summed_up_and_read_once(relight, write_plan, stand_in):
    host = stand_in({"/metrics": metrics(used=5, limit=10)})
    plan = looking_plan(
        [{"name": "fe[001-250]", "address": "127.0.0.1", "labels": {"port": host.port}}],
        headroom={"threads": THREADS},
    )
    output = relight("headroom", write_plan(plan)).expect(0).stdout
    assert len(output.splitlines()) < 30 and "median 50%" in output
    assert len(host.requests) == 250


def test_promtool_accepts_the_prometheus_text(relight, plan_of, processes, tmp_path):
    plan = plan_of(a=metrics(used=95, limit=100), b=metrics(used=1, limit=-1), c="")
    text = relight("headroom", plan, "--format", "prometheus").expect(1).stdout
    assert 'free{plan="test",cell="default",host="a",resource="threads"} 5\n' in text
    assert [line[-1] for line in text.splitlines() if 'host="c"' in line] == ["0"]
    (tmp_path / "out.prom").write_text(text)
    with (tmp_path / "out.prom").open() as file:
        check = processes.run([require_program("promtool"), "check", "metrics"], stdin=file)
    assert check.returncode == 0, check


def test_added_hosts_fit_up_to_the_largest_fleet(relight, plan_of):
    pages = {f"fe{n}": metrics(used=20, limit=100) for n in range(3)}
    plan = plan_of({**THREADS, "per_peer": 2}, tight=metrics(used=20, limit=50), **pages)
    run = relight("headroom", plan, "--json", "--add-hosts", "12").expect(0)
    (row,) = run.find("projection", host="tight", basis="stated")
    assert (row["projected_free"], row["largest_fleet"], row["breaks_at"]) == (6, 16, 20)
    assert "do NOT fit" in relight("headroom", plan, "--add-hosts", "13").expect(1).stdout


def test_a_half_recovered_fleet_is_projected_to_full_membership(relight, write_plan, stand_in):
    members = [f"m{n}" for n in range(50)]
    authority = stand_in({"/members": members})
    hosts = {
        f"fe{held}": stand_in(
            {"/metrics": metrics(used=7 + 2 * held, limit=100), "/map": members[:held]}
        )
        for held in (10, 15, 25)
    }
    membership = {"authority": {"http": f"{authority.url}/members"}, "host": page("/map")}
    plan = write_plan(looking_plan(hosts, membership=membership, headroom={"threads": THREADS}))
    relight("headroom", plan, "--json").expect(0)
    run = relight("headroom", plan, "--json", "--add-hosts", "0").expect(1)
    (row,) = run.find("projection", basis="fitted", projected_used=107, largest_fleet=41)
    assert row["per_peer"] == pytest.approx(2)
    relight("headroom", plan, "--add-hosts", "-9").expect(0)


def test_the_cost_of_a_peer_comes_from_a_past_journal(relight, write_plan, stand_in):
    host = stand_in({"/metrics": metrics(used=20, limit=100)})
    pace = {"soak": "100ms", "poll": "100ms"}
    plan = looking_plan({"a": host}, restart=page("/restart"), pace=pace)
    path = write_plan({**plan, "headroom": {"threads": THREADS}})
    relight("restart", path, "--yes").expect(0)
    (journal,) = relight.state_dir.glob("test.runs/*.jsonl")
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    for record in records:
        if record["event"] == "sample":
            record["threads_per_peer"] = 3.5
    journal.write_text("".join(json.dumps(record) + "\n" for record in records))
    run = relight("headroom", path, "--json", "--add-hosts", "10").expect(0)
    assert run.find("projection", basis="journal", projected_used=55)


@pytest.mark.parametrize(
    "headroom, message",
    [
        ({"threads": {"used": THREADS["used"]}}, "lacks `limit`"),
        ({"threads": {**THREADS, "limit": "lots"}}, "not a limit"),
        ({"threads": {**THREADS, "used": page("/m", metric="a{b=c}")}}, "not of the form"),
        ({"threads": {**THREADS, "used": page("/m", regex="(a")}}, "regex"),
        ({"proc": {"local": True}}, "exactly one of"),
        ({"min_free": "5%"}, "nothing to measure"),
    ],
)
def test_a_wrong_section_is_refused_with_its_line(relight, write_plan, stand_in, headroom, message):
    host = stand_in()
    run = relight("headroom", write_plan(looking_plan({"a": host}, headroom=headroom))).expect(2)
    assert message in run.stderr and "plan.yaml:" in run.stderr and not host.requests


def start_exporter(processes, name, *flags):
    address = f"127.0.0.1:{free_port()}"
    process = processes.start([require_program(name), f"--web.listen-address={address}", *flags])
    process.wait_until(lambda: http_get(f"http://{address}/metrics").status == 200, "its metrics")
    return process, f"http://{address}/metrics"


@pytest.fixture
def read(relight, write_plan):
    def run(**headroom):
        return rows(
            relight("headroom", write_plan(looking_plan(HOST, headroom=headroom)), "--json")
        )

    return run


def test_node_exporter_and_its_own_client_library(processes, read):
    flags = ["--collector.disable-defaults", "--collector.processes", "--collector.filefd"]
    process, url = start_exporter(processes, "prometheus-node-exporter", *flags)
    kernel = [int(open(f"/proc/sys/kernel/{name}").read()) for name in ("pid_max", "threads-max")]
    found = read(exporter=[{"preset": name, "http": url} for name in ("client", "node_exporter")])
    direct = read(proc={"pid": process.pid, "local": True})
    assert read(exporter={"preset": "node_exporter", "http": url})["threads"]["limit"] == min(
        kernel
    )
    assert found["threads"]["limit"] == min(*kernel, 10000)  # It is written in Go.
    assert found["fds"]["limit"] == direct["fds"]["limit"]
    assert found["fds"]["used"] == pytest.approx(direct["fds"]["used"], abs=5)


def test_process_exporter_and_its_dead_group(processes, cleanup, read):
    name = f"web{free_port()}"
    target = cleanup.enter_context(closing(Limited(processes, "prlimit", "--nofile=300")))
    target.take("name", name.encode().hex())
    target.take("threads", 6)
    target.take("fds", 27)
    _, url = start_exporter(processes, "prometheus-process-exporter", f"--procnames={name}")
    exporter = {"preset": "process_exporter", "http": url, "group": name}
    found = read(exporter=exporter, threads={"limit": 100})
    assert (found["threads"]["free"], found["fds"]["used"], found["fds"]["free"]) == (93, 30, 270)
    target.close()
    found = read(exporter=exporter, threads={"limit": 100})
    assert [row["state"] for row in found.values()] == ["unknown"] * 2


def test_both_spellings_of_the_jvm(stand_in, read):
    host = stand_in(
        {
            "/java": "jvm_threads_current 40.0\nprocess_open_fds 9.0\nprocess_max_fds 1.4E3\n",
            "/micrometer": 'jvm_threads_live_threads{application="a",} 40.0\n'
            "process_files_open_files 9.0\nprocess_files_max_files 1400.0\n",
        }
    )
    for path in ("/java", "/micrometer"):
        found = read(exporter={"preset": "jvm", "http": host.url + path}, threads={"limit": 50})
        assert (found["threads"]["free"], found["fds"]["free"]) == (10, 1391)


def test_a_captured_node_exporter_page(samples, read):
    command = ["cat", samples / "metrics" / "node_exporter.txt"]
    found = read(exporter={"preset": "node_exporter", "command": command})
    threads, fds = found["threads"], found["fds"]
    assert (threads["used"], threads["limit"], threads["limit_name"]) == (3, 123, "kernel.pid_max")
    assert (fds["used"], fds["limit"]) == (1024, 1631329)
