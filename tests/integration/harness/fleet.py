"""The practice fleet (docs/reference/drills.md), driven through its command line."""

import json
import os
from pathlib import Path

from harness.etcd import EtcdClient
from harness.haproxy import HAProxySocket
from harness.programs import ROOT, require_built, require_program
from harness.web import http_get, http_request


def fleet_path():
    """Unsanitized by default: under ASan each of its many threads costs far more memory."""
    return require_built(ROOT / os.environ.get("RELIGHT_FLEET", "build/relight-fleet"))


class Fleet:
    """Options are those of `relight-fleet up`, with _ for -. Starts with every host serving."""

    def __init__(self, processes, **options):
        require_program("haproxy")
        require_program("etcd")
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        self.process = processes.start([fleet_path(), "up", "--json", *flags])
        self.process.wait_until(lambda: self.process.stdout.endswith("\n"), "the fleet", 120)
        self.description = json.loads(self.process.stdout)
        self.folder = Path(self.description["folder"])
        self.plan = Path(self.description["plan"])
        self.share_map = self.description["share_map"]
        self.control_url = f"http://127.0.0.1:{self.description['control_port']}"
        self.haproxies = [HAProxySocket(path) for path in self.description["sockets"]]
        self.haproxy = self.haproxies[0]
        self.etcd = EtcdClient([f"http://127.0.0.1:{self.description['etcd_port']}"])
        self._processes = processes

    def order(self, *words):
        """Such as order("stop", "all") or order("set", "load", "0"). Returns the answer."""
        command = self._processes.run([fleet_path(), *words, "--dir", self.folder])
        assert command.returncode == 0, command
        return command.stdout

    def fault(self, hosts, *kind):
        self.order("fault", hosts, *kind)

    def reset(self):
        self.order("reset")

    def stats(self):
        reply = http_request("POST", f"{self.control_url}/stats")
        if reply.status != 200:
            raise ConnectionError(reply.text)
        return reply.json()

    def wait_for(self, condition, what):
        """Returns the first stats for which condition(stats) holds."""
        return self.process.wait_until(lambda: condition(seen := self.stats()) and seen, what)

    @property
    def names(self):
        return list(self.stats()["hosts"])

    def starts(self):
        """{name: count} for the hosts that have started since the last reset."""
        hosts = self.stats()["hosts"]
        return {name: host["starts"] for name, host in hosts.items() if host["starts"]}

    def get(self, name, path, timeout=20):
        """Asks one host directly."""
        address = self.stats()["hosts"][name]["address"]
        return http_get(f"http://{address}:{self.description['host_port']}{path}", None, timeout)

    def close(self):
        self.process.stop()
