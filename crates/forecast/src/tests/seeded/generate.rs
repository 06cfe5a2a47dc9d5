//! A cluster and changes to it, from a seed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::tests::{DAEMON_SET, HOST, TestCluster, ZONE, cpu, delete, edit_node, merge, pool, taint_pool, update};
use crate::{ClusterChange, Kind, Method, NodeUpdate, Pool};

const RACK: &str = "rack";
/// A label in the cloud's domain, so its value on a rebuilt node is not known.
const IMAGE: &str = "cloud.example/image";
const POOLS: [&str; 4] = ["a", "b", "c", "d"];
const NAMESPACES: [&str; 3] = ["shop", "search", "batch"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Anything,
    Interdependent,
    /// Many workloads that each avoid all others.
    Tenants,
}

struct Generator {
    rng: Rng,
    nodes: Vec<(String, String)>,
    workloads: usize,
    theme: Theme,
}

pub(super) fn case(seed: u64) -> (TestCluster, Vec<ClusterChange>) {
    let mut rng = Rng::with_seed(seed);
    let (theme, size, workloads) = match seed % 20 {
        // These have more nodes than fit in a word of a bitmap.
        0 => (Theme::Anything, 62..75, 4..10),
        1 => (Theme::Tenants, 50..75, 20..24),
        2..9 => (Theme::Interdependent, 4..24, 4..10),
        _ => (Theme::Anything, 4..24, 4..10),
    };
    let size = rng.usize(size);
    let nodes = (0..size).map(|it| (format!("{}{it}", POOLS[it % 4]), format!("z{}", rng.u8(..3)))).collect();
    let mut this = Generator { workloads: rng.usize(workloads), theme, rng, nodes };
    let mut cluster = (0..size).fold(TestCluster::default(), |cluster, number| this.node(cluster, number));
    cluster = (0..this.workloads).fold(cluster, |cluster, number| this.workload(cluster, number));
    for (name, team) in NAMESPACES.into_iter().zip(["web", "web", "data"]) {
        cluster =
            cluster.add(Kind::Namespaces, json!({"metadata": {"name": name, "labels": {"team": team}}}), json!({}));
    }
    for name in POOLS {
        let max_nodes = this.one_in(3).then(|| size as u32 / 4 + this.rng.u32(1..8));
        cluster = cluster.pool(Pool { max_nodes, ..pool(name) });
    }
    let changes = (0..this.rng.usize(1..3)).flat_map(|number| this.changes(&cluster.pools[number])).collect();
    (cluster, changes)
}

