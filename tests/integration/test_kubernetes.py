"""Pods restarted through a real API server, with its real disruption controller."""

import json
import os
import pty
import signal
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.etcd import Etcd
from harness.kubernetes import OPERATOR_TOKEN, TOKEN, ControlPlane, Kubelet
from harness.plans import BRISK, plan_for
from harness.processes import Processes
from harness.programs import ROOT
from harness.relight import journal_records
from harness.stand_in import in_turn
from harness.waiting import wait_until

pytestmark = pytest.mark.cluster

GATE = "example.net/warm"
OTHER_GATE = "example.net/registered"
GATED = {"balancer": {"kubernetes": {"gate": GATE}}, "drain": {"wait": "200ms"}}
LABELS = {"app": "web"}


@pytest.fixture(scope="module")
def control_plane():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubernetes-")))
        processes = stack.enter_context(closing(Processes(folder / "logs")))
        yield ControlPlane(processes, folder, Etcd(processes, folder).endpoint)


class Workload:
    """Four pods in a namespace of their own."""

    def __init__(self, api, cleanup, kind, gated, other_gates=(), **settings):
        self.api = api
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        api.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        pod = {"nodeName": "node", "containers": [{"name": "web", "image": "web"}]}
        if gated:
            pod["readinessGates"] = [{"conditionType": gate} for gate in (GATE, *other_gates)]
        spec = {
            "replicas": 4,
            "selector": {"matchLabels": LABELS},
            "template": {"metadata": {"labels": LABELS}, "spec": pod},
            **settings,
        }
        self._create("apps/v1", kind, "web", spec)
        self.kubelet = cleanup.enter_context(closing(Kubelet(api, self.namespace)))

        def all_ready():
            # A StatefulSet starts each pod only once the last is Ready.
            for gate in (GATE, *other_gates) if gated else ():
                self.set_gates(self.kubelet.pods, "True", gate)
            return len(self.kubelet.ready) == 4 and self.kubelet.ready

        self.first_pods = wait_until(all_ready, "four pods are ready", interval=0.3)
        self.kubelet.fewest_ready = 4

    def _create(self, group, kind, name, spec):
        path = f"/apis/{group}/namespaces/{self.namespace}/{kind}"
        self.api.call("POST", path, {"metadata": {"name": name}, "spec": spec})
        return f"{path}/{name}"

    def set_gates(self, pods, status, gate=GATE):
        for pod in pods:
            path = f"/api/v1/namespaces/{self.namespace}/pods/{pod['metadata']['name']}/status"
            self.api.call(
                "PATCH", path, {"status": {"conditions": [{"type": gate, "status": status}]}}
            )

    def allow_operator(self, verb, resource):
        path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.namespace}"
        rules = [{"apiGroups": [""], "resources": [resource], "verbs": [verb]}]
        self.api.call("POST", f"{path}/roles", {"metadata": {"name": verb}, "rules": rules})
        binding = {
            "metadata": {"name": verb},
            "roleRef": {"kind": "Role", "name": verb},
            "subjects": [{"kind": "User", "name": "operator"}],
        }
        self.api.call("POST", f"{path}/rolebindings", binding)

    def add_budget(self, least, name="web"):
        spec = {"minAvailable": least, "selector": {"matchLabels": LABELS}}
        path = self._create("policy/v1", "poddisruptionbudgets", name, spec)
        wait_until(lambda: self.api.call("GET", path)["status"]["currentHealthy"] == 4)
        return path

    def plan(self, **changes):
        """Its own floor is lower than any budget, so only the budget holds the run back."""
        source = {"kubeconfig": self.api.kubeconfig, "namespace": self.namespace}
        return {
            "hosts": {"kubernetes": {**source, "selector": "app=web"}},
            "restart": {"kubernetes": "evict"},
            "identity": {"kubernetes": "uid"},
            "probes": [{"http": f"http://{{{{address}}}}:{self.kubelet.port}/work"}],
            "pace": {**BRISK, "batch": 3, "min_serving": 1},
            **changes,
        }

    def assert_each_pod_was_replaced_once(self):
        kubelet = self.kubelet
        wait_until(lambda: len(kubelet.ready - self.first_pods) == 4, "four new pods are ready")
        assert len(kubelet.servers) == 8
        assert all(kubelet.servers[uid].hits for uid in kubelet.ready)

    def living(self):
        """The UIDs of the pods that are not on their way out, as the server has them now."""
        pods = self.api.call("GET", f"/api/v1/namespaces/{self.namespace}/pods")["items"]
        return {p["metadata"]["uid"] for p in pods if "deletionTimestamp" not in p["metadata"]}

    def assert_untouched(self):
        assert self.living() == self.kubelet.ready == self.first_pods


