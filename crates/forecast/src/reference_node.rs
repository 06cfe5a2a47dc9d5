//! Predicts a new node's room from a reference node: a live node of the same machine type.

use crate::estimate::{Bound, pod_limit};
use crate::resources::{Amounts, CPU, EPHEMERAL_STORAGE, MEBIBYTE, MEMORY, PODS};
use crate::snapshot::Node;
use crate::{Allocatable, Shape, Snapshot, Span};

/// The pool settings that decide how much of a machine is left for pods, as text that is only compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservations {
    /// The settings that affect allocatable CPU and memory.
    pub cpu_and_memory: String,
    /// The settings that affect allocatable ephemeral storage.
    pub storage: String,
}

#[derive(Clone, Copy)]
pub(crate) struct ReferenceNode<'a> {
    pub node: &'a Node,
    /// The shape of the node's pool, if that is known.
    pub shape: Option<&'a Shape>,
}

impl ReferenceNode<'_> {
    /// Whether the node is known to reserve the same as `shape`: first for CPU and memory, then for storage.
    pub(crate) fn same_reservations(&self, shape: &Shape) -> [bool; 2] {
        let unknown = Reservations::default();
        let own = self.shape.map_or(&unknown, |own| &own.reservations);
        [own.cpu_and_memory == shape.reservations.cpu_and_memory, own.storage == shape.reservations.storage]
    }

    /// A node that reserves CPU or memory differently is usable only if there is an estimate to correct it with.
    pub(crate) fn is_usable_for(&self, shape: &Shape) -> bool {
        shape.allocatable.is_some() || self.same_reservations(shape)[0]
    }

    /// The reference node's room, with the estimate in place of each amount that the new settings may change.
    pub(crate) fn room_for(&self, snapshot: &Snapshot, shape: &Shape, bound: Bound) -> Amounts {
        let [same_compute, same_storage] = self.same_reservations(shape);
        let mut room = self.node.allocatable.clone();
        let mut revise = |resource, unit, span_of: fn(&Allocatable) -> Span| {
            let [old, new] = [self.shape, Some(shape)].map(|it| it.and_then(|it| it.allocatable.as_ref()).map(span_of));
            let (live, new) = (room.get(resource), new.unwrap_or(Span::UNKNOWN));
            let estimate = new.at(bound, unit);
            let amount = match old.filter(|old| old.most != u64::MAX) {
                Some(old) if old == new => live,
                Some(old) if old.least <= new.least && old.most <= new.most => estimate.max(live),
                _ => estimate,
            };
            room.set(resource, amount);
        };
        if let Some(storage) = snapshot.resources.find(EPHEMERAL_STORAGE).filter(|_| !same_storage) {
            revise(storage, MEBIBYTE, |it| it.ephemeral_storage_mib);
        }
        if !same_compute {
            revise(CPU, 1, |it| it.millicpus);
            revise(MEMORY, MEBIBYTE, |it| it.memory_mib);
            for pages in ["hugepages-2Mi", "hugepages-1Gi"].into_iter().filter_map(|it| snapshot.resources.find(it)) {
                revise(pages, 1, |_| Span::UNKNOWN);
            }
            if shape.max_pods.is_none() {
                room.set(PODS, pod_limit(snapshot, None, bound));
            }
        }
        room
    }
}
