"""Input past each limit in the manual is refused in a second of CPU, under a cap on memory."""

import json
import resource

import pytest
import yaml

from harness.fleet import fleet_path
from harness.gated_fleet import GatedFleet
from harness.looking import looking_plan, page
from harness.programs import require_built, require_program


MB = 1 << 20
PLAN = {"version": 1, "name": "test", **looking_plan(["fe1"])}


@pytest.fixture
def capped(relight):
    """capped(*arguments) runs the build without sanitizers, which reserve terabytes."""
    relight.path = require_built(fleet_path().with_name("relight"))

    def run(*arguments, memory_mb=200, cpu_seconds=1, descriptors=1024):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * MB,) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
            resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors,) * 2)

        return relight.run(*arguments, preexec_fn=cap)

    return run


def assert_refused(run, limit):
    assert limit in run.expect(2).stderr.replace(",", "").replace(str(run.arguments[2]), ""), run


def plan_with(**sections):
    return yaml.safe_dump({**PLAN, **sections})


def probing(**selector):
    return plan_with(probes=[{"command": ["true"], **selector}])


def numbered(count):
    return {f"k{n}": 1 for n in range(count)}


def as_json(**sections):
    return json.dumps({**PLAN, **sections})


MULTIPLYING = {name: ("{{" + inner + "}}") * 300 for name, inner in zip("abcd", "bcde")} | {"e": 1}


