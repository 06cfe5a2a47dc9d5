//! The signed-in clients of Google's APIs, and the caches that last for one run of the provider.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use poolwright_cloud::{Client, PollBudget, Request, SharedRead, Transport};
use poolwright_model::Json;
use poolwright_pool::PoolManager;
use poolwright_pool::preflight::Preflight;

use super::errors::{classify, is_own_404};
use super::instance_groups::InstanceGroup;
use super::machine_types::MachineTypes;
use super::timeout::WithTimeout;
use crate::settings::{Billing, Settings};

/// GKE gives a project 50 requests a second, of every kind. Polls take at most a fifth.
const POLL_BURST: u32 = 300;
const POLL_REFILL: Duration = Duration::from_millis(100);

pub(crate) struct Api {
    pub settings: Settings,
    pub manager: PoolManager,
    pub preflight: Preflight,
    pub machine_types: MachineTypes,
    pub container: Client,
    pub iam: Client,
    pub resource_manager: Client,
    pub cloud_billing: Client,
    pub compute: Client,
    pub service_usage: Client,
    pub(super) polls: PollBudget,
    pub(super) clusters: SharedRead<Option<Arc<Json>>>,
    pub(super) groups_by_zone: SharedRead<Arc<BTreeMap<String, InstanceGroup>>>,
}

impl Api {
    pub(crate) fn new(settings: Settings, transport: Arc<dyn Transport>) -> Self {
        let transport = match settings.request_timeout {
            Some(limit) => Arc::new(WithTimeout { transport, limit }),
            None => transport,
        };
        let endpoints = &settings.endpoints;
        let tokens = settings.sign_in.tokens(transport.clone());
        let mut container = Client::new(endpoints.container.clone(), transport)
            .signed_in(tokens)
            .classifying(classify)
            .recognising_404(is_own_404);
        if let Some(reason) = &settings.request_reason {
            container = container.with_header("x-goog-request-reason", reason);
        }
        Self {
            compute: container.at(endpoints.compute.clone()),
            service_usage: container.at(endpoints.service_usage.clone()),
            iam: container.at(endpoints.iam.clone()),
            resource_manager: container.at(endpoints.resource_manager.clone()),
            cloud_billing: container.at(endpoints.cloud_billing.clone()),
            container,
            settings,
            manager: PoolManager::default(),
            preflight: Preflight::default(),
            machine_types: MachineTypes::default(),
            polls: PollBudget::new(POLL_BURST, POLL_REFILL),
            clusters: SharedRead::default(),
            groups_by_zone: SharedRead::default(),
        }
    }

    /// Names the project whose quota a request about `project` counts against.
    pub(crate) fn with_quota_project(&self, request: Request, project: &str) -> Request {
        let payer = match &self.settings.billing {
            Billing::Unnamed => None,
            Billing::OfResource => Some(project).filter(|project| *project != "-"),
            Billing::Project(payer) => Some(payer.as_str()),
        };
        payer.into_iter().fold(request, |request, payer| request.header("x-goog-user-project", payer))
    }

    /// Signs in in the background if the credential is short-lived. The first request can wait for hours on other
    /// providers' resources, and the credential may have expired by then.
    pub(crate) fn sign_in_early(&self) {
        let is_due = self.settings.sign_in.has_short_lived_token();
        let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| is_due) else { return };
        let client = self.container.clone();
        runtime.spawn(async move {
            if let Err(error) = client.token().await {
                log::warn!("Signing in will be tried again at the first request: {error}");
            }
        });
    }
}
