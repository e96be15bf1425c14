"""A real `systemd --user` under a spare UID, in cgroups of its own. Setting it up needs root."""

import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.programs import require_program, unavailable
from harness.waiting import wait_until

SPARE_UID = 61307


def as_user(uid):
    return f"setpriv --reuid {uid} --regid {uid} --clear-groups"


AS_USER = as_user(SPARE_UID)


def own_cgroups():
    """This process's folder in each hierarchy that systemd manages."""
    root = Path("/sys/fs/cgroup")
    unified = root / "unified" if (root / "unified").is_dir() else root
    mounts = {"": unified, "name=systemd": root / "systemd", "pids": root / "pids"}
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [mounts[kind] / path.lstrip("/") for _, kind, path in rows if kind in mounts]


class UserManager:
    """Put `path` in PATH, and `systemctl --user` reaches this manager. `mounts` maps a
    place, absolute or under /run, to the folder that its services find there."""

    def __init__(self, processes, uid=SPARE_UID, mounts=None):
        self._uid = uid
        self.mounts = dict(mounts or {})
        self._systemctl = require_program("systemctl")
        if os.geteuid() != 0 or processes.run(["unshare", "-m", "true"]).returncode != 0:
            unavailable("a private systemd needs root, with the right to mount")
        self._processes = processes
        self._cgroups = []
        self._units = []
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix="systemd-"))
        self.path = f"{self.folder}/bin:{os.environ['PATH']}"

    def start(self, services, others=None):
        """services maps a unit's name to the lines of its [Service] section. Other units
        are whole files, by their names."""
        self.load(services, others)
        started = self.systemctl("start", *self._units)
        assert started.returncode == 0, started

    def load(self, services, others=None):
        """Starts the manager with these units, and none of them."""
        folder = self.folder
        folder.chmod(0o755)
        for name in ("units", "bin", "run"):
            (folder / name).mkdir()
        os.chown(folder / "run", self._uid, self._uid)
        for target in ("default", "basic", "shutdown"):
            (folder / f"units/{target}.target").write_text("[Unit]\nDescription=stub\n")
        for name, lines in services.items():
            (folder / f"units/{name}.service").write_text(f"[Service]\n{lines}\n")
        for name, text in (others or {}).items():
            (folder / "units" / name).write_text(text)
        session = f"{as_user(self._uid)} env -i HOME={folder} XDG_RUNTIME_DIR={folder}/run"
        (folder / "bin/systemctl").write_text(f'#!/bin/sh\nexec {session} {self._systemctl} "$@"\n')
        (folder / "bin/systemctl").chmod(0o755)
        script = [
            *(f"echo $$ > {cgroup}/cgroup.procs" for cgroup in self._make_cgroups()),
            "mount -t tmpfs tmpfs /run",
            "mkdir -p /run/systemd/system /run/sshd",
            *(f"mount --bind -m {path} {Path('/run', at)}" for at, path in self.mounts.items()),
            f"exec {session} SYSTEMD_UNIT_PATH={folder}/units SYSTEMD_GENERATOR_PATH={folder}/none"
            f" SYSTEMD_ENVIRONMENT_GENERATOR_PATH={folder}/none /lib/systemd/systemd --user",
        ]
        self.process = self._processes.start(["unshare", "-mi", "sh", "-ec", "\n".join(script)])
        self.process.wait_until((folder / "run/systemd/private").exists, "systemd listens")
        self._units = [*(others or {}), *services]

    def _make_cgroups(self):
        for parent in own_cgroups():
            cgroup = parent / self.folder.name
            try:
                cgroup.mkdir()
            except OSError as error:
                unavailable(f"a private systemd needs a cgroup: {error}")
            self._cgroups.append(cgroup)
            for path in (cgroup, *cgroup.iterdir()):
                os.chown(path, self._uid, self._uid)
        return self._cgroups

    def systemctl(self, *arguments):
        return self._processes.run([self.folder / "bin/systemctl", "--user", *arguments])

    def close(self):
        if self._units:
            self.systemctl("stop", *self._units)
        if self.process:
            self.process.kill()
        for cgroup in self._cgroups:
            wait_until(lambda: self._remove(cgroup), f"{cgroup} to empty")
        shutil.rmtree(self.folder)

    @staticmethod
    def _remove(cgroup):
        for folder, _, _ in os.walk(cgroup, topdown=False):
            with suppress(OSError):
                for pid in Path(folder, "cgroup.procs").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)  # What a unit's KillMode spared.
                os.rmdir(folder)
        return not cgroup.exists()