def alias_bomb(leaf, levels):
    lines = [f"a0: &a0 [{leaf}]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels + 1)]
    return "\n".join(lines)


PLANS = {
    "name": (plan_with(name="n" * 101), "100"),
    "probes": (plan_with(probes=[{"command": [f"p{n}"]} for n in range(33)]), "32"),
    "exporters": (
        plan_with(headroom={"exporter": [{"preset": "jvm", "http": "http://127.0.0.1:1"}] * 5}),
        "4 exporters",
    ),
    "vars": (plan_with(vars={"a": "{{a}}{{a}}"}, restart={"command": ["{{a}}"]}), "4"),
    "names": (plan_with(vars=MULTIPLYING, restart={"command": ["{{a}}"]}), "1000 {{names}}"),
    "names in a path": (
        plan_with(vars=MULTIPLYING, restart={"http": {"url": "https://a", "tls": {"ca": "{{a}}"}}}),
        "1000 {{names}}",
    ),
    "filled bytes": (as_json(vars={"a": "x" * MB}, restart={"command": ["{{a}}" * 900]}), "4 MB"),
    "var count": (as_json(vars=numbered(50_000)), "1000 vars"),
    "labels": (as_json(hosts={"list": [{"name": "a", "labels": numbered(50_000)}]}), "1000 labels"),
    "metric labels": (probing(metric="up{" + ",".join(f'l{n}="a"' for n in range(17)) + "}"), "16"),
    "regex bytes": (probing(regex="(" * 20_000 + ")" * 20_000), "4096"),
    "regex nesting": (probing(regex="(" * 101 + ")" * 101), "100 deep"),
    "jq bytes": (probing(jq="[" * 20_000 + "]" * 20_000), "16384"),
    "nesting": ("a: " + "[" * 1_000_000, "64"),
    "aliased values": (alias_bomb("x", 12), "aliases"),
    "aliased bytes": (alias_bomb("x" * 100_000, 5), "aliases"),
    "host set": (plan_with(hosts={"list": ["fe[0-1000000]"]}), "1000000"),
    "host sets multiplied": (plan_with(hosts={"list": ["a" + "[0-99999]b" * 8]}), "1000000"),
    "host name": (plan_with(hosts={"list": ["n" * 254]}), "253"),
}

INVENTORIES = {
    "titles.csv": ("title,\n" * 20 + "name,cell\nfe1,a\n", "20 rows"),
    "groups.ini": (
        "".join(f"[g{n}:children]\ng{n + 1}\n" for n in range(9999)) + "[g9999]\na",
        "200",
    ),
    "columns.csv": ("name" + "".join(f",c{n}" for n in range(256)) + "\nfe1\n", "256"),
    "folder/" * 9 + "hosts": ("fe1\n", "8 folders"),
    "labels.json": (json.dumps([{"targets": ["a"], "labels": numbered(50_000)}]), "1000 labels"),
    "sets.txt": ("".join(f"r{n}-[1-900000]\n" for n in range(100)), "1000000"),
}


@pytest.mark.parametrize("case", PLANS)
def test_a_plan_past_a_limit(capped, write_plan, case):
    text, limit = PLANS[case]
    assert_refused(capped("hosts", write_plan(text)), limit)


@pytest.mark.parametrize("name", INVENTORIES)
def test_an_inventory_past_a_limit(capped, write_plan, tmp_path, name):
    text, limit = INVENTORIES[name]
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    plan = write_plan(plan_with(hosts={"file": name.split("/")[0]}))
    assert_refused(capped("hosts", plan, memory_mb=400), limit)


def test_too_many_values_are_counted_and_never_held(capped, write_plan):
    plan = write_plan("a: {" + "a," * 15_000_001 + "}")
    # libyaml must read thirty million values before anyone can know.
    assert_refused(capped("hosts", plan, cpu_seconds=20), "30000000")
    plan.unlink()


def test_flags_past_a_limit(capped, write_plan):
    plan = write_plan(PLAN)
    assert_refused(capped("hosts", plan, "--hosts", "fe[1-999999999999]"), "1000000")
    assert_refused(capped("hosts", plan, "--set", "a." * 64 + "a=1"), "64")


@pytest.mark.parametrize("command", [["diagnose"], ["restart", "--yes"]], ids=str)
def test_too_few_descriptors(capped, write_plan, command):
    run = capped(command[0], write_plan(PLAN), *command[1:], descriptors=12)
    assert_refused(run, "open files is 12 and relight needs at least 64")


def test_a_huge_file_is_refused_unread(capped, write_plan, tmp_path):
    with (tmp_path / "huge").open("w") as huge:
        huge.truncate(4096 * MB)
    assert_refused(capped("hosts", tmp_path / "huge", memory_mb=50), "64 M")
    plan = write_plan(plan_with(hosts={"file": "huge"}))
    assert_refused(capped("hosts", plan, memory_mb=50), "256 M")


def test_endless_input_is_cut_off(capped, write_plan):
    assert_refused(capped("hosts", "/dev/zero"), "64 M")
    plan = write_plan(plan_with(hosts={"command": ["yes", "fe1"]}))
    assert_refused(capped("hosts", plan, "--set=hosts.timeout=2m", memory_mb=700), str(256 * MB))


@pytest.mark.parametrize(
    "selector, reply, cause",
    [
        ({"json": "/0"}, " " * 9 * MB + "1", "8388608"),
        ({"json": "/0"}, "[" * MB, "200 deep"),
        ({"regex": "1"}, " " * MB + "1", "1048576"),
        ({"regex": r"x\w+=(1)"}, "x" * 100_000 + " =1", "match limit"),
        ({"jq": "range(1e6) as $n | ."}, json.dumps("x" * MB), "8388608"),
        ({"jq": 'reduce range(40) as $n ("x"; . + .) | length'}, "1", "more than 512 MB"),
    ],
    ids=["size", "depth", "searched", "steps", "results", "memory"],
)
def test_a_reply_past_a_limit_is_unknown(capped, write_plan, stand_in, selector, reply, cause):
    threads = {"used": {**page("/used", **selector), "timeout": "60s"}, "limit": 100}
    plan = looking_plan({"fe1": stand_in({"/used": reply})}, headroom={"threads": threads})
    assert cause in capped("headroom", write_plan(plan), "--json").expect(1).stdout


def test_an_endless_reply_from_haproxy_is_cut_off(capped, write_plan, processes, tmp_path):
    path = tmp_path / "admin.sock"
    server = processes.start([require_program("socat"), f"UNIX-LISTEN:{path},fork", "EXEC:yes"])
    server.wait_until(path.exists, "it listens")
    haproxy = {"sockets": [path], "backends": ["web"], "timeout": "60s"}
    plan = write_plan({**PLAN, "hosts": {"haproxy": haproxy}})
    assert_refused(capped("hosts", plan, memory_mb=700), str(256 * MB))


def test_a_note_past_its_limit_leaves_the_run_going(relight, write_plan, stand_in):
    hosts = GatedFleet(stand_in, 2)
    plan = write_plan(hosts.plan())
    hosts.start_held(relight, "restart", plan, "--set=restart.timeout=2m")
    assert_refused(relight.run("note", plan, "n" * 4097), "4096")
    relight.run("note", plan, "n" * 4096).expect(0)
