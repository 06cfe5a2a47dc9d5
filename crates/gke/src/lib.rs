//! The provider for Google Kubernetes Engine.

mod added;
mod api;
mod auto_provisioning;
mod calls;
mod cluster;
mod data;
mod family;
mod machine;
mod name;
mod pool;
mod preflight;
mod provider;
mod resource;
mod rules;
mod service_account;
mod settings;
mod sign_in;
mod tables;
mod upstream;

pub use family::FAMILY;
pub use name::{ClusterName, PoolName};
use poolwright_model::Spec;
pub use provider::{provider, provider_over};
pub use service_account::SERVICE_ACCOUNT;
pub use tables::{CLUSTER, POOL, SETTINGS};
pub use upstream::STAND_IN;

pub static RESOURCES: &[&Spec] = &[&CLUSTER, &POOL, &SERVICE_ACCOUNT];
pub static DATA_SOURCES: &[&Spec] = &[&data::PROJECT, &data::SERVICE_ACCOUNT];
