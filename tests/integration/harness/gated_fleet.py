"""Hosts behind one stand-in, which a test can hold at a known point: in a call, or warming up."""

import threading
from collections import Counter
from urllib.parse import parse_qs, urlparse

from harness.plans import INSTANT
from harness.waiting import wait_until


def named(request):
    """The hosts that a request is about."""
    return parse_qs(urlparse(request.path).query)["host"][0].replace(",", " ").split()


class GatedFleet:
    """Hosts h1, h2, ... with no balancer, restarted one at a time and in order."""

    def __init__(self, stand_in, size=4):
        self.names = [f"h{number}" for number in range(1, size + 1)]
        self.restarts = Counter()
        self.stopped = set()
        self.cold = set()  # Once restarted, they fail their probe.
        self.refusing = set()
        self.losing = set()  # Their restart calls hang, and do nothing.
        self.lost = 0
        self.calls = []
        self._gates = {}
        self.server = stand_in(
            {
                "/status": self._status,
                "/work": self._work,
                "/restart": self._restart,
                "/stop": self._stop,
                "/hook": self._hook,
            }
        )

    def call(self, path):
        return {"http": f"{self.server.url}/{path}?host={{{{name}}}}"}

    def hook(self, words, **keys):
        """A hook that adds words to calls, and fails if they are in refusing."""
        return {"http": {"url": f"{self.server.url}/hook", "body": words}, **keys}

    def plan(self, **sections):
        pace = {"batch": 1, "min_serving": 1, "soak": "50ms", "poll": "20ms", "rate": "100/s"}
        return {
            "hosts": {"list": self.names},
            "restart": self.call("restart"),
            "stop": self.call("stop"),
            "identity": {**self.call("status"), "json": "/boot"},
            "probes": [{"name": "work", **self.call("work")}],
            "model": INSTANT,
            **sections,
            "pace": {**pace, **sections.get("pace", {})},
        }

    def hold(self, name):
        """That host's restart call, or the hook with those words, acts but waits for release."""
        self._gates[name] = threading.Event()

    def release(self, name):
        self._gates[name].set()

    def start_held(self, relight, *arguments, name="h2", **options):
        """Starts a run, and returns it once it waits for that host's restart call."""
        self.hold(name)
        run = relight.start(*arguments, "--yes", "--json", **options)
        run.wait_until(lambda: self.restarts[name], f"{name} restarts")
        return run

    def wait_for_restart(self, name):
        wait_until(lambda: self.restarts[name], f"{name} restarts")

    def each_restarted_once(self):
        return self.restarts == Counter(self.names)

    def _wait_at_gate(self, name, request):
        gate = self._gates.get(name)
        while gate and not gate.wait(0.05) and not request.server.closing.is_set():
            pass

    def _status(self, request):
        (name,) = named(request)
        return (503, "") if name in self.stopped else {"boot": f"b{self.restarts[name]}"}

    def _work(self, request):
        (name,) = named(request)
        return (503, "cold") if name in self.cold and self.restarts[name] else self._status(request)

    def _restart(self, request):
        names = named(request)
        if self.refusing.intersection(names):
            return 403, "no\n"
        if self.losing.intersection(names):
            self.lost += 1
            request.server.closing.wait()
            return 504, ""
        self.restarts.update(names)
        self.stopped.difference_update(names)
        self._wait_at_gate(names[0], request)
        return "restarted\n"

    def _stop(self, request):
        self.stopped.update(named(request))
        return "stopped\n"

    def _hook(self, request):
        words = request.body.decode()
        self.calls.append(words)
        self._wait_at_gate(words, request)
        return (500 if words in self.refusing else 200), ""
