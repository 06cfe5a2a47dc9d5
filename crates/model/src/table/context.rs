//! What a row's tests may look at while a value is planned: the configuration and what is stored, never the cloud.

use std::cell::Cell;

use super::ownership::Ownership;
use crate::Value;

/// Each method takes a dotted path. A test that reads an unknown has no answer yet, whatever it returns.
pub struct RowContext<'a> {
    config: &'a Value,
    prior: &'a Value,
    cluster: &'a Value,
    /// The row's value came from upstream's state or an import, and we have not applied one since.
    pub is_inherited: bool,
    /// We created this state, and `private` has no record that we sent this kept value.
    pub is_unrecorded: bool,
    has_read_unknown: Cell<bool>,
}

impl<'a> RowContext<'a> {
    pub(crate) fn new([prior, config]: [&'a Value; 2], cluster: &'a Value, ownership: &Ownership, name: &str) -> Self {
        let is_unrecorded = !ownership.is_handed_over() && !ownership.was_applied(name);
        let is_inherited = ownership.is_inherited(name);
        Self { config, prior, cluster, is_inherited, is_unrecorded, has_read_unknown: Cell::new(false) }
    }

    /// From the configuration of the block that holds the row.
    pub fn config(&self, path: &str) -> &'a Value {
        self.noted(self.config.at(path))
    }

    /// From that block's prior state.
    pub fn prior(&self, path: &str) -> &'a Value {
        self.prior.at(path)
    }

    /// From a cluster's own configuration, or from what a pool's last refresh saw of its cluster.
    pub fn cluster(&self, path: &str) -> &'a Value {
        self.noted(self.cluster.at(path))
    }

    fn noted(&self, value: &'a Value) -> &'a Value {
        if value.is_unknown() || value.items().iter().any(Value::is_unknown) {
            self.has_read_unknown.set(true);
        }
        value
    }

    /// `None` while the answer depends on an unknown.
    pub(crate) fn decide(self, test: Test) -> Option<bool> {
        Some(test(&self)).filter(|_| !self.has_read_unknown.get())
    }
}

/// A condition that a row's modifier depends on.
pub type Test = fn(&RowContext<'_>) -> bool;
