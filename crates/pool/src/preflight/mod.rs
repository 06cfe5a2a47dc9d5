//! Preflight: asking the live cloud, at plan, whether it has what a change needs.
//!
//! A cloud's crate turns a plan into a [`ClusterPlan`], reads the facts that it needs through a [`FactCache`], and
//! evaluates its rules on both with pure functions. Quotas and address ranges are counted alike on every cloud, with
//! [`Demands`].

mod change;
mod demands;
mod facts;
#[cfg(test)]
mod tests;
mod violation;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use poolwright_forecast::some_of;
use poolwright_model::{Arg, Diagnostic, Job, Json, PreflightRule, Severity, Type, Value, Version};

pub use self::change::{ClusterPlan, NodeCounts, PoolChange, Rollout, Usage};
pub use self::demands::{Demand, Demands, Quota, QuotaRules, Range, RangeRules};
pub use self::facts::{FactCache, FactReads, Source};
pub use self::violation::Violation;
use crate::{PoolFormat, lock};

/// The provider block's `preflight` argument.
#[rustfmt::skip]
pub const PREFLIGHT: Arg = Arg::local("preflight", Type::Bool,
    "Set to `false` to keep plans from asking the cloud about sizes, zones, quota, addresses and versions.");

/// The entry under which a provider lists its warning about facts that could not be read, so that it can be waived.
pub const fn skipped_rule(code: &'static str) -> PreflightRule {
    PreflightRule {
        code,
        severity: Severity::Warning,
        arguments: &[],
        reason: "A fact could not be read from the cloud, so the checks that need it were skipped.",
        cure: "Grant the right that the warning names, or waive this code to go on without it.",
        source: "Poolwright's own",
    }
}

/// Versions for a message, newest first. `None` if there are none.
pub fn listed<'a>(versions: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let versions = BTreeSet::from_iter(versions.into_iter().filter_map(Version::parse));
    let is_alias = |it: &&Version| versions.iter().any(|other| other != *it && it.covers(other));
    (!versions.is_empty())
        .then(|| some_of(versions.iter().rev().filter(|it| !is_alias(it)).map(Version::to_string), 12))
}

/// A cluster as this run's plan leaves it.
#[derive(Debug)]
pub struct PlannedCluster {
    /// The cluster's document as it will be.
    pub document: Json,
    /// The cluster's configuration, which shows what is not known until apply.
    pub config: Value,
    /// For a cluster that the plan creates, the pools that it then has.
    pub pools: Option<Vec<Json>>,
}

/// What one run's plans share. The engine plans a cluster before the pools that refer to it.
#[derive(Default)]
pub struct Preflight {
    is_off: AtomicBool,
    has_told_of_gaps: AtomicBool,
    clusters: Mutex<HashMap<String, Arc<PlannedCluster>>>,
    /// By cluster and name: each pool as it will be, or `None` for one that goes.
    pools: Mutex<HashMap<(String, String), Option<Json>>>,
}

impl Preflight {
    /// Reads `preflight` from the provider block. An unknown value leaves it on. `is_quiet` suppresses the warning
    /// about facts that cannot be read.
    pub fn configure(&self, provider_block: &Value, is_quiet: bool) {
        self.has_told_of_gaps.store(is_quiet, Ordering::Relaxed);
        self.is_off.store(provider_block.get(PREFLIGHT.name).as_bool() == Some(false), Ordering::Relaxed);
    }

    /// True unless the provider block sets `preflight = false`.
    pub fn is_on(&self) -> bool {
        !self.is_off.load(Ordering::Relaxed)
    }

    /// Remembers a cluster's plan for the plans of its pools.
    pub fn note_cluster(&self, key: String, cluster: PlannedCluster) {
        lock(&self.clusters).insert(key, Arc::new(cluster));
    }

    /// Call it once the cluster is created, as it can be read from the cloud from then on.
    pub fn forget_cluster(&self, key: &str) {
        lock(&self.clusters).remove(key);
    }

    /// `None` if this run has not planned the cluster, or has since created it.
    pub fn planned_cluster(&self, key: &str) -> Option<Arc<PlannedCluster>> {
        lock(&self.clusters).get(key).cloned()
    }

    /// The cluster that a pool most likely belongs to if its cluster's id is not known until apply.
    pub fn only_new_cluster(&self) -> Option<(String, Arc<PlannedCluster>)> {
        let clusters = lock(&self.clusters);
        let mut new = clusters.iter().filter(|(_, cluster)| cluster.pools.is_some());
        new.next().filter(|_| new.next().is_none()).map(|(key, cluster)| (key.clone(), cluster.clone()))
    }

    /// Records a pool whose plan is sure to come before those of the cluster's other pools: one that the cluster
    /// declares, or the old half of a replacement, which the engine plans a second time as a plain create. `planned` is
    /// `None` for a pool that is deleted.
    pub fn note_pool(&self, cluster: &str, name: &str, planned: Option<Json>) {
        lock(&self.pools).insert((cluster.to_owned(), name.to_owned()), planned);
    }

    /// The live pools that are not in `changes`, each as [`Self::note_pool`] recorded it, if it did.
    pub fn others(&self, cluster: &str, format: &PoolFormat, live: Vec<Json>, changes: &[PoolChange]) -> Vec<Json> {
        let noted = lock(&self.pools);
        let other = |pool: Json| {
            let name = (format.name)(&pool)?;
            let is_changed = changes.iter().any(|change| change.before.as_ref().and_then(format.name) == Some(name));
            let noted = noted.get(&(cluster.to_owned(), name.to_owned())).cloned();
            noted.unwrap_or(Some(pool)).filter(|_| !is_changed)
        };
        live.into_iter().filter_map(other).collect()
    }

    /// Notes the pools that a cluster's own resource changes.
    pub fn note_changes(&self, cluster: &str, format: &PoolFormat, changes: &[PoolChange]) {
        for change in changes {
            if let Some(name) = change.before.as_ref().and_then(format.name) {
                self.note_pool(cluster, name, Some(change.after.clone()));
            }
        }
    }

    /// Warns, once a run, of the facts that could not be read. `code` is that of the provider's [`skipped_rule`].
    /// `role` is a sentence that names a role with every permission, as later resources may lack further ones.
    pub fn warn_of_unread_facts(&self, code: &str, role: &str, reading: &FactReads, job: &Job) {
        let gaps = reading.gaps();
        if !gaps.is_empty() && !self.has_told_of_gaps.swap(true, Ordering::Relaxed) {
            let role = if reading.lacks_a_right() { format!("{role} ") } else { String::new() };
            let detail =
                format!("{}\n\n{role}To go on without this warning, set POOLWRIGHT_ALLOW={code}.", gaps.join("\n"));
            job.warn(Diagnostic::warning(format!("Some preflight checks were skipped ({code})"), detail));
        }
    }
}
