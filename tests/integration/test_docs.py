"""The manual's commands, plans, C and links hold. No command is let near a fleet."""

import json
import os
import re
from itertools import pairwise

import pytest
import yaml

from harness import require_program
from harness.manual import Page, simple_commands
from harness.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PLAN_KEYS = json.loads((ROOT / "plans/plan.schema.json").read_text())["properties"]
MINIMAL_PLAN = {
    "version": 1,
    "name": "edge",
    "hosts": {"list": "fe[01-20]"},
    "restart": {"command": "true"},
    "identity": "none",
    "probes": [{"name": "work", "command": "true"}],
}
# What some examples build on.
EXTRAS = {
    "guards": [{"name": "db", "command": "true"}],
    "balancer": {"haproxy": {"sockets": "absent.sock", "share_map": "absent.map"}},
}
PODS = {"hosts": {"kubernetes": {"selector": "app=web"}}}
MAKE_CHOICES = {
    ("unit", "T"): "tests/*/{}_test.c",
    ("integration", "T"): "tests/integration/test_{}.py",
    ("fuzz", "T"): "tests/fuzz/{}_fuzz.c",
    ("bench", "B"): "tests/bench/bench_{}.py",
}


def is_placeholder(word):
    return re.fullmatch(r"[A-Z_]+", word)


def unique(commands):
    return sorted(set(map(tuple, commands)))


class Checks:
    """Each public method takes pages, and yields what is wrong with them."""

    def __init__(self, relight, processes, write_plan):
        self._relight = relight
        self._processes = processes
        self._write_plan = write_plan

    def _output(self, *arguments):
        process = self._processes.run(arguments, cwd=ROOT)
        assert process.returncode == 0, process
        return process.stdout

    def _loading_error(self, fragment, *flags):
        """`status --offline` loads a plan, and contacts nothing that it names."""
        base = {**MINIMAL_PLAN, **EXTRAS, **(PODS if "kubernetes:" in fragment else {})}
        given = re.findall(r"^(\w+):", fragment, re.M)
        rest = {key: value for key, value in base.items() if key not in given}
        plan = self._write_plan(f"{fragment}\n{yaml.safe_dump(rest) if rest else ''}")
        secrets = dict.fromkeys(re.findall(r"{{env\.(\w+)}}", fragment), "http://127.0.0.1/secret")
        run = self._relight("status", plan, "--offline", *flags, env=secrets)
        return run.stderr if run.returncode else ""

    def _key_error(self, key):
        error = self._loading_error("", f"--set={key}=1")
        return error if "unknown key" in error else ""

    def _assignment_error(self, assignment):
        key, _, value = assignment.partition("=")
        if is_placeholder(key):
            return ""
        if is_placeholder(value):
            return self._key_error(key)
        return self._loading_error("", f"--set={assignment}")

    def _usage_error(self, words):
        """The real parser reads all the words, and is then stopped by one that we plant."""
        command, *rest = words
        if command != "init" and rest and re.fullmatch(r"PLAN|FILE|.*\.yaml", rest[0]):
            inner = ["--", "true"] if command == "lock" else []
            stop, words = "absent.yaml", [command, "absent.yaml", *rest[1:], *inner]
        elif command in ("help", "--help", "--version"):
            run = self._relight(*(word for word in words if not is_placeholder(word)))
            return run.stderr if run.returncode else ""
        else:
            stop, words = "unknown flag --stop-here", [*words, "--stop-here"]
        error = self._relight(*words).expect(2).stderr
        # The text may name a flag without its value.
        return "" if stop in error or f"{words[-2]} needs a value" in error else error

    def _value_errors(self, words):
        for before, word in pairwise(words):
            if before == "--set" or (words[0] == "tune" and re.match(r"[\w.]+=", word)):
                yield self._assignment_error(word)
            elif is_placeholder(word) or word.startswith("-"):
                continue
            elif before in ("--format", "--if-unfinished"):
                page = self._output(self._relight.path, "help", words[0])
                if not re.search(rf"{before} [^:]*:[^.]*\b{word}\b", page):
                    yield f"{before} does not take {word}"
            elif before == "drill" and not (ROOT / f"plans/drill-{word}.yaml").exists():
                yield f"no drill is called {word}"

    def relight_commands(self, pages):
        overview = self._output(self._relight.path, "--help")
        names = "|".join(re.findall(r"^  ([a-z]+) ", overview, re.M))
        spans = [span for page in pages for span in page.spans]
        short = [simple_commands(span)[0] for span in spans if re.match(f"({names}) --", span)]
        for words in unique(short + [use for page in pages for use in page.commands("relight")]):
            if not is_placeholder(words[0]):
                errors = [self._usage_error(words), *self._value_errors(words)]
                yield from (f"relight {' '.join(words)}: {error}" for error in errors if error)

    def _fleet_help(self):
        return self._output(ROOT / os.environ.get("RELIGHT_FLEET", "build/relight-fleet"), "--help")

    def fleet_commands(self, pages):
        known = {"--help", *re.findall(r"[a-z-]+", self._fleet_help())}
        for words in unique(use for page in pages for use in page.commands("relight-fleet")):
            names = [words[0], *(word for word in words if word.startswith("--"))]
            names += words[2:3] if words[0] == "fault" else []
            names += [f"--{word}" for word in words[1:2] if words[0] == "set"]
            yield from (f"relight-fleet has no {name}" for name in names if name not in known)

    def make_commands(self, pages):
        targets = re.findall(r"^  (\S+)", self._output("make", "help"), re.M)
        files = [ROOT / "Makefile", *ROOT.glob("*/*.mk"), *ROOT.glob(".packaging/*.mk")]
        rules = "".join(path.read_text() for path in files)
        for words in unique(use for page in pages for use in page.commands("make")):
            for word in words:
                name, is_variable, value = word.partition("=")
                pattern = MAKE_CHOICES.get((words[0], name))
                if not is_variable and not word.startswith("-") and word not in targets:
                    yield f"make has no target {word}"
                elif is_variable and not re.search(rf"\$\({name}\b", rules):
                    yield f"make has no variable {name}"
                elif pattern and not is_placeholder(value):
                    if not any(ROOT.glob(pattern.format(value))):
                        yield f"make {words[0]} has no {word}"

    def plans(self, pages):
        """A block of other YAML says whose it is after its language, as in `yaml pod`."""
        for page in pages:
            inline = [span for span in page.spans if re.match(r"\w+: [{[]", span)]
            whole = [span for span in inline if span.partition(":")[0] in PLAN_KEYS]
            for fragment in page.blocks_in("yaml", "yml") + whole:
                if error := self._loading_error(fragment):
                    yield f"{page.path.name}: {fragment}: {error}"

    def dotted_keys(self, pages):
        dotted = re.compile(rf"({'|'.join(PLAN_KEYS)})(\.(?!ini\b|[ch]\b|ya?ml\b)[a-z_]+)+")
        spans = [span.partition(": ")[0] for page in pages for span in page.spans]
        keys = sorted({span for span in spans if dotted.fullmatch(span)})
        yield from filter(None, map(self._key_error, keys))

    def c_files(self, pages):
        """A block of C that includes headers is a whole file."""
        flags = ["-std=c11", "-D_GNU_SOURCE", "-Iorchestrator", "-I.", "-Wall", "-Werror"]
        for text in (text for page in pages for text in page.blocks_in("c") if "#include" in text):
            source = self._write_plan(text, "example.c")
            compiler = [require_program("cc"), *flags, "-fsyntax-only", source]
            if (run := self._processes.run(compiler, cwd=ROOT)).returncode:
                yield run.stderr

    def links(self, pages):
        for page in pages:
            for link in page.links():
                name, _, anchor = link.partition("#")
                target = page.path.parent / name if name else page.path
                if not target.exists() or (anchor and anchor not in Page(target).anchors()):
                    yield f"{page.path.name}: {link} leads nowhere"


