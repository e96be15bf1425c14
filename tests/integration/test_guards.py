"""Guards: a run goes ahead only on a known, fresh value within bounds."""

import time

from harness.looking import looking_plan, page
from harness.ports import free_port
from harness.prometheus import Prometheus
from harness.stand_in import garbled, hung

PAGE = 'errors{db="a"} 1\nerrors{db="b"} 2\nbroken NaN\n'


def assert_guards(relight, write_plan, stand_in, cases):
    """Each case is a guard, and what the halt must say; None where the host must restart."""
    started = []
    for number, (guard, message) in enumerate(cases):
        host = stand_in()
        plan = looking_plan(
            {"fe1": host},
            name=f"case-{host.port}",
            restart=page("/restart"),
            identity=page("/status", json="/boot"),
            probes=[page("/work")],
            pace={"soak": "100ms", "poll": "100ms"},
            guards=[{"name": "db", "deadline": "2s" if message else "1m", **guard}],
        )
        path = write_plan(plan, f"plan{number}.yaml")
        started.append((relight.start("restart", path, "--yes", "--json"), host, message))
    for run, host, message in started:
        run.expect(3 if message else 0)
        assert host.restarts == (0 if message else 1)
        assert not message or message in run.summary["reason"], run


def test_promql(relight, write_plan, stand_in, processes, tmp_path):
    old_ms = int(time.time() - 120) * 1000
    target = stand_in({"/metrics": f"{PAGE}old 1 {old_ms}\n"})
    prometheus = Prometheus(processes, tmp_path, target)

    def query(text, **more):
        return {"promql": text, "server": prometheus.url, "max": 5, **more}

    prometheus.wait_for("rate(errors[1m])")
    assert_guards(
        relight,
        write_plan,
        stand_in,
        [
            (query('sum by (job) (rate(errors{db=~"a|}"}[1m])) + on (job) group_left up'), None),
            (query("scalar(sum(errors)) + 1e-9"), None),
            (query("sum(never_seen) or vector(0)"), None),
            (query("sum(errors)", max=2), "over the max"),
            (query("errors"), "ambiguous"),
            (query("sum(erors)"), "no series"),
            (query("broken"), "NaN"),
            (query("sum(errors"), "Prometheus says"),
            (query("sum(old)", max_age="1m"), "stale"),
        ],
    )
    target.close()
    prometheus.wait_for("up == 0")
    assert_guards(relight, write_plan, stand_in, [(query("sum(rate(errors[5m]))"), "stale")])


def test_an_answer_from_part_of_the_stores_is_unknown(
    relight, write_plan, stand_in, processes, tmp_path
):
    dead_store = f"remote_read: [{{url: 'http://127.0.0.1:{free_port()}', read_recent: true}}]\n"
    prometheus = Prometheus(processes, tmp_path, stand_in({"/metrics": PAGE}), dead_store)
    prometheus.wait_for("errors")
    guard = {"promql": "sum(errors)", "server": prometheus.url, "max": 5}
    cases = [(guard, "partial"), ({**guard, "accept_warnings": ["remote_read"]}, None)]
    assert_guards(relight, write_plan, stand_in, cases)


def test_readings(relight, write_plan, stand_in):
    server = stand_in({"/metrics": PAGE, "/empty": "", "/garbled": garbled, "/hung": hung})

    def reading(path, **more):
        return {"http": server.url + path, "max": 5, **more}

    assert_guards(
        relight,
        write_plan,
        stand_in,
        [
            (reading("/metrics", metric='errors{db="b"}'), None),
            (reading("/metrics", metric="errors"), "ambiguous"),
            (reading("/metrics", metric="broken"), "NaN"),
            (reading("/empty"), "empty"),
            (reading("/missing"), "404"),
            (reading("/garbled"), "db"),
            (reading("/hung", timeout="300ms"), "db"),
        ],
    )
