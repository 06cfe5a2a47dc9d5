//! What all of one provider's rotations and deletions share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use poolwright_drain::{Baselines, Text};
use poolwright_model::{Json, Value};
use tokio::sync::RwLock;

use crate::settings::{Defaults, Settings};
use crate::{Cloud, Forecaster, PoolFormat, lock};

/// Plans, rotates and deletes pools. A provider has one.
#[derive(Default)]
pub struct PoolManager {
    pub(crate) forecaster: Forecaster,
    defaults: OnceLock<Defaults>,
    clusters: Mutex<HashMap<String, Arc<ClusterWork>>>,
}

/// What this process does to one cluster. The engine applies several resources at once.
#[derive(Default)]
pub(crate) struct ClusterWork {
    /// Shared by operations that can run side by side. One whose pods depend on other pools holds it alone.
    pub turns: Arc<RwLock<()>>,
    /// Pools that are given one temporary name take turns.
    temporary_names: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub drains: Mutex<Drains>,
    /// The pools that have been created, each with the soak that its upgrade settings give.
    pub created: Mutex<BTreeMap<String, Option<Duration>>>,
}

/// What keeps drains that run side by side within one budget.
#[derive(Default)]
pub(crate) struct Drains {
    /// The uids of the pods whose eviction has been sent and not refused.
    pub evicted: HashSet<Text>,
    /// By the name of the pool that is being drained. Of a drain that has ended, the workloads that it left short.
    pub baselines: HashMap<String, Baselines>,
}

impl ClusterWork {
    pub fn temporary_name(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        lock(&self.temporary_names).entry(name.to_owned()).or_default().clone()
    }
}

impl PoolManager {
    /// Takes `rotation` and `forecast` from the provider block.
    pub fn configure(&self, provider_block: &Value) {
        self.defaults.get_or_init(|| Defaults::of(provider_block));
    }

    /// Call it once a pool resource has been created, as that may be the first half of a replacement.
    pub fn note_created(&self, cloud: &dyn Cloud, name: &str, planned: &Value) {
        let soak = (cloud.format().arguments.upgrade_soak)(planned);
        lock(&self.work_on(cloud).created).insert(name.to_owned(), soak);
    }

    pub(crate) fn defaults(&self) -> Defaults {
        self.defaults.get().cloned().unwrap_or_default()
    }

    pub(crate) fn settings(&self, format: &PoolFormat, values: &Value, pool: &Json) -> Settings {
        Settings::of(values, &self.defaults(), (format.limits)(pool).may_be_empty)
    }

    pub(crate) fn work_on(&self, cloud: &dyn Cloud) -> Arc<ClusterWork> {
        lock(&self.clusters).entry(cloud.cluster_id()).or_default().clone()
    }
}
