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
