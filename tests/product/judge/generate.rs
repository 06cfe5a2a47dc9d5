//! Seeded random clusters that exercise every filter, and a change to make to each.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::disruption::{Disruption, NewShape};

pub(super) const ZONES: [&str; 3] = ["x", "y", "z"];
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const POOL: &str = "pool";
/// A label that the cloud derives from a pool's settings.
pub(super) const PROVISIONING: &str = "cloud.example/provisioning";
/// The key of the taint that Kubernetes gives a cordoned node.
pub(super) const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
/// The pool that is changed.
pub(super) const TARGET: &str = "a";
pub(super) const NAMESPACES: [&str; 2] = ["shop", "bank"];
/// Claim `n` is in the first namespace, and its volume in zone `n % 3`.
pub(super) const CLAIMS: usize = 6;
pub(super) const DRIVER: &str = "disk.example.com";

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub name: String,
    pub pool: &'static str,
    pub labels: BTreeMap<&'static str, String>,
    pub taints: Vec<Value>,
    pub allocatable: Value,
    pub cordoned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Controller {
    ReplicaSet,
    DaemonSet,
    None,
}

/// Something that makes the placement of two workloads interdependent, if both have it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Coupling {
    Room,
    Gpu,
    Port,
    Attachment,
    /// The workload has this `app` label, or an affinity term that selects it.
    App(String),
}

#[derive(Debug)]
pub(super) struct Workload {
    pub namespace: &'static str,
    pub name: String,
    pub controller: Controller,
    pub replicas: usize,
    pub spec: Value,
    pub budget: Option<Value>,
    pub couplings: Vec<Coupling>,
    /// The pods have affinity to each other, so they go wherever the first one lands.
    pub has_self_affinity: bool,
    pub spreads: bool,
}

#[derive(Debug)]
pub(super) struct Case {
    pub nodes: Vec<Node>,
    pub workloads: Vec<Workload>,
    pub disruption: Disruption,
    pub limits_volumes: bool,
    /// Some pod tolerates the new taint for a while, so NoSchedule goes with it, or its replacement would loop.
    pub has_brief_tolerations: bool,
}

impl Case {
    /// The nodes that the disruption applies to. A shrink removes only some of them.
    pub(super) fn targets(&self) -> Vec<&Node> {
        let count = if self.disruption == Disruption::TaintNodeNoExecute { 1 } else { usize::MAX };
        self.nodes.iter().filter(|node| node.pool == TARGET).take(count).collect()
    }

    /// Whether a drain moves the workload's pods.
    pub(super) fn is_movable(&self, app: &str) -> bool {
        self.controller_of(app) != Some(Controller::DaemonSet)
    }

    pub(super) fn controller_of(&self, app: &str) -> Option<Controller> {
        self.workloads.iter().find(|workload| workload.name == app).map(|workload| workload.controller)
    }
}

struct Generator {
    rng: Rng,
    case: Case,
    seed: u64,
    is_tight: bool,
    claims: Vec<usize>,
}

pub(super) fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let disruption = Disruption::for_seed(seed);
    let case =
        Case { nodes: vec![], workloads: vec![], disruption, limits_volumes: rng.bool(), has_brief_tolerations: false };
    let mut claims: Vec<_> = (0..CLAIMS).collect();
    rng.shuffle(&mut claims);
    // With little room, the scheduling order nearly always matters. Rotations are slow, so fewer of them are tight.
    let is_tight = rng.usize(..if disruption.rotates() { 3 } else { 2 }) == 0;
    let mut generator = Generator { is_tight, rng, case, seed, claims };
    [TARGET, "b", "c"].into_iter().for_each(|pool| generator.pool(pool));
    (0..generator.rng.usize(3..=6)).for_each(|number| generator.workload(number));
    generator.case
}

