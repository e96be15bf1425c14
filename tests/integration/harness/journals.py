"""Journals written from the manual alone, for runs too large or too long to carry out."""

import json
from datetime import datetime, timedelta, timezone

START = datetime(2020, 11, 25, 10, 7, tzinfo=timezone.utc)
RUN_ID = "20201125-100700-000"
WAY = ["pending", "draining", "restarting", "warming", "warm", "soaking", "done"]
ROUNDS = 40
STEP_SECONDS = 20


def host_name(index):
    return f"fe{index:06}"


def plan(hosts):
    """A plan for those hosts, whose calls go nowhere."""
    return {
        "name": "test",
        "hosts": {"list": [f"fe[{0:06}-{hosts - 1:06}]"]},
        "restart": {"command": ["false"]},
        "identity": "none",
        "probes": [{"command": ["false"]}],
    }


class Journal:
    """A restart of `hosts` hosts in `cells` cells. Close it before relight reads it."""

    def __init__(self, state_dir, hosts, cells=1, run_id=RUN_ID, **header):
        self.hosts, self.cells, self.seconds = hosts, cells, 0
        self.floor = hosts // cells * 3 // 4
        self.path = state_dir / "test.runs" / f"{run_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("w")
        about = {"operator": "ops", "machine": "jump1", "plan_path": "plan.yaml", **header}
        counts = {"hosts": hosts, "cells": cells}
        self.add(
            "run_started", format=1, run=run_id, plan="test", mode="restart", **counts, **about
        )
        for index in range(hosts):
            self.add_host("host", index, selected=True)
        for cell in range(cells):
            self.add("cell", cell=f"c{cell}", floor=self.floor)
        seconds = min(hosts, ROUNDS) * STEP_SECONDS * len(WAY) * 0.8
        spread = {"p50_ms": int(seconds * 1000), "p95_ms": int(seconds * 1200)}
        self.add("forecast", **spread, basis="defaults", done_fraction=[0, 0.3, 0.65, 1])

    def add(self, event, **fields):
        time = (START + timedelta(seconds=self.seconds)).isoformat(timespec="milliseconds")
        record = {"time": time.replace("+00:00", "Z"), "event": event, **fields}
        self._file.write(json.dumps(record, separators=(",", ":")) + "\n")

    def add_host(self, event, index, **fields):
        self.add(event, host=host_name(index), cell=f"c{index % self.cells}", **fields)

    def move(self, index, old, new, **fields):
        self.add_host("transition", index, **{"from": old, "to": new}, **fields)

    def restart(self, hosts):
        """Takes the first so many hosts through their whole way, a batch at a time."""
        for cell in range(self.cells):
            self.add("cell_started", cell=f"c{cell}")
        size = max(1, self.hosts // ROUNDS)
        for turn, first in enumerate(range(0, hosts, size)):
            batch = range(first, min(first + size, hosts))
            self.add("valve", cell="c0", valve="rate", to=0.1 * (1 + turn % 8), reason="calm")
            for old, new in zip(WAY, WAY[1:]):
                self.seconds += STEP_SECONDS
                self.add("waiting", on="soak" if new == "soaking" else "warmup", reason=new)
                for index in batch:
                    self._step(index, old, new)
                self._sample(batch, turn, is_out=new not in ("soaking", "done"))

    def _step(self, index, old, new):
        if new == "draining":
            self.add_host("prior", index, memo="ready", identity="boot-0", open_seats=1)
        self.move(index, old, new)
        change = {"draining": "drain", "restarting": "restart", "soaking": "serve"}.get(new)
        if change:
            self.add_host("intent", index, change=change)
            self.add_host("outcome", index, change=change, outcome="ok")
        if change in ("drain", "serve"):
            self.add_host("absence", index, by="held" if change == "drain" else "none")

    def _sample(self, batch, turn, is_out):
        for cell in range(self.cells):
            own = range(cell, self.hosts, self.cells)
            out = sum(index % self.cells == cell for index in batch) if is_out else 0
            self.add(
                "sample",
                cell=f"c{cell}",
                serving=len(own) - out,
                floor=self.floor,
                to_do=len(own) - len(range(cell, batch.stop, self.cells)),
                share_percent=100,
                rate=0.1 * (1 + turn % 8),
                error_percent=4 if turn == 5 else 0,
                strain=1 + turn % 8 / 4,
                threads_free_percent=40 - turn / 2,
                fds_free_percent=None,
            )

    def close(self):
        self._file.close()
