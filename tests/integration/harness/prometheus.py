"""A real Prometheus that scrapes one stand-in."""

from urllib.parse import urlencode

from harness.ports import free_port
from harness.programs import require_program
from harness.web import http_get


class Prometheus:
    def __init__(self, processes, folder, target, more=""):
        config = folder / "prometheus.yml"
        config.write_text(
            "global: {scrape_interval: 1s}\nscrape_configs:\n"
            f"  - {{job_name: db, static_configs: [{{targets: ['127.0.0.1:{target.port}']}}]}}\n"
            f"{more}"
        )
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]
        program = require_program("prometheus")
        self.process = processes.start([program, *flags, f"--web.listen-address={address}"])

    def wait_for(self, query):
        url = f"{self.url}/api/v1/query?{urlencode({'query': query})}"
        self.process.wait_until(lambda: '"value"' in http_get(url).text, query)
