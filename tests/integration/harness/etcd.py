"""A real etcd cluster."""

import base64
import json

from harness.ports import free_port
from harness.programs import require_program
from harness.web import http_get, http_request


def encode(text):
    return base64.b64encode(text.encode()).decode()


class EtcdClient:
    """The JSON gateway of any etcd."""

    def __init__(self, endpoints):
        self.endpoints = endpoints
        self.endpoint = endpoints[0]

    def call(self, path, request):
        reply = http_request("POST", f"{self.endpoint}/v3/{path}", json.dumps(request))
        assert reply.status == 200, reply
        return reply.json()

    def put(self, key, value=""):
        return self.call("kv/put", {"key": encode(key), "value": encode(value)})

    def delete(self, key):
        return self.call("kv/deleterange", {"key": encode(key)})

    def items(self, prefix):
        """{key: value} for the keys under prefix."""
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        reply = self.call("kv/range", {"key": encode(prefix), "range_end": encode(end)})
        return {
            base64.b64decode(pair["key"]).decode(): base64.b64decode(pair.get("value", "")).decode()
            for pair in reply.get("kvs", [])
        }


class Etcd(EtcdClient):
    """members[i] is the process behind endpoints[i]."""

    def __init__(self, processes, folder, size=1, flags=()):
        super().__init__([f"http://127.0.0.1:{free_port()}" for _ in range(size)])
        self._peers = [f"http://127.0.0.1:{free_port()}" for _ in range(size)]
        self._processes = processes
        self._folder = folder
        self._flags = flags
        self.members = [self._spawn(index) for index in range(size)]
        for index in range(size):
            self._wait_for_health(index)

    def spawn_again(self, index):
        """Kills the member if it runs, and starts it again on the same data."""
        self.members[index].kill()
        self.members[index] = self._spawn(index)

    def restart(self, index):
        self.spawn_again(index)
        self._wait_for_health(index)

    def close(self):
        for member in self.members:
            member.kill()

    def _spawn(self, index):
        options = {
            "name": f"member{index}",
            "data-dir": self._folder / f"member{index}",
            "listen-client-urls": self.endpoints[index],
            "advertise-client-urls": self.endpoints[index],
            "listen-peer-urls": self._peers[index],
            "initial-advertise-peer-urls": self._peers[index],
            "initial-cluster": ",".join(f"member{n}={url}" for n, url in enumerate(self._peers)),
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        return self._processes.start([require_program("etcd"), *flags, *self._flags])

    def _wait_for_health(self, index):
        url = f"{self.endpoints[index]}/health"
        self.members[index].wait_until(lambda: http_get(url).status == 200, "etcd is healthy")
