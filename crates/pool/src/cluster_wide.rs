//! A change to a cluster's own arguments that the cloud carries into every pool. No I/O.

use poolwright_forecast::{ClusterChange, DrainMode, Method};
use poolwright_model::{Json, Plan, Update, Value};

use crate::{PoolEdit, PoolFormat, PoolResource, Relocation};

/// A planned change to a cluster that moves its pools or recreates their nodes.
pub struct ClusterWideChange<'a> {
    /// One of the arguments that cause it.
    pub argument: String,
    /// Whether that argument is not known until apply, although its value matters.
    pub is_unknown: bool,
    recreating: Vec<String>,
    relocation: Option<Relocation>,
    cluster: &'a Value,
    format: &'static PoolFormat,
}

impl PoolResource {
    /// `None` for a pool resource, or if no argument of the cluster itself affects the pools' nodes.
    pub fn cluster_wide_change<'a>(&self, plan: &'a Plan) -> Option<ClusterWideChange<'a>> {
        let block = self.block?;
        let is_own = |argument: &String| argument.split('.').next() != Some(block);
        let recreating: Vec<_> = plan.arguments(Update::RecreatesNodes).into_iter().filter(is_own).collect();
        let is_changed =
            |it: &Relocation| plan.patch.changes.iter().any(|change| change.path.argument() == it.argument);
        let relocation = self.relocation.filter(is_changed);
        Some(ClusterWideChange {
            is_unknown: relocation.is_some_and(|it| plan.planned.get(it.argument).has_unknown()),
            argument: relocation.map(|it| it.argument.to_owned()).or(recreating.first().cloned())?,
            recreating,
            relocation,
            cluster: &plan.planned,
            format: self.format,
        })
    }
}

impl ClusterWideChange<'_> {
    /// The forecast's change for a pool that has no change of its own.
    pub fn change(&self, pool: &Json) -> ClusterChange {
        let mut moved = pool.clone();
        self.relocate(&mut moved);
        let [before, after] = [pool, &moved].map(self.format.describe).map(Box::new);
        let (method, drain) = match self.recreates(pool) {
            true => (Method::Recreate, DrainMode::NodeByNode),
            false => (Method::InPlace, DrainMode::HonoursBudgets),
        };
        ClusterChange::UpdatePool { before, after, method, drain }
    }

    /// Merges this into a pool's own edit. If that edit changes the pool's zones, its zones win.
    pub fn add_to(&self, edit: &mut PoolEdit) {
        let (Some(before), Some(after)) = (&edit.before, &mut edit.after) else { return };
        let zones = |pool: &Json| (self.format.describe)(pool).shape.zones;
        if zones(before) == zones(after) {
            self.relocate(after);
        }
        if self.recreates(before) {
            edit.update = edit.update.max(Update::RecreatesNodes);
        }
    }

    fn recreates(&self, pool: &Json) -> bool {
        self.recreating.iter().any(|argument| !(self.format.is_unaffected_by)(pool, argument))
    }

    fn relocate(&self, pool: &mut Json) {
        if let Some(relocation) = self.relocation {
            (relocation.apply)(pool, self.cluster);
        }
    }
}
