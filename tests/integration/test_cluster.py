"""What each command says of a cluster, and what a run does with members that misbehave."""

import itertools
import re

import pytest

from harness.plans import HOST, plan_for
from harness.ports import free_port
from harness.relight import journal_path
from harness.verdicts import next_steps, run_as_forecast

STATE = {"http": f"{HOST}/state"}
LEADER = {**STATE, "json": "/leads", "equals": True}
IN_SYNC = {**STATE, "json": "/in_sync", "equals": True}
HANDOVER = {"http": f"{HOST}/handover?{{{{successor}}}}", "timeout": "1s"}


class Members:
    """s1, s2 and so on, of which s1 leads. Each says of itself what is in its state."""

    def __init__(self, stand_in, size):
        self._stand_in = stand_in
        self.ports = {f"s{number}": free_port() for number in range(1, size + 1)}
        self.states = {name: {"leads": name == "s1", "in_sync": True} for name in self.ports}
        self.positions, self.servers, self.deeds = {}, {}, []
        self.obeys_handover = True
        routes = {"/start": self._start, "/bootstrap": self._start, "/position": self._position}
        routes["/promote"] = self._hand_over
        self.machine = stand_in(routes)
        for name in self.ports:
            self._serve(name)

    def plan(self, **cluster):
        pace = {"min_serving": None, "batch": None, "poll": "30ms", "soak": "60ms"}
        plan = plan_for(self.ports.values(), cluster=cluster, start=self.call("start"), pace=pace)
        plan["pace"] = {key: value for key, value in plan["pace"].items() if value}
        return plan

    def call(self, path):
        return {"http": f"{self.machine.url}/{path}?{{{{name}}}}"}

    def stop(self, *names):
        for name in names:
            self.servers[name].close()

    def _serve(self, name):
        routes = {"/state": lambda _: self.states[name], "/handover": self._hand_over}
        self.servers[name] = self._stand_in(routes, port=self.ports[name])
        self.servers[name].on_restart(lambda: self.deeds.append(f"restart {name}"))

    def _hand_over(self, request):
        successor = request.path.partition("?")[2]
        self.deeds.append(f"hand over to {successor}")
        for name, state in self.states.items():
            state["leads"] = name == successor if self.obeys_handover else state["leads"]
        return "ok\n"

    def _start(self, request):
        verb, _, name = request.path[1:].partition("?")
        self.deeds.append(f"{verb} {name}")
        self._serve(name)
        return "started\n"

    def _position(self, request):
        return self.positions[request.path.partition("?")[2]]


@pytest.fixture
def three(stand_in):
    return Members(stand_in, 3)


def test_every_command_shows_the_groups_the_roles_and_the_order(relight, write_plan, three):
    path = write_plan(three.plan(leader=LEADER, handover=HANDOVER, in_sync=IN_SYNC))
    before = "Cluster: 3 of 3 in sync, 2 must stay; leader s1; in sync s[2-3]"
    assert before in relight("check", path, "--live").expect(0).stdout
    assert before in relight("diagnose", path).expect(0).stdout
    dry_run = relight("restart", path, "--dry-run").expect(0).stdout
    assert before in dry_run and "Hosts, in order: s2, s3, s1\n" in dry_run
    assert "/handover?SUCCESSOR" in dry_run and three.deeds == []

    summary = run_as_forecast(relight, "restart", path).summary
    assert three.deeds == ["restart s2", "restart s3", "hand over to s2", "restart s1"]
    roles = {"s1": "in_sync", "s2": "leader", "s3": "in_sync"}
    assert summary["groups"] == [{"group": "cluster", "members": roles}]
    assert summary["order"] == ["s2", "s3", "s1"]
    for command in ("status", "report"):
        shown = relight(command, path).expect(0).stdout.replace("\\", "")
        assert "leader s2; in sync s[1,3]" in shown and "Hosts, in order: s2, s3, s1" in shown


