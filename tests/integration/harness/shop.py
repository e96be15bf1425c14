"""A web service on many ports of one process, whose hosts can stop, hang or vanish.

Clients ask for /load, a balancer checks /health, and relight probes /work. A host's `faults` map
paths to a status or to HANG; a restart replaces them with the shop's `build`. The shop's own
`faults` hold for every host, as those of a shared dependency do.
"""

import asyncio
import json
import random
import socket
import threading
import time
from contextlib import suppress

from harness.plans import HOST, plan_for
from harness.ports import free_port

HANG = "hang"
HUNG_BEHIND_THE_CHECK = dict.fromkeys(["/load", "/work", "/status"], HANG)
COLD_SECONDS = 0.15


class Host:
    def __init__(self, name):
        self.name = name
        self.port = free_port()
        self.faults = {}
        self.restarts = self.calls = self.requests = self.errors = 0
        self.warm_at = 0
        self.can_start = True
        self.server = None
        self.sockets = []

    @property
    def serves(self):
        return bool(self.server) and "/load" not in self.faults and time.monotonic() > self.warm_at


class Shop:
    def __init__(self, count):
        self.hosts = [Host(f"s{number}") for number in range(1, count + 1)]
        self.faults, self.build = {}, {}
        self.failing_share = 0
        self.needs = 0  # With fewer hosts serving, clients are turned away.
        self.on_restart = lambda host: None
        self.manager_port = free_port()
        self._chance = random.Random(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._manager = self._do(self._listen(self.manager_port, self._manage))
        for host in self.hosts:
            self._do(self._start(host))

    @property
    def restarts(self):
        return [host.restarts for host in self.hosts]

    @property
    def serving(self):
        return sum(host.serves for host in self.hosts)

    def plan(self, timeout="1s", **keys):
        quick = {"timeout": timeout}
        restart = {"method": "POST", "url": "http://127.0.0.1:{{manager}}/{{name}}"}
        plan = plan_for(
            [host.port for host in self.hosts],
            **{
                "restart": {"http": restart, **quick},
                "identity": {"http": f"{HOST}/status", "json": "/boot", **quick},
                "probes": [{"name": "work", "http": f"{HOST}/work", **quick}],
                **keys,
                "pace": {"min_serving": "75%", "batch": "25%", **keys.get("pace", {})},
            },
        )
        for entry, host in zip(plan["hosts"]["list"], self.hosts):
            entry["labels"]["manager"] = host.port if host.sockets else self.manager_port
        return plan

    def stop(self, hosts):
        """From any thread, on_restart's included."""
        if threading.current_thread() is not self._thread:
            return self._do(self._call(self.stop, hosts))
        for host in hosts:
            if host.server:
                host.server.close()
            host.server = None
        return None

    def vanish(self, hosts):
        """As when a machine is gone, no connection is made or refused: the backlog is full."""
        self.stop(hosts)
        for host in hosts:
            address = ("127.0.0.1", host.port)
            host.sockets = [socket.create_server(address, backlog=0), socket.socket()]
            host.sockets[1].setblocking(False)
            host.sockets[1].connect_ex(address)

    def close(self):
        self.stop(self.hosts)
        self._do(self._end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for host in self.hosts:
            for held in host.sockets:
                held.close()

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _call(self, function, *arguments):
        function(*arguments)

    async def _end(self):
        self._manager.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)

    async def _listen(self, port, answer):
        async def talk(reader, writer):
            with suppress(OSError, EOFError, asyncio.CancelledError):
                head = await reader.readuntil(b"\r\n\r\n")
                status, body = await answer(head.split()[1].decode())
                if status == HANG:
                    await reader.read()
                else:
                    head = (
                        f"HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len(body)}"
                    )
                    writer.write(f"{head}\r\n\r\n{body}".encode())
            writer.close()

        return await asyncio.start_server(talk, "127.0.0.1", port, backlog=512)

    async def _start(self, host):
        host.server = await self._listen(host.port, lambda path: self._answer(host, path))

    async def _manage(self, path):
        host = next(host for host in self.hosts if path == f"/{host.name}")
        host.calls += 1
        self.on_restart(host)
        self.stop([host])
        if not host.can_start:
            return 500, "the job failed"
        host.restarts += 1
        host.requests = host.errors = 0
        host.faults = dict(self.build)
        host.warm_at = time.monotonic() + COLD_SECONDS
        await self._start(host)
        return 200, "restarted"

    async def _answer(self, host, path):
        status = {**host.faults, **self.faults}.get(path, 200)
        if path in ("/load", "/work") and time.monotonic() < host.warm_at:
            status = 503
        if path == "/load":
            status = 429 if self.needs and self.serving < self.needs else status
            status = 500 if self._chance.random() < self.failing_share else status
            host.requests += 1
            host.errors += status != 200
        pages = {
            "/status": json.dumps({"boot": f"boot-{host.restarts}"}),
            "/metrics": f"requests {host.requests}\nerrors {host.errors}\nthreads 10\n",
        }
        return status, pages.get(path, "ok") if status == 200 else "it went wrong"
