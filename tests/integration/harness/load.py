"""A client that keeps requests in flight and remembers each one that fails."""

import random
import threading
from contextlib import suppress

from harness.waiting import wait_until
from harness.web import http_request


class Load:
    """A context manager. On entry, requests are already succeeding. `url` may be a function
    that picks one for each request. With a `body`, each is a POST."""

    def __init__(self, url, clients=4, pause_seconds=0.01, body=None):
        self.successes = 0
        self.failures = []
        self._url = url if callable(url) else lambda: url
        self._pause_seconds = pause_seconds
        self._body = body
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(clients)]

    def _ask(self):
        return http_request("POST" if self._body else "GET", self._url(), self._body).status

    def _send(self):
        while not self._ending.wait(self._pause_seconds):
            try:
                status = self._ask()
            except OSError as error:
                status = error
            if status == 200:
                self.successes += 1
            else:
                self.failures.append(status)

    def assert_failures_are_over(self):
        """Each client may still have one to report."""
        self._await_requests(10 * len(self._threads))
        failures = len(self.failures)
        self._await_requests(50)
        assert self.failures[failures:] == []

    def assert_never_failed(self):
        self._await_requests(50)
        assert self.failures == []

    def _await_requests(self, count):
        goal = self.successes + len(self.failures) + count
        wait_until(lambda: self.successes + len(self.failures) >= goal, "more requests")

    def __enter__(self):
        wait_until(lambda: self._ask() == 200, "the first good request")
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        for thread in self._threads:
            thread.join()


class RoamingLoad(Load):
    """A client with no balancer. It tries hosts in any order until one is up and not cold."""

    def __init__(self, ports, **options):
        super().__init__(None, **options)
        self._ports = ports

    def _ask(self):
        for port in random.sample(self._ports, len(self._ports)):
            with suppress(ConnectionError):
                status = http_request("GET", f"http://127.0.0.1:{port}/load").status
                if status != 503:
                    return status
        return 503
