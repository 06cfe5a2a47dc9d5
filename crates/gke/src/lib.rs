//! The provider for Google Kubernetes Engine.

mod added;
mod api;
mod auto_provisioning;
mod calls;
mod cluster_view;
mod connection;
mod family;
mod json;
mod machine;
mod name;
mod pool;
mod preflight;
mod provider;
mod provider_block;
mod resources;
mod rules;
mod scopes;
mod settings;
mod sign_in;
mod tables;
mod upstream;

use poolwright_model::Spec;

pub use self::family::FAMILY;
pub use self::provider::{provider, provider_over};
use self::resources::data_sources;
pub use self::resources::service_account::SERVICE_ACCOUNT;
pub use self::tables::{CLUSTER, POOL, SETTINGS};
pub use self::upstream::REPLACEMENT;

/// The resource types that the provider serves.
pub static RESOURCES: &[&Spec] = &[&CLUSTER, &POOL, &SERVICE_ACCOUNT];
/// The data sources that the provider serves.
pub static DATA_SOURCES: &[&Spec] = &[&data_sources::PROJECT, &data_sources::SERVICE_ACCOUNT];
