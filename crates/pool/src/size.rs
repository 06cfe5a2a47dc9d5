//! A pool's number of nodes and its autoscaler's bounds.

/// How many nodes a pool has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Over all zones.
    pub total: u32,
    /// Where the cloud creates the same number of nodes in each zone. Elsewhere it is the total.
    pub largest_zone: u32,
}

impl Size {
    /// Of a pool whose nodes are counted as a whole.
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
    /// They count all zones together, although the pool is created with a number for each zone.
    pub is_total: bool,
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
