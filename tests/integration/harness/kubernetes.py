"""A real API server and controller manager. The test plays the kubelet."""

import base64
import http.client
import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.certificates import Certificates
from harness.ports import free_port
from harness.programs import require_program
from harness.waiting import wait_until

TOKEN = "test-token"
OPERATOR_TOKEN = "operator-token"  # Of the user operator, who has no rights until given some.
PATCH = "application/strategic-merge-patch+json"


class ControlPlane:
    def __init__(self, processes, folder, etcd_endpoint):
        programs = [require_program(f"kube-{name}") for name in ("apiserver", "controller-manager")]
        self.certificates = Certificates(processes, folder)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        (folder / "tokens.csv").write_text(
            f"{TOKEN},admin,1,system:masters\n{OPERATOR_TOKEN},operator,2\n"
        )
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig", {"token": TOKEN})
        self._context = self.certificates.client_context()
        server_options = {
            "etcd-servers": etcd_endpoint,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "tls-cert-file": folder / "server.crt",
            "tls-private-key-file": folder / "server.key",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-key-file": folder / "ca.crt",
            "service-account-signing-key-file": folder / "ca.key",
            "service-account-issuer": self.url,
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
            "disable-admission-plugins": "ServiceAccount",
        }
        flags = [f"--{name}={value}" for name, value in server_options.items()]
        server = processes.start([programs[0], *flags])
        server.wait_until(lambda: self.send("GET", "/readyz")[0] == 200, "the API is ready", 180)
        processes.start(
            [programs[1], f"--kubeconfig={self.kubeconfig}", "--secure-port=0"]
            + ["--leader-elect=false", "--controllers=disruption,replicaset,deployment,statefulset"]
        )

    def write_kubeconfig(self, path, user, namespace="default"):
        authority = base64.b64encode(self.certificates.ca.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        config = {"apiVersion": "v1", "kind": "Config", "current-context": "test"}
        for kind, value in {"cluster": cluster, "user": user, "context": context}.items():
            config[f"{kind}s"] = [{"name": "test", kind: value}]
        path.write_text(json.dumps(config))
        return path

    def send(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        headers["Content-Type"] = PATCH if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._context)
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(self, method, path, body=None):
        status, text = self.send(method, path, body)
        assert status < 300, text
        return json.loads(text)


def holds(pod, condition):
    conditions = pod["status"].get("conditions", [])
    return any(c["type"] == condition and c["status"] == "True" for c in conditions)


class PodPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits += 1
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Kubelet(threading.Thread):
    """Runs each pod of one namespace as a web server on a loopback address of its own."""

    def __init__(self, control_plane, namespace):
        super().__init__(daemon=True)
        self.port = free_port()
        self.servers = {}  # By UID, also of pods that have ended.
        self.pods = []
        self.fewest_ready = None  # Since the test last set it.
        self.is_unready = lambda uid: False  # Its readiness probe fails, though its page answers.
        self._api = control_plane
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._addresses = (f"127.0.1.{n}" for n in itertools.count(1))
        self._closing = threading.Event()
        self.start()

    @property
    def ready(self):
        return {
            pod["metadata"]["uid"]
            for pod in self.pods
            if holds(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
        }

    def uid(self, name):
        return next(pod["metadata"]["uid"] for pod in self.pods if pod["metadata"]["name"] == name)

    def make_unready(self, uids):
        self.is_unready = set(uids).__contains__
        wait_until(lambda: not self.ready & set(uids), "the pods are unready")

    def run(self):
        while not self._closing.wait(0.15):
            self.pods = self._api.call("GET", self._path)["items"]
            if self.fewest_ready is not None:
                self.fewest_ready = min(self.fewest_ready, len(self.ready))
            for pod in self.pods:
                self._tend(pod)

    def _tend(self, pod):
        uid, path = pod["metadata"]["uid"], f"{self._path}/{pod['metadata']['name']}"
        if "deletionTimestamp" in pod["metadata"]:
            self._end_pod(uid)
            self._api.send("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
            return
        if uid not in self.servers:
            server = self.servers[uid] = ThreadingHTTPServer(
                (next(self._addresses), self.port), PodPage
            )
            server.hits, server.status = 0, 200
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            return
        gates = [gate["conditionType"] for gate in pod["spec"].get("readinessGates", [])]
        wanted = {"ContainersReady": not self.is_unready(uid)}
        wanted["Ready"] = wanted["ContainersReady"] and all(holds(pod, gate) for gate in gates)
        if "podIP" in pod["status"] and all(holds(pod, kind) == wanted[kind] for kind in wanted):
            return
        address = self.servers[uid].server_address[0]
        conditions = [{"type": kind, "status": str(value)} for kind, value in wanted.items()]
        status = {"phase": "Running", "podIP": address, "conditions": conditions}
        self._api.send("PATCH", f"{path}/status", {"metadata": {"uid": uid}, "status": status})

    def _end_pod(self, uid):
        with suppress(KeyError):
            self.servers[uid].shutdown()
            self.servers[uid].server_close()

    def close(self):
        self._closing.set()
        self.join()
        for uid in self.servers:
            self._end_pod(uid)
