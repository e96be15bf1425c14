"""The aws-target-group recipe: the real aws command, against moto. moto carries no traffic, so the
client here picks among the targets that it has registered."""

import os
import random
import re
from urllib.parse import urlencode

import pytest

from harness import require_program
from harness.load import Load
from harness.machines import write_script
from harness.recipes import Recipe
from harness.web import http_request
from harness.web_machines import PORT, PROBE, changed, pids, serve_app

pytestmark = [
    pytest.mark.recipes,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("private_network"),
]

MOTO = "http://127.0.0.1:5000"
VERSIONS = {"ec2": "2016-11-15", "autoscaling": "2011-01-01", "elasticloadbalancing": "2015-12-01"}
ACCOUNT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def ask(service, action, fields, wanted=None):
    """The texts of the reply's elements of the wanted name."""
    scope = f"20200101/us-east-1/{service}"
    headers = {
        "Authorization": f"AWS4-HMAC-SHA256 Credential=testing/{scope}/aws4_request",
        "Content-Type": "application/x-www-form-urlencoded",
    }
    body = urlencode({"Action": action, "Version": VERSIONS[service], **fields})
    reply = http_request("POST", MOTO, body, headers, timeout=120)
    assert reply.status == 200, reply
    return re.findall(f"<{wanted}>([^<]*)<", reply.text)


class Account:
    """An instance for each machine, in an Auto Scaling group and a target group."""

    def __init__(self, machines):
        self.addresses = {}
        image = {"ImageId": "ami-12c6146b", "InstanceType": "t3.micro"}
        self._named = {"AutoScalingGroupName": "shop"}
        ask(
            "autoscaling", "CreateLaunchConfiguration", {"LaunchConfigurationName": "shop", **image}
        )
        sizes = {"MinSize": 0, "MaxSize": 9, "AvailabilityZones.member.1": "us-east-1a"}
        group = {**self._named, **sizes, "LaunchConfigurationName": "shop"}
        ask("autoscaling", "CreateAutoScalingGroup", group)
        (vpc,) = ask("ec2", "CreateVpc", {"CidrBlock": "192.0.2.0/24"}, "vpcId")
        targets = {"Name": "shop", "Protocol": "HTTP", "Port": 80, "VpcId": vpc}
        (self.arn,) = ask("elasticloadbalancing", "CreateTargetGroup", targets, "TargetGroupArn")
        for machine in machines:
            fields = {**image, "MinCount": 1, "MaxCount": 1, "PrivateIpAddress": machine.address}
            (instance,) = ask("ec2", "RunInstances", fields, "instanceId")
            self.addresses[instance] = machine.address
            ask("autoscaling", "AttachInstances", {**self._named, "InstanceIds.member.1": instance})
            target = {"Targets.member.1.Id": instance, "Targets.member.1.Port": PORT}
            ask("elasticloadbalancing", "RegisterTargets", {"TargetGroupArn": self.arn, **target})

    def registered(self):
        ids = ask(
            "elasticloadbalancing", "DescribeTargetHealth", {"TargetGroupArn": self.arn}, "Id"
        )
        return [self.addresses[instance] for instance in ids]

    def suspended(self):
        return ask("autoscaling", "DescribeAutoScalingGroups", {}, "ProcessName")

    def suspend(self, process):
        ask(
            "autoscaling", "SuspendProcesses", {**self._named, "ScalingProcesses.member.1": process}
        )


def test_targets_restart_unnoticed_with_health_checks_suspended_and_recover(
    machines, processes, relight
):
    moto = processes.start([require_program("moto_server"), "-H", "127.0.0.1", "-p", "5000"])
    hosts = machines(2)
    serve_app(hosts)
    moto.wait_until(lambda: "Running on" in moto.stderr, "moto listens", timeout=120)
    account = Account(hosts)
    first, second = account.addresses
    aws = hosts[0].home / "aws"
    write_script(aws, f'exec {require_program("/usr/bin/aws")} --endpoint-url {MOTO} "$@"')
    env = {**ACCOUNT, "PATH": f"{aws.parent}:{hosts.env['PATH']}"}
    answers = {"scaling_group": "shop", "target_group": account.arn, "unit": "app", "port": PORT}
    settings = ("pace.soak=1s",)
    recipe = Recipe(relight, "aws-target-group", {**answers, "http": PROBE}, None, env, settings)
    recipe.run("check", "--live")

    suspended_while_out = set()

    def route():
        if len(addresses := account.registered()) < len(hosts) and not suspended_while_out:
            suspended_while_out.add(tuple(account.suspended()))
        return f"http://{random.choice(addresses)}:{PORT}/slow"

    before = pids(hosts)
    with Load(route, clients=1) as load:
        recipe.run("restart", "--hosts", first)
    restarted = pids(hosts)
    assert (load.failures, changed(before, restarted)) == ([], [True, False])
    assert (suspended_while_out, account.suspended()) == ({("HealthCheck",)}, [])

    account.suspend("HealthCheck")
    hosts[1].kill()
    # moto checks no target's health, so it never bears out relight's probes as AWS would.
    recipe.run("recover", "--broken", second)
    assert changed(restarted, pids(hosts)) == [False, True]
    assert (len(account.registered()), account.suspended()) == (2, ["HealthCheck"])
