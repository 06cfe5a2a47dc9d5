//! The provider for Azure Kubernetes Service.

mod agent_pool;
mod arm;
mod azure;
mod cluster;
mod cluster_cache;
mod connection;
mod credentials;
mod environment;
mod family;
mod group;
mod id;
mod pool;
mod pool_api;
mod preflight;
mod retry;
mod rules;
mod settings;
mod sign_in;
mod specs;
mod subnet_locks;
mod tables;
mod upstream;
mod values;

use std::sync::Arc;

use poolwright_cloud::{Network, Transport};
use poolwright_model::{DeclaredProvider, Diagnostics, Provider, Spec, Variables, Waivers};

use crate::azure::Azure;
pub use crate::family::FAMILY;
pub use crate::settings::SETTINGS;
use crate::settings::Settings;
pub use crate::specs::{CLUSTER, DATA_SOURCES, GROUP, POOL, RESOURCES};
pub use crate::upstream::REPLACEMENT;

static BLOCK: Spec = Spec::new("aks", "provider", 0, SETTINGS, "Azure Kubernetes Service.");

/// The provider, on the real network and with the process's environment. `waivers` lists the rules to skip.
pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    provider_over(Arc::new(Network::default()), Arc::new(|name| std::env::var(name).ok()), waivers)
}

/// Like [`provider`], with the caller's own transport and environment variables.
pub fn provider_over(transport: Arc<dyn Transport>, variables: Variables, waivers: Waivers) -> Arc<dyn Provider> {
    let azure = Arc::new(Azure::new(transport));
    let (configured, is_gap_waived) = (azure.clone(), waivers.allows(rules::preflight::SKIPPED.code));
    let configure = move |config| {
        configured.manager.configure(&config);
        configured.preflight.configure(&config, is_gap_waived);
        configured.connection.settings.get_or_init(|| Settings::new(config, variables.clone()));
        configured.connection.sign_in_early();
        Diagnostics::new()
    };
    let shell = DeclaredProvider::new(&BLOCK, waivers, configure)
        .resource(cluster::Clusters(azure.clone()))
        .resource(pool::Pools(azure.clone()))
        .resource(group::Groups(azure.clone()))
        .data_source(group::Subscriptions(azure));
    Arc::new(shell)
}
