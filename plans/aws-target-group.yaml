# EC2 instances in a target group, through the aws command. Hosts are named by instance ID.
# This plan is tested against a stand-in for that command, never against AWS.
# An Auto Scaling group with ELB health checks may replace an instance while it restarts: suspend
# its HealthCheck and ReplaceUnhealthy processes for the run, or put the instances in Standby.
version: 1
name: shop
vars:
  port: 8080
  group: arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/shop/0123456789abcdef
hosts:
  list:
    - {name: i-0a00000000000001, address: 192.0.2.11}
    - {name: i-0a00000000000002, address: 192.0.2.12}
    - {name: i-0a00000000000003, address: 192.0.2.13}
    - {name: i-0a00000000000004, address: 192.0.2.14}
ssh: {user: ec2-user}

restart: {ssh: sudo systemctl restart shop}
identity: {systemd: shop.service}
probes:
  - {name: basket, http: "http://{{address}}:{{port}}/basket"}

balancer:
  calls:
    # {{hosts}} alone becomes one argument a host; the shell gives each its Id= and Port=.
    drain:
      command:
        - sh
        - -c
        - aws elbv2 deregister-targets --target-group-arn "$0" --targets $(printf 'Id=%s,Port={{port}} ' "$@")
        - "{{group}}"
        - "{{hosts}}"
      timeout: 30s
    enable:
      command:
        - sh
        - -c
        - aws elbv2 register-targets --target-group-arn "$0" --targets $(printf 'Id=%s,Port={{port}} ' "$@")
        - "{{group}}"
        - "{{hosts}}"
      timeout: 30s
    states:
      command:
        - aws
        - elbv2
        - describe-target-health
        - --target-group-arn={{group}}
        - --query=TargetHealthDescriptions[?Target.Port==`{{port}}`].[Target.Id,TargetHealth.State]
        - --output=text
      timeout: 30s
    unlisted: out # A target leaves the list once it has drained.

# Longer than the group's deregistration delay, and than its checks need to pass a target.
drain: {timeout: 6m}
pace: {poll: 5s, soak: 3m}
