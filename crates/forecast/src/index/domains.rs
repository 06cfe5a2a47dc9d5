//! The topology domains of one key: the zones, the racks or the hosts.

use std::collections::HashMap;

use super::node_set::{NodeSet, SparseNodeSet};
use crate::labels::{HOSTNAME, Text};
use crate::snapshot::Node;

/// A domain is identified by the number of its first node.
#[derive(Clone, Default)]
pub(crate) struct TopologyDomains {
    /// `None` makes each node a domain, as it is for host ports.
    key: Option<Text>,
    by_value: HashMap<Text, usize>,
    /// Each node's domain. `None` if the node lacks the key.
    domains: Vec<Option<usize>>,
    /// The nodes that have the key.
    pub labelled: NodeSet,
    /// The nodes that are alone in their domain. `shared` has the nodes of every other domain.
    solitary: NodeSet,
    shared: HashMap<usize, SparseNodeSet>,
    /// Each node that was added to an existing domain, with that domain.
    pub joined: Vec<(usize, usize)>,
}

impl TopologyDomains {
    pub(crate) fn new(key: Option<Text>) -> Self {
        Self { key, ..Self::default() }
    }

    pub(crate) fn key(&self) -> Option<&Text> {
        self.key.as_ref()
    }

    /// How many nodes have been added.
    pub(crate) fn nodes(&self) -> usize {
        self.domains.len()
    }

    /// Adds the node that has the next number.
    pub(crate) fn push(&mut self, node: &Node, is_new: bool) {
        let number = self.domains.len();
        // New nodes all have the same placeholder for a hostname.
        let domain = match self.key.as_deref().filter(|key| !(is_new && *key == HOSTNAME)) {
            Some(key) => node.labels.text(key).map(|value| *self.by_value.entry(value.clone()).or_insert(number)),
            None => Some(number),
        };
        self.domains.push(domain);
        let Some(domain) = domain else { return };
        self.labelled.insert(number);
        if domain == number {
            return self.solitary.insert(number);
        }
        let nodes = self.shared.entry(domain).or_default();
        if self.solitary.contains(domain) {
            self.solitary.remove(domain);
            nodes.insert(domain);
        }
        nodes.insert(number);
        self.joined.push((number, domain));
    }

    pub(crate) fn of(&self, node: usize) -> Option<usize> {
        *self.domains.get(node)?
    }

    /// Puts the domain's nodes into a set, or takes them out.
    pub(crate) fn set(&self, domain: usize, nodes: &mut NodeSet, are_members: bool) {
        if self.solitary.contains(domain) {
            nodes.set(domain, are_members);
        } else if let Some(shared) = self.shared.get(&domain) {
            if are_members { nodes.unite_sparse(shared) } else { nodes.subtract_sparse(shared) }
        }
    }

    /// How many domains have one of these nodes.
    pub(crate) fn count_among(&self, nodes: &NodeSet) -> usize {
        let shared = self.shared.values().filter(|shared| nodes.intersects_sparse(shared));
        nodes.intersection(&self.solitary).len() + shared.count()
    }
}
