"""How long `recover --yes` takes to start a stopped host, while others give no answer at all.

The plan has the default timeouts and pace. The stopped host is the last in the inventory.
"""

import socket
import time

from large_fleet import LargeFleet
from measuring import ROUNDS, main, require, show

from harness.ports import free_port
from harness.stand_in import StandIn
from harness.waiting import wait_until


def silent_port(bench):
    """Nothing is accepted there, and once its short queue is full nothing even connects."""
    listener = bench.keep(socket.create_server(("127.0.0.1", 0), backlog=0))
    return listener.getsockname()[1]


def seconds_to_first_start(bench, size, silent):
    fleet, hole = LargeFleet(bench, size), silent_port(bench)
    places = [(address, fleet.port) for address in fleet.addresses]
    for index in range(silent):
        places[index * (size // silent)] = ("127.0.0.1", hole)
    places[-1] = ("127.0.0.1", free_port())
    rows = "".join(
        f"{name},{address},{port}\n" for name, (address, port) in zip(fleet.names, places)
    )
    starts = {}

    def start(request):
        starts.setdefault(request.path.partition("?")[2], time.monotonic())
        return "started\n"

    manager = bench.keep(StandIn({"/start": start}))
    plan = bench.write_plan(
        {
            "hosts": {"file": bench.write("hosts.csv", f"name,address,port\n{rows}")},
            "restart": {"http": f"{manager.url}/start?{{{{name}}}}"},
            "identity": {"http": "http://{{address}}:{{port}}/status", "json": "/boot"},
            "probes": [{"http": "http://{{address}}:{{port}}/work"}],
        }
    )
    rounds = []
    for _ in range(ROUNDS):
        starts.clear()
        began = time.monotonic()
        run = bench.processes.start(bench.relight("recover", plan, "--yes"))
        wait_until(lambda: fleet.names[-1] in starts or run.popen.poll() is not None, "a start")
        require(fleet.names[-1] in starts, run)
        run.kill()
        rounds.append(starts[fleet.names[-1]] - began)
    return rounds


def first_action(bench):
    """From the command to the start of a stopped host"""
    show("6 hosts, 2 of them silent", seconds_to_first_start(bench, 6, 2), "s", at_most=3)
    show(
        "2,000 hosts, 200 of them silent", seconds_to_first_start(bench, 2000, 200), "s", at_most=10
    )


if __name__ == "__main__":
    main(first_action)