@pytest.fixture
def workload(control_plane, cleanup):
    return lambda kind="deployments", gated=False, **more: Workload(
        control_plane, cleanup, kind, gated, **more
    )


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("kind", ["deployments", "statefulsets"])
def test_a_workload_restarts_within_its_budget(relight, write_plan, workload, kind, gated):
    web = workload(kind, gated)
    web.add_budget(3)
    plan = write_plan(web.plan(**(GATED if gated else {})))

    run = relight("restart", plan, "--yes", "--json").expect(0)

    assert len(run.summary["done"]) == 4
    web.assert_each_pod_was_replaced_once()
    assert web.kubelet.fewest_ready == 3


def test_a_killed_run_resumes_with_the_replacements(relight, write_plan, workload):
    web = workload(gated=True)
    # Resume waits this long for an eviction that the kill came just ahead of.
    plan = write_plan(web.plan(**GATED, restart={"kubernetes": "evict", "timeout": "10s"}))
    first = relight.start("restart", plan, "--yes")
    first.wait_until(lambda: len(web.kubelet.servers) >= 6, "a second replacement starts")
    first.send_signal(signal.SIGKILL)
    first.wait()

    relight("resume", plan, "--yes").expect(0)

    web.assert_each_pod_was_replaced_once()


@pytest.mark.parametrize(
    "budgets, words",
    [([4], "needs 4 healthy pods"), ([1, 1], "more than one PodDisruptionBudget")],
)
def test_a_refused_eviction_says_why_and_deletes_nothing(
    relight, write_plan, workload, budgets, words
):
    web = workload()
    for index, least in enumerate(budgets):
        web.add_budget(least, f"budget{index}")
    plan = write_plan(web.plan(restart={"kubernetes": "evict", "timeout": "2s"}))

    run = relight("restart", plan, "--yes", "--json").expect(3)

    assert words in run.stdout
    if len(budgets) == 1:
        first = next(line for line in run.stdout.splitlines() if words in line)
        assert "is being tried again" in first
    web.assert_untouched()


def test_a_pod_whose_gate_nobody_opened_can_be_adopted(relight, write_plan, workload):
    web = workload(gated=True)
    pod = web.kubelet.pods[0]
    web.set_gates([pod], "False")
    wait_until(lambda: len(web.kubelet.ready) == 3)
    plan = write_plan(web.plan(**GATED))
    relight("restart", plan, "--yes", "--adopt", "--hosts", pod["metadata"]["name"]).expect(0)
    wait_until(lambda: len(web.kubelet.ready) == 4)


def test_calls_follow_a_replacement_with_any_identity(relight, write_plan, workload):
    web = workload()
    plan = write_plan(web.plan(identity={"command": ["echo", "{{name}} at {{address}}"]}))
    relight("restart", plan, "--yes").expect(0)
    web.assert_each_pod_was_replaced_once()


def test_pods_without_the_gate_are_refused(relight, write_plan, workload):
    web = workload()
    plan = write_plan(web.plan(balancer={"kubernetes": {"gate": GATE}}))
    assert "has no readiness gate" in relight("restart", plan, "--yes").expect(2).stderr
    web.assert_untouched()


