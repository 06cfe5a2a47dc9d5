//! The plan's warning about pods. It only reads, and never fails or holds up a plan.

use std::sync::Arc;
use std::time::Duration;

use poolwright_cloud::SharedRead;
use poolwright_forecast::{ClusterChange, Forecast, Pools, Snapshot, forecast};
use poolwright_model::{Arg, Diagnostic, Job, Type, Value};

use crate::Kubernetes;

/// The provider block's `forecast` argument.
#[rustfmt::skip]
pub const FORECAST: Arg = Arg::local("forecast", Type::Bool,
    "Set to `false` to keep plans from reading the cluster and saying what a change does to its pods.");

/// Whether forecasts are on, which they are unless the block sets `forecast = false`.
pub fn forecasts(provider_block: &Value) -> bool {
    provider_block.get(FORECAST.name).as_bool() != Some(false)
}

/// One snapshot serves all resources of a cluster. A provider has one of these.
pub struct Forecaster {
    snapshots: SharedRead<Result<Arc<Snapshot>, String>>,
}

impl Default for Forecaster {
    fn default() -> Self {
        // Long enough for a slow plan, as a large cluster is costly to read.
        Self { snapshots: SharedRead::lasting(Duration::from_mins(10)) }
    }
}

/// A forecast, or the reason why none could be made.
pub enum ForecastOutcome {
    /// The forecast, which is empty if no pod is affected.
    Known(Forecast),
    /// No forecast could be made. Holds a clause that says why.
    Unknown(String),
}

impl Forecaster {
    /// Forecasts what `changes` do to the cluster's pods. `connect` is awaited only if the cluster has to be read.
    pub async fn forecast_outcome(
        &self,
        cluster_id: &str,
        connect: impl Future<Output = Result<Arc<dyn Kubernetes>, String>>,
        pools: &Pools,
        changes: &[ClusterChange],
        job: &Job,
    ) -> ForecastOutcome {
        if !changes.iter().any(ClusterChange::is_disruptive) {
            return ForecastOutcome::Known(Forecast::default());
        }
        match self.snapshot(cluster_id, connect, job).await {
            Ok(snapshot) => ForecastOutcome::Known(forecast(&snapshot, pools, changes)),
            Err(why) => ForecastOutcome::Unknown(why),
        }
    }

    /// The error is a clause that says why the cluster cannot be read.
    pub(crate) async fn snapshot(
        &self,
        cluster_id: &str,
        connect: impl Future<Output = Result<Arc<dyn Kubernetes>, String>>,
        job: &Job,
    ) -> Result<Arc<Snapshot>, String> {
        let download = async { connect.await?.snapshot().await.map(Arc::new).map_err(|error| error.to_string()) };
        tokio::select! {
            () = job.stop.requested() => Err("the plan was interrupted".to_owned()),
            read = self.snapshots.get(cluster_id, async { Ok(download.await) }) => {
                read.map_err(|error| error.to_string()).flatten()
            }
        }
    }

    /// Drops the cluster's cached snapshot. Call it after a change that moved pods.
    pub fn forget(&self, cluster_id: &str) {
        self.snapshots.invalidate(cluster_id);
    }
}

impl ForecastOutcome {
    /// `subject` says what is done, as in "Tainting pool batch". `None` if no pod is affected.
    pub fn warning(&self, subject: &str) -> Option<Diagnostic> {
        match self {
            Self::Known(forecast) if forecast.is_empty() => None,
            Self::Known(forecast) => {
                let summary = forecast.summary(subject);
                let scope = "This covers this resource alone; `poolwright check` covers the whole plan.";
                Some(Diagnostic::warning(summary.headline, format!("{}\n\n{scope}", summary.lines.join("\n"))))
            }
            Self::Unknown(why) => Some(Diagnostic::warning(
                format!("{subject} has an unknown impact on pods"),
                format!(
                    "No forecast could be made: {}.\n\nTo plan without one, set `forecast = false` in the \
                     provider block.",
                    why.trim_end_matches('.')
                ),
            )),
        }
    }
}
