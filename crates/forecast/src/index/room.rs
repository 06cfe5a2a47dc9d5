//! What is free on each node, to find the emptiest node with room for a pod without trying each.

use std::borrow::Cow;
use std::collections::HashMap;

use super::NodeSet;
use super::column::Column;
use crate::Snapshot;
use crate::resources::{Amounts, ResourceIndex};
use crate::snapshot::Node;

/// The room on the live nodes, with all their pods.
pub(crate) struct LiveRoom {
    free: Vec<Amounts>,
    /// By resource.
    columns: Vec<Column>,
    emptiness: Column,
}

/// The room in one forecast. It copies from the live room only what it changes.
#[derive(Clone)]
pub(crate) struct Room<'a> {
    live: &'a [Amounts],
    changed: HashMap<usize, Amounts>,
    columns: Vec<Cow<'a, Column>>,
    emptiness: Cow<'a, Column>,
    /// The last requests that were looked up, and the nodes with room for them. Pods come in order of size.
    fitting: Option<(Amounts, NodeSet)>,
    /// The nodes of the last search. `emptiest_nodes` holds those that tied for emptiest and are still as empty.
    searched: NodeSet,
    emptiest_nodes: NodeSet,
}

/// An overcommitted node has as little room as a full one.
fn unsigned(amount: i64) -> u64 {
    amount.max(0).unsigned_abs()
}

impl LiveRoom {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let mut free: Vec<_> = snapshot.nodes.iter().map(|node| snapshot.room_of(node)).collect();
        snapshot.placed_pods().for_each(|(pod, node)| free[node].subtract(&snapshot.requests_of(pod)));
        let (mut columns, mut emptiness) = (vec![Column::default(); snapshot.resources.count()], Column::default());
        for (number, (free, node)) in free.iter().zip(&snapshot.nodes).enumerate() {
            free.iter().for_each(|(resource, amount)| columns[resource].change(number, 0, unsigned(amount)));
            emptiness.change(number, 0, node.emptiness(free));
        }
        Self { free, columns, emptiness }
    }
}

impl<'a> Room<'a> {
    pub(crate) fn new(live: &'a LiveRoom) -> Self {
        let (columns, emptiness) = (live.columns.iter().map(Cow::Borrowed).collect(), Cow::Borrowed(&live.emptiness));
        let (changed, fitting, searched, emptiest_nodes) = Default::default();
        Self { live: &live.free, changed, columns, emptiness, fitting, searched, emptiest_nodes }
    }

    pub(crate) fn free(&self, number: usize) -> &Amounts {
        self.changed.get(&number).or(self.live.get(number)).unwrap_or(Amounts::NONE)
    }

    pub(crate) fn set(&mut self, number: usize, node: &Node, free: Amounts) {
        let old = self.changed.get(&number).or(self.live.get(number)).unwrap_or(Amounts::NONE);
        for (resource, column) in self.columns.iter_mut().enumerate() {
            let (old, new) = (unsigned(old.get(resource)), unsigned(free.get(resource)));
            if old != new {
                column.to_mut().change(number, old, new);
            }
        }
        let (old, new) = (self.emptiness.get(number), node.emptiness(&free));
        self.emptiness.to_mut().change(number, old, new);
        if new < old {
            self.emptiest_nodes.remove(number);
        } else if new > old && self.searched.contains(number) {
            self.emptiest_nodes.clear();
        }
        if let Some((requests, nodes)) = &mut self.fitting {
            nodes.set(number, free.covers(requests));
        }
        self.changed.insert(number, free);
    }

    /// Keeps those of `nodes` that have room for the requests.
    pub(crate) fn keep_fitting(&mut self, nodes: &mut NodeSet, requests: &Amounts) {
        if !self.has_looked_up(requests) {
            // Each new node is among the changed ones, so no node has a greater number.
            let mut fitting = NodeSet::first_n(self.live.len() + self.changed.len());
            for (resource, amount) in requests.iter() {
                self.columns[resource].keep_at_least(&mut fitting, unsigned(amount));
            }
            self.fitting = Some((requests.clone(), fitting));
        }
        self.fitting.iter().for_each(|(_, fitting)| nodes.intersect(fitting));
    }

    fn has_looked_up(&self, requests: &Amounts) -> bool {
        self.fitting.as_ref().is_some_and(|(last, _)| last == requests)
    }

    /// The emptiest of `nodes` that has room for the requests. A tie goes to the first new node, else to the first.
    pub(crate) fn emptiest_fitting(&mut self, mut nodes: NodeSet, requests: &Amounts) -> Option<usize> {
        if !self.has_looked_up(requests) {
            // Unless the cluster is nearly full, the emptiest node has room, which saves filtering the others.
            let emptiest = self.emptiest(&nodes)?;
            if self.free(emptiest).covers(requests) {
                return Some(emptiest);
            }
        }
        self.keep_fitting(&mut nodes, requests);
        self.emptiest(&nodes)
    }

    fn emptiest(&mut self, nodes: &NodeSet) -> Option<usize> {
        // Reuse the last search while any of its ties is left. Larger clusters have more ties, so the number of
        // searches does not grow with the cluster.
        if !(nodes.intersects(&self.emptiest_nodes) && nodes.is_within(&self.searched)) {
            nodes.first()?;
            (self.searched, self.emptiest_nodes) = (nodes.clone(), nodes.clone());
            self.emptiness.keep_greatest(&mut self.emptiest_nodes);
        }
        let emptiest = nodes.intersection(&self.emptiest_nodes);
        emptiest.first_from(self.live.len()).or_else(|| emptiest.first())
    }

    /// The most of a resource that any of `nodes` has free.
    pub(crate) fn most_free(&self, mut nodes: NodeSet, resource: ResourceIndex) -> i64 {
        self.columns[resource].keep_greatest(&mut nodes).cast_signed()
    }
}
