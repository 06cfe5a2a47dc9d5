//! Clusters and changes on which a forecast could easily be quadratic. Each change reaches a fifth of the nodes.

use poolwright_forecast::{ClusterChange, DrainMode, Method, NodeUpdate, Pool, Pools};
use poolwright_model::{Taint, TaintEffect};
use serde_json::{Value, json};

use super::cluster::{Cluster, Disk, HOST, Owner, PODS_PER_NODE, RACK, Workload, ZONE, node_name, pool_name};

/// Makes a cluster of this many nodes.
type MakeCluster = fn(usize) -> Cluster;

pub(super) const SHAPES: &[(&str, MakeCluster)] = &[
    ("plain pods", |nodes| Cluster::of(nodes, Workload::numbered)),
    ("mixed charts", mixed),
    ("anti-affinity on Helm's labels", |nodes| in_one_namespace(nodes, |it| it.anti_affinity(HOST))),
    ("a budget each, on Helm's labels", |nodes| in_one_namespace(nodes, Workload::with_budget)),
    ("selectors with only expressions", expressions),
    ("1,000 tenants that avoid each other", tenants),
    ("20 workloads with a pod on each node", one_on_each_node),
    ("one workload spread over hosts and zones", one_spread_workload),
    ("spread over racks", |nodes| in_one_namespace(nodes, |it| it.spread(RACK))),
    ("pod affinity", pod_affinity),
    ("host ports", host_ports),
    ("StatefulSets with zonal volumes", |nodes| stateful_sets(nodes, Disk::Zonal)),
    ("StatefulSets with local volumes", |nodes| stateful_sets(nodes, Disk::Local)),
    ("every pod its own workload", jobs),
    ("15,000 small workloads with budgets", small_workloads),
    ("a full cluster", full),
    ("a full cluster with 1,000 priorities", priorities),
    ("a full cluster that autoscales", autoscaling),
    ("pools of five nodes", small_pools),
    ("mixed, a rotation", |nodes| rotated(mixed(nodes))),
    ("one spread workload, a rotation", |nodes| rotated(one_spread_workload(nodes))),
    ("mixed, NoSchedule on a pool", no_schedule),
    ("mixed, 1,000 drains in one forecast", drains),
    ("mixed, 1,000 taints in one forecast", |nodes| Cluster { forecasts: vec![taints(nodes)], ..mixed(nodes) }),
    ("mixed, 1,000 taint resources", taint_resources),
];

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl Workload {
    fn with(mut self, field: &str, value: Value) -> Self {
        self.spec[field] = value;
        self
    }

    fn with_term(mut self, kind: &str, key: &str, selector: Value) -> Self {
        self.spec["affinity"][kind][REQUIRED] = json!([{"topologyKey": key, "labelSelector": selector}]);
        self
    }

    fn anti_affinity(self, key: &str) -> Self {
        let selector = self.selector();
        self.with_term("podAntiAffinity", key, selector)
    }

    fn spread(self, key: &str) -> Self {
        let mut constraints = self.spec["topologySpreadConstraints"].as_array().cloned().unwrap_or_default();
        constraints.push(json!({
            "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": self.selector(),
            "nodeTaintsPolicy": "Honor",
        }));
        self.with("topologySpreadConstraints", constraints.into())
    }

    fn with_port(self, port: usize) -> Self {
        self.with("containers", json!([{"ports": [{"hostPort": port}]}]))
    }

    fn with_budget(self) -> Self {
        Self { budget: Some(self.selector()), ..self }
    }

    fn on_pool(self, pool: usize) -> Self {
        Self { pool: Some(pool), ..self }.with("nodeSelector", json!({"pool": pool_name(pool)}))
    }
}

fn base_workload(number: usize) -> Workload {
    Workload { namespace: "default".into(), ..Workload::numbered(number) }
}

fn in_one_namespace(nodes: usize, adjust: fn(Workload) -> Workload) -> Cluster {
    Cluster::of(nodes, move |number| adjust(base_workload(number)))
}

