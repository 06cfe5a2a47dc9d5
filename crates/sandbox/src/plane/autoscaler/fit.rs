//! Whether a pod could run on a Node, by its labels, its taints and its free resources.

use std::collections::BTreeMap;

use crate::plane::objects::{Container, Labels, Node, NodeSelectorTerm, Pod, has_all};
use crate::plane::{NodeShape, Taint};

/// Amounts by resource name, in thousandths of the unit.
type Amounts = BTreeMap<String, i128>;

const SUFFIXES: [(&str, f64); 11] = [
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
];

/// An existing or planned Node, for simulating where pods would be scheduled.
pub(super) struct SimulatedNode {
    pub name: String,
    labels: Labels,
    taints: Vec<Taint>,
    free: Amounts,
}

impl SimulatedNode {
    pub(super) fn empty(shape: &NodeShape) -> Self {
        let NodeShape { name, taints, allocatable, .. } = shape.clone();
        Self { name, labels: shape.all_labels(), taints, free: amounts(&allocatable) }
    }

    /// `pods` are all the pods of the cluster.
    pub(super) fn live(node: &Node, pods: &[Pod]) -> Self {
        let mut simulated = Self {
            name: node.metadata.name.clone(),
            labels: node.metadata.labels.clone(),
            taints: node.spec.taints.iter().map(|it| it.taint.clone()).collect(),
            free: amounts(&node.status.allocatable),
        };
        for pod in pods.iter().filter(|pod| pod.spec.node_name == node.metadata.name && !pod.is_finished()) {
            simulated.add_pod(pod);
        }
        simulated
    }

    pub(super) fn fits(&self, pod: &Pod) -> bool {
        let affinity = pod.spec.affinity.node_affinity.required.as_ref();
        let has_room = |(resource, amount): (&String, &i128)| amount <= self.free.get(resource).unwrap_or(&0);
        has_all(&self.labels, &pod.spec.node_selector)
            && affinity.is_none_or(|required| required.node_selector_terms.iter().any(|term| self.matches(term)))
            && self.taints.iter().all(|taint| taint.effect == "PreferNoSchedule" || pod.tolerates(taint))
            && requests(pod).iter().all(has_room)
    }

    pub(super) fn add_pod(&mut self, pod: &Pod) {
        for (resource, amount) in requests(pod) {
            let free = self.free.entry(resource).or_default();
            *free = free.saturating_sub(amount);
        }
    }

    /// An empty term matches no Node. The only field that a term can name is `metadata.name`.
    fn matches(&self, NodeSelectorTerm { match_expressions, match_fields }: &NodeSelectorTerm) -> bool {
        !(match_expressions.is_empty() && match_fields.is_empty())
            && match_expressions.iter().all(|expression| expression.accepts(self.labels.get(&expression.key)))
            && match_fields.iter().all(|field| field.accepts(Some(&self.name)))
    }
}

/// A pod's requests: the sum of its containers and sidecars, or its largest other init container if that is more.
fn requests(pod: &Pod) -> Amounts {
    let (sidecars, initializers): (Vec<&Container>, Vec<_>) =
        pod.spec.init_containers.iter().partition(|container| container.restart_policy == "Always");
    let mut total = Amounts::from([("pods".to_owned(), 1000)]);
    for (resource, amount) in pod.spec.containers.iter().chain(sidecars).flat_map(|it| amounts(&it.resources.requests))
    {
        let sum = total.entry(resource).or_default();
        *sum = sum.saturating_add(amount);
    }
    for (resource, amount) in initializers.iter().flat_map(|it| amounts(&it.resources.requests)) {
        let largest = total.entry(resource).or_default();
        *largest = amount.max(*largest);
    }
    total
}

fn amounts(quantities: &BTreeMap<String, String>) -> Amounts {
    quantities.iter().map(|(resource, quantity)| (resource.clone(), thousandths(quantity))).collect()
}

/// The API server has validated the quantity, so one that cannot be read here has a suffix beyond any machine.
fn thousandths(quantity: &str) -> i128 {
    let scaled = SUFFIXES.iter().find_map(|(suffix, scale)| Some((quantity.strip_suffix(suffix)?, *scale)));
    let (number, scale) = scaled.unwrap_or((quantity, 1.0));
    number.parse::<f64>().map_or(i128::MAX, |number| (number * scale * 1000.0).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_fits_by_labels_taints_and_room() {
        let mut shape = NodeShape::named("n");
        shape.labels.insert("tier".into(), "3".into());
        shape.taints.push(Taint { key: "soft".into(), value: "".into(), effect: "PreferNoSchedule".into() });
        let fits = |shape: &NodeShape, spec: Value| {
            SimulatedNode::empty(shape).fits(&serde_json::from_value(json!({"spec": spec})).unwrap())
        };
        let asks = |requests: Value| json!({"resources": {"requests": requests}});
        let requires = |operator: &str, value: &str| {
            let term = json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": [value]}]});
            let required = json!({"nodeSelectorTerms": [{}, term]});
            json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
        };
        let (three_cpus, mut sidecar) = (asks(json!({"cpu": "3"})), asks(json!({"cpu": "1001m"})));
        sidecar["restartPolicy"] = "Always".into();
        for (spec, expected) in [
            (json!({"nodeSelector": {"tier": "3", "kubernetes.io/os": "linux"}}), true),
            (json!({"nodeSelector": {"tier": "4"}}), false),
            (requires("Gt", "2"), true),
            (requires("NotIn", "3"), false),
            (json!({"containers": [asks(json!({"cpu": "4000m", "memory": "16384Mi"}))]}), true),
            (json!({"containers": [asks(json!({"memory": "18G"}))]}), false),
            (json!({"containers": [asks(json!({"nvidia.com/gpu": "1"}))]}), false),
            (json!({"containers": [three_cpus], "initContainers": [three_cpus]}), true),
            (json!({"containers": [three_cpus], "initContainers": [sidecar]}), false),
        ] {
            assert_eq!(fits(&shape, spec.clone()), expected, "{spec}");
        }

        shape.taints.push(Taint { key: "gpu".into(), value: "yes".into(), effect: "NoSchedule".into() });
        assert!(fits(&shape, json!({"tolerations": [{"key": "gpu", "value": "yes"}]})));
        assert!(!fits(&shape, json!({"tolerations": [{"key": "gpu", "operator": "Exists", "effect": "NoExecute"}]})));
    }
}
