"""A recipe as an operator uses it: `relight init --for NAME`, with only its questions answered."""

import json
import re

QUESTION = re.compile(r"(?P<lead>[ -]*(?P<key>\w+): ).*# FILL IN: .*")
# A test cannot wait as long as a fleet should.
BRISK = ("pace.soak=1s", "pace.poll=500ms")


class Recipe:
    """answers maps the key on each FILL IN line to its value: all of them, and no other.
    `hosts` goes to --hosts, `haproxy` to --haproxy, `env` to every command, and each of `settings`
    to --set."""

    def __init__(self, relight, name, answers, hosts=None, env=None, settings=BRISK, haproxy=None):
        self._relight = relight
        self._env = env
        self._settings = [f"--set={setting}" for setting in settings]
        self.path = relight.state_dir.parent / f"{name}.yaml"
        flags = ["--for", name, *(["--hosts", hosts] if hosts else []), "--json"]
        flags += ["--haproxy", haproxy] if haproxy else []
        told = relight("init", self.path, *flags, env=env).expect(0).find("init")[0]
        lines = self.path.read_text().split("\n")
        asked = {
            item["line"]: QUESTION.fullmatch(lines[item["line"] - 1]) for item in told["fill_in"]
        }
        assert sorted(question["key"] for question in asked.values()) == sorted(answers)
        for number, question in asked.items():
            lines[number - 1] = question["lead"] + json.dumps(answers[question["key"]], default=str)
        self.path.write_text("\n".join(lines))

    def start(self, command, *flags):
        """Starts `relight COMMAND PLAN --json`, with --yes for a run."""
        consent = ["--yes"] if command in ("restart", "recover", "retire") else []
        words = [command, self.path, *self._settings, "--json", *consent, *flags]
        return self._relight.start(*words, env=self._env)

    def run(self, command, *flags, expect=0, timeout=300):
        return self.start(command, *flags).wait(timeout).expect(expect)