impl Generator {
    fn one_in(&mut self, n: usize) -> bool {
        self.rng.usize(..n) == 0
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn pool(&mut self, pool: &'static str) {
        let is_target = pool == TARGET;
        let mut labels = BTreeMap::from([(POOL, pool.to_owned()), ("rank", self.rng.usize(1..=3).to_string())]);
        if is_target || self.one_in(2) {
            labels.insert("disk", if is_target { "ssd" } else { self.pick(&["ssd", "hdd"]) }.to_owned());
        }
        if self.case.disruption == Disruption::RotatePool(NewShape::CloudLabel) {
            labels
                .insert(PROVISIONING, if is_target { "spot" } else { self.pick(&["spot", "preemptible"]) }.to_owned());
        }
        let effect = self.pick(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        let taints = Vec::from_iter(
            (!is_target && self.one_in(3)).then(|| json!({"key": "team", "value": "b", "effect": effect})),
        );
        let mut allocatable = match self.is_tight {
            true => {
                let (cpu, memory) = (self.pick(&["2", "3", "4"]), self.pick(&["3Gi", "8Gi"]));
                json!({"cpu": cpu, "memory": memory, "pods": self.pick(&["3", "5", "20"])})
            }
            false => json!({"cpu": "128", "memory": "1Ti", "pods": "110"}),
        };
        if is_target || self.one_in(2) {
            allocatable["nvidia.com/gpu"] = json!(self.pick(&["1", "2"]));
        }
        let sizes = match (pool, self.case.disruption) {
            (TARGET, Disruption::ShrinkPool | Disruption::DropZone | Disruption::RotatePool(NewShape::OneNode)) => {
                2..=4
            }
            ("c", _) => 0..=1,
            _ => 1..=3,
        };
        for number in 0..self.rng.usize(sizes) {
            let name = format!("s{}-{pool}{number}", self.seed);
            let mut labels = labels.clone();
            labels.insert(HOST, name.clone());
            if is_target || !self.one_in(10) {
                let zones = match (pool, self.case.disruption, number) {
                    (TARGET, Disruption::DropZone, 0) => &ZONES[..1],
                    (TARGET, Disruption::DropZone, 1) => &ZONES[1..],
                    // Otherwise the cloud would choose the zone of the one node.
                    (TARGET, Disruption::RotatePool(NewShape::OneNode), _) => &ZONES[..1],
                    _ => &ZONES,
                };
                labels.insert(ZONE, self.pick(zones).to_owned());
            }
            let cordoned = !is_target && self.one_in(8);
            self.case.nodes.push(Node {
                name,
                pool,
                labels,
                taints: taints.clone(),
                allocatable: allocatable.clone(),
                cordoned,
            });
        }
    }

    fn workload(&mut self, number: usize) {
        let controller = match self.rng.usize(..8) {
            0..3 if number == 0 => Controller::DaemonSet,
            0 => Controller::None,
            _ => Controller::ReplicaSet,
        };
        let name = format!("s{}-w{number}", self.seed);
        let mut workload = Workload {
            namespace: NAMESPACES[usize::from(self.one_in(5))],
            couplings: [Coupling::App(name.clone())]
                .into_iter()
                .chain(self.is_tight.then_some(Coupling::Room))
                .collect(),
            name,
            controller,
            replicas: if controller == Controller::ReplicaSet { self.rng.usize(1..=4) } else { 1 },
            spec: json!({"containers": [self.container("main")], "terminationGracePeriodSeconds": 0}),
            budget: None,
            has_self_affinity: false,
            spreads: false,
        };
        self.tolerations(&mut workload);
        self.node_rules(&mut workload);
        if controller != Controller::DaemonSet {
            self.needs(&mut workload);
            self.inter_pod_rules(&mut workload);
        }
        if controller == Controller::ReplicaSet && self.one_in(3) {
            let specs = [
                json!({"minAvailable": 1}),
                json!({"minAvailable": "60%"}),
                json!({"maxUnavailable": 1}),
                json!({"maxUnavailable": "0%"}),
            ];
            workload.budget = Some(self.pick(&specs));
        }
        self.case.workloads.push(workload);
    }

    fn container(&mut self, name: &str) -> Value {
        let amounts = json!({"cpu": self.pick(&["100m", "0.5", "1"]), "memory": self.pick(&["128Mi", "1G", "1.5Gi"])});
        json!({"name": name, "image": "app", "resources": {self.pick(&["requests", "requests", "limits"]): amounts}})
    }

    fn tolerations(&mut self, workload: &mut Workload) {
        let lasting = json!({"key": "new", "value": "yes", "effect": "NoExecute"});
        let brief = json!({"key": "new", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1});
        let mut tolerations = match self.rng.usize(..14) {
            0 => vec![json!({"key": "new", "operator": "Exists"})],
            1 => vec![json!({"key": "new", "value": "no"})],
            2 => vec![json!({"key": "new"})],
            3 => vec![lasting, brief],
            4 => {
                self.case.has_brief_tolerations = true;
                vec![brief, lasting]
            }
            _ => vec![],
        };
        if self.one_in(2) {
            tolerations.push(json!({"key": "team", "operator": "Exists"}));
        }
        if self.one_in(if self.case.disruption.rotates() { 3 } else { 8 }) {
            tolerations.push(json!({"key": UNSCHEDULABLE, "operator": "Exists"}));
        }
        workload.spec["tolerations"] = tolerations.into();
    }

    fn node_rules(&mut self, workload: &mut Workload) {
        let first_node = self.case.nodes[0].name.clone();
        let mut term = || {
            let expressions = [
                json!({"key": "disk", "operator": "In", "values": ["ssd", "nvme"]}),
                json!({"key": "disk", "operator": "NotIn", "values": ["hdd"]}),
                json!({"key": "disk", "operator": self.pick(&["Exists", "DoesNotExist"])}),
                json!({"key": "rank", "operator": self.pick(&["Gt", "Lt"]), "values": ["2"]}),
                json!({"key": ZONE, "operator": "NotIn", "values": [self.pick(&ZONES)]}),
            ];
            match self.one_in(8) {
                true => json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [first_node]}]}),
                false => json!({"matchExpressions": [self.pick(&expressions)]}),
            }
        };
        let terms = [term(), term()];
        match self.rng.usize(..8) {
            0 => workload.spec["nodeSelector"] = json!({"disk": "ssd"}),
            1 => {
                workload.spec["nodeSelector"] = self.pick(&[json!({POOL: TARGET}), json!({"disk": "ssd", "rank": "2"})])
            }
            count @ (2 | 3) => {
                let required = json!({"nodeSelectorTerms": terms[..count - 1]});
                workload.spec["affinity"]["nodeAffinity"] =
                    json!({"requiredDuringSchedulingIgnoredDuringExecution": required});
            }
            // On a node that stays, such a pod would be recreated and evicted without end.
            4 if self.case.disruption.removes_nodes() && workload.controller == Controller::ReplicaSet => {
                workload.spec["nodeName"] = first_node.into();
            }
            5.. if self.case.disruption == Disruption::RotatePool(NewShape::CloudLabel) => {
                // No live node is standard, so such a DaemonSet has no pod until the rotation.
                let value = if workload.controller == Controller::DaemonSet { "standard" } else { "spot" };
                workload.spec["nodeSelector"] = json!({PROVISIONING: value});
            }
            _ => {}
        }
    }

    fn needs(&mut self, workload: &mut Workload) {
        if self.one_in(4) {
            let mut containers = [self.container("first"), self.container("second")];
            containers[self.rng.usize(..2)]["restartPolicy"] = "Always".into();
            workload.spec["initContainers"] = containers.into();
        }
        if self.one_in(8) {
            workload.spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = "1".into();
            workload.couplings.push(Coupling::Gpu);
        }
        if self.one_in(5) {
            let (protocol, address) =
                (self.pick(&["TCP", "TCP", "UDP"]), self.pick(&["0.0.0.0", "127.0.0.1", "127.0.0.2"]));
            workload.spec["containers"][0]["ports"] =
                json!([{"containerPort": 80, "hostPort": 80, "protocol": protocol, "hostIP": address}]);
            workload.couplings.push(Coupling::Port);
        }
        if self.one_in(4)
            && let Some(claim) = self.claims.pop()
        {
            workload.spec["volumes"] =
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": format!("data{claim}")}}]);
            (workload.replicas, workload.namespace) = (1, NAMESPACES[0]);
            workload.couplings.extend(self.case.limits_volumes.then_some(Coupling::Attachment));
        }
    }

    fn inter_pod_rules(&mut self, workload: &mut Workload) {
        let earlier: Vec<_> = self.case.workloads.iter().map(|other| other.name.clone()).collect();
        let app = if earlier.is_empty() || self.one_in(2) { workload.name.clone() } else { self.pick(&earlier) };
        let mut term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": self.pick(&[HOST, ZONE])});
        match self.rng.usize(..4) {
            0 => term["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": NAMESPACES[0]}}),
            1 => term["namespaces"] = json!(NAMESPACES),
            _ => {}
        }
        // Spread is the one filter that counts cordoned nodes, so rotations get more of it.
        let rotates = self.case.disruption.rotates();
        if let kind @ 0..3 = self.rng.usize(..if rotates { 10 } else { 7 }) {
            workload.has_self_affinity = kind == 0 && app == workload.name;
            workload.spec["affinity"][if kind == 0 { "podAffinity" } else { "podAntiAffinity" }] =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
            workload.couplings.push(Coupling::App(app));
        } else if self.one_in(2) || (rotates && self.one_in(2)) {
            workload.spreads = true;
            if rotates && workload.replicas > 1 {
                workload.replicas = 4;
            }
            workload.spec["topologySpreadConstraints"] = json!([{
                "labelSelector": {"matchLabels": {"app": workload.name}},
                "topologyKey": self.pick(&[ZONE, if rotates { HOST } else { ZONE }, HOST]),
                "maxSkew": self.pick(&[1, 1, 2]),
                "minDomains": self.pick(&[None, None, Some(3)]),
                "whenUnsatisfiable": "DoNotSchedule",
                "nodeAffinityPolicy": self.pick(&["Honor", "Honor", "Ignore"]),
                "nodeTaintsPolicy": if self.one_in(if rotates { 4 } else { 2 }) { "Honor" } else { "Ignore" },
            }]);
        }
    }
}
