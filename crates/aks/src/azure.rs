//! What the resources of one provider block share: its connection, and its reads of clusters.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use poolwright_cloud::{Error, SharedRead, Transport, Writing};
use poolwright_model::{Diagnostic, Import, Job, Json, Stop, Value};
use poolwright_pool::preflight::Preflight;
use poolwright_pool::{Freshness, PoolManager};
use tokio::sync::OwnedMutexGuard;

use crate::arm::{Address, Arm};
use crate::id::ClusterId;
use crate::preflight::Sources;
use crate::settings::Settings;
use crate::sign_in::is_perishable;

const EARLY_SIGN_IN_LIMIT: Duration = Duration::from_secs(60);

pub type ClusterRead = Option<Arc<Json>>;

pub struct Azure {
    pub settings: OnceLock<Settings>,
    pub manager: PoolManager,
    pub preflight: Preflight,
    pub sources: Sources,
    transport: Arc<dyn Transport>,
    arm: OnceLock<Arc<Arm>>,
    connecting: SharedRead<Arc<Arm>>,
    clusters: SharedRead<ClusterRead>,
    subnets: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Azure {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self {
            settings: OnceLock::new(),
            manager: PoolManager::default(),
            preflight: Preflight::default(),
            sources: Sources::default(),
            transport,
            arm: OnceLock::new(),
            connecting: SharedRead::default(),
            clusters: SharedRead::default(),
            subnets: Mutex::default(),
        }
    }

    pub async fn arm(&self, job: &Job) -> Result<&Arm, Error> {
        if let Some(arm) = self.arm.get() {
            return Ok(arm);
        }
        let settings = self.settings.get().filter(|settings| settings.is_known()).ok_or_else(|| {
            Error::SignIn("the provider block depends on values that are not known yet. Apply those first.".into())
        })?;
        let connect = async { Arm::connect(settings, &self.transport, job).await.map(Arc::new) };
        let arm = self.connecting.get("", connect).await?;
        Ok(self.arm.get_or_init(|| arm))
    }

    /// Signs in behind the scenes if the credential may have expired by the first request, which can wait for hours on
    /// other providers' resources.
    pub fn sign_in_early(self: &Arc<Self>) {
        let is_due = self.settings.get().is_some_and(|settings| settings.is_known() && is_perishable(settings));
        let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| is_due) else { return };
        let azure = self.clone();
        runtime.spawn(async move {
            let job = Job::new(Stop::default(), EARLY_SIGN_IN_LIMIT);
            if let Err(error) = async { azure.arm(&job).await?.sign_in_now().await }.await {
                log::warn!("Signing in will be tried again at the first request: {error}");
            }
        });
    }

    /// A cluster with all its pools. One read serves every resource that asks at about the same time.
    pub async fn cluster(&self, id: &ClusterId, freshness: Freshness, job: &Job) -> Result<ClusterRead, Diagnostic> {
        if freshness == Freshness::Fresh {
            self.clusters.invalidate(&id.key());
        }
        let read = async {
            match self.arm(job).await?.find(&Address::aks(id.path()), job).await? {
                // Every pool would otherwise read as deleted.
                Some(cluster) if !cluster["properties"]["agentPoolProfiles"].is_array() => {
                    Err(Error::Unexpected { call: format!("GET {id}"), problem: "it lists no pools".into() })
                }
                cluster => Ok(cluster.map(Arc::new)),
            }
        };
        let cluster = self.clusters.get(&id.key(), read).await;
        cluster.map_err(|error| error.diagnostic(format!("Could not read cluster {}", id.name)))
    }

    /// What the refresh saw, with no request.
    pub fn last_read(&self, id: &ClusterId) -> ClusterRead {
        self.clusters.peek(&id.key()).flatten()
    }

    /// To be held through any write to the cluster or its pools.
    pub fn writing(&self, id: &ClusterId) -> Writing<'_, ClusterRead> {
        self.clusters.writing(&id.key())
    }

    /// AKS accepts two new pools on one subnet at once, or one on a network that is updating, and may then fail it.
    pub async fn reserve_subnets(&self, arm: &Arm, pool: &Json, job: &Job) -> Vec<OwnedMutexGuard<()>> {
        let mut ids: Vec<_> = ["vnetSubnetID", "podSubnetID"]
            .iter()
            .filter_map(|key| pool[key].as_str().map(str::to_lowercase))
            .collect();
        ids.sort();
        ids.dedup();
        let mut guards = Vec::new();
        for id in &ids {
            let lock =
                self.subnets.lock().unwrap_or_else(PoisonError::into_inner).entry(id.clone()).or_default().clone();
            guards.push(lock.lock_owned().await);
        }
        for id in &ids {
            arm.await_network(id, job).await;
        }
        guards
    }
}

/// The id under `attribute`.
pub fn id_in<T: std::str::FromStr<Err = String>>(values: &Value, attribute: &str) -> Result<T, Diagnostic> {
    let text = values.get(attribute).as_str().unwrap_or_default();
    text.parse()
        .map_err(|problem| Diagnostic::error(format!("Invalid {attribute}"), format!("In {text:?}, {problem}.")))
}

/// For a type that is imported by its id alone.
pub fn imported_id<T: std::str::FromStr<Err = String> + ToString>(import: &Import) -> Result<Value, Diagnostic> {
    let given = if let Import::Id(id) = import { id.trim() } else { "" };
    let id: T = id_in(&Value::object([("id", given.into())]), "id")?;
    Ok(Value::object([("id", id.to_string().into())]))
}

pub fn text(values: &Value, argument: &str) -> String {
    values.at(argument).as_str().unwrap_or_default().to_owned()
}

/// Azure's own spelling of a region, such as `westeurope`.
pub fn region(values: &Value) -> String {
    region_called(&text(values, "location"))
}

pub fn region_called(location: &str) -> String {
    location.replace(' ', "").to_lowercase()
}
