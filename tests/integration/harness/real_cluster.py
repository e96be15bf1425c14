"""What the tests of a cluster's recipe share. All is judged by the cluster's own answers."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from harness.stand_in import StandIn
from harness.waiting import wait_until

LEADER, FOLLOWER = "leader", "follower"
SLOW_SECONDS = 240


class Stop(NamedTuple):
    """How things stood when a member was about to be stopped."""

    address: str
    role: str | None
    others_in_sync: int
    at_seconds: float


class RealCluster:
    """A subclass installs the service on each machine, and knows how to ask it and write to it."""

    need = 2
    errors = (OSError,)  # What its client raises while a member is away.

    def __init__(self, machines, cleanup):
        self.machines = machines
        self.acknowledged = []
        self.stops = []
        self.last_roll = None
        self.at_each_stop = lambda: None
        self._numbers = itertools.count()
        routes = {f"/{machine.address}": self._recorder(machine) for machine in machines}
        witness = cleanup.enter_context(closing(StandIn(routes)))
        for machine in machines:
            self.install(machine)
            machine.before_each_stop(f"curl -s --noproxy '*' {witness.url}/{machine.address}")
        self.boot()
        self.wait_until_whole()

    def install(self, machine):
        raise NotImplementedError

    def ask_role(self, machine):
        """LEADER or FOLLOWER for a member that is in sync, and else None."""
        raise NotImplementedError

    def write(self, number):
        """Returns only if the cluster has acknowledged it."""
        raise NotImplementedError

    def read(self):
        """Every number that the cluster holds."""
        raise NotImplementedError

    def boot(self):
        for machine in self.machines:
            machine.start()

    def group_of(self, machine):
        return self.machines

    def role(self, machine):
        with suppress(*self.errors):
            return self.ask_role(machine)
        return None

    def with_role(self, role):
        return [machine for machine in self.machines if self.role(machine) == role]

    def eventually(self, action, what):
        """The first true result of an action that fails while the cluster is not ready."""

        def attempt():
            try:
                return action()
            except self.errors as error:
                raise OSError(repr(error)) from error

        return wait_until(attempt, what, SLOW_SECONDS, 0.5)

    def wait_until_whole(self):
        def is_whole():
            assert "failed" not in [machine.state for machine in self.machines]
            return all(map(self.role, self.machines))

        self.eventually(is_whole, "every member to be in sync")

    def _recorder(self, machine):
        def record(_):
            others = [other for other in self.group_of(machine) if other is not machine]
            in_sync = sum(bool(self.role(other)) for other in others)
            self.stops.append(Stop(machine.address, self.role(machine), in_sync, time.monotonic()))
            self.at_each_stop()
            return ""

        return record

    def _write_next(self):
        number = next(self._numbers)
        self.write(number)
        self.acknowledged.append(number)
        return True

    def write_some(self):
        for _ in range(20):
            self.eventually(self._write_next, "a write to be acknowledged")

    @contextmanager
    def writing(self):
        """A client that writes from before the block until after it."""
        done = threading.Event()

        def keep_writing():
            while not done.wait(0.05):
                with suppress(*self.errors):
                    self._write_next()

        self.write_some()
        with ThreadPoolExecutor(1) as pool:
            client = pool.submit(keep_writing)
            try:
                yield
            finally:
                done.set()
            client.result()
        self.write_some()

    def assert_no_write_is_lost(self):
        assert set(self.acknowledged) - set(self.eventually(self.read, "a read")) == set()

    def roll(self, recipe):
        """Checks the plan, and restarts every member under a writing client. Returns the stops."""
        self.stops.clear()
        with self.writing():
            recipe.run("check", "--live")
            recipe.run("restart", "--dry-run")
            before = [machine.boot for machine in self.machines]
            self.last_roll = recipe.run("restart")
        assert all(machine.boot != boot for machine, boot in zip(self.machines, before))
        assert sorted(stop.address for stop in self.stops) == [m.address for m in self.machines]
        assert min(stop.others_in_sync for stop in self.stops) >= self.need, self.stops
        self.wait_until_whole()
        self.assert_no_write_is_lost()
        return list(self.stops)

    def recover(self, recipe, *command):
        """Brings the stopped members back, with no write lost and the survivors left alone."""
        survivors = {m: m.boot for m in self.machines if m.state == "active"}
        assert len(survivors) < len(self.machines)
        self.stops.clear()
        began_seconds = time.monotonic()
        run = recipe.run(*(command or ["recover"]))
        assert {machine.state for machine in self.machines} == {"active"}
        restarted = [m.address for m, boot in survivors.items() if m.boot != boot]
        self.judge_restarts_of_survivors(restarted, run, began_seconds)
        self.assert_it_works()

    def judge_restarts_of_survivors(self, addresses, run, began_seconds):
        assert addresses == []

    def assert_it_works(self):
        self.wait_until_whole()
        self.write_some()
        self.assert_no_write_is_lost()

    def lose(self, machines):
        """Kills these members, once there is something to lose."""
        self.write_some()
        for machine in machines:
            machine.kill()
