"""Real etcd members that relight may restart, each on a loopback address of its own."""

import itertools
import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from harness.etcd import EtcdClient, encode
from harness.ports import free_port
from harness.programs import require_program
from harness.waiting import wait_until
from harness.web import http_get, http_request

PLAN = Path(__file__).with_suffix(".yaml")
# Slow enough that a busy machine causes no election.
RAFT_FLAGS = ("--pre-vote", "--heartbeat-interval=100", "--election-timeout=5000")


class Stop(NamedTuple):
    """How things stood when a running member was told to restart."""

    name: str
    was_leader: bool
    others_running: int


class EtcdMembers:
    """e1, e2 and so on. A StandIn takes the place of systemd, and notes what it is asked."""

    def __init__(self, processes, folder, stand_in, size=5):
        self.port, self._peer_port = free_port(), free_port()
        self.addresses = {f"e{number}": f"127.0.0.{number + 1}" for number in range(1, size + 1)}
        self.stops, self.starts = [], []
        self._processes, self._folder = processes, folder
        self._running = {}
        self._lock = threading.Lock()
        self.supervisor = stand_in({"/restart": self._restart, "/start": self._start})
        for name in self.addresses:
            self._spawn(name)
        self.wait_for_health()

    def plan(self, **keys):
        plan = yaml.safe_load(PLAN.read_text())
        plan["vars"]["port"] = self.port
        plan["hosts"] = {"list": [{"name": n, "address": a} for n, a in self.addresses.items()]}
        for verb in ("restart", "start"):
            url = f"{self.supervisor.url}/{verb}?{{{{name}}}}"
            plan[verb] = {"http": {"method": "POST", "url": url}}
        return {**plan, "pace": {"soak": "300ms", "poll": "300ms"}, **keys}

    def url(self, name):
        return f"http://{self.addresses[name]}:{self.port}"

    def status(self, name):
        return EtcdClient([self.url(name)]).call("maintenance/status", {})

    def leads(self, name):
        status = self.status(name)
        return status.get("leader") == status["header"]["member_id"]

    def leader(self):
        return wait_until(lambda: next(filter(self.leads, self._running), None), "a leader")

    def followers(self):
        leader = self.leader()
        return [name for name in self._running if name != leader]

    def term(self):
        """It rises with each election, so at least once for each change of leader."""
        return int(self.status(self.leader())["raftTerm"])

    def is_healthy(self, name):
        return http_get(f"{self.url(name)}/health").status == 200

    def wait_for_health(self):
        wait_until(lambda: all(map(self.is_healthy, self._running)), "etcd is healthy")

    def kill(self, *names):
        for name in names:
            self._running.pop(name).kill()

    def close(self):
        self.kill(*self._running)

    def _restart(self, request):
        name = request.path.partition("?")[2]
        with self._lock:
            self.stops.append(
                Stop(name, self.leads(name), sum(map(self._answers, self._running)) - 1)
            )
            self._running[name].stop()
            self._spawn(name)
        return "restarted\n"

    def _answers(self, name):
        with suppress(OSError):
            return http_get(f"{self.url(name)}/version").status == 200
        return False

    def _start(self, request):
        name = request.path.partition("?")[2]
        with self._lock:
            if name not in self._running:
                self.starts.append(name)
                self._spawn(name)
        return "started\n"

    def _spawn(self, name):
        peers = {n: f"http://{address}:{self._peer_port}" for n, address in self.addresses.items()}
        options = {
            "name": name,
            "data-dir": self._folder / name,
            "listen-client-urls": self.url(name),
            "advertise-client-urls": self.url(name),
            "listen-peer-urls": peers[name],
            "initial-advertise-peer-urls": peers[name],
            "initial-cluster": ",".join(f"{n}={url}" for n, url in peers.items()),
        }
        flags = [f"--{option}={value}" for option, value in options.items()]
        self._running[name] = self._processes.start([require_program("etcd"), *flags, *RAFT_FLAGS])


class Writer:
    """A context manager that writes new keys through each member in turn."""

    def __init__(self, members):
        self.acknowledged = set()
        self._members = members
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def _write(self):
        for number, name in enumerate(itertools.cycle(self._members.addresses)):
            if self._ending.wait(0.02):
                return
            key, url = f"/written/{number}", f"{self._members.url(name)}/v3/kv/put"
            with suppress(OSError):
                if (
                    http_request("POST", url, json.dumps({"key": encode(key)}), timeout=1).status
                    == 200
                ):
                    self.acknowledged.add(key)

    def lost(self):
        """The acknowledged keys that some member lacks."""
        clients = [EtcdClient([self._members.url(name)]) for name in self._members.addresses]
        return {
            key
            for client in clients
            for key in self.acknowledged - client.items("/written/").keys()
        }

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: self.acknowledged, "the first write")
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()
