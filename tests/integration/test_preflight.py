"""What a run, its dry run and check --live all refuse before anything is changed."""

import ssl

import pytest

from harness.certificates import Certificates
from harness.plans import HOST, plan_for
from harness.stand_in import hung

ASKERS = [
    ["recover", "--yes"],
    ["restart", "--yes"],
    ["recover", "--dry-run"],
    ["restart", "--dry-run"],
    ["check", "--live"],
]
VERDICT = "turned away by"


def said(run):
    return " ".join((run.stdout + run.stderr).split())


def assert_all_refuse(relight, plan, words):
    for command, flag in ASKERS:
        assert words in said(relight(command, plan, flag).expect(2))
    assert not list(relight.state_dir.glob("*.runs/*"))


def behind(haproxy, servers):
    lines = [
        f"  server s{n} 127.0.0.1:{server.port} check inter 100ms fall 1 rise 1"
        for n, server in enumerate(servers, 1)
    ]
    head = "backend web\n  option httpchk GET /health"
    proxy = haproxy("\n".join([head, *lines, ""]))
    return proxy, {"haproxy": {"sockets": [proxy.socket], "backends": ["web"]}}


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_probe_that_most_serving_hosts_turn_away_is_the_plans_fault(
    relight, write_plan, stand_in, haproxy, status
):
    servers = [stand_in({"/work": (status, "no\n")}) for _ in range(3)] + [stand_in()]
    proxy, balancer = behind(haproxy, servers)
    plan = write_plan(plan_for([server.port for server in servers], balancer=balancer))
    assert_all_refuse(relight, plan, f"{VERDICT} 3 of the 4 serving hosts")
    assert not any(server.restarts for server in servers)
    assert all(proxy.status("web", f"s{n}").startswith("UP") for n in range(1, 5))


def test_hosts_that_get_no_traffic_say_nothing_of_the_plan(relight, write_plan, stand_in, haproxy):
    servers = [stand_in({"/work": (404, "gone\n")}) for _ in range(3)] + [stand_in()]
    proxy, balancer = behind(haproxy, servers)
    for name in ("s1", "s2"):
        proxy.change(f"set server web/{name} state maint")
    plan = write_plan(plan_for([server.port for server in servers], balancer=balancer))
    assert VERDICT not in said(relight("recover", plan, "--dry-run"))


def test_stopped_and_silent_hosts_do_not_outvote_those_that_answer(relight, write_plan, stand_in):
    stopped, silent = stand_in(), stand_in({"/work": hung})
    stopped.close()
    ports = [stand_in({"/work": (401, "")}).port, stopped.port, silent.port]
    plan = write_plan(plan_for(ports, probes=[{"http": f"{HOST}/work", "timeout": "500ms"}]))
    assert f"{VERDICT} 1 of the 1" in said(relight("restart", plan, "--yes").expect(2))


def test_other_failures_a_waiver_and_the_operators_word_are_let_through(
    relight, write_plan, stand_in
):
    servers = [stand_in({"/work": (500, ""), "/new": (404, "")}) for _ in range(3)]
    probes = [{"http": f"{HOST}/work"}, {"name": "new", "http": f"{HOST}/new"}]
    plan = write_plan(plan_for([server.port for server in servers], probes=probes))
    assert VERDICT in said(relight("recover", plan, "--dry-run").expect(2))
    for flags in (
        ["--waive", "new"],
        ["--broken", "s[1-3]"],
        ["--set", "probes.1.when=after_restart"],
    ):
        assert relight("recover", plan, "--dry-run", "--json", *flags).find("forecast")


def test_of_a_large_fleet_only_a_sample_is_asked(relight, hosts, write_plan):
    hosts.server.routes["/work"] = (403, "")
    plan = write_plan(hosts.plan(hosts={"list": ["h[1-500]"]}))
    assert VERDICT in said(relight("recover", plan, "--yes").expect(2))
    assert len(hosts.server.hits("/work")) == 31


