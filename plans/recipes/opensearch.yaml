# OpenSearch: stops a node only while the cluster is green, with replicas' allocation suspended.
# Tested against OpenSearch 3.5.0 with no security plugin: three nodes, a lost quorum, a full stop.
version: 1
name: opensearch
vars:
  unit: opensearch
  api: "http://{{address}}:9200"
  cluster_url: "http://search.invalid:9200"   # FILL IN: where the cluster as a whole answers
x-http: &http   # For the security plugin.
  tls: null       # {ca: root-ca.pem}
  headers: null   # {Authorization: "Basic {{env.OPENSEARCH_LOGIN}}"}

hosts:
  list: ["search[1-3].invalid"]   # FILL IN: every node

restart: {ssh: "sudo systemctl restart {{unit}}"}
start: {ssh: "sudo systemctl start {{unit}}"}   # leaves alone one that is still starting
identity: {systemd: "{{unit}}"}

probes:
  - name: joined
    http: {<<: *http, url: "{{api}}/_cluster/health?local=true"}
    json: /discovered_cluster_manager
    equals: true

cluster:
  # One node is out at a time, and those that can be elected keep their majority.
  groups:
    http: {<<: *http, url: "{{api}}/_nodes/_local?filter_path=nodes.*.roles"}
    jq: '["nodes", (.nodes[].roles[] | select(. == "cluster_manager" or . == "master"))]'
  # This node and the manager are one node.
  leader:
    http: {<<: *http, url: "{{api}}/_nodes/_local,_cluster_manager?filter_path=_nodes"}
    json: /_nodes/total
    equals: 1
  # After a lost quorum, a fault in OpenSearch can leave a primary that takes no writes. Its replica
  # then stays at stage init in _cat/recovery, and `recover` waits. POST this to _cluster/reroute:
  # {"commands": [{"cancel": {"index": I, "shard": N, "node": SOURCE_NODE, "allow_primary": true}}]}
  health: {http: {<<: *http, url: "{{api}}/_cluster/health"}, json: /status, equals: green}

# While a node is away, its shards wait for it instead of being copied to the others.
suspend:
  - name: allocation
    during: [restart]
    around: host
    read:
      http: {<<: *http, url: "{{cluster_url}}/_cluster/settings?flat_settings&include_defaults"}
      jq: (.defaults + .persistent)["cluster.routing.allocation.enable"]
    set:
      http:
        <<: *http
        url: "{{cluster_url}}/_cluster/settings"
        method: PUT
        body: {persistent: {cluster.routing.allocation.enable: primaries}}
    restore:
      http:
        <<: *http
        url: "{{cluster_url}}/_cluster/settings"
        method: PUT
        body: {persistent: {cluster.routing.allocation.enable: "{{value}}"}}

pace:
  stall: 2h   # the longest that a node's shards may take to catch up
