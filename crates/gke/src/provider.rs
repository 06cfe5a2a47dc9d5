//! Builds the provider from its resources and data sources.

use std::sync::Arc;

use poolwright_cloud::{Network, Transport};
use poolwright_model::{Diagnostics, Provider, ProviderShell, Spec, Variables, Waivers};

use crate::connection::Connection;
use crate::resources::{cluster, data_sources, node_pool, service_account};
use crate::rules::preflight::SKIPPED;
use crate::tables::SETTINGS;

static BLOCK: Spec = Spec::new("gke", "provider", 0, SETTINGS, "Signs in to Google Cloud.");

pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    provider_over(Arc::new(Network::default()), Arc::new(|name| std::env::var(name).ok()), waivers)
}

/// The provider, with something else in place of the network and the environment.
pub fn provider_over(transport: Arc<dyn Transport>, variables: Variables, waivers: Waivers) -> Arc<dyn Provider> {
    let connection = Connection::default();
    let (configured, is_gap_waived) = (connection.clone(), waivers.allows(SKIPPED.code));
    let configure = move |config| {
        Diagnostics::from_iter(configured.configure(&config, &transport, &variables, is_gap_waived).err())
    };
    let shell = ProviderShell::new(&BLOCK, waivers, configure)
        .resource(cluster::Clusters(connection.clone()))
        .resource(node_pool::Pools(connection.clone()))
        .resource(service_account::Accounts(connection.clone()))
        .data_source(data_sources::Projects(connection.clone()))
        .data_source(data_sources::Accounts(connection));
    Arc::new(shell)
}
