"""The schema and the reference, the example plans, `init`, and where state lives."""

import json

import jsonschema
import pytest
import yaml

from harness.gated_fleet import GatedFleet
from harness.programs import ROOT

SCHEMA = ROOT / "plans" / "plan.schema.json"
EXAMPLES = sorted((ROOT / "plans").glob("*.yaml"))


def schema_errors(plan):
    schema = json.loads(SCHEMA.read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return [error.message for error in jsonschema.Draft7Validator(schema).iter_errors(plan)]


@pytest.mark.parametrize("form, path", [("json", SCHEMA), ("md", ROOT / "docs/reference/plan.md")])
def test_generated_files_match_the_key_tables(relight, form, path):
    is_current = relight("schema", "--format", form).expect(0).stdout == path.read_text()
    assert is_current, f"{path.name} is out of date: run `make generated`"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_examples_fit_the_schema(path):
    assert schema_errors(yaml.safe_load(path.read_text())) == []


@pytest.mark.parametrize("change", [{"pace": {"bacth": 1}}, {"pace": {"soak": 5}}, {"pase": {}}])
def test_the_schema_refuses_what_the_loader_does(relight, write_plan, change):
    plan = {**yaml.safe_load((ROOT / "plans" / "ansible-inventory.yaml").read_text()), **change}
    plan["hosts"] = {"list": "a"}
    assert schema_errors(plan)
    assert next(iter(change)) in relight("hosts", write_plan(plan)).expect(2).stderr


def test_the_inventory_example_lists_its_cells(relight):
    hosts = relight("hosts", ROOT / "plans" / "ansible-inventory.yaml", "--json").expect(0).events
    assert [host["cell"] for host in hosts] == ["edge_east"] * 12 + ["edge_west"] * 12
    assert [host["labels"]["http_port"] for host in hosts] == ["8080"] * 23 + ["8081"]


@pytest.mark.parametrize(
    "example, cells",
    [
        ("file-sd", ["east", "east", "west", "west"]),
        ("csv", ["r1", "r1", "r2", "r2"]),
        ("host-list", ["default"] * 4),
        ("inventory-command", ["default"] * 4),
    ],
)
def test_each_kind_of_inventory_has_an_example_that_works(relight, example, cells):
    hosts = relight("hosts", ROOT / "plans" / f"{example}.yaml", "--json").expect(0).events
    assert [host["cell"] for host in hosts] == cells


def names(relight, plan):
    return [host["name"] for host in relight("hosts", plan, "--json").expect(0).events]


def test_example_hosts_are_not_blamed_on_the_probe(relight, write_plan):
    plan = {"version": 1, "name": "edge", "hosts": {"list": "fe[1-2].invalid"}, "identity": "none"}
    plan |= {"restart": {"command": ["true"]}, "probes": [{"command": ["false"]}]}
    assert (
        "in place of the examples" in relight("check", write_plan(plan), "--live").expect(2).stdout
    )


def test_init_names_the_key_on_each_line_to_fill_in(relight):
    assert " port: the port that the service" in relight("init").expect(0).stdout


def test_init_writes_a_plan_that_loads_and_never_overwrites(relight, tmp_path):
    told = relight("init", "--hosts", "fe[1-2]", "--json").expect(0).find("init")[0]
    text = (tmp_path / "plan.yaml").read_text()
    marked = [number for number, line in enumerate(text.split("\n"), 1) if "FILL IN" in line]
    assert marked and [guess["line"] for guess in told["fill_in"]] == marked
    assert names(relight, "plan.yaml") == ["fe1", "fe2"]
    assert schema_errors(yaml.safe_load(text)) == []
    assert "never overwrites" in relight("init", "--hosts", "other").expect(2).stderr
    assert (tmp_path / "plan.yaml").read_text() == text


@pytest.mark.parametrize(
    "command", ["check", "restart --dry-run", "restart --yes", "recover --yes"]
)
def test_nothing_runs_while_a_var_is_left_to_fill_in(relight, stand_in, write_plan, command):
    hosts = GatedFleet(stand_in)
    hosts.stopped.add("h1")
    verb, *flags = command.split()
    path = write_plan(hosts.plan(vars={"unit": "FILL-IN.service"}))
    refused = relight(verb, path, *flags).expect(2)
    assert "vars.unit is still FILL-IN" in refused.stdout + refused.stderr and not hosts.restarts
    relight(verb, path, *flags, "--set=vars.unit=shop").expect(0)


def test_init_finds_the_inventory_from_another_folder(relight, tmp_path):
    (tmp_path / 'our "hosts"').write_text("[web]\na\n[db]\nb\n")
    (tmp_path / "plans").mkdir()
    flags = ["plans/web.yaml", "--inventory", 'our "hosts"', "--group"]
    relight("init", *flags, "wbe").expect(2)
    assert not (tmp_path / "plans" / "web.yaml").exists()
    relight("init", *flags, "web").expect(0)
    assert names(relight, "plans/web.yaml") == ["a"]


def test_init_takes_the_hosts_from_haproxy(relight, haproxy):
    balancer = haproxy("backend web\n  server a 127.0.0.1:1\n  server b 127.0.0.2:1\n")
    assert "2 hosts" in relight("init", "--haproxy", balancer.socket).expect(0).stdout
    assert names(relight, "plan.yaml") == ["a", "b"]


def test_init_keeps_a_plan_whose_cluster_is_out_of_reach(relight, tmp_path):
    nowhere = {"KUBECONFIG": tmp_path / "absent", "KUBERNETES_SERVICE_HOST": None}
    run = relight("init", "--kubernetes", "app=web", "--namespace", "edge", env=nowhere)
    assert "cannot be listed yet" in run.expect(0).stderr
    plan = yaml.safe_load((tmp_path / "plan.yaml").read_text())
    assert plan["hosts"] == {"kubernetes": {"selector": "app=web", "namespace": "edge"}}
    assert schema_errors(plan) == []


def test_the_state_folder_is_the_flag_then_the_variable_then_the_plan(relight, write_plan):
    calls = {"restart": {"command": "true"}, "identity": "none", "probes": {"command": "true"}}
    plan = write_plan({"hosts": {"list": "a"}, "state_dir": "planned", **calls})
    for flags, variable, expected in [
        (["--state-dir", "flagged"], "exported", {"flagged"}),
        ([], "exported", {"flagged", "exported"}),
        ([], None, {"flagged", "exported", "planned"}),
    ]:
        relight("lock", plan, *flags, "--", "true", env={"RELIGHT_STATE_DIR": variable}).expect(0)
        assert {lock.parent.name for lock in plan.parent.glob("*/test.lock")} == expected


def test_a_schema_that_could_not_be_written_is_no_success(relight):
    with open("/dev/full", "w") as full_disk:
        assert "output was lost" in relight("schema", stdout=full_disk).expect(1).stderr
