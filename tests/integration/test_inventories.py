"""Inventories and selection, through `relight hosts`, beside Ansible and ClusterShell."""

import json
import subprocess
import time

import pytest

from harness import require_program
from harness.plans import plan_for

CALLS = {
    "restart": {"command": ["true"]},
    "identity": "none",
    "probes": [{"tcp": "{{address}}:1"}],
}
USES_TIER = {"vars": {"tier": "none"}, "stop": {"ssh": "stop {{tier}}"}}


@pytest.fixture
def files(tmp_path):
    def write(contents):
        for name, content in contents.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


@pytest.fixture
def run_hosts(relight, write_plan):
    def run(source, *flags, **plan):
        return relight("hosts", write_plan({"hosts": source, **CALLS, **plan}), "--json", *flags)

    return run


@pytest.fixture
def hosts(run_hosts):
    """The listed hosts by name."""

    def load(*arguments, **plan):
        events = run_hosts(*arguments, **plan).expect(0).events
        listed = {event["name"]: event for event in events}
        assert len(listed) == len(events)
        return listed

    return load


def output_of(program, *arguments):
    command = [require_program(program), *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, check=True, **options).stdout


def connections(listed):
    return {
        name: (h["address"], h.get("ssh_user"), h.get("ssh_port"), h["labels"].get("tier"))
        for name, h in listed.items()
    }


def connections_by_ansible(listing):
    groups = [group for name, group in listing.items() if name != "_meta"]
    found = {}
    for name in {name for group in groups for name in group.get("hosts", [])}:
        v = listing["_meta"]["hostvars"].get(name, {})
        address = v.get("ansible_host", name)
        found[name] = (address, v.get("ansible_user"), v.get("ansible_port"), v.get("tier"))
    return found


ANSIBLE_FOLDER = {
    "inventory/10-main": """
lone tier='two words'  # in no group
[web]  # the frontends
n[08:11] ansible_user=web
r[1:2]-s[1:3].example.test:2222
2001:db8::5
[2001:db8::6]:2200
[db]
db-[a:c]
n08 ansible_host=192.0.2.8
odd[1:9:4]
[both:children]
web
db
[all:vars]
tier=all
ansible_user=everyone
[both:vars]
tier=both
[web:vars]
tier="web"
[db:vars]
tier=db
ansible_group_priority=5
""",
    "inventory/20-more.yml": """
cache:
  hosts:
    c[1:2]: &quiet {tier: quiet}
    c3:
      <<: *quiet
      ansible_port: 23
    n09:
  children:
    inner: {hosts: {c4: }, vars: {tier: inner, ansible_user: inner}}
""",
    "inventory/group_vars/cache/main.yml": "tier: cache\npassword: hunter2\n",
    "inventory/group_vars/all.yml": "ansible_user: from_folder\n",
    "inventory/host_vars/n10": "ansible_user: own\n",
    "inventory/old.orig": "[web]\ngone\n",
}


def test_a_folder_and_its_listing_match_ansible(files, hosts, tmp_path):
    files(ANSIBLE_FOLDER)
    listing = output_of("ansible-inventory", "-i", tmp_path / "inventory", "--list")
    expected = connections_by_ansible(json.loads(listing))
    assert len(expected) == 23
    listed = hosts({"file": "inventory"}, **USES_TIER)
    assert connections(listed) == expected
    assert "hunter2" not in json.dumps(listed)
    files({"listing": listing})
    assert connections(hosts({"command": ["cat", "listing"]}, **USES_TIER)) == expected
    assert set(hosts({"file": "inventory", "group": "cache"})) == {"c1", "c2", "c3", "c4", "n09"}


@pytest.mark.parametrize("host_set", ["n01,n001,n1", "fe[08-11,31].x", "r[1-2]s[098-102/2]"])
def test_host_sets_match_nodeset(hosts, host_set):
    assert set(hosts({"list": [host_set]})) == set(output_of("nodeset", "-e", host_set).split())


