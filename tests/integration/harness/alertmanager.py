"""A real Alertmanager."""

import json
from urllib.request import ProxyHandler, Request, build_opener

from harness.ports import free_port
from harness.programs import require_program


class Alertmanager:
    def __init__(self, processes, folder):
        (folder / "config.yml").write_text("route: {receiver: x}\nreceivers: [{name: x}]\n")
        self.url = f"http://127.0.0.1:{free_port()}"
        process = processes.start(
            [
                require_program("prometheus-alertmanager"),
                f"--config.file={folder}/config.yml",
                f"--storage.path={folder}",
                "--cluster.listen-address=",
                f"--web.listen-address={self.url.removeprefix('http://')}",
            ]
        )
        process.wait_until(lambda: self.call("status"), "Alertmanager to answer")

    def call(self, path, document=None):
        body = document and json.dumps(document).encode()
        request = Request(f"{self.url}/api/v2/{path}", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=10) as reply:
            return json.loads(reply.read() or "null")

    def active(self):
        return [each for each in self.call("silences") if each["status"]["state"] != "expired"]

    def silenced_instances(self):
        alerts = self.call("alerts")
        return [each["labels"]["instance"] for each in alerts if each["status"]["silencedBy"]]
