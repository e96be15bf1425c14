"""The keys that limit a run by label, and that read a host's own counts of requests."""

import pytest

from harness.looking import looking_plan, page
from harness.relight import journal_records
from harness.stand_in import metrics

COUNTERS = {
    "failed": page("/metrics", metric="failed_total"),
    "total": page("/metrics", metric="requests_total"),
}


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"rak": 1}, "the label 'rak', which no host has"),
        ({"rack": 0}, "pace.per_label.rack: it cannot be 0"),
        ("rack", "must be a map of names to counts"),
    ],
)
def test_a_limit_that_could_not_work_is_refused(relight, write_plan, limits, cause):
    plan = looking_plan([{"name": "a", "labels": {"rack": "r1"}}], pace={"per_label": limits})
    assert cause in relight("hosts", write_plan(plan)).expect(2).stderr


def test_a_limited_label_is_kept_from_the_inventory_and_journaled(
    relight, write_plan, hosts, tmp_path
):
    (tmp_path / "hosts.ini").write_text("[web]\nh1 rack=r1 other=x\nh2 rack=r2\n")
    plan = hosts.plan(hosts={"file": "hosts.ini"}, pace={"per_label": {"rack": 1}})
    relight("restart", write_plan(plan), "--yes").expect(0)
    listed = [line for line in journal_records(relight.state_dir) if line["event"] == "host"]
    assert [line["labels"] for line in listed] == [{"rack": "r1"}, {"rack": "r2"}]


def test_check_reads_both_counters_in_one_request(relight, write_plan, stand_in):
    host = stand_in({"/metrics": metrics(failed_total=0, requests_total="1.5e+06")})
    run = relight("check", write_plan(looking_plan({"a": host}, errors=COUNTERS)), "--live")
    assert "the counts of requests can be read on 1 of 1" in run.expect(0).stdout
    assert len(host.hits("/metrics")) == 1


def test_check_refuses_a_ratio_in_place_of_a_counter(relight, write_plan, stand_in):
    host = stand_in({"/metrics": metrics(failed_total=0.25, requests_total=8)})
    run = relight("check", write_plan(looking_plan({"a": host}, errors=COUNTERS)), "--live")
    assert run.returncode != 0
    assert "errors.failed: 0.25 is no count" in " ".join(run.stdout.split())
