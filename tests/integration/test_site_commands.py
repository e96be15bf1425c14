"""Every other command on a site, and the sites that are refused."""

import json

import jsonschema
import pytest
import yaml

from harness.programs import ROOT
from harness.sites import Shop

HEAD = "version: 1\nname: shop\nfleets:\n"


@pytest.fixture
def shop(stand_in, write_plan):
    return Shop(stand_in, write_plan)


BAD_SITES = {
    "cycle": (
        "- {plan: cache.yaml}\n- {plan: db.yaml, needs: edge}\n"
        "- {plan: web.yaml, needs: [cache, db]}\n- {plan: edge.yaml, needs: {web: 1}}\n",
        ["shop.yaml:6:", "db -> edge -> web -> db"],
    ),
    "itself": ("- {plan: db.yaml, needs: [db]}\n", ["shop.yaml:4:", "db -> db"]),
    "unknown need": (
        "- db.yaml\n- plan: web.yaml\n  needs:\n  - db\n  - bd\n",
        ["shop.yaml:8:", "no fleet named 'bd'", "db, web"],
    ),
    "amount": ("- db.yaml\n- {plan: web.yaml, needs: {db: most}}\n", ["shop.yaml:5:", "most"]),
    "nothing": ("- db.yaml\n- {plan: web.yaml, needs: {db: 0}}\n", ["shop.yaml:5:", "nothing"]),
    "one name": ("- db.yaml\n- ./db.yaml\n", ["shop.yaml:5:", "both named 'db'"]),
    "one process": ("- db.yaml\n- twin.yaml\n", ["shop.yaml:5:", "db1 of the fleet twin"]),
    "no file": ("- db.yaml\n- gone.yaml\n", ["shop.yaml:5:", "gone.yaml"]),
    "bad plan": ("- db.yaml\n- bad.yaml\n", ["shop.yaml:5:", "bad.yaml:3:", "hots"]),
    "a site": ("- shop.yaml\n", ["shop.yaml:4:", "is a site"]),
    "empty": ("  []\n", ["shop.yaml:3:", "fleets is empty"]),
    "hosts too": ("- db.yaml\nhosts: {list: [a]}\n", ["shop.yaml:5:", "hosts or fleets"]),
    "syntax": ("- {plan: db.yaml\n", ["shop.yaml:"]),
}


@pytest.mark.parametrize("fleets, words", BAD_SITES.values(), ids=BAD_SITES)
def test_a_bad_site_is_refused_with_nothing_locked(relight, shop, write_plan, fleets, words):
    write_plan(shop.db.plan(name="twin"), "twin.yaml")
    write_plan("version: 1\nname: bad\nhots: 1\n", "bad.yaml")
    write_plan(HEAD + fleets, "shop.yaml")
    for command in (["check"], ["recover", "--yes"]):
        refusal = relight(*command, "shop.yaml").expect(2).stderr
        assert all(part in refusal for part in words), refusal
    assert not relight.state_dir.exists() and not shop.order


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--fleet", "wbe"], "no fleet named 'wbe'"),
        (["--exclude", "web[2-3]"], "host named 'web3'"),
        (["--waive", "wrok"], "none of the fleets has 'wrok'"),
        (["--expect-run", "0123"], "not the run"),
    ],
)
def test_flags_that_fit_no_fleet_are_refused(relight, shop, flags, words):
    assert words in relight("restart", shop.plan, "--yes", *flags).expect(2).stderr
    assert not shop.order


def test_a_site_fits_the_schema_and_only_a_site_takes_fleet(relight, shop, write_plan):
    schema = json.loads((ROOT / "plans/plan.schema.json").read_text())
    site = yaml.safe_load(HEAD + "- db.yaml\n- {plan: web.yaml, needs: {db: 50%}}\n")
    jsonschema.validate(site, schema)
    assert not jsonschema.Draft7Validator(schema).is_valid({**site, "pace": {}})
    assert "is for a site" in relight("hosts", "db.yaml", "--fleet", "db").expect(2).stderr


