//! Sets each random cluster up on one real control plane, and waits for its scheduler and controllers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use poolwright_forecast::{Kind, Snapshot};
use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Kubernetes, Result, ensure};
use serde_json::{Value, json};

use super::barrier::BARRIER;
use super::generate::{CLAIMS, Case, Controller, DRIVER, NAMESPACES, Node, POOL, UNSCHEDULABLE, Workload, ZONE, ZONES};

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub(super) struct Pod {
    pub namespace: String,
    pub name: String,
    pub app: String,
    pub node: Option<String>,
    pub is_running: bool,
    /// The scheduler has tried it and found no node.
    pub is_unschedulable: bool,
    pub is_gated: bool,
}

pub(super) struct Cluster {
    pub api: Kubernetes,
    pub probes: Cell<u32>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn until<T>(what: &str, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = check()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < TIMEOUT, "waited {TIMEOUT:?} for {what}");
        std::thread::sleep(Duration::from_millis(40) + start.elapsed() / 8);
    }
}

impl Pod {
    pub(super) fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    pub(super) fn is_among(&self, pods: &[Self]) -> bool {
        pods.iter().any(|pod| pod.name == self.name)
    }

    pub(super) fn is_on(&self, nodes: &[&Node]) -> bool {
        nodes.iter().any(|node| Some(&node.name) == self.node.as_ref())
    }
}

impl Node {
    pub(super) fn path(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }
}

impl Workload {
    pub(super) fn path(&self, group: &str, resource: &str) -> String {
        format!("{group}/namespaces/{}/{resource}", self.namespace)
    }

    pub(super) fn budget_path(&self) -> String {
        format!("{}/{}", self.path("/apis/policy/v1", "poddisruptionbudgets"), self.name)
    }
}

