//! The marker on a temporary pool: all that a later run needs to know to finish the rotation.

use poolwright_model::{Json, document};

use crate::cloud::{name_of, named};
use crate::settings::STATUS_FIELD;
use crate::{Bounds, Condition, Dialect, Sizing};

// Later releases must be able to read these. Values keep to what a GKE label may hold.
const POOL: &str = "poolwright-rotation";
const SUCCESSOR: &str = "poolwright-successor";
const SIZING: &str = "poolwright-sizing";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Marker {
    pub pool: String,
    /// The name that the pool comes back under.
    pub successor: String,
    /// The pool's, before the rotation switched its autoscaler off.
    pub sizing: Sizing,
}

impl Marker {
    pub fn read(dialect: &Dialect, pool: &Json) -> Option<Self> {
        let mark = |key| document::get(pool, dialect.marks)[key].as_str();
        let parts: Vec<&str> = mark(SIZING)?.split('_').collect();
        let number = |position: usize| parts.get(position)?.parse().ok();
        let bounds = number(1).zip(number(2)).map(|(min, max)| Bounds { min, max, is_total: parts.len() > 3 });
        let sizing = Sizing { nodes: number(0)?, bounds };
        Some(Self { pool: mark(POOL)?.to_owned(), successor: mark(SUCCESSOR)?.to_owned(), sizing })
    }

    /// The pool's new name, if the rotation has got as far as creating it under that.
    pub fn renamed_in(&self, pools: &[Json]) -> Option<&str> {
        (named(pools, &self.pool).is_none() && named(pools, &self.successor).is_some()).then_some(&self.successor)
    }

    pub fn write(&self, dialect: &Dialect, pool: &mut Json) {
        let sizing = match self.sizing {
            Sizing { nodes, bounds: None } => nodes.to_string(),
            Sizing { nodes, bounds: Some(Bounds { min, max, is_total: false }) } => format!("{nodes}_{min}_{max}"),
            Sizing { nodes, bounds: Some(Bounds { min, max, is_total: true }) } => format!("{nodes}_{min}_{max}_total"),
        };
        for (key, value) in [(POOL, &self.pool), (SUCCESSOR, &self.successor), (SIZING, &sizing)] {
            document::set(document::entry(pool, dialect.marks), key, value.as_str());
        }
    }
}

impl Dialect {
    /// Whether this is a temporary pool of ours, which is no resource's own.
    pub fn is_temporary(&self, pool: &Json) -> bool {
        Marker::read(self, pool).is_some()
    }

    /// The temporary pool of an unfinished rotation of the pool `name`.
    pub(crate) fn temporary_of<'a>(&self, pools: &'a [Json], name: &str) -> Option<(&'a Json, Marker)> {
        let mut marked = pools.iter().filter_map(|pool| Some((pool, Marker::read(self, pool)?)));
        marked.find(|(pool, marker)| marker.pool == name && name_of(pool) != name)
    }

    /// The document from which the pool `name` is to be read, given all of its cluster's pools. During a rotation it
    /// hides what the rotation itself has done, so the pool is not gone while its temporary pool stands in.
    pub fn view(&self, pools: &[Json], name: &str) -> Option<Json> {
        let pool = named(pools, name);
        let Some((temporary, marker)) = self.temporary_of(pools, name) else { return pool.cloned() };
        let mut view = pool.unwrap_or(temporary).clone();
        let mut sizing = (self.sizing)(&view);
        if pool.is_none() {
            (self.rename)(&mut view, name);
            for key in [POOL, SUCCESSOR, SIZING] {
                document::take(document::entry(&mut view, self.marks), key);
            }
        }
        // An empty temporary pool is only the record of a rotation that deletes first.
        let is_record = pool.is_none() && sizing == Sizing::default();
        if is_record {
            sizing = marker.sizing;
        } else if pool.is_some() {
            sizing.bounds = sizing.bounds.or(marker.sizing.bounds);
            // A pool that failed to come back has fewer nodes than it was asked for.
            if (self.condition)(&view) == Condition::Failed {
                sizing.nodes = sizing.nodes.max(marker.sizing.nodes);
            }
        }
        if sizing != (self.sizing)(&view) {
            (self.set_sizing)(&mut view, sizing);
        }
        let successor = marker.renamed_in(pools).map(|name| format!(" and the renamed pool {name}"));
        let status =
            format!("unfinished, with the temporary pool {}{}", name_of(temporary), successor.unwrap_or_default());
        document::set(&mut view, STATUS_FIELD, status);
        Some(view)
    }

    /// A name for a temporary pool that no pool has now.
    pub(crate) fn free_name(&self, pools: &[Json], goal: &Json) -> String {
        let (name, longest) = (name_of(goal), (self.longest_name)(goal));
        let plain = Some(format!("{name}tmp")).filter(|plain| plain.len() <= longest);
        // Pools whose names begin alike may rotate at the same time, so the suffix depends on the whole name.
        let hash = name.bytes().fold(0u16, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let stem: String = name.chars().take(longest.saturating_sub(4)).collect();
        let hashed = (0..=u16::MAX).map(|salt| format!("{stem}{:04x}", hash.wrapping_add(salt)));
        plain.into_iter().chain(hashed).find(|free| free != name && named(pools, free).is_none()).unwrap_or_default()
    }
}