/// Four DaemonSets and an ingress controller, and then what the common charts make, in a fixed proportion.
fn mixed(nodes: usize) -> Cluster {
    Cluster::of(nodes, move |number| {
        let base = Workload { variables: 20, ..Workload::numbered(number) };
        let sized = |replicas| Workload { replicas, variables: 20, ..Workload::numbered(number) };
        let stateful = |replicas| Workload { owner: Owner::StatefulSet(Disk::Zonal), ..sized(replicas) };
        match (number, number % 10) {
            (0..4, _) => Workload { owner: Owner::DaemonSet, ..sized(nodes) }
                .with_port(9100 + number)
                .with("tolerations", json!([{"operator": "Exists"}]))
                .with("priority", 2_000_001_000.into()),
            (4, _) => sized(nodes / 10).with_port(443).anti_affinity(HOST).spread(ZONE).with_budget(),
            (_, 0) => stateful(3).anti_affinity(HOST).with_budget(),
            (_, 1) => stateful(9).anti_affinity(HOST).spread(ZONE).with_budget(),
            (_, 2) => sized(3).anti_affinity(ZONE).with_budget().with("priority", 1000.into()),
            (_, 3) => base.spread(ZONE).spread(HOST).with_budget(),
            (_, 4) => sized(12).with_term("podAffinity", ZONE, Workload::numbered(number - 1).selector()),
            (_, 5) => sized(20).anti_affinity(HOST).with_budget(),
            (_, 6) => sized(10).on_pool(number / 10 % 5),
            (_, 7) => Workload { owner: Owner::Job, ..sized(1) }.with("priority", (-10).into()),
            (_, 8) => sized(2),
            _ => sized(30).with_budget(),
        }
    })
}

fn expressions(nodes: usize) -> Cluster {
    in_one_namespace(nodes, |workload| {
        let names = [workload.name.clone(), format!("{}-canary", workload.name)];
        let selector = json!({"matchExpressions": [
            {"key": "app.kubernetes.io/component", "operator": "Exists"},
            {"key": "app.kubernetes.io/instance", "operator": "In", "values": names},
            {"key": "app.kubernetes.io/name", "operator": "NotIn", "values": ["test"]},
        ]});
        Workload { budget: Some(selector.clone()), ..workload }.with_term("podAntiAffinity", HOST, selector)
    })
}

/// Each tenant has five nodes to itself, as with `mismatchLabelKeys`.
fn tenants(nodes: usize) -> Cluster {
    let tenant = |number| {
        let key = "app.kubernetes.io/instance";
        let others = json!({"matchExpressions": [
            {"key": key, "operator": "Exists"},
            {"key": key, "operator": "NotIn", "values": [base_workload(number).name]},
        ]});
        Workload { pool: Some(number), replicas: 5 * PODS_PER_NODE, ..base_workload(number) }.with_term(
            "podAntiAffinity",
            HOST,
            others,
        )
    };
    let drains = (0..nodes / 5).map(|node| ClusterChange::DrainNode(node_name(node)));
    Cluster { pool_count: nodes / 5, forecasts: vec![drains.collect()], ..Cluster::of(nodes, tenant) }
}

fn one_on_each_node(nodes: usize) -> Cluster {
    Cluster::of(nodes, move |number| match number {
        0..20 => Workload { replicas: nodes, ..base_workload(number) }.anti_affinity(HOST),
        _ => base_workload(number),
    })
}

fn one_spread_workload(nodes: usize) -> Cluster {
    let replicas = nodes * PODS_PER_NODE;
    Cluster::of(nodes, move |number| Workload { replicas, ..base_workload(number) }.spread(HOST).spread(ZONE))
}

/// Each second workload must share a host with the one before it.
fn pod_affinity(nodes: usize) -> Cluster {
    Cluster::of(nodes, |number| match number % 2 {
        0 => base_workload(number).anti_affinity(HOST),
        _ => base_workload(number).with_term("podAffinity", HOST, base_workload(number - 1).selector()),
    })
}

fn host_ports(nodes: usize) -> Cluster {
    Cluster::of(nodes, move |number| Workload { replicas: nodes / 2, ..base_workload(number) }.with_port(7000 + number))
}

fn stateful_sets(nodes: usize, disk: Disk) -> Cluster {
    Cluster::of(nodes, move |number| Workload { owner: Owner::StatefulSet(disk), ..base_workload(number) }.spread(ZONE))
}

/// Nearly every Job has requests of its own.
fn job(number: usize) -> Workload {
    Workload { owner: Owner::Job, replicas: 1, mebibytes: 128 + number * 101 % 1021, ..base_workload(number) }
}

fn jobs(nodes: usize) -> Cluster {
    Cluster::of(nodes, job)
}

fn small_workloads(nodes: usize) -> Cluster {
    in_one_namespace(nodes, |it| Workload { replicas: 10, ..it }.anti_affinity(HOST).spread(ZONE).with_budget())
}

/// Some nodes have no CPU left and others no memory, so the most that is free of each says little.
fn full(nodes: usize) -> Cluster {
    let workload = |number| {
        let (millicores, mebibytes) = if number % 2 == 0 { (530, 1000) } else { (250, 2170) };
        Workload { millicores: millicores - number / 2 % 7, mebibytes: mebibytes - number / 14 % 61, ..job(number) }
    };
    Cluster::of(nodes, workload)
}

