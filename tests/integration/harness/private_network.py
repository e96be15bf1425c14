"""A network with only a loopback device, for programs that would otherwise look outside."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

from harness.programs import require_program, unavailable

CLONE_NEWNET = 0x40000000


@contextmanager
def private_network():
    """Holds this thread, and every thread and process that it starts meanwhile."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET) != 0:
            unavailable(f"a private network needs root: {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run([require_program("ip"), "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0
