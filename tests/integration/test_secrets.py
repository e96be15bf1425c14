"""A secret that a host echoes reaches nothing that relight writes or sends."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from harness.relight import journal_path, journal_records

HEAD, TAIL = "Zq7hunter", "Kx9tail"
SECRET = f"{HEAD} &<\"/+\\é'😀{TAIL}"

ESCAPINGS = {
    "plain": str,
    "json": json.dumps,
    "json with slashes": lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/"),
    "json in json": lambda text: json.dumps(json.dumps(text)),
    "html": html.escape,
    "numbered html": lambda text: "".join(c if c.isalnum() else f"&#{ord(c)};" for c in text),
    "url": quote,
    "form": quote_plus,
    "url in json": lambda text: json.dumps(quote(text)).replace("/", "\\/"),
    **{
        f"basic for {user}": lambda text, user=user: base64.b64encode(
            f"{user}:{text}".encode()
        ).decode()
        for user in ("ab", "abc", "abcd")
    },
}

LATER = {"http": {"url": "http://127.0.0.1:1/", "body": "{{env.T}}"}}
SOURCES = {
    "a variable that no call has used yet": ({"stop": LATER}, {"T": SECRET}),
    "a var": ({"vars": {"api_token": SECRET}}, {}),
    "an inherited variable": ({}, {"DB_PASSWORD": SECRET}),
    "an inherited URL": ({}, {"DATABASE_URL": f"postgres://app:{quote(SECRET, safe='')}@db/x"}),
    "a header": (
        {"stop": {"http": {"url": "http://127.0.0.1:1/", "headers": {"X-Api-Key": SECRET}}}},
        {},
    ),
    "a var in a header": (
        {
            "vars": {"t": SECRET},
            "stop": {"http": {"url": "http://127.0.0.1:1/", "headers": {"Cookie": "s={{t}}"}}},
        },
        {},
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_an_echoed_secret_is_blanked_everywhere(relight, write_plan, hosts, stand_in, source):
    keys, env = SOURCES[source]
    pages = {
        f"/{n}": (500, f"saw {escape(SECRET)}!") for n, escape in enumerate(ESCAPINGS.values())
    }
    echo = stand_in({**pages, "/hook": "ok"})
    hook = {"http": echo.url + "/{{page}}", "on_failure": "warn"}
    listed = {"list": [{"name": f"h{n}", "labels": {"page": n}} for n in range(len(pages))]}
    notify = {"webhook": f"{echo.url}/hook"}
    last = {"http": f"{echo.url}/0", "on_failure": "halt"}
    hooks = {"before_host": hook, "after_run": last}
    plan = write_plan(hosts.plan(hosts=listed, hooks=hooks, notify=notify, **keys))
    run = relight("restart", plan, "--yes", env=env).expect(3)

    news = "".join(request.body.decode() for request in echo.requests)
    report = relight("report", plan, "--format", "html").expect(0).stdout
    journal = journal_path(relight.state_dir).read_text()
    assert "saw {{" in news and journal.count("}}") > len(pages)
    for written in (run.stdout + run.stderr, journal, report, news):
        assert "saw" in written and HEAD not in written and TAIL not in written
        for name, escape in ESCAPINGS.items():
            assert escape(SECRET)[10:20] not in written, name


def test_a_dry_run_shows_calls_without_their_secrets(relight, write_plan, hosts):
    listed = {"list": [{"name": name, "labels": {"db_pass": f"pw-{name}"}} for name in hosts.names]}
    restart = {"command": ["echo", "--token={{api_token}}", "{{db_pass}}", "{{keyspace}}"]}
    variables = {"api_token": SECRET, "keyspace": "orders"}
    plan = write_plan(hosts.plan(hosts=listed, restart=restart, vars=variables))
    for flags in ([], ["--json"]):
        shown = relight("restart", plan, "--dry-run", *flags).expect(0).stdout
        assert "{{api_token}}" in shown and "{{db_pass}}" in shown and "orders" in shown
        assert HEAD not in shown and "pw-h" not in shown


def test_settings_with_telling_names_stay_readable(relight, write_plan, hosts, stand_in, tmp_path):
    words = f"true 3600 {tmp_path}"
    hook = {"http": stand_in({"/": (500, words)}).url}
    env = {"USE_AUTH": "true", "TOKEN_TTL": "3600", "SSH_KEY": tmp_path, "PWD": tmp_path}
    plan = write_plan(hosts.plan(hooks={"before_run": hook}))
    assert words in relight("restart", plan, "--yes", "--json", env=env).summary["reason"]


def test_the_journal_keeps_the_labels_in_use_and_resume_finds_the_rest(relight, write_plan, hosts):
    def labels(name):
        return {"rack": "r1", "dsn": "unused-value", "api_key": f"key-of-{name}"}

    listed = {"list": [{"name": name, "labels": labels(name)} for name in hosts.names]}
    hooks = {"after_host": hosts.hook("{{rack}} {{api_key}}")}
    plan = write_plan(hosts.plan(hosts=listed, hooks=hooks, vars={"api_key": "the-default"}))
    hosts.start_held(relight, "restart", plan).kill()
    hosts.release("h2")
    relight("resume", plan).expect(0)
    assert sorted(hosts.calls) == [f"r1 key-of-{name}" for name in hosts.names]
    kept = [
        each["labels"] for each in journal_records(relight.state_dir) if each["event"] == "host"
    ]
    assert kept == [{"rack": "r1"}] * len(hosts.names)