@pytest.fixture
def checks(relight, processes, write_plan):
    return Checks(relight, processes, write_plan)


@pytest.mark.parametrize("check", [name for name in vars(Checks) if not name.startswith("_")])
def test_the_manual_holds(checks, check):
    problems = list(getattr(checks, check)([Page(path) for path in PAGES]))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    "check, text, right, wrong",
    [
        ("relight_commands", "`relight {} PLAN`", "recover", "revive"),
        ("relight_commands", "```sh\nx && sudo build/relight runs a.yaml {}\n```", "", "--brief"),
        ("relight_commands", "```text\n$ relight status a.yaml {} | x\n```", "--brief", "brief"),
        ("relight_commands", "`relight lock PLAN -- relight restart PLAN {}`", "--yes", "--force"),
        ("relight_commands", "`resume --{}`", "retry-failed", "retry"),
        ("relight_commands", "`relight schema --format {}`", "md", "pdf"),
        ("relight_commands", "`relight restart PLAN --set pace.soak={}`", "5s", "5"),
        ("relight_commands", "`relight tune PLAN pace.{}=RATE`", "rate", "speed"),
        ("relight_commands", "`relight drill {}`", "herd", "flock"),
        ("fleet_commands", "`relight-fleet fault fe01 {}`", "latched", "jammed"),
        ("fleet_commands", "`relight-fleet up --{} 4`", "hosts", "size"),
        ("make_commands", "`sudo make {}`", "install", "deploy"),
        ("make_commands", "`make install {}=/opt`", "PREFIX", "SUFFIX"),
        ("make_commands", "`make unit T={}`", "units", "absent"),
        ("plans", "```yaml\npace:\n  {}: 5\n```", "batch", "bacth"),
        ("plans", "`drain: {{quiet: {}}}`", "2s", "soon"),
        ("dotted_keys", "`warmup.{}`", "timeout", "patience"),
        ("c_files", '```c\n#include "model/adapter.h"\nstruct {} one;\n```', "adapter", "plug"),
        ("links", "[it]({}.md)", "page", "absent"),
        ("links", "## A `fine` one\n[it](page.md#{})", "a-fine-one", "fine"),
    ],
)
def test_each_check_tells_wrong_from_right(checks, tmp_path, check, text, right, wrong):
    for word, count in [(right, 0), (wrong, 1)]:
        (tmp_path / "page.md").write_text(text.format(word))
        assert len(list(getattr(checks, check)([Page(tmp_path / "page.md")]))) == count


def unlisted_pages(top):
    for path in sorted(top.glob("docs/**/*.md")):
        link = re.escape(str(path.relative_to(top)))
        if not re.search(rf"^\|.*\]\({link}\)", (top / "README.md").read_text(), re.M):
            yield path.name


def test_each_page_is_in_the_table_of_pages():
    assert list(unlisted_pages(ROOT)) == []


def test_a_page_that_only_the_text_links_to_is_unlisted(tmp_path):
    (tmp_path / "docs/drills").mkdir(parents=True)
    (tmp_path / "README.md").write_text("[A](docs/a.md)\n\n| [Drills](docs/drills.md) |\n")
    for name in ("a.md", "drills.md", "drills/b.md"):
        (tmp_path / "docs" / name).touch()
    assert list(unlisted_pages(tmp_path)) == ["a.md", "b.md"]