def test_the_commands_that_look_go_through_each_fleet(relight, shop):
    listed = relight("hosts", shop.plan, "--json", "--hosts", "db1,web[1-2]").expect(0).events
    assert [(it["fleet"], it["name"]) for it in listed] == [
        ("db", "db1"),
        ("web", "web1"),
        ("web", "web2"),
    ]
    assert "fleet=edge" in relight("hosts", shop.plan, "--fleet", "edge").expect(0).stdout
    checked = relight("check", shop.plan, "--live", "--json").expect(0).find("check")
    assert [it["fleet"] for it in checked] == ["db", "cache", "web", "edge"]
    shop.db.stopped.add("db1")
    shop.web.stopped.add("web1")
    assert "It needs db, which is in trouble" in relight("diagnose", shop.plan).expect(1).stdout


def test_the_dry_run_gives_the_critical_path_and_judges_the_objective(relight, shop):
    shop.write_fleet("db", model={"warmup": "2m"})
    plan = shop.write_site(objective={"recover_within": "1d"})
    outage = ("recover", plan, "--dry-run", "--assume-down", "all")
    (forecast,) = relight(*outage, "--json").expect(0).find("forecast")
    assert forecast["critical_path"] == ["db", "web", "edge"] and forecast["within_objective"]
    own = forecast["fleets"]
    along = sum(own[name]["seconds"]["p50"] for name in forecast["critical_path"])
    assert forecast["seconds"]["p50"] == pytest.approx(along) and own["cache"]["starts_at"] == 0
    missed = relight(*outage, "--set", "objective.recover_within=2m").expect(1).stdout
    assert "MISSES" in missed and "db -> web -> edge" in missed
    assert forecast["is_guess"] and "no run is on record for" in missed
    assert not shop.order and not relight.state_dir.exists()


def test_the_dry_run_binds_the_run_and_sees_a_need_that_is_down(relight, shop):
    flags = ("restart", shop.plan, "--fleet", "edge")
    (forecast,) = relight(*flags, "--dry-run", "--json").expect(0).find("forecast")
    relight(*flags, "--fleet", "web", "--yes", "--expect-run", forecast["run_digest"]).expect(2)
    relight(*flags, "--yes", "--expect-run", forecast["run_digest"]).expect(0)
    shop.web.stopped.update(shop.web.names)
    assert "edge would be left untouched" in relight(*flags, "--dry-run").expect(3).stdout


def test_the_report_is_one_timeline_with_a_chart(relight, shop, tmp_path):
    shop.stop_all()
    run = shop.db.start_held(relight, "recover", shop.plan, "--reason", "<b>", name="db1")
    watchers = [
        relight.start("status", shop.plan, "--watch"),
        relight.start("report", shop.plan, "--watch", "live.html"),
    ]
    for watcher in watchers:
        watcher.wait_until(lambda: watcher.stdout, "it has begun")
    shop.db.release("db1")
    run.expect(0)
    assert "edge: edge2 done" in watchers[0].expect(0).stdout and watchers[1].expect(0)
    timeline = relight("report", shop.plan, "--json").expect(0).events[-1]["timeline"]
    assert [it["time"] for it in timeline] == sorted(it["time"] for it in timeline)
    assert {it.get("fleet") for it in timeline} == {None, *shop.fleets}
    page = (tmp_path / "live.html").read_text()
    assert page.count("<rect") == len(shop.fleets) and "<b>" not in page
    assert "| edge |" in relight("report", shop.plan).expect(0).stdout
    assert "4 of 4 fleets done" in relight("runs", shop.plan).expect(0).stdout
    assert relight("runs", shop.plan, "--fleet", "db", "--json").events[0]["plan"] == "db"
    shop.plan.write_text(shop.plan.read_text() + "  - {")
    assert "edge: done" in relight("status", shop.plan, "--brief").expect(0).stdout
