//! The cluster that the provider block names, and what its resources share.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use poolwright_cluster::{Access, Cluster, Error, PodIdentity};
use poolwright_model::{Diagnostic, Job, Taint, Value};
use poolwright_pool::{Forecaster, forecasts};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::node_cache::NodeCache;
use crate::settings;

#[derive(Default)]
pub(crate) struct Connection {
    /// Empty while the provider block holds values that are known only after apply.
    cluster: OnceLock<Cluster>,
    /// Empty if the user has turned forecasts off.
    forecaster: OnceLock<Forecaster>,
    pub node_cache: NodeCache,
    applied_taints: Mutex<HashMap<String, Arc<Mutex<Vec<Taint>>>>>,
}

impl Connection {
    pub(crate) fn configure(&self, config: &Value) -> Result<(), Diagnostic> {
        if forecasts(config) {
            self.forecaster.get_or_init(Forecaster::default);
        }
        if !config.has_unknown() {
            let access = settings::access(config, |name| std::env::var(name).ok())?;
            self.cluster.get_or_init(|| Cluster::new(Access { in_cluster: PodIdentity::from_env(), ..access }));
        }
        Ok(())
    }

    pub(crate) fn forecaster(&self) -> Option<&Forecaster> {
        self.forecaster.get()
    }

    /// The taints that this apply has set on a node so far. Holding the guard serializes writes to that node.
    pub(crate) async fn applied_taints(&self, node: &str) -> OwnedMutexGuard<Vec<Taint>> {
        let applied_taints = self.applied_taints.lock().await.entry(node.to_owned()).or_default().clone();
        applied_taints.lock_owned().await
    }

    pub(crate) fn known_cluster(&self) -> Option<&Cluster> {
        self.cluster.get()
    }

    pub(crate) fn cluster(&self) -> Result<&Cluster, Diagnostic> {
        self.known_cluster().ok_or_else(|| {
            Diagnostic::error(
                "The Kubernetes cluster is not known yet",
                "The provider block holds values that are known only after apply. Add the cluster to `depends_on` \
                 here, or apply the cluster first with -target.",
            )
        })
    }
}

/// Waits for a call within a job's limits. `what` starts the error's summary: "Reading node a".
pub(crate) async fn within_job<T>(
    job: &Job,
    what: &str,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Diagnostic> {
    let limit = job.remaining(std::time::Instant::now());
    let cause = tokio::select! {
        result = call => match result {
            Ok(value) => return Ok(value),
            Err(error) => error.to_string(),
        },
        () = job.stop.requested() => "it was interrupted".into(),
        () = tokio::time::sleep(limit) => format!("it took more than {} s", job.timeout.as_secs()),
    };
    Err(Diagnostic::error(format!("{what} failed"), format!("Cause: {}.", cause.trim_end_matches('.'))))
}
