"""Small machines on loopback addresses, each with a real sshd and a real systemd of its own, so
that a plan's `ssh: sudo systemctl restart UNIT` and a service's usual ports work as written."""

import os
import random
import socket
from contextlib import ExitStack, closing

from harness.programs import require_program
from harness.sshd import Sshd
from harness.systemd import UserManager

NOBODY = 65534


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Machine:
    """Its services run as nobody, who owns `home`. Logins find the programs in `bin` first."""

    def __init__(self, processes, address, mounts):
        self.address = address
        self._processes = processes
        self._manager = UserManager(processes, NOBODY, mounts)
        self.home = self._manager.folder / "home"
        self.bin = self._manager.folder / "login-bin"
        self.sshd = None
        self._unit = None
        for folder in (self.home, self.bin, self._manager.folder / "sshd"):
            folder.mkdir()
        os.chown(self.home, NOBODY, NOBODY)
        self._manager.folder.chmod(0o755)

    def write(self, name, text):
        """A file under home, in folders that nobody owns. Returns its path."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        for part in (name, *path.relative_to(self.home).parents):
            os.chown(self.home / part, NOBODY, NOBODY)
        return path

    def install(self, unit, lines, login_env=None):
        """Boots the machine with one service, stopped. lines is its [Service] section."""
        self._unit = unit
        log = f"StandardOutput=append:{self.home}/log\nStandardError=inherit"
        self._manager.load({unit: f"{log}\n{lines}\n[Unit]\nStartLimitIntervalSec=0"})
        write_script(self.bin / "sudo", '[ "$1" != -n ] || shift\nexec "$@"')
        write_script(
            self.bin / "systemctl",
            f'[ "$1" != --system ] || shift\nexec {self._manager.folder}/bin/systemctl --user "$@"',
        )
        env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "HOME": self.home, **(login_env or {})}
        settings = " ".join(f'"{name}={value}"' for name, value in env.items())
        self.sshd = Sshd(self._processes, self._manager.folder / "sshd", f"SetEnv {settings}")

    def systemctl(self, *arguments):
        """Applies to the machine's service, and returns what systemctl printed."""
        done = self._manager.systemctl(*arguments, self._unit)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def start(self):
        self.systemctl("start", "--no-block")

    def kill(self):
        """As a power cut would. The service stays down."""
        self._manager.systemctl("kill", "--signal=KILL", self._unit)
        self.systemctl("stop")

    @property
    def boot(self):
        """Changes with each start of the service."""
        return self.systemctl("show", "--value", "--property=InvocationID")

    @property
    def state(self):
        return self.systemctl("show", "--value", "--property=ActiveState")

    def close(self):
        if self._unit:
            self._manager.systemctl("kill", "--signal=KILL", self._unit)
        if (log := self.home / "log").exists():
            # pytest shows it if the test has failed.
            print(f"--- {self.address}\n{log.read_text(errors='replace')[-4000:]}")
        self._manager.close()


class Machines(list):
    """`count` machines, in a block of loopback addresses that no other test has."""

    def __init__(self, processes, folder, count, mounts=None):
        super().__init__()
        self._folder = folder
        self._open = ExitStack()
        block = self._claim_block()
        self.host_set = f"{block}.[1-{count}]"
        for number in range(1, count + 1):
            machine = Machine(processes, f"{block}.{number}", mounts)
            self.append(self._open.enter_context(closing(machine)))

    def _claim_block(self):
        claim = self._open.enter_context(socket.socket(socket.AF_UNIX))
        chooser = random.SystemRandom()
        while True:
            block = f"127.{chooser.randint(100, 199)}.{chooser.randint(1, 254)}"
            try:
                claim.bind(f"\0relight-block-{block}")
                return block
            except OSError:
                continue

    @property
    def env(self):
        """The operator's environment, in which `ssh ADDRESS` reaches only these machines."""
        lines = []
        for machine in self:
            lines += [f"Host {machine.address}", "HostName 127.0.0.1", "ProxyCommand none"]
            lines += [f"Port {machine.sshd.port}", *machine.sshd.options]
        config = self._folder / "ssh_config"
        config.write_text("\n".join([*lines, "Host *", "ProxyCommand false", ""]))
        write_script(self._folder / "ssh", f'exec {require_program("ssh")} -F {config} "$@"')
        return {"PATH": f"{self._folder}:{os.environ['PATH']}"}

    def close(self):
        self._open.close()
