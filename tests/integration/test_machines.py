"""The machines that recipes are tested on take a plan's usual lines as they are."""

import pytest

pytestmark = pytest.mark.recipes


def test_a_plan_over_ssh_and_systemd_restarts_the_machine_that_it_names(
    machines, relight, write_plan
):
    both = machines(2)
    for machine in both:
        machine.install("idle", "ExecStart=/bin/sleep 600")
        machine.systemctl("start")
    before = [machine.boot for machine in both]
    plan = {
        "hosts": {"list": both.host_set},
        "restart": {"ssh": "sudo systemctl restart idle"},
        "identity": {"systemd": "idle"},
        "probes": {"ssh": "systemctl is-active idle"},
        "pace": {"soak": "100ms"},
    }
    relight("restart", write_plan(plan), "--yes", "--hosts", both[1].address, env=both.env).expect(
        0
    )
    assert [machine.boot == boot for machine, boot in zip(both, before)] == [True, False]
