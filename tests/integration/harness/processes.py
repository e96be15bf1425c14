"""Child processes whose output goes to files and which end with the test."""

import os
import select
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.waiting import PATIENCE_SECONDS, wait_until

SANITIZER_MARKS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", ": runtime error: ")


class Process:
    """One child, leading a session of its own. Options go to subprocess.Popen."""

    def __init__(self, arguments, log_stem, **options):
        self.arguments = [str(argument) for argument in arguments]
        self._stdout_path = Path(f"{log_stem}.out")
        self._stderr_path = Path(f"{log_stem}.err")
        with self._stdout_path.open("wb") as out, self._stderr_path.open("wb") as err:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(
                self.arguments, start_new_session=True, **{**defaults, **options}
            )
        self.pid = self.popen.pid

    def __repr__(self):
        return (
            f"<{' '.join(self.arguments)}: exit {self.returncode}\n"
            f"stdout: {self.stdout[-3000:]}\nstderr: {self.stderr[-3000:]}>"
        )

    @property
    def stdout(self):
        return self._stdout_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr_path.read_text(errors="replace")

    @property
    def returncode(self):
        """None while it runs."""
        return self.popen.poll()

    def send_signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=PATIENCE_SECONDS):
        """Waits for the exit and returns self."""
        assert self._ends_within(timeout), f"still running after {timeout}s: {self!r}"
        return self

    def _ends_within(self, seconds):
        """Popen.wait polls, and so is up to 50 ms late."""
        if self.returncode is None:
            with open(os.pidfd_open(self.pid), "rb", buffering=0) as ending:
                watch = select.poll()
                watch.register(ending, select.POLLIN)
                if not watch.poll(seconds * 1000):
                    return False
        self.popen.wait()
        return True

    def wait_until(self, condition, what, timeout=PATIENCE_SECONDS):
        """As wait_until, but fails at once, with the output, if the process ends first."""

        def met():
            ended = self.returncode is not None
            with suppress(OSError):
                if value := condition():
                    return value
            assert not ended, f"ended before {what}: {self!r}"
            return None

        try:
            return wait_until(met, what, timeout)
        except AssertionError as error:
            if self.returncode is None:
                raise AssertionError(f"{error}: {self!r}") from None
            raise

    def stop(self):
        """Asks it to end, then kills what is left of its process group."""
        self.send_signal(signal.SIGTERM)
        self.send_signal(signal.SIGCONT)
        self._ends_within(5)
        self.kill()

    def kill(self):
        """Kills it and its process group."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def assert_no_sanitizer_report(self):
        report = self.stderr
        assert not any(mark in report for mark in SANITIZER_MARKS), f"{self.arguments}\n{report}"


class Processes:
    """The children of one test."""

    def __init__(self, folder):
        self._folder = folder
        self._started = []
        folder.mkdir(exist_ok=True)

    def start(self, arguments, kind=Process, **options):
        stem = self._folder / f"{len(self._started)}-{Path(arguments[0]).name}"
        self._started.append(kind(arguments, stem, **options))
        return self._started[-1]

    def run(self, arguments, timeout=PATIENCE_SECONDS, **options):
        return self.start(arguments, **options).wait(timeout)

    def close(self):
        for process in reversed(self._started):
            process.kill()
        for process in self._started:
            process.assert_no_sanitizer_report()


def is_running(pid):
    """Whether the process exists and is not a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