impl Cluster {
    pub(super) fn new(api: Kubernetes) -> Result<Self> {
        let cluster = Self { api, probes: Cell::new(0) };
        for name in NAMESPACES.into_iter().chain([BARRIER]) {
            cluster.post("/api/v1/namespaces", json!({"metadata": {"name": name}}))?;
        }
        let taints = json!([{"key": BARRIER, "effect": "NoSchedule"}]);
        let status = json!({"allocatable": {"pods": "100"}});
        cluster.post(
            "/api/v1/nodes",
            json!({"metadata": {"name": BARRIER}, "spec": {"taints": taints}, "status": status}),
        )?;
        for number in 0..CLAIMS {
            let (name, size, modes) = (format!("data{number}"), json!({"storage": "1Gi"}), ["ReadWriteOnce"]);
            let terms = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [ZONES[number % 3]]}]}]);
            let volume = json!({"capacity": size, "accessModes": modes, "csi": {"driver": DRIVER, "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
            cluster.post("/api/v1/persistentvolumes", json!({"metadata": {"name": name}, "spec": volume}))?;
            let claim = json!({"metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
                "spec": {"volumeName": name, "accessModes": modes, "resources": {"requests": size}}});
            cluster.post(&format!("/api/v1/namespaces/{}/persistentvolumeclaims", NAMESPACES[0]), claim)?;
        }
        // The binder marks a claim Lost, which the scheduler refuses, if it sees the claim before the volume.
        let claims = format!("/api/v1/namespaces/{}/persistentvolumeclaims", NAMESPACES[0]);
        until("the claims to be bound", || {
            let is_bound = |claim: &Value| claim["status"]["phase"] == "Bound";
            Ok(items(&cluster.api.get(&claims)?["items"]).iter().all(is_bound).then_some(()))
        })?;
        Ok(cluster)
    }

    pub(super) fn post(&self, path: &str, body: Value) -> Result<()> {
        self.api.call(Method::POST, path, &body).map(drop)
    }

    pub(super) fn patch(&self, path: &str, body: Value) -> Result<()> {
        self.api.call(Method::PATCH, path, &body).map(drop)
    }

    /// An object that is already gone is not an error.
    pub(super) fn delete(&self, path: &str) -> Result<()> {
        match self.api.call(Method::DELETE, path, &json!({"gracePeriodSeconds": 0})) {
            Err(error) if !self.api.get(path)?.is_null() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn add_node(&self, node: &Node, limits_volumes: bool) -> Result<()> {
        if limits_volumes {
            let drivers = json!([{"name": DRIVER, "nodeID": node.name, "allocatable": {"count": 1}}]);
            self.post(
                "/apis/storage.k8s.io/v1/csinodes",
                json!({"metadata": {"name": node.name}, "spec": {"drivers": drivers}}),
            )?;
        }
        let spec = json!({"taints": node.taints, "unschedulable": node.cordoned});
        let status = json!({"capacity": node.allocatable, "allocatable": node.allocatable});
        self.post(
            "/api/v1/nodes",
            json!({"metadata": {"name": node.name, "labels": node.labels}, "spec": spec, "status": status}),
        )
    }

    /// Adds the taint too, as this control plane has no node lifecycle controller to do so.
    pub(super) fn cordon(&self, node: &Node) -> Result<()> {
        let taint = json!({"key": UNSCHEDULABLE, "effect": "NoSchedule"});
        let taints: Vec<_> = node.taints.iter().chain([&taint]).collect();
        self.patch(&node.path(), json!({"spec": {"unschedulable": true, "taints": taints}}))
    }

    pub(super) fn delete_pods(&self, is_chosen: impl Fn(&Pod) -> bool) -> Result<()> {
        self.pods()?.iter().filter(|pod| is_chosen(pod)).try_for_each(|pod| self.delete(&pod.path()))
    }

    /// From now on a replacement waits behind a scheduling gate until [`Cluster::settle`]. So all pods leave a node
    /// before any is placed, and the outcome does not depend on how fast they are deleted.
    pub(super) fn gate_replacements(&self, case: &Case) -> Result<()> {
        let is_scheduled =
            |it: &&Workload| it.controller == Controller::ReplicaSet && it.spec.get("nodeName").is_none();
        let gated = json!({"template": {"spec": {"schedulingGates": [{"name": "drain"}]}}});
        for workload in case.workloads.iter().filter(is_scheduled) {
            self.reconciled(&format!("{}/{}", workload.path("/apis/apps/v1", "replicasets"), workload.name), &gated)?;
        }
        Ok(())
    }

    /// Patches an object's spec, and returns its status once its controller has acted on that.
    pub(super) fn reconciled(&self, path: &str, spec: &Value) -> Result<Value> {
        let mut object = self.api.call(Method::PATCH, path, &json!({"spec": spec}))?;
        let generation = object["metadata"]["generation"].take();
        until("a controller", || {
            let status = self.api.get(path)?["status"].take();
            Ok((status["observedGeneration"] == generation).then_some(status))
        })
    }

    /// All pods except the barrier's probes.
    pub(super) fn pods(&self) -> Result<Vec<Pod>> {
        let pod = |pod: &Value| {
            let is_going = pod["metadata"].get("deletionTimestamp").is_some();
            Pod {
                namespace: text(&pod["metadata"]["namespace"]),
                name: text(&pod["metadata"]["name"]),
                app: text(&pod["metadata"]["labels"]["app"]),
                node: pod["spec"].get("nodeName").map(text),
                is_running: !is_going && pod["status"]["phase"] == "Running",
                is_unschedulable: !is_going
                    && pod["spec"].get("nodeName").is_none()
                    && items(&pod["status"]["conditions"]).iter().any(|it| it["reason"] == "Unschedulable"),
                is_gated: pod["spec"].get("schedulingGates").is_some(),
            }
        };
        let list = self.api.get(&format!("/api/v1/pods?fieldSelector=metadata.namespace!%3D{BARRIER}"))?;
        Ok(items(&list["items"]).iter().map(pod).collect())
    }

    /// Waits until each ReplicaSet has its pods, each pod is running or unschedulable, and `also` holds.
    pub(super) fn settle(&self, case: &Case, also: impl Fn(&[Pod]) -> bool) -> Result<Vec<Pod>> {
        let mut last = Vec::new();
        let settled = until("the pods to settle", || {
            last = self.pods()?;
            for pod in last.iter().filter(|pod| pod.is_gated) {
                self.patch(&pod.path(), json!({"spec": {"schedulingGates": null}}))?;
            }
            let is_full = |it: &Workload| last.iter().filter(|pod| pod.app == it.name).count() == it.replicas;
            let is_ours = |pod: &Pod| case.workloads.iter().any(|workload| workload.name == pod.app);
            Ok((last.iter().all(|pod| is_ours(pod) && (pod.is_running || pod.is_unschedulable))
                && case.workloads.iter().filter(|it| it.controller == Controller::ReplicaSet).all(is_full)
                && also(&last))
            .then_some(()))
        });
        settled.map_err(|error| error.context(format!("pods: {last:#?}")))?;
        Ok(last)
    }

    /// An unschedulable pod may only be in backoff. A new pod is tried at once, so this replaces such pods until no
    /// more get scheduled.
    pub(super) fn settle_with_retries(&self, case: &Case, mut pods: Vec<Pod>) -> Result<Vec<Pod>> {
        loop {
            let refused: Vec<_> = pods.iter().filter(|pod| pod.is_unschedulable).cloned().collect();
            refused.iter().try_for_each(|pod| self.delete(&pod.path()))?;
            if !refused.is_empty() {
                pods = self.settle(case, |_| true)?;
            }
            if pods.iter().filter(|pod| pod.is_unschedulable).count() >= refused.len() {
                return Ok(pods);
            }
        }
    }

    /// Creates the cluster, and cuts each workload down to the pods that found a place.
    pub(super) fn build(&self, case: &mut Case) -> Result<Vec<Pod>> {
        case.nodes.iter().try_for_each(|node| self.add_node(node, case.limits_volumes))?;
        self.await_scheduler()?;
        for workload in &case.workloads {
            let (name, labels) = (&workload.name, json!({"app": workload.name}));
            let pod = json!({"metadata": {"name": name, "labels": labels}, "spec": workload.spec});
            let mut set =
                json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": pod}});
            match workload.controller {
                Controller::None => self.post(&workload.path("/api/v1", "pods"), pod)?,
                Controller::ReplicaSet => {
                    set["spec"]["replicas"] = workload.replicas.into();
                    self.post(&workload.path("/apis/apps/v1", "replicasets"), set)?;
                }
                Controller::DaemonSet => {
                    self.post(&workload.path("/apis/apps/v1", "daemonsets"), set)?;
                    self.await_daemons(case)?;
                }
            }
        }
        loop {
            let pods = self.settle(case, |_| true)?;
            let refused: BTreeSet<_> = pods.iter().filter(|pod| pod.is_unschedulable).map(|pod| &pod.app).collect();
            if refused.is_empty() {
                return self.add_budgets(case).map(|()| pods);
            }
            for workload in case.workloads.iter_mut().filter(|workload| refused.contains(&workload.name)) {
                workload.replicas = pods.iter().filter(|pod| pod.app == workload.name && pod.is_running).count();
                let [set, pod] = [("/apis/apps/v1", "replicasets"), ("/api/v1", "pods")]
                    .map(|(group, resource)| format!("{}/{}", workload.path(group, resource), workload.name));
                match workload.controller {
                    Controller::ReplicaSet => self.patch(&set, json!({"spec": {"replicas": workload.replicas}}))?,
                    _ => self.delete(&pod)?,
                }
            }
        }
    }

    fn add_budgets(&self, case: &Case) -> Result<()> {
        for workload in &case.workloads {
            let Some(mut spec) = workload.budget.clone() else { continue };
            spec["selector"] = json!({"matchLabels": {"app": workload.name}});
            let budget = json!({"metadata": {"name": workload.name}, "spec": spec});
            self.post(&workload.path("/apis/policy/v1", "poddisruptionbudgets"), budget)?;
            until("the disruption controller", || {
                let status = self.api.get(&workload.budget_path())?["status"].take();
                let has_counted =
                    status["currentHealthy"] == workload.replicas && status["expectedPods"] == workload.replicas;
                Ok((status["observedGeneration"] == 1 && has_counted).then_some(()))
            })?;
        }
        Ok(())
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::NodePools) {
            snapshot.add_page(kind, self.api.get(kind.path())?.to_string().as_bytes())?;
        }
        Ok(snapshot)
    }

    pub(super) fn clear(&self, case: &Case) -> Result<()> {
        let mut lists = BTreeSet::new();
        for workload in &case.workloads {
            let sets = if workload.controller == Controller::DaemonSet { "daemonsets" } else { "replicasets" };
            lists.insert((0, workload.path("/apis/apps/v1", sets)));
            lists.insert((1, workload.path("/api/v1", "pods")));
            lists.extend(
                workload.budget.as_ref().map(|_| (0, workload.path("/apis/policy/v1", "poddisruptionbudgets"))),
            );
        }
        lists.insert((2, format!("/api/v1/nodes?labelSelector={POOL}")));
        lists.extend(case.limits_volumes.then(|| (2, "/apis/storage.k8s.io/v1/csinodes".to_owned())));
        lists.iter().try_for_each(|(_, list)| self.delete(list))?;
        // A controller that has yet to learn of its own deletion may have made one more.
        until("the pods to go", || {
            let left = self.pods()?;
            left.iter().try_for_each(|pod| self.delete(&pod.path()))?;
            Ok(left.is_empty().then_some(()))
        })
    }
}