def test_public_inventories(hosts, run_hosts, samples):
    kolla = {"file": samples / "inventories/kolla-multinode"}
    assert len(hosts(kolla)) == 9
    assert list(hosts({**kolla, "group": "nova"})) == ["control01", "control02", "control03"]
    k3s = hosts({"file": samples / "inventories/k3s.yml"})
    assert [(h["ssh_user"], h["ssh_port"], h["labels"]) for h in k3s.values()] == [
        ("debian", 22, {})
    ] * 3
    for suffix in ("json", "yml"):
        targets = hosts({"file": samples / f"file_sd/valid.{suffix}"})
        assert [h["labels"].get("foo") for h in targets.values()] == ["bar", "bar", None]
        invalid = run_hosts({"file": samples / f"file_sd/invalid_nil.{suffix}"})
        assert "null" in invalid.expect(2).stderr


CSV = "name,address,zone\nfe1,192.0.2.1,a\n0710,192.0.2.2,b\n"
SAME_TWO_HOSTS = {
    "clean.csv": CSV,
    "windows.csv": CSV.replace("\n", "\r\n").replace(",", "\t").encode("utf-16"),
    "titled": "\ufeffEdge fleet, May;;\n\nHost Name;IP;ZONE;\n"
    'fe1 ;192.0.2.1;"a"\n;;\n# spare\n="0710";192.0.2.2;b\n',
    "joined.csv": CSV + CSV,
    "reordered.csv": "name,address,zone\nfe1,192.0.2.1,a\nZone,Name,Address\nb,0710,192.0.2.2\n",
    "tickets.csv": "change,name,address,zone\n#2210,fe1,192.0.2.1,a\n# spare,,,\n"
    '# ask Ops, "not me\n#N/A,0710,192.0.2.2,b\n',
    "numbered.csv": "#,name,address,zone\n1,fe1,192.0.2.1,a\n2,0710,192.0.2.2,b\n",
    "one-left-out.csv": CSV + "#fe3,192.0.2.3,a\n",
    "hosts.ini": "[a]\r\nfe1 ansible_host=192.0.2.1 \r\n[b]\r\n0710 ansible_host=192.0.2.2\r\n"
    "[a:vars]\r\nzone = a  # first\r\n[b:vars]\r\nzone=b\r\n",
    "by-group.yml": "zone:\n children:\n"
    "  a: {hosts: {fe1: {ansible_host: '192.0.2.{{ n }}', n: 1}}}"
    "\n  b: {hosts: {0710: {ansible_ssh_host: 192.0.2.2, ansible_host: loses}}}\n",
    "lines": '{"name": "fe1", "address": "192.0.2.1", "zone": "a", "note": "\\ud83d\\ude00"}\n'
    '{"name": "0710", "address": "192.0.2.2", "labels": {"zone": "b"}}\n',
}


@pytest.mark.parametrize("name", SAME_TWO_HOSTS)
def test_files_as_people_save_them(files, hosts, name):
    files({name: SAME_TWO_HOSTS[name]})
    listed = hosts({"file": name, "cell_from": "zone"}).values()
    assert [(h["name"], h["address"], h["cell"]) for h in listed] == [
        ("fe1", "192.0.2.1", "a"),
        ("0710", "192.0.2.2", "b"),
    ]


