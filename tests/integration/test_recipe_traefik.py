"""The traefik recipe: servers taken out of the file that a real Traefik watches."""

import pytest

from harness.load import Load
from harness.recipes import BRISK, Recipe
from harness.web_machines import PORT, PROBE, Traefik, changed, pids, serve_app

pytestmark = [
    pytest.mark.recipes,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("private_network"),
]

ROUTES = """http:
  routers:
    shop: {rule: "PathPrefix(`/`)", service: shop}
  services:
    shop:
      loadBalancer:
        healthCheck: {path: /work, interval: 1s, timeout: 20s}
        servers:
"""
SERVERS = ["- url: URL", '- url: "URL/"', '- {weight: 1, url: "URL"}']


def test_traefik_restarts_unnoticed_recovers_and_leaves_its_file_as_it_was(
    machines, processes, new_folder, relight
):
    hosts = machines(3)
    serve_app(hosts)
    file = new_folder("dynamic") / "shop.yml"
    text = ROUTES
    for line, host in zip(SERVERS, hosts):
        text += f"          {line}\n".replace("URL", f"http://{host.address}:{PORT}")
    file.write_text(text)
    traefik = Traefik(processes, f"--providers.file.directory={file.parent}")
    traefik.wait_for_servers("shop@file", 3)
    service = f"{traefik.api}/services/shop@file"
    answers = {"unit": "app", "file": file, "service": service, "http": PROBE}
    recipe = Recipe(
        relight, "traefik", answers, hosts.host_set, hosts.env, (*BRISK, "drain.wait=4s")
    )
    recipe.run("check", "--live")

    before = pids(hosts)
    with Load(f"{traefik.url}/slow") as load:
        recipe.run("restart")
    restarted = pids(hosts)
    assert (load.failures, changed(before, restarted)) == ([], [True] * 3)

    hosts[1].kill()
    traefik.wait_for_servers("shop@file", 2)
    halted = recipe.run(
        "restart", "--hosts", hosts[0].address, "--set=pace.min_serving=1", expect=3
    )
    assert "recover it first" in halted.summary["reason"] and file.read_text() == text
    hosts[2].kill()
    traefik.wait_for_servers("shop@file", 1)
    with Load(f"{traefik.url}/work") as load:
        recipe.run("recover", "--if-unfinished=abort")
    assert (load.failures, changed(restarted, pids(hosts))) == ([], [False, True, True])
    assert file.read_text() == text

    for host in hosts:
        host.kill()
    traefik.wait_for_servers("shop@file", 0)
    recipe.run("recover")
    assert file.read_text() == text
    traefik.wait_for_servers("shop@file", 3)

    on_two_lines = text.replace(f"{PORT}\n", f"{PORT}\n            weight: 1\n")
    draft = file.with_suffix(".draft")  # Traefik would load a file that is half written.
    draft.write_text(on_two_lines)
    draft.replace(file)
    before = pids(hosts)
    refused = recipe.run("restart", "--set=drain.timeout=5s", expect=3)
    assert "on one line" in refused.summary["reason"]
    assert (file.read_text(), pids(hosts)) == (on_two_lines, before)
