"""A real etcd that has lost its quorum, under a plan that says nothing of quorums."""

import json
import random

import pytest

from harness import http_get, wait_until
from harness.etcd import encode
from harness.load import Load
from harness.plans import HOST, plan_for
from harness.verdicts import run_as_forecast

FAST = ["--heartbeat-interval=50", "--election-timeout=500"]
# A member answers this from its own copy, with or without a quorum.
LOCAL_READ = json.dumps({"key": encode("order"), "serializable": True})


@pytest.mark.parametrize("survivors", [2, 1])
def test_the_dead_members_start_and_the_survivors_are_left_alone(
    survivors, etcd, stand_in, relight, write_plan
):
    cluster = etcd(size=5, flags=FAST)
    cluster.put("order", "kept")
    calls = []

    def restart(request):
        calls.append(int(request.path[-1]))
        cluster.spawn_again(calls[-1] - 1)
        return "restarted"

    manager = stand_in({f"/s{number}": restart for number in range(1, 6)})
    for member in cluster.members[survivors:]:
        member.kill()
    plan = plan_for(
        [int(endpoint.rpartition(":")[2]) for endpoint in cluster.endpoints],
        restart={"http": {"method": "POST", "url": manager.url + "/{{name}}"}},
        identity={"http": f"{HOST}/metrics", "metric": "process_start_time_seconds"},
        probes=[{"http": f"{HOST}/health", "json": "/health", "equals": "true", "timeout": "1s"}],
        pace={"min_serving": 3, "batch": 1},
        warmup={"timeout": "30s"},
    )
    path = write_plan(plan)
    urls = [f"{endpoint}/v3/kv/range" for endpoint in cluster.endpoints[:survivors]]
    with Load(lambda: random.choice(urls), clients=1, body=LOCAL_READ) as load:
        diagnosis = relight("diagnose", path, "--json").expect(1)
        run_as_forecast(relight, "recover", path)
    assert sorted(calls) == list(range(survivors + 1, 6))
    assert load.successes > 0 and load.failures == []
    for endpoint in cluster.endpoints:
        wait_until(lambda url=endpoint: http_get(f"{url}/health").status == 200, "its health")
    assert cluster.items("order") == {"order": "kept"}
    said = [
        (line["cause"], line["restart_helps"], line["recover_would"])
        for line in diagnosis.find("diagnosis")
    ]
    living, dead = ("lacks_peers", "no", "wait"), ("stopped", "yes", "start")
    assert sorted(said) == [living] * survivors + [dead] * (5 - survivors)
