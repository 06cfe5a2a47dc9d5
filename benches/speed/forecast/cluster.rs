//! A made-up cluster, as the pages that its API server would send. They are made one at a time, to keep them out of
//! the peak memory.

use std::iter;
use std::rc::Rc;

use poolwright_forecast::{ClusterChange, DrainMode, Kind, Pools};
use serde_json::{Value, json};

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const RACK: &str = "example.com/rack";
pub(super) const PODS_PER_NODE: usize = 30;
const PAGE_SIZE: usize = 1000;
const DISKS: &str = "disk.csi.example.com";

pub(super) struct Cluster {
    pub nodes: usize,
    /// Node `n` is in pool `n % pool_count`.
    pub pool_count: usize,
    /// Returns the taints of the node with this number.
    pub taints: Box<dyn Fn(usize) -> Value>,
    pub allocatable: Value,
    /// Returns the workload with this number. Workloads are added until nodes average [`PODS_PER_NODE`] pods.
    pub workload: Box<dyn Fn(usize) -> Workload>,
    pub pools: Pools,
    /// The changes of each forecast that is made.
    pub forecasts: Vec<Vec<ClusterChange>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Deployment,
    StatefulSet(Disk),
    DaemonSet,
    Job,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disk {
    Zonal,
    Local,
}

pub(super) struct Workload {
    pub name: String,
    pub namespace: String,
    pub owner: Owner,
    pub replicas: usize,
    pub millicores: usize,
    pub mebibytes: usize,
    /// How many environment variables it has. They make up much of a real pod, and only cost parsing.
    pub variables: usize,
    /// The pods' spec, without their node, requests and volumes.
    pub spec: Value,
    /// The selector of its budget.
    pub budget: Option<Value>,
    /// The pool that the pods run on. `None` deals them out over all nodes.
    pub pool: Option<usize>,
}

/// One of a workload's pods.
struct Replica {
    workload: Rc<Workload>,
    ordinal: usize,
    node: usize,
}

pub(super) fn node_name(number: usize) -> String {
    format!("node-{number:04}")
}

pub(super) fn pool_name(number: usize) -> String {
    format!("p{number}")
}

fn zone(node: usize) -> String {
    format!("zone-{}", node % 3)
}

impl Workload {
    /// A Deployment of 50 pods, in a namespace with 29 others.
    pub(super) fn numbered(number: usize) -> Self {
        Self {
            name: format!("app-{number:06}"),
            namespace: format!("team-{:04}", number / 30),
            owner: Owner::Deployment,
            replicas: 50,
            millicores: 100 + number * 37 % 300,
            mebibytes: 128 + number * 101 % 1024,
            variables: 0,
            spec: json!({"containers": [{}]}),
            budget: None,
            pool: None,
        }
    }

    /// As a Helm chart selects its pods. Only the second label tells one release from another.
    pub(super) fn selector(&self) -> Value {
        json!({"matchLabels": {
            "app.kubernetes.io/component": "server",
            "app.kubernetes.io/instance": self.name,
            "app.kubernetes.io/name": "service",
        }})
    }
}

impl Replica {
    fn name(&self) -> String {
        format!("{}-{:05}", self.workload.name, self.ordinal)
    }

    fn disk(&self) -> Option<Disk> {
        if let Owner::StatefulSet(disk) = self.workload.owner { Some(disk) } else { None }
    }

