"""A real nginx in front of an upstream that has a file of its own."""

import signal
from pathlib import Path

from harness.ports import free_port
from harness.programs import require_program
from harness.web import http_get

CONFIG = """daemon off;
pid {folder}/nginx.pid;
{main}
events {{}}
http {{
  access_log off;
  {temporary_paths}
  upstream app {{ include {folder}/upstream.conf; }}
  {http}
  server {{
    listen 127.0.0.1:{port};
    {extra}
    location = /alive {{ return 200; }}
    # With no second try, a request to a dead host shows as a failure.
    location / {{ proxy_pass http://app; proxy_next_upstream off; }}
  }}
}}
"""


def lines(hosts, options=""):
    return "".join(f"server 127.0.0.1:{host.port} {options};\n" for host in hosts)


class Nginx:
    def __init__(self, processes, folder, upstream, wrapper=()):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.upstream = folder / "upstream.conf"
        self.upstream.write_bytes(upstream.encode())
        self.configure()
        self.command = f"{require_program('nginx')} -p {folder} -e stderr -c {folder}/nginx.conf"
        self.process = processes.start([*wrapper, *self.command.split()])
        self.process.wait_until(lambda: http_get(f"{self.url}/alive").status == 200, "nginx")

    def configure(self, extra="", http="", main=""):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = " ".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        config = CONFIG.format(
            folder=self.folder,
            port=self.port,
            temporary_paths=paths,
            extra=extra,
            http=http,
            main=main,
        )
        (self.folder / "nginx.conf").write_text(config)

    def reload(self, **additions):
        """Returns once only a new worker answers."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        old = set(children.read_text().split())
        self.configure(**additions)
        self.process.send_signal(signal.SIGHUP)
        self.process.wait_until(lambda: old.isdisjoint(children.read_text().split()), "the reload")

    def plan(self, **keys):
        """The value of a plan's balancer key, for hosts with the label port."""
        return {
            "nginx": {
                "file": self.upstream,
                "server": "{{address}}:{{port}}",
                "pidfile": self.folder / "nginx.pid",
                "test": f"{self.command} -t -q",
                "reload": f"{self.command} -s reload",
                **keys,
            }
        }
