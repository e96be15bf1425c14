"""A private sshd that lets the current user in with a key made for the test."""

import getpass
import os
import socket

from harness.ports import free_port
from harness.programs import require_program


class Sshd:
    """config holds extra sshd_config lines, which win over the defaults."""

    def __init__(self, processes, folder, config="", program=None, launcher=()):
        program = program or require_program("sshd")
        self.folder = folder
        self.port = free_port()
        self.user = getpass.getuser()
        for name in ("host_key", "user_key"):
            keygen = [require_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", ""]
            assert processes.run([*keygen, "-f", folder / name]).returncode == 0
        host_key = (folder / "host_key.pub").read_text()
        (folder / "known_hosts").write_text(f"private-sshd {host_key}")
        # Each is the argument of one ssh -o.
        self.options = [
            f"IdentityFile={folder}/user_key",
            "IdentitiesOnly=yes",
            f"UserKnownHostsFile={folder}/known_hosts",
            "HostKeyAlias=private-sshd",
        ]
        (folder / "sshd_config").write_text(
            f"{config}\nListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host_key\n"
            f"AuthorizedKeysFile {folder}/user_key.pub\nPidFile none\nStrictModes no\n"
            "UsePAM no\nPasswordAuthentication no\n"
            f"SetEnv HOME={folder}\n"  # Or each command would wait for the user's .bashrc.
        )
        if os.geteuid() == 0:
            jail = "/run/sshd" if str(program).startswith("/usr/") else "/var/empty"
            os.makedirs(jail, mode=0o755, exist_ok=True)
        self.process = processes.start(
            [*launcher, program, "-D", "-e", "-f", folder / "sshd_config"]
        )
        self.process.wait_until(self._greets, "sshd greets")

    @property
    def plan(self):
        """The value of a plan's ssh key."""
        return {"user": self.user, "port": self.port, "options": self.options}

    def command(self, remote):
        """An argument list that runs remote through this sshd."""
        options = [f"-o{option}" for option in ["BatchMode=yes", *self.options]]
        ssh = [require_program("ssh"), "-n", "-F", "/dev/null", "-p", str(self.port), *options]
        return [*ssh, "--", "127.0.0.1", remote]

    def _greets(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=10) as connection:
            return connection.recv(4) == b"SSH-"