    fn pod(&self) -> Value {
        let Workload { name, namespace, millicores, mebibytes, .. } = &*self.workload;
        let (mut labels, mut spec) = (self.workload.selector()["matchLabels"].take(), self.workload.spec.clone());
        labels["app.kubernetes.io/managed-by"] = "Helm".into();
        labels["helm.sh/chart"] = "service-1.4.2".into();
        let (version, kind, owner) = match self.workload.owner {
            Owner::Deployment => {
                labels["pod-template-hash"] = "5d".into();
                ("apps/v1", "ReplicaSet", format!("{name}-5d"))
            }
            Owner::StatefulSet(_) => {
                labels["apps.kubernetes.io/pod-index"] = self.ordinal.to_string().into();
                labels["statefulset.kubernetes.io/pod-name"] = self.name().into();
                spec["volumes"] = json!([{"persistentVolumeClaim": {"claimName": format!("data-{}", self.name())}}]);
                ("apps/v1", "StatefulSet", name.clone())
            }
            Owner::DaemonSet => ("apps/v1", "DaemonSet", name.clone()),
            Owner::Job => ("batch/v1", "Job", name.clone()),
        };
        let variable = |number| json!({"name": format!("SETTING_{number}"), "value": "x".repeat(60)});
        spec["nodeName"] = node_name(self.node).into();
        spec["containers"][0]["env"] = (0..self.workload.variables).map(variable).collect();
        spec["containers"][0]["resources"] =
            json!({"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}});
        let mut pod = json!({
            "metadata": {
                "namespace": namespace,
                "name": self.name(),
                "ownerReferences": [{"apiVersion": version, "kind": kind, "name": owner, "controller": true}],
            },
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        (pod["metadata"]["labels"], pod["spec"]) = (labels, spec);
        pod
    }

    fn claim(&self) -> Option<Value> {
        self.disk()?;
        let metadata = json!({"namespace": self.workload.namespace, "name": format!("data-{}", self.name())});
        Some(json!({"metadata": metadata, "spec": {"volumeName": format!("pvc-{}", self.name())}}))
    }

    fn volume(&self) -> Option<Value> {
        let (key, value) = match self.disk()? {
            Disk::Zonal => (ZONE, zone(self.node)),
            Disk::Local => (HOST, node_name(self.node)),
        };
        let terms = json!([{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]);
        Some(json!({
            "metadata": {"name": format!("pvc-{}", self.name())},
            "spec": {"csi": {"driver": DISKS}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}},
        }))
    }

    /// The first replica stands for its workload.
    fn budget(&self) -> Option<Value> {
        let Workload { name, namespace, replicas, budget, .. } = &*self.workload;
        let selector = budget.as_ref().filter(|_| self.ordinal == 0)?;
        Some(json!({
            "metadata": {"namespace": namespace, "name": name},
            "spec": {"maxUnavailable": 1, "selector": selector},
            "status": {"expectedPods": replicas},
        }))
    }
}

impl Cluster {
    /// Five pools that are half full, of which one is deleted.
    pub(super) fn of(nodes: usize, workload: impl Fn(usize) -> Workload + 'static) -> Self {
        Self {
            nodes,
            pool_count: 5,
            taints: Box::new(|_| json!([])),
            allocatable: json!({"cpu": "16", "memory": "64Gi", "pods": "110"}),
            workload: Box::new(workload),
            pools: Pools { labels: vec!["pool".into()], ..Pools::default() },
            forecasts: vec![vec![ClusterChange::DeletePool { name: pool_name(0), drain: DrainMode::HonoursBudgets }]],
        }
    }

    fn node(&self, number: usize) -> Value {
        let labels = json!({
            HOST: node_name(number),
            ZONE: zone(number),
            RACK: format!("rack-{}", number / 20),
            "pool": pool_name(number % self.pool_count),
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": "standard-16",
            "topology.kubernetes.io/region": "north",
        });
        json!({
            "metadata": {"name": node_name(number), "labels": labels},
            "spec": {"taints": (self.taints)(number)},
            "status": {"allocatable": self.allocatable},
        })
    }

    fn replicas(&self) -> impl Iterator<Item = Replica> {
        let workloads = (0..).map(|number| Rc::new((self.workload)(number)));
        let replicas =
            workloads.flat_map(|workload| iter::repeat_n(Rc::clone(&workload), workload.replicas).enumerate());
        replicas.zip(0..self.nodes * PODS_PER_NODE).map(|((ordinal, workload), number)| {
            let in_pool = |pool| pool + number % (self.nodes / self.pool_count) * self.pool_count;
            Replica { node: workload.pool.map_or(number % self.nodes, in_pool), workload, ordinal }
        })
    }

    fn objects(&self, kind: Kind) -> Box<dyn Iterator<Item = Value> + '_> {
        let drivers = json!([{"name": DISKS, "allocatable": {"count": 64}}]);
        let limits = move |node| json!({"metadata": {"name": node_name(node)}, "spec": {"drivers": drivers}});
        match kind {
            Kind::Nodes => Box::new((0..self.nodes).map(|number| self.node(number))),
            Kind::Pods => Box::new(self.replicas().map(|replica| replica.pod())),
            Kind::Budgets => Box::new(self.replicas().filter_map(|replica| replica.budget())),
            Kind::Claims => Box::new(self.replicas().filter_map(|replica| replica.claim())),
            Kind::Volumes => Box::new(self.replicas().filter_map(|replica| replica.volume())),
            Kind::VolumeLimits => Box::new((0..self.nodes).map(limits)),
            Kind::Namespaces | Kind::DaemonSets | Kind::NodePools => Box::new(iter::empty()),
        }
    }

    pub(super) fn pages(&self, kind: Kind) -> impl Iterator<Item = String> {
        let (mut objects, mut has_more) = (self.objects(kind).peekable(), true);
        iter::from_fn(move || {
            has_more.then(|| {
                let items: Vec<_> = objects.by_ref().take(PAGE_SIZE).map(|object| object.to_string()).collect();
                has_more = objects.peek().is_some();
                let next = if has_more { "more" } else { "" };
                format!(r#"{{"metadata":{{"continue":"{next}"}},"items":[{}]}}"#, items.join(","))
            })
        })
    }
}
