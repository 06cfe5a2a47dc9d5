//! The provider for Kubernetes node taints.

mod connection;
mod node_cache;
mod nodes;
mod settings;
mod taint;
mod upstream;

use std::sync::Arc;

use poolwright_model::{DeclaredProvider, Diagnostics, Provider, Spec, Waivers};

use connection::Connection;
use nodes::NODES;
pub use settings::SETTINGS;
pub use taint::{NODE_TAINT, has_unknown_hard_taint, taints_in};
pub use upstream::REPLACEMENT;

/// The resource types that the provider serves.
pub const RESOURCES: &[&Spec] = &[&NODE_TAINT];
/// The data sources that the provider serves.
pub const DATA_SOURCES: &[&Spec] = &[&NODES];

static BLOCK: Spec = Spec::new("kube", "provider", 0, SETTINGS, "Taints Kubernetes nodes, and lists them.");

/// The `kube` provider. It does not report the rules in `waivers`.
pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    let connection = Arc::<Connection>::default();
    let configured = connection.clone();
    let configure = move |config| Diagnostics::from_iter(configured.configure(&config).err());
    let shell = DeclaredProvider::new(&BLOCK, waivers, configure)
        .checking(settings::conflicts)
        .resource(taint::NodeTaintRemote(connection.clone()))
        .data_source(nodes::NodesLookup(connection));
    Arc::new(shell)
}
