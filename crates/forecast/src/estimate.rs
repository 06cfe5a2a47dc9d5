//! Estimates of a new node's allocatable resources, for when no live node has its machine type.

use crate::resources::{Amounts, CPU, Capacity, EPHEMERAL_STORAGE, GPU, MEBIBYTE, MEMORY, PODS, WHOLE};
use crate::snapshot::Node;
use crate::{Quantity, Snapshot};

/// An amount that is known only to lie in a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The lower bound, inclusive.
    pub least: u64,
    /// The upper bound, inclusive. `u64::MAX` if there is none.
    pub most: u64,
}

/// Which end of every [`Span`] a pass of the forecast uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    Least,
    Most,
}

impl Span {
    /// Any amount at all.
    pub const UNKNOWN: Self = Self::at_least(0);

    /// An amount that is known.
    pub const fn exactly(amount: u64) -> Self {
        Self { least: amount, most: amount }
    }

    /// A range with no upper bound.
    pub const fn at_least(least: u64) -> Self {
        Self { least, most: u64::MAX }
    }

    /// The range between two amounts, given in either order.
    pub fn between(one: u64, other: u64) -> Self {
        Self { least: one.min(other), most: one.max(other) }
    }

    /// `amount`, plus or minus `margin`.
    pub fn around(amount: u64, margin: u64) -> Self {
        Self { least: amount.saturating_sub(margin), most: amount.saturating_add(margin) }
    }

    /// What is left once `taken` is reserved.
    pub fn less(self, taken: Self) -> Self {
        Self { least: self.least.saturating_sub(taken.most), most: self.most.saturating_sub(taken.least) }
    }

    /// One end of the range, in thousandths. `unit` is the number of thousandths in one of the span's units.
    pub(crate) fn at(self, bound: Bound, unit: i64) -> i64 {
        let amount = if bound == Bound::Least { self.least } else { self.most };
        i64::try_from(amount).unwrap_or(i64::MAX).saturating_mul(unit)
    }
}

/// A new node's `status.allocatable`. Any resource that it leaves out, such as huge pages, is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocatable {
    /// The machine's nominal vCPUs, which count towards limits on a cluster's size.
    pub machine_cpus: u32,
    /// The machine's nominal memory, which counts towards the same limits.
    pub machine_memory_mib: u64,
    /// Allocatable `cpu`.
    pub millicpus: Span,
    /// Allocatable `memory`.
    pub memory_mib: Span,
    /// Allocatable `ephemeral-storage`.
    pub ephemeral_storage_mib: Span,
    /// Allocatable `nvidia.com/gpu`.
    pub gpus: Span,
    /// The name of the CSI driver for the cloud's disks.
    pub disk_driver: &'static str,
    /// How many volumes of that driver can be attached.
    pub disks: Span,
}

impl Allocatable {
    pub(crate) fn capacity(&self) -> Capacity {
        let memory = Span::exactly(self.machine_memory_mib).at(Bound::Most, MEBIBYTE);
        Capacity { cpu: Quantity::whole(self.machine_cpus), memory: Quantity(memory) }
    }

    /// `sibling` is a live node of the same pool.
    pub(crate) fn amounts(&self, snapshot: &Snapshot, sibling: Option<&Node>, bound: Bound) -> Amounts {
        let resources = &snapshot.resources;
        let mut room = if bound == Bound::Least { least_of_the_rest(snapshot) } else { resources.everything() };
        let amounts = [
            (Some(CPU), self.millicpus.at(bound, 1)),
            (Some(MEMORY), self.memory_mib.at(bound, MEBIBYTE)),
            (Some(PODS), pod_limit(snapshot, sibling, bound)),
            (resources.find(EPHEMERAL_STORAGE), self.ephemeral_storage_mib.at(bound, MEBIBYTE)),
            (resources.find(GPU), self.gpus.at(bound, WHOLE)),
            (resources.find_attachments(self.disk_driver), self.disks.at(bound, WHOLE).max(NO_VOLUMES)),
        ];
        for (resource, amount) in amounts {
            resource.into_iter().for_each(|resource| room.set(resource, amount));
        }
        room
    }
}

/// The pod limit of a new node whose pool does not set `max_pods`.
pub(crate) fn pod_limit(snapshot: &Snapshot, sibling: Option<&Node>, bound: Bound) -> i64 {
    match (sibling, bound) {
        (Some(sibling), _) => sibling.allocatable.get(PODS),
        (None, Bound::Least) => snapshot.nodes.iter().map(|node| node.allocatable.get(PODS)).min().unwrap_or(0),
        (None, Bound::Most) => i64::MAX,
    }
}

/// A thousandth of a volume. It allows no attachment, whereas 0 would be read as "no limit".
const NO_VOLUMES: i64 = 1;

/// The lower bound for what an estimate leaves out: no resources, and no volumes of any CSI driver that has a limit on
/// a live node.
fn least_of_the_rest(snapshot: &Snapshot) -> Amounts {
    let mut room = Amounts::default();
    snapshot.volume_limits.values().flat_map(Amounts::iter).for_each(|(driver, _)| room.set(driver, NO_VOLUMES));
    room
}