def test_status_names_the_group_that_holds_a_host(relight, write_plan, stand_in):
    brokers = Members(stand_in, 5)
    for name, partitions in zip(brokers.ports, ["a", "a", "ab", "b", "b"]):
        brokers.states[name]["partitions"] = list(partitions)
    brokers.states["s5"]["in_sync"] = False
    path = write_plan(brokers.plan(groups={**STATE, "json": "/partitions"}, in_sync=IN_SYNC))
    diagnosis = relight("diagnose", path, "--json").expect(1).summary
    assert diagnosis["causes"]["behind"] == ["s5"]
    assert {group["group"]: group["holds"] for group in diagnosis["groups"]} == {
        "a": False,
        "b": True,
    }

    run = relight.start("restart", path, "--yes", "--hosts", "s[1-4]")
    held = "group b holds s3 back: 2 of 3 are in sync, 2 must stay, and s5 is not in sync"
    run.wait_until(lambda: len(brokers.deeds) == 2, "group a is rolled as far as it can be")
    run.wait_until(lambda: held in relight("status", path).stdout, "status says why")
    assert brokers.deeds == ["restart s1", "restart s2"]
    brokers.states["s5"]["in_sync"] = True
    run.expect(0)


def test_a_thousand_groups_with_odd_names_in_any_order(relight, write_plan, three):
    names = ["\x1b[2J\nforged", *(f"<t{number}>" for number in range(1000))]
    orders = itertools.cycle([names, names[::-1] + names[:1]])
    for server in three.servers.values():
        server.routes["/groups"] = lambda _: next(orders)
    path = write_plan(three.plan(groups={"http": f"{HOST}/groups", "jq": "."}))
    for arguments in (["restart", "--dry-run"], ["restart", "--yes"], ["status"]):
        shown = relight(*arguments, path).expect(0).stdout
        assert "And 993 more groups" in shown and "\x1b" not in shown and "\nforged" not in shown
    assert len(three.deeds) == 3


def test_a_password_in_a_groups_name_is_blanked(relight, write_plan, three):
    for state in three.states.values():
        state["groups"] = ["postgres://app:Zq7hunter@db/orders"]
    path = write_plan(three.plan(groups={**STATE, "json": "/groups"}))
    run = relight("restart", path, "--yes", env={"DB_PASSWORD": "Zq7hunter"}).expect(0)
    for written in (run.stdout, journal_path(relight.state_dir).read_text()):
        assert "app:{{env.DB_PASSWORD}}@db" in written and "Zq7hunter" not in written


@pytest.mark.parametrize("key", ["health", "may_stop"])
def test_no_member_stops_without_the_clusters_consent(relight, write_plan, three, key):
    for state in three.states.values():
        state["agrees"] = False
    path = write_plan(three.plan(**{key: {**STATE, "json": "/agrees", "equals": True}}))
    run = relight.start("restart", path, "--yes")
    run.wait_until(lambda: f"cluster.{key}" in relight("status", path).stdout, "status says why")
    assert three.deeds == []
    for state in three.states.values():
        state["agrees"] = True
    run.expect(0)


def test_a_cluster_with_no_floor_is_shown_none(relight, write_plan, three):
    path = write_plan(three.plan())
    shown = relight("restart", path, "--yes").expect(0).stdout
    for words in (["status"], ["report"], ["report", "--format=html"]):
        shown += relight(words[0], path, *words[1:]).expect(0).stdout
    assert "3 of 3 serving" in shown and not re.search(r"floor( is)? 0|>floor<", shown)


def test_a_recovery_ends_only_once_the_cluster_is_well(relight, write_plan, three):
    for state in three.states.values():
        state["colour"] = "red"
    path = write_plan(three.plan(health={**STATE, "json": "/colour", "equals": "green"}))
    assert "is not well" in relight("recover", path, "--yes").expect(0).stdout
    three.stop("s1", "s2")
    run = relight.start("recover", path, "--yes", "--json")
    run.wait_until(lambda: "is not well" in run.stdout, "it says what it waits for")
    assert sorted(three.deeds) == ["start s1", "start s2"]
    for state in three.states.values():
        state["colour"] = "green"
    run.expect(0)