impl Generator {
    fn one_in(&mut self, cases: usize) -> bool {
        self.rng.usize(..cases) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn any_node(&mut self) -> (String, String) {
        self.nodes[self.rng.usize(..self.nodes.len())].clone()
    }

    fn node(&mut self, cluster: TestCluster, number: usize) -> TestCluster {
        let (name, zone) = self.nodes[number].clone();
        let mut labels = json!({ZONE: zone, "generation": self.rng.u8(..4).to_string(), IMAGE: "old"});
        if !self.one_in(12) {
            labels[RACK] = format!("r{}", if name.starts_with('d') { 0 } else { number / 3 }).into();
        }
        let effect = self.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
        let taint = self.one_in(6).then(|| json!({"key": "team", "value": self.pick(&["1", "2"]), "effect": effect}));
        let node = json!({
            "metadata": {"labels": labels},
            "spec": {"taints": Vec::from_iter(taint), "unschedulable": self.one_in(15)},
            "status": {"allocatable": {"cpu": self.pick(&["2", "4", "4"]), "pods": self.pick(&["5", "30", "30"])}},
        });
        let drivers = json!([{"name": "disks", "allocatable": {"count": self.rng.u8(..4)}}]);
        let limits = json!({"metadata": {"name": name}, "spec": {"drivers": drivers}});
        cluster.node(&name, node).add(Kind::VolumeLimits, limits, json!({}))
    }

    fn pod_selector(&mut self, own: usize) -> Value {
        let (own, other) = (format!("w{own}"), format!("w{}", self.rng.usize(..self.workloads)));
        let expression = |key, operator, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
        match self.rng.u8(..12) {
            0 => json!({"matchExpressions": [expression("app", "In", &[&own, &other, &own])]}),
            1 => json!({"matchExpressions": [expression("app", "NotIn", &[&other])]}),
            2 => json!({"matchExpressions": [expression("tier", "Exists", &[]), expression("app", "NotIn", &[&own])]}),
            3 => json!({"matchLabels": {"tier": "front"}}),
            4 | 5 => json!({"matchLabels": {"app": other}}),
            _ => json!({"matchLabels": {"a-chart": "shared", "app": own}}),
        }
    }

    fn term(&mut self, own: usize) -> Value {
        let mut term =
            json!({"topologyKey": self.pick(&[HOST, HOST, ZONE, RACK]), "labelSelector": self.pod_selector(own)});
        match self.rng.u8(..8) {
            0 => term["namespaces"] = json!(["shop", "batch"]),
            1 => term["namespaceSelector"] = json!({"matchLabels": {"team": "web"}}),
            2 => term["namespaceSelector"] = json!({}),
            _ => {}
        }
        term
    }

    fn spread(&mut self, own: usize) -> Value {
        let mut constraint = self.term(own);
        let rest = json!({
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": self.pick(&[1, 1, 2]),
            "minDomains": self.pick(&[0, 0, 0, 4]),
            "nodeAffinityPolicy": self.pick(&["Honor", "Honor", "Ignore"]),
            "nodeTaintsPolicy": self.pick(&["Honor", "Honor", "Ignore"]),
        });
        merge(&mut constraint, rest);
        constraint
    }

    fn node_term(&mut self) -> Value {
        let (list, key, operator, values) = match self.rng.u8(..7) {
            0 => ("matchExpressions", "pool", "In", json!([self.pick(&POOLS), self.pick(&POOLS)])),
            1 => ("matchExpressions", ZONE, "NotIn", json!(["z0"])),
            2 => ("matchExpressions", "generation", self.pick(&["Gt", "Lt"]), json!(["1"])),
            3 => ("matchExpressions", RACK, self.pick(&["Exists", "DoesNotExist"]), json!([])),
            4 => ("matchExpressions", IMAGE, "In", json!([self.pick(&["old", "new"])])),
            _ => ("matchFields", "metadata.name", self.pick(&["In", "NotIn"]), json!([self.any_node().0])),
        };
        json!({list: [{"key": key, "operator": operator, "values": values}]})
    }

    fn spec(&mut self, own: usize) -> Value {
        let requests =
            json!({"cpu": format!("{}m", self.rng.u32(1..12) * 100), "memory": format!("{}Mi", self.rng.u32(..2500))});
        let toleration = self.pick(&[
            json!({"key": "other"}),
            json!({"key": "team", "value": "1"}),
            json!({"key": "team", "operator": "Gt", "value": "1"}),
            json!({"key": "team", "operator": "Exists", "tolerationSeconds": 30}),
            json!({"operator": "Exists", "effect": "NoSchedule"}),
        ]);
        let mut spec = json!({
            "containers": [{"resources": {"requests": requests}}],
            "priority": self.pick(&[0, 0, 0, 5, 10]),
            "tolerations": [toleration],
        });
        if self.one_in(6) {
            let address = self.pick(&["", "10.0.0.1", "10.0.0.2"]);
            spec["containers"][0]["ports"] = json!([{"hostPort": self.pick(&[80, 443]), "hostIP": address}]);
        }
        if self.one_in(4) {
            let terms: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.node_term()).collect();
            spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": terms});
        }
        for kind in ["podAffinity", "podAntiAffinity"] {
            if self.one_in(5) {
                spec["affinity"][kind][REQUIRED] = (0..self.pick(&[1, 1, 2])).map(|_| self.term(own)).collect();
            }
        }
        if self.one_in(2) {
            spec["topologySpreadConstraints"] = (0..self.rng.u8(1..3)).map(|_| self.spread(own)).collect();
        }
        spec
    }

    /// Small pods that only their own spread or their affinity for the next workload holds back, so that one often has
    /// to wait for another to be placed.
    fn interdependent_spec(&mut self, own: usize) -> Value {
        let term = |key, workload| {
            let labels = json!({"app": format!("w{workload}")});
            json!({"topologyKey": key, "labelSelector": {"matchLabels": labels}})
        };
        let mut spec = cpu(&format!("{}m", 20 + own * self.rng.usize(10..13)));
        if self.one_in(2) {
            spec["affinity"]["podAffinity"][REQUIRED] = json!([term(self.pick(&[HOST, HOST, RACK]), own + 1)]);
        }
        let spread = self.pick(&[&[ZONE][..], &[HOST, ZONE], &[RACK], &[]]).iter().map(|key| {
            let mut constraint = term(*key, own);
            merge(
                &mut constraint,
                json!({"whenUnsatisfiable": "DoNotSchedule", "maxSkew": 1, "nodeTaintsPolicy": "Honor"}),
            );
            constraint
        });
        spec["topologySpreadConstraints"] = spread.collect();
        spec
    }

