"""A real HAProxy in master-worker mode."""

import csv
import shutil
import signal
import socket
import tempfile
from pathlib import Path

from harness.programs import require_program

PREAMBLE = """global
  nbthread 1
  maxconn 400
  stats socket {socket} level admin expose-fd listeners
defaults
  mode http
  timeout connect 5s
  timeout check 5s
  timeout client 60s
  timeout server 60s
"""


class HAProxySocket:
    """The runtime API of any HAProxy, through its Unix socket."""

    def __init__(self, path):
        self.socket = str(path)

    def command(self, line):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(20)
            connection.connect(self.socket)
            connection.sendall(f"{line}\n".encode())
            with connection.makefile() as reply:
                return reply.read()

    def change(self, line):
        """A command that answers nothing when it works."""
        reply = self.command(line)
        assert not reply.strip(), f"{line}: {reply}"

    def stat(self):
        """`show stat` as {(backend, server): {column: text}}."""
        lines = self.command("show stat").removeprefix("# ").splitlines()
        return {(row["pxname"], row["svname"]): row for row in csv.DictReader(lines)}

    def status(self, backend, server):
        return self.stat()[backend, server]["status"]

    def info(self):
        pairs = (line.partition(": ") for line in self.command("show info").splitlines())
        return {name: value for name, _, value in pairs}

    def share(self, map_path, backend):
        rows = (line.split() for line in self.command(f"show map {map_path}").splitlines())
        return next(int(row[2]) for row in rows if row[1:2] == [backend])


class HAProxy(HAProxySocket):
    """config follows PREAMBLE, and may open further global and defaults sections."""

    def __init__(self, processes, config):
        program = require_program("haproxy")
        # A socket's path is limited to about 100 bytes, which a test's own folder can exceed.
        self.folder = Path(tempfile.mkdtemp(prefix="haproxy-"))
        super().__init__(self.folder / "admin.sock")
        self.config_path = self.folder / "haproxy.cfg"
        self._write(config)
        self.master_socket = str(self.folder / "master.sock")
        self.process = processes.start(
            [program, "-W", "-db", "-S", self.master_socket, "-f", self.config_path]
        )
        self.process.wait_until(lambda: self.info().get("Pid"), "HAProxy answers")

    def _write(self, config):
        self.config_path.write_text(f"{PREAMBLE.format(socket=self.socket)}{config}\n")

    def reload(self, config=None):
        """Returns once the new worker answers."""
        old_pid = self.info()["Pid"]
        if config is not None:
            self._write(config)
        self.await_master()
        self.process.send_signal(signal.SIGUSR2)
        self.process.wait_until(lambda: self.info().get("Pid", old_pid) != old_pid, "the reload")

    def await_master(self):
        """It starts itself anew after its worker already answers, and refuses connections then."""
        self.process.wait_until(self._master_takes_reloads, "HAProxy's master is ready")

    def _master_takes_reloads(self):
        """The master ignores the signal while it is still starting."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        masks = dict(line.split(":\t") for line in lines if line.startswith("Sig"))
        taken = int(masks["SigCgt"], 16) & ~int(masks["SigBlk"], 16)
        return taken >> (signal.SIGUSR2 - 1) & 1

    def close(self):
        self.process.kill()
        shutil.rmtree(self.folder)
