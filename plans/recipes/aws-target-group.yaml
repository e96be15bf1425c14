# A systemd service on the instances of an Auto Scaling group, behind an AWS target group.
# Tested against moto 5.1 with the aws command 2.9. It has not met AWS itself.
version: 1
name: aws-target-group
vars:
  scaling_group: FILL-IN   # FILL IN: the Auto Scaling group's name
  target_group: FILL-IN   # FILL IN: the target group's ARN
  unit: FILL-IN   # FILL IN: the service's systemd unit
  port: 8080   # FILL IN: the port that the targets are registered with

# Not from the target group, which forgets a host while it is out.
hosts:
  command:
    - aws
    - ec2
    - describe-instances
    - --filters
    - Name=tag:aws:autoscaling:groupName,Values={{scaling_group}}
    - Name=instance-state-name,Values=running
    - "--query=Reservations[].Instances[].{name: InstanceId, address: PrivateIpAddress}"
    - --output=json

restart: {ssh: "sudo systemctl restart {{unit}}"}
identity: {systemd: "{{unit}}"}

probes:
  - name: work
    http: "http://{{address}}:{{port}}/"   # FILL IN: a page that does real work

# Or Auto Scaling may replace an instance while it restarts. What was suspended before stays so.
suspend:
  - name: health-checks
    read:
      command: [aws, autoscaling, describe-auto-scaling-groups, --output=json,
                --auto-scaling-group-names, "{{scaling_group}}"]
      jq: '.AutoScalingGroups[0].SuspendedProcesses | any(.ProcessName == "HealthCheck")'
      timeout: 30s
    set:
      command: [aws, autoscaling, suspend-processes, --scaling-processes, HealthCheck,
                --auto-scaling-group-name, "{{scaling_group}}"]
    restore:
      command:
        - sh
        - -c
        - >-
          [ {{value}} = true ] || aws autoscaling resume-processes --scaling-processes HealthCheck
          --auto-scaling-group-name {{scaling_group}}

balancer:
  calls:
    drain:
      command:
        - sh
        - -c
        - >-
          aws elbv2 deregister-targets --target-group-arn {{target_group}}
          --targets $(printf 'Id=%s,Port={{port}} ' {{hosts}})
      timeout: 30s
    enable:
      command:
        - sh
        - -c
        - >-
          aws elbv2 register-targets --target-group-arn {{target_group}}
          --targets $(printf 'Id=%s,Port={{port}} ' {{hosts}})
      timeout: 30s
    states:
      command:
        - aws
        - elbv2
        - describe-target-health
        - --target-group-arn={{target_group}}
        - --query=TargetHealthDescriptions[?Target.Port==`{{port}}`].[Target.Id,TargetHealth.State]
        - --output=text
      timeout: 30s
    unlisted: out   # A target leaves the list once it has drained.

# Longer than the group's deregistration delay, and than its checks need to pass a target.
drain: {timeout: 6m}
pace: {poll: 5s, soak: 3m}
