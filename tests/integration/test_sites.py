"""A site's run: its order, its locks, and how it pauses, aborts and resumes as one."""

import json
import signal

import pytest

from harness.sites import Shop, states

ALL_DONE = dict.fromkeys(Shop.NEEDS, "done")


@pytest.fixture
def shop(stand_in, write_plan):
    return Shop(stand_in, write_plan)


def status(relight, plan, *flags):
    return relight("status", plan, "--json", *flags).expect(0).events[-1]


def kill(run):
    run.send_signal(signal.SIGKILL)
    run.wait()


def crash_in_db(relight, shop, *flags):
    """Once cache has ended, or the kill could fall between a call's intent and the call."""
    run = shop.db.start_held(relight, "restart", shop.plan, *flags, name="db1")
    run.wait_for("fleet_ended", fleet="cache", outcome="done")
    kill(run)
    shop.db.release("db1")


def test_a_recovery_brings_needs_back_first_and_the_others_side_by_side(relight, shop):
    shop.stop_all()
    run = shop.db.start_held(relight, "recover", shop.plan, name="db1")
    run.wait_for("fleet_ended", fleet="cache", outcome="done")
    now = status(relight, shop.plan)
    assert states(now) == {"db": "running", "cache": "done", "web": "waiting", "edge": "waiting"}
    assert now["fleets"]["web"]["waiting"] == "db to come back"
    shop.db.release("db1")
    assert states(run.expect(0).summary) == ALL_DONE
    assert run.summary["fleets"]["web"]["done"] == shop.web.names
    assert shop.each_restarted_once() and shop.came_in_order()
    assert status(relight, "web.yaml")["run"] == run.summary["fleets"]["web"]["run"]


def test_an_amount_lets_a_dependent_begin_before_its_need_has_ended(relight, shop):
    shop.stop_all()
    plan = shop.write_site({"edge": {"web": "50%"}})
    run = shop.web.start_held(relight, "recover", plan, name="web2")
    run.wait_for("fleet_ended", fleet="edge", outcome="done")
    shop.web.release("web2")
    run.expect(0)


def test_in_a_restart_an_amount_does_not_let_two_be_disturbed(relight, shop):
    plan = shop.write_site({"web": {"db": 1, "cache": 1}, "edge": {"web": 1}})
    relight("restart", plan, "--yes").expect(0)
    assert shop.each_restarted_once() and shop.came_in_order()


def test_a_halt_leaves_dependents_untouched_and_the_rest_go_on(relight, shop):
    shop.db.refusing.add("db1")
    summary = relight("restart", shop.plan, "--yes", "--json").expect(3).summary
    assert states(summary) == dict(db="halted", cache="done", web="untouched", edge="untouched")
    assert summary["fleets"]["web"]["untouched"] == shop.web.names and not shop.web.restarts
    assert "is unfinished" in relight("restart", shop.plan, "--yes").expect(5).stderr
    shop.db.refusing.clear()
    relight("resume", shop.plan, "--retry-failed").expect(0)
    assert shop.each_restarted_once()


def test_while_a_need_is_down_again_its_dependents_start_nothing(relight, shop):
    run = shop.web.start_held(relight, "restart", shop.plan, name="web1")
    shop.db.stopped.update(shop.db.names)
    run.wait_for("waiting", fleet="web", on="site")
    shop.web.release("web1")
    run.wait_for("transition", host="web1", to="done")
    assert "db to serve: 0 of its 2 hosts" in relight("status", shop.plan).stdout
    assert not shop.web.restarts["web2"]
    shop.db.stopped.clear()
    run.expect(0)
    assert shop.each_restarted_once()


def test_fleet_reads_its_needs_and_never_changes_them(relight, shop):
    shop.stop_all()
    shop.cache.stopped.clear()
    web = ("recover", shop.plan, "--fleet", "web", "--yes", "--json")
    gave_up = relight(*web, "--set", "pace.stall=1s").expect(3).summary
    assert "in vain for" in gave_up["fleets"]["web"]["reason"] and not shop.order
    run = relight.start(*web, "--if-unfinished", "abort")
    run.wait_until(lambda: len(run.find("site_started")) == 1, "the new run starts")
    relight("lock", "db.yaml", "--", "true").expect(0)
    shop.db.stopped.clear()
    assert states(run.expect(0).summary) == {"web": "done"}
    assert shop.order == shop.web.names


