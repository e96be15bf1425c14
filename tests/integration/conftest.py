"""Fixtures for the integration tests. Whatever one starts ends with the test."""

import os
import resource
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import ports, schedule
from harness import private_network as network
from harness import relight as relight_harness
from harness.etcd import Etcd
from harness.fleet import Fleet
from harness.gated_fleet import GatedFleet
from harness.haproxy import HAProxy
from harness.machines import Machines
from harness.processes import Processes
from harness.programs import ROOT, unavailable
from harness.sshd import Sshd
from harness.stand_in import StandIn


def pytest_configure(config):
    """A login's soft limit of 1,024 descriptors is too few for a test's many servers."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 16384), hard))
    if hasattr(config, "workerinput"):
        # Linux shares the CPU out by session, and each child has one. In a single session, the
        # workers and all the hosts that they play would get no more than one child does.
        os.setsid()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items[:] = schedule.interleave(items)


def pytest_xdist_make_scheduler(config, log):
    return schedule.OneAtATime(config, log)


@pytest.fixture
def whole_machine():
    """In a container relight cannot count a user's threads, and rightly calls them unknown."""
    second = Path("/proc/2/comm")
    if not second.exists() or second.read_text() != "kthreadd\n":
        unavailable("this needs to see the whole machine's processes")


@pytest.fixture(autouse=True)
def _port_claims():
    yield
    ports.release_ports()


@pytest.fixture
def processes(tmp_path):
    """processes.start(arguments) and processes.run(arguments)."""
    with closing(Processes(tmp_path / "logs")) as group:
        yield group


@pytest.fixture
def cleanup(processes):
    """An ExitStack that unwinds before the test's processes are killed."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_folder(tmp_path):
    """new_folder(prefix) makes a folder of the test's own."""
    return lambda prefix: Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=tmp_path))


@pytest.fixture
def relight(processes, tmp_path):
    """relight.run(*arguments) and relight.start(*arguments)."""
    return relight_harness.Relight(processes, tmp_path)


@pytest.fixture
def write_plan(tmp_path):
    """write_plan(dict or text) returns the plan's path."""
    return lambda plan, name="plan.yaml": relight_harness.write_plan(tmp_path / name, plan)


@pytest.fixture
def samples():
    """The folder of captured real-world files, kept beside the repository."""
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip(f"the sample files are not at {folder}")
    return folder


@pytest.fixture
def haproxy(processes, cleanup):
    """haproxy(config) starts one."""
    return lambda config: cleanup.enter_context(closing(HAProxy(processes, config)))


@pytest.fixture
def etcd(processes, cleanup):
    """etcd() or etcd(size=3) starts a cluster."""

    def start(size=1, flags=()):
        # pytest keeps the folders of old tests, and each member's log takes 128 MB.
        folder = tempfile.TemporaryDirectory(prefix="etcd-", ignore_cleanup_errors=True)
        cluster = Etcd(processes, Path(cleanup.enter_context(folder)), size, flags)
        return cleanup.enter_context(closing(cluster))

    return start


@pytest.fixture
def sshd(processes, new_folder):
    """sshd() starts one."""
    return lambda *given, **named: Sshd(processes, new_folder("sshd"), *given, **named)


@pytest.fixture
def machines(processes, cleanup, new_folder):
    """machines(3) makes that many, each with an address, an sshd and a systemd."""

    def make(count, **named):
        made = Machines(processes, new_folder("machines"), count, **named)
        return cleanup.enter_context(closing(made))

    return make


@pytest.fixture
def private_network():
    """Nothing that the test starts can reach outside, and every port is free."""
    with network.private_network():
        yield


@pytest.fixture
def stand_in(cleanup):
    """stand_in(routes) starts a scriptable HTTP host."""
    return lambda *given, **named: cleanup.enter_context(closing(StandIn(*given, **named)))


@pytest.fixture
def fleet(processes, cleanup):
    """fleet(hosts=24, ...) starts a practice fleet."""
    return lambda **options: cleanup.enter_context(closing(Fleet(processes, **options)))


@pytest.fixture
def hosts(stand_in):
    """Four hosts whose restarts can be held open. A module that needs others defines its own."""
    return GatedFleet(stand_in)


@pytest.fixture
def plan(hosts, write_plan):
    """The path of a plan for those hosts."""
    return write_plan(hosts.plan())
