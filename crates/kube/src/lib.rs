//! The provider for Kubernetes node taints.

mod connection;
mod node_reads;
mod nodes;
mod settings;
mod taint;
mod upstream;

use std::sync::Arc;

use poolwright_model::{Diagnostics, Provider, ProviderShell, Spec, Waivers};

use connection::Connection;
pub use nodes::NODES;
pub use settings::SETTINGS;
pub use taint::{NODE_TAINT, may_hide_a_hard_taint, taints_in};
pub use upstream::STAND_IN;

pub const RESOURCES: &[&Spec] = &[&NODE_TAINT];
pub const DATA_SOURCES: &[&Spec] = &[&NODES];

static BLOCK: Spec = Spec::new("kube", "provider", 0, SETTINGS, "Taints Kubernetes nodes, and lists them.");

pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    let connection = Arc::<Connection>::default();
    let configured = connection.clone();
    let configure = move |config| Diagnostics::from_iter(configured.configure(&config).err());
    let shell = ProviderShell::new(&BLOCK, waivers, configure)
        .checking(settings::conflicts)
        .resource(taint::NodeTaint(connection.clone()))
        .data_source(nodes::Nodes(connection));
    Arc::new(shell)
}