def test_it_holds_every_lock_or_none(relight, shop, tmp_path):
    inner = [relight.path, "restart", shop.plan, "--yes"]
    busy = relight("lock", "edge.yaml", "--", "env", "-u", "RELIGHT_LOCK", *inner).expect(4)
    assert "edge" in busy.stderr and not shop.order
    assert not list(relight.state_dir.glob("*.runs/*"))
    run = shop.db.start_held(relight, "restart", shop.plan, name="db1")
    relight("restart", "edge.yaml", "--yes").expect(4)
    relight("lock", "cache.yaml", "--", "true").expect(4)
    shop.db.release("db1")
    run.expect(0)
    relight("lock", shop.plan, "--", "env", "-u", "RELIGHT_LOCK", *inner[:2], "web.yaml").expect(4)


def test_a_pause_holds_every_fleet_and_acts_reach_those_to_come(relight, shop):
    shop.cache.hold("cache1")
    run = shop.db.start_held(relight, "restart", shop.plan, name="db2")
    shop.cache.wait_for_restart("cache1")
    relight("pause", shop.plan).expect(0)
    assert "(edge)" in relight("skip", shop.plan, "--hosts", "edge1").expect(0).stdout
    relight("tune", shop.plan, "--fleet", "web", "pace.batch=1").expect(0)
    relight("tune", shop.plan, "pace.botch=1").expect(2)
    relight("skip", shop.plan, "--hosts", "edge[2-3]").expect(2)
    shop.db.release("db2")
    shop.cache.release("cache1")
    run.wait_for("transition", host="cache1", to="done")
    assert status(relight, shop.plan)["state"] == "paused" and not shop.cache.restarts["cache2"]
    relight("resume", shop.plan).expect(0)
    assert run.expect(0).summary["skipped"] == ["edge1"] and list(shop.edge.restarts) == ["edge2"]
    assert run.find("act", fleet="web", act="tune", run=run.summary["fleets"]["web"]["run"])


@pytest.mark.parametrize("is_alive", [True, False])
def test_an_abort_closes_every_fleet(relight, shop, is_alive):
    shop.cache.refusing.add("cache1")
    run = shop.db.start_held(relight, "restart", shop.plan, name="db1")
    run.wait_for("fleet_ended", fleet="cache", outcome="halted")
    if not is_alive:
        kill(run)
    abort = relight.start("abort", shop.plan)
    if is_alive:
        run.wait_for("act", act="abort", fleet="db")
    shop.db.release("db1")
    abort.expect(0)
    assert not is_alive or run.expect(6)
    closed = status(relight, shop.plan)
    assert closed["state"] == "aborted" and shop.db.restarts == {"db1": 1} and not shop.web.restarts
    assert {status(relight, f"{name}.yaml")["state"] for name in ("db", "cache")} == {"aborted"}


def test_an_interruption_finishes_the_hosts_in_flight_and_begins_no_fleet(relight, shop):
    run = shop.db.start_held(relight, "restart", shop.plan, "--exclude", "edge2", name="db2")
    run.send_signal(signal.SIGINT)
    run.wait_for("act", act="interrupt", fleet="db")
    shop.db.release("db2")
    run.expect(130)
    assert not shop.web.restarts
    relight("note", shop.plan, "over to the day shift").expect(0)
    relight("restart", shop.plan, "--yes", "--if-unfinished", "resume").expect(0)
    assert shop.web.each_restarted_once() and list(shop.edge.restarts) == ["edge1"]