@pytest.mark.parametrize(
    "text, names",
    [
        ("# edge\nfe[1-2]  # pair\n\n 1.10 \nno\nfe1\n", ["fe1", "fe2", "1.10", "no"]),
        ("Hosts\nname\nfe1\n", ["fe1"]),
        ("server\nagent\n", ["server", "agent"]),
        ("fe1\nhost\nfe2\n", ["fe1", "host", "fe2"]),
        ("fe[1-2],db1\n", ["fe1", "fe2", "db1"]),
    ],
)
def test_plain_lists(files, hosts, text, names):
    files({"hosts": text})
    assert list(hosts({"file": "hosts"})) == names


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("h.yml", "web:\n  hosts:\n    a\n    b\n    c\n", "h.yml:3: 'a b c' is several names"),
        ("h.yml", "web:\n  hosts:\n  a:\n", "h.yml:3: unknown key 'a'"),
        ("h.yml", "web: {hosts: {a: }}\nweb: {hosts: {b: }}\n", "h.yml:2: the key 'web'"),
        ("h.yml", "w: {hosts: {a: {ansible_host: '{{ x | y }}'}}}\n", "only Ansible"),
        ("h.ini", "[web]\n-oProxyCommand\n", "h.ini:2:"),
        ("h.ini", "[web]\na b\n", "h.ini:2:"),
        ("h.ini", "[web]\na\n[wbe:vars]\nansible_port=1\n", "h.ini:3: no section defines"),
        ("h.ini", "[a:children]\nb\n[b:children]\na\n", "its own children"),
        ("h.ini", "fe[0:9999][0:9999]\n", "h.ini:1:"),
        ("h", "fe1,192.0.2.1\nfe2,192.0.2.2\n", "h:1:"),
        ("h", "192.0.2.1 fe1\n", "h:1:"),
        ("h", "fe1;reboot\n", "h:1:"),
        ("h", "```\nfe1\n```\n", "Markdown"),
        ("h", "# none yet\n", "no hosts"),
        ("h.csv", "fe1,a\nname,cell\nfe2,b\n", "above the rows"),
        ("h.csv", "name,hostname\nA,a\n", "the same thing"),
        ("h.csv", "name,cell\nfe1,a,b\n", "h.csv:2:"),
        ("h.csv", "name,cell\nfe1,a\nfe1,b\n", "h.csv:3: fe1 is listed again"),
        ("h.csv", "name,cores\nfe1,2\nTotal,2\n", "h.csv:3:"),
        ("h.csv", "name,cores\nfe1,2\nTotals:,2\n", "h.csv:3: 'Totals:' is a row of totals"),
        ("h.csv", "rack,name\nr1,fe1\nTotals,1\n", "h.csv:3: 'Totals' is a row of totals"),
        ("h.csv", "name,cell\nfe1,Web\nfe2,web\n", "h.csv:3: 'web' under 'cell' differs only in"),
        ("h.csv", "name,cell\nfe1,east\nfe2,ｅａｓｔ.\n", "h.csv:3: 'ｅａｓｔ.' under 'cell'"),
        ("h", "\x1b[32mfe1\x1b[0m\n", "colour codes"),
        ("h.csv", "name\nWeb\nweb\n", "h.csv:3: 'web' under 'name' differs only in case"),
        ("h.csv", "name,address\nfe1,N/A\n", "h.csv:2: 'N/A' cannot be a host's address"),
        ("h.csv", "name,ip\nfe1,192.0.2.1/24\n", "h.csv:2: '192.0.2.1/24' cannot be"),
        ("h.csv", "name,cell\nfe1,a\n#REF!,a\n", "h.csv:3: '#REF!' cannot be a host's name"),
        ("h.csv", "name,cell\nfe1,a\ncell,name,rack\n", "h.csv:3: this row looks like headings"),
        ("h.csv", "note,name\nx,fe1\n# as of May, 2024\n", "h.csv:3: this line begins with #"),
        ("h.csv", "name,rack\nfe1,Стойка\n".encode("cp1251"), "h.csv:2: this line is not UTF-8"),
        ("h.csv", "name,rack\nfe1,東京\n".encode("shift_jis"), "h.csv:2: this line is not UTF-8"),
        ("h.ini", "[web]\r\nfe1\r\n# Zürich\r\n".encode("latin-1"), "h.ini:3: this line is not"),
        ("h", "fe1\n".encode("utf-16-le"), "UTF-16 without its byte-order mark"),
        ("h", "fe1\n127.000.000.010\n", "h:2: the address 127.000.000.010 is ambiguous"),
        ("h.ini", "fe1 ansible_host=127.1\n", "h.ini:1: the address 127.1 is ambiguous"),
        ("h.csv", "name,ip\nfe1,0x7f000001\n", "h.csv:2: the address 0x7f000001 is ambiguous"),
        ("h.json", '[{"targets": ["127.0.0.010:80"]}]', "the address 127.0.0.010 is ambiguous"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(files, run_hosts, name, text, message):
    files({name: text})
    assert message in run_hosts({"file": name}).expect(2).stderr


def test_a_port_may_be_exported_as_a_decimal(files, hosts):
    files({"h.csv": "name,ssh_port\nfe1,2222.0\nfe2,\n"})
    assert [host.get("ssh_port") for host in hosts({"file": "h.csv"}).values()] == [2222, None]


def test_a_group_in_two_spellings_loses_no_host(files, run_hosts):
    files({"h.csv": "name,group\nfe1,web\nfe2,Web\n"})
    assert "only in case" in run_hosts({"file": "h.csv", "group": "web"}).expect(2).stderr


@pytest.mark.parametrize(
    "name, text",
    [
        ("h.csv", "name,tier\nfe1,NULL\n"),
        ("h.csv", "name,tier\nfe1,#N/A\n"),
        ("h.ini", "fe1 tier=None\n"),
        ("h.yml", "web: {hosts: {fe1: {tier: '{{ other }}', other: null}}}\n"),
        ("h.json", '[{"name": "fe1", "labels": {"tier": null}}]'),
    ],
)
def test_null_in_a_file_is_no_value(files, hosts, name, text):
    files({name: text})
    assert hosts({"file": name}, **USES_TIER)["fe1"]["labels"] == {}


def test_null_in_a_plan_is_no_value(hosts, run_hosts):
    entry = {"name": "fe1", "address": None, "cell": None, "labels": {"a": None, "b": "null"}}
    host = hosts({"list": [entry]})["fe1"]
    assert (host["address"], host["cell"], host["labels"]) == ("fe1", "default", {"b": "null"})
    run = run_hosts({"list": ["fe1"]}, **{**USES_TIER, "vars": {"tier": None}})
    assert "{{tier}}" in run.expect(2).stderr


def test_only_the_files_of_variables_that_ansible_reads_apply(files, run_hosts, tmp_path):
    files(
        {
            "inventory/hosts": "[web]\nfe1\n[db]\ndb1\n",
            "inventory/group_vars/web/main.yml": "ansible_host: 192.0.2.1\n",
            "inventory/group_vars/web/old.yml/main.yml": "ansible_host: 192.0.2.7\n",
            "inventory/group_vars/web.yml": "ansible_host: 192.0.2.8\n",
            "inventory/host_vars/db1.yml": "ansible_host: 192.0.2.2\n",
            "inventory/host_vars/db1.yaml": "ansible_host: 192.0.2.9\nansible_user: stale\n",
        }
    )
    listing = output_of("ansible-inventory", "-i", tmp_path / "inventory", "--list")
    run = run_hosts({"file": "inventory"}).expect(0)
    listed = {host["name"]: host for host in run.find("host")}
    assert connections(listed) == connections_by_ansible(json.loads(listing))
    assert "web.yml and other files are passed over" in run.stderr
    files({"inventory/old.ini": "[web]\ngone\n"})
    assert "old.ini is read, though Ansible" in run_hosts({"file": "inventory"}).expect(0).stderr


def test_a_source_that_fails_in_ansible_fails_the_inventory(files, run_hosts):
    files({"static": "[web]\nfe1\n", "cloud.yml": "plugin: no.such.cloud\n"})
    command = [require_program("ansible-inventory"), "-i", "static", "-i", "cloud.yml", "--list"]
    assert "cloud.yml" in run_hosts({"command": command}).expect(2).stderr


def test_the_warnings_of_a_command_are_shown(run_hosts):
    run = run_hosts({"command": ["sh", "-c", "echo fe1; echo one region is slow >&2"]}).expect(0)
    assert "one region is slow" in run.stderr


def test_the_plan_must_fit_the_inventory(files, run_hosts):
    files({"h.ini": "[web]\na zone=x\nb\n"})
    for keys, message in [
        ({"group": "wbe"}, "did you mean 'web'"),
        ({"cell_from": "zone"}, "h.ini:3: b has no"),
        ({"expect": 3}, "has 2 hosts"),
    ]:
        assert message in run_hosts({"file": "h.ini", **keys}).expect(2).stderr


def test_a_failed_command_gives_no_hosts(run_hosts):
    run = run_hosts({"command": ["sh", "-c", "echo fe1; echo cut short >&2; exit 1"]}).expect(2)
    assert "cut short" in run.stderr and not run.find("host")


def test_a_target_port_gives_way_to_the_plan(files, hosts):
    files({"t.json": '[{"targets": ["a:9100", "a:9101"]}]'})
    assert [h["labels"] for h in hosts({"file": "t.json"}).values()] == [
        {"port": "9100"},
        {"port": "9101"},
    ]
    assert hosts({"file": "t.json"}, vars={"port": 80})["a:9100"]["labels"] == {}


FLEET = {
    "list": [
        {"name": "a[1-2]", "cell": "a", "labels": {"rack": "1", "disk": "ssd"}},
        {"name": "b1", "cell": "b", "labels": {"rack": "2", "disk": "ssd"}},
        {"name": "b2", "cell": "b", "labels": {"rack": "2", "disk": "hdd"}},
    ]
}


def test_selection_flags_combine(hosts):
    assert list(hosts(FLEET, "--hosts", "a[1-2]", "--hosts=b1", "--exclude=a2")) == ["a1", "b1"]
    assert list(hosts(FLEET, "--cell", "b", "--label", "disk=ssd")) == ["b1"]
    labels = ["--label=rack=1", "--label=rack=2", "--label=disk=ssd"]
    assert list(hosts(FLEET, *labels)) == ["a1", "a2", "b1"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--hosts", ""],
        ["--hosts", ","],
        ["--hosts", "a[1-3]"],
        ["--exclude", "b3"],
        ["--cell", "c"],
        ["--label", "rack=3"],
        ["--cell", "a", "--hosts", "b1"],
        ["--started-before", "1h"],
    ],
)
def test_a_selection_that_misses_is_refused(run_hosts, flags):
    assert not run_hosts(FLEET, *flags).expect(2).find("host")


