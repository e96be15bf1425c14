"""Holding the commands that only look to what the run then does."""


def next_steps(relight, path):
    """{step: [hosts]}, as `diagnose` has them."""
    steps = {}
    for line in relight("diagnose", path, "--json").find("diagnosis"):
        steps.setdefault(line["recover_would"], []).append(line["host"])
    return steps


def run_as_forecast(relight, command, path, *flags, status=0):
    """A dry run, and then the run, which must touch the same hosts and end in the same way."""
    forecast = relight(command, path, "--dry-run", "--json", *flags).events[-1]
    run = relight(command, path, "--yes", "--json", *flags).expect(status)
    touched = {line["host"] for line in run.find("transition", to="draining")}
    assert forecast["outcome"] == run.summary["outcome"], (forecast, run)
    assert set(forecast["order"]) == touched, (forecast, run)
    return run


def names(hosts):
    return [host.name for host in hosts]
