//! Small clusters, written as the API would list them. tests/product/judge compares with the real scheduler.

mod budgets;
mod estimates;
mod outages;
mod placing;
mod pools;
mod provisioning;
mod reading;
mod retiring;
mod seeded;
mod tainting;
mod uncertainty;

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    AutoProvisioning, ClusterChange, DrainMode, Fate, Forecast, Kind, Method, NodeUpdate, Pool, Pools, Snapshot,
    forecast,
};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

#[derive(Default)]
struct TestCluster {
    objects: HashMap<Kind, Vec<Value>>,
    unreadable: Vec<Kind>,
    pools: Vec<Pool>,
    auto_provisioning: Option<AutoProvisioning>,
}

fn merge(into: &mut Value, patch: Value) {
    match (into, patch) {
        (Value::Object(into), Value::Object(patch)) => {
            patch.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, patch) => *into = patch,
    }
}

impl TestCluster {
    /// Nodes of 4 CPUs, each in the pool named by its first letter.
    fn of(nodes: &[&str]) -> Self {
        nodes.iter().fold(Self::default(), |cluster, name| cluster.node(name, json!({})))
    }

    fn add(mut self, kind: Kind, mut object: Value, patch: Value) -> Self {
        merge(&mut object, patch);
        self.objects.entry(kind).or_default().push(object);
        self
    }

    fn node(self, name: &str, patch: Value) -> Self {
        let node = json!({
            "metadata": {"name": name, "labels": {"pool": name[..1], HOST: name}},
            "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "30"}},
        });
        self.add(Kind::Nodes, node, patch)
    }

    fn labelled(self, name: &str, labels: Value) -> Self {
        self.node(name, json!({"metadata": {"labels": labels}}))
    }

    /// A ready pod of the Deployment named by what comes before the `-`.
    fn patched_pod(self, name: &str, node: &str, patch: Value) -> Self {
        let app = name.split('-').next().unwrap();
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-5d"), "controller": true});
        let labels = json!({"app": app, "pod-template-hash": "5d"});
        let pod = json!({
            "metadata": {"namespace": "shop", "name": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {"nodeName": node},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.add(Kind::Pods, pod, patch)
    }

    fn pod(self, name: &str, node: &str, spec: Value) -> Self {
        self.patched_pod(name, node, json!({"spec": spec}))
    }

    fn owned_pod(self, name: &str, node: &str, [version, kind]: [&str; 2], spec: Value) -> Self {
        let owner = json!({"apiVersion": version, "kind": kind, "name": name.split('-').next(), "controller": true});
        self.patched_pod(name, node, json!({"metadata": {"ownerReferences": [owner]}, "spec": spec}))
    }

    fn pool(mut self, pool: Pool) -> Self {
        self.pools.push(pool);
        self
    }

    fn without(mut self, kind: Kind) -> Self {
        self.unreadable.push(kind);
        self
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for kind in Kind::ALL.into_iter().filter(|kind| !self.unreadable.contains(kind)) {
            snapshot.add_page(kind, json!({"items": self.objects.get(&kind)}).to_string().as_bytes()).unwrap();
        }
        snapshot
    }

    fn pools(&self) -> Pools {
        Pools {
            labels: vec!["pool".into()],
            pools: self.pools.clone(),
            auto_provisioning: self.auto_provisioning.clone(),
        }
    }

    fn forecast(&self, changes: &[ClusterChange]) -> Forecast {
        forecast(&self.snapshot(), &self.pools(), changes)
    }
}

const DAEMON_SET: [&str; 2] = ["apps/v1", "DaemonSet"];

fn cpu(amount: &str) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": amount}}}]})
}

fn pool(name: &str) -> Pool {
    Pool { name: Some(name.into()), ..Pool::default() }
}

fn update(before: Pool, method: Method, edit: impl FnOnce(&mut Pool)) -> ClusterChange {
    let mut after = before.clone();
    edit(&mut after);
    ClusterChange::UpdatePool { before: before.into(), after: after.into(), method, drain: DrainMode::HonoursBudgets }
}

fn taint_pool(name: &str, taint: &str) -> ClusterChange {
    update(pool(name), Method::InPlace, |pool| pool.shape.taints.push(taint.parse().unwrap()))
}

fn edit_node(node: &str, edit: NodeUpdate) -> ClusterChange {
    ClusterChange::EditNode { node: node.into(), edit }
}

fn delete(name: &str) -> ClusterChange {
    ClusterChange::DeletePool { name: name.into(), drain: DrainMode::HonoursBudgets }
}

fn fates(forecast: &Forecast) -> Vec<(&str, Fate)> {
    forecast.pods.iter().map(|pod| (&*pod.name, pod.fate)).collect()
}

/// The fate and reason of the one pod that is affected.
#[track_caller]
fn only(forecast: Forecast) -> (Fate, String) {
    let [pod] = &forecast.pods[..] else { panic!("expected one pod: {forecast:#?}") };
    (pod.fate, pod.reason.to_string())
}