def test_a_login_without_the_rights_is_refused(relight, write_plan, workload):
    web = workload(gated=True)
    login = ["--set", f"hosts.kubernetes.token={OPERATOR_TOKEN}"]

    def refusal(*arguments, **changes):
        run = relight(arguments[0], write_plan(web.plan(**changes)), *arguments[1:], *login)
        return run.stderr if run.returncode == 2 else ""

    web.allow_operator("list", "pods")
    wait_until(lambda: "may not create pods/eviction" in refusal("check", "--live"))
    assert "may not create pods/eviction" in refusal("restart", "--yes")
    web.allow_operator("create", "pods/eviction")
    wait_until(lambda: not refusal("check", "--live"))
    assert "may not patch pods/status" in refusal("restart", "--yes", **GATED)
    web.allow_operator("patch", "pods/status")
    wait_until(lambda: not refusal("check", "--live", **GATED))
    web.assert_untouched()


def test_each_way_to_log_in(relight, write_plan, workload, control_plane, tmp_path):
    web = workload("statefulsets")
    credential = json.dumps({"kind": "ExecCredential", "status": {"token": TOKEN}})
    plugin = {"command": "printenv", "args": ["OUT"], "env": [{"name": "OUT", "value": credential}]}
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "kc", {"exec": plugin}, web.namespace)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    direct = {"server": control_plane.url, "tls": {"ca": control_plane.certificates.ca}}
    direct["namespace"] = web.namespace

    def hosts(source, **environment):
        plan = web.plan(hosts={"kubernetes": {"selector": LABELS, **source}})
        return relight("hosts", write_plan(plan), "--json", env=environment)

    example = [
        ROOT / "plans/kubernetes.yaml",
        "--set",
        f"hosts.kubernetes.namespace={web.namespace}",
    ]
    for run in [
        relight("hosts", *example, "--json", env={"KUBECONFIG": kubeconfig}),
        hosts({}, KUBECONFIG=f"{tmp_path}/absent:{kubeconfig}"),
        hosts({**direct, "token": "{{env.TOKEN}}"}, TOKEN=TOKEN),
        hosts({**direct, "token_file": "token"}),
    ]:
        assert [host["name"] for host in run.expect(0).events] == [f"web-{n}" for n in range(4)]
    assert "HTTP 401" in repr(hosts({**direct, "token": "wrong"}).expect(2))
    assert "no pod in namespace" in repr(hosts({**direct, "token": TOKEN, "namespace": "wbe"}))


@pytest.mark.parametrize("moved", ["namespace", "server"])
def test_a_run_goes_on_only_where_it_began(
    relight, write_plan, workload, control_plane, stand_in, tmp_path, moved
):
    staging, production, other_cluster = workload(), workload(), stand_in()
    kubeconfig = tmp_path / "kubeconfig"
    control_plane.write_kubeconfig(kubeconfig, {"token": TOKEN}, staging.namespace)
    source = {"kubernetes": {"kubeconfig": kubeconfig, "selector": "app=web"}}
    plan = write_plan(staging.plan(hosts=source))
    origin = f"namespace {staging.namespace} at {control_plane.url}"
    assert origin in relight("restart", plan, "--dry-run").expect(0).stdout
    staging.kubelet.is_unready = lambda uid: uid not in staging.first_pods
    first = relight.start("restart", plan, "--yes")
    first.wait_until(lambda: len(staging.kubelet.servers) > 4, "the canary is replaced")
    first.send_signal(signal.SIGKILL)
    first.wait()
    staging.kubelet.is_unready = lambda uid: False
    as_it_was = kubeconfig.read_text()
    changes = {
        "namespace": (staging.namespace, production.namespace),
        "server": (control_plane.url, other_cluster.url),
    }
    kubeconfig.write_text(as_it_was.replace(*changes[moved]))

    assert origin in relight("resume", plan, "--yes").expect(2).stderr
    assert origin in relight("abort", plan).expect(2).stderr

    production.assert_untouched()
    assert other_cluster.requests == []
    if moved == "server":
        relight("abort", plan, "--set=hosts.kubernetes.context=gone")
        assert journal_records(relight.state_dir)[-1]["outcome"] == "aborted"
        assert len(staging.living() & staging.first_pods) == 3 and other_cluster.requests == []
        return
    kubeconfig.write_text(as_it_was)
    relight("resume", plan, "--yes").expect(0)
    staging.assert_each_pod_was_replaced_once()


