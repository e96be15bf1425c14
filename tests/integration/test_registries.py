"""Hosts and members from a real etcd and a real Consul."""

import json
import tempfile
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import pytest

from harness.certificates import Certificates
from harness.etcd import encode
from harness.plans import HOST, plan_for
from harness.ports import free_port
from harness.programs import ROOT, require_program
from harness.web import http_request


@pytest.fixture
def list_hosts(relight, write_plan):
    def run(source, **options):
        plan = write_plan(plan_for([], hosts=source, vars={"port": 1}))
        return relight("hosts", plan, "--json", **options)

    return run


def names(run):
    return [host["name"] for host in run.expect(0).events]


@pytest.fixture
def restart_against(relight, write_plan, stand_in):
    """Restarts one host whose map is the given value, with this authority."""

    def run(authority, held, compare="members", host=None, **options):
        host = host or stand_in()
        host.routes["/map"] = held if callable(held) else {"map": held}
        membership = {
            "authority": authority,
            "host": {"http": f"{HOST}/map", "json": "/map"},
            "compare": compare,
            "settle": "100ms",
        }
        plan = plan_for([host.port], membership=membership, warmup={"timeout": "3s"})
        arguments = ["--yes", "--json", "--if-unfinished", "abort"]
        return relight("restart", write_plan(plan), *arguments, **options)

    return run


def test_etcd_lists_hosts_with_their_cells_past_a_dead_endpoint(etcd, list_hosts):
    cluster = etcd()
    cluster.put("/edge/a/hosts/fe1", json.dumps({"address": "192.0.2.1", "labels": {"rack": 7}}))
    cluster.put("/edge/b/hosts/fe2", "plain")
    cluster.put("/edge/b/other/db1")
    endpoints = [f"http://127.0.0.1:{free_port()}", cluster.endpoint]

    run = list_hosts({"etcd": {"endpoints": endpoints, "prefix": "/edge/{{cell}}/hosts/"}})

    assert [
        (host["name"], host["address"], host["cell"], host["labels"])
        for host in run.expect(0).events
    ] == [("fe1", "192.0.2.1", "a", {"rack": "7"}), ("fe2", "fe2", "b", {"value": "plain"})]
    list_hosts({"etcd": {"endpoints": endpoints, "prefix": "/nothing/"}}).expect(2)


def test_a_var_may_bring_the_cell_into_a_prefix(etcd, stand_in, relight, write_plan):
    cluster = etcd()
    for name, cell in [("fe1", "a"), ("fe2", "b")]:
        host = stand_in({"/map": [name]})
        cluster.put(f"/edge/{cell}/{name}", json.dumps({"port": host.port}))
    source = {"etcd": {"endpoints": cluster.endpoint, "prefix": "{{root}}/"}}
    membership = {"authority": source, "host": {"http": f"{HOST}/map"}}
    plan = plan_for([], hosts=source, membership=membership, vars={"root": "/edge/{{cell}}"})
    run = relight("check", write_plan(plan), "--live").expect(0)
    assert "the map is right on 2 of 2 hosts" in run.stdout


def test_etcd_pages_keep_one_revision(etcd, stand_in, list_hosts):
    cluster = etcd(flags=["--max-txn-ops=3000"])
    listed = [f"fe{n:04}" for n in range(2500)]
    puts = [{"request_put": {"key": encode(f"/f/{name}")}} for name in listed]
    cluster.call("kv/txn", {"success": puts})

    def relay_then_change(request):
        page = cluster.call("kv/range", json.loads(request.body))
        cluster.delete("/f/fe2499")
        cluster.put("/f/late")
        return page

    relay = stand_in({"/v3/kv/range": relay_then_change})
    assert names(list_hosts({"etcd": {"endpoints": relay.url, "prefix": "/f/"}})) == listed
    assert len(relay.requests) == 2


def test_etcd_starts_over_when_its_revision_is_compacted(etcd, stand_in, list_hosts):
    cluster = etcd(flags=["--max-txn-ops=3000"])
    listed = [f"fe{n:04}" for n in range(2001)]
    puts = [{"request_put": {"key": encode(f"/f/{name}")}} for name in listed]
    cluster.call("kv/txn", {"success": puts})

    def relay(request):
        if len(front.requests) == 2:
            cluster.delete("/f/fe0000")
            revision = cluster.put("/f/late")["header"]["revision"]
            cluster.call("kv/compaction", {"revision": revision})
        return tuple(http_request("POST", cluster.endpoint + request.path, request.body))

    front = stand_in({"/v3/kv/range": relay})
    source = {"endpoint": f"127.0.0.1:{front.port}", "prefix": "/f/"}
    assert names(list_hosts({"etcd": source})) == [*listed[1:], "late"]


