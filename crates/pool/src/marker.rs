//! The marks on a pool in the cloud: all that a later run needs to finish a rotation, or to undo a deletion.

use std::fmt;

use poolwright_model::{Json, document};

use crate::settings::STATUS_FIELD;
use crate::size::Sizing;
use crate::{Bounds, Condition, PoolFormat};

// Later releases must be able to read these. Values keep to what a GKE label may hold.
const POOL: &str = "poolwright-rotation";
const SUCCESSOR: &str = "poolwright-successor";
const SIZING: &str = "poolwright-sizing";
const CHANGES: &str = "poolwright-changes";
pub(crate) const MARKER_KEYS: [&str; 4] = [POOL, SUCCESSOR, SIZING, CHANGES];
/// The mark on a pool that is being drained for its deletion. Its value is the pool's sizing before the drain.
pub(crate) const DELETING: &str = "poolwright-deleting";

/// The marks on each pool that a rotation creates under another name than the one in the state.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Marker {
    pub pool: String,
    /// The name that the pool has once the rotation ends.
    pub successor: String,
    /// The pool's size and bounds before the rotation switched its autoscaler off.
    pub sizing: Sizing,
    /// A digest of the changes that the rotation was begun for. Release 0.1.0 wrote none.
    pub changes: Option<String>,
}

impl Marker {
    pub(crate) fn read(format: &PoolFormat, pool: &Json) -> Option<Self> {
        let mark = |key| (format.mark)(pool, key).map(str::to_owned);
        let (pool, successor, changes) = (mark(POOL)?, mark(SUCCESSOR)?, mark(CHANGES));
        Some(Self { pool, successor, sizing: Sizing::parse(&mark(SIZING)?)?, changes })
    }

    pub(crate) fn write(&self, format: &PoolFormat, pool: &mut Json) {
        let values = [Some(&self.pool), Some(&self.successor), Some(&self.sizing.to_string()), self.changes.as_ref()];
        for (key, value) in MARKER_KEYS.into_iter().zip(values) {
            (format.set_mark)(pool, key, value.map(String::as_str));
        }
    }
}

impl Sizing {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split('_').collect();
        let number = |position: usize| parts.get(position)?.parse().ok();
        let bounds = number(1).zip(number(2)).map(|(min, max)| Bounds { min, max, is_total: parts.len() > 3 });
        Some(Self { nodes: number(0)?, bounds })
    }
}

impl fmt::Display for Sizing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bounds {
            None => write!(f, "{}", self.nodes),
            Some(Bounds { min, max, is_total: false }) => write!(f, "{}_{min}_{max}", self.nodes),
            Some(Bounds { min, max, is_total: true }) => write!(f, "{}_{min}_{max}_total", self.nodes),
        }
    }
}

/// A pool that an unfinished rotation has created beside the one in the state.
pub(crate) struct CreatedPool<'a> {
    pub name: &'a str,
    pub document: &'a Json,
    pub marker: Marker,
}

impl CreatedPool<'_> {
    /// Whether it is the pool itself under a new name, and not the temporary pool.
    pub(crate) fn is_renamed(&self) -> bool {
        self.marker.successor == self.name
    }
}

impl PoolFormat {
    /// Whether an unfinished rotation has created this pool, which is then no resource's own.
    pub fn is_temporary(&self, pool: &Json) -> bool {
        Marker::read(self, pool).is_some()
    }

