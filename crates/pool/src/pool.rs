//! A node pool, in the terms that all clouds share.

use poolwright_model::{Diagnostic, Json};

use crate::marker::Marker;
use crate::{Bounds, Condition, PoolFormat, Size};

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
    /// The pool's JSON, whose keys only the cloud's own crate knows.
    pub document: Json,
    pub(crate) marker: Option<Marker>,
}

impl Pool {
    /// Reads a pool from its document. `None` if the document has no name.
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

    /// Reads a cluster's pools. One that has no name could be any of them, so it fails the read.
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
