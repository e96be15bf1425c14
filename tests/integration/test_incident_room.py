"""A run as others follow it: on a page that is kept current, and from another machine."""

import re
from contextlib import closing

import pytest

from harness import journals


def marks(page):
    """What the map says of each host."""
    return dict(re.findall(r'<i class="\w+" title="(\w+): ([^"]*)"', page.read_text()))


@pytest.fixture
def page(tmp_path):
    return tmp_path / "room.html"


@pytest.fixture
def store(etcd):
    return etcd()


@pytest.fixture
def leased_plan(hosts, store, write_plan):
    return write_plan(hosts.plan(lock={"etcd": {"endpoints": store.endpoints}, "ttl": "1m"}))


@pytest.fixture
def elsewhere(relight, tmp_path):
    """Starts a command as on another machine."""
    return lambda *words: relight.start(*words, "--state-dir", tmp_path / "elsewhere")


def wait_for_marks(watch, page, **wanted):
    watch.wait_until(lambda: page.exists() and wanted.items() <= marks(page).items(), f"{wanted}")


def test_the_page_follows_a_run_to_its_end(relight, hosts, plan, page):
    hosts.hold("h3")
    run = hosts.start_held(relight, "restart", plan, "--exclude", "h4")
    watch = relight.start("report", "--watch", page, plan)
    wait_for_marks(watch, page, h1="done", h2="restarting", h3="untouched", h4="not selected")
    text = page.read_text()
    assert all(part in text for part in ('"refresh"', "1 of 3", "Waiting: ", "left", "errors"))
    with page.open() as opened:
        hosts.release("h2")
        wait_for_marks(watch, page, h2="done", h3="restarting")
        assert "h2: restarting" in opened.read(), "a reader keeps the whole page that it opened"
    hosts.release("h3")
    run.expect(0)
    watch.expect(0)
    assert "Done in" in page.read_text() and '"refresh"' not in page.read_text()


def test_the_page_says_that_a_run_has_crashed_and_waits_for_more(relight, hosts, plan, page):
    run = hosts.start_held(relight, "restart", plan)
    watch = relight.start("report", plan, "--watch", page)
    wait_for_marks(watch, page, h2="restarting")
    run.kill()
    assert "crashed" in watch.expect(0).stdout
    assert "(crashed)" in page.read_text() and '"refresh"' in page.read_text()
    assert "Waiting: " not in page.read_text()


def test_a_large_map_stays_small_and_shows_its_one_failure(relight, write_plan, page):
    with closing(journals.Journal(relight.state_dir, 5000, cells=2)) as run:
        run.move(4321, "pending", "failed", reason='"><b>no answer')
        run.add("run_ended", outcome="failed")
    relight("report", write_plan(journals.plan(5000)), "--watch", page).expect(0)
    assert len(marks(page)) == 1000
    assert marks(page)["fe004321"] == "failed: &quot;&gt;&lt;b&gt;no answer"


def test_watch_overwrites_only_a_report(relight, plan, page):
    relight("restart", plan, "--yes").expect(0)
    before = plan.read_text()
    assert "not a report" in relight("report", plan, "--watch", plan).expect(2).stderr
    assert plan.read_text() == before
    assert "needs a value" in relight("report", plan, "--watch").expect(2).stderr
    assert "only HTML" in relight("report", plan, "--watch", page, "--json").expect(2).stderr
    assert "cannot write" in relight("report", plan, "--watch", page / "a").expect(2).stderr
    for _ in range(2):
        relight("report", plan, "--watch", page).expect(0)


def test_another_machine_follows_a_run_through_etcd(
    relight, hosts, leased_plan, elsewhere, page, tmp_path
):
    assert elsewhere("status", leased_plan, "--json").expect(0).find("status", state="none")
    run = hosts.start_held(relight, "restart", leased_plan, "--operator", "ops")
    (status,) = elsewhere("status", leased_plan, "--json").expect(0).find("status")
    assert (status["state"], status["done"]) == ("running", ["h1"])
    assert "ops" in status["lock_holder"]
    watch = elsewhere("report", leased_plan, "--watch", page)
    lines = elsewhere("status", leased_plan, "--watch", "--json")
    wait_for_marks(watch, page, h2="restarting")
    lines.wait_for("status")
    hosts.release("h2")
    assert lines.expect(0).summary["done"] == run.expect(0).summary["done"] == hosts.names
    watch.expect(0)
    assert set(marks(page).values()) == {"done"}
    report = elsewhere("report", leased_plan).expect(0).stdout
    assert report == relight("report", leased_plan).expect(0).stdout
    assert elsewhere("runs", leased_plan, "--json").expect(0).find("run", state="done")
    assert not (tmp_path / "elsewhere").exists()


def test_a_crash_is_not_hidden_by_a_lease(relight, hosts, leased_plan, elsewhere):
    hosts.start_held(relight, "restart", leased_plan).kill()
    assert relight("status", leased_plan, "--json").expect(0).find("status", state="crashed")
    deploy = relight.start("lock", leased_plan, "--", "sh", "-c", "echo held; sleep 600")
    deploy.wait_until(lambda: deploy.stdout, "it has the lease")
    assert elsewhere("status", leased_plan, "--json").expect(0).find("status", state="crashed")


def test_without_etcd_a_watch_waits_and_status_tells_what_is_here(
    relight, hosts, store, leased_plan, elsewhere, page
):
    run = hosts.start_held(relight, "restart", leased_plan)
    watch = elsewhere("report", leased_plan, "--watch", page)
    wait_for_marks(watch, page, h2="restarting")
    store.close()
    watch.wait_until(lambda: "no news of the run" in watch.stderr, "it warns")
    run.kill()
    status = relight("status", leased_plan, "--json").expect(0)
    assert status.find("status", state="crashed") and "not shown" in status.stderr
    assert relight("status", leased_plan, "--offline").expect(0).stderr == ""
