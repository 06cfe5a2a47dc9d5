//! The provider for Amazon EKS managed node groups.

mod ami;
mod api;
mod arguments;
mod aws;
mod connection;
mod family;
mod fields;
mod format;
mod group;
mod id;
mod instance_type;
mod preflight;
mod rules;
mod shape;
mod table;
mod tags;
mod template_version;
mod upstream;

use std::collections::BTreeMap;
use std::sync::Arc;

use poolwright_cloud::Transport;
use poolwright_model::{DeclaredProvider, Provider, Spec, Waivers};

pub use crate::aws::SETTINGS;
use crate::connection::Connection;
pub use crate::family::FAMILY;
pub use crate::table::NODE_GROUP;
pub use crate::upstream::REPLACEMENT;

/// Every resource type that the provider serves.
pub static RESOURCES: &[&Spec] = &[&NODE_GROUP];
/// Empty: the provider serves no data source.
pub static DATA_SOURCES: &[&Spec] = &[];

static BLOCK: Spec = Spec::new("eks", "provider", 0, SETTINGS, "Signs in to AWS.");

/// The provider, on the real network and with the process's environment. `waivers` lists the rules to skip.
pub fn provider(waivers: Waivers) -> Arc<dyn Provider> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    provider_over(None, variables.collect(), waivers)
}

/// Like [`provider`], with the caller's own environment variables, and optionally a transport in place of the network.
pub fn provider_over(
    transport: Option<Arc<dyn Transport>>,
    variables: BTreeMap<String, String>,
    waivers: Waivers,
) -> Arc<dyn Provider> {
    let connection = Arc::new(Connection::new(transport, variables));
    let configured = connection.clone();
    let configure = move |config| configured.configure(&config);
    Arc::new(DeclaredProvider::new(&BLOCK, waivers, configure).resource(group::Groups(connection)))
}