@pytest.mark.parametrize("fault", ["unknown authority", "no client certificate", "plain http"])
def test_a_failure_in_tls_is_the_plans_fault_too(
    relight, write_plan, stand_in, processes, new_folder, fault
):
    certificates = Certificates(processes, new_folder("tls"))
    context = None if fault == "plain http" else certificates.server_context()
    if context:
        # Under TLS 1.3 the refusal comes after the handshake, and races with the server's reset.
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    probe = {"url": "https://127.0.0.1:{{port}}/work"}
    if fault == "no client certificate":
        probe["tls"] = {"ca": certificates.ca}
    ports = [stand_in(tls=context).port for _ in range(2)]
    plan = write_plan(plan_for(ports, probes=[{"http": probe}]))
    assert VERDICT in said(relight("restart", plan, "--yes").expect(2))


@pytest.mark.parametrize(
    "program", ["no-such-program", "./no-such-program", "./plan.yaml", "true --now"]
)
def test_a_restart_whose_program_cannot_be_run_is_refused(relight, hosts, write_plan, program):
    plan = write_plan(hosts.plan(restart={"command": [program, "{{name}}"]}))
    assert_all_refuse(relight, plan, f"{program} is not a program")


def test_a_program_is_sought_from_the_plans_folder_and_a_hooks_only_warned_of(
    relight, hosts, write_plan, tmp_path, new_folder
):
    (tmp_path / "bounce").symlink_to("/bin/true")
    hooks = {"after_run": {"command": ["./absent"]}}
    plan = write_plan(hosts.plan(restart={"command": ["./bounce"]}, hooks=hooks))
    run = relight("check", plan, "--live", "--json", cwd=new_folder("elsewhere")).expect(0)
    assert [
        finding["topic"] for finding in run.find("finding") if "not a program" in finding["reason"]
    ] == ["hooks"]


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("no-such-program web", "fault"),
        ("sudo -n no-such-program", "warning"),
        ("sudo -u nobody A=b no-such-program", "warning"),
        ("touch RAN", None),
        ("if true; then touch RAN; fi", None),
    ],
)
def test_check_seeks_the_program_of_an_ssh_line_without_running_it(
    relight, write_plan, sshd, tmp_path, line, level
):
    ran = tmp_path / "ran"
    plan = {
        "hosts": {"list": ["127.0.0.1"]},
        "ssh": sshd().plan,
        "restart": {"ssh": line.replace("RAN", str(ran))},
        "identity": {"ssh": "echo 1"},
        "probes": [{"ssh": "true"}],
    }
    findings = relight("check", write_plan(plan), "--live", "--json").find("finding")
    assert any("the probes pass on 1 of 1" in finding["reason"] for finding in findings)
    missing = [finding["level"] for finding in findings if "no-such-program" in finding["reason"]]
    assert missing == ([level] if level else [])
    assert not ran.exists()


def test_check_seeks_it_where_only_the_service_manager_is_read_over_ssh(
    relight, stand_in, write_plan, sshd
):
    keys = {"restart": {"ssh": "no-such-program web"}, "identity": {"supervisor": "web"}}
    plan = write_plan(plan_for([stand_in().port], ssh=sshd().plan, **keys))
    assert "has no program no-such-program" in said(relight("check", plan, "--live").expect(2))


@pytest.mark.parametrize(
    ("words", "is_missed"),
    [
        (["no-such-program"], True),
        (["-n", "-u", "nobody", "--", "./no-such-program"], True),
        (["-u", "no-such-program", "true"], False),
        (["--chroot", "no-such-program", "true"], False),
    ],
)
def test_check_seeks_the_program_behind_a_local_sudo(relight, hosts, write_plan, words, is_missed):
    plan = write_plan(hosts.plan(restart={"command": ["sudo", *words]}))
    run = relight("check", plan, "--live")
    assert ("no-such-program is not a program" in said(run)) == is_missed


def test_a_probe_that_is_turned_away_from_mid_run_halts_it(relight, hosts, write_plan):
    run = hosts.start_held(relight, "restart", write_plan(hosts.plan(pace={"stall": "2s"})))
    hosts.server.routes["/work"] = (401, "")
    hosts.release("h2")
    assert "401" in run.expect(3).summary["reason"]
    assert hosts.restarts == {"h1": 1, "h2": 1}