    /// The pools that an unfinished rotation of the pool `name` has created, the temporary one first.
    pub(crate) fn created_for<'a>(&self, pools: &[&'a Json], name: &str) -> Vec<CreatedPool<'a>> {
        let find = |wanted: &str| pools.iter().copied().find(|pool| (self.name)(pool) == Some(wanted));
        let with = |document: &'a Json, marker| Some(CreatedPool { name: (self.name)(document)?, document, marker });
        let marked = pools.iter().filter(|pool| (self.mark)(pool, POOL) == Some(name));
        let marked = marked.filter_map(|pool| with(pool, Marker::read(self, pool)?));
        let mut created: Vec<CreatedPool> = marked.filter(|pool| pool.name != name).collect();
        // Release 0.1.0 left a renamed pool unmarked, and created it only once the old one was gone.
        let by_first_release = created.iter().find(|pool| pool.marker.changes.is_none() && find(name).is_none());
        let unmarked = by_first_release.and_then(|pool| with(find(&pool.marker.successor)?, pool.marker.clone()));
        created.extend(unmarked.filter(|pool| !self.is_temporary(pool.document)));
        created.sort_by_key(CreatedPool::is_renamed);
        created
    }

    /// The document from which the pool `name` is to be read, given all of its cluster's pools. It hides what an
    /// unfinished rotation or deletion has done, so the pool is not gone while its temporary pool stands in.
    pub fn view(&self, pools: &[Json], name: &str) -> Option<Json> {
        self.view_among(&Vec::from_iter(pools), name)
    }

    pub(crate) fn view_among(&self, pools: &[&Json], name: &str) -> Option<Json> {
        let own = pools.iter().copied().find(|pool| (self.name)(pool) == Some(name));
        let created = self.created_for(pools, name);
        let deleting = own.and_then(|pool| Sizing::parse((self.mark)(pool, DELETING)?));
        let Some(before) = deleting.or(created.first().map(|pool| pool.marker.sizing)) else { return own.cloned() };

        let renamed = created.iter().find(|pool| pool.is_renamed()).map(|pool| pool.document);
        let mut view = own.or(renamed).or(created.first().map(|pool| pool.document))?.clone();
        let (size, is_stand_in) = ((self.size)(&view), own.or(renamed).is_none());
        let is_failed = (self.condition)(&view) == Condition::Failed;
        // With `delete_first`, the temporary pool is an empty placeholder that only carries the marker.
        let is_placeholder = is_stand_in && size.is_some_and(|size| size.total == 0) && (self.bounds)(&view).is_none();
        // A pool that failed to come up has fewer nodes than it was asked for.
        if is_placeholder
            || (is_failed && !created.is_empty() && size.is_none_or(|size| size.largest_zone < before.nodes))
        {
            (self.set_size)(&mut view, before.nodes);
        }
        if (self.bounds)(&view).is_none() && before.bounds.is_some() && (is_placeholder || !is_stand_in) {
            (self.set_bounds)(&mut view, before.bounds);
        }
        (self.set_name)(&mut view, name);
        MARKER_KEYS.into_iter().chain([DELETING]).for_each(|key| (self.set_mark)(&mut view, key, None));
        document::set(&mut view, STATUS_FIELD, status(&created));
        Some(view)
    }

    /// Whether `other` could have been derived as the name of a temporary pool for `name`, where names are at most
    /// `longest` characters long.
    pub fn may_be_derived_name(name: &str, other: &str, longest: usize) -> bool {
        let is_hash = |suffix: &str| suffix.len() == 4 && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_hashed = other.strip_prefix(&stem(name, longest)).is_some_and(is_hash);
        other != name && (is_hashed || other.strip_prefix(name) == Some("tmp"))
    }

    /// A name for a temporary pool that none of `taken` is.
    pub(crate) fn free_name(&self, taken: &[&str], name: &str, desired: &Json) -> String {
        let longest = (self.limits)(desired).longest_name;
        let plain = Some(format!("{name}tmp")).filter(|plain| plain.len() <= longest);
        // Pools whose names begin alike may rotate at the same time, so the suffix depends on the whole name.
        let hash = name.bytes().fold(0u16, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let stem = stem(name, longest);
        let hashed = (0..=u16::MAX).map(|salt| format!("{stem}{:04x}", hash.wrapping_add(salt)));
        plain.into_iter().chain(hashed).find(|free| free != name && !taken.contains(&&**free)).unwrap_or_default()
    }
}

fn stem(name: &str, longest: usize) -> String {
    name.chars().take(longest.saturating_sub(4)).collect()
}

/// The value of `rotation_status`.
fn status(created: &[CreatedPool<'_>]) -> String {
    let pools = created
        .iter()
        .map(|pool| format!("the {} pool {}", if pool.is_renamed() { "renamed" } else { "temporary" }, pool.name));
    match &pools.collect::<Vec<_>>()[..] {
        [] => "left cordoned by an interrupted deletion".to_owned(),
        pools => format!("unfinished, with {}", pools.join(" and ")),
    }
}
