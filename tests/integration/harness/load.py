"""A client that keeps requests in flight and remembers each one that fails."""

import threading

from harness.waiting import wait_until
from harness.web import http_get


class Load:
    """A context manager. On entry, requests are already succeeding. `url` may be a function
    that picks one for each request."""

    def __init__(self, url, clients=4, pause_seconds=0.01):
        self.successes = 0
        self.failures = []
        self._url = url if callable(url) else lambda: url
        self._pause_seconds = pause_seconds
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(clients)]

    def _send(self):
        while not self._ending.wait(self._pause_seconds):
            try:
                status = http_get(self._url()).status
            except OSError as error:
                status = error
            if status == 200:
                self.successes += 1
            else:
                self.failures.append(status)

    def __enter__(self):
        wait_until(lambda: http_get(self._url()).status == 200, "the first good request")
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        for thread in self._threads:
            thread.join()