@pytest.fixture
def lose_leader(write_plan, three):
    """Stops s1, with the others at these positions. Returns a plan that promotes."""

    def lose(s2, s3, timeout="1m"):
        three.states["s1"].update(leads=False, position=0)
        three.states["s2"]["position"], three.states["s3"]["position"] = s2, s3
        three.stop("s1")
        promote = {"http": f"{three.machine.url}/promote?{{{{successor}}}}", "timeout": timeout}
        position = {**STATE, "json": "/position"}
        return write_plan(three.plan(need=1, leader=LEADER, position=position, promote=promote))

    return lose


def test_the_furthest_member_leads_before_a_lost_leader_starts(relight, three, lose_leader):
    path = lose_leader(5, 9)
    assert "if none leads" in relight("recover", path, "--dry-run").expect(0).stdout
    relight("recover", path, "--yes").expect(0)
    assert three.deeds == ["hand over to s3", "start s1"]


@pytest.mark.parametrize("position, leads", [(0, False), (5, True)])
def test_none_is_promoted_with_no_data_or_beside_a_leader(
    relight, three, lose_leader, position, leads
):
    three.states["s2"]["leads"] = leads
    relight("recover", lose_leader(position, position), "--yes").expect(0)
    assert three.deeds == ["start s1"]


@pytest.mark.parametrize(
    "position, words", [("unknown", "s3 may hold the only copy"), (9, "s3 does not lead after")]
)
def test_a_lost_leader_stays_stopped_until_another_leads(
    relight, three, lose_leader, position, words
):
    three.obeys_handover = False
    assert (
        words
        in relight("recover", lose_leader(5, position, "1s"), "--yes", "--json").expect(3).stdout
    )
    assert set(three.deeds) <= {"hand over to s3"}


def test_a_member_that_replays_its_log_is_left_to_finish(relight, write_plan, three):
    slow = three.servers["s2"]
    slow.routes["/progress"] = lambda _: str(len(slow.hits("/progress")))
    slow.routes["/work"] = lambda _: (200 if len(slow.hits("/progress")) > 50 else 503, "")
    plan = three.plan() | {"warmup": {"progress": {"http": f"{HOST}/progress"}}}
    relight("recover", write_plan(plan), "--yes").expect(0)
    assert len(slow.hits("/progress")) > 50 and three.deeds == []


def test_a_need_that_no_member_could_leave_is_refused(relight, write_plan, three):
    path = write_plan(three.plan(need=3))
    for arguments in (["check"], ["restart", "--yes"]):
        refusal = relight(*arguments, path).expect(2).stderr
        assert (
            "the cluster has 3 members and needs 3 in sync" in refusal and "plan.yaml:" in refusal
        )
    assert three.deeds == []


@pytest.mark.parametrize(
    "spoil, reason, checked",
    [
        (lambda members: members.stop("s3"), "2 must stay, and s3 is stopped", 0),
        (lambda members: members.states["s3"].pop("leads"), "the role of s3 cannot be read", 2),
        (lambda members: members.states["s3"].update(leads=True), "two leaders", 2),
    ],
    ids=["one of three is down", "no role", "two leaders"],
)
def test_what_is_amiss_halts_a_roll_before_it_begins(
    relight, write_plan, three, spoil, reason, checked
):
    path = write_plan(three.plan(leader=LEADER))
    spoil(three)
    assert "it holds back those in sync" in relight("check", path, "--live").expect(checked).stdout
    run = run_as_forecast(relight, "restart", path, "--hosts", "s[1-2]", status=3)
    assert reason in run.summary["reason"] and three.deeds == []


