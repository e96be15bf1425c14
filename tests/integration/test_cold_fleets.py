"""Starting stopped hosts, in fleets that list their members in different ways."""

import threading
import time

import pytest

from harness import free_port
from harness.limited import Limited, spare_user
from harness.stand_in import metrics

NAMES = [f"h{number}" for number in range(1, 9)]
THREAD_LIMIT = 20


class Mesh:
    """Each host has 2 threads, and 4 for each other that runs: five fit, and six do not."""

    def __init__(self, stand_in, running, lists_stopped):
        self.stand_in = stand_in
        self.ports = {name: free_port() for name in NAMES}
        self.running = {}
        self.starts = 0
        self.members = lambda _: NAMES if lists_stopped else list(self.running)
        self.control = stand_in(
            {"/members": self.members, "/start": self.obey(self.start), "/stop": "stopped\n"}
        )
        for name in NAMES[:running]:
            self.start(name)

    @staticmethod
    def obey(action):
        return lambda request: action(request.body.decode()) or "done\n"

    def start(self, name):
        self.starts += 1
        self.running[name] = self.stand_in(
            {"/map": self.members, "/metrics": self.metrics}, port=self.ports[name]
        )

    def metrics(self, _):
        return metrics(threads=2 + 4 * (len(self.running) - 1))

    def plan(self):
        host, control = "http://127.0.0.1:{{port}}", self.control.url
        return {
            "hosts": {"list": [{"name": n, "labels": {"port": p}} for n, p in self.ports.items()]},
            "restart": {"http": {"url": f"{control}/start", "body": "{{name}}"}},
            "stop": {"http": f"{control}/stop"},
            "identity": {"http": f"{host}/status", "json": "/boot"},
            "probes": [{"http": f"{host}/work"}],
            "membership": {
                "authority": {"http": f"{control}/members"},
                "host": {"http": f"{host}/map"},
                "settle": "200ms",
            },
            "headroom": {
                "threads": {
                    "used": {"http": f"{host}/metrics", "metric": "threads"},
                    "limit": THREAD_LIMIT,
                }
            },
            "pace": {"batch": 8, "min_serving": 1, "soak": "50ms", "poll": "50ms", "rate": "99/s"},
        }


@pytest.mark.parametrize("running, lists_stopped", [(0, False), (0, True), (2, True), (5, False)])
def test_recover_starts_what_fits_and_no_more(
    running, lists_stopped, stand_in, relight, write_plan
):
    mesh = Mesh(stand_in, running, lists_stopped)
    run = relight.run("recover", write_plan(mesh.plan()), "--yes", "--json").expect(3)
    assert mesh.starts == 5
    assert "Retire 3" in run.summary["reason"]
    assert "plan.yaml --hosts 'h[6-8]'" in run.summary["advice"]


def test_hosts_that_pay_for_their_whole_map_at_once_all_start(stand_in, relight, write_plan):
    mesh = Mesh(stand_in, 0, lists_stopped=True)

    def metrics_that_lag_at_the_first_peer(_):
        if len(mesh.running) == 2:
            time.sleep(0.6)
        return metrics(threads=THREAD_LIMIT - 5)

    mesh.metrics = metrics_that_lag_at_the_first_peer
    relight.run("recover", write_plan(mesh.plan()), "--yes").expect(0)
    assert mesh.starts == len(NAMES)


@pytest.mark.usefixtures("whole_machine")
def test_hosts_of_one_user_start_only_while_their_shared_limit_has_room(
    stand_in, relight, write_plan, processes, tmp_path
):
    wrappers = ["prlimit", "--nproc=40", *spare_user()]
    mesh = Mesh(stand_in, 0, lists_stopped=False)

    one_at_a_time = threading.Lock()

    def start(name):
        with one_at_a_time:
            process = Limited(processes, *wrappers)
            process.take("threads", 9)
        (tmp_path / name).write_text(str(process.pid))
        mesh.start(name)

    mesh.control.routes["/start"] = mesh.obey(start)
    headroom = {"proc": {"pidfile": f"{tmp_path}/{{{{name}}}}", "local": True}}
    plan = write_plan({**mesh.plan(), "headroom": {**headroom, "threads": {"per_peer": 0}}})
    assert "Retire 5" in relight.run("recover", plan, "--yes", "--json").expect(3).summary["reason"]
    assert mesh.starts == 3
    outage = relight.run("recover", plan, "--dry-run", "--json", "--assume-down", "all").expect(3)
    assert outage.events[-1]["hosts"] == 3 and "Retire 5" in outage.events[-1]["reason"]


def test_a_retired_host_is_not_brought_back_into_a_full_fleet(stand_in, relight, write_plan):
    mesh = Mesh(stand_in, 5, lists_stopped=False)
    plan = write_plan(mesh.plan())
    relight.run("retire", plan, "--hosts", "h[6-8]", "--yes").expect(0)
    relight.run("retire", plan, "--hosts", "h6", "--undo", "--yes").expect(3)
    assert mesh.starts == 5


def test_stopped_members_of_a_map_are_not_taken_as_paid_for(stand_in, relight, write_plan):
    plan = write_plan(Mesh(stand_in, 3, lists_stopped=True).plan())
    run = relight.run("headroom", plan, "--add-hosts", "0", "--json").expect(1)
    assert run.summary["largest_fleet"] == 5
