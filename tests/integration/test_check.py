"""relight check."""

import pytest

from harness import free_port
from harness.programs import ROOT
from harness.plans import HOST, plan_for
from harness.stand_in import hung

CALLS = {"drain": {"command": ["true"]}, "enable": {"command": ["true"]}}
CHECKS = {"check_interval": "5s", "check_failures": 2}
PAGE = {"page": {"http": f"{HOST}/health"}, **CALLS}
LONG_SOAK = {"soak": "1m"}


def topics(run, level):
    return {finding["topic"] for finding in run.find("finding", level=level)}


def test_it_names_each_missing_protection_and_touches_no_host(stand_in, relight, write_plan):
    host = stand_in()
    path = write_plan(plan_for([host.port, free_port()], identity="none", pace={"canary": 0}))
    run = relight("check", path, "--json").expect(0)
    missing = {"identity", "canary", "membership", "headroom", "balancer", "traffic", "guards"}
    assert topics(run, "without") == missing
    assert run.events[-1]["event"] == "check" and run.events[-1]["outcome"] == "ok"
    assert host.requests == []


def test_a_reading_that_fails_everywhere_is_a_fault_and_on_one_host_a_warning(
    stand_in, relight, write_plan
):
    host = stand_in()
    path = write_plan(plan_for([host.port, free_port()]))
    run = relight("check", path, "--live", "--json").expect(0)
    assert topics(run, "warning") - {"run"} == {"identity", "probes"}
    run = relight("check", path, "--live", "--json", "--set=identity.json=/bot").expect(2)
    assert topics(run, "fault") == {"identity"}
    assert host.restarts == 0


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"pace": {"min_serving": "100%"}}, "min_serving"),
        ({"shutdown": {"drain": "15s", "takes": "20s", "grace": "30s"}}, "do not fit"),
        ({"balancer": {"health_page": PAGE}}, "needs check_interval"),
        ({"balancer": {"health_page": {**PAGE, **CHECKS}}}, "a soak of 300ms is shorter"),
        (
            {
                "balancer": {"health_page": {**PAGE, **CHECKS}},
                "pace": LONG_SOAK,
                "drain": {"timeout": "10s"},
            },
            "would cut short",
        ),
        (
            {
                "balancer": {"calls": {**CALLS, **CHECKS}},
                "pace": LONG_SOAK,
                "drain": {"wait": "5s"},
            },
            "is not longer than the 10s",
        ),
        ({"balancer": {"calls": CALLS}, "pace": {"slow_start": "1s"}}, "slow_start cannot work"),
        ({"restart": {"kubernetes": "evict"}}, "only on hosts that come from kubernetes"),
        ({"identity": {"kubernetes": "uid"}}, "only on hosts that come from kubernetes"),
        ({"hosts": ["fe1", "fe2"]}, "the keys here are list, file"),
        ({"hosts": {"consul": {"service": "a", "dc": "x", "datacenter": "y"}}}, "are one key"),
    ],
)
def test_a_plan_that_cannot_work_is_a_fault_without_any_reading(keys, cause, relight, write_plan):
    run = relight("check", write_plan(plan_for([1, 2], **keys))).expect(2)
    assert cause in run.stdout + run.stderr


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"identity": {"http": f"{HOST}/status", "json": "/bot"}}, "the reply has no /bot"),
        (
            {"membership": {"authority": {"command": ["true"]}, "host": {"http": f"{HOST}/work"}}},
            "the authority lists no members",
        ),
    ],
)
def test_a_restart_that_could_only_halt_is_refused(keys, cause, stand_in, relight, write_plan):
    hosts = [stand_in() for _ in range(4)]
    path = write_plan(plan_for([host.port for host in hosts], **keys))
    assert cause in relight("check", path, "--live").expect(2).stdout
    assert cause in relight("restart", path, "--dry-run").expect(2).stderr
    assert cause in relight("restart", path, "--yes").expect(2).stderr
    assert not any(host.restarts for host in hosts)
    assert not list(relight.state_dir.glob("*/*.jsonl"))


def test_one_host_with_an_identity_is_enough_to_begin(stand_in, relight, write_plan):
    hosts = [stand_in({"/status": (404, "no")}) for _ in range(4)] + [stand_in()]
    path = write_plan(plan_for([host.port for host in hosts]))
    assert relight("restart", path, "--dry-run").returncode != 2


def test_a_timeout_may_stand_inside_http(stand_in, relight, write_plan):
    probe = {"http": {"url": f"{HOST}/work", "timeout": "150ms"}}
    path = write_plan(plan_for([stand_in({"/work": hung}).port], probes=[probe]))
    assert "150ms" in relight("check", path, "--live").expect(2).stdout


def test_a_host_alone_in_its_cell_is_a_warning_until_a_restart_selects_it(relight, write_plan):
    plan = plan_for([free_port() for _ in range(5)], pace={"min_serving": "75%"})
    plan["hosts"]["list"][0]["cell"] = "spare"
    path = write_plan(plan)
    assert topics(relight("check", path, "--json").expect(0), "warning") == {"floor"}
    assert "the only host of cell spare" in relight("restart", path, "--yes").expect(2).stderr


@pytest.mark.parametrize("name", ["haproxy", "nginx", "health-page", "reboot"])
def test_the_example_plans_have_no_fault(name, relight):
    relight("check", ROOT / "plans" / f"{name}.yaml").expect(0)


def test_an_environment_value_among_a_commands_arguments_is_a_warning(relight, write_plan):
    restart = {"command": ["bounce", "{{name}}", "--key={{key}}"]}
    hooks = {"before_host": {"ssh": "freeze {{env.KEY}}"}}
    plan = plan_for([free_port()] * 2, restart=restart, hooks=hooks, vars={"key": "{{env.KEY}}"})
    run = relight("check", write_plan(plan), "--json", env={"KEY": "hunter2"}).expect(0)
    (warning,) = run.find("finding", topic="secrets", level="warning")
    assert "restart.command" in warning["reason"] and "hunter2" not in run.stdout


def test_no_selection_makes_a_plain_check_contact_a_host(relight, write_plan, stand_in):
    host = stand_in()
    run = relight("check", write_plan(plan_for([host.port])), "--started-before", "1h").expect(2)
    assert "--live" in run.stderr and not host.requests
