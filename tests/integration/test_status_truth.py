"""status, when the balancer no longer has things as a stopped run left them."""

from contextlib import closing

import pytest

from harness import free_port, journals, wait_until
from harness.load import Load
from harness.plans import plan_for
from harness.pools import behind_pool


@pytest.fixture
def halted(stand_in, haproxy, relight, write_plan):
    """The balancer and the plan of a run whose canary failed, and is held out."""
    hosts = [stand_in({"/load": "ok"}) for _ in range(3)]
    proxy = behind_pool(haproxy, hosts, options="")
    bad_build = dict.fromkeys(["/work", "/load"], (500, "bad build"))
    hosts[0].on_restart(lambda: hosts[0].routes.update(bad_build))
    keys = {"balancer": {"haproxy": {"sockets": "{{socket}}"}}, "warmup": {"timeout": "300ms"}}
    plan = write_plan(plan_for([host.port for host in hosts], **keys))
    relight("restart", plan, "--yes", "--set", f"vars.socket={proxy.socket}").expect(3)
    return proxy, plan


def status(relight, plan, *flags):
    (event,) = relight("status", plan, "--json", *flags).expect(0).events
    return event


def test_a_canary_that_a_reload_put_back_is_not_called_held(relight, halted):
    proxy, plan = halted
    before = status(relight, plan)
    assert (before["held"], before["back_in_service"]) == (["s1"], [])
    with Load(proxy.url) as load:
        load.assert_never_failed()
        proxy.reload()
        wait_until(lambda: 500 in load.failures, "clients meet the canary")
    after = status(relight, plan)
    assert (after["held"], after["back_in_service"]) == ([], ["s1"])
    for flags in ([], ["--brief"]):
        words = relight("status", plan, *flags).expect(0).stdout
        assert "BACK IN THE BALANCER" in words and "of service" not in words
    assert status(relight, plan, "--offline")["held"] == ["s1"]
    assert not proxy.status("web", "s1").startswith("MAINT")


def test_with_the_balancer_down_the_journal_is_quoted_as_such(relight, halted):
    proxy, plan = halted
    proxy.process.kill()
    shown = status(relight, plan)
    assert shown["held"] == ["s1"] and shown["balancer_problem"]


def test_a_balancer_that_cannot_be_asked_raises_no_alarm(relight, hosts, write_plan):
    hosts.cold.add("h1")
    calls = {"drain": hosts.hook("out"), "enable": hosts.hook("in")}
    keys = {"drain": {"wait": "10ms", "quiet": "10ms"}, "warmup": {"timeout": "300ms"}}
    plan = write_plan(hosts.plan(balancer={"calls": calls}, **keys))
    relight("restart", plan, "--yes").expect(3)
    shown = status(relight, plan)
    assert (shown["held"], shown["back_in_service"]) == (["h1"], [])


def test_a_share_is_shown_as_the_balancer_has_it(relight, haproxy, write_plan, tmp_path):
    share_map = tmp_path / "share.map"
    share_map.write_text("web 100\n")
    proxy = haproxy(
        f"backend web\n  http-request set-var(txn.share) be_name,map_str_int({share_map})\n"
        f"  server {journals.host_name(0)} 127.0.0.1:{free_port()}\n"
    )
    balancer = {"haproxy": {"sockets": proxy.socket, "share_map": share_map}}
    plan = write_plan({**journals.plan(1), "balancer": balancer})
    with closing(journals.Journal(relight.state_dir, 1)) as run:
        run.add("sample", cell="c0", serving=1, share_percent=30)
        run.add("valve", cell="c0", valve="share", to=30)
    assert status(relight, plan, "--offline")["low_shares"] == {"c0": 30}
    assert status(relight, plan)["low_shares"] == {}
