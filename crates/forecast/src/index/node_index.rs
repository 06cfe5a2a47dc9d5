//! Nodes by their labels and taints, to find those that a selector or tolerations accept without trying each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use poolwright_model::{Taint, TaintEffect};

use super::node_set::{NodeSet, SparseNodeSet};
use crate::Tolerations;
use crate::labels::{NodeSelector, Operator, Requirement, Text, UnknownLabels};
use crate::snapshot::Node;

#[derive(Default)]
pub(crate) struct NodeIndex {
    all: NodeSet,
    pub cordoned: NodeSet,
    names: NodesByValue,
    labels: HashMap<Text, NodesByValue>,
    unknown_labels: HashMap<Arc<UnknownLabels>, SparseNodeSet>,
    /// The label prefixes that occur in `unknown_labels`.
    unknown_domains: HashSet<&'static str>,
    /// The nodes with no taint that keeps a pod away.
    untainted: NodeSet,
    /// The tainted nodes, grouped by their whole list of taints.
    tainted: Vec<(Vec<Taint>, SparseNodeSet)>,
    /// Positions in `tainted`, by the key and the value of the first taint that a pod would have to tolerate.
    by_first_taint: HashMap<String, HashMap<String, Vec<usize>>>,
}

/// The nodes that have one label key, in all and by value.
#[derive(Default)]
struct NodesByValue {
    any: SparseNodeSet,
    each: HashMap<Text, SparseNodeSet>,
}

/// How a selector treats a new node's label whose value is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfUnknown {
    /// Assume that the label matches the selector.
    Matches,
    /// Assume that the label keeps the value that the live nodes have.
    Stays,
}

#[derive(Default)]
pub(crate) struct Tolerated {
    /// The nodes that pass the scheduler's taint filter for the pod.
    pub nodes: NodeSet,
    /// The subset of `nodes` with a NoExecute taint that the pod tolerates only for a time.
    pub evicting: NodeSet,
}

impl NodesByValue {
    fn add(&mut self, value: &Text, node: usize) {
        self.any.insert(node);
        self.each.entry(value.clone()).or_default().insert(node);
    }

    /// The nodes that meet the requirement, or for `NotIn` and `DoesNotExist` those that fail it.
    fn named_by(&self, requirement: &Requirement) -> NodeSet {
        let mut nodes = NodeSet::default();
        match requirement.operator {
            Operator::In | Operator::NotIn => {
                requirement.values.iter().filter_map(|it| self.each.get(it)).for_each(|it| nodes.unite_sparse(it));
            }
            Operator::Exists | Operator::DoesNotExist => nodes.unite_sparse(&self.any),
            Operator::Gt | Operator::Lt => {
                let accepted = self.each.iter().filter(|(value, _)| requirement.accepts(Some(value)));
                accepted.for_each(|(_, with_value)| nodes.unite_sparse(with_value));
            }
        }
        nodes
    }
}

impl NodeIndex {
    /// Takes each node with its number.
    pub(crate) fn of<'a>(nodes: impl IntoIterator<Item = (usize, &'a Node)>) -> Self {
        let mut this = Self::default();
        let mut taint_lists = HashMap::<&[Taint], usize>::new();
        for (number, node) in nodes {
            this.all.insert(number);
            this.cordoned.set(number, node.cordoned);
            this.names.add(&node.name, number);
            for (key, value) in node.labels.texts() {
                this.labels.entry(key.clone()).or_default().add(value, number);
            }
            if let Some(unknown) = &node.unknown_labels {
                this.unknown_labels.entry(Arc::clone(unknown)).or_default().insert(number);
                this.unknown_domains.extend(unknown.domains);
            }
            match node.taints.iter().find(|taint| taint.effect != TaintEffect::PreferNoSchedule) {
                None => this.untainted.insert(number),
                Some(first) => {
                    let list = *taint_lists.entry(&node.taints).or_insert_with(|| this.add_taints(first, &node.taints));
                    this.tainted[list].1.insert(number);
                }
            }
        }
        this
    }

    fn add_taints(&mut self, first: &Taint, taints: &[Taint]) -> usize {
        let by_value = self.by_first_taint.entry(first.key.clone()).or_default();
        by_value.entry(first.value.clone()).or_default().push(self.tainted.len());
        self.tainted.push((taints.to_vec(), SparseNodeSet::default()));
        self.tainted.len() - 1
    }

    pub(crate) fn selected(&self, selector: &NodeSelector, unknown: IfUnknown) -> NodeSet {
        let mut selected = NodeSet::default();
        // A term that asks for nothing selects nothing.
        for term in selector.terms.iter().filter(|term| !(term.labels.is_empty() && term.name.is_empty())) {
            let mut nodes = self.all.clone();
            for requirement in &term.labels {
                let mut meeting = self.meeting(requirement, self.labels.get(&requirement.key));
                if unknown == IfUnknown::Matches {
                    meeting.unite(&self.with_unknown_label(&requirement.key));
                }
                nodes.intersect(&meeting);
            }
            term.name.iter().for_each(|requirement| nodes.intersect(&self.meeting(requirement, Some(&self.names))));
            selected.unite(&nodes);
        }
        selected
    }

    fn meeting(&self, requirement: &Requirement, values: Option<&NodesByValue>) -> NodeSet {
        let named = values.map(|values| values.named_by(requirement)).unwrap_or_default();
        if requirement.accepts(None) { self.all.difference(&named) } else { named }
    }

    pub(crate) fn with_label(&self, key: &str) -> NodeSet {
        let mut nodes = NodeSet::default();
        self.labels.get(key).into_iter().for_each(|values| nodes.unite_sparse(&values.any));
        nodes
    }

    pub(crate) fn with_unknown_label(&self, key: &str) -> NodeSet {
        let mut nodes = NodeSet::default();
        let domain = key.split_once('/').map(|(domain, _)| domain);
        if domain.into_iter().chain([key]).any(|it| self.unknown_domains.contains(it)) {
            let unknown = self.unknown_labels.iter().filter(|(unknown, _)| unknown.contains(key));
            unknown.for_each(|(_, these)| nodes.unite_sparse(these));
        }
        nodes
    }

    pub(crate) fn tolerated(&self, tolerations: &Tolerations) -> Tolerated {
        let mut lists = Vec::<usize>::new();
        for (key, value) in tolerations.keys_and_values() {
            match (key.map(|key| self.by_first_taint.get(key)), value) {
                (None, _) => lists.extend(0..self.tainted.len()),
                (Some(None), _) => {}
                (Some(Some(by_value)), None) => lists.extend(by_value.values().flatten()),
                (Some(Some(by_value)), Some(value)) => lists.extend(by_value.get(value).into_iter().flatten()),
            }
        }
        let mut tolerated = Tolerated { nodes: self.untainted.clone(), evicting: NodeSet::default() };
        for (taints, nodes) in lists.into_iter().map(|list| &self.tainted[list]) {
            if tolerations.barred_by(taints).is_none() {
                tolerated.nodes.unite_sparse(nodes);
                if tolerations.evicted_by(taints).is_some() {
                    tolerated.evicting.unite_sparse(nodes);
                }
            }
        }
        tolerated
    }
}
