//! A pool's number of nodes and its autoscaler's bounds.

/// How many nodes a pool has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Over all zones.
    pub total: u32,
    /// The nodes in its largest zone, if the cloud sizes pools by zone. Otherwise the total.
    pub largest_zone: u32,
}

impl Size {
    /// The size of a pool that the cloud does not size by zone.
    pub fn whole(nodes: u32) -> Self {
        Self { total: nodes, largest_zone: nodes }
    }
}

/// The autoscaler's limits on a pool's number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// In each zone where the cloud counts so, unless `is_total`.
    pub min: u32,
    /// Counted as `min` is.
    pub max: u32,
    /// Whether the bounds count all zones together, although the pool is created with a number for each zone.
    pub is_total: bool,
}

/// The number of nodes and the autoscaler bounds that a pool is created with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizing {
    /// In each zone, where the cloud counts so.
    pub nodes: u32,
    pub bounds: Option<Bounds>,
}

impl Sizing {
    /// The sizing for a pool in `zones` zones that must take the pods of a pool of this size.
    pub(crate) fn to_hold(size: Size, bounds: Option<Bounds>, zones: u32) -> Self {
        let is_total = bounds.is_some_and(|bounds| bounds.is_total);
        Self { nodes: if is_total { size.total.div_ceil(zones.max(1)) } else { size.largest_zone }, bounds }
    }

    /// Clamps the number of nodes to the bounds, as no cloud creates a pool outside them.
    pub(crate) fn within_bounds(self, zones: u32) -> Self {
        let zones = zones.max(1);
        let nodes = match self.bounds {
            Some(Bounds { min, max, is_total: false }) => self.nodes.min(max).max(min),
            Some(Bounds { min, max, is_total: true }) => self.nodes.max(min.div_ceil(zones)).min(max / zones),
            None => self.nodes,
        };
        Self { nodes, ..self }
    }
}