def test_a_context_that_changes_during_the_question_is_not_followed(
    relight, write_plan, workload, control_plane, tmp_path, cleanup
):
    staging, production = workload("statefulsets"), workload("statefulsets")
    kubeconfig = tmp_path / "kubeconfig"
    control_plane.write_kubeconfig(kubeconfig, {"token": TOKEN}, staging.namespace)
    source = {"kubernetes": {"kubeconfig": kubeconfig, "selector": "app=web"}}
    keyboard, terminal = pty.openpty()
    for descriptor in (keyboard, terminal):
        cleanup.callback(os.close, descriptor)
    plan = write_plan(staging.plan(hosts=source))
    run = relight.start("restart", plan, "--hosts=web-3", stdin=terminal)
    run.wait_until(lambda: "Type the number" in run.stderr, "the question")
    assert f"They are in namespace {staging.namespace} at {control_plane.url}" in run.stderr

    control_plane.write_kubeconfig(kubeconfig, {"token": TOKEN}, production.namespace)
    os.write(keyboard, b"1\n")

    run.expect(0)
    production.assert_untouched()
    assert len(staging.first_pods - staging.living()) == 1


def test_a_context_without_a_kubeconfig_is_refused(relight, write_plan, stand_in, tmp_path):
    own_cluster = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(stand_in().port),
        "KUBECONFIG": "",
        "HOME": tmp_path,
    }
    source = {"selector": "app=web", "context": "staging", "token": "none"}
    plan = write_plan(plan_for([1], hosts={"kubernetes": source}))
    assert "context 'staging'" in relight("hosts", plan, env=own_cluster).expect(2).stderr


@pytest.mark.parametrize("gated", [False, True])
def test_a_pod_that_is_not_ready_does_not_hold_up_the_floor(relight, write_plan, workload, gated):
    web = workload(gated=gated, other_gates=[OTHER_GATE])
    unready, *others = web.kubelet.pods
    if gated:
        web.set_gates([unready], "False", OTHER_GATE)
    else:
        web.kubelet.make_unready([unready["metadata"]["uid"]])
    wait_until(lambda: len(web.kubelet.ready) == 3)
    pace = {**BRISK, "min_serving": 3, "stall": "2s"}
    plan = write_plan(web.plan(pace=pace, warmup={"timeout": "2s"}, **(GATED if gated else {})))

    run = relight("restart", plan, "--yes", "--hosts", others[0]["metadata"]["name"])

    assert web.living() == web.first_pods and web.kubelet.fewest_ready == 3
    assert run.returncode != 0


def test_replacements_that_never_become_ready_stop_the_run(relight, write_plan, workload):
    web = workload()
    web.kubelet.is_unready = lambda uid: uid not in web.first_pods
    plan = write_plan(web.plan(warmup={"timeout": "3s"}))

    run = relight("restart", plan, "--yes", "--json")

    assert web.kubelet.fewest_ready == 3
    assert "is not Ready" in run.expect(3).stdout


def test_an_eviction_that_waited_is_called_off_once_the_floor_needs_the_pod(
    relight, write_plan, workload
):
    web = workload()
    budget = web.add_budget(4)
    target, *others = web.kubelet.pods
    plan = write_plan(web.plan(pace={**BRISK, "min_serving": 3}))
    run = relight.start("restart", plan, "--yes", "--json", "--hosts", target["metadata"]["name"])
    run.wait_until(lambda: "is being tried again" in run.stdout, "the budget refuses")

    web.kubelet.make_unready([others[0]["metadata"]["uid"]])
    run.wait_until(lambda: "the floor needs it" in run.stdout, "the turn is called off")
    web.api.call("DELETE", budget)

    assert web.living() == web.first_pods
    web.kubelet.make_unready([])
    run.wait()
    assert run.returncode == 0 and web.kubelet.fewest_ready == 3
    assert target["metadata"]["uid"] not in web.living()