def test_a_wrong_port_does_not_restart_every_member_at_once(relight, write_plan, three):
    closed = {"name": "port", "tcp": f"127.0.0.1:{free_port()}"}
    path = write_plan(three.plan() | {"probes": [closed], "identity": "none", "start": None})
    run = run_as_forecast(relight, "restart", path, status=3)
    assert three.deeds == [] and "or the probes are wrong" in run.summary["reason"]


def test_a_leader_whose_handover_does_not_take_is_not_stopped(relight, write_plan, three):
    three.obeys_handover = False
    path = write_plan(three.plan(leader=LEADER, handover=HANDOVER))
    run = relight("restart", path, "--yes", "--json", "--hosts", "s1").expect(3)
    assert "the handover from s1 did not take" in run.summary["reason"]
    assert three.deeds == ["hand over to s2"]


def test_a_script_that_fails_does_not_hide_that_a_member_is_stopped(relight, write_plan, three):
    plan = three.plan()
    script = {"name": "script", "command": ["false"]}
    assert (
        "add a tcp or http probe"
        in relight("check", write_plan(plan | {"probes": [script]})).stdout
    )
    three.stop("s2", "s3")
    steps = next_steps(relight, write_plan(plan | {"probes": [script, *plan["probes"]]}))
    assert steps == {"wait": ["s1"], "start": ["s2", "s3"]}


@pytest.fixture
def stopped_plan(write_plan, three):
    three.stop(*three.ports)
    return write_plan(
        three.plan(position=three.call("position"), bootstrap=three.call("bootstrap"))
    )


@pytest.mark.parametrize("positions", [("9", "10", "2"), (str(2**60), str(2**60 + 1), "0")])
def test_bootstrap_goes_to_the_furthest_by_number(relight, three, stopped_plan, positions):
    three.positions = dict(zip(three.ports, positions))
    dry_run = relight("recover", stopped_plan, "--dry-run").expect(0).stdout
    assert f"s2 goes furthest ({positions[1]})" in dry_run and "/bootstrap?s2" in dry_run
    relight("recover", stopped_plan, "--yes").expect(0)
    assert three.deeds[0] == "bootstrap s2" and sorted(three.deeds[1:]) == ["start s1", "start s3"]


@pytest.mark.parametrize("position", ["-1", "", "n/a", (500, "no disk")])
def test_nothing_starts_while_a_position_is_unknown(relight, three, stopped_plan, position):
    three.positions = {"s1": "5", "s2": "7", "s3": position}
    run = run_as_forecast(relight, "recover", stopped_plan, status=3)
    assert "the position of s3 is unknown" in run.summary["reason"] and three.deeds == []


def test_a_position_is_not_cut_in_the_middle_of_a_secret(relight, three, stopped_plan):
    secret = "Zq7hunter" + "x" * 64
    three.positions = {"s1": "5", "s2": "7", "s3": f"denied: {secret}"}
    run = relight("recover", stopped_plan, "--yes", env={"DB_PASSWORD": secret}).expect(3)
    for written in (run.stdout, journal_path(relight.state_dir).read_text()):
        assert "denied: {{env.DB_PASSWORD}}" in written and "Zq7hunter" not in written


def test_diagnose_says_that_recover_would_wait_for_a_position(relight, three, stopped_plan):
    three.positions = {"s1": "5", "s2": "7", "s3": "-1"}
    assert next_steps(relight, stopped_plan) == {"await_position": ["s1", "s2", "s3"]}


@pytest.mark.parametrize(
    "cluster, cause",
    [
        ({"handover": HANDOVER}, "without leader"),
        ({"bootstrap": HANDOVER | {"http": HOST}}, "without position"),
        ({"group": "{{name}}", "groups": STATE}, "groups stands beside group"),
        ({"need": 0}, "need"),
        ({"group": "{{shard}}"}, "shard"),
    ],
)
def test_keys_that_cannot_work_are_refused(relight, write_plan, cluster, cause):
    refusal = relight("check", write_plan(plan_for([1, 2, 3], cluster=cluster))).expect(2).stderr
    assert cause in refusal and "plan.yaml:" in refusal