def test_an_etcd_without_its_gateway_gets_the_remedy(etcd, list_hosts):
    cluster = etcd(flags=["--enable-grpc-gateway=false"])
    run = list_hosts({"etcd": {"endpoints": cluster.endpoint, "prefix": "/f/"}}).expect(2)
    assert "enable-grpc-gateway: true" in run.stderr


def test_a_plain_text_error_from_etcd_is_shown(stand_in, list_hosts):
    proxy = stand_in({"/v3/kv/range": (502, "no healthy upstream")})
    run = list_hosts({"etcd": {"endpoints": proxy.url, "prefix": "/f/"}}).expect(2)
    assert "no healthy upstream" in run.stdout + run.stderr


def test_etcd_over_tls_with_a_client_certificate(processes, new_folder, list_hosts, cleanup):
    certificates = Certificates(processes, new_folder("tls"))
    folder = certificates.folder
    client, peer = f"https://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    data = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    server = processes.start(
        [require_program("etcd"), f"--data-dir={data}", f"--initial-cluster=default={peer}"]
        + [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
        + [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        + [f"--cert-file={folder}/server.crt", f"--key-file={folder}/server.key"]
        + ["--client-cert-auth", f"--trusted-ca-file={certificates.ca}"]
    )
    context = certificates.client_context()
    put = json.dumps({"key": encode("/f/fe1")}).encode()
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
    server.wait_until(lambda: opener.open(f"{client}/v3/kv/put", put).read(), "etcd takes a key")
    source = {"endpoints": client, "prefix": "/f/"}

    assert names(list_hosts({"etcd": {**source, "tls": certificates.plan}})) == ["fe1"]
    list_hosts({"etcd": {**source, "tls": {"ca": certificates.ca}}}).expect(2)


def test_an_etcd_login_is_used_and_renewed(relight, etcd, stand_in, restart_against, list_hosts):
    cluster = etcd(flags=["--bcrypt-cost=4"])
    cluster.put("/edge/a/hosts/fe1")
    cluster.put("/f/fe1")
    cluster.call("auth/user/add", {"name": "root", "password": "open sesame"})
    cluster.call("auth/role/add", {"name": "root"})
    cluster.call("auth/user/grant", {"user": "root", "role": "root"})
    cluster.call("auth/enable", {})
    source = {"endpoints": cluster.endpoint, "prefix": "/f/"}
    assert "give user and password" in repr(list_hosts({"etcd": source}).expect(2))
    own = ["--set", f"hosts.etcd.endpoints={cluster.endpoint}", "--set", "hosts.etcd.user=root"]
    password = {"ETCD_PASSWORD": "open sesame"}
    example = relight("hosts", ROOT / "plans/etcd.yaml", *own, "--json", env=password)
    assert names(example) == ["fe1"]

    def relay(request):
        token = request.headers.get("Authorization")
        # A lone key takes two requests, so this is the run's first read that follows no login.
        if request.path == "/v3/kv/range" and len(front.hits("/v3/kv/range")) == 4:
            token = "lapsed.1"
        headers = {"Authorization": token} if token else {}
        return tuple(http_request("POST", cluster.endpoint + request.path, request.body, headers))

    front = stand_in({"/v3/kv/range": relay, "/v3/auth/authenticate": relay})
    login = {**source, "endpoints": front.url, "user": "root", "password": "{{env.PASSWORD}}"}
    restart_against({"etcd": login}, ["fe1"], env={"PASSWORD": "open sesame"}).expect(0)
    assert len(front.hits("/v3/auth/authenticate")) == 3


def test_etcd_as_the_authority_of_a_value_and_a_revision(etcd, restart_against):
    cluster = etcd()
    revision = cluster.put("/ring", "v7")["header"]["revision"]
    cluster.put("/elsewhere")
    one_key = {"etcd": {"endpoints": cluster.endpoint, "key": "/ring"}}
    prefix = {"etcd": {"endpoints": cluster.endpoint, "prefix": "/ri"}}
    restart_against(prefix, "v7", "value").expect(0)
    restart_against(one_key, int(revision), "revision").expect(0)
    restart_against(one_key, "v6", "value").expect(3)


@pytest.fixture
def is_current(relight, write_plan, stand_in):
    """Whether a host whose map is of the given revision agrees with this authority."""

    def check(authority, revision):
        host = {"http": f"{HOST}/map"}
        membership = {"authority": authority, "host": host, "compare": "revision"}
        plan = plan_for([stand_in({"/map": str(revision)}).port], membership=membership)
        run = relight("check", write_plan(plan), "--live")
        assert run.returncode == 0 or f"its map's revision is `{revision}`" in run.stdout, run
        return run.returncode == 0

    return check


@pytest.mark.parametrize("compacts", [False, True])
def test_a_deletion_raises_etcds_revision(compacts, etcd, is_current):
    cluster = etcd()
    for key in ("/f/fe3", "/f/fe2", "/f/fe1", "/other", "/other"):
        written = cluster.put(key)["header"]["revision"]
    if compacts:
        cluster.call("kv/compaction", {"revision": written})
    for key in ("/f/fe3", "/f/fe2"):
        deleted = int(cluster.delete(key)["header"]["revision"])
        for _ in range(9):
            cluster.put("/other")
    authority = {"etcd": {"endpoints": cluster.endpoint, "prefix": "/f/"}}
    assert is_current(authority, deleted)
    assert not is_current(authority, deleted - 1)


def test_a_host_that_misses_a_deletion_during_the_run_is_held_back(etcd, stand_in, restart_against):
    cluster = etcd()
    cluster.put("/f/fe1")
    revision = cluster.put("/f/fe2")["header"]["revision"]
    host = stand_in()
    host.on_restart(lambda: cluster.delete("/f/fe2"))
    # Its work fails until relight has listed the prefix several times since the deletion.
    front = stand_in({"/v3/kv/range": lambda ask: cluster.call("kv/range", json.loads(ask.body))})
    listings = []
    host.on_restart(lambda: listings.append(len(front.requests)))
    host.routes["/work"] = lambda _: (
        (503, "cold") if listings and len(front.requests) < listings[0] + 6 else "ok"
    )
    authority = {"etcd": {"endpoints": front.url, "prefix": "/f/"}}
    run = restart_against(authority, int(revision), "revision", host=host).expect(3)
    assert f"the authority's is `{int(revision) + 1}`" in run.stdout


def test_a_lingering_etcd_key_does_not_pass_a_host(etcd, stand_in, restart_against):
    cluster = etcd()
    cluster.put("/f/fe1")
    cluster.put("/f/fe2")
    host = stand_in()
    run = restart_against(
        {"etcd": {"endpoints": cluster.endpoint, "prefix": "/f/"}},
        lambda _: {"map": ["fe1"] if host.restarts else ["fe1", "fe2"]},
        host=host,
    )
    assert run.expect(3).summary["failed"] == ["s1"]
    assert "fe2" in run.stdout


@pytest.fixture
def consul(processes, tmp_path, request):
    """The URL of an agent, and a function that PUTs to it. A parameter is the token to demand."""
    token = getattr(request, "param", None)
    acl = {"enabled": bool(token), "default_policy": "deny", "tokens": {"master": token}}
    ports = {name: free_port() for name in ("http", "server", "serf_lan")}
    ports.update(serf_wan=-1, dns=-1, grpc=-1)
    config = tmp_path / "consul.json"
    config.write_text(json.dumps({"disable_update_check": True, "ports": ports, "acl": acl}))
    agent = processes.start(
        [require_program("consul"), "agent", "-dev", "-bind=127.0.0.1", f"-config-file={config}"]
    )
    url = f"http://127.0.0.1:{ports['http']}"
    headers = {"X-Consul-Token": token} if token else {}
    agent.wait_until(
        lambda: http_request("PUT", f"{url}/v1/kv/ready", "", headers).text.strip() == "true",
        "Consul leads",
    )

    def put(path, body=""):
        reply = http_request("PUT", f"{url}/v1/{path}", body and json.dumps(body), headers)
        assert reply.status == 200, reply

    return url, put


@pytest.mark.cluster
def test_a_consul_service_as_hosts_and_as_the_authority(
    relight, consul, list_hosts, restart_against
):
    url, put = consul
    for node, address, status in [("fe1", "", "passing"), ("fe2", "192.0.2.22", "critical")]:
        service = {"Service": "web", "ID": "web", "Address": address, "Port": 80}
        put(
            "catalog/register",
            {
                "Node": node,
                "Address": "192.0.2.1",
                "Service": {**service, "Meta": {"zone": f"zone-{node}"}},
                "Check": {"Name": "up", "ServiceID": "web", "Status": status},
            },
        )
    source = {"endpoints": [f"http://127.0.0.1:{free_port()}", url], "service": "web"}

    hosts = list_hosts({"consul": {**source, "cell_from": "zone"}}).expect(0).events
    assert [(h["name"], h["address"], h["cell"], h["labels"]["port"]) for h in hosts] == [
        ("fe1", "192.0.2.1", "zone-fe1", "80"),
        ("fe2", "192.0.2.22", "zone-fe2", "80"),
    ]
    own = ["--set", f"hosts.consul.endpoints={url}"]
    assert names(relight("hosts", ROOT / "plans/consul.yaml", *own, "--json")) == ["fe1", "fe2"]
    assert "two instances" in repr(list_hosts({"consul": {**source, "name_from": "id"}}).expect(2))
    list_hosts({"consul": {**source, "service": "wbe"}}).expect(2)
    restart_against({"consul": source}, ["fe1", "fe2"]).expect(0)
    restart_against({"consul": {**source, "passing": True}}, ["fe1"]).expect(0)


@pytest.mark.cluster
def test_consul_keys_as_hosts_and_as_the_authority(consul, list_hosts, restart_against):
    url, put = consul
    for key in ("edge/members/", "edge/members/fe1", "edge/members/fe2", "edge/membership"):
        put(f"kv/{key}")
    source = {"consul": {"endpoints": url, "prefix": "/edge/members/"}}
    assert names(list_hosts(source)) == ["fe1", "fe2"]
    restart_against(source, ["fe1", "fe2"]).expect(0)
    restart_against(source, ["fe1", "fe3"]).expect(3)


@pytest.mark.cluster
@pytest.mark.parametrize("consul", ["open-sesame"], indirect=True)
def test_a_consul_token_is_sent_and_never_shown(consul, list_hosts):
    url, put = consul
    put("kv/f/fe1")
    source = {"address": url, "prefix": "f/"}
    with_token = {"consul": {**source, "token": "{{env.TOKEN}}"}}
    assert names(list_hosts(with_token, env={"TOKEN": "open-sesame"})) == ["fe1"]
    refused = list_hosts(with_token, env={"TOKEN": "open-barley"}).expect(2)
    assert "403" in refused.stdout and "barley" not in refused.stdout + refused.stderr
    assert "token" in list_hosts({"consul": source}).expect(2).stdout


@pytest.mark.cluster
@pytest.mark.parametrize("consul", ["open-sesame"], indirect=True)
def test_consuls_own_variables_are_used(consul, list_hosts):
    url, put = consul
    put("catalog/register", {"Node": "fe1", "Address": "192.0.2.1", "Service": {"Service": "web"}})

    def ask(token):
        variables = {"CONSUL_HTTP_ADDR": url.removeprefix("http://"), "CONSUL_HTTP_TOKEN": token}
        return list_hosts({"consul": {"service": "web"}}, env=variables)

    assert names(ask("open-sesame")) == ["fe1"]
    assert "ACLs" in ask(None).expect(2).stderr


def test_a_list_that_consul_marks_as_filtered_is_refused(stand_in, list_hosts):
    """Consul 1.7 is older than the header."""
    part = json.dumps([{"Node": {"Node": "fe1", "Address": "192.0.2.1"}, "Service": {"ID": "web"}}])
    agent = stand_in(
        {"/v1/health/service/web": (200, part, {"X-Consul-Results-Filtered-By-ACLs": "true"})}
    )
    source = {"endpoints": agent.url, "service": "web", "token": "narrow"}
    assert "node:read" in list_hosts({"consul": source}).expect(2).stderr


@pytest.mark.cluster
@pytest.mark.parametrize("kind", ["prefix", "service"])
def test_a_deletion_raises_consuls_revision(kind, consul, is_current):
    url, put = consul
    for node in ("fe1", "fe2"):
        put(f"kv/web/{node}")
        put(
            "catalog/register",
            {"Node": node, "Address": "192.0.2.1", "Service": {"Service": "web"}},
        )
    path = {"prefix": "kv/web?recurse", "service": "health/service/web"}[kind]

    def index():
        with build_opener(ProxyHandler({})).open(f"{url}/v1/{path}") as reply:
            return reply.headers["X-Consul-Index"]

    before = index()
    http_request("DELETE", f"{url}/v1/kv/web/fe2")
    put("catalog/deregister", {"Node": "fe2"})
    authority = {"consul": {"endpoints": url, kind: "web"}}
    assert is_current(authority, index())
    assert not is_current(authority, before)
