"""Quick plans for a few StandIns, for tests that are not about the pace."""

HOST = "http://127.0.0.1:{{port}}"
BRISK = {"soak": "100ms", "poll": "100ms"}
# Left to guess, each run's forecast would play a long warm-up at these quick polls.
INSTANT = {"restart": "10ms", "warmup": "20ms"}


def plan_for(ports, **keys):
    """Hosts s1, s2 and so on, one for each port. A key whose value is None is left out."""
    hosts = [
        {"name": f"s{number}", "address": "127.0.0.1", "labels": {"port": port}}
        for number, port in enumerate(ports, 1)
    ]
    pace = {"min_serving": "50%", "batch": "50%"} if len(ports) > 1 else {}
    plan = {
        "hosts": {"list": hosts},
        "restart": {"http": {"method": "POST", "url": f"{HOST}/restart"}},
        "identity": {"http": f"{HOST}/status", "json": "/boot"},
        "probes": [{"http": f"{HOST}/work"}],
        "drain": {"quiet": "100ms", "timeout": "30s"},
        "model": INSTANT,
        **keys,
        "pace": {**BRISK, **pace, "soak": "300ms", "rate": "50/s", **keys.get("pace", {})},
    }
    return {key: value for key, value in plan.items() if value is not None}