def test_it_resumes_after_a_kill_at_each_of_its_steps(relight, shop):
    shop.stop_all()
    run = relight.start("recover", shop.plan, "--yes", "--json")
    run.wait_for("site_started")
    for fleet in ("cache", "web", "edge"):
        for event in ("fleet_started", "fleet_ended"):

            def has_come():
                (log,) = relight.state_dir.glob("shop.runs/*.jsonl")
                records = map(json.loads, log.read_text().split("\n")[:-1])
                return any((it["event"], it.get("fleet")) == (event, fleet) for it in records)

            if (fleet, event) != ("edge", "fleet_ended") and run.returncode is None:
                run.wait_until(has_come, f"{event} of {fleet}")
                kill(run)
                run = relight.start("resume", shop.plan, "--set", "restart.timeout=2s")
    run.wait()
    assert states(status(relight, shop.plan)) == ALL_DONE
    assert shop.each_restarted_once() and shop.came_in_order()
    assert all(len(list(relight.state_dir.glob(f"{it}.runs/*.jsonl"))) == 1 for it in shop.fleets)


def test_a_resume_reads_the_needs_and_not_their_journals(relight, shop):
    shop.stop_all()
    kill(shop.web.start_held(relight, "recover", shop.plan, name="web1"))
    shop.web.release("web1")
    shop.db.stopped.update(shop.db.names)
    assert states(status(relight, shop.plan))["web"] == "crashed"
    run = relight.start("resume", shop.plan, "--json")
    run.wait_for("waiting", fleet="web", on="site")
    run.wait_for("transition", host="web1", to="done")
    assert not shop.web.restarts["web2"]
    shop.db.stopped.clear()
    run.expect(0)


def test_a_changed_plan_of_a_fleet_to_come_must_be_agreed_to(relight, shop):
    crash_in_db(relight, shop)
    shop.write_fleet("edge", pace={"soak": "60ms"})
    refusal = relight("resume", shop.plan).expect(2).stderr
    relight("resume", shop.plan, "--expect-plan", refusal.split()[-1]).expect(0)


def test_a_secret_that_was_set_is_not_journaled_and_is_asked_for_again(relight, shop):
    secret = ("--set", "vars.api_token=Zq7hunter")
    crash_in_db(relight, shop, *secret)
    journals = [path.read_text() for path in relight.state_dir.glob("*.runs/*.jsonl")]
    assert len(journals) > 1 and "Zq7hunter" not in "".join(journals)
    assert "given with --set" in relight("resume", shop.plan).expect(2).stderr
    relight("resume", shop.plan, *secret).expect(0)


def test_an_inventory_that_lives_in_a_need_is_read_once_that_is_back(relight, shop):
    shop.stop_all()
    listing = f"curl -sf '{shop.db.server.url}/work?host=db1' >/dev/null && echo web1 && echo web2"
    shop.write_fleet("web", hosts={"command": ["sh", "-c", listing]})
    assert "takes no time" in relight("recover", shop.plan, "--dry-run").expect(0).stdout
    relight("recover", shop.plan, "--yes").expect(0)
    assert shop.each_restarted_once()


def test_fleets_that_suspend_one_thing_take_turns_and_leave_it_on(relight, shop, tmp_path):
    (tmp_path / "scaler").write_text("on\n")
    write = ["sh", "-c", 'echo "$0" >scaler']
    entry = {
        "name": "scaler",
        "read": {"command": ["cat", "scaler"]},
        "set": {"command": [*write, "off"]},
        "restore": {"command": [*write, "{{value}}"]},
    }
    for name in ("db", "cache"):
        shop.write_fleet(name, suspend=[entry])
    run = relight("restart", shop.plan, "--yes", "--json").expect(0)
    assert {it["value"] for it in run.find("suspension")} == {"on"}
    assert (tmp_path / "scaler").read_text() == "on\n"


def test_fleets_that_name_one_pressure_keep_to_its_lowest_limit(relight, shop):
    load = {"value": 95}
    shop.db.server.routes["/load"] = load
    reading = {"name": "disk", "http": f"{shop.db.server.url}/load", "json": "/value"}
    shop.write_fleet("db", pressure=[{**reading, "limit": 100}])
    shop.write_fleet("cache", pressure=[{**reading, "limit": 1000}])
    run = relight.start("restart", shop.plan, "--yes", "--json")
    assert "its limit is 100" in run.wait_for("waiting", fleet="cache", on="strain")["reason"]
    assert not shop.order
    load["value"] = 10
    run.expect(0)
