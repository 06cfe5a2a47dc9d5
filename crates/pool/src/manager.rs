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
    /// Operations that can run side by side hold it shared. One whose pods depend on other pools holds it exclusively.
    pub cluster_lock: Arc<RwLock<()>>,
    /// A lock for each temporary name, so that rotations which use the same name run one after the other.
    temporary_names: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub drains: Mutex<Drains>,
    /// The pools that have been created, each with the soak that its upgrade settings give.
    pub created: Mutex<BTreeMap<String, Option<Duration>>>,
}

/// The state that concurrent drains share, so that together they stay within each workload's budget.
#[derive(Default)]
pub(crate) struct Drains {
    /// The uids of the pods whose eviction has been sent and not refused.
    pub evicted: HashSet<Text>,
    /// Each drain's baselines, by its pool's name. After a drain ends, only those of the workloads that it left short.
    pub baselines: HashMap<String, Baselines>,
}

impl ClusterWork {
    pub(crate) fn temporary_name(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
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
