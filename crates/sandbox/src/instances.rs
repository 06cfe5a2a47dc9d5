//! The numbers of the machines in a scale set or an instance group, which are part of their Nodes' names.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A group of N machines has the N lowest numbers that are not gaps. Removing a specific machine leaves a gap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct InstanceIds {
    gaps: BTreeSet<usize>,
}

impl InstanceIds {
    /// The numbers of a group of `size` machines.
    pub(crate) fn live(&self, size: usize) -> impl Iterator<Item = usize> {
        self.all().take(size)
    }

    /// The numbers that further machines would get, in order. The iterator is infinite.
    pub(crate) fn upcoming(&self, size: usize) -> impl Iterator<Item = usize> {
        self.all().skip(size)
    }

    /// Makes the upcoming number `id` the next one, by giving up those before it.
    pub(crate) fn skip_to(&mut self, size: usize, id: usize) {
        let skipped: Vec<_> = self.upcoming(size).take_while(|upcoming| *upcoming < id).collect();
        self.gaps.extend(skipped);
    }

    /// Retires the number `id`. The caller must also lower the group's size by one.
    pub(crate) fn remove(&mut self, id: usize) {
        self.gaps.insert(id);
    }

    pub(crate) fn has_no_gaps(&self) -> bool {
        self.gaps.is_empty()
    }

    fn all(&self) -> impl Iterator<Item = usize> {
        (0..).filter(|id| !self.gaps.contains(id))
    }
}
