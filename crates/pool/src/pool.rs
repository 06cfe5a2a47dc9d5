//! A node pool, in the terms that all clouds share.

use poolwright_model::{Diagnostic, Json};

use crate::PoolFormat;
use crate::marker::Marker;

/// A pool as it was at one read.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Its name in the cloud, which is unique in its cluster.
    pub name: String,
    /// `None` if the cloud did not say, which is not the same as empty.
    pub size: Option<Size>,
    /// `None` while the autoscaler is off.
    pub bounds: Option<Bounds>,
    /// Whether an operation is running on it, or has failed.
    pub condition: Condition,
    /// Only the cloud's own crate knows what is in it.
    pub document: Json,
    pub(crate) marker: Option<Marker>,
}

/// How many nodes a pool has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Over all zones.
    pub total: u32,
    /// Where the cloud creates the same number of nodes in each zone. Elsewhere it is the total.
    pub largest_zone: u32,
}

/// The autoscaler's limits on a pool's number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// In each zone where the cloud counts so, unless `is_total`.
    pub min: u32,
    /// Counted as `min` is.
    pub max: u32,
    /// They count all zones together, although the pool is created with a number for each zone.
    pub is_total: bool,
}

/// A pool's provisioning state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// No operation is running, and the last one succeeded.
    Ready,
    /// The cloud is creating it.
    Creating,
    /// The cloud is updating, scaling or upgrading it.
    Updating,
    /// The cloud is deleting it.
    Deleting,
    /// Its last operation failed. It may still have nodes, and pods on them.
    Failed,
    /// The cloud gives no state, or one that we do not know.
    Unknown,
}

impl Condition {
    pub(crate) fn is_busy(self) -> bool {
        matches!(self, Self::Creating | Self::Updating | Self::Deleting)
    }
}

impl Size {
    /// Of a pool whose nodes are counted as a whole.
    pub fn whole(nodes: u32) -> Self {
        Self { total: nodes, largest_zone: nodes }
    }
}

impl Pool {
    /// `None` if the pool's name is not known.
    pub fn read(format: &PoolFormat, document: Json) -> Option<Self> {
        Some(Self {
            name: (format.name)(&document)?.to_owned(),
            size: (format.size)(&document),
            bounds: (format.bounds)(&document),
            condition: (format.condition)(&document),
            marker: Marker::read(format, &document),
            document,
        })
    }

    /// A cluster's pools. One that has no name could be any, so it fails the read.
    pub fn read_all(format: &PoolFormat, documents: Vec<Json>) -> Result<Vec<Self>, Diagnostic> {
        let pools: Option<Vec<Self>> = documents.into_iter().map(|document| Self::read(format, document)).collect();
        pools.ok_or_else(|| {
            Diagnostic::error("Could not read the cluster's pools", "The cloud lists a pool that has no name.")
        })
    }

    pub(crate) fn is_known_to_be_empty(&self) -> bool {
        self.size.is_some_and(|size| size.total == 0)
    }

    /// Whether `later`, which has this pool's name, can be this very pool and not one that was made after it.
    pub(crate) fn may_be(&self, format: &PoolFormat, later: &Self) -> bool {
        // A pool that failed to come up is made again just as it was, so only its condition tells the two apart.
        let has_recovered = self.condition == Condition::Failed && later.condition == Condition::Ready;
        later.condition != Condition::Creating
            && !has_recovered
            && self.marker == later.marker
            && (format.may_be_same_pool)(&self.document, &later.document)
    }
}

pub(crate) fn named<'a>(pools: &'a [Pool], name: &str) -> Option<&'a Pool> {
    pools.iter().find(|pool| pool.name == name)
}

/// What a pool is created with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizing {
    /// In each zone, where the cloud counts so.
    pub nodes: u32,
    pub bounds: Option<Bounds>,
}

impl Sizing {
    /// For a pool in `zones` zones that takes the pods of one of this size.
    pub fn to_hold(size: Size, bounds: Option<Bounds>, zones: u32) -> Self {
        let is_total = bounds.is_some_and(|bounds| bounds.is_total);
        Self { nodes: if is_total { size.total.div_ceil(zones.max(1)) } else { size.largest_zone }, bounds }
    }

    /// A cloud creates no pool outside its own bounds.
    pub fn within_bounds(self, zones: u32) -> Self {
        let zones = zones.max(1);
        let nodes = match self.bounds {
            Some(Bounds { min, max, is_total: false }) => self.nodes.min(max).max(min),
            Some(Bounds { min, max, is_total: true }) => self.nodes.max(min.div_ceil(zones)).min(max / zones),
            None => self.nodes,
        };
        Self { nodes, ..self }
    }
}
