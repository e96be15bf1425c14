"""`init --for`, and what all recipes have in common."""

import json

import jsonschema
import pytest
import yaml

from harness.programs import ROOT

RECIPES = {path.stem: path.read_text() for path in sorted(ROOT.glob("plans/recipes/*.yaml"))}


def test_the_list_names_every_recipe_and_what_it_has_met(relight):
    listed = relight("init", "--for", "list", "--json").expect(0).events
    assert [recipe["name"] for recipe in listed] == list(RECIPES)
    shown = relight("init", "--for", "list").expect(0).stdout
    for recipe in listed:
        heading = f"# {recipe['summary']}\n# Tested against {recipe['tested_against']}\n"
        assert RECIPES[recipe["name"]].startswith(heading)
        assert recipe["tested_against"] in shown


def test_each_recipe_is_written_whole_fits_the_schema_and_has_a_test(relight, tmp_path):
    schema = json.loads((ROOT / "plans/plan.schema.json").read_text())
    for name, text in RECIPES.items():
        relight("init", f"{name}.yaml", "--for", name).expect(0)
        written = yaml.safe_load((tmp_path / f"{name}.yaml").read_text())
        assert written == yaml.safe_load(text)
        jsonschema.validate(written, schema)
        relight("runs", f"{name}.yaml").expect(0)
        assert (ROOT / f"tests/integration/test_recipe_{name.replace('-', '_')}.py").exists()


@pytest.mark.parametrize("name", ["", "../practice", "kafka"])
def test_an_unknown_recipe_writes_nothing(relight, tmp_path, name):
    assert "--for" in relight("init", "--for", name).expect(2).stderr
    assert not (tmp_path / "plan.yaml").exists()


def test_a_near_miss_is_named(relight):
    assert "did you mean zookeeper?" in relight("init", "--for", "zookeper").expect(2).stderr


def test_a_recipe_takes_its_hosts_from_an_inventory_and_its_name_from_the_file(relight, tmp_path):
    (tmp_path / "hosts.ini").write_text("[web]\na\n[store]\nb\nc\nd\n")
    flags = ["--for", "etcd", "--inventory", "hosts.ini", "--group", "store"]
    assert "3 hosts" in relight("init", "meta.yaml", *flags).expect(0).stdout
    relight("init", *flags).expect(0)
    plans = [yaml.safe_load((tmp_path / name).read_text()) for name in ("meta.yaml", "plan.yaml")]
    assert [plan["name"] for plan in plans] == ["meta", "etcd"]


def test_a_recipe_behind_haproxy_takes_its_socket_and_its_backend(relight, tmp_path):
    flags = ["--hosts", "pg[1-3]", "--haproxy", "admin.sock", "--backend", "writers", "--json"]
    assert relight("init", "--for", "patroni", *flags).expect(0).find("init", fill_in=[])
    plan = yaml.safe_load((tmp_path / "plan.yaml").read_text())
    assert plan["balancer"] == {"haproxy": {"sockets": ["admin.sock"], "backends": ["writers"]}}


@pytest.mark.parametrize(
    "flags", [["--kubernetes", "app=etcd"], ["--haproxy", "admin.sock"], ["--hosts", "a[1-"]]
)
def test_a_flag_that_a_recipe_cannot_use_writes_nothing(relight, tmp_path, flags):
    relight("init", "--for", "etcd", *flags).expect(2)
    assert not (tmp_path / "plan.yaml").exists()
