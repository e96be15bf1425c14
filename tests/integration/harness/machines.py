"""Small machines on loopback addresses, each with a real sshd and a real systemd of its own, so
that a plan's `ssh: sudo systemctl restart UNIT` and a service's usual ports work as written."""

import os
import pwd
import random
import re
import socket
from contextlib import ExitStack, closing
from pathlib import Path

from harness.programs import require_program
from harness.sshd import Sshd
from harness.systemd import UserManager

SUDO = """[ "$1" != -n ] || shift
[ "$1" != -u ] || { user=$2; shift 2; exec setpriv --reuid "$user" "$@"; }
exec "$@\""""


def packaged_unit(name):
    """How Debian's unit starts and stops the service, less its user, sandbox and own restarts."""
    text = Path(f"/lib/systemd/system/{name}.service").read_text().replace("\\\n", " ")
    kept = r"^(?:Type|Environment|EnvironmentFile|ExecStart|KillMode|KillSignal|Timeout\w*)=.*"
    return "\n".join(re.findall(kept, text, re.M))


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Machine:
    """Its services run as `user`, who owns `home`. Logins find the programs in `bin` first."""

    def __init__(self, processes, address, user, mounts):
        self.address = address
        self._processes = processes
        self._uid = pwd.getpwnam(user).pw_uid
        self._manager = UserManager(processes, self._uid, mounts)
        self.home = self._manager.folder / "home"
        self.bin = self._manager.folder / "login-bin"
        self.sshd = None
        self._unit = None
        self._login_env = None
        for folder in (self.home, self.bin, self._manager.folder / "sshd"):
            folder.mkdir()
        os.chown(self.home, self._uid, self._uid)
        self._manager.folder.chmod(0o755)

    def _give(self, path):
        for part in (path, *path.relative_to(self.home).parents):
            os.chown(self.home / part, self._uid, self._uid)
        return path

    def own(self, *folders):
        """Gives the machine an empty folder of its own at each of these places, such as /etc/mysql.
        From outside, that is under home."""
        for folder in folders:
            path = self.home / folder.lstrip("/")
            path.mkdir(parents=True)
            self._manager.mounts[folder] = self._give(path)

    def write(self, name, text):
        """A file under home, and so perhaps in a folder of its own. Returns its path."""
        path = self.home / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return self._give(path)

    def install(self, unit, lines, login_env=None):
        """Boots the machine with one service, stopped. lines is its [Service] section."""
        self._unit = unit
        log = f"StandardOutput=append:{self.home}/log\nStandardError=inherit"
        self._manager.load({unit: f"{log}\n{lines}\n[Unit]\nStartLimitIntervalSec=0"})
        write_script(self.bin / "sudo", SUDO)
        self.before_each_stop("true")
        env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "HOME": self.home, **(login_env or {})}
        settings = " ".join(f'"{name}={value}"' for name, value in env.items())
        folder = self._manager.folder / "sshd"
        self.sshd = Sshd(self._processes, folder, f"SetEnv {settings}", launcher=self._inside)
        self._login_env = {name: str(value) for name, value in env.items()}

    def before_each_stop(self, command):
        """Runs the shell command whenever a login is about to stop the running service."""
        real = f"{self._manager.folder}/bin/systemctl --user"
        script = [
            '[ "$1" != --system ] || shift',
            f'case $1 in stop | restart) ! {real} is-active --quiet "$2" || {command} ;; esac',
            f'exec {real} "$@"',
        ]
        write_script(self.bin / "systemctl", "\n".join(script))

    @property
    def _inside(self):
        return ["nsenter", "--mount", "--target", self._manager.process.pid]

    def run(self, line):
        """Runs a shell line on the machine, as root, and returns its output."""
        done = self._processes.run([*self._inside, "sh", "-c", line], 180, env=self._login_env)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def systemctl(self, *arguments):
        """Applies to the machine's service, and returns what systemctl printed."""
        done = self._manager.systemctl(*arguments, self._unit)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def start(self):
        self.systemctl("start", "--no-block")

    def kill(self):
        """As a power cut would. The service stays down."""
        self.systemctl("kill", "--signal=KILL")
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

    def __init__(self, processes, folder, count, user="nobody", mounts=None):
        super().__init__()
        self._folder = folder
        self._open = ExitStack()
        block = self._claim_block()
        self.host_set = f"{block}.[1-{count}]"
        for number in range(1, count + 1):
            machine = Machine(processes, f"{block}.{number}", user, mounts)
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
