"""status, runs and report, on journals of runs that are over or have lost their controller."""

import json
import re
from contextlib import closing
from html.parser import HTMLParser

import pytest

from harness import journals
from harness.programs import require_program

HOSTILE = "<script>document.title='ran'</script> <img src=x> [a](b) | \x1b[2J\u202e\nnext"


@pytest.fixture
def plan(write_plan):
    return write_plan(journals.plan(24))


@pytest.fixture
def journal(relight):
    return lambda hosts=24, **more: closing(journals.Journal(relight.state_dir, hosts, **more))


@pytest.fixture
def halted(journal):
    with journal(reason=HOSTILE) as run:
        run.restart(20)
        run.add("act", act="note", who=HOSTILE, subject=HOSTILE)
        run.add_host("absence", 20, by="held")
        run.move(20, "pending", "failed", reason=HOSTILE)
        run.add("run_ended", outcome="halted", reason="one host failed")
    return run


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_a_plan_that_never_ran_has_a_status_but_no_report(relight, plan):
    assert relight("status", plan, "--json").expect(0).events[0]["state"] == "none"
    assert relight("runs", plan, "--json").expect(0).events == []
    assert "no runs" in relight("report", plan).expect(2).stderr
    assert not relight.state_dir.exists()


def test_status_of_a_halt_names_what_is_out_and_what_to_type(relight, plan, halted):
    text = relight("status", plan, "--set", "vars.token=s3cr3t").expect(0).stdout
    assert "s3cr3t" not in text
    assert "one host failed" in text
    assert "held by relight (1): fe000020" in text
    assert f"relight resume {plan} --retry-failed" in text
    (status,) = relight("status", plan, "--json").expect(0).events
    assert status["state"] == "halted"
    assert [len(status[name]) for name in ("done", "failed", "untouched")] == [20, 1, 3]
    assert relight("status", plan, "--brief").expect(0).stdout.count("\n") == 1


def test_a_run_with_no_end_and_no_controller_has_crashed(relight, plan, journal):
    with journal() as run:
        run.restart(2)
        run.move(2, "pending", "draining")
    (status,) = relight("status", plan, "--json", "--watch").expect(0).events
    assert (status["state"], status["in_flight"]) == ("crashed", ["fe000002"])


def test_runs_lists_newest_first_and_goes_past_a_damaged_journal(relight, plan, halted, journal):
    with journal(run_id="20201126-000000-000") as run:
        run.add("transition", host="stranger")
        run.add("run_ended", outcome="halted")
    listed = relight("runs", plan, "--json").expect(0).events
    assert [line["state"] for line in listed] == ["damaged", "halted"]
    assert f"{run.path}:28:" in relight("status", plan).expect(2).stderr
    assert "Halted" in relight("report", plan, "--run", "20201125").expect(0).stdout
    assert "more than one" in relight("report", plan, "--run", "2020").expect(2).stderr
    assert "no run" in relight("report", plan, "--run", "../x").expect(2).stderr


def test_a_closed_run_with_a_damaged_line_is_shown_and_says_how_to_end_the_warning(
    relight, plan, journal, tmp_path
):
    with journal() as run:
        run.add("transition", host="stranger")
        run.add("run_ended", outcome="done")
    status = relight("status", plan, "--json").expect(0)
    assert status.events[0]["state"] == "done" and "1 damaged line" in status.stderr
    dry_run = ["restart", plan, "--dry-run", "--offline"]
    warning = relight(*dry_run).expect(0).stderr
    assert f"{run.path}:28:" in warning and "move the file" in warning
    run.path.rename(tmp_path / "aside")
    assert relight(*dry_run).expect(0).stderr == ""


@pytest.mark.parametrize("command", ["status", "status --brief", "status --json", "runs", "report"])
def test_hostile_text_cannot_drive_a_terminal(relight, plan, halted, command):
    name, *flags = command.split()
    text = relight(name, plan, *flags).expect(0).stdout
    assert text and "\x1b" not in text and "\u202e" not in text and "\nnext" not in text


def test_hostile_text_is_not_markdown(relight, plan, halted):
    text = relight("report", plan).expect(0).stdout
    assert "&lt;script&gt;" in text and r"\[a\](b) \|" in text
    assert "<" not in text


def test_the_page_shows_its_charts_in_a_browser_and_runs_nothing(
    relight, plan, halted, processes, tmp_path
):
    path = tmp_path / "report.html"
    path.write_text(relight("report", plan, "--format", "html").expect(0).stdout)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = [require_program("chromium"), *flags, *offline, "--dump-dom", path.as_uri()]
    page = Page(processes.run(browser, timeout=120).stdout)
    assert page.tags.count("svg") == 6
    charts, _, steady = page.text.partition("Never changed")
    assert "Clients' errors" in charts and "Traffic share (" in steady
    assert "<script>document.title='ran'</script>" in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes


def test_the_page_of_a_large_run_stays_short_and_its_json_is_whole(relight, plan, journal):
    with journal(3000, cells=3) as run:
        run.restart(2000)
        for index in range(2000, 3000):
            run.move(index, "pending", "failed", reason="no answer")
        run.add("act", act="note", who="ops", subject="the one note")
        run.add("run_ended", outcome="failed")
    page = Page(relight("report", plan, "--format", "html").expect(0).stdout)
    assert page.tags.count("tr") < 400
    assert "the one note" in page.text
    report = json.loads(relight("report", plan, "--format", "json").expect(0).stdout)
    assert len(report["hosts"]) == 3000
    assert sum(moment["kind"] == "trouble" for moment in report["timeline"]) == 1000
    assert min(point["low"] for point in report["series"]["serving"]) == 3000 - 75


def test_a_small_dip_in_a_large_fleet_is_no_flat_line(relight, plan, journal):
    with journal(400) as run:
        for serving in (400, 390, 400):
            run.seconds += 10
            run.add("sample", cell="c0", serving=serving, floor=380)
    page = relight("report", plan, "--format", "html").expect(0).stdout
    path = re.search(r'<path class="first" d="(.*?)"', page)[1]
    heights = [float(y) for y in re.findall(r" ([\d.]+)", path)]
    assert max(heights) - min(heights) > 40
    assert re.search(r"serving\) \| \.*█+[▄▅]+", relight("report", plan).stdout)


def test_the_report_has_the_failure_hooks_output(relight, plan, journal):
    output = "rolled back <b>\nto 1.9"
    with journal() as run:
        run.move(0, "pending", "failed", reason="cold")
        run.add_host("outcome", 0, change="hook", hook="host_failed", outcome="ok", reason=output)
    assert output in Page(relight("report", plan, "--format", "html").expect(0).stdout).text
    assert "- to 1" in relight("report", plan).expect(0).stdout
    (report,) = relight("report", plan, "--format", "json").events
    assert report["hosts"][0]["host_failed_output"] == output


def test_an_abort_is_not_called_a_resume(relight, hosts, write_plan):
    hosts.cold.add("h1")
    plan = write_plan(hosts.plan(warmup={"timeout": "300ms"}))
    relight("restart", plan, "--yes").expect(3)
    for command in ("abort", "report"):
        words = relight(command, plan).stdout
        assert "is being aborted" in words and "resumed" not in words
