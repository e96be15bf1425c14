"""The order in which tests run side by side, so that the cores are neither idle nor swamped."""

from collections import defaultdict

from xdist.scheduler import LoadScheduling


def interleave(tests):
    """Spreads each file over the whole run: the tests of one file all wait, or all compute.
    A file's long tests should come first in it."""
    files = defaultdict(list)
    for test in tests:
        files[test.path].append(test)
    place = {test: (n + 0.5) / len(file) for file in files.values() for n, test in enumerate(file)}
    return sorted(tests, key=lambda test: (bool(test.get_closest_marker("quiet")), place[test]))


class OneAtATime(LoadScheduling):
    """xdist deals out dozens at once, and the worker that gets the long ones ends minutes late."""

    def _send_tests(self, node, num):
        # A worker begins a test only once it knows its next.
        super()._send_tests(node, min(num, 2 - len(self.node2pending[node])))
