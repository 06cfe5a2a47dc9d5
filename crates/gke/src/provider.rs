//! Builds the provider from its resources and data sources.

use std::sync::Arc;

use poolwright_cloud::{Network, Transport};
use poolwright_model::{DeclaredProvider, Diagnostics, Provider, Spec, Variables, Waivers};

use crate::connection::Connection;
use crate::resources::{cluster, data_sources, node_pool, service_account};
use crate::rules::preflight::SKIPPED;
use crate::tables::SETTINGS;

static BLOCK: Spec = Spec::new("gke", "provider", 0, SETTINGS, "Signs in to Google Cloud.");

/// The `gke` provider. It does not report the rules in `waivers`.
pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    provider_over(Arc::new(Network::default()), Arc::new(|name| std::env::var(name).ok()), waivers)
}

/// Like [`provider`], but with the given transport and environment variables. For tests.
pub fn provider_over(transport: Arc<dyn Transport>, variables: Variables, waivers: Waivers) -> Arc<dyn Provider> {
    let connection = Connection::default();
    let (configured, is_skip_waived) = (connection.clone(), waivers.allows(SKIPPED.code));
    let configure = move |config| {
        Diagnostics::from_iter(configured.configure(&config, &transport, &variables, is_skip_waived).err())
    };
    let shell = DeclaredProvider::new(&BLOCK, waivers, configure)
        .resource(cluster::ClusterRemote(connection.clone()))
        .resource(node_pool::NodePoolRemote(connection.clone()))
        .resource(service_account::ServiceAccountRemote(connection.clone()))
        .data_source(data_sources::ProjectLookup(connection.clone()))
        .data_source(data_sources::ServiceAccountLookup(connection));
    Arc::new(shell)
}