def test_started_before_takes_each_source_of_start_times(hosts, run_hosts, stand_in):
    routes = {}
    for name, age in (("old", 30 * 3600), ("new", 60)):
        started = time.time() - age
        routes[f"/{name}/status"] = {"boot": "f00d", "nanoseconds": int(started * 1e9)}
        routes[f"/{name}/metrics"] = f"process_start_time_seconds {started:e}\n"
    page = f"http://127.0.0.1:{stand_in(routes).port}/{{{{name}}}}"
    opaque = {"http": f"{page}/status", "json": "/boot"}
    timed = {**opaque, "json": "/nanoseconds"}
    fds = {"used": {"http": f"{page}/metrics", "metric": "process_open_fds"}, "limit": 10}
    fleet, flag = {"list": ["old", "new"]}, "--started-before=25h"
    assert list(hosts(fleet, flag, started=timed)) == ["old"]
    assert list(hosts(fleet, flag, identity=timed)) == ["old"]
    assert list(hosts(fleet, flag, identity=opaque, headroom={"fds": fds})) == ["old"]
    silent = run_hosts({"list": ["old", "gone"]}, flag, started=timed)
    assert "start time of gone is unknown" in silent.expect(2).stderr


def test_encrypted_variables_are_passed_over_with_a_warning(relight, write_plan, tmp_path):
    (tmp_path / "hosts").write_text("[web]\nfe1\n")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/web.yml").write_text("$ANSIBLE_VAULT;1.1;AES256\n6231\n")
    plan = plan_for([], hosts={"file": "hosts", "format": "Ansible-INI"}, vars={"port": 1})
    run = relight("hosts", write_plan(plan), "--json").expect(0)
    assert [host["name"] for host in run.events] == ["fe1"]
    assert "group_vars/web.yml is encrypted" in run.stderr