/// The pods of lower priority are many, and too small to make room.
fn priorities(nodes: usize) -> Cluster {
    // Each node gets 15 large pods, and then 15 small ones.
    let large = nodes * PODS_PER_NODE / 2 / base_workload(0).replicas;
    Cluster::of(nodes, move |number| {
        let (millicores, priority) = if number < large { (1050, 10_000 + number % 500) } else { (10, number % 500) };
        Workload { millicores, ..base_workload(number) }.with("priority", priority.into())
    })
}

fn pool(number: usize) -> Pool {
    Pool { name: Some(pool_name(number)), ..Pool::default() }
}

fn autoscaled(number: usize, max_nodes: usize) -> Pool {
    Pool { max_nodes: max_nodes.try_into().ok(), ..pool(number) }
}

fn autoscaling(nodes: usize) -> Cluster {
    let mut cluster = in_one_namespace(nodes, |it| Workload { millicores: 530, ..it }.anti_affinity(HOST).spread(ZONE));
    cluster.pools.pools = (0..5).map(|number| autoscaled(number, nodes)).collect();
    cluster
}

fn update(before: Pool, after: Pool, method: Method) -> ClusterChange {
    ClusterChange::UpdatePool { before: before.into(), after: after.into(), method, drain: DrainMode::HonoursBudgets }
}

/// Each pool autoscales, and has a DaemonSet and workloads of its own. Half have a taint. A fifth are upgraded.
fn small_pools(nodes: usize) -> Cluster {
    let pool_count = nodes / 5;
    let workload = move |number| {
        let pool = number / 4 % pool_count;
        let tolerations = json!([{"key": "dedicated", "value": pool_name(pool)}]);
        match number % 4 {
            0 => Workload { owner: Owner::DaemonSet, replicas: 5, ..base_workload(number) }.on_pool(pool),
            1 => base_workload(number).on_pool(pool).spread(HOST),
            2 => Workload { pool: Some(pool), ..base_workload(number) }.spread(ZONE),
            _ => Workload { pool: Some(pool), replicas: 45, ..base_workload(number) }.anti_affinity(HOST),
        }
        .with("tolerations", tolerations)
    };
    let taints = move |node| match node % pool_count {
        pool if pool % 2 == 0 => json!([{"key": "dedicated", "value": pool_name(pool), "effect": "NoSchedule"}]),
        _ => json!([]),
    };
    let upgrade = |number| update(autoscaled(number, 10), autoscaled(number, 10), Method::Recreate);
    let forecasts = vec![(0..pool_count).step_by(5).map(upgrade).collect()];
    let mut cluster = Cluster { pool_count, taints: Box::new(taints), forecasts, ..Cluster::of(nodes, workload) };
    cluster.pools.pools = (0..pool_count).map(|number| autoscaled(number, 10)).collect();
    cluster
}

fn rotated(cluster: Cluster) -> Cluster {
    let rotation = update(pool(0), pool(0), Method::Rotate { temporary: "temporary".into() });
    Cluster { forecasts: vec![vec![rotation]], ..cluster }
}

fn taint(value: String, effect: TaintEffect) -> Taint {
    Taint { key: "maintenance".into(), value, effect }
}

fn no_schedule(nodes: usize) -> Cluster {
    let mut tainted = pool(0);
    tainted.shape.taints.push(taint("soon".into(), TaintEffect::NoSchedule));
    Cluster { forecasts: vec![vec![update(pool(0), tainted, Method::InPlace)]], ..mixed(nodes) }
}

fn drains(nodes: usize) -> Cluster {
    let drains = (0..nodes).step_by(5).map(|node| ClusterChange::DrainNode(node_name(node)));
    Cluster { forecasts: vec![drains.collect()], ..mixed(nodes) }
}

/// A different taint for every fifth node.
fn taints(nodes: usize) -> Vec<ClusterChange> {
    let edit = |node| NodeUpdate {
        add_taints: vec![taint(format!("ticket-{node}"), TaintEffect::NoExecute)],
        ..NodeUpdate::default()
    };
    (0..nodes).step_by(5).map(|node| ClusterChange::EditNode { node: node_name(node), edit: edit(node) }).collect()
}

/// As the provider does: a forecast for each resource, all of one snapshot.
fn taint_resources(nodes: usize) -> Cluster {
    let forecasts = taints(nodes).into_iter().map(|change| vec![change]).collect();
    Cluster { forecasts, pools: Pools::default(), ..mixed(nodes) }
}
