"""HTTP calls as a plan makes them: TLS, proxies, secrets and bad replies."""

import gzip
import json
import threading

import pytest

from harness.certificates import Certificates
from harness.load import Load
from harness.plans import HOST, plan_for
from harness.pools import behind_pool
from harness.stand_in import dripping, endless, garbled


def test_a_restart_over_tls_with_a_client_certificate(
    relight, write_plan, stand_in, processes, new_folder
):
    certificates = Certificates(processes, new_folder("tls"))
    host = stand_in(tls=certificates.server_context())

    def plan(tls):
        return write_plan(
            plan_for(
                [host.port],
                restart={"http": {"url": f"{host.url}/restart", "method": "post", "tls": tls}},
                identity={"http": {"url": f"{host.url}/status", "tls": tls}, "json": "/boot"},
                probes=[{"http": {"url": f"{host.url}/work", "tls": tls}}],
            )
        )

    without_ca = {key: path for key, path in certificates.plan.items() if key != "ca"}
    distrustful = relight("diagnose", plan(without_ca))
    assert "certificate" in distrustful.stdout + distrustful.stderr
    assert not host.requests
    relight("restart", plan(certificates.plan), "--yes").expect(0)
    assert host.restarts == 1


def test_proxy_variables_count_only_for_a_call_that_opts_in(relight, write_plan, stand_in):
    host = stand_in()
    proxy = stand_in({f"{host.url}/through": "ok"})
    probes = [{"http": f"{HOST}/work"}, {"http": {"url": f"{HOST}/through", "proxy": True}}]
    plan = write_plan(plan_for([host.port], probes=probes))
    environment = {"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None}
    relight("restart", plan, "--yes", env=environment).expect(0)
    assert {request.path for request in proxy.requests} == {f"{host.url}/through"}
    assert host.hits("/work") and not host.hits("/through")


def test_a_secret_reaches_the_host_and_nothing_else(relight, write_plan, stand_in):
    host = stand_in({"/restart": lambda request: (403, f"no: {request.headers['Authorization']}")})
    request = {
        "url": f"{HOST}/restart",
        "headers": {"Authorization": "Bearer {{env.TOKEN}}"},
        "body": '{"host": "{{name}}", "token": "{{env.TOKEN}}"}',
    }
    plan = write_plan(plan_for([host.port], restart={"http": request}))
    run = relight("restart", plan, "--yes", env={"TOKEN": 'hunter"2'})

    (sent,) = host.hits("/restart")
    assert json.loads(sent.body) == {"host": "s1", "token": 'hunter"2'}
    assert sent.headers["Content-Type"] == "application/json"
    kept = [path.read_text() for path in relight.state_dir.rglob("*") if path.is_file()]
    assert "no: Bearer {{env.TOKEN}}" in run.stdout + run.stderr
    assert not any("hunter" in text for text in [run.stdout, run.stderr, *kept])


def test_gzip_and_a_listed_status_are_accepted(relight, write_plan, stand_in):
    host = stand_in({"/work": (418, gzip.compress(b"teapot"), {"Content-Encoding": "gzip"})})
    probe = {"http": {"url": f"{HOST}/work", "status": [418]}, "equals": "teapot"}
    relight("restart", write_plan(plan_for([host.port], probes=[probe])), "--yes").expect(0)


@pytest.mark.parametrize(
    "reply, timeout, words",
    [
        (endless, "60s", "longer than max_reply_bytes"),
        (dripping, "300ms", "timed out after 300ms"),
        (garbled, "60s", "does not answer in HTTP"),
        ((302, "", {"Location": "/health"}), "60s", "redirects are not followed"),
    ],
)
def test_a_bad_reply_fails_that_one_reading(relight, write_plan, stand_in, reply, timeout, words):
    host = stand_in({"/work": reply})
    probes = [{"http": f"{HOST}/work", "timeout": timeout}]
    run = relight("diagnose", write_plan(plan_for([host.port], probes=probes)))
    assert words in " ".join((run.stdout + run.stderr).split())
    assert not host.hits("/health")


@pytest.mark.parametrize("reply", [(502, ""), (503, ""), (504, ""), (524, ""), garbled])
def test_a_restart_with_no_proper_answer_may_still_land(relight, write_plan, stand_in, reply):
    host = stand_in({"/restart": reply})
    run = relight.start("restart", write_plan(plan_for([host.port])), "--yes", "--json")
    assert run.wait_for("outcome")["outcome"] == "unknown"
    host.restarts += 1
    assert run.expect(0).summary["done"] == ["s1"]
    assert len(host.hits("/restart")) == 1


@pytest.mark.parametrize("lands", ["at once", "later"])
def test_an_old_process_does_not_answer_for_the_new_one(
    relight, write_plan, stand_in, haproxy, tmp_path, lands
):
    """Each connection belongs to the process that accepted it, and only the old one is warm."""
    boot, called = tmp_path / "boot", threading.Event()
    boot.write_text("old")

    def work(request):
        request.protocol_version, request.close_connection = "HTTP/1.1", False
        request.owner = getattr(request, "owner", None) or boot.read_text()
        return "ok" if request.owner == "old" else (500, "cold")

    def restart(_):
        called.set()
        if lands == "at once":
            boot.write_text("new")
        return "ok"

    def serve(_):
        return "ok" if boot.read_text() == "old" else (500, "cold")

    host = stand_in({"/work": work, "/restart": restart, "/load": serve})
    other = stand_in({"/load": "ok"})
    proxy = behind_pool(haproxy, [host, other])
    keys = {"identity": {"command": ["cat", boot]}, "warmup": {"timeout": "2s"}}
    plan = write_plan(plan_for([host.port, other.port], balancer=proxy.key, **keys))
    with Load(proxy.url, clients=2) as load:
        run = relight.start("restart", plan, "--hosts=s1", "--yes", "--json")
        if lands == "later":
            run.wait_until(called.is_set, "the restart call")
            run.wait_for("outcome")
            asked = len(host.hits("/work"))
            run.wait_until(lambda: len(host.hits("/work")) > asked, "the old one is asked again")
            boot.write_text("new")
        run.wait()
        load.assert_never_failed()
    assert not run.summary["done"]
    assert "cold" in run.stdout