def test_a_budget_that_shields_an_unready_pod_is_explained(relight, write_plan, workload):
    web = workload()
    budget = web.add_budget(4)
    web.kubelet.make_unready([min(web.first_pods)])
    wait_until(lambda: web.api.call("GET", budget)["status"]["currentHealthy"] == 3)
    plan = write_plan(web.plan())
    run = relight.start("recover", plan, "--yes", "--json")
    run.wait_until(lambda: "unhealthyPodEvictionPolicy: AlwaysAllow" in run.stdout, "the advice")

    web.api.call("PATCH", budget, {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})

    run.wait()
    assert run.returncode == 0
    assert web.first_pods - web.living() == {min(web.first_pods)}


@pytest.mark.parametrize("selector", ["app=web", "statefulset.kubernetes.io/pod-name!=web-0"])
def test_a_pod_that_its_statefulset_would_not_bring_back_stays(
    relight, write_plan, workload, selector
):
    web = workload("statefulsets")
    web.kubelet.make_unready([web.kubelet.uid("web-0")])
    plan = web.plan(restart={"kubernetes": "evict", "timeout": "2s"}, warmup={"timeout": "2s"})
    plan["hosts"]["kubernetes"]["selector"] = selector

    run = relight("restart", write_plan(plan), "--yes", "--json", "--hosts=web-2")

    assert web.living() == web.first_pods
    assert "while web-0 is not Ready" in run.expect(3).stdout


def test_a_parallel_statefulset_has_no_order(relight, write_plan, workload):
    web = workload("statefulsets", podManagementPolicy="Parallel")
    web.kubelet.make_unready([web.kubelet.uid("web-0")])
    target = web.kubelet.uid("web-2")
    relight("restart", write_plan(web.plan()), "--yes", "--hosts=web-2")
    assert web.first_pods - web.living() == {target}


@pytest.mark.parametrize("gated", [False, True])
def test_an_ordered_statefulset_is_repaired_from_the_lowest_up(
    relight, write_plan, workload, gated
):
    web = workload("statefulsets", gated)
    broken = [web.kubelet.uid(f"web-{ordinal}") for ordinal in (1, 2, 3)]
    web.kubelet.make_unready(broken)
    for uid in broken:
        web.kubelet.servers[uid].status = 500
    plan = write_plan(web.plan(**(GATED if gated else {})))

    relight("recover", plan, "--yes").expect(0)

    wait_until(lambda: len(web.kubelet.ready) == 4)
    assert web.first_pods - web.living() == set(broken)


def test_a_busy_server_is_asked_again_when_it_says(relight, write_plan, stand_in):
    """A stand-in, since the real one sheds load only when it is flooded."""
    busy = (429, "Too many requests, please try again later.\n", {"Retry-After": 1})
    pages = [
        {"items": [{"metadata": {"name": name, "uid": name}}], "metadata": {"continue": token}}
        for name, token in [("web-0", "more"), ("web-1", "")]
    ]
    replies, times = in_turn(busy, pages[0], busy, pages[1], busy), []
    server = stand_in(
        {"/api/v1/namespaces/default/pods": lambda _: times.append(time.monotonic()) or replies}
    )
    source = {"server": server.url, "selector": "app=web"}
    plan = write_plan(plan_for([1], hosts={"kubernetes": source}, vars={"port": 1}))

    run = relight("hosts", plan, "--json").expect(0)

    assert [host["name"] for host in run.events] == ["web-0", "web-1"]
    assert times[1] - times[0] > 0.9
    impatient = "--set=hosts.kubernetes.timeout=500ms"
    assert "429" in relight("hosts", plan, impatient).expect(2).stderr