def test_a_kubeconfig_may_have_nulls_anchors_and_relative_paths(
    relight, write_plan, stand_in, tmp_path
):
    pods = {"items": [{"metadata": {"name": "web-0", "uid": "1"}}]}
    api = stand_in({"/api/v1/namespaces/default/pods": pods})
    (tmp_path / "kube").mkdir()
    (tmp_path / "kube/token").write_text("sesame\n")
    (tmp_path / "kube/config").write_text(
        "current-context: test\n"
        "preferences: &shared {cluster: test, user: test}\n"
        "contexts: [{name: test, context: {<<: *shared, namespace: null}}]\n"
        f"clusters: [{{name: test, cluster: {{server: '{api.url}'}}}}]\n"
        "users:\n"
        "- {name: test, user: {tokenFile: token, token: null, as: '', auth-provider: null}}\n"
    )
    source = {"kubernetes": {"selector": "app=web", "kubeconfig": "kube/config"}}
    plan = write_plan(plan_for([], hosts=source, vars={"port": api.port}))
    assert "web-0" in relight("hosts", plan).expect(0).stdout
    assert api.requests[0].headers["Authorization"] == "Bearer sesame"


def test_json_lines_may_have_comments_and_blank_lines(relight, write_plan, tmp_path):
    (tmp_path / "hosts").write_text('# edge\n{"name": "fe1"} \n\n# spare\n{"name": "fe2"}\n# end')
    plan = write_plan({**CALLS, "hosts": {"file": "hosts"}})
    listed = relight("hosts", plan, "--json").expect(0).events
    assert [host["name"] for host in listed] == ["fe1", "fe2"]