    fn tenant_spec(&mut self, own: usize) -> Value {
        let friends = [own, self.pick(&[own, own + 1])].map(|workload| format!("w{workload}"));
        let others = json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": friends}]});
        let term = json!({"topologyKey": self.pick(&[HOST, HOST, HOST, RACK]), "labelSelector": others});
        let mut spec = cpu(self.pick(&["100m", "900m"]));
        if !self.one_in(12) {
            spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([term]);
        }
        spec
    }

    fn workload(&mut self, mut cluster: TestCluster, number: usize) -> TestCluster {
        let (namespace, spec, has_volumes) = match self.theme {
            Theme::Anything => {
                (self.pick(&["shop", "shop", "shop", "search", "batch"]), self.spec(number), self.one_in(6))
            }
            Theme::Interdependent => ("shop", self.interdependent_spec(number), self.one_in(2)),
            Theme::Tenants => ("shop", self.tenant_spec(number), false),
        };
        let (is_daemon_set, is_even) = (self.theme != Theme::Tenants && self.one_in(8), self.one_in(2));
        let mut shared = json!({"metadata": {"namespace": namespace, "labels": {"a-chart": "shared"}}, "spec": spec});
        if self.one_in(3) {
            shared["metadata"]["labels"]["tier"] = self.pick(&["front", "back"]).into();
        }
        if is_daemon_set {
            let [version, kind] = DAEMON_SET;
            let owner = json!({"apiVersion": version, "kind": kind, "name": format!("w{number}"), "controller": true});
            shared["metadata"]["ownerReferences"] = json!([owner]);
        }
        let most = self.pick(&[3, self.nodes.len() / 2, self.nodes.len(), self.nodes.len() * 2]);
        let is_tenant = self.theme == Theme::Tenants;
        for replica in 0..self.rng.usize(1..=if is_tenant { 6 } else { most }) {
            let (name, mut pod) = (format!("w{number}-{replica}"), shared.clone());
            let (node, zone) = match (is_tenant, is_even) {
                (true, _) => self.nodes[number * 2 + replica % 3].clone(),
                (_, true) => self.nodes[replica % self.nodes.len()].clone(),
                _ => self.any_node(),
            };
            match self.rng.u8(..25) {
                0 => pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into(),
                1 => pod["status"]["conditions"] = json!([]),
                _ => {}
            }
            if has_volumes {
                pod["spec"]["volumes"] = json!([{"persistentVolumeClaim": {"claimName": name}}]);
                let claim = json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"volumeName": name}});
                let volume =
                    json!({"metadata": {"name": name, "labels": {ZONE: zone}}, "spec": {"csi": {"driver": "disks"}}});
                cluster = cluster.add(Kind::Claims, claim, json!({})).add(Kind::Volumes, volume, json!({}));
            }
            cluster = cluster.patched_pod(&name, &node, pod);
        }
        if self.one_in(2) {
            let spec = json!({"selector": self.pod_selector(number), "maxUnavailable": self.rng.u8(..4)});
            let budget = json!({"metadata": {"namespace": namespace, "name": format!("w{number}")}, "spec": spec});
            cluster = cluster.add(Kind::Budgets, budget, json!({}));
        }
        cluster
    }

    fn changes(&mut self, pool: &Pool) -> Vec<ClusterChange> {
        let (name, mut pool) = (pool.name.as_deref().unwrap(), pool.clone());
        pool.shape.cloud_domains = &["cloud.example"];
        let size = self.rng.u32(1..=self.nodes.len() as u32 / 4);
        let change = match self.rng.u8(..10) {
            0 | 1 => delete(name),
            2 => taint_pool(name, self.pick(&["team=2:NoExecute", "new=1:NoExecute", "new=1:NoSchedule"])),
            3 => update(pool, Method::InPlace, |pool| pool.nodes = Some(size)),
            4 => update(pool, self.pick(&[Method::Recreate, Method::Replace]), |pool| pool.nodes = Some(size)),
            5 => update(pool, Method::Recreate, |pool| pool.shape.machine = self.one_in(2).then(|| "unseen".into())),
            6 | 7 => update(pool, Method::Rotate { temporary: format!("{name}-temporary") }, |_| {}),
            _ => return (0..size).map(|_| self.change_to_node()).collect(),
        };
        vec![change]
    }

    fn change_to_node(&mut self) -> ClusterChange {
        let (node, mut edit) = (self.any_node().0, NodeUpdate::default());
        match self.rng.u8(..5) {
            0 => return ClusterChange::DrainNode(node),
            1 => edit.remove_labels.push(RACK.into()),
            2 => _ = edit.set_labels.insert(ZONE.into(), "z0".into()),
            _ => edit.add_taints.push(self.pick(&["new=1:NoExecute", "new=1:NoSchedule"]).parse().unwrap()),
        }
        edit_node(&node, edit)
    }
}
